"""What hooks answered, in the one form that all kinds of hook come down to, and the checks on it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Raw

from broker.api import protocol
from broker.definition.dependencies import check_group_name, dependencies_first
from broker.definition.resources import ChildRules
from broker.model import names
from broker.model.errors import DeclaredError, HookError
from broker.model.health import Health
from broker.model.keys import HOME, Key
from broker.model.record import StageReport
from broker.plan.children import Group, State
from broker.plan.desired import DesiredChild, Destination
from broker.plan.groups import new_group
from broker.plan.patches import read_patches
from broker.plan.retention import with_holders_retained
from broker.plan.revisions import Claim, Revision
from broker.reconcile.observed import Observed, Phase
from broker.util.jsontext import Json


class Response(msgspec.Struct, kw_only=True):
    place: str = "children"  # the field that held them, which for a decorator may be `attachments`
    children: Sequence[Raw] = ()
    groups: Sequence[protocol.ReturnedGroup] = ()
    patches: Sequence[Raw] = ()
    status: Json | None = None
    metadata: Json = {}  # labels and annotations for the parent
    ready: bool | None = None
    finalized: bool = False
    error: DeclaredError | None = None
    keeps_only: bool = False  # see HookRequest

    @property
    def size(self) -> int:
        """The bytes of all its objects."""
        size = sum(map(len, self.children)) + sum(map(len, self.patches))
        for group in self.groups:
            size += sum(map(len, _children_of(group, "attachments")[1]))
        return size


class Responses(NamedTuple):
    report: StageReport
    own: Response | None = None  # None: the parent's own hook was not called, or failed while declared groups go on
    declared: Mapping[str, Group] = {}  # with their children, which are compared already
    older: Mapping[Revision, dict[Claim, DesiredChild]] = {}
    failed: bool = False  # nothing may be written


class Outcome(NamedTuple):
    """What a sync has to tell the parent."""

    response: Response | None = None  # None: no hook spoke for the parent
    groups: Mapping[str, Json] = {}
    all_groups: bool = False  # otherwise there may be more, of which this sync knows nothing
    conditions: Sequence[Json] = ()
    health: Health | None = None  # None: the conditions that say it stay as they are


def as_declared(error: protocol.AnswerError) -> DeclaredError:
    return DeclaredError(error.reason or "HookError", error.message or "", bool(error.permanent))


def as_response(answer: protocol.Feedback, place: str) -> Response:
    response = Response()
    response.place, response.children = _children_of(answer, place)
    if answer.error:
        response.error = as_declared(answer.error)
    if isinstance(answer, protocol.StatusAnswer):
        response.status = answer.status
    if isinstance(answer, protocol.GroupAnswer):
        response.ready = answer.ready
    if isinstance(answer, (protocol.CompositeAnswer, protocol.DecoratorAnswer)):
        response.groups, response.patches = answer.groups or (), answer.patches or ()
        response.finalized = bool(answer.finalized)
    if isinstance(answer, protocol.DecoratorAnswer):
        response.metadata = {"labels": answer.labels or {}, "annotations": answer.annotations or {}}
    return response


def read_groups(
    observed: Observed, response: Response, word: str, declared: Mapping[str, Group], *, is_older: bool = False
) -> list[tuple[Group, list[DesiredChild]]]:
    """The plain children, which are the group named "", and then the returned groups, dependencies first."""
    rules = observed.definition.children
    members = [_children_of(returned, word) for returned in response.groups]
    refuse_too_many(observed, len(response.children) + sum(len(children) for _, children in members))
    plain = Group("")
    read = [(plain, read_children(observed, plain, rules, HOME, response.children, response.place, is_older))]
    if not response.groups:
        return read
    groups = dict(declared)
    for position in _in_order(observed, response, declared):
        returned, (place, children) = response.groups[position], members[position]
        cluster = returned.cluster or HOME
        if cluster and cluster not in observed.clusters and not is_older:  # nobody can correct an older revision
            raise HookError(f"groups[{position}].cluster: {cluster[:253]} is not among the request's clusters")
        group = groups[returned.name] = new_group(returned.name, returned.depends_on or (), groups)
        group.declared_ready = returned.ready
        if observed.phase is Phase.FINALIZING:  # no declared group is asked again, so none would ever be ready
            group.depends_on = tuple(name for name in group.depends_on if name not in declared)
        if why := cluster_obstacle(observed, cluster):
            group.total = len(children)
            read.append((group.stop(State.WAITING, why), []))
        else:
            place = f"groups[{position}].{place}"
            read.append((group, read_children(observed, group, rules, cluster, children, place, is_older)))
    kept = [child for _, desired in read for child in desired if child.rule.retain]
    return [(group, with_holders_retained(desired, (), kept)) for group, desired in read] if kept else read


def read_retaining(observed: Observed, responses: Responses, word: str) -> list[DesiredChild]:
    """The children of an answer that is not applied, and so is not even read unless it may retain one."""
    own, policy = responses.own, names.DELETION_POLICY.rpartition("/")[2].encode()
    if own is None:
        return []
    listed = (*own.children, *(child for group in own.groups for child in _children_of(group, word)[1]))
    read = read_groups(observed, own, word, responses.declared) if any(policy in bytes(raw) for raw in listed) else []
    return [child for _, desired in read for child in desired]


def read_patch_targets(observed: Observed, responses: Responses) -> frozenset[Key]:
    """The patched objects that an answer still names, under whichever API group."""
    listed = responses.own.patches if responses.own else ()
    patches = read_patches(listed, observed.definition.patches, observed.kinds, observed.parent.namespace)
    uids = {observed.patched[patch.key][1].uid for patch in patches if patch.key in observed.patched}
    return frozenset(key for key, (_, target) in observed.patched.items() if target.uid in uids)


def read_children(
    observed: Observed,
    group: Group,
    rules: ChildRules,
    cluster: str,
    children: Sequence[Raw],
    place: str,
    is_older: bool = False,
) -> list[DesiredChild]:
    if not children:
        return []
    destination = Destination(
        ownership=observed.ownership,
        rules=rules,
        kinds=observed.kinds,
        cluster=cluster,
        group=group.name,
        after=group.after,
        is_older=is_older,
    )
    desired, group.uninstalled = destination.read(children, place)
    return (
        with_holders_retained(desired, observed.holders)
        if observed.holders or observed.definition.may_hold
        else desired
    )


def silent_groups(observed: Observed, groups: Mapping[str, Group]) -> list[str]:
    """The declared groups whose hook has not answered."""
    return [name for name in observed.definition.groups if name not in groups or not groups[name].answered]


def cluster_obstacle(observed: Observed, cluster: str) -> str | None:
    if cluster == HOME:
        return None
    if cluster not in observed.clusters:
        return f"no RemoteCluster {cluster} matches clusterSelector"
    return None if observed.clusters[cluster].ready else f"cluster {cluster} is unreachable"


def refuse_too_many(observed: Observed, children: int) -> None:
    limit = observed.definition.defaults.limits.children
    if children > limit:
        raise HookError(f"the parent would have {children} children, more than {limit} (--max-children)")


def _children_of(answer: object, place: str) -> tuple[str, Sequence[Raw]]:
    """With the field that held them. A decorator's groups may say `children` or `attachments`."""
    listed, children = getattr(answer, place, None), getattr(answer, "children", None)
    if listed and children and place != "children" and listed != children:
        raise HookError(f"a group has both children and {place}: list all of its objects in one of them")
    return (place, listed) if listed else ("children", children or ())


def _in_order(observed: Observed, response: Response, declared: Mapping[str, Group]) -> list[int]:
    count, limit = len(response.groups) + len(declared), observed.definition.defaults.limits.groups
    if count > limit:
        raise HookError(f"the parent would have {count} groups, more than {limit} (--max-groups)")
    positions: dict[str, int] = {}
    for position, group in enumerate(response.groups):
        check_group_name(group.name, f"groups[{position}]", HookError)
        if positions.setdefault(group.name, position) != position or group.name in declared:
            raise HookError(f"groups[{position}]: two groups are named {group.name}")
    depends_on: dict[str, Sequence[str]] = dict.fromkeys(declared, ())
    depends_on |= {group.name: group.depends_on or () for group in response.groups}
    return [positions[name] for name in dependencies_first(depends_on, HookError) if name in positions]
