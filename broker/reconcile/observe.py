"""The first stage: what the parent has. It reads the tables in one step, writes nothing and calls no hook."""

from collections.abc import Iterable

import msgspec

from broker.definition.selections import Interest, Selection
from broker.definition.selectors import Selector
from broker.model import names
from broker.model.errors import BrokerError, ClusterError, ParentError
from broker.model.keys import HOME, REVISIONS, Key, Resource, ResourceRef
from broker.model.record import Wait
from broker.model.stored import Stored
from broker.model.table import Table
from broker.plan.ledger import Ledger, is_removed, read_ledger
from broker.plan.marker import marker_place
from broker.plan.patches import withdrawal_digest
from broker.plan.restore import is_of_such_a_parent, naming_children
from broker.plan.retention import find_holders, is_retained, kept_inside
from broker.plan.revisions import read_revisions, revision_namespace
from broker.plan.volumes import kept_by_groups, kept_by_parent
from broker.reconcile.lookup import Fetched, Lookup, Missing
from broker.reconcile.observed import Observed, Phase, phase_of
from broker.reconcile.related import with_related
from broker.reconcile.seams import Context
from broker.reconcile.state import ParentState, Propagation
from broker.reconcile.tables import Tables
from broker.reconcile.volume_claims import awaiting_consumer, claims_of_other_controllers, nested_claims

_Objects = dict[Key, tuple[Resource, Stored]]


def observe(
    context: Context, resource: Resource, parent: Stored, part: str, state: ParentState, fetched: Fetched
) -> Observed | Missing:
    lookup = Lookup(context.definition, context.reader, fetched)
    if not lookup.has_body(resource, parent):
        return lookup.missing
    observed = _Observer(context, lookup, resource, parent, part, state).observe()
    return lookup.missing or observed


def observe_for_hooks(context: Context, observed: Observed, state: ParentState, fetched: Fetched) -> Observed | Missing:
    """Adds what only hooks need: revisions, classes, related objects, a map's input. Await nothing in between."""
    definition = context.definition
    lookup = Lookup(definition, context.reader, fetched)
    if definition.service_account:
        for resource, stored in ((observed.resource, observed.parent), *observed.children.values()):
            lookup.require_access(resource, stored.namespace)
    if definition.rolls:
        kinds = {
            (ref.group, watched.resource.kind)
            for ref, watched in observed.kinds.items()
            if ref.at(HOME) in definition.children
        }
        revisions = read_revisions(observed.content, definition.revision_paths, observed.stored_revisions, kinds)
        observed = msgspec.structs.replace(observed, revisions=revisions)
    waits = list(observed.waits)
    if (claims := awaiting_consumer(observed.children, lookup, waits)) or waits:
        observed = msgspec.structs.replace(observed, awaiting_consumer=claims, waits=waits)
    observed = with_related(observed, lookup, state)
    inputs = context.kind.find_inputs(observed, lookup, state)
    return lookup.missing or (msgspec.structs.replace(observed, inputs=inputs) if any(inputs) else observed)


class _Observer:
    def __init__(
        self, context: Context, lookup: Lookup, resource: Resource, parent: Stored, part: str, state: ParentState
    ) -> None:
        self._definition = definition = context.definition
        self._lookup, self._reader, self._state = lookup, lookup.reader, state
        self._resource, self._parent, self._part, self._content = resource, parent, part, parent.decoded()
        self._stored_ledger = self._ledger = read_ledger(definition, resource.kind, parent)
        self._phase = phase_of(definition, resource, parent, self._ledger, lookup.fetched.finalized)
        if state.last.ledger.has_entries and is_removed(definition, resource.kind, parent):
            self._ledger = state.last.ledger.plus(self._stored_ledger)
        self._tables = Tables(definition, parent, self._phase, self._ledger, lookup)
        self._failure: BrokerError | None = None
        self._owns_grouped = False
        self._occupied: set[str] = set()  # the clusters with children, hidden ones included

        ownership = context.kind.ownership(resource, parent, part, state)
        outside = definition.cluster_scoped | self._ledger.kinds_outside
        selector = ownership.selector
        try:
            selector = selector or context.kind.own_selector(self._content)
        except ParentError as error:
            # For a deleted parent the owner references will do, so that it can go. A living one may have strays.
            is_deselected = self._phase is Phase.FINALIZING and not parent.deleting
            if (self._phase is Phase.SYNCING or is_deselected) and definition.manages_children:
                self._failure = error
        manager = definition.defaults.field_manager
        if outside or selector is not ownership.selector or manager != ownership.manager:
            ownership = msgspec.structs.replace(ownership, outside=outside, selector=selector, manager=manager)
        self._ownership = ownership

    def observe(self) -> Observed:
        propagation, tables = self._propagation(), self._tables
        child_tables = tables.children
        children, strays = self._children(child_tables, propagation)
        # A finalize hook may wait for any of its children to go, and declared groups go only after it is done.
        groups_wait = self._phase is Phase.FINALIZING and bool(self._definition.groups)
        if self._phase is Phase.CLEANING and self._may_have_a_successor and propagation is not Propagation.ORPHAN:
            children = self._without_a_successors(children)
        if self._phase is Phase.CLEANING:
            self._state.note_cleanup()
        if self._parent.deleting:
            for key in kept_by_parent(children, self._resource, self._parent):
                del children[key]
        claims = nested_claims(self._ownership, children, self._lookup, awaits_all=groups_wait)
        if groups_wait:
            for key in kept_by_groups(children, claims, self._definition.groups):
                del children[key]
        patched = self._patched(tables.patch_targets) if tables.patch_targets else {}
        retained, holders = self._retained(children)
        owed, used, connecting = self._clusters()
        return Observed(
            definition=self._definition,
            resource=self._resource,
            parent=self._parent,
            content=self._content,
            part=self._part,
            phase=self._phase,
            propagation=propagation,
            ownership=self._ownership,
            ledger=self._stored_ledger,
            owed=self._with_actual_marker(owed),
            kinds={table.resource.ref: table.watched for table in tables.loaded},
            searched=frozenset(tables.searched),
            searched_for_patches=frozenset(tables.searched_for_patches),
            children=children,
            tracked=[key for key, (_, stored) in children.items() if self._ownership.tracks(stored)],
            grouped=[key for key, (_, stored) in children.items() if stored.group],
            owns_grouped=self._owns_grouped,
            retained=retained.union(holders),
            holders=holders,
            strays=strays,
            orphans=self._orphans(child_tables),
            patched=patched,
            unwithdrawable=self._unwithdrawable(patched) if patched else frozenset(),
            stored_revisions=self._revisions(tables.revisions) if tables.revisions else (),
            restored_revisions=self._restored_revisions(tables.revisions, children) if tables.revisions else (),
            nested_claims=claims,
            foreign_claims=claims_of_other_controllers(self._ownership, children, self._lookup),
            clusters=tables.clusters,
            used_clusters=used,
            writes_pending=self._reader.has_pending_writes(),
            unavailable=tables.unavailable + connecting,
            unserved=tables.unserved,
            waits=tables.waits,
            failure=self._failure,
        )

    def _clusters(self) -> tuple[Ledger, frozenset[str], list[Wait]]:
        """The ledger less the clusters that were given up, the clusters in use, and those that are yet to connect."""
        tables, occupied = self._tables, self._occupied
        if not (tables.clusters or self._ledger.clusters):
            return self._ledger, frozenset(), []
        owed = self._ledger.as_registered(tables.clusters, occupied) if tables.knows_clusters else self._ledger
        used = frozenset({*occupied, *(cluster.name for cluster in owed.clusters)} & tables.clusters.keys())
        connecting = [
            Wait(f"cluster {name}", f"connecting to cluster {name}")
            for name, view in tables.clusters.items()
            if view.connecting and (name in used or self._phase is not Phase.CLEANING)
        ]
        return owed, used, connecting

    def _propagation(self) -> Propagation:
        parent, fetched = self._parent, self._lookup.fetched
        if not parent.deleting:
            return Propagation.BACKGROUND
        self._state.note_deletion(parent)
        if self._state.propagation is Propagation.ORPHAN or parent.annotations.get(names.ORPHANING) == parent.uid:
            return Propagation.ORPHAN
        # The garbage collector strips the marker before it takes `orphan` off the parent, so a read from now on tells.
        if (self._ledger.marker or self._ledger.children) and fetched.marker_is_orphaned is None:
            self._lookup.missing.marker = self._ledger.marker or marker_place(self._definition, parent)
            self._lookup.missing.marker_is_required = bool(self._ledger.marker)
        if fetched.marker_is_orphaned:
            return Propagation.ORPHAN
        return self._state.propagation if self._ledger.collected is None else Propagation.FOREGROUND

    def _with_actual_marker(self, owed: Ledger) -> Ledger:
        if owed.marker:
            return owed._replace(marker="") if self._marker_is_lost() else owed
        is_left_over = self._lookup.fetched.marker_is_orphaned  # no garbage collector removes it
        return owed._replace(marker=marker_place(self._definition, self._parent)) if is_left_over else owed

    def _marker_is_lost(self) -> bool:
        """Whether somebody has deleted the marker. A parent that is being finalized can be deleted again."""
        if self._parent.deleting and self._phase is not Phase.FINALIZING:
            return False
        namespace, _, name = self._ledger.marker.partition("/")
        self._reader.follow(Selection(REVISIONS, namespace, frozenset([name]), interest=Interest.MEMBERSHIP))
        table, fetched, missing = self._reader.table(REVISIONS), self._lookup.fetched, self._lookup.missing
        if not isinstance(table, Table) or any(stored.name == name for stored in fetched.written.values()):
            return False
        if table.watched.covers(namespace):
            return table.get(namespace, name) is None
        if fetched.marker_is_gone is None and not (missing.marker or self._part):  # --namespaces leaves it out
            missing.marker, missing.marker_is_required = self._ledger.marker, False
        return bool(fetched.marker_is_gone)

    def _children(self, tables: list[Table], propagation: Propagation) -> tuple[_Objects, _Objects]:
        definition, ownership, lookup, fetched = self._definition, self._ownership, self._lookup, self._lookup.fetched
        children: _Objects = {}
        strays: _Objects = {}
        # A finalize hook may wait for its children to go. Orphaned ones do, and the clean-up releases the tracked ones.
        hides_tracked = self._phase is Phase.FINALIZING and propagation is Propagation.ORPHAN
        lets_all_go = self._phase is Phase.CLEANING or propagation is Propagation.ORPHAN
        for table in tables if ownership.token else ():
            resource, ref = table.resource, table.resource.ref
            declared = definition.as_declared(ref)  # a clean-up may read the kind at another version
            is_plain = declared in definition.children
            claimed = table.claimed_by(ownership.token or "")
            if declared != ref.at(HOME):
                self._follow_unhandled(ref, claimed)
            if fetched.written:  # after a dry run of an adoption, the table's index does not have the object yet
                claimed = list(map(fetched.latest, [*claimed, *filter(table.has, fetched.written.values())]))
            for stored in claimed:
                is_tracked = ownership.tracks(stored)
                # With no other mark, an owned object of a kind that only groups declare is another controller's.
                is_marked = is_plain or is_tracked or (stored.group and declared)
                is_ours = is_marked and ownership.owns(resource, stored) and ownership.is_of_this_part(stored)
                if is_ours and ref.cluster:
                    self._occupied.add(ref.cluster)
                if is_ours and not (hides_tracked and is_tracked) and lookup.has_body(resource, stored):
                    key, has_strayed = Key(ref, stored.namespace, stored.name), ownership.has_strayed(stored)
                    self._owns_grouped |= self._phase is Phase.IDLE and bool(stored.group) and ownership.wrote(stored)
                    if is_tracked or self._is_this_controllers(stored, has_strayed):
                        is_stray = has_strayed and not lets_all_go
                        (strays if is_stray else children)[key] = (resource, stored)
        return children, strays

    def _follow_unhandled(self, ref: ResourceRef, claimed: Iterable[Stored]) -> None:
        """For a kind that no event handler of the controller covers. One interest keeps the body, and one wakes."""
        tracked = Selection(ref, labels=Selector(((names.PARENT_UID, self._parent.uid),)))
        untracked = (stored for stored in claimed if not self._ownership.tracks(stored))
        for selection in (tracked, *(Selection(ref, each.namespace, frozenset([each.name])) for each in untracked)):
            for interest in (Interest.PATCHES, Interest.METADATA):
                self._reader.follow(selection._replace(interest=interest))

    def _is_this_controllers(self, owned: Stored, has_strayed: bool) -> bool:
        """An owner reference names the parent, which other controllers and operators may serve too."""
        ownership = self._ownership
        if ownership.names_controller:
            return not ownership.parent_has_its_marks or ownership.wrote(owned)
        if self._phase is Phase.IDLE and self._may_have_a_successor:
            return False
        is_selected = ownership.selector is not None and not has_strayed
        return (is_selected and (self._definition.manages_children or self._parent.deleting)) or ownership.wrote(owned)

    @property
    def _may_have_a_successor(self) -> bool:
        """Another composite controller may have taken over a deselected parent, and the objects that it owns."""
        is_idle_or_cleaning = self._phase in (Phase.IDLE, Phase.CLEANING) and not self._ownership.names_controller
        return is_idle_or_cleaning and not self._definition.parents[self._resource.ref].selects(self._parent)

    def _without_a_successors(self, children: _Objects) -> _Objects:
        """A holder must be protected whoever's it is. What only this clean-up keeps may as well go in its turn."""
        if list(self._parent.finalizers) == [self._definition.cleanup_finalizer]:
            return children
        holders = self._retained(children)[1]
        return {key: child for key, child in children.items() if key in holders or self._ownership.tracks(child[1])}

    def _orphans(self, tables: list[Table]) -> _Objects:
        ownership, namespace, orphans = self._ownership, self._parent.namespace, _Objects()
        if ownership.selector is None or self._parent.deleting or self._phase is Phase.IDLE:
            return orphans
        for table in tables if self._definition.manages_children else ():
            resource = table.resource
            if resource.ref in self._definition.children and (resource.namespaced or not namespace):
                selection = Selection(resource.ref, namespace, labels=ownership.selector, interest=Interest.ORPHANS)
                self._reader.follow(selection)
                for stored in map(self._lookup.fetched.latest, selection.find(table)):
                    if ownership.adopts_by_selector(stored) and self._lookup.has_body(resource, stored):
                        orphans[Key(resource.ref, stored.namespace, stored.name)] = (resource, stored)
        return orphans

    def _retained(self, children: _Objects) -> tuple[frozenset[Key], dict[Key, frozenset[str]]]:
        may_retain = self._definition.may_hold or self._ledger.children
        if not (may_retain or any(names.RETAIN in stored.annotations for _, stored in children.values())):
            return frozenset(), {}
        retained = frozenset(key for key, child in children.items() if is_retained(self._definition, *child))
        if retained and self._may_have_a_successor:  # this controller's rules do not speak for its children
            retained = frozenset(key for key in retained if self._ownership.tracks(children[key][1]))
        tables = self._tables
        for selection in kept_inside(children, tables.children):
            self._reader.follow(selection)
        searched = (tables.searched | tables.uninstalled) - tables.moved
        return retained, find_holders(children, retained, tables.children, searched)

    def _patched(self, tables: list[Table]) -> _Objects:
        patched: _Objects = {}
        outside = {rule.ref.group_resource for rule in self._definition.patches if rule.cluster_scope}
        outside |= {kind.ref.group_resource for kind in self._ledger.patches if kind.outside}
        for table in tables:
            resource, is_declared = (
                table.resource,
                any(rule.ref == table.resource.ref for rule in self._definition.patches),
            )
            for stored in table.claimed_by(self._ownership.patch_manager):
                if self._parent.namespace not in ("", stored.namespace) and resource.ref.group_resource not in outside:
                    continue  # anybody can write under our manager's name
                if not is_declared:  # no event handler of the controller covers it
                    name = frozenset([stored.name])
                    self._reader.follow(Selection(resource.ref, stored.namespace, name, interest=Interest.PATCHES))
                if self._lookup.has_body(resource, stored):
                    patched[Key(resource.ref, stored.namespace, stored.name)] = (resource, stored)
        return patched

    def _unwithdrawable(self, patched: _Objects) -> frozenset[Key]:
        refused, manager = self._state.refused_withdrawals, self._ownership.patch_manager
        kept = frozenset(
            key
            for key, digest in (refused or {}).items()
            if key in patched and digest == withdrawal_digest(patched[key][1], manager)
        )
        for key in kept:  # a change of anybody's field may allow it
            self._reader.follow(Selection(key.ref, key.namespace, frozenset([key.name]), interest=Interest.METADATA))
        return kept

    def _restored_revisions(self, table: Table, children: _Objects) -> list[Stored]:
        unowned = map(
            self._lookup.fetched.latest, table.without_owner(revision_namespace(self._definition, self._parent))
        )
        alike = [stored for stored in unowned if is_of_such_a_parent(self._ownership, stored)]
        if alike:  # the store keeps a body only while somebody follows its object
            named = frozenset(stored.name for stored in alike)
            self._reader.follow(Selection(REVISIONS, alike[0].namespace, named, interest=Interest.ORPHANS))
        readable = [stored for stored in alike if self._lookup.has_body(table.resource, stored)]
        return naming_children(self._ownership, readable, children) if readable else []

    def _revisions(self, table: Table) -> list[Stored]:
        uid, namespace = self._parent.uid, revision_namespace(self._definition, self._parent)
        if not table.watched.covers(namespace):
            self._failure = ClusterError(
                f"namespace {namespace}, which holds the revisions, is not watched (--namespaces)"
            )
        own = [stored for stored in table.claimed_by(uid) if stored.owner == uid and stored.namespace == namespace]
        latest = map(self._lookup.fetched.latest, own)
        return [stored for stored in latest if self._lookup.has_body(table.resource, stored) and not stored.deleting]
