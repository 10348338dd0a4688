"""The parents that one controller serves here, and the work that each has."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from broker.definition.selections import Selection
from broker.model.health import Health
from broker.model.keys import Key, Subject
from broker.model.record import Event, Trigger
from broker.model.stored import Stored
from broker.queue.pacing import Window
from broker.queue.work import WorkQueue
from broker.reconcile.state import LastLedger, ParentState

_MOST_TRIGGERS = 8


@dataclass(slots=True, eq=False, weakref_slot=True)
class Parent:
    key: Key
    stored: Stored
    token: str  # see ShardOwnership
    parts: dict[str, "WorkItem"] = field(default_factory=dict)
    last: LastLedger = field(default_factory=LastLedger)
    removed: bool = False
    resumes: int = 0

    def note_resume(self) -> None:
        """Whoever paused may have mended a hook, so no earlier answer counts."""
        self.resumes += 1
        for work in self.parts.values():
            work.asks_again = True

    @property
    def healths(self) -> list[Health]:
        """Of each part that is not ready."""
        return [health for work in self.parts.values() if (health := work.state.health) and health.cause]


@dataclass(slots=True, eq=False)
class WorkItem:
    """What is kept between the syncs of one subject."""

    subject: Subject
    parent: Parent
    state: ParentState
    triggers: list[Trigger] = field(default_factory=list)
    followed: set[Selection] = field(default_factory=set)
    asks_again: bool = False  # the related hook's answers are to be forgotten
    notices: tuple[Event, ...] = ()

    fresh: bool = False  # whether its last cause was a change that had just happened. What follows inherits that
    unready: set[str] | None = None  # the UIDs of the children that will wake it when they become ready
    causes: set[tuple[str, int]] | None = None  # while it syncs, the names and versions that have woken it again

    failures: int = 0
    retry: asyncio.TimerHandle | None = None
    timer: asyncio.TimerHandle | None = None  # for resyncAfterSeconds
    timer_due: float = 0  # wall clock
    repairs: Window | None = None

    def note(self, trigger: Trigger) -> None:
        if trigger not in self.triggers:
            self.triggers.append(trigger)
            del self.triggers[:-_MOST_TRIGGERS]

    def set_unready(self, uid: str, is_unready: bool) -> bool:
        """Gives whether that is news."""
        unready = self.unready or set()
        if is_news := is_unready != (uid in unready):
            unready ^= {uid}
            self.unready = unready or None
        return is_news


class ParentIndex:
    def __init__(self, queue: WorkQueue[Subject], on_drop: Callable[[WorkItem], None]) -> None:
        self._queue = queue
        self._on_drop = on_drop
        self.parents: dict[str, Parent] = {}  # by UID
        self.works: dict[Subject, WorkItem] = {}
        self.failing: set[WorkItem] = set()

    @property
    def failing_parents(self) -> int:
        return len({work.parent for work in self.failing})

    def add(self, key: Key, stored: Stored, token: str) -> Parent:
        parent = self.parents[stored.uid] = Parent(key, stored, token)
        return parent

    def remove(self, parent: Parent) -> None:
        parent.removed = True
        del self.parents[parent.stored.uid]
        for work in list(parent.parts.values()):
            self.drop(work)

    def drop(self, work: WorkItem) -> None:
        del self.works[work.subject], work.parent.parts[work.subject.part]
        self.failing.discard(work)
        self._queue.forget(work.subject)
        for timer in (work.retry, work.timer):
            if timer:
                timer.cancel()
        self._on_drop(work)

    def work_of(self, parent: Parent, part: str) -> WorkItem:
        work = parent.parts.get(part)
        if work is None:
            subject, state = Subject(parent.key, part), ParentState(parent.stored.uid, parent.last)
            work = parent.parts[part] = self.works[subject] = WorkItem(subject, parent, state)
        return work

    def wake(self, parent: Parent, part: str, trigger: Trigger, fresh: bool) -> WorkItem:
        work = self.work_of(parent, part)
        self.wake_work(work, trigger, fresh)
        return work

    def wake_work(self, work: WorkItem, trigger: Trigger, fresh: bool = False) -> None:
        work.note(trigger)
        if work.causes is None:
            work.fresh = fresh or (work.fresh and self._queue.is_due(work.subject))
        else:
            work.causes.add((trigger.name, trigger.version))
        self._queue.add(work.subject, fresh=fresh)

    def follow_up(self, work: WorkItem) -> None:
        """Wakes it for what has only come of its last sync, which must not jump the queue or be shown bit by bit."""
        if work.unready:
            self._queue.defer(work.subject)
        else:
            self._queue.add(work.subject, fresh=work.fresh or self._queue.debounces)

    def wake_all(self, trigger: Trigger) -> None:
        for work in self.works.values():
            self.wake_work(work, trigger)
