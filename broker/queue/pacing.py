"""Backoff and rate limits."""

import asyncio
import random
from collections import deque


def backoff(failures: int, first: float = 0.05, longest: float = 120.0) -> float:
    """Seconds before the next try. Jitter spreads out the retries of keys that failed together."""
    return min(first * 2.0 ** min(failures - 1, 40), longest) * random.uniform(0.8, 1.0)


class Window:
    """Counts events in a sliding window of `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._timestamps: deque[float] = deque()

    def count(self, now: float) -> int:
        while self._timestamps and self._timestamps[0] + self._seconds <= now:
            self._timestamps.popleft()
        return len(self._timestamps)

    def add(self, now: float) -> None:
        self._timestamps.append(now)


class CallLimit:
    """At most `calls` at once, and each keeps its slot for `cooldown` seconds after it has ended.

    Counting from the end makes a rate limit hold for the receiver too, however long a call took to reach it.
    """

    def __init__(self, calls: int, cooldown: float = 0) -> None:
        self._slots = asyncio.Semaphore(calls)
        self._cooldown = cooldown

    async def __aenter__(self) -> None:
        await self.take()

    async def __aexit__(self, *_: object) -> None:
        self.give_back()

    async def take(self) -> None:
        await self._slots.acquire()

    def give_back(self) -> None:
        if self._cooldown:
            asyncio.get_running_loop().call_later(self._cooldown, self._slots.release)
        else:
            self._slots.release()
