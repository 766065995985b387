import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddlight import OddlightError, read


def assert_reads_as(source, expected, **options):
    curves = read(source, **options)
    assert not curves.unread
    assert curves.points["good"].all()
    assert_frame_equal(curves.points.select(expected.columns), expected, rel_tol=0, abs_tol=1e-6)
    return curves


def assert_same_curves(left, right):
    for part in ("points", "objects"):
        tables = [getattr(each, part) for each in (left, right)]
        filled = [each.select(c.name for c in each if c.count()) for each in tables]
        assert_frame_equal(*filled, check_column_order=False, rel_tol=0, abs_tol=1e-9)


def assert_refused(source, cause, reader=read, **options):
    with pytest.raises(OddlightError, match=cause) as raised:
        reader(source, **options)
    assert "\n" not in str(raised.value)


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def kinds(curves):
    return dict(curves.points["kind"].cast(pl.String).value_counts().iter_rows())
