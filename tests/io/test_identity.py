"""Files without a known id column."""

import numpy as np
import polars as pl
import pytest

from oddlight import read
from tests.io.checks import assert_refused


def curves(column, values, levels, days_apart=0.3):
    rng = np.random.default_rng(0)
    return pl.concat(
        pl.DataFrame({"mjd": 59000 + index * days_apart + np.arange(20.0)}).with_columns(
            pl.lit(value).alias(column), mag=rng.normal(level, 0.05, 20), mag_err=0.05
        )
        for index, (value, level) in enumerate(zip(values, levels, strict=True))
    )


@pytest.mark.parametrize(
    "table",
    [
        curves("kic", [757450, 892772], [15, 15]),
        curves("transient", ["SN2020oi", "SN2021abc"], [18, 18], days_apart=300),
        curves("lc", [1, 2, 3], [15, 17, 16]).sort("mjd"),
        curves("plate", ["a", "b"], [15, 15]),
    ],
)
@pytest.mark.parametrize("copies", [1, 3])
def test_several_objects_are_never_merged_into_one(table, copies, tmp_path):
    for copy in range(copies):
        table.write_csv(tmp_path / f"part{copy}.csv")
    name = table.columns[1]
    assert_refused(tmp_path, f"part0.csv: .* give --column object_id={name}")
    assert len(read(tmp_path, columns={"object_id": name})) == table[name].n_unique()
    assert len(read(tmp_path, columns={"object_id": "filename"})) == copies


@pytest.mark.parametrize(
    "table",
    [
        curves("blend", [0, 1], [15, 15.1]).sort("mjd"),
        curves("night", [20200101, 20200102], [15, 16]),
        curves("telescope", ["P48", "LT"], [15, 15.6]),
        curves("wavelength", [4770, 6231], [15, 16]).with_columns(band=pl.col("wavelength")),
        curves("airmass", [1.123456, 1.534567], [15, 15]),
    ],
)
def test_a_column_about_the_observations_is_no_reason_to_refuse(table, tmp_path, caplog):
    table.write_csv(tmp_path / "star.csv")
    assert read(tmp_path / "star.csv").ids.to_list() == ["star"]
    assert not caplog.records
