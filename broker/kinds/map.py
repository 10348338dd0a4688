"""MapController: each input is a part of its parent that syncs alone. The part "" finds the others and counts them."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakValueDictionary

from broker.api.protocol import MapAnswer
from broker.definition.controller import Definition
from broker.definition.selections import Selection
from broker.definition.selectors import selector_from
from broker.model import names
from broker.model.actions import Action
from broker.model.conditions import conditions, find_condition
from broker.model.errors import DefinitionError, ParentError
from broker.model.health import Cause, Health, Reason
from broker.model.keys import HOME, Resource
from broker.model.record import Wait
from broker.model.stored import Stored
from broker.model.table import Table, claim_token
from broker.plan.conditions import ConditionsOnly, with_standard_conditions
from broker.plan.ownership import Ownership, tracking_controller
from broker.plan.parent_updates import ParentUpdate, status_of, status_write
from broker.reconcile.lookup import Lookup
from broker.reconcile.observed import Inputs, Observed
from broker.reconcile.related import fingerprint
from broker.reconcile.requests import HookRequest, ParentView, Vocabulary, bare_namespace, children_by_type
from broker.reconcile.responses import Outcome, Response
from broker.reconcile.state import ParentState
from broker.util.jsontext import Json, dig

_Counts = Counter[tuple[str, str, str]]  # by the path of the count in the status
_Selected = list[tuple[Table, Selection]]

_UNSEEN_INPUT = "its input may be in a namespace that is not watched (--namespaces); if that is gone, delete the output"


@dataclass
class _Tally:
    """The counts in a parent's status. They are kept up part by part, so that one change is cheap among thousands."""

    fingerprint: int | None  # of the parent for which all parts were woken
    by_part: dict[str, _Counts] = field(default_factory=dict)
    total: _Counts = field(default_factory=Counter)
    generation: int = 0
    unsynced: set[str] = field(default_factory=set)  # with standardConditions: the parts that have yet to sync
    unready: dict[str, Health] = field(default_factory=dict)

    def set(self, part: str, counts: _Counts) -> bool:
        """Whether that changed the total."""
        before = self.by_part.pop(part, _Counts())
        if counts:
            self.by_part[part] = counts
        self.total.update(counts)
        self.total.subtract(before)
        return counts != before

    def note(self, part: str, health: Health | None) -> bool:
        """Whether the parent's conditions may change by it."""
        if health and health.generation < self.generation:
            return False
        was_last_unsynced = len(self.unsynced) == 1 and part in self.unsynced
        self.unsynced.discard(part)
        before = self.unready.get(part)
        if health and health.cause:
            self.unready[part] = health
        else:
            self.unready.pop(part, None)
        return was_last_unsynced or _causes(before) != _causes(self.unready.get(part))

    def overall(self, own: Health) -> Health:
        """The parent's own health, and else that of the first part that is not ready."""
        causes = zip(_causes(own), *map(_causes, self.unready.values()), strict=True)
        failure, waiting, stall = (min(filter(None, each), default=None) for each in causes)
        if self.unsynced and not waiting:
            waiting = Cause(Reason.CHILDREN_NOT_READY, "waiting for its inputs to be mapped")
        return own._replace(failure=failure, waiting=waiting, stall=stall)


def _causes(health: Health | None) -> tuple[Cause | None, ...]:
    return (health.failure, health.waiting, health.stall) if health else (None, None, None)


class _Status(NamedTuple):
    status: Json
    last_written: tuple[int, int] | None

    def action(self, resource: Resource, parent: Stored) -> Action | None:
        return status_write(resource, parent, status_of(parent.decoded()), self.status, self.last_written)


class _StatusWithConditions(NamedTuple):
    status: Json
    health: Health | None
    is_partial: bool  # some parts have yet to sync
    last_written: tuple[int, int] | None

    def action(self, resource: Resource, parent: Stored) -> Action | None:
        current, health = status_of(parent.decoded()), self.health
        ready = find_condition(current, "Ready")
        if self.is_partial and health and ready and ready.get("observedGeneration", 0) == health.generation:
            health = None  # or every restart of the broker would make it unready for a moment
        status = with_standard_conditions(self.status, current, health, from_hook=False)
        return status_write(resource, parent, current, status, self.last_written)


class Map:
    vocabulary = Vocabulary("parent", "outputs", MapAnswer)

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self._tallies: WeakValueDictionary[str, _Tally] = WeakValueDictionary()  # by parent, whose state holds it

    def ownership(self, resource: Resource, parent: Stored, part: str, state: ParentState) -> Ownership:
        # Once inputs are mapped, each part has its own outputs. Before and after, the parent's own sync sees to all.
        is_mapping = (
            state.kind is not None and not parent.deleting and self.definition.parents[resource.ref].selects(parent)
        )
        token = None if is_mapping and not part else claim_token(parent.uid, part)
        return Ownership(
            self.definition.id,
            resource,
            parent,
            token,
            mark_labels={names.MAP_KEY: part} if part else {},
            mark_annotations={names.MAP_CONTROLLER: self.definition.id.name},
        )

    def own_selector(self, parent: Json) -> None:
        return None

    def part_for(self, stored: Stored, *, as_child: bool) -> str | None:
        if as_child:
            return stored.labels.get(names.MAP_KEY)
        return None if self._is_output(stored, is_mapped=True) else stored.uid

    def find_inputs(self, observed: Observed, lookup: Lookup, state: ParentState) -> Inputs:
        try:
            selector = selector_from(dig(observed.content, "spec", "selector"), "spec.selector")
        except DefinitionError as error:
            raise ParentError(str(error)) from None
        selected: _Selected = []
        for ref in self.definition.inputs:
            if isinstance(table := lookup.reader.table(ref), Table):
                selected.append((table, Selection(ref, observed.parent.namespace, labels=selector)))
            else:
                lookup.missing.waits.append(Wait("the sync", table.message))
                return Inputs()
        return (
            self._find_one(observed, lookup, state, selected)
            if observed.part
            else self._find_all(observed, lookup, state, selected)
        )

    def request(self, observed: Observed, view: ParentView) -> HookRequest | Response | None:
        mapped, outputs = observed.inputs.input, observed.children.values()
        if not observed.part or (mapped is None and all(stored.deleting for _, stored in outputs)):
            return None
        hook = self.definition.hooks.get("map" if mapped else "tombstone")
        if hook is None:
            return Response()
        body: Json = {"parent": view.parent, "mapKey": observed.part, **({"input": mapped.raw()} if mapped else {})}
        body["outputs"] = children_by_type(observed, "", HOME, bare_namespace(observed, hook))
        return HookRequest(hook, body, MapAnswer, keeps_only=mapped is None)

    def parent_updates(self, observed: Observed, outcome: Outcome, state: ParentState) -> list[ParentUpdate]:
        tally = state.kind
        if observed.part or not isinstance(tally, _Tally) or observed.resource.ref.built_in:
            return []
        status: Json = {
            "inputs": {ref.plural: {"total": 0} for ref in self.definition.inputs},
            "outputs": {ref.plural: {"total": 0} for ref in self.definition.children},
        }
        for (side, plural, name), count in tally.total.items():
            if count > 0 and side != "reported":
                status[side][plural][name] = count
            elif count > 0:
                status["outputs"][plural].setdefault(name, 0)
        if observed.resource.has_status:
            status["observedGeneration"] = observed.parent.generation
        if not self.definition.standard_conditions:
            return [_Status(status, state.status)]
        health = outcome.health and tally.overall(outcome.health)
        return [_StatusWithConditions(status, health, bool(tally.unsynced), state.status)]

    def health_updates(self, health: Health, state: ParentState) -> list[ParentUpdate]:
        return [ConditionsOnly(health, state.status)] if self.definition.standard_conditions else []

    def note_part(self, parent: Stored, part: str, health: Health | None) -> bool:
        tally = self._tallies.get(parent.uid)
        return self.definition.standard_conditions and tally is not None and tally.note(part, health)

    def _find_all(self, observed: Observed, lookup: Lookup, state: ParentState, selected: _Selected) -> Inputs:
        for _, selection in selected:
            lookup.reader.follow(selection)
        tally, spec, uid = state.kind, fingerprint(observed.content), observed.parent.uid
        if isinstance(tally, _Tally) and tally.fingerprint == spec:
            return Inputs()
        parts: dict[str, Resource | None] = dict.fromkeys(tally.by_part if isinstance(tally, _Tally) else ())
        for table in self._output_tables(lookup):
            parts |= dict.fromkeys(stored.labels.get(names.MAP_KEY, "") for stored in table.claimed_by(uid))
        for table, selection in selected:
            found = [stored for stored in selection.find(table) if not self._is_output(stored)]
            for stored in lookup.listable(table.resource, selection.namespace, found):
                lookup.has_body(table.resource, stored)  # many at once cost one list
                parts[stored.uid] = table.resource
        parts.pop("", None)
        tally = _Tally(spec)
        if self.definition.standard_conditions:
            tally.generation = observed.parent.generation if observed.resource.has_status else 0
            tally.unsynced = set(parts)
        for part, resource in parts.items():
            tally.set(part, self._counts(observed, lookup, part, resource))
        if not lookup.missing:
            state.kind = self._tallies[uid] = tally
        return Inputs(wake_parts=list(parts))

    def _find_one(self, observed: Observed, lookup: Lookup, state: ParentState, selected: _Selected) -> Inputs:
        resource, inputs = None, Inputs()
        for table, selection in selected:
            if stored := table.with_uid(observed.part):
                state.has_seen_input = True
            if stored and selection.matches(stored) and not self._is_output(stored, is_mapped=bool(observed.children)):
                resource, inputs = (
                    table.resource,
                    Inputs(stored, table.resource.describe(stored.namespace, stored.name)),
                )
                lookup.require_access(resource, stored.namespace)
                lookup.has_body(resource, stored)
        is_partial = not observed.parent.namespace and any(table.watched_namespaces for table, _ in selected)
        if is_partial and observed.children and not state.has_seen_input:
            lookup.missing.waits += [
                Wait(kind.describe(*key[1:]), _UNSEEN_INPUT) for key, (kind, _) in observed.children.items()
            ]
        tally, counts = self._tallies.get(observed.parent.uid), self._counts(observed, lookup, observed.part, resource)
        if tally and tally.fingerprint != fingerprint(observed.content):
            tally.fingerprint = None  # the edit may be undone before the parent's own sync sees it
        changed_total = tally is not None and not lookup.missing and tally.set(observed.part, counts)
        selections = [selection for _, selection in selected]
        return inputs._replace(wake_parts=[""] if changed_total else (), selections=selections)

    def _output_tables(self, lookup: Lookup) -> list[Table]:
        return [table for table in map(lookup.reader.table, self.definition.children) if isinstance(table, Table)]

    def _counts(self, observed: Observed, lookup: Lookup, part: str, input_resource: Resource | None) -> _Counts:
        counts = _Counts({("inputs", input_resource.ref.plural, "total"): 1} if input_resource else {})
        for table in self._output_tables(lookup):
            plural = table.resource.ref.plural
            for stored in table.claimed_by(claim_token(observed.parent.uid, part)):
                if observed.ownership.owns(table.resource, stored) and lookup.has_body(table.resource, stored):
                    counts["outputs", plural, "total"] += 1
                    for condition in conditions(stored.decoded().get("status")):
                        name = str(condition.get("type"))
                        side = "outputs" if condition.get("status") == "True" else "reported"
                        if (name := name[:1].lower() + name[1:]) != "total":
                            counts[side, plural, name] += 1
        return counts

    def _is_output(self, stored: Stored, *, is_mapped: bool = False) -> bool:
        """A retained output stays one after it is released.

        A copy of an output's annotations, as on a ReplicaSet, starts no loop. It must not cost an input its outputs.
        """
        if is_mapped and names.MAP_KEY not in stored.labels:
            return False
        is_marked = stored.annotations.get(names.MAP_CONTROLLER) == self.definition.id.name
        return is_marked or tracking_controller(stored) == str(self.definition.id)
