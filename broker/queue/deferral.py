"""Keys whose work can wait while there is other work, so that more of their changes are merged into one turn."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable
from itertools import takewhile
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)

LONGEST_SECONDS = 10.0
_BUSY_CHANGES, _BUSY_SECONDS = 8, 0.4  # it is busy while the work moves from key to key that often in that time
_CHECK_SECONDS = 0.1


class Deferrals(Generic[K]):
    def __init__(self, release: Callable[[K], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._release = release
        self.deadlines: dict[K, float] = {}  # the earliest first
        self._changes: deque[float] = deque(maxlen=_BUSY_CHANGES)
        self._last: K | None = None
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_busy(self) -> bool:
        return len(self._changes) == _BUSY_CHANGES and self._changes[0] > self._loop.time() - _BUSY_SECONDS

    def note_work(self, key: K) -> None:
        if key != self._last:
            self._last = key
            self._changes.append(self._loop.time())

    def add(self, key: K) -> None:
        self.deadlines.setdefault(key, self._loop.time() + LONGEST_SECONDS)
        self._timer = self._timer or self._loop.call_later(_CHECK_SECONDS, self._check)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _check(self) -> None:
        until = self._loop.time() if self.is_busy else float("inf")
        for key in list(takewhile(lambda key: self.deadlines[key] <= until, self.deadlines)):
            del self.deadlines[key]
            self._release(key)
        self._timer = self._loop.call_later(_CHECK_SECONDS, self._check) if self.deadlines else None
