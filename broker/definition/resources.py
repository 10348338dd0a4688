"""The compiled rules for parents, children and patch targets."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import msgspec

from broker.api import rules
from broker.definition.expressions import Expression
from broker.definition.selectors import EVERYTHING, Selector, compile_selector
from broker.model import names
from broker.model.errors import DefinitionError
from broker.model.keys import ResourceRef
from broker.model.stored import Stored
from broker.util.jsontext import Json, dig

_LABEL = "[a-z0-9][-a-z0-9]{0,62}"
_API_VERSION = re.compile(rf"({_LABEL}(\.{_LABEL}){{0,20}}/)?{_LABEL}")
_PLURAL = re.compile(_LABEL)
_PATH = re.compile(r"\w[-\w/:]*(\.[-\w/:]+)*")
_LONGEST_PATH = 500

_shared_ref = lru_cache(maxsize=256)(ResourceRef)  # each parent keeps the rules that its related hook gave


def resource_ref(spec: rules.ResourceRule, place: str) -> ResourceRef:
    if not _API_VERSION.fullmatch(spec.api_version):
        raise DefinitionError(f"{place}.apiVersion: {spec.api_version[:80]!r} is not like v1 or apps/v1")
    if not _PLURAL.fullmatch(spec.resource):
        raise DefinitionError(f"{place}.resource: {spec.resource[:80]!r} is not a lowercase plural, such as pods")
    return _shared_ref(spec.api_version, spec.resource)


class ParentRule(NamedTuple):
    ref: ResourceRef
    labels: Selector
    annotations: Selector
    ignore_status: bool
    former: bool = False  # taken out of the controller, while some such objects may still hold its finalizers
    other_versions: tuple["ParentRule", ...] = ()  # the rules for the same objects under other versions

    def selects(self, stored: Stored) -> bool:
        return (
            not self.former
            and (self.labels is EVERYTHING or self.labels.matches(stored.labels))
            and (self.annotations is EVERYTHING or self.annotations.matches(stored.annotations))
        ) or any(rule.selects(stored) for rule in self.other_versions)


def by_resource(parents: Iterable[ParentRule]) -> dict[ResourceRef, ParentRule]:
    """Of two rules for one version the last counts. An object that any version's rule selects is selected under all."""
    last = {rule.ref: rule for rule in parents}

    def others(ref: ResourceRef) -> tuple[ParentRule, ...]:
        return tuple(
            rule for other, rule in last.items() if other != ref and other.group_resource == ref.group_resource
        )

    return {ref: rule._replace(other_versions=others(ref)) for ref, rule in last.items()}


def former_parent(ref: ResourceRef) -> ParentRule:
    return ParentRule(ref, EVERYTHING, EVERYTHING, ignore_status=True, former=True)


def compile_parent(spec: rules.SelectedParents, place: str) -> ParentRule:
    annotations = spec.annotation_selector if isinstance(spec, rules.DecoratorTargets) else None
    return ParentRule(
        resource_ref(spec, place),
        compile_selector(spec.label_selector, f"{place}.labelSelector"),
        compile_selector(annotations, f"{place}.annotationSelector"),
        spec.ignore_status_changes,
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class ChildRule:
    ref: ResourceRef
    method: str | None = None  # OnDelete, InPlace or Recreate
    recreates_immutable: bool = False  # InPlaceOrRecreate
    rolling: bool = False
    ignored: tuple[str, ...] = ()
    status_checks: tuple[rules.ConditionCheck, ...] = ()
    ignore_status: bool = False
    optional: bool = False
    adopt: Selector | None = None
    retain: bool = False
    cluster_scope: bool = False
    ready_when: Expression | None = None

    def method_in(self, group: str) -> str:
        return self.method or ("InPlace" if group else "OnDelete")


ChildRules = dict[ResourceRef, ChildRule]


def compile_children(specs: Sequence[rules.ChildRule], place: str, *, may_roll: bool) -> ChildRules:
    """Of two rules for one kind the last counts, but it ends no protection."""
    compiled: ChildRules = {}
    for position, spec in enumerate(specs):
        rule = _compile_child(spec, f"{place}[{position}]", may_roll)
        earlier = compiled.get(rule.ref)
        compiled[rule.ref] = _retaining(rule) if earlier and earlier.retain else rule
    return compiled


def _retaining(rule: ChildRule) -> ChildRule:
    """A retained child is never recreated."""
    if rule.method == "Recreate":
        rule = replace(rule, method="OnDelete", rolling=False)
    return replace(rule, retain=True, recreates_immutable=False)


def _compile_child(spec: rules.ChildRule, place: str, may_roll: bool) -> ChildRule:
    strategy = spec.update_strategy or rules.UpdateStrategy()
    method = strategy.method.removeprefix("Rolling") if strategy.method else None
    if spec.deletion_policy == "Retain" and method in ("Recreate", "InPlaceOrRecreate"):
        raise DefinitionError(f"{place}: deletionPolicy Retain cannot go with a recreating method")
    adopt = spec.adopt_selector
    return ChildRule(
        ref=resource_ref(spec, place),
        method=method and method.removesuffix("OrRecreate"),
        recreates_immutable=method == "InPlaceOrRecreate",
        ignored=tuple(
            _ignorable(path, f"{place}.ignoreFields[{position}]")
            for position, path in enumerate(spec.ignore_fields or ())
        ),
        rolling=may_roll and method != strategy.method,
        status_checks=tuple((strategy.status_checks and strategy.status_checks.conditions) or ()),
        ignore_status=spec.ignore_status_changes,
        optional=spec.optional,
        adopt=None if adopt is None else compile_selector(adopt, f"{place}.adoptSelector"),
        retain=spec.deletion_policy == "Retain",
        cluster_scope=spec.scope == "Cluster",
        ready_when=Expression(spec.ready_when, f"{place}.readyWhen", "object") if spec.ready_when else None,
    )


def _ignorable(path: str, place: str) -> str:
    if len(path) > _LONGEST_PATH or not _PATH.fullmatch(path):
        raise DefinitionError(f"{place}: {path[:80]!r} is not a dotted path, such as spec.replicas")
    first, *rest = path.split(".", 2)
    if first == "metadata" and len(rest) == 2 and rest[0] in ("labels", "annotations"):
        is_ours = rest[1].startswith(names.OURS) or rest[1] == names.CONTROLLER_UID or names.is_reserved(rest[1])
    else:
        is_ours = first in ("apiVersion", "kind", "metadata") and rest != ["finalizers"]
    if is_ours:
        raise DefinitionError(f"{place}: {path[:80]!r} would ignore a child's identity or the broker's marks")
    return path


class PatchRule(NamedTuple):
    ref: ResourceRef
    cluster_scope: bool
    force: bool


def compile_patch(spec: rules.PatchRule, place: str) -> PatchRule:
    return PatchRule(resource_ref(spec, place), spec.scope == "Cluster", spec.force)


def declared_parents(controller: Json) -> list[ResourceRef]:
    """The parent resources in a controller's raw spec. A controller that does not compile has parents too."""
    return _valid_refs(dig(controller, "spec", "resources") or [dig(controller, "spec", "parentResource")])


def recorded_parents(controller: Json) -> list[ResourceRef]:
    return _valid_refs(dig(controller, "status", "parentResources") or ())


def _valid_refs(listed: Iterable[object]) -> list[ResourceRef]:
    refs = []
    for rule in listed:
        with suppress(msgspec.ValidationError, DefinitionError):
            refs.append(resource_ref(msgspec.convert(rule, rules.ResourceRule), "spec"))
    return refs
