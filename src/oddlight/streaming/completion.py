"""Completing candidates' histories from ALeRCE, on a thread beside the stream."""

import logging
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from oddlight.io.fetch import ZTF_ID, Download
from oddlight.streaming.feeds import AlertBatch
from oddlight.streaming.state import State

OBJECTS_AT_ONCE = 16
RETRY_AFTER = 300.0  # seconds before an object whose request failed is asked for again
_TIMEOUT = 30.0  # seconds for one reply

log = logging.getLogger("oddlight")


class HistoryCompleter:
    """Fetches the ZTF objects that the state has queued. The queue outlives a restart.

    Parameters
    ----------
    state : State
    api : str
        The address of ALeRCE's ZTF API.
    """

    def __init__(self, state: State, api: str):
        self._state, self._api = state, api
        self._pool = ThreadPoolExecutor(1)
        self._request: tuple[Download, Future[AlertBatch]] | None = None
        self._retry_at: dict[str, float] = {}

    @property
    def is_busy(self) -> bool:
        """Whether a request was under way at the last `poll`."""
        return self._request is not None

    def poll(self) -> AlertBatch | None:
        """What has arrived, if anything; or else start the next request. It never waits.

        The stream must take in a batch before it polls again.
        """
        if self._request is not None:
            if not self._request[1].done():
                return None
            (_, reply), self._request = self._request, None
            return reply.result()
        now, queued = time.monotonic(), self._state.incomplete()
        if others := [name for name in queued if not ZTF_ID.fullmatch(name)]:
            self._state.mark_completed(others)  # Rubin's alerts carry a year
        due = [n for n in queued if ZTF_ID.fullmatch(n) and self._retry_at.get(n, 0) <= now]
        if due:
            download = Download(ztf_api=self._api, timeout=_TIMEOUT, retries=1)
            reply = self._pool.submit(self._fetch, download, due[:OBJECTS_AT_ONCE])
            self._request = download, reply
        return None

    def _fetch(self, download: Download, names: list[str]) -> AlertBatch:
        with tempfile.TemporaryDirectory(prefix="oddlight-") as folder:
            rows = download.rows(names, Path(folder))
        # ALeRCE may not have caught up with a new object, whose alert is then its whole history.
        done = [name for name in names if name not in download.failed]
        if download.failed and not download.stopped:
            self._retry_at |= dict.fromkeys(download.failed, time.monotonic() + RETRY_AFTER)
            name, cause = next(iter(download.failed.items()))
            log.warning(
                f"The history of {len(download.failed)} candidate(s) could not be completed, and "
                f"will be asked for again; {name}: {cause}"
            )
        return AlertBatch(rows, completed=done)

    def close(self) -> None:
        """Abandon any request."""
        if self._request is not None:
            self._request[0].stopped = True
        self._pool.shutdown()
