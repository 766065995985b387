import csv

import pytest

import oddlight
from oddlight.cli.app import main

# The fields of `tom_targets.base_models.BaseTarget` that a sidereal target needs.
FIELDS = ["name", "type", "ra", "dec", "epoch"]


def test_the_list_follows_the_importers_rules(whole_run, small_survey, tmp_path):
    run = oddlight.find(small_survey.curves, model=whole_run.model, report=False)
    with pytest.raises(SystemExit, match="0"):
        main(["targets", str(run.folder), "--top", "5", "-o", str(tmp_path / "tom.csv")])
    with (tmp_path / "tom.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:5] == FIELDS
    assert all(name.startswith("oddlight_") for name in list(rows[0])[5:])
    assert [(r["name"], float(r["ra"]), float(r["dec"])) for r in rows] == (
        run.candidates["object_id", "ra", "dec"].head(5).rows()
    )
    assert {row["type"] for row in rows} == {"SIDEREAL"}
    assert all(row["oddlight_reason"] for row in rows)
    assert oddlight.targets(run).height == run.candidates.height


def test_refusals(whole_run):
    with pytest.raises(oddlight.OddlightError, match="would be overwritten"):
        oddlight.targets(whole_run, output=whole_run.folder / "candidates.csv")
    with pytest.raises(oddlight.OddlightError, match="needs a position"):
        oddlight.targets(whole_run)
