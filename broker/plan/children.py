"""A desired child beside the live one, and a group of them."""

from collections.abc import Container, Mapping
from enum import Enum, StrEnum

import msgspec

from broker.model import names
from broker.model.actions import Action, Verb
from broker.model.keys import Key, Resource
from broker.model.stored import Stored
from broker.plan.desired import DesiredChild, Uninstalled
from broker.plan.readiness import lagging, unready
from broker.util.jsontext import Json

LiveObjects = Mapping[Key, tuple[Resource, Stored]]


class ChildState(Enum):
    SETTLED = ""
    MISSING = "it does not exist yet"
    DIFFERS = "it is not up to date"
    TERMINATING = "it is being deleted"
    FOREIGN = "its name is taken by an object that is not ours"


class Child(msgspec.Struct, eq=False):
    desired: DesiredChild
    live: Stored | None  # a foreign one may lack its body
    state: ChildState
    write: Action | None = None  # what would settle it; a rollout or a dependency may hold it back
    mark: Action | None = None  # what it needs even when it is held back
    digest: int = 0
    has_run: bool = False  # under its run-once token, so that it counts as ready and need not exist
    awaits_consumer: bool = False  # a volume claim that is bound only once a Pod uses it
    failed_meanwhile: bool = False  # a rolling child that went, was edited or failed its checks since the hook saw it
    is_unshown: bool = False  # it was or may have been this parent's, and its hook has answered without seeing it

    @property
    def is_marked_first(self) -> bool:
        """Protection, its end and the order of removal must not depend on a write that may be refused or withheld."""
        if not (self.mark and self.write and self.live):
            return False
        if self.mark.verb is Verb.UPDATE:  # a Job's TTL, which a Job that is recreated does not need
            return self.write.verb is not Verb.RECREATE
        wanted, stored = self.desired.marks.annotations, self.live.annotations
        return any(wanted.get(key) != stored.get(key) for key in (names.GROUP, names.DEPENDS_ON, names.RETAIN))

    def obstacle(self, by_its_own_status: bool) -> str | None:
        """Why it keeps its group from being ready."""
        if self.has_run:
            return None
        if self.live is None or self.state is not ChildState.SETTLED:
            return self.state.value
        if self.mark:
            return "it is being marked"
        content, desired = self.live.decoded(), self.desired
        if self.awaits_consumer and desired.rule.ready_when is None:
            return None
        behind = lagging(desired.resource, content)
        return behind or (unready(desired.resource, content, desired.rule.ready_when) if by_its_own_status else None)


class State(StrEnum):
    WAITING = "Waiting"
    PROGRESSING = "Progressing"
    READY = "Ready"
    FAILED = "Failed"
    REMOVING = "Removing"
    DISABLED = "Disabled"


class Group(msgspec.Struct, eq=False):
    """The plain children are the group named ""."""

    name: str
    depends_on: tuple[str, ...] = ()  # enabled groups only
    after: frozenset[str] = frozenset()  # those, and all that they depend on
    children: list[Child] = []
    uninstalled: list[Uninstalled] = []  # desired children whose kind is not there
    declared_ready: bool | None = None
    status: Json | None = None

    state: State = State.PROGRESSING
    message: str = ""
    ready: int = 0
    total: int = 0
    existing: int = 0  # while it waits: the children that it keeps from before

    @property
    def proceeds(self) -> bool:
        """Its children may be written, and those that it no longer wants may be pruned."""
        return self.state in (State.PROGRESSING, State.READY)

    @property
    def answered(self) -> bool:
        """For a declared group: it is known what it wants, if only nothing."""
        return self.proceeds or self.state is State.DISABLED

    def stop(self, state: State, message: str) -> "Group":
        self.state, self.message = state, message
        return self

    def report(self) -> Json:
        report = {"state": self.state.value, "ready": self.ready, "total": self.total}
        optional = {"existing": self.existing, "message": self.message, "status": self.status}
        return report | {key: value for key, value in optional.items() if value}


def stays_in_its_group(child: Child, groups: Mapping[str, Group], silent: Container[str]) -> bool:
    """Its present group cannot say whether it still wants the child. One that waits for the new group never could."""
    live = child.live
    return live is not None and live.group in silent and child.desired.group not in groups[live.group].after
