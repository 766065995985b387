"""Light curves by id from ALeRCE's public API."""

import asyncio
import json
import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import httpx
import polars as pl

from oddlight.curves import LightCurves
from oddlight.errors import OddlightError
from oddlight.files import replacing
from oddlight.io.batches import raw_batches
from oddlight.io.cleaning.points import clean
from oddlight.io.cleaning.raw import concat
from oddlight.io.limits import MAX_ALERT_BYTES, MIB
from oddlight.io.sources import Source
from oddlight.progress import task

ZTF_API = "https://api.alerce.online/ztf/v1"
RUBIN_API = "https://api-lsst.alerce.online"
MAX_CONCURRENCY = 16
FIRST_WAIT, LONGEST_WAIT = 0.5, 60.0  # seconds before a retry
GIVE_UP_AFTER = 12  # objects in a row for which the service could not be reached

UNKNOWN = "unknown to ALeRCE"
_NOT_A_CURVE = "the reply is not a light curve in JSON"
_ZTF_V1 = "/ztf/v1"  # forced photometry is a service beside this one
ZTF_ID = re.compile(r"ZTF\d\d[a-z]{7}")
_RUBIN_ID = re.compile(r"[0-9]{6,19}")
_GROUPS = ("detections", "non_detections", "forced_photometry")
_STOP_CHECK = 0.1  # seconds between two looks at whether a download was abandoned

log = logging.getLogger("oddlight")


class _Transient(OddlightError):
    """A failure that another try may mend, after `wait` seconds if the service says so."""

    def __init__(self, cause: str, wait: float = 0):
        super().__init__(cause)
        self.wait = wait


def fetch(
    ids: str | int | Iterable[str | int],
    *,
    cache: str | os.PathLike[str] | None = None,
    ztf_api: str | None = None,
    rubin_api: str | None = None,
    timeout: float = 60,
    retries: int = 4,
    concurrency: int = 4,
) -> LightCurves:
    """Download the light curves of ZTF objects (``ZTF20aaelulu``) and Rubin objects (numbers).

    Parameters
    ----------
    ids : str, int or iterable of these
    cache : path, optional
        A folder that keeps each reply, so that a second call asks only for what is missing.
    ztf_api, rubin_api : str, optional
        Other addresses for ALeRCE's APIs. The defaults are `ODDLIGHT_ZTF_API` and
        `ODDLIGHT_RUBIN_API`, if those are set.
    timeout : float, default 60
        Seconds allowed for one reply, from connecting to its last byte.
    retries : int, default 4
        Further tries after a time-out, a broken connection, or a 429 or 5xx status.
    concurrency : int, default 4
        Requests in flight at once, up to 16.

    Returns
    -------
    LightCurves
        Unknown ids are in `skipped`, and ids that failed for another cause are in `unread`. An
        object whose forced photometry alone failed is in `unread`, and has its other points.

    Raises
    ------
    OddlightError
        If an option is not valid, or no id gives a light curve.
    """
    given = [ids] if isinstance(ids, str | int) else ids
    names = list(dict.fromkeys(str(name).strip() for name in given))
    if not names:
        raise OddlightError("no ids were given")
    if not 1 <= concurrency <= MAX_CONCURRENCY or timeout <= 0 or retries < 0:
        raise OddlightError(
            f"concurrency must be 1 to {MAX_CONCURRENCY}, timeout positive and retries 0 or more"
        )
    rubin_api = _address(rubin_api or os.environ.get("ODDLIGHT_RUBIN_API") or RUBIN_API)
    job = Download(ztf_address(ztf_api), rubin_api, timeout, retries, concurrency)
    with tempfile.TemporaryDirectory() if cache is None else nullcontext(cache) as place:
        curves = clean(job.rows(names, Path(place)))
    if job.without_forced:
        log.warning(
            f"ALeRCE has no forced photometry (404) for {len(job.without_forced):,} object(s), "
            f"such as {min(job.without_forced)}."
        )
    unknown = pl.DataFrame(list(job.skipped.items()), curves.skipped.schema, orient="row")
    skipped = pl.concat([curves.skipped, unknown]).sort("object_id")
    curves = replace(curves, skipped=skipped, unread=dict(sorted(job.failed.items())))
    if not len(curves):
        name, cause = next(iter(curves.unread.items()), None) or curves.skipped.row(0)
        others = f" (none of the {len(names)} ids gave a light curve)" if len(names) > 1 else ""
        raise OddlightError(f"{name}: {cause}{others}")
    return curves


def ztf_address(given: str | None) -> str:
    """The ZTF API to ask: `given`, or `ODDLIGHT_ZTF_API`, or ALeRCE's own."""
    return _address(given or os.environ.get("ODDLIGHT_ZTF_API") or ZTF_API)


def _address(address: str) -> str:
    if not re.match(r"https?://\w", address):
        raise OddlightError(f"{address}: the API's address must start with https:// or http://")
    return address.rstrip("/")


@dataclass
class Download:
    """One set of requests to ALeRCE.

    Attributes
    ----------
    ztf_api, rubin_api, timeout, retries, concurrency
        As for `fetch`.
    skipped, failed : dict of str to str
        The ids that have no light curve, and those whose request failed, with the cause.
    without_forced : list of str
        The ZTF objects for which the service has no forced photometry.
    stopped : bool
        Set it, from any thread, to abandon the requests.
    """

    ztf_api: str = ZTF_API
    rubin_api: str = RUBIN_API
    timeout: float = 60
    retries: int = 4
    concurrency: int = 4
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    without_forced: list[str] = field(default_factory=list)
    stopped: bool = False
    _failures_in_a_row: int = 0
    _forced_failures: int = 0

    def rows(self, names: list[str], cache: Path) -> pl.DataFrame:
        """The objects' raw rows. Only the replies that `cache` lacks are asked for."""
        valid = [name for name in names if ZTF_ID.fullmatch(name) or _RUBIN_ID.fullmatch(name)]
        self.skipped |= dict.fromkeys(set(names) - set(valid), "not a ZTF name or a Rubin id")
        missing = [name for name in valid if not _reply_path(cache, name).exists()]
        self.failed |= dict.fromkeys(missing, "not asked for, as the service kept failing")
        # On a thread of its own, as a notebook already runs an event loop on this one.
        with task("Fetching", len(missing)) as advance, ThreadPoolExecutor(1) as pool:
            try:
                pool.submit(asyncio.run, self._download_all(missing, cache, advance)).result()
            except BaseException:
                self.stopped = True
                raise
        paths = ((_reply_path(cache, n, whole=n not in self.failed), n) for n in valid)
        stored = {str(path): name for path, name in paths if path.exists()}
        unread: dict[str, str] = {}
        batches = list(raw_batches([Source(Path(path)) for path in stored], unread=unread))
        for path, cause in unread.items():
            self.failed[stored[path]] = cause
            Path(path).unlink()  # so that the next call asks again
        return concat(batches)

    async def _download_all(
        self, names: list[str], cache: Path, advance: Callable[[int], None]
    ) -> None:
        queue = iter(names)

        async def work(client: httpx.AsyncClient) -> None:
            for name in queue:
                if self._failures_in_a_row < GIVE_UP_AFTER:
                    await self._download(client, name, cache)
                advance(1)

        async with httpx.AsyncClient(timeout=None, follow_redirects=True) as client:
            workers = asyncio.gather(*(work(client) for _ in range(self.concurrency)))
            while not (workers.done() or self.stopped):
                await asyncio.wait([workers], timeout=_STOP_CHECK)
            workers.cancel()
            with suppress(asyncio.CancelledError):
                await workers

    async def _download(self, client: httpx.AsyncClient, name: str, cache: Path) -> None:
        is_ztf = ZTF_ID.fullmatch(name)
        address = f"{self.rubin_api}/lightcurve_api/lightcurve?survey_id=lsst&oid={name}"
        if is_ztf:
            address = f"{self.ztf_api}/objects/{name}/lightcurve"
        try:
            record = await self._ask(client, address, _is_light_curve) or {}
        except OddlightError as error:
            self.failed[name] = str(error)
            self._failures_in_a_row = (self._failures_in_a_row + 1) * isinstance(error, _Transient)
            return
        self._failures_in_a_row, fault = 0, None
        if is_ztf and record.get("detections") and self.ztf_api.endswith(_ZTF_V1):
            try:
                record["forced_photometry"] = await self._forced(client, name)
            except OddlightError as error:
                fault = f"its forced photometry is missing, and its other points are kept: {error}"
        if groups := {group: record[group] for group in _GROUPS if record.get(group)}:
            with replacing(_reply_path(cache, name, whole=not fault)) as scratch:
                scratch.write_text(json.dumps({"format_version": 1, "object_id": name, **groups}))
        else:
            self.skipped[name] = UNKNOWN
        if fault:
            self.failed[name] = fault
        else:
            del self.failed[name]

    async def _forced(self, client: httpx.AsyncClient, name: str) -> list[Any] | None:
        if self._forced_failures >= GIVE_UP_AFTER:
            raise OddlightError("not asked for, as that service kept failing")
        address = f"{self.ztf_api.removesuffix(_ZTF_V1)}/v2/lightcurve/forced-photometry/{name}"
        try:
            points = await self._ask(client, address, lambda reply: isinstance(reply, list))
        except _Transient:
            self._forced_failures += 1
            raise
        self._forced_failures = 0
        self.without_forced += [name] * (points is None)
        return points

    async def _ask(
        self, client: httpx.AsyncClient, address: str, fits: Callable[[Any], bool]
    ) -> Any:
        """The reply as JSON, with retries. None if there is nothing at the address."""
        for attempt in range(self.retries + 1):
            try:
                return await self._get(client, address, fits)
            except _Transient as error:
                if attempt == self.retries:
                    raise _Transient(f"{error} ({attempt + 1} tries)") from None
                await asyncio.sleep(min(max(FIRST_WAIT * 2**attempt, error.wait), LONGEST_WAIT))

    async def _get(
        self, client: httpx.AsyncClient, address: str, fits: Callable[[Any], bool]
    ) -> Any:
        try:
            async with asyncio.timeout(self.timeout), client.stream("GET", address) as reply:
                body = await _body(reply)
        except TimeoutError:
            raise _Transient(f"no whole reply within {self.timeout:g} s") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise _Transient(f"the request failed: {str(error) or type(error).__name__}") from None
        if body is None:
            return None
        with suppress(ValueError, RecursionError):
            if fits(content := json.loads(body)):
                return content
        raise _Transient(_NOT_A_CURVE)


def _is_light_curve(reply: Any) -> bool:
    return isinstance(reply, dict) and "detections" in reply


def _reply_path(cache: Path, name: str, *, whole: bool = True) -> Path:
    """A reply without its forced photometry has another name, so that it is asked for again."""
    return cache / (f"{name}.json" if whole else f"{name}.partial.json")


async def _body(reply: httpx.Response) -> bytes | None:
    status = reply.status_code
    if status == httpx.codes.NOT_FOUND:
        return None
    if status in (httpx.codes.TOO_MANY_REQUESTS, httpx.codes.REQUEST_TIMEOUT) or status >= 500:
        wait = reply.headers.get("Retry-After", "")
        raise _Transient(f"the service answered {status}", float(wait) if wait.isdecimal() else 0)
    if status != httpx.codes.OK:
        raise OddlightError(f"the service answered {status}")
    body = bytearray()
    async for chunk in reply.aiter_bytes():
        body += chunk
        if len(body) > MAX_ALERT_BYTES:
            raise OddlightError(f"the reply is over the limit of {MAX_ALERT_BYTES // MIB} MiB")
    return bytes(body)
