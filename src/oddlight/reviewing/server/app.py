"""The review server's routes."""

import tempfile
from pathlib import Path
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic import BaseModel, Field

from oddlight.curves import among
from oddlight.errors import OddlightError
from oddlight.report.fits import pack_periodograms
from oddlight.report.neighbours import NEIGHBOURS
from oddlight.report.objects import THUMBNAIL_POINTS, object_pages, page_curves
from oddlight.report.overview import verdict_summary
from oddlight.report.page import render_page
from oddlight.reviewing.server.cutouts import cutout_images
from oddlight.reviewing.server.guard import Guard
from oddlight.reviewing.server.listing import ListQuery
from oddlight.reviewing.server.presence import Presence, Visitor
from oddlight.reviewing.server.snapshots import RunFollower, Snapshot
from oddlight.runs import Run, open_run

_POINTS = 5_000

Text = Annotated[str, Field(min_length=0)]  # a constraint makes pydantic check the Unicode


class _VerdictBody(BaseModel):
    object_id: Text
    verdict: Text
    note: Text | None = None
    who: Text | None = None
    id: str | None = Field(None, max_length=100)


class _UndoBody(BaseModel):
    undoes: Text


class _IdsBody(BaseModel):
    ids: list[Text] = Field(max_length=2_000)


class _ClaimBody(Visitor, _IdsBody):
    pass


class _PresenceBody(Visitor):
    object_id: Text | None = None
    revision: int | None = None


def _this_folder(request: Request, folder: str | None = None) -> Snapshot:
    """A page names its folder, so that its verdicts cannot go to another that took its port."""
    try:
        snapshot: Snapshot = request.app.state.latest()
    except OddlightError as error:  # the folder is being made anew, so the page should try again
        raise HTTPException(503, str(error)) from None
    if folder not in (None, snapshot.overview["folder"]):
        advice = "Serve this page's run here again, or reload to see the other."
        raise HTTPException(409, f"This address now serves another run. {advice}")
    return snapshot


ThisFolder = Annotated[Snapshot, Depends(_this_folder)]


def _this_run(snapshot: ThisFolder, store: str | None = None) -> Snapshot:
    """A page names its run too, so that it never shows a later one's values under its own names."""
    if store not in (None, snapshot.overview["store"]):
        raise HTTPException(410, "A new run has replaced this one.")
    return snapshot


ThisRun = Annotated[Snapshot, Depends(_this_run)]


def create_app(
    run: Run | str | Path, *, token: str | None = None, who: str | None = None
) -> FastAPI:
    """Make the review application for one run.

    Parameters
    ----------
    run : Run or path
    token : str, optional
        Required of every request. Without one, only this machine's own names are answered.
    who : str, optional
        The name to suggest to a browser that has none.

    Returns
    -------
    fastapi.FastAPI
    """
    app = FastAPI(openapi_url=None)
    app.state.latest = RunFollower(open_run(run), who)
    app.add_middleware(Guard, token=token)

    @app.exception_handler(OddlightError)
    @app.exception_handler(OSError)
    def explain_failure(_request: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 500 if isinstance(error, OSError) else 400)

    @app.get("/")
    def page() -> Response:
        return HTMLResponse(render_page(app.state.latest(refresh=True).run))

    _add_reading(app)
    _add_objects(app)
    _add_verdicts(app)
    _add_presence(app)
    return app


def _add_reading(app: FastAPI) -> None:
    @app.get("/api/overview")
    def summary(snapshot: ThisRun) -> Response:
        return JSONResponse(snapshot.overview)

    @app.get("/api/list")
    def listing(snapshot: ThisRun, query: Annotated[ListQuery, Query()]) -> Response:
        return JSONResponse(snapshot.listing.page(query))

    @app.post("/api/curves")
    def thumbnails(snapshot: ThisRun, wanted: _IdsBody) -> Response:
        run = snapshot.run
        if (curves := run.curves(wanted.ids)) is None:
            return JSONResponse([])
        packed = page_curves(run, curves, run.features(wanted.ids), THUMBNAIL_POINTS)
        return Response(packed.write_json(), media_type="application/json")

    @app.get("/api/map")
    def population_map(snapshot: ThisRun) -> Response:
        return JSONResponse(snapshot.map)


def _add_objects(app: FastAPI) -> None:
    @app.get("/api/object")
    def one_object(snapshot: ThisRun, id: str) -> Response:
        run = snapshot.run
        if not (rows := snapshot.make_rows(run.scores.filter(among([id])))):
            reasons = run.skipped.filter(among([id]))["reason"]
            return JSONResponse({"skipped": reasons.first()})
        features, curves = run.features([id]), run.curves([id])
        page = object_pages(run, features, curves)[id] | {"row": rows[0]}
        if curves is not None:
            packed = page_curves(run, curves, features, _POINTS, full=True)
            page["curve"] = next(packed.iter_rows(named=True), None)
        return JSONResponse(page)

    @app.get("/api/periodogram")
    def periodogram(snapshot: ThisRun, id: str) -> Response:
        curves, recipe = snapshot.run.curves([id]), snapshot.run.model.recipe
        return JSONResponse(None if curves is None else pack_periodograms(curves, recipe)[id])

    @app.get("/api/neighbours")
    def neighbours(snapshot: ThisRun, id: str) -> Response:
        similar = snapshot.review.similar
        kinds = {"normal": similar(id, NEIGHBOURS, normal=True), "similar": similar(id, NEIGHBOURS)}
        return JSONResponse({kind: snapshot.make_rows(rows) for kind, rows in kinds.items()})

    @app.get("/api/cutouts")
    def cutouts(snapshot: ThisRun, id: str) -> Response:
        return JSONResponse(cutout_images(snapshot.run.curves([id]), snapshot.run.folder))


def _add_verdicts(app: FastAPI) -> None:
    @app.get("/api/verdicts")
    def verdicts(snapshot: ThisFolder) -> Response:
        return JSONResponse(verdict_summary(snapshot.run))

    @app.post("/api/verdicts")
    def judge(snapshot: ThisFolder, given: _VerdictBody) -> Response:
        if given.id is None:  # a page's verdict may have waited while a new run dropped its object
            snapshot.review.known(given.object_id)
        who = given.who or snapshot.review.who
        snapshot.run.verdicts.add(
            given.object_id, given.verdict, note=given.note, who=who, entry_id=given.id
        )
        return verdicts(snapshot)

    @app.post("/api/undo")
    def undo(snapshot: ThisFolder, which: _UndoBody) -> Response:
        snapshot.run.verdicts.retract(which.undoes)
        return verdicts(snapshot)

    @app.get("/api/verdicts.csv")
    def export(snapshot: ThisFolder) -> Response:
        with tempfile.TemporaryDirectory() as folder:
            snapshot.review.export(path := Path(folder, "verdicts.csv"))
            disposition = {"Content-Disposition": 'attachment; filename="verdicts.csv"'}
            return Response(path.read_bytes(), media_type="text/csv", headers=disposition)


def _add_presence(app: FastAPI) -> None:
    presence = Presence()

    @app.post("/api/presence")
    def news(snapshot: ThisRun, visitor: _PresenceBody) -> Response:
        presence.report(visitor, visitor.object_id)
        changed = visitor.revision != snapshot.run.verdicts.revision
        return JSONResponse(
            {
                "verdicts": verdict_summary(snapshot.run) if changed else None,
                "viewers": list(presence.viewers(visitor).items()),
                "reviewers": presence.reviewers(visitor),
                "written": snapshot.overview["written"],
            }
        )

    @app.post("/api/claim")
    def claim(snapshot: ThisRun, wanted: _ClaimBody) -> Response:
        judged = snapshot.run.verdicts.latest()
        unjudged = (object_id for object_id in wanted.ids if object_id not in judged)
        return JSONResponse({"object_id": presence.claim(wanted, unjudged)})
