from pathlib import Path

from oddlight.extraction.reference import regenerated


def test_the_feature_reference_is_current():
    page = (Path(__file__).parents[2] / "docs" / "features.md").read_text(encoding="utf-8")
    assert page == regenerated(page), (
        "run: python -m oddlight.extraction.reference docs/features.md"
    )
