"""Children that keep a deleted volume from going. They cannot wait for it to be gone, whatever the groups' order."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from broker.model.keys import Key, Resource
from broker.model.stored import Stored
from broker.plan.children import LiveObjects
from broker.plan.ownership import claimants
from broker.util.jsontext import dig

# What a custom resource mounts cannot be read from it. After this long, longer than Pods usually take to stop, any
# plain one in the claim's namespace is taken for the user.
STUCK_SECONDS = 45

_CLAIM_IN_USE = "kubernetes.io/pvc-protection"
_VOLUME_IN_USE = "kubernetes.io/pv-protection"
_WORKLOADS = frozenset({
    ("", "pods"), ("", "replicationcontrollers"), ("batch", "jobs"), ("batch", "cronjobs"),
    ("apps", "deployments"), ("apps", "replicasets"), ("apps", "statefulsets"), ("apps", "daemonsets"),
})  # fmt: skip


def protected_volumes(children: LiveObjects) -> list[tuple[Key, Stored]]:
    """The deleted claims and volumes that Kubernetes keeps while they are in use."""
    return [
        (key, stored)
        for key, (_, stored) in children.items()
        if stored.deleting and not {_CLAIM_IN_USE, _VOLUME_IN_USE}.isdisjoint(stored.finalizers)
    ]


def kind_may_mount(resource: Resource) -> bool:
    return resource.namespaced and (not resource.ref.built_in or resource.ref.group_resource in _WORKLOADS)


def may_mount(child: Stored) -> bool:
    body = child.body or b""
    return b'"claimName"' in body or b'"volumeClaimTemplates"' in body


def users_of_deleted_volumes(
    children: LiveObjects, nested: Sequence[tuple[Key, Stored]], due: Iterable[Key]
) -> LiveObjects:
    """The children that keep those which are `due` from going, however indirectly.

    `nested` are the deleted claims that belong to the children, and are no children themselves.
    """
    volumes = dict([*protected_volumes(children), *nested])
    users: dict[Key, tuple[Resource, Stored]] = {}
    awaited = {children[key][1].uid for key in due} if volumes else set()
    while found := [place for place, volume in volumes.items() if awaited & {volume.uid, *claimants(volume)}]:
        for place in found:
            users |= _users(children, place, volumes.pop(place))
        awaited = {stored.uid for _, stored in users.values()}
    return users


def kept_by_groups(children: LiveObjects, nested: Sequence[tuple[Key, Stored]], groups: Container[str]) -> list[Key]:
    """The deleted children outside these groups that cannot go before one of their members has."""
    deleted = (key for key, (_, stored) in children.items() if stored.deleting and stored.group not in groups)
    return [
        key
        for key in (deleted if nested or protected_volumes(children) else ())
        if any(user.group in groups for _, user in users_of_deleted_volumes(children, nested, [key]).values())
    ]


def waits_for_parent(place: Key, volume: Stored, resource: Resource, parent: Stored) -> bool:
    """Whether the parent is a workload that mounts this claim, or a claim that is bound to this volume."""
    key = Key(resource.ref, parent.namespace, parent.name)
    return resource.ref.built_in and bool(_users({key: (resource, parent)}, place, volume))


def kept_by_parent(children: LiveObjects, resource: Resource, parent: Stored) -> list[Key]:
    """The deleted claims and volumes that cannot go before the parent has."""
    volumes = dict(protected_volumes(children))
    kept = {key: children[key] for key, volume in volumes.items() if waits_for_parent(key, volume, resource, parent)}
    return [key for key, volume in volumes.items() if key in kept or _users(kept, key, volume)]


def users_of_claims(children: LiveObjects, claims: Iterable[tuple[Key, Stored]]) -> LiveObjects:
    return {key: user for place, claim in claims for key, user in _users(children, place, claim).items()}


def _users(children: LiveObjects, place: Key, volume: Stored) -> LiveObjects:
    return {
        key: (resource, stored)
        for key, (resource, stored) in children.items()
        if place.ref.cluster == key.ref.cluster
        and place.namespace in ("", key.namespace)
        # A nested claim is usually stuck for its owner's own Pods, so nothing is guessed from that.
        and (_uses(resource, stored, volume) or (place in children and _may_use(resource, stored, volume)))
    }


def _uses(resource: Resource, user: Stored, volume: Stored) -> bool:
    content = user.decoded()
    if resource.ref.built_in:  # a ConfigMap's key or a label mounts nothing, whatever it is called
        content = {"spec": content.get("spec")}
    if _VOLUME_IN_USE in volume.finalizers:
        bound_to = dig(volume.decoded(), "spec", "claimRef", "uid")
        return bound_to == user.uid or volume.name in _values(content, "volumeName")
    templates = dig(content, "spec", "volumeClaimTemplates")
    for template in templates if isinstance(templates, list) else ():
        if re.fullmatch(re.escape(f"{dig(template, 'metadata', 'name')}-{user.name}-") + "[0-9]+", volume.name):
            return True
    return volume.name in _values(content, "claimName")


def _may_use(resource: Resource, user: Stored, volume: Stored) -> bool:
    """A guess, which must not take a group out of its order."""
    return not (resource.ref.built_in or user.group or _VOLUME_IN_USE in volume.finalizers) and _is_stuck(volume)


def _is_stuck(volume: Stored) -> bool:
    deleted = datetime.fromisoformat(volume.decoded()["metadata"]["deletionTimestamp"])
    return (datetime.now(UTC) - deleted).total_seconds() > STUCK_SECONDS


def _values(content: Any, field: str) -> Iterator[Any]:
    """Every value of a field of that name, at any depth."""
    if isinstance(content, dict) and field in content:
        yield content[field]
    if isinstance(content, dict | list):
        for inner in content.values() if isinstance(content, dict) else content:
            yield from _values(inner, field)
