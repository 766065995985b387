import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.manifold import TSNE, trustworthiness

import oddlight
from oddlight import detectors
from oddlight.errors import OddlightError
from oddlight.extraction import describe
from oddlight.papers.study import control, groups, maps, sampling, surrogate
from oddlight.papers.study.findings import Flags, StudySample
from oddlight.papers.study.result import study_files
from oddlight.simulate import simulate
from tests.detectors.test_contract import small

ODD = "$\\odd$ <b>/ones"


@pytest.fixture
def quick(monkeypatch):
    """A small network and rough maps, for the tests that are about neither."""
    monkeypatch.setattr(detectors, "make_detector", lambda name, branch, seed: small(name, seed))
    monkeypatch.setattr(maps, "MOST_MAPPED", 40)


def own_table(n_objects=400, n_labelled=100):
    """A user's table. Of the labelled objects, the first 15 stand far out in `flicker`."""
    random = np.random.default_rng(0)
    ids = pl.Series("name", [f"{index:04d}" for index in range(n_objects)])
    names = ["flicker", "score", "alpha", "g-r", "r-i", "RA_deg", "DEJ2000", "redshift"]
    X = random.normal(size=(n_objects, len(names)))
    X[: min(15, n_labelled), 0] += 25
    X[n_labelled:, -1] = np.nan
    labels = pl.DataFrame(
        {
            "object_id": [*ids[:n_labelled], *ids[:3]],
            "label": [ODD] * (n_labelled // 2) + ["plain"] * (n_labelled // 2) + ["X-ray"] * 3,
        }
    )
    return pl.DataFrame(X, names).insert_column(0, ids), labels


def test_a_field_like_the_papers_end_to_end(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(maps, "MOST_MAPPED", 150)
    field = simulate(700, survey="vst")
    shares = {"unobscured AGN": 1, "obscured AGN": 2, "star": 1, "galaxy": 1}
    known = simulate(300, survey="vst", mix=shares, first=700)
    points = pl.concat([field.detections, known.detections])
    short = field.truth["object_id"][0]
    points = points.filter((pl.col("object_id") != short) | (pl.int_range(pl.len()) < 26))
    points.write_parquet(tmp_path / "survey.parquet")
    known.labels.write_csv(tmp_path / "labels.csv")
    pl.concat([field.catalog, known.catalog]).write_csv(tmp_path / "colours.csv")
    out = tmp_path / "study"
    ran = cli(
        "study", tmp_path / "survey.parquet", "--labels", tmp_path / "labels.csv",
        "--catalog", tmp_path / "colours.csv", "--group", "obscured AGN", "-o", out,
        "--seeds", 2,
    )  # fmt: skip
    assert ran.code == 0
    assert "Features (38)" in ran.err
    rates = pl.read_csv(out / "flag_rates.csv")
    assert rates.columns == [
        "label",
        "total",
        "flagged",
        "fraction",
        "fraction_low",
        "fraction_high",
    ]
    rate = dict(rates["label", "fraction"].rows())
    assert rate["unobscured AGN"] > rate["obscured AGN"] > max(rate["star"], rate["galaxy"])
    assert rate["unlabelled"] == pytest.approx(0.05, abs=0.002)
    skipped = pl.read_csv(out / "skipped.csv")
    assert (short, "fewer than 27 points") in skipped.rows()
    assert skipped.height + pl.read_csv(out / "scores.csv").height == 1000

    flagged = rates.filter(label="obscured AGN")["flagged"].item()
    counts = pl.read_csv(out / "driver_counts.csv").filter(label="obscured AGN")
    assert counts["tail"].sum() + counts["non_tail"].sum() == flagged
    planes = pl.read_csv(out / "colour_counts.csv")
    assert planes["x"].to_list() == ["r-i"] * 5
    assert planes.select(pl.selectors.integer()).sum_horizontal().to_list() == [flagged] * 5
    assert pl.read_csv(out / "classifiers.csv")["auc"].min() > 0.7
    assert pl.read_csv(out / "fidelity.csv")["r2"].item() > 0.7
    drawn = ["leading", "candidate"] * (pl.read_csv(out / "selection.csv")["non_tail"].sum() > 0)
    figures = {path.name.split("-")[0].split(".")[0] for path in (out / "figures").iterdir()}
    assert figures == {
        "flag", "scores", "features", "fidelity", "shap", "colours", "tsne", "light", *drawn
    }  # fmt: skip
    # Whatever it writes, it would have refused to write over.
    guarded = {path for pattern in study_files("png") for path in out.glob(pattern)}
    unguarded = {path.name for path in out.rglob("*.*") if path not in guarded}
    assert unguarded == {"report.html", "study.json"}
    page = (out / "report.html").read_text()
    for named in ("survey.parquet (light curves)", "colours.csv", "De Bonis", "squared error"):
        assert named in page
    assert "<td>autocorrelation length</td>" in page


def test_a_users_own_table(cli, quick, tmp_path):
    table, labels = own_table()
    table.write_csv(tmp_path / "table.csv")
    labels.write_csv(tmp_path / "labels.csv")
    (tmp_path / "units.csv").write_text("Feature,Unit,Category\nflicker,$%,sampling systematic\n")
    curves = {
        "id": ["0001"] * 3,
        "mjd": [58e3, 58.1e3, 58.2e3],
        "mag": [18, 19, 18],
        "mag_err": 0.1,
    }
    pl.DataFrame(curves).write_csv(tmp_path / "curves.csv")
    out = tmp_path / "study"
    ran = cli(
        "study", tmp_path / "table.csv", "--labels", tmp_path / "labels.csv", "-o", out,
        "--group", ODD, "--group", "X-ray", "--exclude", "g-r", "--figures", "pdf",
        "--feature-info", tmp_path / "units.csv", "--curves", tmp_path / "curves.csv",
    )  # fmt: skip
    assert ran.code == 0
    assert "Features (4): flicker, score, alpha, r-i" in ran.err
    assert "positions: RA_deg, DEJ2000" in ran.err
    assert "only labelled objects have it, or nearly so: redshift" in ran.err
    totals = dict(pl.read_csv(out / "flag_rates.csv")["label", "total"].rows())
    assert totals == {ODD: 50, "X-ray": 3, "plain": 50, "unlabelled": 300}
    top = pl.read_csv(out / "drivers.csv").head(15)
    assert set(top["driver", "unit", "category", "tail"].rows()) == {
        ("flicker", "$%", "possible sampling systematic", True)
    }
    selection = pl.read_csv(out / "selection.csv").filter(group=ODD)
    # It drives only tail objects, and the paper takes its candidates from the others.
    flicker = selection.filter(feature="flicker").row(0, named=True)
    assert (flicker["tail"], flicker["selected"]) == (15, False)
    assert flicker["p_value"] < 1e-3

    page = (out / "report.html").read_text()
    assert "<b>/ones" not in page
    assert "X-ray has 3 flagged and 0 normal" in page  # too few, and the other group went on
    assert set(pl.read_csv(out / "classifiers.csv")["group"]) == {ODD}
    assert (out / "figures/light-curves-2-X-ray.pdf").read_bytes().startswith(b"%PDF")


def test_labels_only_interpret_and_labelled_objects_are_not_learned(quick):
    table, labels = own_table()
    first = oddlight.study(table, labels=labels, seeds=1)
    moved = table.with_columns(
        pl.when(pl.col("name") == "0020").then(1e6).otherwise("alpha").alias("alpha")
    )
    second = oddlight.study(
        moved.reverse(), labels=labels.with_columns(pl.col("label").reverse()), seeds=1
    )
    assert first.cutoff == second.cutoff
    assert second.scores["object_id"][0] == "0020"
    assert_frame_equal(
        *(s.scores.drop("labels").filter(pl.col("object_id") != "0020") for s in (first, second))
    )


@pytest.mark.parametrize("detector", ["ocsvm", "default"])
def test_no_detector_flatters_the_objects_that_it_learned_from(detector, quick):
    table, labels = own_table(1000, 600)
    result = oddlight.study(table, labels=labels, detector=detector, threshold=0.1, seeds=1)
    assert result.flag_rates.filter(label="plain")["fraction"].item() == pytest.approx(
        0.1, abs=0.06
    )
    assert result.flag_rates.filter(label="X-ray")["fraction"].item() == 1


def test_a_tiny_wholly_labelled_sample_gets_what_it_can(quick):
    table, labels = own_table(20, 20)
    result = oddlight.study(table, labels=labels, groups="X-ray", features=["flicker", "RA_deg"])
    assert result.features == ["flicker", "RA_deg"]
    assert result.scores["trained_on"].all()
    assert result.scores["flagged"].sum() == 1
    assert "drivers" not in result.tables
    for cause in ("learns from all of them", "surrogate takes 50", "A map takes 10"):
        assert any(cause in note for note in result.notes)
    assert set(result.figures()) == {"flag-rates", "scores", "features", "tsne"}


def test_awkward_values_and_an_empty_group_stop_nothing(quick, tmp_path):
    table, labels = own_table(200, 40)
    row = pl.int_range(pl.len())
    table = table.select(
        "name",
        pl.when(row > 2).then((row % 50 == 0) | (row < 30)).cast(pl.Float64).alias("=on"),
        pl.when(row == 35).then(1e300).when(row > 30).then("g-r").alias("g-r"),
        pl.when(row > 30).then(pl.col("r-i").round() * 1e-30).alias("r-i"),
    )
    result = oddlight.study(table, tmp_path, labels=labels, groups=[ODD, "plain", "X-ray"])
    assert result.flag_rates.filter(label="X-ray").row(0) == ("X-ray", 0, 0, None, None, None)
    assert result.skipped["reason"].to_list() == ["has no value for any feature"] * 3
    assert result.scores["object_id"][0] == "0035"
    assert np.isfinite(result.tables["maps"]["x", "y"].to_numpy()).all()
    assert "\n0003,'=on,1.0," in (tmp_path / "shap_values.csv").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "AGN"}, "no object is labelled 'AGN'.*X-ray"),
        ({"exclude": "flickr"}, "no feature is called 'flickr'.*flicker"),
        ({"features": "redshift"}, "only labelled objects have it"),
        ({"match": "rmag"}, "no feature is called 'rmag'"),
        ({"seeds": 0}, "1 to 100 seeds"),
        ({"published": True, "detector": "ocsvm"}, "trains agn-ae"),
        ({"threshold": 0}, "between 0 and 1"),
        ({"figure_format": "gif"}, "png, pdf or svg"),
        ({"feature_info": {"feature": ["alpha"], "category": ["odd"]}}, "category of alpha"),
        ({"feature_info": {"feature": ["alpha"], "size": ["1"]}}, "unit, category or description"),
    ],
)
def test_bad_options_are_refused_and_leave_nothing(options, message, tmp_path):
    table, labels = own_table()
    with pytest.raises(OddlightError, match=message):
        oddlight.study(table, tmp_path / "out", labels=labels, **options)
    assert not list(tmp_path.iterdir())


def test_shap_values_are_the_shap_packages():
    shap = pytest.importorskip("shap")
    X = np.random.default_rng(0).normal(size=(300, 5))
    target = X[:, 0] * X[:, 1] + abs(X[:, 2])
    X[::7, 2] = np.nan
    model = surrogate.fit_surrogate(X, target)
    explainer = shap.TreeExplainer(model)
    # Left alone, the package hands the sum back to LightGBM; this makes it use its own code.
    explainer.model.model_type = "internal"
    expected = explainer.shap_values(X[:40], check_additivity=False)
    np.testing.assert_allclose(surrogate.shap_values(model, X[:40]), expected, atol=1e-6)


def sample_of(X, names):
    everyone = np.ones(len(X), bool)
    ids = pl.Series("object_id", [f"{index:04d}" for index in range(len(X))])
    return StudySample(ids, X, list(map(describe, names)), {"AGN": everyone}, everyone, everyone)


def test_a_feature_that_lowers_the_score_neither_drives_nor_leads():
    X = np.tile(np.arange(100.0)[:, None], 3)
    X[:5] = [[-5, 50, 50], [50, 200, 200], [50, np.nan, 50], [-9, 50, 50], [-9, 50, 300]]
    sample = sample_of(X, ["u-B", "GP_DRW_tau_r", "Autocor_length_r"])
    flags = Flags(-np.arange(100.0), np.zeros(100), -4.5, False, None)
    values = np.array([[3.0, 2, 1], [3, 1, 2], [-9, 2, 1], [-9, 2, 1], [-3, -2, -1]])
    found = surrogate.drivers(sample, flags, surrogate.Attributions(np.arange(5), values, {}))
    assert found["driver", "category", "tail", "leading_tail_feature"].rows() == [
        ("u-B", "colour", True, "u-B"),
        ("u-B", "colour", False, "Autocor_length_r"),
        ("GP_DRW_tau_r", "modelling artefact", False, None),
        ("GP_DRW_tau_r", "modelling artefact", False, None),
        (None, "other", False, None),
    ]


def test_stability_is_the_share_of_seeds_that_flag_an_object(quick):
    table, labels = own_table(200, 40)
    options = {"labels": labels, "detector": "iforest"}
    both = oddlight.study(table, seeds=2, threads=1, **options).scores.sort("object_id")
    alone = [
        oddlight.study(table, seeds=1, seed=s, **options).scores.sort("object_id") for s in (0, 1)
    ]
    assert both["score"].equals(alone[0]["score"])
    assert (
        both["stability"].to_list() == ((alone[0]["flagged"] + alone[1]["flagged"]) / 2).to_list()
    )
    assert set(both["stability"]) == {0, 0.5, 1}
    assert alone[0]["stability"].is_null().all()


def test_a_control_shows_when_a_label_is_flagged_only_for_being_faint(quick):
    random = np.random.default_rng(0)
    mag = np.concatenate([random.uniform(21.3, 22, 100), random.uniform(16, 22, 1500)])
    mag[:50] = random.uniform(16, 19, 50)
    X = random.normal(size=(len(mag), 4)) * np.where(mag > 21.3, 3, 1)[:, None]
    X[:50, 0] += 20
    table = pl.DataFrame(X, list("abcd")).with_columns(
        object_id=pl.int_range(pl.len()), rmag=mag, nobs=random.integers(40, 42, len(mag))
    )
    labels = {"object_id": range(100), "label": ["odd"] * 50 + ["faint"] * 50}
    options = {"features": list("abcd"), "detector": "ocsvm", "seeds": 1}
    result = oddlight.study(table, labels=pl.DataFrame(labels), **options)
    faint, odd = result.tables["matched_control"].to_dicts()
    assert faint["fraction_low"] > 0.1  # well above the 5% of the unlabelled
    assert faint["p_value"] > 0.05
    assert faint["control_median_rmag"] == pytest.approx(faint["median_rmag"], abs=0.1)
    assert "median_nobs" in faint
    assert odd["p_value"] < 1e-9


@given(seed=st.integers(0, 999), share=st.floats(0, 1))
def test_controls_are_distinct_near_and_from_the_pool(seed, share):
    random = np.random.default_rng(seed)
    places, members = random.normal(size=(200, 2)).round(1), random.random(200) < share
    places[::9, 1] = np.nan
    own, controls = control.match(places, members, ~members, random).T
    assert members[own].all()
    assert not members[controls].any()
    assert len({*own, *controls}) == 2 * len(own)
    assert (abs(places[own] - places[controls]) <= control.CALIPER).all()
    unmatched, free = (
        np.setdiff1d(np.flatnonzero(m), [*own, *controls]) for m in (members, ~members)
    )
    assert not (abs(places[unmatched, None] - places[free]) < control.CALIPER).all(axis=2).any()


def test_sampling_explains_the_flags_of_constant_stars_and_not_of_variable_ones(quick):
    """Both kinds have a steep trend: one because it fades, the other because its span is short."""
    random, n_objects, n_points = np.random.default_rng(0), 260, 30
    number = np.arange(n_objects)[:, None]
    time = np.sort(random.uniform(0, np.where(number < 10, 10, 1000), (n_objects, n_points)))
    mag = random.uniform(18, 19, (n_objects, 1)) + random.normal(0, 0.05, time.shape)
    mag[10:20] += time[10:20] / 1000
    points = pl.DataFrame(
        {"object_id": np.repeat(number, n_points), "mjd": 58000 + time.ravel(), "mag": mag.ravel()}
    ).with_columns(mag_err=0.05, band=pl.lit("r"))
    labels = pl.DataFrame({"object_id": range(20), "label": ["brief"] * 10 + ["fading"] * 10})
    features = ["LinearTrend_r", "Autocor_length_r", "Std_r", "MaxSlope_r"]
    result = oddlight.study(points, labels=labels, features=features, seeds=1)
    brief, fading, _ = result.tables["sampling_counts"].to_dicts()
    assert brief["flagged"] == fading["flagged"] == 10
    assert brief["explains"] >= 7
    assert brief["does_not_explain"] == 0
    assert fading["does_not_explain"] >= 9
    counts = result.tables["driver_counts"].filter(category="sampling systematic")
    assert counts["label", "total"].rows()[0] == ("brief", brief["explains"])
    assert "fading" not in counts["label"]


def test_stand_ins_that_any_move_makes_strange_do_not_blame_the_sampling(quick):
    """Moved onto other epochs, a periodic star loses its period."""
    random, shape = np.random.default_rng(0), (120, 40)
    time = np.sort(random.uniform(0, 100, shape))
    mag = 18 + np.sin(time * random.uniform(8, 9, (120, 1))) + random.normal(0, 0.02, shape)
    mag[:10] = random.permuted(mag[:10], axis=1)
    points = pl.DataFrame(
        {"object_id": np.arange(120).repeat(40), "mjd": 58000 + time.ravel(), "mag": mag.ravel()}
    ).with_columns(mag_err=0.02, band=pl.lit("r"))
    labels = pl.DataFrame({"object_id": range(10), "label": "irregular"})
    result = oddlight.study(points, labels=labels, features=["Psi_eta_v2_r", "Std_r"], seeds=1)
    counts = result.tables["sampling_counts"].row(0, named=True)
    assert counts["flagged"] == counts["inconclusive"] == 10


@given(
    times=st.lists(st.integers(0, 99), min_size=2, max_size=30, unique=True),
    epochs=st.lists(st.integers(-20, 120), min_size=1, max_size=60),
)
def test_a_stand_in_repeats_no_measurement_until_its_donor_runs_out(times, epochs):
    taken = sampling.nearest_distinct(np.sort(times), np.sort(epochs))
    assert 0 <= taken.min() <= taken.max() < len(times)
    assert np.diff(taken).all()
    assert (np.diff(taken[: len(times)]) > 0).all()


def test_a_map_keeps_neighbours_as_well_as_scikit_learns():
    X = np.random.default_rng(0).normal(size=(200, 3)) * [5, 3, 1]
    peer = TSNE(max_iter=500, random_state=0).fit_transform(X)
    assert trustworthiness(X, maps.tsne(X, 0)) > trustworthiness(X, peer) - 0.005


def test_our_own_feature_table_is_studied_like_its_light_curves():
    survey, options = simulate(30, survey="vst"), {"detector": "ocsvm", "seeds": 1}
    table = oddlight.features(survey.curves, feature_set="agn").table
    first, second = (
        oddlight.study(given, labels=survey.labels, **options) for given in (survey.curves, table)
    )
    assert first.features == second.features
    assert_frame_equal(first.scores, second.scores)


def test_a_users_figure_is_not_overwritten(tmp_path):
    table, labels = own_table()
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/shap-1.png").write_text("my own")
    with pytest.raises(OddlightError, match=r"shap-1\.png: would be overwritten"):
        oddlight.study(table, tmp_path, labels=labels)


@given(seed=st.integers(0, 999), count=st.integers(30, 300))
def test_the_colour_contour_holds_68_percent_whatever_the_outliers(seed, count):
    X = np.random.default_rng(seed).normal(size=(count, 2)) @ [[1, 0.8], [0, 0.6]]
    X[0] = (99, -99)
    (plane,) = groups.colour_planes(sample_of(X, ["g-r", "r-i"]), np.ones(count, bool))
    offset = X[:, [plane.x, plane.y]] - plane.centre
    drawn_inside = np.sum(offset @ np.linalg.inv(plane.shape) * offset, axis=1) < 1 + 1e-9
    np.testing.assert_array_equal(drawn_inside, plane.inside)
    assert plane.inside.mean() == pytest.approx(0.683, abs=1 / count)
    assert plane.shape.max() < 10


def test_a_map_keeps_the_small_labels(monkeypatch):
    monkeypatch.setattr(maps, "MOST_MAPPED", 50)
    rare = np.arange(1000) % 100 == 0
    rows = maps.mapped_rows([~rare, rare], 0)
    assert (len(rows), rare[rows].sum()) == (50, 10)
