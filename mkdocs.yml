site_name: oddlight
site_description: Find, rank and explain unusual astronomical light curves
use_directory_urls: false  # so that site/index.html opens without a server
theme:
  font: false
  features: [navigation.sections, content.code.copy]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions: [tables, pymdownx.superfences, toc]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            show_root_heading: true
            show_source: false
            heading_level: 3
            filters: ["!^_"]
nav:
  - index.md
  - Tasks:
      - alerts.md
      - tutorial.md
      - streams.md
      - brokers.md
      - similar.md
      - context.md
      - review.md
      - figures.md
      - clusters.md
      - papers.md
  - Reference:
      - inputs.md
      - surveys.md
      - results.md
      - report.md
      - reasons.md
      - features.md
      - models.md
      - bundled.md
      - detectors.md
      - api.md
  - Benchmarks:
      - benchmarks.md
      - benchmarks/alerts.md
      - benchmarks/discovery.md
      - benchmarks/reasons.md
      - benchmarks/context.md
      - benchmarks/detectors.md
      - benchmarks/study.md
      - benchmarks/review.md
      - benchmarks/features.md
      - benchmarks/reading.md
      - benchmarks/scale.md
      - benchmarks/stream.md
  - Maintainers:
      - architecture.md
      - contributing.md
