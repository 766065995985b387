"""Light curves by id from ALeRCE's public API."""

import asyncio
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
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
_ZTF_ID = re.compile(r"ZTF\d\d[a-z]{7}")
_RUBIN_ID = re.compile(r"[0-9]{6,19}")
_GROUPS = ("detections", "non_detections", "forced_photometry")


class _Transient(OddlightError):
    """A failure that another try may mend, after `wait` seconds if the service says so."""

    def __init__(self, cause: str, wait: float = 0):
        super().__init__(cause)
        self.wait = wait


def fetch(
    ids: str | int | Iterable[str | int],
    *,
    cache: str | os.PathLike[str] | None = None,
    ztf_api: str = ZTF_API,
    rubin_api: str = RUBIN_API,
    timeout: float = 60,
    retries: int = 4,
    concurrency: int = 4,
) -> LightCurves:
    """Download the light curves of ZTF objects (``ZTF20aaelulu``) and Rubin objects (numbers).

    Parameters
    ----------
    cache
        A folder that keeps each reply, so that a second call asks only for what is missing.
    timeout
        Seconds allowed for one reply, from connecting to its last byte.
    retries
        Further tries after a time-out, a broken connection, or a 429 or 5xx status.
    concurrency
        Requests in flight at once, up to 16.

    Returns
    -------
    LightCurves
        Unknown ids are in `skipped`; ids that failed for another cause are in `unread`.
    """
    given = [ids] if isinstance(ids, str | int) else ids
    names = list(dict.fromkeys(str(name).strip() for name in given))
    if not names:
        raise OddlightError("no ids were given")
    if not 1 <= concurrency <= MAX_CONCURRENCY or timeout <= 0 or retries < 0:
        raise OddlightError(
            f"concurrency must be 1 to {MAX_CONCURRENCY}, timeout positive and retries 0 or more"
        )
    for address in (ztf_api, rubin_api):
        if not re.match(r"https?://\w", address):
            raise OddlightError(f"{address}: the API's address must start with https:// or http://")
    valid = [name for name in names if _ZTF_ID.fullmatch(name) or _RUBIN_ID.fullmatch(name)]
    with tempfile.TemporaryDirectory() if cache is None else nullcontext(cache) as place:
        job = _Download(Path(place), ztf_api.rstrip("/"), rubin_api.rstrip("/"), timeout, retries)
        job.skipped.update(dict.fromkeys(set(names) - set(valid), "not a ZTF name or a Rubin id"))
        missing = [name for name in valid if not job.path(name).exists()]
        with task("Fetching", len(missing)) as advance:
            job.run(missing, concurrency, advance)
        curves = job.read(valid)
    if not len(curves):
        name, cause = next(iter(curves.unread.items()), None) or curves.skipped.row(0)
        others = f" (none of the {len(names)} ids gave a light curve)" if len(names) > 1 else ""
        raise OddlightError(f"{name}: {cause}{others}")
    return curves


@dataclass
class _Download:
    folder: Path
    ztf_api: str
    rubin_api: str
    timeout: float
    retries: int

    def __post_init__(self) -> None:
        self.skipped: dict[str, str] = {}
        self.failed: dict[str, str] = {}
        self.failures_in_a_row = 0
        self.stopped = False

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def run(self, names: list[str], concurrency: int, advance: Callable[[int], None]) -> None:
        async def download_all() -> None:
            queue = iter(names)

            async def work(client: httpx.AsyncClient) -> None:
                for name in queue:
                    if not self.stopped:
                        await self._download(client, name)
                        advance(1)

            async with httpx.AsyncClient(timeout=None, follow_redirects=True) as client:
                await asyncio.gather(*(work(client) for _ in range(concurrency)))

        # On a thread of its own, as a notebook already runs an event loop on this one.
        pool = ThreadPoolExecutor(1)
        try:
            pool.submit(asyncio.run, download_all()).result()
        finally:
            self.stopped = True
            pool.shutdown(wait=False)

    async def _download(self, client: httpx.AsyncClient, name: str) -> None:
        if self.failures_in_a_row >= GIVE_UP_AFTER:
            self.failed[name] = "not asked for, as the service kept failing"
            return
        for attempt in range(self.retries + 1):
            try:
                self._store(name, await self._groups(client, name))
            except _Transient as error:
                self.failed[name] = f"{error} ({attempt + 1} tries)"
                if attempt < self.retries and not self.stopped:
                    await asyncio.sleep(min(max(FIRST_WAIT * 2**attempt, error.wait), LONGEST_WAIT))
                continue
            except OddlightError as error:
                self.failed[name] = str(error)
            else:
                self.failed.pop(name, None)
            self.failures_in_a_row = 0
            return
        self.failures_in_a_row += 1

    async def _groups(self, client: httpx.AsyncClient, name: str) -> dict[str, Any]:
        """An object's lists of points, by kind; none if it is unknown."""
        is_ztf = _ZTF_ID.fullmatch(name)
        if is_ztf:
            address = f"{self.ztf_api}/objects/{name}/lightcurve"
        else:
            address = f"{self.rubin_api}/lightcurve_api/lightcurve?survey_id=lsst&oid={name}"
        record = await self._get(client, address, missing={"detections": []})
        if not isinstance(record, dict) or "detections" not in record:
            raise _Transient(_NOT_A_CURVE)
        if is_ztf and record["detections"] and self.ztf_api.endswith(_ZTF_V1):
            address = f"{self.ztf_api.removesuffix(_ZTF_V1)}/v2/lightcurve/forced-photometry/{name}"
            record["forced_photometry"] = await self._get(client, address, missing=[])
            if not isinstance(record["forced_photometry"], list):
                raise _Transient(_NOT_A_CURVE)
        return {group: record[group] for group in _GROUPS if record.get(group)}

    async def _get(self, client: httpx.AsyncClient, address: str, *, missing: Any) -> Any:
        """The reply as JSON, or `missing` if there is nothing at the address."""
        try:
            async with asyncio.timeout(self.timeout), client.stream("GET", address) as reply:
                body = await _body(reply)
        except TimeoutError:
            raise _Transient(f"no whole reply within {self.timeout:g} s") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise _Transient(f"the request failed: {str(error) or type(error).__name__}") from None
        try:
            return missing if body is None else json.loads(body)
        except (ValueError, RecursionError):
            raise _Transient(_NOT_A_CURVE) from None

    def _store(self, name: str, groups: dict[str, Any]) -> None:
        if not groups:
            self.skipped[name] = UNKNOWN
            return
        with replacing(self.path(name)) as scratch:
            scratch.write_text(json.dumps({"format_version": 1, "object_id": name, **groups}))

    def read(self, names: list[str]) -> LightCurves:
        stored = {str(self.path(name)): name for name in names if self.path(name).exists()}
        unread: dict[str, str] = {}
        batches = list(raw_batches([Source(Path(path)) for path in stored], unread=unread))
        for path, cause in unread.items():
            self.failed[stored[path]] = cause
            Path(path).unlink()  # so that the next call asks again
        curves = clean(concat(batches))
        unknown = pl.DataFrame(list(self.skipped.items()), curves.skipped.schema, orient="row")
        skipped = pl.concat([curves.skipped, unknown]).sort("object_id")
        return replace(curves, skipped=skipped, unread=dict(sorted(self.failed.items())))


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
