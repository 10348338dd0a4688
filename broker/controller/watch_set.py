"""Which resources one controller watches: those of its definition, and those that its parents follow."""

from collections.abc import Callable

from broker.controller.event_handlers import EventHandlers
from broker.controller.held_parents import HeldParents
from broker.controller.parent_index import ParentIndex, WorkItem
from broker.controller.services import Services
from broker.controller.watch import Handler, Watch
from broker.definition.controller import Definition
from broker.definition.selections import Selection
from broker.model.keys import HOME, REVISIONS, ResourceRef
from broker.model.table import Table, Unknown, Why
from broker.reconcile.seams import Kind


class WatchSet:
    def __init__(
        self,
        *,
        services: Services,
        definition: Definition,
        kind: Kind,
        parent_index: ParentIndex,
        held: HeldParents,
        on_availability: Callable[[], None],
    ) -> None:
        self._services = services
        self._definition = definition
        self._kind = kind
        self._parent_index = parent_index
        self._on_availability = on_availability
        self.handlers = EventHandlers(definition, kind, parent_index, services.shards, held)
        self.by_resource: dict[ResourceRef, Watch] = {}
        revisions = [REVISIONS] if definition.rolls else []
        self._required = [*definition.inputs, *(rule.ref for rule in definition.patches), *revisions]

    def close(self) -> None:
        for watch in self.by_resource.values():
            watch.close()
        self.by_resource.clear()

    def open_declared(self) -> Unknown | None:
        """Opens the definition's watches, and gives the first that holds the controller up."""
        definition = self._definition
        # Parents first: only once they are known can the others' lists tell which bodies to keep.
        states = {rule: self._pin(ref) for ref, rule in definition.parents.items()}
        if unknown := _worst([unknown for rule, unknown in states.items() if not rule.former]):
            return unknown
        found = [self._pin(ref) for ref in self._required]
        for ref in definition.all_children:
            unknown = self._pin(ref)
            if unknown and not (unknown.why is Why.ABSENT and definition.is_optional(ref)):
                found.append(unknown)
        return _worst(found)

    def watch(self, ref: ResourceRef) -> Watch:
        watch = self.by_resource.get(ref)
        if watch is None:
            cluster, handlers = self._services.cluster(ref.cluster), self._handlers(ref)
            watch = self.by_resource[ref] = Watch(
                cluster, ref, handlers, self._kind, self._parent_index, self._on_availability
            )
            watch.pinned = ref.at(HOME) in self._definition.all_children
            if ref in self._definition.synced_parents and (table := watch.store.table):
                for stored in table:
                    self.handlers.parent_changed(table.resource, None, stored, fresh=False)
        return watch

    def parent_tables(self) -> list[Table]:
        return [table for ref in self._definition.synced_parents if (table := self.watch(ref).store.table)]

    def follow_only(self, work: WorkItem, selections: set[Selection]) -> None:
        """`selections` are among those that it follows."""
        for selection in work.followed - selections:
            watch = self.by_resource[selection.ref]
            watch.unfollow(selection, work)
            self._close_if_unused(watch)
            work.followed.remove(selection)

    def forget(self, work: WorkItem) -> None:
        self.follow_only(work, set())
        for watch in self.by_resource.values():
            watch.waiters.discard(work)

    def leave_cluster(self, name: str) -> None:
        for watch in [watch for ref, watch in self.by_resource.items() if ref.cluster == name]:
            watch.pinned = False
            self._close_if_unused(watch)

    def _pin(self, ref: ResourceRef) -> Unknown | None:
        watch = self.watch(ref)
        watch.pinned = True
        table = watch.store.current
        if isinstance(table, Table) and ref not in self._definition.inputs:
            table = table.for_writing()
        return table if isinstance(table, Unknown) else None

    def _close_if_unused(self, watch: Watch) -> None:
        if not (watch.pinned or watch.followers):
            self.by_resource.pop(watch.store.ref).close()

    def _handlers(self, ref: ResourceRef) -> list[Handler]:
        definition, handlers = self._definition, self.handlers
        by_role: list[tuple[Handler, bool]] = [
            (handlers.parent_changed, ref in definition.synced_parents),
            (
                handlers.child_changed,
                ref.at(HOME) in definition.all_children or (definition.rolls and ref == REVISIONS),
            ),
            (handlers.patch_target_changed, any(rule.ref == ref for rule in definition.patches)),
        ]
        return [handler for handler, applies in by_role if applies]


def _worst(found: list[Unknown | None]) -> Unknown | None:
    return min(filter(None, found), key=lambda unknown: unknown.why is Why.LOADING, default=None)
