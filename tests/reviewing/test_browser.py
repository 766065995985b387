"""The report and the review, in a real Chromium."""

import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import oddlight
from oddlight.report import write_report
from tests.sample_run import CLASS, CONCERN, GAIA_ID, MARKUP, OUT_OF_SCOPE, SET_APART, ZTF_ID

pytest_plugins = ["tests.sample_run"]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tabs(browser):
    """A browser window. Its pages must not fail, run users' text or leave this machine."""
    context, errors, hosts = browser.new_context(viewport={"width": 1366, "height": 768}), [], set()
    context.set_default_timeout(60_000)
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    yield context
    ran = [page.evaluate("window.ran") for page in context.pages]
    context.close()
    assert (errors, any(ran)) == ([], False)
    assert hosts <= {None, "127.0.0.1"}


@pytest.fixture
def start_server(run):
    started = []

    def start(port=0):
        command = [sys.executable, "-m", "oddlight", "review", run.folder, "--port", str(port)]
        started.append(server := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return server, server.stdout.readline().split()[-1]

    yield start
    for server in started:
        server.kill()
        server.communicate()


def search(page, object_id):
    page.get_by_label("Search by id").fill(object_id)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(object_id)


def view(page, name):
    page.locator("#views").get_by_role("button", name=name).click()


def test_the_report_offline(run, tabs):
    page, ids = tabs.new_page(), run.scores["object_id"]
    page.goto(write_report(run).as_uri())
    expect(page.locator("h1")).to_have_text(ids[0])
    expect(page.locator("#headline")).to_contain_text("3 by chance alone")
    expect(page.locator(".reason").first).to_contain_text(
        run.explanations.filter(object_id=ids[0])["sentence"][0][1:]
    )
    expect(page.locator("#verdict-bar")).to_be_hidden()
    faint, bright = page.evaluate("document.querySelector('.plot.lead').layout.yaxis.range")
    assert faint > bright
    page.keyboard.press("ArrowDown")
    expect(page.locator("h1")).to_have_text(ids[1])
    for name, object_id in (("Set apart", SET_APART), ("Out of scope", OUT_OF_SCOPE)):
        page.get_by_role("button", name=name).click()
        expect(page.locator("h1")).to_have_text(object_id)
        expect(page.locator("#object .note")).to_have_text(CONCERN)
    for object_id in (MARKUP, GAIA_ID, ZTF_ID):
        search(page, object_id)
    assert page.locator(".links a").all_inner_texts() == [
        "ALeRCE",
        "Fink",
        "SIMBAD",
        "NED",
        "TNS",
        "VSX",
    ]

    view(page, "By class")
    members = page.locator("#view-classes .card").filter(
        has=page.get_by_role("heading", name="RRL")
    )
    expect(members.locator(".tile")).to_have_count(10)
    members.locator(".tile").last.click()
    leader = run.candidates.filter(pl.col("class") == "RRL", class_rank=10)["object_id"].item()
    expect(page.locator("h1")).to_have_text(leader)
    period = run.features([leader])["period"].item()
    page.get_by_role("button", name="2 P").click()
    expect(page.locator(".plot.lead .xtitle")).to_have_text(f"Phase at {2 * period:.7g} days")

    view(page, "Map")
    page.locator("#view-map").get_by_role("button", name="Class").click()
    expect(page.locator("#view-map .legendtext").filter(has_text="QSO")).to_have_text(CLASS)
    page.locator("#view-map").get_by_role("button", name="Score").click()
    page.locator("#view-map .scatterlayer .trace").last.locator(".point").last.click(force=True)
    expect(page.locator("#view-objects")).to_be_visible()
    expect(page.locator("h1")).not_to_have_text(leader)
    expect(page.locator("#alert")).to_be_hidden()


def test_a_review_in_two_tabs_survives_a_killed_server(run, tabs, start_server):
    server, address = start_server()
    session, page = oddlight.review(run), tabs.new_page()

    def judge(tab, key):
        """Press a verdict's key, and wait for the next object, which the Python API also names."""
        object_id = tab.locator("h1").text_content()
        tab.keyboard.press(key)
        expect(tab.locator("#saved")).to_contain_text(f"Saved: {object_id}")
        assert object_id in run.verdicts.latest()
        expect(tab.locator("h1")).to_have_text(session.next())
        return object_id

    page.goto(address)
    expect(page.locator("h1")).to_have_text(run.scores["object_id"][0])
    page.keyboard.press("t")
    page.keyboard.type(f"no, {MARKUP}")  # these letters are also verdict keys
    page.keyboard.press("Enter")
    first = judge(page, "o")
    expect(page.locator("#list-status")).to_contain_text("learned from 1 verdict")
    mistake = judge(page, "b")
    page.keyboard.press("u")
    expect(page.locator("h1")).to_have_text(mistake)
    assert run.verdicts.latest() == {first: "outlier"}

    other = tabs.new_page()
    other.goto(f"{address}#{urlencode({'object': first})}")
    expect(other.locator("#given")).to_contain_text(f"no, {MARKUP}")
    other.get_by_label("Your name").fill("bo")
    other.keyboard.press("Enter")
    judge(other, "w")

    server.kill()
    server.wait()
    page.keyboard.press("n")
    expect(page.locator("#alert")).to_contain_text("Not saved")
    expect(page.locator("h1")).to_have_text(mistake)
    start_server(urlsplit(address).port)
    expect(page.locator("#alert")).to_contain_text("The server is back")
    judge(page, "n")

    view(page, "Verdicts")
    expect(page.locator("#view-verdicts .barlayer .trace")).to_have_count(4)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    exported = pl.read_csv(Path(download.value.path()), infer_schema=False)
    assert exported["verdict"].to_list() == ["outlier", "wrong class", "nothing special"]
    assert (exported["note"][0], exported["who"][1]) == (f"no, {MARKUP}", "bo")
