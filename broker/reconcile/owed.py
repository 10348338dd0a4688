"""Keeping the parent's ledger and finalizers in step with what exists, and with what is about to be written."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from time import monotonic

from broker.model.actions import Verb
from broker.model.keys import Key
from broker.plan.groups import is_awaited
from broker.plan.ledger import EMPTY, Ledger, OwedCluster, OwedKind
from broker.plan.marker import DeleteMarker, marker_place
from broker.plan.parent_updates import DropFinalizer, Forget, Hold, ParentUpdate
from broker.plan.stages import Plan
from broker.reconcile.compare import Desired
from broker.reconcile.observed import Observed, Phase
from broker.reconcile.state import ParentState, Propagation


def plan_hold(
    observed: Observed,
    state: ParentState,
    tracked: Mapping[Key, bool],
    patches: Collection[Key] = (),
    *,
    has_groups: bool = False,
) -> Hold | None:
    """What the parent must store first. `tracked` says of each child that is about to be tracked if it is retained."""
    definition, parent = observed.definition, observed.parent
    is_plain = not (tracked or patches or has_groups or observed.tracked or observed.grouped or observed.patched)
    if is_plain and observed.owed is EMPTY and not (parent.finalizers or "finalize" in definition.hooks):
        return None
    if observed.tracked:
        tracked = {**{key: key in observed.retained for key in observed.tracked}, **tracked}
    ledger = observed.owed.plus(_entries(observed, tracked, patches))
    finalizers = []
    if "finalize" in definition.hooks and observed.phase is Phase.SYNCING:
        finalizers.append(definition.hook_finalizer)
    if ledger.has_entries or has_groups or observed.grouped or (finalizers and _always_cleans_up(observed)):
        finalizers.append(definition.cleanup_finalizer)
    is_held = definition.hook_finalizer in parent.finalizers or definition.cleanup_finalizer in parent.finalizers
    if not (finalizers or is_held):
        return None
    is_finalized_in_foreground = observed.propagation is Propagation.FOREGROUND and observed.phase is Phase.FINALIZING
    if is_held and is_finalized_in_foreground and ledger.collected is None:
        owned = (key for key in state.last_desired if not (key.ref.cluster or definition.always_retains(key.ref)))
        ledger = ledger.with_collected({*owned, *observed.children} - tracked.keys())
    may_delete = _may_delete_tracked(observed, tracked)
    # A parent that its finalize hook still works on can be deleted again, with --cascade=orphan.
    may_be_orphaned = not parent.deleting or (observed.phase is Phase.FINALIZING and observed.writes_children)
    hold = Hold(
        definition=definition,
        before=observed.ledger,
        after=ledger,
        finalizers=finalizers,
        orphaning=observed.orphaning and is_held,
        # Asked again after half of the clean-up, the hook might wait for ever for a child that is released.
        finalized=observed.phase is Phase.CLEANING and observed.cleans_up_at_once and "finalize" in definition.hooks,
        needs_marker=may_delete and may_be_orphaned and not (ledger.marker or monotonic() < state.marker_refused_until),
    )
    return hold if hold.needs_marker or hold.action(observed.resource, parent) else None


def owed_children(observed: Observed, desired: Desired, plan: Plan) -> dict[Key, bool]:
    """Whether each desired, tracked child is retained. A remote one counts only once it is ours or is written.

    Otherwise a group that waits would make the parent depend on a cluster in which it has nothing.
    """
    # A child that is taken back is retained until its hook has seen it, whatever the response says.
    taken_back = {action.key: True for action in plan.actions if action.verb is Verb.ADOPT and action.retains}
    if not (tracked := desired.tracked):
        return taken_back
    ours = {stored.uid for _, stored in observed.children.values()}  # also under another name of their cluster
    children = (child for group in desired.groups.values() for child in group.children)
    reached = {child.desired.key for child in children if child.live and child.live.uid in ours}
    reached.update(action.key for action in plan.actions)
    owed = (child for child in tracked if not child.key.ref.cluster or child.key in reached)
    return taken_back | {child.key: child.marks.retain for child in owed}


def forget_after_sync(observed: Observed, desired: Desired, plan: Plan) -> list[ParentUpdate]:
    """A map's input cannot know what the other inputs need. After a hold, the next sync sees the ledger anew."""
    if not observed.holds_cleanup_finalizer or observed.part or observed.parent.deleting or plan.hold:
        return []
    tracked = owed_children(observed, desired, plan)
    forget = _forget(observed, tracked, [patch.key for patch in desired.patches], has_groups=bool(plan.groups))
    return [*(_marker(observed) if forget.drops_finalizer else ()), forget]


def forget_after_deselection(observed: Observed) -> list[ParentUpdate]:
    """A finalized parent that lives on loses the cleanup finalizer too, once that has nothing to clean up."""
    if not (observed.holds_cleanup_finalizer and _is_finalized_alive(observed)):
        return []
    forget = _forget(observed, (), (), has_groups=observed.owns_grouped)
    return [*_marker(observed), forget] if forget.drops_finalizer else []


def forget_after_cleanup(observed: Observed, is_done: bool) -> list[ParentUpdate]:
    """With a replaced cluster, the entry of the one that is done goes first, so that the Secret can be restored."""
    forget = _forget(observed, (), (), has_groups=False)
    if observed.replaced_clusters:
        return [replace(forget, drops_finalizer=False), forget]
    return [*(_marker(observed) if is_done else ()), forget]


def forget_after_cleanup_at_once(observed: Observed) -> list[ParentUpdate]:
    return [*_marker(observed), DropFinalizer(observed.definition.hook_finalizer)]


def _marker(observed: Observed) -> list[DeleteMarker]:
    """No garbage collector takes an orphaned one, and the write that was to name it in the ledger may have failed."""
    unnamed = marker_place(observed.definition, observed.parent) if observed.orphaning else ""
    return [DeleteMarker(place)] if (place := observed.owed.marker or unnamed) else []


def _forget(observed: Observed, tracked: Iterable[Key], patches: Collection[Key], *, has_groups: bool) -> Forget:
    """Drops the entries under which nothing exists or is desired, and the cleanup finalizer once it is not needed."""
    owed, replaced, unwatched = observed.owed, observed.replaced_clusters, observed.unwatched_namespaces
    needed = _entries(observed, [*observed.tracked, *tracked], patches)

    def unsearched(kinds: Iterable[OwedKind], searched: Collection[tuple[str, str, str]]) -> set[OwedKind]:
        return {kind for kind in kinds if unwatched or (*kind.ref.group_resource, kind.cluster) not in searched}

    open_kinds = unsearched(owed.children, observed.searched)
    open_patches = unsearched(owed.patches, observed.searched_for_patches)
    open_clusters = {kind.cluster for kind in open_kinds}
    ledger = needed._replace(
        namespaces=needed.namespaces & owed.namespaces, marker=owed.marker, collected=owed.collected
    ).plus(
        Ledger(
            children=frozenset(open_kinds | {kind for kind in owed.children if kind.cluster in replaced}),
            patches=frozenset(open_patches),
            namespaces=owed.namespaces if open_kinds or open_patches else frozenset(),
            clusters=frozenset(
                cluster
                for cluster in owed.clusters
                if cluster.name in open_clusters or not _is_in_sight(observed, cluster)
            ),
        )
    )
    is_needed = has_groups or observed.grouped or _always_cleans_up(observed) or ledger.has_entries
    return Forget(
        definition=observed.definition,
        before=observed.ledger,
        after=ledger,
        drops_finalizer=observed.phase is Phase.CLEANING or not is_needed,
    )


def _entries(observed: Observed, tracked: Collection[Key], patches: Collection[Key]) -> Ledger:
    if not (tracked or patches or observed.patched):
        return EMPTY
    home, clusters = observed.parent.namespace, {key.ref.cluster for key in tracked if key.ref.cluster}
    return Ledger(
        children=frozenset(OwedKind(key.ref, outside=home not in ("", key.namespace)) for key in tracked),
        patches=frozenset(
            OwedKind(key.ref, outside=home not in ("", key.namespace)) for key in (*patches, *observed.patched)
        ),
        clusters=frozenset(OwedCluster.of(name, observed.clusters[name]) for name in clusters),
        namespaces=frozenset(key.namespace for key in (*tracked, *patches, *observed.patched) if not key.ref.cluster)
        - {home, ""},
    )


def _may_delete_tracked(observed: Observed, tracked: Mapping[Key, bool]) -> bool:
    """Whether the clean-up may delete one of these, or one in a place of the ledger that this sync cannot see."""
    # A finalize hook's response can end any protection, even one that a rule gave until it was edited.
    protection_lasts = "finalize" not in observed.definition.hooks
    if not all(protection_lasts and retained for retained in tracked.values()):
        return True
    for kind in (kind for kind in observed.owed.children if kind.outside or kind.cluster):
        if protection_lasts and observed.definition.always_retains(kind.ref):
            continue
        is_elsewhere = kind.cluster in observed.replaced_clusters if kind.cluster else observed.unwatched_namespaces
        is_an_inputs = observed.ownership.token is None  # a map's own sync sees no outputs
        if is_elsewhere or is_an_inputs or (*kind.ref.group_resource, kind.cluster) not in observed.searched:
            return True
    return False


def _always_cleans_up(observed: Observed) -> bool:
    """A parent in a group ends by collecting its children, after which its finalize hook must not be asked again."""
    definition = observed.definition
    if _is_finalized_alive(observed):
        return False
    return definition.always_cleans_up or (is_awaited(observed.parent) and "finalize" in definition.hooks)


def _is_finalized_alive(observed: Observed) -> bool:
    """Whether the parent is deselected, and its finalize hook is done with it."""
    definition = observed.definition
    is_done = "finalize" in definition.hooks and definition.hook_finalizer not in observed.parent.finalizers
    return observed.phase is Phase.IDLE and is_done


def _is_in_sight(observed: Observed, cluster: OwedCluster) -> bool:
    view = observed.clusters.get(cluster.name)
    return view is not None and view.ready and cluster.is_behind(view)
