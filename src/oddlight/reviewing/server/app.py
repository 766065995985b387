"""The review server's routes."""

import logging
import tempfile
import threading
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Request
from fastapi import Query as FromQuery
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic import BaseModel, Field

from oddlight.errors import OddlightError
from oddlight.report.fits import pack_periodogram
from oddlight.report.objects import THUMBNAIL_POINTS, object_pages, page_curves
from oddlight.report.overview import overview, verdict_summary
from oddlight.report.page import render_page
from oddlight.report.population import NEIGHBOURS, mapped
from oddlight.report.rows import list_rows
from oddlight.reviewing.server.cutouts import cutout_images
from oddlight.reviewing.server.guard import Guard
from oddlight.reviewing.server.listing import Listing, Query
from oddlight.reviewing.session import Review
from oddlight.runs import Run, open_run

_POINTS = 5_000


class Verdict(BaseModel):
    object_id: str
    verdict: str
    note: str | None = Field(None, min_length=0)  # a constraint makes pydantic check the Unicode
    who: str | None = Field(None, min_length=0)


class Undo(BaseModel):
    object_id: str | None = None
    who: str | None = None


class Ids(BaseModel):
    ids: list[str] = Field(max_length=2_000)


class Snapshot:
    """One published state of the run, and what the server derives from it."""

    def __init__(self, run: Run, who: str | None) -> None:
        self.run = run
        self.review = Review(run, who=who)
        self.listing = Listing(self.review)
        self.overview = overview(run) | {"reviewer": self.review.who}
        threading.Thread(target=self._warm_up, daemon=True).start()

    @cached_property
    def map(self) -> dict[str, list[Any]]:
        return self.review.population.map(mapped(self.run.scores))

    def _warm_up(self) -> None:
        """Load the features while the reviewer looks at her first object."""
        try:
            _ = self.review.population
        except (OddlightError, OSError) as error:
            logging.getLogger("oddlight").warning("%s", error)


class Latest:
    """The snapshot in use. Opening the page takes up a run that has grown since."""

    def __init__(self, run: Run, who: str | None) -> None:
        self._snapshot, self._who, self._lock = Snapshot(run, who), who, threading.Lock()

    def __call__(self, *, refresh: bool = False) -> Snapshot:
        with self._lock:
            run = self._snapshot.run
            replaced = not run.store.root.exists()
            if (refresh or replaced) and (now := open_run(run.folder)).info != run.info:
                self._snapshot = Snapshot(now, self._who)
            return self._snapshot


def create_app(
    run: Run | str | Path, *, token: str | None = None, who: str | None = None
) -> FastAPI:
    """The application for one run. Without a token it answers only to this machine's names."""
    latest = Latest(open_run(run), who)
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard, token=token)

    @app.exception_handler(OddlightError)
    @app.exception_handler(OSError)
    def explain_failure(_request: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 500 if isinstance(error, OSError) else 400)

    @app.get("/")
    def page() -> Response:
        return HTMLResponse(render_page(latest(refresh=True).run))

    _add_reading(app, latest)
    _add_verdicts(app, latest)
    return app


def _add_reading(app: FastAPI, latest: Latest) -> None:
    @app.get("/api/overview")
    def summary() -> Response:
        return JSONResponse(latest().overview)

    @app.get("/api/list")
    def listing(query: Annotated[Query, FromQuery()]) -> Response:
        return JSONResponse(latest().listing.page(query))

    @app.get("/api/object")
    def one_object(id: str) -> Response:
        review = latest().review
        run, ids = review.run, [review.known(id)]
        features, curves = run.features(ids), run.curves(ids)
        page = object_pages(run, features, curves)[id]
        if curves is not None:
            page["curve"] = page_curves(run, curves, features, _POINTS)[id]
            page["periodogram"] = pack_periodogram(curves, run.model.recipe)
        return JSONResponse(page)

    @app.get("/api/neighbours")
    def neighbours(id: str) -> Response:
        similar = latest().review.similar
        kinds = {"normal": similar(id, NEIGHBOURS, normal=True), "similar": similar(id, NEIGHBOURS)}
        return JSONResponse({kind: list_rows(rows) for kind, rows in kinds.items()})

    @app.get("/api/cutouts")
    def cutouts(id: str) -> Response:
        return JSONResponse(cutout_images(latest().run.curves([id])))

    @app.post("/api/curves")
    def thumbnails(wanted: Ids) -> Response:
        run = latest().run
        packed = page_curves(
            run, run.curves(wanted.ids), run.features(wanted.ids), THUMBNAIL_POINTS
        )
        return JSONResponse(list(packed.items()))

    @app.get("/api/map")
    def population_map() -> Response:
        return JSONResponse(latest().map)


def _add_verdicts(app: FastAPI, latest: Latest) -> None:
    @app.get("/api/verdicts")
    def verdicts() -> Response:
        return JSONResponse(verdict_summary(latest().run))

    @app.post("/api/verdicts")
    def judge(given: Verdict) -> Response:
        latest().review.judge(given.object_id, given.verdict, note=given.note, who=given.who)
        return verdicts()

    @app.post("/api/undo")
    def undo(which: Undo) -> Response:
        undone = latest().review.undo(which.object_id, who=which.who)
        return JSONResponse(verdict_summary(latest().run) | {"undone": undone})

    @app.get("/api/verdicts.csv")
    def export() -> Response:
        with tempfile.TemporaryDirectory() as folder:
            latest().review.export(path := Path(folder, "verdicts.csv"))
            disposition = {"Content-Disposition": 'attachment; filename="verdicts.csv"'}
            return Response(path.read_bytes(), media_type="text/csv", headers=disposition)
