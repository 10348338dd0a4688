"""`spec.deleteLimit`: counts a controller's deletes, and stops them all once there are too many."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable
from time import monotonic

from broker.definition.controller import Quota
from broker.model import names
from broker.plan.gate import DeleteBudget
from broker.util.jsontext import Json, dig

_RELEASE_SECONDS = 600  # for so long, what was pending at a release goes through uncounted


class DeleteBrake:
    """Outlasts edits of its controller. The tripped brake is stored in the controller's status; the count is not."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.tripped = False
        self._on_change = on_change
        self._limit: Quota | None = None
        self._counted: OrderedDict[str, float] = OrderedDict()  # by UID, so that a retry does not count again
        self._pending: set[str] = set()
        self._stored_pending = 0
        self._released: set[str] = set()
        self._released_unnamed = 0  # pending before a restart, of which only the number is known
        self._released_until = 0.0
        self._settled: set[Hashable] = set()  # subjects with nothing pending any more, which no release covers
        self._resync: str | None = None

    def observe(self, controller: Json, *, serving: bool = True) -> None:
        resync = dig(controller, "metadata", "annotations", names.RESYNC) or ""
        stored = dig(controller, "status", "deleteBrake")
        if isinstance(stored, dict) and (self._resync is None or stored.get("resync", "") == resync):
            self.tripped, self._resync = True, stored.get("resync", "")
            self._stored_pending = stored.get("pending") or 0
        if self.tripped and resync not in ("", self._resync):  # `kubectl replace` removes it, and releases nothing
            self._release()
        if not (serving or stored):  # another replica has carried the release out
            self._end_release()
        self._resync = self._resync if self.tripped and not resync else resync

    def set_limit(self, limit: Quota | None) -> None:
        self._limit = limit

    def budget(self, subject: Hashable) -> DeleteBudget:
        if self.tripped or self._limit is None:
            return DeleteBudget(-1) if self.tripped else DeleteBudget()
        now = monotonic()
        while self._counted and next(iter(self._counted.values())) + self._limit.seconds <= now:
            self._counted.popitem(last=False)
        if now > self._released_until:
            self._end_release()
        if subject in self._settled:
            return DeleteBudget(self._limit.most - len(self._counted), self._counted)
        return DeleteBudget(self._limit.most + self._released_unnamed - len(self._counted), self)

    def __contains__(self, uid: object) -> bool:
        """Whether deleting that object counts for nothing."""
        return uid in self._counted or uid in self._released

    def count(self, subject: Hashable, approved: Collection[str], braked: Collection[str]) -> None:
        is_covered = subject not in self._settled
        for uid in (uid for uid in approved if self._limit and uid not in (self if is_covered else self._counted)):
            if is_covered and self._released_unnamed:
                self._released_unnamed -= 1
                self._released.add(uid)
            else:
                self._counted[uid] = monotonic()
        if braked:
            self._settled.discard(subject)
        if not self._pending.issuperset(braked):
            self.tripped = True
            self._pending.update(braked)
            self._on_change()

    def settle(self, subject: Hashable) -> None:
        """Its sync has left nothing undone, so whatever it deletes later was not pending."""
        if self.tripped or monotonic() <= self._released_until:
            self._settled.add(subject)

    def as_status(self) -> Json:
        pending = max(len(self._pending), self._stored_pending)
        return {"deleteBrake": {"resync": self._resync or "", "pending": pending}} if self.tripped else {}

    def _release(self) -> None:
        self._released, self._released_unnamed = self._pending, max(self._stored_pending - len(self._pending), 0)
        self._released_until = monotonic() + _RELEASE_SECONDS
        self.tripped, self._pending, self._stored_pending = False, set(), 0
        self._counted.clear()

    def _end_release(self) -> None:
        self._released, self._released_unnamed, self._released_until = set(), 0, 0.0
        self._settled.clear()
