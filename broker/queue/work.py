"""A queue of keys. A key is worked on by one worker at a time, and wake-ups are merged, never dropped."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from broker.queue.deferral import Deferrals

K = TypeVar("K", bound=Hashable)

# While both queues have keys, one key in this many comes from the background queue, so it never starves.
_BACKGROUND_TURN = 4


class _Lane(Generic[K]):
    """Keys by tenant, each tenant's in the order that they came. The tenant that was served last is at the end."""

    def __init__(self) -> None:
        self.by_tenant: OrderedDict[str, OrderedDict[K, None]] = OrderedDict()
        self.keys: set[K] = set()

    def add(self, tenant: str, key: K) -> None:
        self.keys.add(key)
        self.by_tenant.setdefault(tenant, OrderedDict())[key] = None

    def remove(self, tenant: str, key: K) -> None:
        self.keys.remove(key)
        del self.by_tenant[tenant][key]
        if not self.by_tenant[tenant]:
            del self.by_tenant[tenant]

    def pop(self, tenant: str) -> K:
        self.by_tenant.move_to_end(tenant)
        key = next(iter(self.by_tenant[tenant]))
        self.remove(tenant, key)
        return key


class WorkQueue(Generic[K]):
    """A free worker goes to the tenant that has the fewest keys running."""

    def __init__(
        self, debounce: float = 0, min_interval: float = 0, workers: int = 2, tenant: Callable[[K], str] = lambda _: ""
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._debounce = debounce
        self._min_interval = min_interval
        self._tenant = tenant
        self._fresh: _Lane[K] = _Lane()
        self._background: _Lane[K] = _Lane()
        self._awaiting_slot: OrderedDict[K, None] = OrderedDict()  # failing keys that are over the concurrency limit
        # Keys that are due but are running, held or awaiting a slot, and whether each is fresh.
        self._woken: dict[K, bool] = {}
        self._running: set[K] = set()
        self._running_by_tenant: dict[str, int] = {}
        self._deferred: Deferrals[K] = Deferrals(lambda key: self._offer(key, False))
        self._held: dict[K, asyncio.TimerHandle] = {}
        self._held_until: dict[K, float] = {}
        self._idle_workers: deque[asyncio.Future[None]] = deque()
        self._max_failing = max(workers // 2, 1)
        # A tenant with failing keys leaves one worker to the others, unless its own sound keys would then have none.
        self._max_of_failing_tenant = max(workers - 1, self._max_failing + 1)
        self._failing: set[K] = set()
        self._failing_by_tenant: dict[str, int] = {}
        self._running_failing: set[K] = set()
        self._turn = 0
        self._open = True

    def __len__(self) -> int:
        return len(self._fresh.keys) + len(self._background.keys) + len(self._woken) + len(self._deferred.deadlines)

    @property
    def running(self) -> int:
        return len(self._running)

    @property
    def has_ready(self) -> bool:
        """Whether `take` may return at once."""
        return bool(self._fresh.keys or self._background.keys)

    @property
    def debounces(self) -> bool:
        return bool(self._debounce)

    def add(self, key: K, *, fresh: bool) -> None:
        if fresh and self._debounce and not self.is_due(key):
            self.hold(key, self._debounce)
        self._deferred.deadlines.pop(key, None)
        self._offer(key, fresh)

    def defer(self, key: K) -> None:
        """Adds a key that can wait for a few seconds while other keys keep the queue busy."""
        self._deferred.note_work(key)
        if self._is_queued(key):
            return
        if self._deferred.is_busy and not self._debounce:
            self._deferred.add(key)
        else:
            self.add(key, fresh=self.debounces)

    def is_due(self, key: K) -> bool:
        return self._is_queued(key) or key in self._deferred.deadlines

    def _is_queued(self, key: K) -> bool:
        return key in self._woken or key in self._fresh.keys or key in self._background.keys

    def hold(self, key: K, seconds: float) -> None:
        """Keeps a key that is running or not yet due from starting for `seconds`, even if it is added again."""
        until = self._loop.time() + seconds
        if until > self._held_until.get(key, 0):
            if key in self._held:
                self._held[key].cancel()
            self._held[key] = self._loop.call_later(seconds, self._release, key)
            self._held_until[key] = until

    def absorb(self, key: K) -> None:
        """Cancels a running key's pending rerun, because its worker has seen every change so far."""
        self._woken.pop(key, None)
        self._deferred.deadlines.pop(key, None)

    def set_failing(self, key: K, failing: bool) -> None:
        """Marks a key as failing or not. Few failing keys run at once, which leaves workers for the others."""
        if failing != (key in self._failing):
            (self._failing.add if failing else self._failing.remove)(key)
            _count(self._failing_by_tenant, self._tenant(key), 1 if failing else -1)
            self._wake_a_worker()

    def forget(self, key: K) -> None:
        """Ends the key's hold and its suspicion, which must not pass to whatever has that key next."""
        self.set_failing(key, False)
        if key in self._held:
            self._held[key].cancel()
            self._release(key)

    def space_out(self, key: K) -> None:
        """Holds the key for the minimum interval, counted from now."""
        if self._min_interval:
            self.hold(key, self._min_interval)

    async def take(self) -> K:
        while (key := await self._next()) in self._failing and len(self._running_failing) >= self._max_failing:
            self._awaiting_slot[key], self._woken[key] = None, False
        if key in self._failing:
            self._running_failing.add(key)
        self._running.add(key)
        self._deferred.note_work(key)
        _count(self._running_by_tenant, self._tenant(key), 1)
        self.space_out(key)
        return key

    def done(self, key: K) -> None:
        self._running.remove(key)
        _count(self._running_by_tenant, self._tenant(key), -1)
        self._running_failing.discard(key)
        if self._awaiting_slot and len(self._running_failing) < self._max_failing:
            self._offer_if_woken(self._awaiting_slot.popitem(last=False)[0])
        self._offer_if_woken(key)

    def set_open(self, is_open: bool) -> None:
        """A closed queue collects keys and hands none out."""
        self._open = is_open
        while is_open and self._idle_workers:
            self._wake_a_worker()

    def close(self) -> None:
        self._open = False
        self._deferred.close()
        for timer in self._held.values():
            timer.cancel()

    async def _next(self) -> K:
        while True:
            lanes = self._fresh, self._background
            for lane in () if not self._open else lanes[::-1] if self._turn == _BACKGROUND_TURN - 1 else lanes:
                if lane.keys and (tenant := self._least_busy(lane)) is not None:
                    self._turn = (self._turn + 1) % _BACKGROUND_TURN
                    return lane.pop(tenant)
            idle = self._loop.create_future()
            self._idle_workers.append(idle)
            await idle

    def _least_busy(self, lane: _Lane[K]) -> str | None:
        running, candidates = self._running_by_tenant, []
        for tenant in lane.by_tenant:
            if tenant not in running:
                return tenant
            if tenant not in self._failing_by_tenant or running[tenant] < self._max_of_failing_tenant:
                candidates.append(tenant)
        return min(candidates, key=running.__getitem__, default=None)

    def _offer(self, key: K, fresh: bool) -> None:
        if key in self._running or key in self._held or key in self._awaiting_slot:
            self._woken[key] = fresh or self._woken.get(key, False)
        elif key in self._background.keys:
            if fresh:
                self._background.remove(self._tenant(key), key)
                self._fresh.add(self._tenant(key), key)
        elif key not in self._fresh.keys:
            (self._fresh if fresh else self._background).add(self._tenant(key), key)
            self._wake_a_worker()

    def _release(self, key: K) -> None:
        del self._held[key], self._held_until[key]
        self._offer_if_woken(key)

    def _offer_if_woken(self, key: K) -> None:
        if key in self._woken:
            self._offer(key, self._woken.pop(key))

    def _wake_a_worker(self) -> None:
        while self._idle_workers:
            idle = self._idle_workers.pop()  # the last to have worked is still in the CPU's caches
            if not idle.done():
                idle.set_result(None)
                return


def _count(counts: dict[str, int], tenant: str, step: int) -> None:
    if count := counts.pop(tenant, 0) + step:
        counts[tenant] = count
