"""The writes that one sync proposes, and the order in which they are made."""

from collections.abc import Collection, Container, Iterable, Mapping

import msgspec

from broker.model import names
from broker.model.actions import Action, How, Verb, delete, edit_metadata
from broker.model.approval import Approved
from broker.model.keys import Key, Resource
from broker.model.record import Change, Event, Wait
from broker.model.stored import Stored
from broker.plan.cascade import holding
from broker.plan.children import Child, Group, LiveObjects, State
from broker.plan.groups import removal_blockers, stored_dependencies
from broker.plan.ownership import Ownership
from broker.plan.parent_updates import Hold
from broker.plan.retention import contains, is_container
from broker.util.jsontext import Json

_TAKES_AWAY = (Verb.DELETE, Verb.RECREATE, Verb.RELEASE, Verb.WITHDRAW)


class Plan(msgspec.Struct, kw_only=True):
    hold: Hold | None = None  # stored first; if that fails, nothing else is written
    actions: list[Action] = []
    rolling: set[Action] = set()  # the actions that are made only once the revisions are saved
    protections: list[Action] = []  # those after which the hook finalizer waits for a sync
    waits: list[Wait] = []
    notices: list[Event] = []
    groups: dict[str, Group] = {}  # for the parent's status, as is the next
    conditions: list[Json] = []


def in_stages(writes: Iterable[Approved]) -> list[list[Approved]]:
    """Each stage's writes are independent. What goes makes room first; what others need comes before them."""
    stages: list[list[Approved]] = [[], [], []]
    for write in writes:
        action = write.action
        stages[0 if action.verb in _TAKES_AWAY else 1 if is_container(action.resource.ref) else 2].append(write)
    return [stage for stage in stages if stage]


def in_marked_containers(stage: list[Approved], writes: Iterable[Approved], made: Iterable[Change]) -> list[Approved]:
    """Less the creates of retained children in a Namespace or CRD whose own mark has just failed."""
    retaining = (write.action for write in writes if is_container(write.action.resource.ref) and write.action.retains)
    marking = {action.key for action in retaining if action.live and names.RETAIN not in action.live.annotations}
    if not marking:
        return stage
    unmarked = marking - {change.action.key for change in made if not change.error}

    def is_at_risk(action: Action) -> bool:
        is_inside = any(contains(container, action.key.ref, action.namespace) for container in unmarked)
        return is_inside and action.verb is Verb.CREATE and action.retains

    return [write for write in stage if not is_at_risk(write.action)]


def write_children(plan: Plan, groups: Iterable[Group], held: Collection[Child]) -> None:
    for group in groups:
        if group.message:
            plan.waits.append(Wait(f"group {group.name}" if group.name else "children", group.message))
        for child in group.children:
            write = child.write if group.proceeds and child not in held and not child.is_marked_first else None
            if action := write or child.mark:
                plan.actions.append(action)


def keep_in_order(plan: Plan, groups: Mapping[str, Group], children: LiveObjects, sees_all: bool) -> None:
    """A group that waits or fails keeps children that no response lists, and those get its new dependencies too.

    They keep a former one that may have children, since they may still use those, unless it now depends on their group.
    """
    stopped = {name: group for name, group in groups.items() if not group.answered}
    if not stopped:
        return
    planned, occupied = {action.key for action in plan.actions}, {stored.group for _, stored in children.values()}
    for key, (resource, stored) in children.items():
        if stored.group in stopped and not (stored.deleting or key in planned):
            before = stored_dependencies([stored])
            lasting = before & occupied if sees_all else before
            former = (name for name in lasting if name not in groups or stored.group not in groups[name].after)
            if (after := stopped[stored.group].after.union(former)) != before:
                patch = {"annotations": {names.DEPENDS_ON: ",".join(sorted(after)) or None}}
                plan.actions.append(edit_metadata(Verb.MARK, resource, stored, patch))


class Pruning(msgspec.Struct, kw_only=True):
    """Proposes to take away the children that no answer has. The gate decides whether that is safe."""

    ownership: Ownership
    children: LiveObjects
    retained: Container[Key] = ()  # released, and not deleted
    in_order: bool = True
    is_awaited: bool = False  # the parent is deleted, and is itself in a group that others must outlast
    due: list[Key] = []  # `add_to` notes the members of the groups whose turn it is to go

    def add_to(self, plan: Plan, groups: Mapping[str, Group], desired: Collection[Key]) -> dict[str, Group]:
        """Gives the groups that are on their way out. Without the group "", only declared ones are known to be."""
        leaving: dict[str, list[tuple[Resource, Stored]]] = {}
        unknown: dict[str, list[Stored]] = {}  # returned groups while their hook is silent, which may be leaving too
        for key, (resource, stored) in self.children.items():
            if key in desired:
                continue
            group = groups.get(stored.group)
            if group and group.proceeds:
                plan.actions += self.removal(resource, stored, group_stays=True)
            elif group.state is State.DISABLED if group else "" in groups:
                leaving.setdefault(stored.group, []).append((resource, stored))
            elif group is None:
                unknown.setdefault(stored.group, []).append(stored)
        return self._remove_groups(plan, leaving, unknown) if leaving else {}

    def removal(self, resource: Resource, stored: Stored, *, group_stays: bool = False) -> list[Action]:
        if Key(resource.ref, stored.namespace, stored.name) in self.retained:
            return [self.ownership.release(resource, stored, retained=True)]
        # Deleted in the background, a Deployment would vanish while its Pods still use the dependency.
        is_awaited = self.is_awaited or (names.DEPENDS_ON in stored.annotations and not group_stays)
        # A parent's children must not go before its own clean-up, which ends with `collect_dependents`.
        waits = is_awaited and not any(map(names.is_parent_finalizer, stored.finalizers))
        propagation = "Foreground" if waits else "Background"
        return [] if stored.deleting else [delete(Verb.DELETE, resource, stored, propagation)]

    def _remove_groups(
        self, plan: Plan, leaving: Mapping[str, list[tuple[Resource, Stored]]], unknown: Mapping[str, list[Stored]]
    ) -> dict[str, Group]:
        going = {name: [stored for _, stored in members] for name, members in leaving.items()}
        blockers = {name: ahead for name, ahead in removal_blockers({**unknown, **going}).items() if name in going}
        removing = {}
        for name, members in leaving.items():
            if self.in_order and blockers[name]:
                message = f"waiting for group {', '.join(blockers[name][:5])} to be gone"
            else:
                resource, stored = members[0]
                message = f"waiting for {resource.describe(stored.namespace, stored.name)} to be gone"
                for resource, stored in members:
                    self.due.append(Key(resource.ref, stored.namespace, stored.name))
                    plan.actions += self.removal(resource, stored)
            removing[name] = Group(name, total=len(members)).stop(State.REMOVING, message)
            plan.waits.append(Wait(f"removing group {name}", message))
        if self.in_order and any(blockers.values()):
            self._spare_holders(plan, blockers)
        return removing

    def _spare_holders(self, plan: Plan, blockers: Mapping[str, Collection[str]]) -> None:
        """A Namespace takes no group with it ahead of its turn, unless it is itself in a group that is awaited."""
        members = (key for key, (_, stored) in self.children.items() if blockers.get(stored.group))
        awaited = {name for ahead in blockers.values() for name in ahead}
        spared = {key for key in holding(members, self.children) if self.children[key][1].group not in awaited}
        plan.actions = [action for action in plan.actions if not (action.how is How.DELETE and action.key in spared)]
