"""A hook's request, assembled from stored bytes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Raw

from broker.api import protocol
from broker.definition.hooks import Hook
from broker.definition.related import Dialect
from broker.model.keys import HOME, full_name
from broker.model.stored import Stored, raw_bodies
from broker.reconcile.observed import Match, Observed, Phase
from broker.util.jsontext import Json, decode, encode, union

_ByType = dict[str, dict[str, Raw]]


class Vocabulary(NamedTuple):
    """The field names and types of one controller kind's requests and answers."""

    parent: str
    children: str
    answer: type[protocol.Feedback]
    group_answer: type[protocol.GroupAnswer] = protocol.GroupAnswer


class ParentView(NamedTuple):
    """The parent as one call shows it: as it is now, or as an older revision had it."""

    parent: Raw | Json
    related: Sequence[Match]
    groups: Mapping[str, Json]  # the reports of the declared ones
    apply_errors: Sequence[Json]


class HookRequest(NamedTuple):
    hook: Hook
    body: Json
    answer: type[protocol.Feedback]
    keeps_only: bool = False  # the answer's children stay as they are, and are neither created nor updated


def sync_request(observed: Observed, words: Vocabulary, hook: Hook, view: ParentView, group: str = "") -> Json:
    """For the parent's own hook, or for that of a declared group."""
    definition, bare = observed.definition, bare_namespace(observed, hook)
    request: Json = {
        words.parent: view.parent,
        words.children: children_by_type(observed, group, definition.groups[group].cluster if group else HOME, bare),
        "related": _related_by_type(view.related, HOME, bare),
        "finalizing": observed.phase is Phase.FINALIZING,
    }
    if definition.groups and not group:
        request["groups"] = view.groups
    if definition.send_apply_errors:
        request["applyErrors"] = view.apply_errors
    if definition.clusters is not None or observed.clusters:
        request["clusters"] = {}
        for name, cluster in observed.clusters.items():
            entry = request["clusters"][name] = {"labels": cluster.labels, "ready": cluster.ready}
            if cluster.ready:
                entry[words.children] = children_by_type(observed, group, name, "")
                entry["related"] = _related_by_type(view.related, name, "")
    return request


def bare_namespace(observed: Observed, hook: Hook) -> str:
    """The namespace whose objects are keyed by their name alone."""
    return observed.parent.namespace if hook.version == "v1" else ""


def children_by_type(observed: Observed, group: str, cluster: str, bare: str) -> _ByType:
    declared = observed.definition.groups
    rules = declared[group].children if group else observed.definition.children
    by_type: _ByType = {}
    by_ref: dict[object, dict[str, Raw]] = {}
    for ref in rules:
        if watched := observed.kinds.get(ref.at(cluster)):
            by_type[watched.resource.type_key] = by_ref[watched.resource.ref] = {}
    for key, (_, stored) in observed.children.items():
        if key.ref in by_ref and (not declared or group == (stored.group if stored.group in declared else "")):
            by_ref[key.ref][_key(stored, bare)] = stored.raw()
    return by_type


def _related_by_type(matches: Iterable[Match], cluster: str, bare: str) -> _ByType:
    by_type: _ByType = {}
    for rule, resource, objects, _ in matches:
        if resource.ref.cluster != cluster:
            continue
        if bare and rule.dialect is Dialect.CUSTOMIZE_V2:  # Metacontroller's v1 hooks see no other namespace
            objects = [stored for stored in objects if stored.namespace in ("", bare)]
        sent, lens = by_type.setdefault(resource.type_key, {}), rule.lens
        if lens is None:  # thousands of them, perhaps, for every call
            keys = [item.name if item.namespace == bare else _key(item, bare) for item in objects]
            sent.update(zip(keys, raw_bodies(objects), strict=True))
            continue
        for stored in objects:
            view, key = lens.view(stored), _key(stored, bare)
            if view is None or view.projection is None:
                sent[key] = stored.raw()
            elif key in sent:
                sent[key] = Raw(encode(union(decode(sent[key]), decode(view.projection))))
            else:
                sent[key] = Raw(view.projection)
    return by_type


def _key(stored: Stored, bare: str) -> str:
    return stored.name if stored.namespace == bare else full_name(stored.namespace, stored.name)
