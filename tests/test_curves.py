"""The container, and its views as arrays."""

import numpy as np
import polars as pl
import pytest

import oddlight
from oddlight.curves import DETECTION, FORCED, LIMIT, POINT_KIND, LightCurves


def curves_of(*rows):
    names = ["object_id", "mjd", "band", "kind", "mag", "mag_err", "sign", "good"]
    points = pl.DataFrame(rows, names, orient="row").cast({"kind": POINT_KIND})
    points = points.sort("object_id", "band", "mjd")
    return LightCurves(points, points.select("object_id").unique(maintain_order=True))


def test_one_object_by_its_id():
    table = pl.DataFrame({"object_id": [7, 7, 30, 9], "mjd": [1.0, 2, 3, None], "mag": 18.0})
    curves = oddlight.read(table.with_columns(mjd=pl.col("mjd") + 59_000, mag_err=0.1))
    assert list(curves) == ["30", "7"] and "7" in curves and "8" not in curves
    assert curves["7"].points.equals(curves.select(["7"]).points)
    assert curves[30].ids.to_list() == ["30"]
    with pytest.raises(KeyError, match="9 was skipped: missing time"):
        curves["9"]


def test_every_measurement_is_one_flux_in_time_order():
    fluxes = curves_of(
        ("a", 1.0, "r", "limit", 18.9, None, None, True),
        ("a", 2.0, "g", "limit", 18.9, None, None, True),
        ("a", 2.0, "g", "forced", 21.4, 1.0857362, -1, True),
        ("a", 3.00004, "r", "detection", 18.9, 0.10857362, 1, True),
        ("a", 3.0, "r", "forced", 18.8, 0.1, 1, True),
        ("a", 4.0, "g", "detection", 18.9, 0.1, 1, False),
        ("b", 0.5, "g", "detection", 16.4, 0.010857362, -1, True),
    ).fluxes()
    assert fluxes.offsets.tolist() == [0, 3, 4]
    assert fluxes.kind.tolist() == [LIMIT, FORCED, DETECTION, DETECTION]
    assert fluxes.band.tolist() == [1, 0, 1, 0]
    np.testing.assert_allclose(fluxes.flux, [0, -10, 100, -1000])
    np.testing.assert_allclose(fluxes.err, [20, 10, 10, 10], rtol=1e-6)


def test_fast_photometry_keeps_every_exposure():
    kinds = ["detection", "forced", "forced", "detection"] * 5
    rows = [("a", i * 1e-6, "r", kind, 18.0, 0.1, 1, True) for i, kind in enumerate(kinds)]
    curves = curves_of(*rows)
    assert len(curves.fluxes().time) == len(curves.photometry().time) == len(kinds)


def test_renamed_bands_merge_in_time_order():
    rows = [("a", float(i), band, "detection", 18.0, 0.1, 1, True) for i, band in enumerate("RrRg")]
    points = curves_of(*rows).rename_bands({"R": "r"}).points
    assert points.select("band", "mjd").rows() == [("g", 3), ("r", 0), ("r", 1), ("r", 2)]
