"""Verdicts and notes are never lost, whoever else reviews and whatever the server does."""

import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import polars as pl
from astropy.io import fits
from playwright.sync_api import expect

import oddlight
from oddlight.curves import LightCurves
from oddlight.io.surveys.packets import Alert
from oddlight.io.surveys.stamps import keep_cutouts
from oddlight.reviewing.server import create_app
from oddlight.runs import RunWriter
from oddlight.streaming.feeds import CUTOUTS_FOLDER
from tests.browser.sample import contents
from tests.browser.serving import judge, move, proxy, search, show, shows, view
from tests.sample_run import MARKUP, ZTF_ID, write_parts


def standing(run):
    return run.verdicts.table()["object_id", "verdict", "note", "who"].rows()


def write_note(page, text, end="Enter"):
    page.keyboard.press("t")
    page.keyboard.type(text)
    if end:
        page.keyboard.press(end)


def wait_a_glance(page):
    """Until a note is no longer taken as one on the object just judged."""
    page.wait_for_timeout(700)


def toast(page, text):
    expect(page.locator("#saved")).to_have_text(text)


def test_two_people_keep_their_own_work(run, serve, visit):
    address, ids = serve(create_app(run, who="ana")).address, run.scores["object_id"]
    ana = visit(address)
    shows(ana, ids[0])
    bo = visit(address)
    expect(bo.locator(".row.on")).to_be_visible()
    expect(bo.locator("h1")).not_to_have_text(ids[0])
    expect(bo.locator(".row").first).to_contain_text("is looking")

    write_note(ana, f"no, {MARKUP}")  # these letters are also verdict keys
    ana.keyboard.press("o")
    expect(ana.get_by_label("Your name")).to_have_value("ana")
    assert standing(run) == []
    ana.keyboard.press("Enter")
    expect(ana.locator("h1")).not_to_have_text(ids[0])
    assert ana.locator("h1").text_content() != bo.locator("h1").text_content()
    expect(ana.locator("#list-status")).to_contain_text("learned from 1 verdict")

    expect(bo.locator(".row").first.locator(".verdict")).to_have_text("outlier")
    show(bo, ids[0])
    expect(bo.locator("#given")).to_contain_text(f"no, {MARKUP}")
    expect(bo.locator("#note")).to_have_value("")
    bo.keyboard.press("b")
    expect(bo.get_by_label("Your name")).to_have_value("")
    bo.keyboard.type("bo\n")
    toast(bo, f"Saved: {ids[0]} is bogus")
    anas = (ids[0], "outlier", f"no, {MARKUP}", "ana")
    assert standing(run) == [anas, (ids[0], "bogus", "", "bo")]

    view(ana, "Verdicts")
    expect(ana.locator("#view-verdicts tr")).to_have_count(3)
    with ana.expect_download() as download:
        ana.get_by_role("link", name="Export CSV").click()
    assert pl.read_csv(Path(download.value.path()))["who"].to_list() == ["ana", "bo"]
    for message in (f"Undone: {ids[0]} was bogus", "Nothing to undo"):
        bo.keyboard.press("u")
        toast(bo, message)
    assert standing(run) == [anas]
    expect(ana.locator("#view-verdicts tr")).to_have_count(2)


def test_notes_and_undo(run, serve, visit):
    page, first = visit(serve(create_app(run)).address, who="anna"), run.scores["object_id"][0]
    shows(page, first)
    page.keyboard.type("otat once\n")
    toast(page, f"Saved: the note on {first}")
    assert standing(run) == [(first, "outlier", "at once", "anna")]
    second = oddlight.review(run).next()
    shows(page, second)

    wait_a_glance(page)
    write_note(page, "kept", end="Escape")
    expect(page.locator("#waiting")).to_contain_text("1 note kept")
    page.reload()
    expect(page.locator("#note")).to_have_value("kept")
    judge(page, "n")
    show(page, second)
    wait_a_glance(page)
    write_note(page, " twice", end=None)
    page.reload()
    toast(page, f"Saved: the note on {second}")
    assert standing(run)[1] == (second, "nothing special", "kept twice", "anna")

    shows(page, second)
    judge(page, "b")
    page.locator("#who").click()
    page.keyboard.type("ana\n")
    for message in (
        f"Undone: {second} is nothing special again",
        f"Note taken back: {second} is still nothing special",
        f"Undone: {second} was nothing special",
    ):
        page.keyboard.press("u")
        toast(page, message)
    assert run.verdicts.latest() == {first: "outlier"}
    expect(page.locator("#note")).to_have_value("kept")


def test_changes_wait_out_a_killed_server(run, serve, visit, tmp_path):
    command = [sys.executable, "-m", "oddlight", "review", run.folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            page = visit(address, who="ana")
            shows(page, run.scores["object_id"][0])
            first, second = judge(page, "o"), judge(page, "o")
            show(page, first)
        finally:
            server.kill()
    port = int(address.strip("/").rpartition(":")[2])
    expect(page.locator("#alert")).to_contain_text("not answering")
    page.keyboard.press("u")
    shows(page, second)
    show(page, first)
    write_note(page, "on reflection")
    page.keyboard.press("b")
    expect(page.locator("#waiting")).to_contain_text("3 changes waiting to be saved")
    expect(page.locator("#waiting")).to_contain_text(f"{first} is bogus")
    assert run.verdicts.latest() == {first: "outlier", second: "outlier"}

    other = write_parts(RunWriter(tmp_path / "other")).publish({})
    intruder = serve(create_app(other), port)
    expect(page.locator("#alert")).to_contain_text("serves another run")
    intruder.stop()
    page.goto("about:blank")
    serve(create_app(run), port)
    page.goto(address)
    toast(page, f"Saved: {first} is bogus")
    assert (standing(run), standing(other)) == ([(first, "bogus", "on reflection", "ana")], [])
    expect(page.locator("#waiting")).to_be_empty()


def test_a_stalled_server_is_named_and_drops_no_key(run, serve, visit):
    server, judged = serve(create_app(run)), []
    page = visit(server.address, who="ana")
    shows(page, run.scores["object_id"][0])
    server.stalled = True
    for key in "nbw":
        judged.append(page.locator("h1").text_content())
        page.keyboard.press(key)
        expect(page.locator("h1")).not_to_have_text(judged[-1])
    expect(page.locator("#alert")).to_contain_text("not answering")
    expect(page.locator("#waiting")).to_contain_text("3 changes")
    server.stalled = False
    expect(page.locator("#alert")).to_be_hidden()
    expect(page.locator(".reason").first).to_be_visible()
    given = [(entry["object_id"], entry["verdict"]) for entry in run.verdicts.history()]
    assert given == list(zip(judged, ["nothing special", "bogus", "wrong class"], strict=True))


def test_a_review_behind_a_proxy_to_its_end(run, serve, visit):
    target = serve(create_app(run, token="sesame")).address
    address = serve(proxy(target, "/team/review/")).address + "team/review/"
    page = visit(f"{address}#{urlencode({'where': 'match_name = RR Gem'})}", who="ana")
    shows(page, "This review needs its token")
    page.get_by_label("Token").fill("sesame")
    page.keyboard.press("Enter")
    shows(page, ZTF_ID)
    expect(page.locator("#list-status")).to_contain_text("1 to judge with match_name = RR Gem")
    judge(page, "o")
    shows(page, "All judged")
    assert run.verdicts.latest() == {ZTF_ID: "outlier"}


def test_a_growing_stream_and_a_new_run(tmp_path, serve, visit):
    model, curves, table, assessment = contents()
    writer = write_parts(RunWriter(tmp_path, kind="stream"), contents=contents())
    writer.remove_parts(["1"])
    run = writer.publish({})
    page, first = visit(serve(create_app(run)).address, who="ana"), run.scores["object_id"][0]
    shows(page, first)
    write_note(page, "still here")
    write_parts(writer, contents=contents()).publish({})
    expect(page.locator("#counts")).to_contain_text("300 scored")
    expect(page.locator("#list-status")).to_contain_text("298 to judge")
    shows(page, first)

    wider = table.select("object_id", pl.lit(12.5).alias("newcomer"), pl.exclude("object_id"))
    write_note(page, ", mid", end=None)
    writer = RunWriter(tmp_path, kind="stream")
    write_parts(writer, contents=(model, curves, wider, assessment)).publish({})
    expect(page.locator("#alert")).to_contain_text("A new run has replaced")
    with page.expect_event("load"):
        page.keyboard.type("-word\n")
    page.get_by_text(f"{wider.width - 1} features").click()
    expect(page.locator("details tr").first).to_contain_text("newcomer12.5")
    judge(page, "o")
    assert standing(run) == [(first, "outlier", "still here, mid-word", "ana")]


def test_the_cutouts_that_a_stream_kept_are_shown(run, serve, visit):
    stamp = io.BytesIO()
    fits.writeto(stamp, np.arange(400.0).reshape(20, 20))
    keep_cutouts(run.folder / CUTOUTS_FOLDER, Alert(ZTF_ID, 1, {}, {"science": stamp.getvalue()}))
    page = visit(f"{serve(create_app(run)).address}#object={ZTF_ID}")
    expect(page.get_by_alt_text("science")).to_have_js_property("naturalWidth", 20)


def test_a_hundred_thousand_objects(tmp_path, serve, visit):
    model, curves, table, assessment = contents()
    copies = pl.DataFrame({"copy": [f" {number:03}" for number in range(334)]})

    def copied(rows):
        rows = rows.join(copies, how="cross", maintain_order="left")
        rows = rows.with_columns(object_id=pl.col("object_id") + pl.col("copy")).drop("copy")
        return rows.sort("object_id", maintain_order=True)

    writer = RunWriter(tmp_path)
    writer.save_model(model)
    writer.write_part(
        "0",
        assessment=replace(assessment, scores=copied(assessment.scores)),
        features=copied(table),
        curves=LightCurves(
            copied(curves.points.group_by("object_id").head(3)), copied(curves.objects)
        ),
    )
    run = writer.publish({})
    ids = run.scores["object_id"]
    page = visit(serve(create_app(run)).address, who="ana")
    expect(page.locator("#counts")).to_contain_text("100,200 scored")
    move(page, object=ids[79_999], order="rank")
    expect(page.locator(".row.on .rank")).to_have_text("80,000")
    assert page.locator(".row").count() < 200
    shows(page, ids[79_999])
    judge(page, "o")
    shows(page, ids[80_000])
    search(page, ids[-1])
    shows(page, ids[-1])
    expect(page.locator("#object a.tile")).to_have_count(8)
