import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import oddlight
from oddlight import OddlightError
from oddlight.cli.app import main
from oddlight.simulate import simulate

STORED = Path(__file__).parents[1] / "stored" / "v1" / "run"
AWKWARD = "$\\bad{$ <b>x</b>"
PERIOD = 0.6123


def curve(name, mjd, **columns):
    return pl.DataFrame({"object_id": name, "mjd": mjd, "band": "r", **columns})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rng = np.random.default_rng(0)
    time = 59000 + np.sort(rng.uniform(0, 200, 120))
    wave = 17 + 0.4 * np.sin(2 * np.pi * time / PERIOD) + rng.normal(0, 0.02, 120)
    flare = 80 * np.exp(-(((time - 59100) / 15) ** 2)) + rng.normal(0, 2, 120)
    days = np.arange(0.0, 40, 2)
    inputs = [
        simulate(40, mix={"SNIa": 1}, nights=40).detections,
        curve("star", time, mag=wave, mag_err=0.02),
        curve("forced", time, flux_uJy=flare, flux_err_uJy=2.0),
        curve(AWKWARD, 59000 + days, mag=18 + ((days - 12) / 20) ** 2, mag_err=0.05),
        curve(AWKWARD, [58990.0, 58995.0], limiting_mag=[20.0, 20.5]),
        curve("once", [59000.0], mag=19.0, mag_err=0.1),
    ]
    return oddlight.find(inputs, tmp_path_factory.mktemp("run"), report=False)


def drawn(figure, marker):
    lines = [line for line in figure.axes[0].lines if line.get_marker() == marker]
    return np.concatenate([line.get_xydata() for line in lines]).T


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.texts).split())


def test_a_figure_has_the_points_errors_limits_and_fit(run, tmp_path):
    figure = run.plot(AWKWARD)
    (axes,) = figure.axes
    points = run.curves([AWKWARD]).points.filter(kind="detection")
    np.testing.assert_allclose(drawn(figure, "s"), points["mjd", "mag"].to_numpy().T)
    np.testing.assert_allclose(drawn(figure, "v"), [[58990, 58995], [20, 20.5]])
    bars, fit = (line.get_ydata() for line in axes.lines if line.get_marker() == "None")
    np.testing.assert_allclose(bars[1::3] - bars[::3], 0.1)
    assert np.nanmin(fit) == pytest.approx(18, abs=0.1)
    assert axes.yaxis_inverted()
    assert [text.get_text() for text in axes.get_legend().texts] == ["r", "limit", "fit"]
    assert axes.get_title() == AWKWARD
    figure.savefig(tmp_path / "a.pdf")  # mathtext would fail on the id
    assert b"/Type3" not in (tmp_path / "a.pdf").read_bytes()


def test_folding(run):
    assert run.plot("star").axes[0].get_xlabel() == "MJD"
    for fold in (True, PERIOD):
        phase, mag = drawn(run.plot("star", fold=fold), "s")
        np.testing.assert_allclose(mag, 17 - 0.4 * np.cos(2 * np.pi * phase), atol=0.2)
    assert run.plot(["star", "forced"]).axes[0].get_xlabel().startswith("Phase (period 0.612")


def test_forced_photometry_is_in_flux_unless_asked(run):
    _, flux = drawn(run.plot("forced"), "s")
    assert len(flux) == 120
    assert flux.min() < 0
    in_mag = run.plot("forced", flux=False)
    assert len(drawn(in_mag, "s")[0]) + len(drawn(in_mag, "v")[0]) == 120


def test_a_skipped_object_on_ones_own_axes(run):
    figure = Figure()
    assert run.plot("once", ax=figure.add_subplot()) is figure
    assert drawn(figure, "s").tolist() == [[59000], [19]]


def test_a_sheet_gives_the_candidates_with_their_reasons(run):
    sheet = run.plot(top=3)
    assert len(sheet.axes) == 3
    for rank, name in run.candidates["rank", "object_id"].head(3).rows():
        assert f"{rank}. {name}" in words(sheet)
        assert run.explanations.filter(object_id=name)["headline"][0] in words(sheet)


def test_the_command_writes_pages_of_a_released_run(tmp_path):
    shutil.copytree(STORED, tmp_path / "run")
    name = oddlight.open_run(STORED).scores["object_id"][0]
    for arguments, file in ((["--top", "9"], "a.pdf"), ([name, "--period", "3"], "a.png")):
        with pytest.raises(SystemExit, match="0"):
            main(["plot", str(tmp_path / "run"), *arguments, "-o", str(tmp_path / file)])
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "a.pdf").read_bytes())) == 2
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ids": "nobody"}, "has no object 'nobody'"),
        ({"ids": "star", "output": "a.jpg"}, "must end in"),
        ({"ids": "star", "fold": -1}, "positive"),
        ({"ids": "once", "fold": True}, "no period"),
        ({"top": 0}, "at least 1"),
    ],
)
def test_refusals(run, options, message):
    with pytest.raises(OddlightError, match=message):
        oddlight.plot(run, **options)


def test_a_notebook_shows_the_top_candidates(run):
    html = run._repr_html_()
    assert "data:image/png" in html
    assert "<b>x</b>" not in html
    assert html.count("<tr>") == 11


def test_a_run_of_features_has_a_list_and_no_figures(run):
    of_features = oddlight.find(run.features(), model=run.model, report=False)
    assert "<table" in of_features._repr_html_()
    with pytest.raises(OddlightError, match="feature table"):
        of_features.plot(top=1)
