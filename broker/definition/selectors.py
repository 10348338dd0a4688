"""Label and annotation selectors. They are matched here and never sent to a server, so their text stays text."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from broker.api.decoding import describe_invalid
from broker.api.rules import AnnotationSelector, LabelSelector
from broker.model import names
from broker.model.errors import DefinitionError
from broker.model.metadata import is_label_value, is_qualified_name


class Requirement(NamedTuple):
    key: str
    wanted: bool  # False turns In into NotIn, and Exists into DoesNotExist
    values: frozenset[str] | None  # None: any value


class Selector(NamedTuple):
    equal: tuple[tuple[str, str], ...] = ()
    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        for key, value in self.equal:
            if labels.get(key) != value:
                return False
        for key, wanted, values in self.requirements:
            if (key in labels if values is None else labels.get(key) in values) != wanted:
                return False
        return True

    @property
    def empty(self) -> bool:
        return not (self.equal or self.requirements)

    def unmet_keys(self, labels: Mapping[str, str]) -> list[str]:
        unmet = [each.key for each in self.requirements if not Selector(requirements=(each,)).matches(labels)]
        return unmet + [key for key, value in self.equal if labels.get(key) != value]

    def both(self, other: "Selector") -> "Selector":
        return Selector(tuple(sorted({*self.equal, *other.equal})), self.requirements + other.requirements)


EVERYTHING = Selector()


def compile_selector(spec: LabelSelector | AnnotationSelector | None, place: str) -> Selector:
    if spec is None:
        return EVERYTHING
    equal = spec.match_labels if isinstance(spec, LabelSelector) else spec.match_annotations
    is_of_labels, requirements = isinstance(spec, LabelSelector), []
    keys = () if is_of_labels else (*(equal or ()), *(item.key for item in spec.match_expressions or ()))
    if unkept := next((key for key in keys if key in names.APPLIED_COPIES), None):
        raise DefinitionError(f"{place}: the broker does not index the annotation {unkept}, so it cannot select by it")
    for position, item in enumerate(spec.match_expressions or ()):
        takes_values = item.operator in ("In", "NotIn")
        if takes_values != bool(item.values):
            need = "needs values" if takes_values else "takes no values"
            raise DefinitionError(f"{place}.matchExpressions[{position}]: {item.operator} {need}")
        is_negative = item.operator in ("NotIn", "DoesNotExist")
        # What no object can have would exclude none.
        if is_negative and not is_qualified_name(item.key if is_of_labels else item.key.lower()):
            raise DefinitionError(f"{place}.matchExpressions[{position}]: the key is not a valid one")
        if is_negative and is_of_labels and not all(map(is_label_value, item.values or ())):
            raise DefinitionError(f"{place}.matchExpressions[{position}]: a value is not a valid label value")
        values = frozenset(item.values) if item.values else None
        requirements.append(Requirement(item.key, not is_negative, values))
    return Selector(tuple(sorted((equal or {}).items())), tuple(requirements))


class _StrictSelector(LabelSelector, forbid_unknown_fields=True):
    """A misspelt field must not turn into a selector for everything."""


def selector_from(value: Any, place: str) -> Selector:
    """Compiles a label selector that was read from a parent's spec."""
    try:
        return compile_selector(msgspec.convert(value, _StrictSelector | None), place)
    except msgspec.ValidationError as error:
        raise DefinitionError(describe_invalid(error, place)) from None


_KEY = r"[A-Za-z0-9][-A-Za-z0-9_./]*"
_TERM = re.compile(
    rf"\s*(?:(?P<absent>!)\s*(?P<bare>{_KEY})|(?P<key>{_KEY})"
    r"(?:\s*(?P<sign>==|=|!=)\s*(?P<value>[-\w.]*)|\s+(?P<set>in|notin)\s*\((?P<values>[-\w.,\s]*)\))?)\s*(?:,|$)"
)


def parse_selector(text: str, place: str) -> Selector:
    """Parses a label selector in kubectl's notation, such as `tier=prod,team in (a,b),!legacy`."""
    requirements = []
    position = 0
    while position < len(text.rstrip()):
        term = _TERM.match(text, position)
        if term is None:
            raise DefinitionError(f"{place}: {text[position:][:60]!r} is not a label selector")
        listed = term["value"] if term["sign"] else term["values"]
        values = None if listed is None else frozenset(value.strip() for value in listed.split(","))
        negated = term["absent"] or term["sign"] == "!=" or term["set"] == "notin"
        requirements.append(Requirement(term["key"] or term["bare"], not negated, values))
        position = term.end()
    return Selector((), tuple(requirements))
