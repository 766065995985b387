"""Who is looking at which object, so that two reviewers are not sent to the same one."""

import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import BaseModel, Field

LAPSE_SECONDS = 10.0  # a page reports every two; a closed one gives up its object after this
_MAX_BROWSERS = 1_000


class Visitor(BaseModel):
    """A browser. `moved_at` is its own clock when it last asked for another object."""

    browser: str = Field(max_length=100)
    who: str = Field("", max_length=200)
    moved_at: float = 0


@dataclass
class _Seat:
    visitor: Visitor
    object_id: str | None
    heard: float


class Presence:
    """The object that each browser has open. It is kept in memory only."""

    def __init__(self) -> None:
        self._seats: dict[str, _Seat] = {}
        self._lock = threading.RLock()

    def report(self, visitor: Visitor, object_id: str | None) -> None:
        """Note that a browser has an object open, or none."""
        with self._lock:
            seat = self._seats.pop(visitor.browser, None)
            if seat and object_id and seat.object_id and visitor.moved_at <= seat.visitor.moved_at:
                # Sent before the browser's latest claim was answered.
                object_id, visitor.moved_at = seat.object_id, seat.visitor.moved_at
            self._seats[visitor.browser] = _Seat(visitor, object_id, time.monotonic())

    def claim(self, visitor: Visitor, ids: Iterable[str]) -> str | None:
        """Give a browser the first of `ids` that no other has open."""
        with self._lock:
            taken = self.viewers(visitor)
            free = next((object_id for object_id in ids if object_id not in taken), None)
            self._seats[visitor.browser] = _Seat(visitor, free, time.monotonic())
            return free

    def viewers(self, visitor: Visitor) -> dict[str, list[str]]:
        """The names of the other browsers' reviewers, by the object that they have open."""
        viewers: dict[str, list[str]] = {}
        for seat in self._others(visitor):
            if seat.object_id is not None:
                viewers.setdefault(seat.object_id, []).append(seat.visitor.who or "someone")
        return {object_id: sorted(names) for object_id, names in sorted(viewers.items())}

    def reviewers(self, visitor: Visitor) -> list[str]:
        """The names in use in the other browsers."""
        return sorted({seat.visitor.who for seat in self._others(visitor)} - {""})

    def _others(self, visitor: Visitor) -> list[_Seat]:
        with self._lock:
            recent = list(self._seats.items())[-_MAX_BROWSERS:]
            oldest = time.monotonic() - LAPSE_SECONDS
            self._seats = {key: seat for key, seat in recent if seat.heard > oldest}
            return [seat for key, seat in self._seats.items() if key != visitor.browser]
