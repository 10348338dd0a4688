"""From a controller object to its Definition."""

from collections import Counter
from typing import Any

import msgspec

from broker.api import controllers
from broker.api.decoding import describe_invalid, unknown_fields
from broker.definition.admission import ROLES, Admission, check_admission
from broker.definition.controller import ControllerName, Deadline, DeclaredGroup, Defaults, Definition, Pacing, Quota
from broker.definition.dependencies import check_group_name, dependencies_first
from broker.definition.durations import parse_duration
from broker.definition.expressions import Expression
from broker.definition.hooks import compile_hook
from broker.definition.related import Dialect, compile_related
from broker.definition.resources import (
    ChildRules,
    ParentRule,
    by_resource,
    compile_children,
    compile_parent,
    compile_patch,
    resource_ref,
)
from broker.definition.selectors import compile_selector
from broker.model.errors import DefinitionError
from broker.util.jsontext import Json, encode, without_nulls

_SPECS: dict[str, Any] = {
    "CompositeController": controllers.CompositeSpec,
    "DecoratorController": controllers.DecoratorSpec,
    "MapController": controllers.MapSpec,
}
_ROLES = ("sync", "finalize", "customize", "related", "map", "tombstone", *ROLES)
_LONGEST_FINALIZING_NAME = 43


def compile_controller(controller: Json, defaults: Defaults) -> Definition:
    name = ControllerName(controller["kind"], controller["metadata"]["name"])
    try:
        spec = msgspec.convert(without_nulls(controller.get("spec")), _SPECS[name.kind])
    except msgspec.ValidationError as error:
        raise DefinitionError(describe_invalid(error, "spec")) from None
    if isinstance(spec, controllers.CompositeSpec):
        definition = _composite(name, spec, defaults)
    elif isinstance(spec, controllers.DecoratorSpec):
        definition = _decorator(name, spec, defaults)
    else:
        definition = _map(name, spec, defaults)
    _refuse_two_versions(definition)
    return definition


def unknown_spec_field(controller: Json) -> str | None:
    """The first unknown field in a controller that no API server has validated. Compiling reports other errors."""
    spec = without_nulls(controller.get("spec"))
    try:
        read = msgspec.convert(spec, _SPECS[controller["kind"]])
    except msgspec.ValidationError:
        return None
    return next(unknown_fields(msgspec.Raw(encode(spec)), read, "spec."), None)


def _composite(name: ControllerName, spec: controllers.CompositeSpec, defaults: Defaults) -> Definition:
    parents = [compile_parent(spec.parent_resource, "spec.parentResource")]
    children = compile_children(spec.child_resources, "spec.childResources", may_roll=True)
    definition = _with_extensions(_common(name, spec, defaults, parents, children), spec)
    history = spec.parent_resource.revision_history
    definition.revision_paths = tuple(tuple(path.split(".")) for path in (history and history.field_paths) or ["spec"])
    definition.generate_selector = spec.generate_selector
    return _with_conditions(definition, spec)


def _decorator(name: ControllerName, spec: controllers.DecoratorSpec, defaults: Defaults) -> Definition:
    parents = [compile_parent(rule, f"spec.resources[{position}]") for position, rule in enumerate(spec.resources)]
    children = compile_children(spec.attachments, "spec.attachments", may_roll=False)
    return _with_extensions(_common(name, spec, defaults, parents, children), spec)


def _map(name: ControllerName, spec: controllers.MapSpec, defaults: Defaults) -> Definition:
    parents = [compile_parent(spec.parent_resource, "spec.parentResource")]
    outputs = compile_children(spec.output_resources, "spec.outputResources", may_roll=False)
    definition = _common(name, spec, defaults, parents, outputs)
    inputs = (
        resource_ref(rule, f"spec.inputResources[{position}]") for position, rule in enumerate(spec.input_resources)
    )
    definition.inputs = tuple(dict.fromkeys(inputs))
    return _with_conditions(definition, spec)


def _with_conditions(definition: Definition, spec: controllers.CompositeSpec | controllers.MapSpec) -> Definition:
    definition.standard_conditions = spec.standard_conditions
    if spec.standard_conditions and any(ref.built_in for ref in definition.parents):
        raise DefinitionError("spec.standardConditions needs a custom resource as its parent")
    if spec.progress_deadline is not None:
        seconds = parse_duration(spec.progress_deadline, "spec.progressDeadline")
        if seconds <= 0 or not spec.standard_conditions:
            raise DefinitionError("spec.progressDeadline must be positive, and needs spec.standardConditions")
        definition.progress_deadline = Deadline(seconds, spec.progress_deadline)
    return definition


def _common(
    name: ControllerName,
    spec: controllers.CompositeSpec | controllers.DecoratorSpec | controllers.MapSpec,
    defaults: Defaults,
    parents: list[ParentRule],
    children: ChildRules,
) -> Definition:
    hooks = {
        role: compile_hook(hook, role, f"spec.hooks.{role}", spec.endpoint_configs)
        for role in _ROLES
        if (hook := getattr(spec.hooks, role, None))
    }
    if "finalize" in hooks and len(name.name) > _LONGEST_FINALIZING_NAME:
        raise DefinitionError(f"with a finalize hook, the name has at most {_LONGEST_FINALIZING_NAME} characters")
    period, limit, account = spec.resync_period_seconds, spec.delete_limit, spec.service_account_ref
    return Definition(
        id=name,
        defaults=defaults,
        parents=by_resource(parents),
        children=children,
        hooks=hooks,
        server_side=(spec.apply_strategy or defaults.apply_strategy) == "server-side-apply",
        resync_period=None if period is None else max(period, 1),
        pacing=_pacing(spec.sync_policy),
        delete_limit=_quota(limit.objects, limit.per, "spec.deleteLimit") if limit else None,
        service_account=(account.namespace, account.name) if account else None,
    )


def _pacing(policy: controllers.SyncPolicy) -> Pacing:
    rate = policy.rate_limit
    return Pacing(
        debounce=max(parse_duration(policy.debounce or "0", "spec.syncPolicy.debounce"), 0),
        min_interval=max(parse_duration(policy.min_interval or "0", "spec.syncPolicy.minInterval"), 0),
        rate_limit=_quota(rate.calls, rate.per, "spec.syncPolicy.rateLimit") if rate else None,
        max_concurrency=policy.max_concurrency,
    )


def _quota(most: int, per: str, place: str) -> Quota:
    seconds = parse_duration(per, f"{place}.per")
    if seconds <= 0:
        raise DefinitionError(f"{place}.per must be positive")
    return Quota(most, seconds)


def _with_extensions(definition: Definition, spec: controllers.ParentSpec) -> Definition:
    if {"customize", "related"} <= definition.hooks.keys():
        raise DefinitionError("spec.hooks: set only one of customize and related")
    if not (spec.groups or definition.hooks.keys() & {"sync", "finalize", "mutate", "validate"}):
        raise DefinitionError("set spec.hooks.sync, spec.hooks.finalize or spec.groups, or else mutate or validate")
    if spec.admission.dry_run_sync and not (spec.groups or "sync" in definition.hooks):
        raise DefinitionError("spec.admission.dryRunSync needs spec.hooks.sync or spec.groups")
    definition.admission = Admission(spec.admission.failure_policy == "Ignore", spec.admission.dry_run_sync)
    check_admission(definition.admission, definition.id.name, definition.hooks, definition.parents)
    definition.related = compile_related(spec.related_resources, Dialect.RELATED_V2, "spec.relatedResources")
    definition.patches = tuple(
        compile_patch(rule, f"spec.patchResources[{position}]") for position, rule in enumerate(spec.patch_resources)
    )
    if spec.cluster_selector is not None:
        definition.clusters = compile_selector(spec.cluster_selector, "spec.clusterSelector")
    definition.send_apply_errors = spec.send_apply_errors
    definition.groups = _groups(definition, spec)
    _refuse_too_many(definition)
    return definition


def _refuse_too_many(definition: Definition) -> None:
    limits, groups = definition.defaults.limits, definition.groups.values()
    if len(groups) > limits.groups:
        raise DefinitionError(f"spec.groups has more than {limits.groups} groups (--max-groups)")
    rules = [*definition.related, *(rule for group in groups for rule in group.related)]
    if sum(rule.size for rule in rules) > limits.related_rules:
        raise DefinitionError(f"spec has more than {limits.related_rules} related rules (--max-related-rules)")


def _groups(definition: Definition, spec: controllers.ParentSpec) -> dict[str, DeclaredGroup]:
    groups: dict[str, DeclaredGroup] = {}
    for position, group in enumerate(spec.groups):
        place = f"spec.groups[{position}]"
        check_group_name(group.name, place, DefinitionError)
        if group.name in groups:
            raise DefinitionError(f"{place}: two groups are named {group.name}")
        if group.cluster and definition.clusters is None:
            raise DefinitionError(f"{place}.cluster needs spec.clusterSelector")
        condition = group.enabled_when
        own_children = compile_children(group.child_resources, f"{place}.childResources", may_roll=False)
        groups[group.name] = DeclaredGroup(
            name=group.name,
            hook=compile_hook(
                group.hook, "group", f"{place}.hook", spec.endpoint_configs, f"hook of group {group.name}"
            ),
            enabled_when=Expression(condition, f"{place}.enabledWhen", "parent") if condition else None,
            depends_on=tuple(group.depends_on),
            # A declared group has no revisions, so it inherits no child rule with a rolling update method.
            children={ref: rule for ref, rule in definition.children.items() if not rule.rolling} | own_children,
            related=compile_related(group.related_resources, Dialect.RELATED_V2, f"{place}.relatedResources"),
            cluster=group.cluster or "",
        )
    order = dependencies_first({name: group.depends_on for name, group in groups.items()}, DefinitionError)
    return {name: groups[name] for name in order}


def _refuse_two_versions(definition: Definition) -> None:
    """Under two versions an object would be seen twice, and deleted under the one that the hook does not use."""
    for refs in (definition.all_children, definition.inputs, {rule.ref for rule in definition.patches}):
        for (group, plural), count in Counter((ref.group, ref.plural) for ref in refs).items():
            if count > 1:
                raise DefinitionError(f"{plural}.{group} is declared under more than one version")
