"""One controller's use of one resource: from its events to the work that follows them."""

from collections.abc import Callable

from broker.controller.event_handlers import trigger_for
from broker.controller.parent_index import ParentIndex, WorkItem
from broker.controller.predicates import needs_body, selected_change_matters
from broker.definition.selections import Interest, Selection, SelectionIndex
from broker.kube.cluster import Cluster
from broker.model.keys import Resource, ResourceRef
from broker.model.record import Trigger
from broker.model.stored import Stored
from broker.reconcile.seams import Kind

Handler = Callable[[Resource, Stored | None, Stored | None, bool], bool]  # see EventHandlers


class Watch:
    def __init__(
        self,
        cluster: Cluster,
        ref: ResourceRef,
        handlers: list[Handler],
        kind: Kind,
        parent_index: ParentIndex,
        on_availability: Callable[[], None],
    ) -> None:
        self._cluster = cluster
        self._handlers = handlers
        self._kind = kind
        self._parent_index = parent_index
        self._on_availability = on_availability
        self._index = SelectionIndex()
        self._orphans = SelectionIndex()  # apart, since most events are of objects that have an owner
        # Most selections have one follower, and a set takes four times the memory of a tuple.
        self.followers: dict[Selection, tuple[WorkItem] | set[WorkItem]] = {}
        self.waiters: set[WorkItem] = set()
        self.pinned = False  # it stays open with no followers
        self.store = cluster.watch(ref, self)

    def close(self) -> None:
        self._cluster.unwatch(self.store.ref, self)

    def follow(self, selection: Selection, work: WorkItem) -> None:
        followers = self.followers.get(selection)
        if followers is None:
            self.followers[selection] = (work,)
            self._index_of(selection).add(selection)
        elif isinstance(followers, set):
            followers.add(work)
        else:
            self.followers[selection] = {*followers, work}

    def unfollow(self, selection: Selection, work: WorkItem) -> None:
        followers = self.followers[selection]
        if isinstance(followers, set) and len(followers) > 1:
            followers.remove(work)
        else:
            del self.followers[selection]
            self._index_of(selection).remove(selection)

    def _index_of(self, selection: Selection) -> SelectionIndex:
        return self._orphans if selection.interest is Interest.ORPHANS else self._index

    def availability_changed(self) -> None:
        waiters, self.waiters = self.waiters, set()
        for work in waiters:
            self._parent_index.wake_work(work, Trigger("watch"))
        self._on_availability()

    def changed(self, resource: Resource, old: Stored | None, new: Stored | None) -> bool:
        fresh, needed = self.store.unknown is None, False  # what a list brings is a backlog
        for handler in self._handlers:
            needed = handler(resource, old, new, fresh) or needed
        holding_new = self._index.matching(new) if new else []
        if new and not new.owner:
            holding_new += self._orphans.matching(new)
        if not (holding_new or (old and self._index)):
            return needed
        if not (old and new and old.version == new.version):
            self._wake_followers(resource, old, new, holding_new, fresh)
        return any([needs_body(selection, new) for selection in holding_new if new]) or needed  # noqa: C419

    def _wake_followers(
        self, resource: Resource, old: Stored | None, new: Stored | None, holding_new: list[Selection], fresh: bool
    ) -> None:
        changes: list[tuple[Selection, Stored | None, Stored | None]]
        if old and new and (old.labels, old.annotations) == (new.labels, new.annotations):
            changes = [(selection, old, new) for selection in holding_new]
        else:
            holding_old = set(self._index.matching(old)) if old else set()
            changes = [(selection, old if selection in holding_old else None, new) for selection in holding_new]
            changes += [(selection, old, None) for selection in holding_old.difference(holding_new)]
        stored = new or old
        assert stored
        for selection, before, after in changes:
            if selected_change_matters(selection, before, after):
                self._wake(selection, stored, before, trigger_for("related", resource, stored), fresh)

    def _wake(self, selection: Selection, stored: Stored, before: Stored | None, trigger: Trigger, fresh: bool) -> None:
        part = self._kind.part_for(stored, as_child=False) if selection.interest is Interest.CONTENT else ""
        if part is None and before:  # an input that has become an output
            part = self._kind.part_for(before, as_child=False)
        for work in self.followers[selection] if part is not None else ():
            self._parent_index.wake(work.parent, part or work.subject.part, trigger, fresh)
