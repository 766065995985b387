"""What the pages show, and how they keep the reader's place."""

import re
import shutil
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import polars as pl
import pytest
from playwright.sync_api import expect

from oddlight.report import contents, write_report
from oddlight.reviewing.server import create_app
from oddlight.runs import Cuts, RunWriter, open_run
from oddlight.vetting import believable_periods
from tests.browser import sample
from tests.browser.sample import FORCED, HEADLINE, RUBIN_ID, UNLIKE, YOUNG, first_times
from tests.browser.serving import choose, move, plotted, search, show, shows, view
from tests.sample_run import CLASS, CONCERN, MARKUP, OUT_OF_SCOPE, SET_APART, ZTF_ID, write_parts


@pytest.fixture(params=["report", "review"])
def address(request, report, shared_run, serve):
    """The same pages, offline and live."""
    return report if request.param == "report" else serve(create_app(shared_run)).address


def listed(page):
    return page.locator("#rows .id")


def test_an_object_shows_all_that_is_known_of_it(address, visit):
    page = visit(f"{address}#object={ZTF_ID}")
    expect(page.locator("#object .headline")).to_have_text(HEADLINE)
    expect(page.locator(".row.on .headline")).to_have_text(HEADLINE)
    for fact in (
        "predicted class",
        f"your label not {CLASS} (disagrees)",
        "known as RR Gem, RRAB, 0.4″ away",
        "last seen 2023-02-25 (MJD 60000.3) at 18.3 g",
    ):
        expect(page.locator("#object .facts").first).to_contain_text(fact)
    expect(page.locator(".title .rising")).to_be_visible()
    expect(page.locator("#object .note")).to_have_text(UNLIKE)
    expect(page.locator(".context")).to_contain_text(re.compile("star score.*0.125"))
    expect(page.locator(".context")).to_contain_text("6917528443525529729")
    start = first_times(ZTF_ID)[0]
    assert plotted(page, "data.find((trace) => trace.name === 'reason').x") == [start, start + 30]
    page.locator(".reason").first.hover()
    assert plotted(page, "layout.shapes[0].x1") == start + 30

    show(page, SET_APART)
    expect(page.locator("#object .note")).to_have_text(CONCERN)
    expect(page.locator(".reason").first).to_be_visible()
    ringed = plotted(page, "data.find((trace) => trace.name === 'concern').x")
    assert sorted(ringed) == pytest.approx(first_times(SET_APART), abs=1e-4)

    show(page, YOUNG)  # two detections, 25 days after the last limit
    (early, late), (faint, bright) = plotted(page, "[layout.xaxis.range, layout.yaxis.range]")
    assert 59_000 < early < 59_075 < 59_101 < late
    assert bright < 17.9 < 21.5 < faint
    expect(page.get_by_text("No believable period")).to_be_visible()

    show(page, FORCED)
    assert "z (not scored)" in plotted(page, "data.map((trace) => trace.name)")
    page.get_by_role("button", name="Flux").click()
    expect(page.locator(".plot.lead .ytitle")).to_have_text("Flux (µJy)")
    assert plotted(page, "data.find((trace) => trace.name === 'g').y.slice(0, 3)") == [-3, 1, 2]

    for object_id, words in (("-sparse 0", "skipped.*too few points"), (MARKUP[:-1], "no object")):
        show(page, object_id)
        expect(page.locator(".notice")).to_contain_text(re.compile(words))


def test_the_list_filters_and_counts_agree(address, visit, shared_run):
    page = visit(address)
    shows(page, shared_run.scores["object_id"][0])
    choose(page, "label", "differs")
    expect(listed(page)).to_have_text([ZTF_ID])
    expect(page.locator("#lists a").first).to_have_text("Candidates1")
    page.locator("#toggle-filters").click()
    expect(page.locator("#toggle-filters")).to_have_text("Filters (1)")
    for text, object_id in ((MARKUP, MARKUP), ("rr gem", ZTF_ID), (OUT_OF_SCOPE, OUT_OF_SCOPE)):
        search(page, text)  # whatever the filter hides
        shows(page, object_id)
    page.locator("#lists a").first.click()
    page.get_by_role("link", name="Clear filters").click()
    choose(page, "concern", "bad_point")
    expect(listed(page)).to_have_text([SET_APART])
    expect(page.locator("#lists a")).to_have_text(["Candidates0", "Set apart1", "Out of scope1"])

    view(page, "By class")
    cards, flagged = page.locator("#view-classes .card"), 0
    for index in range(cards.count()):
        cards.nth(index).scroll_into_view_if_needed()
        bars = plotted(page, "data[1].y", f"#view-classes .card:nth-of-type({index + 1}) .plot")
        expect(cards.nth(index).locator(".hint")).to_contain_text(f" {sum(bars)} flagged")
        flagged += sum(bars)
    assert flagged == shared_run.scores["flagged"].sum() > 0


def test_the_place_is_in_the_address(address, visit, shared_run):
    ids = shared_run.scores["object_id"]
    page = visit(f"{address}#{urlencode({'object': ids[179]})}")
    expect(page.locator(".row.on .id")).to_have_text(ids[179])
    page.keyboard.press("ArrowDown")
    shows(page, ids[180])
    page.go_back()
    shows(page, ids[179])

    choose(page, "class", "RRL")
    members = shared_run.scores.filter(pl.col("class") == "RRL")["object_id"]
    shows(page, members[0])
    view(page, "Map")
    page.locator("#view-map").get_by_role("button", name="Class").click()
    expect(page.locator("#view-map .legendtext").filter(has_text="QSO")).to_have_text(CLASS)
    page.mouse.move(400, 300)
    page.mouse.down()
    page.mouse.move(900, 600, steps=4)
    page.mouse.up()
    page.wait_for_url(re.compile("zoom="))
    zoom = plotted(page, "layout.xaxis.range", "#view-map .plot")
    page.reload()
    assert plotted(page, "layout.xaxis.range", "#view-map .plot") == pytest.approx(zoom, abs=1e-3)
    expect(page.locator("#view-map .choices .on").last).to_have_text("Class")
    page.go_back()
    shows(page, members[0])
    expect(listed(page).first).to_have_text(members[0])
    expect(page.locator("#toggle-filters")).to_have_text("Filters (1)")

    view(page, "By class")
    tile = page.locator("#view-classes a.tile").first
    place = dict(parse_qsl(urlsplit(tile.get_attribute("href")).fragment))
    tile.click()
    shows(page, place["object"])
    assert place["class"] == "RRL"
    page.goto("about:blank")
    page.goto(f"{address}#{urlencode({'object': SET_APART})}")
    expect(page.locator("#lists .on")).to_contain_text("Set apart")


def test_look_alikes_fold_into_the_first_of_their_group(address, visit, shared_run):
    top = shared_run.candidates.head(60)
    leader, size = top.filter(pl.col("n_like") > 1).select("object_id", "n_like").row(0)
    page = visit(address)
    expect(listed(page)).to_have_text(top.filter(pl.col("like").is_null())["object_id"].to_list())
    page.locator("#rows").get_by_role("link", name=f"{size} more like this").first.click()
    followers = shared_run.candidates.filter(like=leader)
    expect(listed(page)).to_have_text([leader, *followers["object_id"]])
    expect(page.locator("#rows .rank").last).to_have_text(str(followers["rank"][-1]))
    page.go_back()
    page.get_by_role("link", name="Unfold").click()
    expect(listed(page)).to_have_text(top["object_id"].to_list())


def test_folding_follows_the_chosen_period(address, visit, shared_run):
    leader = shared_run.candidates.filter(pl.col("class") == "RRL", class_rank=10)["object_id"][0]
    period = believable_periods(shared_run.features([leader])).item()
    page = visit(f"{address}#object={leader}", viewport={"width": 1366, "height": 1200})
    title, power = page.locator(".plot.lead .xtitle"), ".card:has-text('Periodogram') .plot"
    expect(title).to_have_text(f"Phase at {period:.7g} days")
    peak = plotted(page, "data[1].x[1]", power)
    page.locator(f"{power} .point").nth(1).click(force=True)
    expect(title).to_have_text(f"Phase at {peak:.7g} days")
    page.get_by_role("button", name="2 P").click()
    expect(title).to_have_text(f"Phase at {2 * peak:.7g} days")
    page.get_by_label("Period in days").fill("1.25")
    page.keyboard.press("Enter")
    expect(title).to_have_text("Phase at 1.25 days")


def test_links_have_the_forms_that_the_services_read(report, visit, shared_run):
    """The forms are those in the source of Fink's portals and ALeRCE's explorer."""

    def links():
        anchors = page.locator(".links a").all()
        return {anchor.inner_text(): anchor.get_attribute("href") for anchor in anchors}

    def parts(name):
        address, _, query = links()[name].partition("?")
        return address, dict(parse_qsl(query))

    page = visit(report)
    show(page, ZTF_ID)
    assert list(links().values())[:3] == [
        f"https://alerce.online/object/{ZTF_ID}",
        f"https://ztf.fink-portal.org/{ZTF_ID}",
        f"https://lasair-ztf.lsst.ac.uk/objects/{ZTF_ID}/",
    ]
    show(page, RUBIN_ID)
    assert list(links().values())[:2] == [
        f"https://lsst.alerce.online/object/{RUBIN_ID}?survey=lsst",
        f"https://lsst.fink-portal.org/{RUBIN_ID}",
    ]
    ra, dec = shared_run.scores.filter(object_id=RUBIN_ID).select("ra", "dec").row(0)
    ra, dec = f"{ra:.5f}", f"{dec:+.5f}"
    assert parts("SIMBAD") == (
        "https://simbad.cds.unistra.fr/simbad/sim-coo",
        {"Coord": f"{ra} {dec}", "Radius": "10", "Radius.unit": "arcsec"},
    )
    assert parts("NED") == (
        "https://ned.ipac.caltech.edu/conesearch",
        {"search_type": "Near Position Search", "in_csys": "Equatorial", "in_equinox": "J2000"}
        | {"ra": ra, "dec": dec, "radius": "0.2"},
    )
    assert parts("TNS") == (
        "https://www.wis-tns.org/search",
        {"ra": ra, "decl": dec, "radius": "5", "coords_unit": "arcsec"},
    )
    assert parts("VSX") == (
        "https://www.aavso.org/vsx/index.php",
        {"view": "results.get", "coords": f"{ra} {dec}", "format": "d", "size": "10"}
        | {"geom": "r", "unit": "3"},
    )


def test_a_report_of_part_of_a_run(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "_ROWS", 20)
    monkeypatch.setattr(contents, "_PAGES", {"candidates": 2})
    writer = write_parts(RunWriter(tmp_path), contents=sample.contents())
    run = writer.publish({}, cuts=Cuts.parse("class = RRL"))
    size = run.where("class = RRL").height
    page = visit(write_report(run).as_uri())
    expect(page.locator("#lists a").first).to_have_text(f"Candidates{size}")
    expect(page.locator("#list-status")).to_contain_text(f"20 of {size} objects with class = RRL")
    mapped = run.scores.filter(pl.col("class") == "SNIa")["object_id"][-1]
    search(page, mapped)
    shows(page, mapped)
    assert plotted(page, "data.filter((trace) => trace.error_y).length") > 0
    view(page, "Map")
    page.locator("#view-map .scatterlayer .trace").last.locator(".point").last.click(force=True)
    expect(page.locator("h1")).not_to_have_text(mapped)
    expect(page.locator("#object .plot.lead .point").first).to_be_attached()


def test_on_a_phone(run, serve, visit):
    phone = {"viewport": {"width": 375, "height": 700}, "is_mobile": True, "has_touch": True}
    page = visit(serve(create_app(run)).address, who="ana", **phone)
    first = run.scores["object_id"][0]
    listed(page).first.tap()
    shows(page, first)
    assert plotted(page, "1") and page.locator(".plot.lead").bounding_box()["width"] > 320
    page.get_by_role("button", name="Bogus").tap()
    expect(page.locator("#saved")).to_contain_text(first)
    page.get_by_role("link", name="List").tap()
    expect(page.locator("#rows")).to_be_visible()
    for name in ("objects", "classes", "verdicts", "run"):
        move(page, view=name)
        expect(page.locator(f"#view-{name}")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_run_of_the_first_format_opens(tmp_path, serve, visit):
    stored = Path(__file__).parents[1] / "stored/v1/run"
    run = open_run(shutil.copytree(stored, tmp_path / "run"))
    judged, verdict = run.verdicts.latest().popitem()
    for address in (write_report(run).as_uri(), serve(create_app(run)).address):
        page = visit(f"{address}#{urlencode({'object': judged})}")
        expect(page.locator("#given")).to_contain_text(verdict)
        expect(page.locator(".reason").first).to_be_visible()
        assert plotted(page, "data.length") > 0
        expect(page.locator("#alert")).to_be_hidden()
