"""What a sync needs from outside. The packages `controller`, `preview` and `kinds` supply it."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec import Raw

from broker.definition.controller import ControllerName, Definition
from broker.definition.hooks import Hook
from broker.definition.selections import Selection
from broker.definition.selectors import Selector
from broker.hooks.webhook import Tagged
from broker.model.actions import Action
from broker.model.approval import Approved
from broker.model.clusters import RemoteView
from broker.model.health import Health
from broker.model.keys import Key, Resource, ResourceRef
from broker.model.stored import Stored
from broker.model.table import Absence, Table, Unknown
from broker.plan.gate import DeleteBudget
from broker.plan.ownership import Ownership
from broker.plan.parent_updates import ParentUpdate
from broker.reconcile.observed import Inputs, Observed
from broker.reconcile.requests import HookRequest, ParentView, Vocabulary
from broker.reconcile.responses import Outcome, Response
from broker.reconcile.state import ParentState
from broker.util.jsontext import Json

if TYPE_CHECKING:
    from broker.reconcile.lookup import Lookup


class Reader(Protocol):
    """The objects that one sync may see."""

    async def catch_up(self) -> None:
        """Afterwards the tables hold whatever has come of the earlier writes for this parent."""

    def has_pending_writes(self) -> bool:
        """Whether a write for this parent may still add an object that the tables do not show."""

    def table(self, ref: ResourceRef) -> Table | Unknown:
        """After an Unknown, the parent is woken when that changes."""

    async def locate(self, ref: ResourceRef) -> ResourceRef | Absence:
        """For a kind that is not served at that version: another version that is, or else why there is none."""

    def exists(self, uid: str) -> bool:
        """Whether any table of the home cluster has that object. For rare questions, since it indexes them all."""

    def clusters(self) -> Mapping[str, RemoteView] | Unknown:
        """All remote clusters that are registered."""

    def follow(self, selection: Selection) -> None:
        """Changes to these objects wake the parent, until a later sync no longer follows them."""

    def may_list(self, ref: ResourceRef, namespace: str) -> bool | None:
        """Whether hooks may be shown these objects. None until `review` has been awaited."""

    async def review(self, ref: ResourceRef, namespace: str) -> None: ...

    async def fetch_bodies(self, resource: Resource, objects: Sequence[Stored]) -> None: ...

    async def reread(self, resource: Resource, namespace: str, name: str) -> Stored | None:
        """Reads the object from the API server itself."""

    def saw_everything(self) -> None:
        """The observation is complete, and has every change that woke the parent so far."""


class Writer(Protocol):
    """Its methods raise WriteBarred once this replica may no longer act for the parent."""

    def begin(self, parent: Stored) -> None:
        """The writes that follow are planned for this version of the parent. Its deletion bars them."""

    def delete_budget(self) -> DeleteBudget: ...

    def count_deletes(self, approved: Collection[str], braked: Collection[str]) -> None:
        """Takes UIDs. Any that were braked trip the brake."""

    async def write(self, write: Approved) -> Stored | None:
        """Gives the object as it is afterwards, or None when it is gone."""

    async def dry_run(self, action: Action) -> Stored | None: ...


class Caller(Protocol):
    async def call(self, hook: Hook, body: bytes, last: Tagged | None) -> tuple[bytes, Tagged | None]: ...


class Kind(Protocol):
    """What differs between composite, decorator and map controllers. A kind supplies data, and writes nothing."""

    vocabulary: Vocabulary

    def ownership(self, resource: Resource, parent: Stored, part: str, state: ParentState) -> Ownership: ...

    def own_selector(self, parent: Json) -> Selector | None:
        """The selector in the parent's spec, where its children must match one. May raise ParentError."""

    def part_for(self, stored: Stored, *, as_child: bool) -> str | None:
        """Which part of its parent a changed child, or another followed object, wakes. None: none."""

    def find_inputs(self, observed: Observed, lookup: "Lookup", state: ParentState) -> Inputs: ...

    def request(self, observed: Observed, view: ParentView) -> HookRequest | Response | None:
        """The call to make, or a response that needs none. None leaves the children as they are."""

    def parent_updates(self, observed: Observed, outcome: Outcome, state: ParentState) -> list[ParentUpdate]: ...

    def health_updates(self, health: Health, state: ParentState) -> list[ParentUpdate]:
        """In place of `parent_updates`, for a sync that did not get to those, or whose status was refused."""

    def note_part(self, parent: Stored, part: str, health: Health | None) -> bool:
        """Takes how a part is doing, or None once it is gone. Gives whether the parent has news to tell."""


class Context(NamedTuple):
    """What one sync runs on."""

    definition: Definition
    controller: Raw  # as hooks get it
    kind: Kind
    reader: Reader
    writer: Writer
    caller: Caller
    asks_waiting_groups: bool = False  # on files, where no dependency ever becomes ready
    encode: Callable[[Json], Awaitable[bytes]] | None = None  # in place of `canonical`, to wait for memory first
    installed: Mapping[ControllerName, Definition] = {}  # one of them may have had the parent before


def current_object(reader: Reader, key: Key) -> Stored | None:
    """The object of that name as it is now, which is after the hook's call. It is never a reason to destroy."""
    table = reader.table(key.ref)
    return table.get(key.namespace, key.name) if isinstance(table, Table) else None
