"""What one sync saw, asked and did. Logs, Events, metrics and the inspection tools all render this."""

from typing import NamedTuple

import msgspec

from broker.model.actions import Action, Verb
from broker.model.errors import BrokerError, DeclaredError, WriteBarred
from broker.model.health import Health
from broker.model.keys import Resource, Subject
from broker.model.stored import Stored
from broker.util.jsontext import Json


class Trigger(NamedTuple):
    """Why a parent was woken."""

    cause: str  # start, parent, child, related, patch target, resync, timer, retry, watch, cluster, input
    resource: Resource | None = None
    namespace: str = ""
    name: str = ""
    version: int = 0

    def __str__(self) -> str:
        return f"{self.cause} {self.resource.describe(self.namespace, self.name)}" if self.resource else self.cause


class Event(NamedTuple):
    type: str
    reason: str
    message: str


class Found(NamedTuple):
    """The objects that one related rule brought in."""

    rule: str
    resource: Resource
    objects: list[Stored]
    missing: tuple[str, ...] = ()  # asked for by name, and not found


class HookCall(msgspec.Struct):
    hook: str
    url: str
    started: float  # wall clock
    seconds: float = 0
    answer: bytes = b""  # may hold Secret values
    error: str = ""
    error_body: bytes = b""  # may hold Secret values too
    said: str = ""  # that body with those masked. It is for people who ask, and for no Event or status


class Change(NamedTuple):
    action: Action
    result: Stored | None = None
    error: str = ""
    invalid: bool = False  # see ApiError


class Wait(NamedTuple):
    what: str
    why: str


class StageReport(msgspec.Struct, kw_only=True):
    """What one stage of a sync has to tell, beside the value that it hands to the next."""

    calls: list[HookCall] = []
    changes: list[Change] = []
    waits: list[Wait] = []  # what the gate withheld is among them
    problems: list[BrokerError] = []
    conflicts: list[str] = []  # objects that changed under the sync, which is soon repeated
    uncertain: list[Action] = []  # writes that failed, and may have been made all the same
    barred: str = ""  # why the remaining writes were not sent
    events: list[Event] = []
    notices: list[Event] = []  # Events that are sent once, however long they hold
    resync_after: float | None = None

    def resync_in(self, seconds: float | None) -> None:
        if seconds is not None and seconds > 0:
            self.resync_after = min(seconds, self.resync_after or seconds)

    def add(self, other: "StageReport") -> None:
        self.calls += other.calls
        self.changes += other.changes
        self.waits += other.waits
        self.problems += other.problems
        self.conflicts += other.conflicts
        self.uncertain += other.uncertain
        self.barred = self.barred or other.barred
        self.events += other.events
        self.notices += other.notices
        if other.resync_after:
            self.resync_in(other.resync_after)

    def add_error(self, error: BrokerError) -> None:
        if isinstance(error, WriteBarred):
            self.barred = str(error)
            self.waits.append(Wait("the sync", self.barred))
        else:
            # Its frames hold this report, and perhaps a huge answer, until a full collection.
            error.__traceback__ = error.__context__ = None
            self.problems.append(error)


class SyncRecord(StageReport, kw_only=True):
    controller: str
    subject: Subject
    triggers: list[Trigger]
    started: float  # wall clock
    seconds: float = 0
    resource: Resource | None = None
    parent: Stored | None = None
    part_title: str = ""  # the object that a part is about
    input: Stored | None = None  # of a map

    observed: bool = False  # otherwise it ended before it had seen the next three
    related: list[Found] = []
    children: list[tuple[Resource, Stored]] = []
    clusters: dict[str, bool] = {}  # whether each is ready
    groups: dict[str, Json] = {}
    health: Health | None = None
    outdated: list[Wait] = []  # children that differ, and that no sync will update

    finished: bool = False  # the subject is gone, or no longer this controller's
    repeats: bool = False  # a child that it wrote may be ready already, and no event would tell
    wake_parts: list[str] = []
    next_try: float | None = None  # wall clock

    @property
    def is_unsettled(self) -> bool:
        """Whether it is soon repeated, although nothing has failed."""
        return self.repeats or bool(self.conflicts)

    @property
    def failed_for_good(self) -> bool:
        """Whether only a change can mend its problems, so that it is not retried."""
        is_permanent = (isinstance(problem, DeclaredError) and problem.permanent for problem in self.problems)
        return bool(self.problems) and all(is_permanent)

    @property
    def notable(self) -> bool:
        """Whether it failed, or wrote more than the parent's status. The others are mostly echoes of those."""
        return bool(self.problems) or any(change.action.verb is not Verb.STATUS for change in self.changes)

    @property
    def said(self) -> str:
        """What its failing hooks said."""
        return "\n".join(dict.fromkeys(call.said for call in self.calls if call.said))

    @property
    def held_because(self) -> str:
        """Why a finalizer of the parent stays, if one does. The gate's reason is the last of the waits."""
        return self.problems[0].line if self.problems else self.waits[-1].why if self.waits else ""

    @property
    def outcome(self) -> str:
        if self.problems:
            return "failed"
        if self.changes and any(not change.error for change in self.changes):
            return "changed"
        return "waiting" if self.waits or self.conflicts else "unchanged"
