"""Writes to the parent itself. Each is worked out from the parent as it is by then, and again after a conflict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from broker.definition.controller import Definition
from broker.model import names
from broker.model.actions import Action, Verb, delete, edit_metadata, remove_finalizers, replace_status
from broker.model.conditions import conditions
from broker.model.keys import Resource
from broker.model.stored import Stored
from broker.plan.groups import is_awaited
from broker.plan.ledger import Ledger, ledger_key, read_ledger
from broker.util.jsontext import Json, canonical, same, without


class ParentUpdate(Protocol):
    def action(self, resource: Resource, parent: Stored) -> Action | None:
        """None when the parent has it already."""


class Overtaken(Exception):
    """The parent has changed in a way that the hook must see before its answer is written."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Hold:
    """Stores finalizers, ledger entries and how the parent was deleted, before the writes that need them."""

    definition: Definition
    before: Ledger
    after: Ledger
    finalizers: Sequence[str]
    orphaning: bool = False
    finalized: bool = False
    needs_marker: bool = False

    def action(self, resource: Resource, parent: Stored) -> Action | None:
        key, metadata = self.definition.cleanup_finalizer, Json()
        missing = [name for name in self.finalizers if name not in parent.finalizers and not parent.deleting]
        if missing:
            metadata["finalizers"] = [*parent.finalizers, *missing]
        annotations = {names.ORPHANING: parent.uid} if self.orphaning else {}
        if self.finalized:
            annotations[self.definition.id.finalized_annotation] = parent.uid
        ledger = read_ledger(self.definition, resource.kind, parent).changed_like(self.before, self.after)
        # Even an empty one is stored, since the finalizer without a ledger is format 1.
        if key in (*parent.finalizers, *missing) or ledger.has_entries or ledger.collected is not None:
            annotations[ledger_key(self.definition, resource.kind, parent)] = ledger.as_text(resource.kind)
        if changed := {name: text for name, text in annotations.items() if parent.annotations.get(name) != text}:
            metadata["annotations"] = changed
        return edit_metadata(Verb.FINALIZER, resource, parent, metadata) if metadata else None


@dataclass(frozen=True, slots=True, kw_only=True)
class Forget:
    """Takes entries out of the ledger, or the whole of it with the cleanup finalizer."""

    definition: Definition
    before: Ledger
    after: Ledger
    drops_finalizer: bool

    def action(self, resource: Resource, parent: Stored) -> Action | None:
        finalizer, key = self.definition.cleanup_finalizer, ledger_key(self.definition, resource.kind, parent)
        if finalizer not in parent.finalizers:
            return None
        if self.drops_finalizer:
            kept = [name for name in parent.finalizers if name != finalizer]
            return edit_metadata(
                Verb.FINALIZER, resource, parent, {"finalizers": kept or None, "annotations": {key: None}}
            )
        text = (
            read_ledger(self.definition, resource.kind, parent)
            .changed_like(self.before, self.after)
            .as_text(resource.kind)
        )
        if text == parent.annotations.get(key):
            return None
        return edit_metadata(Verb.FORGET, resource, parent, {"annotations": {key: text}})


class DropFinalizer(NamedTuple):
    name: str

    def action(self, resource: Resource, parent: Stored) -> Action | None:
        return remove_finalizers(resource, parent, self.name)


def collect_dependents(write: Action) -> Action | None:
    """What precedes the removal of a grouped parent's last finalizer, so that its dependencies outlast its Pods."""
    parent, removed = write.live, write.removed_finalizers
    if not (removed and parent and parent.deleting and is_awaited(parent)):
        return None
    if any(name.startswith(names.HOOK_FINALIZERS) for name in removed):
        return None  # were the removal to fail, the hook would be asked again without its children
    if set(parent.finalizers) - set(removed):
        return None  # whoever is still finalizing it may need its children
    return delete(Verb.COLLECT, write.resource, parent, "Foreground")


def status_of(parent: Json) -> Json:
    status = parent.get("status")
    return status if isinstance(status, dict) else {}


def status_write(
    resource: Resource, parent: Stored, current: Json, status: Json, last_written: tuple[int, int] | None
) -> Action | None:
    """None when the parent has that status, or has what the server made of it last time."""
    if same(status, current) or (last_written and last_written == status_digests(status, current)):
        return None
    return replace_status(resource, parent, status)


def status_digests(written: Json, stored: Any) -> tuple[int, int]:
    stored = stored if isinstance(stored, dict) else {}
    if "conditions" not in stored and (pruned := conditions(written)):  # each sync gives those a new time
        written = {**written, "conditions": [without(condition, "lastTransitionTime") for condition in pruned]}
    return hash(canonical(written)), hash(canonical(stored))
