"""Real discoveries stay in the list, and their reasons are about days that were observed."""

import polars as pl
import pytest

import oddlight
from benchmarks.explanations import unsupported
from oddlight.explain import assess
from oddlight.vetting import believable_periods
from oddlight.vetting.curve import each_curve
from oddlight.vetting.photometry import faults_of

REAL_SHAPES = {
    "ztf-transients/detections.parquet": [
        "ZTF19abucwzt", "ZTF20abxpoxd", "ZTF21aadoizf", "ZTF20abqhsxb", "ZTF23aamanim",
        "ZTF23absbzli", "ZTF24aaoupov", "ZTF22abhrjld", "ZTF23aaabzea", "ZTF20acudkao",
        "ZTF20aacbyec", "ZTF25abjjlgl",
    ],
    "catalina-periodic/photometry.parquet": ["3029142007158", "3031099045617"],
    "ztf-variables/photometry.parquet": ["J160.71904_62.681975"],
}  # fmt: skip


def shown_faults(path, ids):
    curves = oddlight.read(pl.read_parquet(path).filter(pl.col("object_id").cast(str).is_in(ids)))
    recipe = oddlight.extraction.Recipe.for_curves(curves)
    table = recipe.extract(curves).table
    transient = pl.col("object_id").str.starts_with("ZTF")
    facts = table.select("object_id", believable_periods(table), transient=transient)
    return {
        name: [fault.code for fault in faults_of(curve) if fault.repair is not None]
        for name, curve in each_curve(curves, recipe, facts)
    }


@pytest.mark.parametrize(("file", "ids"), REAL_SHAPES.items())
def test_real_plateaus_falls_and_pulsations_are_no_faults(real_data, file, ids):
    found = shown_faults(real_data / file, ids)
    assert found.keys() == set(ids)
    # These two do have a lone point, besides their real shapes.
    lone = {"ZTF19abucwzt": ["stray_detections"], "3031099045617": ["bad_point"]}
    assert all(codes in ([], lone.get(name)) for name, codes in found.items()), found


def test_real_template_residues_are_found(real_data):
    ids = ["ZTF18abskzjm", "ZTF18aahjafd", "ZTF18aamftst", "ZTF18abomklq", "ZTF18aajpjdi"]
    found = shown_faults(real_data / "ztf-transients/detections.parquet", ids)
    assert found == {name: ["in_template"] for name in ids}


@pytest.mark.parametrize("name", ["ztf-tde-forced", "ztf-fast", "ztf-bts"])
def test_flagged_objects_have_reasons_from_observed_days(real_data, name):
    curves = oddlight.read(real_data / name / "photometry.parquet")
    model = oddlight.load_model("ztf-transients")
    table = model.recipe.extract(curves).table
    found = assess(model, table, curves, explain_top=0)
    flagged = set(found.scores.filter("flagged")["object_id"])
    assert flagged and flagged <= set(found.explanations["object_id"])
    assert not list(unsupported(found.explanations, table, curves))
    if name == "ztf-tde-forced":
        assert not (found.scores["set_apart"] & ~found.scores["out_of_scope"]).any()


def test_at_most_one_real_rare_transient_in_fifty_is_ranked_apart(real_data):
    rare = pl.read_csv(real_data / "ztf-transients/rare.csv").select("object_id")
    points = pl.read_parquet(real_data / "ztf-transients/detections.parquet").join(
        rare, "object_id"
    )
    curves, model = oddlight.read(points), oddlight.load_model("ztf")
    scores = assess(model, model.recipe.extract(curves).table, curves, explain_top=0).scores
    assert scores.height == rare.height and scores["set_apart"].mean() <= 0.02
