"""A small simulated run, with ids and labels that would do harm if they were not kept as text.

PYTEST_DONT_REWRITE: it is imported before it is named as a plugin, and asserts nothing.
"""

import shutil
from functools import cache

import polars as pl
import pytest

from oddlight.curves import LightCurves
from oddlight.explain import Assessment, assess
from oddlight.extraction import Recipe
from oddlight.model import fit_model
from oddlight.runs import RunWriter, open_run
from oddlight.simulate import simulate

MARKUP = "</script><img src=x onerror=window.ran=1>"
FORMULA = "=1+1"
GAIA_ID = "6917528443525529729"  # JavaScript would round it
ZTF_ID = "ZTF20abcdefg"
SET_APART, OUT_OF_SCOPE = "doubtful/one?", "__proto__"
CLASS = "<b onclick=window.ran=1>QSO</b>"
CONCERN = "The score rests on 1 point."


@cache
def ingredients():
    """The model, curves, features and assessment. The named objects lead the ranking."""
    survey = simulate(300, mix={"RRL": 1, "SNIa": 1, "QSO": 1}, planted={"microlensing": 12})
    recipe = Recipe.for_curves(survey.curves, feature_set="default")
    table = recipe.extract(survey.curves).table
    model = fit_model(
        table,
        labels=survey.labels.with_columns(pl.col("label").replace("QSO", CLASS)),
        recipe=recipe,
    )
    planted = survey.truth.filter("planted")["object_id"]
    names = [MARKUP, FORMULA, GAIA_ID, ZTF_ID, SET_APART, OUT_OF_SCOPE]
    new_names = dict(zip(planted, [*names, *(f"lens {n}" for n in range(6))], strict=True))

    def renamed(rows):
        rows = rows.with_columns(pl.col("object_id").replace(new_names))
        return rows.sort("object_id", maintain_order=True)

    curves = LightCurves(renamed(survey.curves.points), renamed(survey.curves.objects))
    table, object_id = renamed(table), pl.col("object_id")
    assessment = assess(model, table, curves)
    apart = object_id.is_in([SET_APART, OUT_OF_SCOPE])
    positions = curves.objects.select("object_id", "ra", "dec")
    scores = assessment.scores.drop("ra", "dec", strict=False).join(positions, "object_id")
    scores = scores.with_columns(
        concerns=pl.concat_list(pl.when(apart).then(pl.lit(CONCERN))).list.drop_nulls(),
        concern_codes=pl.concat_list(pl.when(apart).then(pl.lit("bad_point"))).list.drop_nulls(),
        concern_mjds=pl.lit([], pl.List(pl.List(pl.Float64))),
        set_apart=apart,
        out_of_scope=object_id == OUT_OF_SCOPE,
        flagged=(pl.col("p_value") < 0.01) & ~apart,
    )
    return model, curves, table, Assessment(scores, assessment.explanations)


def write_parts(writer, parts=2, contents=None):
    model, curves, table, assessment = contents or ingredients()
    writer.save_model(model)
    for part in range(parts):
        ids = table["object_id"].gather_every(parts, part)
        here = pl.col("object_id").is_in(ids.implode())
        writer.write_part(
            str(part),
            assessment=Assessment(
                assessment.scores.filter(here), assessment.explanations.filter(here)
            ),
            features=table.filter(here),
            curves=curves.select(ids),
            skipped=pl.DataFrame({"object_id": [f"-sparse {part}"], "reason": ["too few points"]}),
        )
    return writer


@pytest.fixture(scope="session")
def sample_folder(tmp_path_factory):
    return write_parts(RunWriter(tmp_path_factory.mktemp("sample") / "run")).publish({}).folder


@pytest.fixture
def run(sample_folder, tmp_path):
    """A copy of the sample run that a test may change."""
    return open_run(shutil.copytree(sample_folder, tmp_path / "run"))
