import polars as pl

from oddlight.explain import assess, ranked
from oddlight.extraction import Recipe
from oddlight.model import fit_model
from oddlight.runs.candidates import candidate_sheet, choose_candidates, group_look_alikes
from oddlight.simulate import simulate


def test_look_alikes_follow_a_higher_leader_of_their_own_kind():
    survey = simulate(300, mix={"RRL": 1, "QSO": 1}, planted={"microlensing": 8, "flare": 8})
    recipe = Recipe.for_curves(survey.curves)
    table = recipe.extract(survey.curves).table
    model = fit_model(table, labels=survey.labels, recipe=recipe)
    chosen = choose_candidates(ranked(assess(model, table, explain_top=0, threshold=0).scores))
    grouped = group_look_alikes(chosen, table, model)
    assert grouped.drop("like", "n_like").equals(chosen)
    rows = grouped.join(survey.truth.select("object_id", "planted", kind="label"), "object_id")
    pairs = rows.join(rows, left_on="like", right_on="object_id", suffix="_leader")
    assert pairs.height == grouped["n_like"].sum() and pairs["like_leader"].is_null().all()
    assert (pairs["rank_leader"] < pairs["rank"]).all()
    planted = pairs.filter("planted")
    assert planted.height >= 5 and (planted["kind"] == planted["kind_leader"]).mean() > 0.8


def test_the_sheet_shows_believable_periods_and_every_other_column():
    ids = ["star", "young", "daily", "seasonal"]
    candidates = pl.DataFrame(
        {"object_id": ids, "rank": [1, 2, 3, 4], "host": "NGC 1", "period": 7}
    )
    features = pl.DataFrame(
        {
            "object_id": ids,
            "period": [0.57, 16.0, 0.9973, 384.0],
            "period_confidence": [0.9, 0.9, 0.9, 0.66],
            "time_span": [1000.0, 13.0, 1000.0, 2500.0],
        }
    )
    reasons = pl.DataFrame({"object_id": "star", "sentence": ["a", "b"], "headline": "Eclipses."})
    sheet = candidate_sheet(candidates, reasons, features)
    assert sheet["period"].to_list() == [0.57, None, None, None]
    assert sheet.select("headline", "host", "period_catalog").row(0) == ("Eclipses.", "NGC 1", 7)
