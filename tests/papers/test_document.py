import polars as pl

from oddlight.outputs import is_our_page
from oddlight.papers.document import Glossary, ImageBlock, Note, Section, TableBlock, write_document

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_document_keeps_text_as_text_and_shows_only_explained_columns(tmp_path):
    rows = pl.DataFrame(
        {MARKUP: [MARKUP, None], "auroc": [0.81234, float("nan")], "rate": 0.25, "secret": 77}
    )
    meanings = {MARKUP: MARKUP, "auroc": "The area.", "rate": "A share."}
    table = TableBlock(rows, MARKUP, meanings, percent=["rate"], bold=[(0, "auroc")])
    blocks = [MARKUP, Note(MARKUP), Glossary({MARKUP: MARKUP}), table, ImageBlock(b"", MARKUP)]
    path = tmp_path / "page.html"
    write_document(path, title=MARKUP, subtitle=MARKUP, sections=[Section(MARKUP, blocks)])
    text = path.read_text()
    assert "<img src=x" not in text
    assert "secret" not in text
    for shown in ("<b>0.812</b>", "25.0%", "<dt>auroc</dt><dd>The area.</dd>"):
        assert shown in text
    assert is_our_page(path)
