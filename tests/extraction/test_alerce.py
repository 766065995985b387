"""Against the values that ALeRCE's extractor 1.1.1 and turbo-fats give on real ZTF objects."""

import numpy as np
import polars as pl
import pytest

import oddlight
from oddlight.extraction import Recipe, model_columns, standardise_table
from oddlight.extraction.alerce import (
    colours,
    detections,
    folded,
    mexican_hat,
    random_walk,
    statistics,
    structure,
)


@pytest.fixture(scope="module")
def folder(real_data):
    return real_data / "reference"


@pytest.fixture(scope="module")
def curves(folder):
    """The rows that ALeRCE kept, which are fewer than we would keep."""
    kept = pl.read_parquet(folder / "detections_clean.parquet")["oid", "fid", "mjd", "magpsf"]
    rows = pl.read_parquet(folder / "detections.parquet").drop_nulls("sgscore1")
    rows = rows.join(kept, on=kept.columns, how="semi").unique(["oid", "mjd"], keep="first")
    corrected = pl.read_parquet(folder / "objects.parquet").filter("corrected")["oid"].implode()
    rows = rows.drop("magnr", "sigmagnr", "distnr", "corrected").with_columns(
        pl.when(pl.col("oid").is_in(corrected)).then(pl.col("^.*_corr.*$"))
    )
    return oddlight.read([rows, folder / "non_detections.parquet"]).select(kept["oid"].unique())


@pytest.fixture(scope="module")
def theirs(folder):
    table = pl.read_parquet(folder / "features.parquet").rename({"oid": "object_id"})
    return standardise_table(table).sort("object_id")


@pytest.fixture(scope="module")
def ours(curves):
    return Recipe("alerce", ("g", "r")).extract(curves).table


def agreement(ours, theirs, columns, tolerance):
    """Among values that both give: the share that agree. Also, the share of theirs that we give."""
    theirs = ours.select("object_id").join(theirs, on="object_id", maintain_order="left")
    a, b = ours[columns].to_numpy(), theirs[columns].to_numpy()
    both = np.isfinite(a) & np.isfinite(b)
    return np.isclose(a, b, rtol=tolerance, atol=1e-9)[both].mean(), both.sum() / np.isfinite(
        b
    ).sum()


@pytest.mark.parametrize(
    ("family", "tolerance", "agreeing", "given"),
    [
        (statistics.FAMILY, 1e-5, 1, 1),
        (colours.FAMILY, 1e-5, 1, 1),
        (structure.FAMILY, 1e-5, 1, 0.95),
        (mexican_hat.FAMILY, 0.01, 1, 1),
        (random_walk.DRW, 0.1, 0.85, 0.9),  # a flat likelihood leaves the rest undetermined
    ],
    ids=lambda value: getattr(value, "title", None),
)
def test_unmended_families(ours, theirs, family, tolerance, agreeing, given):
    columns = [f.name for _, f in family.columns("gr") if f.name in ours and f.name in theirs]
    same, covered = agreement(ours, theirs, columns, tolerance)
    assert same >= agreeing and covered >= given


def test_detections_and_limits(folder, curves, ours, theirs):
    # We drop a limit that is impossible or shares its epoch with a detection; ALeRCE keeps them.
    delivered = pl.read_parquet(folder / "non_detections.parquet")["oid"].to_list()
    kept = curves.points.filter(kind="limit")["object_id"].to_list()
    same = ours.filter([delivered.count(name) == kept.count(name) for name in ours["object_id"]])
    columns = [feature.name for _, feature in detections.FAMILY.columns("gr")]
    assert same.height > 30
    assert agreement(same, theirs, columns, 1e-5) == (1, 1)


def test_context(ours, theirs):
    assert agreement(ours, theirs, ["gal_l", "gal_b", "rb", "sgscore1"], 1e-4) == (1, 1)


def test_the_period_of_well_sampled_objects(ours, theirs):
    assert (
        agreement(ours.filter(pl.col("n_points") > 40), theirs, ["Multiband_period"], 0.01)[0] > 0.8
    )


def test_folded_features_at_their_period(curves, theirs):
    batch = Recipe("alerce", ("g", "r")).batch(curves)
    period = theirs["Multiband_period"].to_numpy().repeat(2)

    def expected(*names):
        return theirs[[f"{n}_{b}" for b in "gr" for n in names]].to_numpy().reshape(len(period), -1)

    enough = batch.counts.ravel() >= 2
    psi = folded.folded_statistics(batch, period)
    np.testing.assert_allclose(psi[enough], expected("Psi_CS", "Psi_eta")[enough], rtol=1e-5)
    amplitudes = abs(folded.harmonic_fit(batch, period)[2])
    whole = np.isfinite(amplitudes).all(axis=1)
    assert whole.sum() > 15
    reference = expected(*(f"Harmonics_mag_{k}" for k in range(1, 8)))
    np.testing.assert_allclose(amplitudes[whole], reference[whole], rtol=2e-3)


def test_the_agn_papers_features(folder, curves):
    ours = Recipe("agn", ("r",)).extract(curves).table
    table = pl.read_parquet(folder / "features_table5.parquet").filter(fid=2).drop("fid")
    theirs = standardise_table(table.select(pl.exclude("oid").name.suffix("_r"), object_id="oid"))
    assert sorted(model_columns(ours.columns, "agn")) == sorted(theirs.columns[:-1])
    columns = [f"{name}_r" for name in statistics.FAMILY.names if name != "SmallKurtosis"]
    assert agreement(ours, theirs, columns, 1e-5) == (1, 1)


def test_the_152_names(folder, ours):
    names = (folder / "feature_names_152.txt").read_text().split()
    spelled = standardise_table(pl.DataFrame(schema=dict.fromkeys(names, pl.Float64))).columns
    assert sorted(model_columns(ours.columns, "alerce")) == sorted(spelled)


def test_their_tables_give_only_the_papers_columns(real_data, ours):
    for name in ("paper-layout", "periodic", "supernovae"):
        table = standardise_table(
            pl.read_parquet(real_data / "alerce-features" / f"{name}.parquet")
        )
        for feature_set in ("alerce", "default"):
            columns = model_columns(table.columns, feature_set)
            assert set(columns) == set(model_columns(ours.columns, "alerce")) & set(table.columns)
