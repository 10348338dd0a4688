"""Whether a change to an object matters to a parent."""

from broker.definition.resources import ChildRule, ParentRule
from broker.definition.selections import Interest, Selection
from broker.model import names
from broker.model.errors import ClusterError
from broker.model.keys import Resource
from broker.model.stored import Stored, same_beside_status
from broker.plan.managed_fields import patched_fields
from broker.plan.readiness import failed_check, failure, lagging, unready
from broker.util.offload import LARGE


def parent_update_matters(rule: ParentRule, old: Stored, new: Stored) -> bool:
    if not rule.ignore_status or _header(old) != _header(new):
        return True
    return not new.generation and not _same_beside_status(old, new)  # some kinds have no generation


def child_update_matters(resource: Resource, rule: ChildRule, old: Stored, new: Stored, awaits_all: bool) -> bool:
    if not (rule.ignore_status and _same_beside_status(old, new)):
        return True
    is_awaited = awaits_all or bool(new.group) or rule.rolling or names.RUN_ONCE in new.annotations
    return is_awaited and _readiness(resource, rule, old) != _readiness(resource, rule, new)


def is_known_unready(resource: Resource, rule: ChildRule, child: Stored) -> bool:
    """False also for a child that is too large or too deep to read as events come in."""
    if child.body is None or len(child.body) > LARGE:
        return False
    try:
        content = child.decoded() if rule.ready_when else child.spec_and_status()
    except ClusterError:
        return False
    return bool(lagging(resource, content) or unready(resource, content, rule.ready_when))


def only_status_changed(old: Stored, new: Stored) -> bool:
    """By the generation, where there is one. Annotations then do not count: controllers set some with the status."""
    if not new.generation:
        return _same_beside_status(old, new)
    return (old.generation, old.labels, old.owner, old.deleting) == (
        new.generation,
        new.labels,
        new.owner,
        new.deleting,
    )


def selected_change_matters(selection: Selection, old: Stored | None, new: Stored | None) -> bool:
    """`old` or `new` is None where the selection does not hold it."""
    interest = selection.interest
    if old is None or new is None or interest in (Interest.METADATA, Interest.ORPHANS):
        return True
    if interest is Interest.MEMBERSHIP:
        return False
    if interest is Interest.PATCHES:
        return old.body is None or patched_fields(old.decoded()) != patched_fields(new.decoded())
    if selection.lens is None:
        return True
    before, after = selection.lens.view(old), selection.lens.view(new)
    if before is None or after is None or before.wake != after.wake:
        return True
    if before.follow_values is None or after.follow_values is None:
        return selection.lens.follow_values_differ(old, new, selection.parent)
    return before.follow_values != after.follow_values


def needs_body(selection: Selection, stored: Stored) -> bool:
    """Also has the lens take its view, while there is a body to take it from."""
    if selection.interest is not Interest.CONTENT:
        return selection.interest in (Interest.PATCHES, Interest.ORPHANS)
    view = selection.lens.view(stored) if selection.lens else None
    return view is None or view.projection is None or view.follow_values is None


def _header(parent: Stored) -> object:
    return parent.generation, parent.labels, parent.annotations, parent.deleting and (True, parent.finalizers)


def _same_beside_status(old: Stored, new: Stored) -> bool:
    return old.body is not None and same_beside_status(old, new)


def _readiness(resource: Resource, rule: ChildRule, child: Stored) -> list[bool]:
    content = child.decoded()
    obstacles = (
        lagging(resource, content),
        unready(resource, content, rule.ready_when),
        failure(resource, content),
        failed_check(content, rule.status_checks),
    )
    return [obstacle is None for obstacle in obstacles]
