"""What one sync sees: a snapshot that is taken at one moment, and never changes."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import NamedTuple

import msgspec

from broker.definition.controller import Definition
from broker.definition.related import RelatedRule
from broker.definition.selections import Selection
from broker.model.clusters import RemoteView
from broker.model.errors import BrokerError
from broker.model.keys import Key, Resource, ResourceRef
from broker.model.record import Wait
from broker.model.stored import Stored
from broker.model.table import Watched
from broker.plan.children import LiveObjects
from broker.plan.ledger import Ledger
from broker.plan.ownership import Ownership
from broker.plan.revisions import Revision
from broker.reconcile.state import Propagation
from broker.util.jsontext import Json


class Phase(Enum):
    SYNCING = "syncing"
    FINALIZING = "finalizing"  # the finalize hook replaces sync
    CLEANING = "cleaning"  # with no hook, under the cleanup finalizer or its stand-in
    IDLE = "idle"  # deselected, and held only for the clean-up once it is deleted


class Match(NamedTuple):
    """The objects that one related rule selects."""

    rule: RelatedRule
    resource: Resource
    objects: list[Stored]
    missing: tuple[str, ...] = ()  # asked for by name, and not found


class Related(NamedTuple):
    matches: Sequence[Match] = ()
    by_revision: Mapping[Revision, list[Match]] = {}  # of the older revisions to which the rules apply
    by_group: Mapping[str, list[Match] | BrokerError] = {}  # of the declared groups that are enabled
    problems: Sequence[BrokerError] = ()  # with remote clusters, which the sync goes on without
    unseen: str = ""  # about objects that may exist, and that the hooks are not shown


class Inputs(NamedTuple):
    """What a MapController adds to an observation."""

    input: Stored | None = None
    title: str = ""
    wake_parts: Sequence[str] = ()
    selections: Sequence[Selection] = ()  # of all the parent's inputs

    def selects(self, ref: ResourceRef, stored: Stored) -> bool:
        return any(each.ref.group_resource == ref.group_resource and each.matches(stored) for each in self.selections)


class Observed(msgspec.Struct, frozen=True, kw_only=True):
    definition: Definition
    resource: Resource
    parent: Stored
    content: Json  # the parent, decoded
    part: str
    phase: Phase
    propagation: Propagation
    ownership: Ownership
    ledger: Ledger  # as it is stored
    owed: Ledger  # the same or the one that was removed, less clusters that were given up and a lost marker

    kinds: Mapping[ResourceRef, Watched]  # of children, patch targets and revisions, where they are loaded
    searched: frozenset[tuple[str, str, str]]  # the kinds, by group, resource and cluster, whose children are all known
    searched_for_patches: frozenset[tuple[str, str, str]]
    children: LiveObjects
    tracked: Sequence[Key]  # those of them that the garbage collector does not remove
    grouped: Sequence[Key]
    owns_grouped: bool  # of an idle parent, whose owned objects may be another controller's and so are no children
    retained: frozenset[Key]
    holders: Mapping[Key, frozenset[str]]  # those of them that are retained for what they hold, with its kinds
    strays: LiveObjects  # owned, and no longer matching the parent's selector
    orphans: LiveObjects  # matching it, with no controller
    patched: LiveObjects
    unwithdrawable: frozenset[Key]
    stored_revisions: Sequence[Stored]
    restored_revisions: Sequence[Stored] = ()  # they name its children, and have no owner
    nested_claims: Sequence[tuple[Key, Stored]] = ()  # deleted and in use, and its deleted children wait for them
    foreign_claims: Sequence[tuple[Key, Stored]] = ()  # likewise, and another controller's clean-up waits for them
    clusters: Mapping[str, RemoteView]
    used_clusters: frozenset[str]  # where the parent has children or related rules
    writes_pending: bool

    unavailable: Sequence[Wait]  # what is not loaded. No hook is called while there is any
    unserved: str = ""  # about children or RemoteClusters that may exist, though not at the version that is read
    waits: Sequence[Wait]  # on remote clusters, which the sync goes on without
    failure: BrokerError | None  # ends the sync, once the marks that need no hook are right

    # `observe_for_hooks` adds these.
    awaiting_consumer: frozenset[Key] = frozenset()  # claims that are bound only once a Pod uses them
    revisions: Sequence[Revision] = ()  # the newest first
    related: Related = Related()
    inputs: Inputs = Inputs()

    def names_of(self, cluster: str) -> list[str]:
        """That name, and those of the other RemoteClusters that lead to the same cluster."""
        known_as = {name: {view.identity, view.address} - {""} for name, view in self.clusters.items()}
        return [cluster, *(name for name in known_as if not known_as[name].isdisjoint(known_as.get(cluster, ())))]

    @property
    def unreachable(self) -> list[str]:
        """The clusters that the parent uses, and that are not ready."""
        return sorted(name for name in self.used_clusters if not self.clusters[name].ready)

    @property
    def replaced_clusters(self) -> list[str]:
        """The RemoteClusters that now lead elsewhere than to the parent's children."""
        views = ((owed, self.clusters.get(owed.name)) for owed in self.owed.clusters)
        return sorted({owed.name for owed, view in views if view and view.ready and not owed.is_behind(view)})

    @property
    def unwatched_namespaces(self) -> list[str]:
        """Those in which the ledger has something, and which this broker was told not to watch."""
        tables = [watched for ref, watched in self.kinds.items() if not ref.cluster] if self.owed.namespaces else []
        return sorted(name for name in self.owed.namespaces if not all(watched.covers(name) for watched in tables))

    @property
    def incomplete(self) -> str:
        """Why this may not be all that exists. Empty when it is."""
        if self.unavailable:
            return self.unavailable[0].why
        # A clean-up asks no hook, and so may remove what it does see.
        if self.owed.namespaces and self.phase is not Phase.CLEANING and (unwatched := self.unwatched_namespaces):
            what = "children" if self.owed.children else "patches"
            return f"{what} may exist in namespace {unwatched[0]}, which is not watched (--namespaces)"
        if self.unserved or self.related.unseen or not self.clusters:
            return self.unserved or self.related.unseen
        if unreachable := ", ".join(self.unreachable):
            way_out = "nothing is deleted until it is back, or its RemoteCluster is gone"
            return f"cluster {unreachable} is unreachable: {way_out}"
        in_doubt = [name for name, view in self.clusters.items() if view.in_doubt and self.phase is not Phase.CLEANING]
        return f"cluster {in_doubt[0]} is shown as not ready, but may only be slow" if in_doubt else ""

    @property
    def holds_cleanup_finalizer(self) -> bool:
        return self.definition.cleanup_finalizer in self.parent.finalizers

    @property
    def cleans_up_at_once(self) -> bool:
        return hook_finalizer_stands_in(self.definition, self.parent, self.ledger)

    @property
    def orphaning(self) -> bool:
        return self.propagation is Propagation.ORPHAN

    @property
    def writes_children(self) -> bool:
        """A deleted parent's children are the garbage collector's, unless a finalize hook still works on them."""
        finalizers = self.parent.finalizers
        collected = self.orphaning or Propagation.FOREGROUND.value in finalizers
        return not self.parent.deleting or (self.definition.hook_finalizer in finalizers and not collected)


def hook_finalizer_stands_in(definition: Definition, parent: Stored, ledger: Ledger) -> bool:
    """A deleted parent gains no finalizer, so one that got its first tracked child since has none for the clean-up.

    With the hook gone, only a clean-up looks for what must be retained before that finalizer goes.
    """
    is_held = parent.deleting and definition.hook_finalizer in parent.finalizers
    is_owed = ledger.has_entries or "finalize" not in definition.hooks
    return is_held and is_owed and definition.cleanup_finalizer not in parent.finalizers


def phase_of(definition: Definition, resource: Resource, parent: Stored, ledger: Ledger, finalized: bool) -> Phase:
    rule = definition.parents[resource.ref]
    selected = rule.selects(parent)
    if not parent.deleting and (selected or rule.former):
        return Phase.SYNCING if selected else Phase.IDLE
    finalizes = "finalize" in definition.hooks
    if hook_finalizer_stands_in(definition, parent, ledger):
        was_finalized = parent.annotations.get(definition.id.finalized_annotation) == parent.uid
        if finalized or was_finalized or not finalizes:
            return Phase.CLEANING
    if finalizes and definition.hook_finalizer in parent.finalizers:
        return Phase.FINALIZING
    if parent.deleting and definition.cleanup_finalizer in parent.finalizers:
        return Phase.CLEANING
    if not selected:
        return Phase.IDLE
    return Phase.FINALIZING if finalizes else Phase.SYNCING
