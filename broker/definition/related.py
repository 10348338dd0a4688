"""Related rules: checked once, then resolved for each parent into a selection within the allowed namespaces."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from sys import intern
from typing import Any, NamedTuple

from msgspec import UNSET

from broker.api import rules
from broker.definition.expressions import Expression
from broker.definition.lenses import Lens, lens
from broker.definition.resources import resource_ref
from broker.definition.selections import Selection
from broker.definition.selectors import Selector, compile_selector, selector_from
from broker.model.errors import DefinitionError, ParentError
from broker.model.keys import Resource, ResourceRef


class Dialect(Enum):
    """The hook and protocol version that a rule came from, which decide the defaults of its omitted fields."""

    CUSTOMIZE_V1 = ("customize", "v1")
    CUSTOMIZE_V2 = ("customize", "v2")
    RELATED_V1 = ("related", "v1")
    RELATED_V2 = ("related", "v2")


class Resolved(NamedTuple):
    selection: Selection
    namespaces: Selector | None = None  # when set, the selection holds in each Namespace that matches


@dataclass(frozen=True, slots=True)
class RelatedRule:
    place: str
    dialect: Dialect
    ref: ResourceRef
    names: frozenset[str] | None
    namespace: str
    namespace_selector: Selector | None
    labels: Selector
    annotations: Selector
    names_from: Expression | None
    namespace_from: Expression | None
    labels_from: Expression | None
    cluster_scope: bool
    lens: Lens | None
    follow: tuple["RelatedRule", ...]

    @property
    def expressions(self) -> list[Expression]:
        return [item for item in (self.names_from, self.namespace_from, self.labels_from) if item]

    @property
    def size(self) -> int:
        return 1 + sum(rule.size for rule in self.follow)

    def resolve(
        self,
        resource: Resource,
        parent_namespace: str,
        evaluate: Callable[[Expression], Any],
        source_namespace: str | None = None,
    ) -> Resolved | None:
        """What the rule selects for one parent, if anything. Only `follow` rules have a `source_namespace`."""
        names, labels = self.names, self.labels
        if self.names_from:
            names = _names(evaluate(self.names_from), self.names_from.place)
            if not names:
                return None
        if self.labels_from:
            value = evaluate(self.labels_from)
            given = selector_from(None if value in ("", []) else value, self.labels_from.place)
            if given.empty:
                return None
            labels = labels.both(given)
        namespace: str | None = ""
        if resource.namespaced:
            namespace = self._namespace(parent_namespace, evaluate, source_namespace)
        elif self.namespace_selector is not None:
            raise DefinitionError(f"{self.place}: {resource.kind} is cluster-scoped and takes no namespaceSelector")
        if namespace is None:
            return None
        selection = Selection(resource.ref, namespace, names, labels, self.annotations, lens=self.lens)
        return Resolved(selection, self.namespace_selector)

    def _namespace(
        self, parent_namespace: str, evaluate: Callable[[Expression], Any], source: str | None
    ) -> str | None:
        confined = bool(parent_namespace) and not self.cluster_scope
        if self.namespace_from:
            given = evaluate(self.namespace_from)
            if given is None or given == "":
                return None
            if not isinstance(given, str):
                raise ParentError(f"{self.namespace_from.place} must give a namespace, not {type(given).__name__}")
            if confined and given != parent_namespace:
                raise ParentError(
                    f"{self.namespace_from.place} leads outside the parent's namespace, which needs scope: Cluster"
                )
            return given
        if self.namespace or self.namespace_selector is not None:
            if confined and self.dialect.value[1] == "v1" and self.namespace != parent_namespace:
                asked = f"namespace {self.namespace[:63]}" if self.namespace else "a namespaceSelector"
                raise DefinitionError(f"{self.place}: on v1 a namespaced parent cannot use {asked}; use version v2")
            return self.namespace
        if source is not None:
            if not (source or parent_namespace):
                raise DefinitionError(f"{self.place} needs a namespace: neither its source nor the parent has one")
            return source or parent_namespace
        return parent_namespace if confined and self.dialect is not Dialect.CUSTOMIZE_V2 else ""


def _names(value: Any, place: str) -> frozenset[str]:
    listed = value if isinstance(value, list) else [value]
    if not all(item is None or isinstance(item, str) for item in listed):
        raise ParentError(f"{place} must give a name or a list of names")
    return frozenset(item for item in listed if item)


def compile_related(
    specs: list[rules.RelatedRule] | None, dialect: Dialect, place: str, cluster: str = "", depth: int = 0
) -> tuple[RelatedRule, ...]:
    if specs and depth > rules.MAX_FOLLOW_DEPTH:
        raise DefinitionError(f"{place}: follow goes at most {rules.MAX_FOLLOW_DEPTH} deep")
    return tuple(
        _compile_rule(spec, dialect, f"{place}[{position}]", spec.cluster or cluster, depth)
        for position, spec in enumerate(specs or ())
    )


def _compile_rule(spec: rules.RelatedRule, dialect: Dialect, place: str, cluster: str, depth: int) -> RelatedRule:
    def expression(text: str | None, field: str) -> Expression | None:
        variables = ("parent", "source") if depth else ("parent",)
        return Expression(text, f"{place}.{field}", *variables) if text else None

    unlisted = spec.names is UNSET or (not spec.names and dialect.value[0] == "customize")
    names = None if unlisted else frozenset(spec.names or ())
    labels = compile_selector(spec.label_selector, f"{place}.labelSelector")
    selects_namespaces = spec.namespace_selector is not None
    if names and (spec.label_selector is not None or selects_namespaces):
        raise DefinitionError(f"{place}: names excludes labelSelector and namespaceSelector")
    if names is not None and spec.names_from:
        raise DefinitionError(f"{place}: set only one of names and namesFrom")
    if bool(spec.namespace) + bool(spec.namespace_from) + selects_namespaces > 1:
        raise DefinitionError(f"{place}: set only one of namespace, namespaceFrom and namespaceSelector")
    if any("" in path.split(".") for path in spec.fields or ()):
        raise DefinitionError(f"{place}.fields: each must be a dotted path, such as status.phase")
    if spec.wake_on:
        Expression(spec.wake_on, f"{place}.wakeOn", "object")  # only here can the error name its place
    follow = compile_related(spec.follow, dialect, f"{place}.follow", cluster, depth + 1)
    follow_expressions = tuple(item.text for rule in follow for item in rule.expressions)
    return RelatedRule(
        place=intern(place),
        dialect=dialect,
        ref=resource_ref(spec, place).at(cluster),
        names=names,
        namespace=spec.namespace or "",
        namespace_selector=(
            compile_selector(spec.namespace_selector, f"{place}.namespaceSelector") if selects_namespaces else None
        ),
        labels=labels,
        annotations=compile_selector(spec.annotation_selector, f"{place}.annotationSelector"),
        names_from=expression(spec.names_from, "namesFrom"),
        namespace_from=expression(spec.namespace_from, "namespaceFrom"),
        labels_from=expression(spec.label_selector_from, "labelSelectorFrom"),
        cluster_scope=spec.scope == "Cluster",
        lens=lens(tuple(spec.fields or ()), spec.wake_on, follow_expressions) if spec.fields or spec.wake_on else None,
        follow=follow,
    )
