"""From a change of a parent, or of an object that names one, to that parent's work."""

from contextlib import suppress

from broker.controller.held_parents import HeldParents
from broker.controller.parent_index import Parent, ParentIndex
from broker.controller.predicates import (
    child_update_matters,
    is_known_unready,
    only_status_changed,
    parent_update_matters,
)
from broker.definition.controller import Definition
from broker.definition.resources import ChildRule
from broker.election.shard_ownership import ShardOwnership
from broker.model import names
from broker.model.errors import ParentError
from broker.model.keys import HOME, Key, Resource
from broker.model.record import Trigger
from broker.model.stored import Stored
from broker.plan.ledger import is_removed, read_ledger
from broker.reconcile.seams import Kind


class EventHandlers:
    """Each `*_changed` method says whether the body of `new` is needed."""

    def __init__(
        self, definition: Definition, kind: Kind, parent_index: ParentIndex, shards: ShardOwnership, held: HeldParents
    ) -> None:
        self._held = held
        self._definition = definition
        self._kind = kind
        self._parent_index = parent_index
        self._shards = shards
        self._shared_token = str(definition.id) if definition.is_in_one_shard else ""
        self.total = 0  # of all replicas

    def parent_changed(self, resource: Resource, old: Stored | None, new: Stored | None, fresh: bool) -> bool:
        rule = self._definition.parents[resource.ref]
        self.total += bool(new and rule.selects(new)) - bool(old and rule.selects(old))
        if new is None:
            if old and old.uid in self._parent_index.parents:
                self._parent_index.remove(self._parent_index.parents[old.uid])
            return False
        parent = self.review(resource, new, fresh)
        if not (parent and old and old.version != new.version):
            return parent is not None
        if lost_records := self._lost_its_records(old, new):
            self._remember_ledger(resource, parent, old)
        if lost_records or parent_update_matters(rule, old, new):
            is_resync = old.annotations.get(names.RESYNC) != new.annotations.get(names.RESYNC)
            before, after = ((version.paused, version.deleting, rule.selects(version)) for version in (old, new))
            concerns_all = is_resync or before != after or lost_records
            for part in {"", *(parent.parts if concerns_all else ())}:
                self._parent_index.wake(parent, part, trigger_for("parent", resource, new), fresh)
        return True

    def token_of(self, parent: Stored) -> str:
        return self._shared_token or parent.uid

    def review(self, resource: Resource, stored: Stored, fresh: bool) -> Parent | None:
        """Adds the object or removes it, so that it is in the parent index exactly while it is served here."""
        parent, token = self._parent_index.parents.get(stored.uid), self.token_of(stored)
        if not (self._definition.concerns(resource.ref, stored) and self._shards.term(token)):
            if parent:
                self._parent_index.remove(parent)
            return None
        if parent is None:
            parent = self._parent_index.add(Key(resource.ref, stored.namespace, stored.name), stored, token)
            self._parent_index.wake(
                parent, "", trigger_for("parent", resource, stored) if fresh else Trigger("start"), fresh
            )
        if parent.stored.paused and not stored.paused:
            parent.note_resume()
        parent.stored = stored
        if stored.deleting and "" in parent.parts:
            parent.parts[""].state.note_deletion(stored)
        self._held.set_held(resource, parent, self._definition.holds_back(resource.ref, stored))
        return parent

    def child_changed(self, resource: Resource, old: Stored | None, new: Stored | None, fresh: bool) -> bool:
        claimants = self._claimants(new)
        if old and new and old.version == new.version:
            return bool(claimants)
        stored = new or old
        assert stored
        woken = {*claimants, *self._claimants(old)}
        if woken and (old is None or new is None or self._matters(resource, old, new)):
            trigger = trigger_for("child", resource, stored)
            rule = self._plain_rule(resource, stored)
            is_unready = bool(fresh and rule and new and is_known_unready(resource, rule, new))
            is_status = bool(fresh and rule and old and new and only_status_changed(old, new))
            for parent, part in woken:
                work = self._parent_index.work_of(parent, part)
                is_news = work.set_unready(stored.uid, is_unready and (parent, part) in claimants)
                if is_status and not (is_news or parent.stored.deleting):
                    work.note(trigger)
                    self._parent_index.follow_up(work)
                else:
                    self._parent_index.wake_work(work, trigger, fresh)
        return bool(claimants)

    def patch_target_changed(self, resource: Resource, old: Stored | None, new: Stored | None, fresh: bool) -> bool:
        """Wakes the parents whose patch has left it or come to it, as one may that is late and no longer wanted."""
        patchers = self._patchers(new)
        if old:
            for parent in {*self._patchers(old)}.symmetric_difference(patchers):
                self._parent_index.wake(parent, "", trigger_for("patch target", resource, new or old), fresh)
        return bool(patchers)

    def _lost_its_records(self, old: Stored, new: Stored) -> bool:
        """A finalizer or the ledger, as by `kubectl replace`. A map's parts must put back those for their outputs."""
        key = self._definition.cleanup_finalizer
        if key in old.finalizers and key in old.annotations.keys() - new.annotations:
            return True
        return any(
            name in (key, self._definition.hook_finalizer) for name in old.finalizers if name not in new.finalizers
        )

    def _remember_ledger(self, resource: Resource, parent: Parent, old: Stored) -> None:
        """A sync may have added to it since it was observed."""
        if not is_removed(self._definition, resource.kind, old):
            with suppress(ParentError):
                parent.last.ledger = read_ledger(self._definition, resource.kind, old)

    def _patchers(self, stored: Stored | None) -> list[Parent]:
        uids = self._definition.id.patching_parents(stored.patchers) if stored and stored.patchers else ()
        return [self._parent_index.parents[uid] for uid in uids if uid in self._parent_index.parents]

    def _claimants(self, stored: Stored | None) -> list[tuple[Parent, str]]:
        if stored is None:
            return []
        parents = self._parent_index.parents
        named = [parents[uid] for uid in (stored.owner, stored.labels.get(names.PARENT_UID, "")) if uid in parents]
        part = self._kind.part_for(stored, as_child=True) if named else None
        # A deleted parent's own sync cleans up after all of its children, also those that are of no part.
        parts = ((parent, "" if parent.stored.deleting else part) for parent in named)
        return [(parent, its) for parent, its in parts if its is not None]

    def _plain_rule(self, resource: Resource, child: Stored) -> ChildRule | None:
        """The rule of a child whose status the hook is shown, and for which no group or rollout waits."""
        if not resource.has_status or child.group or resource.ref.at(HOME) not in self._definition.all_children:
            return None
        rule = self._definition.rule_for(resource.ref, "")
        return None if rule.rolling or rule.ignore_status else rule

    def _matters(self, resource: Resource, old: Stored, new: Stored) -> bool:
        if resource.ref.at(HOME) not in self._definition.all_children:  # a revision
            return True
        rule = self._definition.rule_for(resource.ref, new.group)
        return child_update_matters(resource, rule, old, new, awaits_all=self._definition.standard_conditions)


def trigger_for(cause: str, resource: Resource, stored: Stored) -> Trigger:
    return Trigger(cause, resource, stored.namespace, stored.name, stored.version)
