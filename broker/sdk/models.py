"""The base of specs and statuses, and the annotations that shape their CRD."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler, Secret, SecretBytes, SecretStr
from pydantic.alias_generators import to_camel
from pydantic_core import to_jsonable_python

from broker.plan.list_items import by_likeness
from broker.util.jsontext import Json, canonical, dig

COLUMN_KEYWORD = "x-hookbroker-column"
SECRET_MASK = "*" * 10


class Model(BaseModel):
    """Its fields are snake_case in Python and camelCase in Kubernetes. A field's docstring is its description."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        validate_assignment=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,  # it may be a Secret's
        defer_build=True,
    )


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get`. In `Annotated` it shows that field, and needs no `path` or `type`."""

    name: str
    path: str = ""
    type: str = "string"

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Json:
        return {**handler(schema), COLUMN_KEYWORD: self.name}


@dataclass(frozen=True)
class Check:
    """In `Annotated`: a CEL rule over `self`, and `oldSelf` on updates, that the API server enforces."""

    rule: str
    message: str

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Json:
        described = handler(schema)
        rules = [*described.get("x-kubernetes-validations", ()), {"rule": self.rule, "message": self.message}]
        return {**described, "x-kubernetes-validations": rules}


def dump(value: Any) -> Any:
    """A model as Kubernetes spells it, without its nulls. Anything else is returned as it is."""
    if not isinstance(value, BaseModel):
        return value
    return revealed(value.model_dump(mode="json", by_alias=True, exclude_none=True), value)


def revealed(dumped: Any, source: Any) -> Any:
    """Pydantic dumps its secret types as asterisks, which would be stored in place of the value."""
    if SECRET_MASK not in str(dumped):
        return dumped
    if isinstance(source, SecretStr | SecretBytes | Secret):
        return to_jsonable_python(source.get_secret_value())
    if isinstance(source, BaseModel):
        return revealed(dumped, source.model_dump(by_alias=True, exclude_none=True))
    if is_dataclass(source):
        return revealed(dumped, {field.name: getattr(source, field.name) for field in fields(source)})
    if isinstance(dumped, dict) and isinstance(source, dict):
        by_key = dict(zip(to_jsonable_python(dict.fromkeys(source)), source.values(), strict=False))
        return {key: revealed(item, by_key.get(key)) for key, item in dumped.items()}
    if isinstance(dumped, list) and isinstance(source, Collection) and len(dumped) == len(source):
        return list(map(revealed, dumped, source))
    return dumped


def with_changes(raw: Any, before: Any, after: Any) -> Any:
    """`raw` with what differs between two dumps of its model, so that fields which the model lacks stay."""
    if isinstance(raw, list) and isinstance(before, list) and isinstance(after, list) and before != after:
        sources = by_likeness(raw, before)  # a set or a validator may have reordered or dropped items
        origins = {index: origin for index, origin in _origins(before, after).items() if origin in sources}
        return [
            with_changes(sources[origins[index]], before[origins[index]], item)
            if index in origins and isinstance(item, dict | list)
            else item
            for index, item in enumerate(after)
        ]
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return raw if before == after else after
    result = dict(raw) if isinstance(raw, dict) else {}
    for key in before.keys() - after.keys():
        result.pop(key, None)
    for key, value in after.items():
        if key not in before or before[key] != value:
            result[key] = with_changes(result.get(key), before.get(key), value)
    return result


def _origins(before: list[Any], after: list[Any]) -> dict[int, int]:
    """Where each item was before the list was edited, going by its name, its content or else its position."""
    places = _uniquely_named(before)
    origins = {index: places[name] for name, index in _uniquely_named(after).items() if name in places}
    identities: list[Callable[[int, Any], Hashable]] = [
        lambda index, item: (index, canonical(item)),
        lambda index, item: canonical(item),
        lambda index, item: index,
    ]
    for identity in identities:
        free = defaultdict[Hashable, list[int]](list)
        for index in sorted(set(range(len(before))).difference(origins.values()), reverse=True):
            free[identity(index, before[index])].append(index)
        for index, item in enumerate(after):
            if index not in origins and (alike := free[identity(index, item)]):
                origins[index] = alike.pop()
    return origins


def _uniquely_named(items: list[Any]) -> dict[str, int]:
    names = {index: name for index, item in enumerate(items) if isinstance(name := dig(item, "name"), str)}
    counts = Counter(names.values())
    return {name: index for index, name in names.items() if counts[name] == 1}
