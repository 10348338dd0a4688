"""JSON as Kubernetes and Go read and write it."""

import re
from decimal import Decimal
from typing import Any

import msgspec

Json = dict[str, Any]


def read_number(text: str) -> int | float:
    """A whole number is an integer however it is written, as it will be once the server has stored it."""
    value = float(text)
    if value in (float("inf"), float("-inf")):
        raise ValueError("number out of range")
    return int(value) if value.is_integer() and abs(value) < 1e21 else value


decode = msgspec.json.Decoder(float_hook=read_number).decode
encode = msgspec.json.Encoder().encode
canonical = msgspec.json.Encoder(order="sorted").encode

_GO_ESCAPES = (("<", "\\u003c"), (">", "\\u003e"), ("&", "\\u0026"), ("\u2028", "\\u2028"), ("\u2029", "\\u2029"))
_MAY_BE_FLOAT = re.compile(r"[.e][-+]?\d+(?:[,}\]]|$)")
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def go_json(value: Any) -> str:
    """The bytes that Go's encoding/json gives. Metacontroller compares stored JSON as strings."""
    text = canonical(value).decode()
    if _MAY_BE_FLOAT.search(text):
        text = canonical(_with_go_floats(value)).decode()
    for character, escape in _GO_ESCAPES:
        text = text.replace(character, escape)
    return text


def yaml_safe_json(value: Any) -> bytes:
    """The server reads an apply as YAML, which refuses or folds some characters that JSON lets stand."""
    return _NOT_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", encode(value).decode()).encode()


def _with_go_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: item if type(item) is str else _with_go_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_go_floats(item) for item in value]
    if isinstance(value, float):
        plain = value == 0 or 1e-6 <= abs(value) < 1e21
        return msgspec.Raw(format(Decimal(repr(value)).normalize(), "f" if plain else "e"))
    return value


def same(left: Any, right: Any) -> bool:
    """Equal as JSON, where `true` is not `1` and a null field is a missing one."""
    one, other = canonical(left), canonical(right)
    if one == other or not (b":null" in one or b":null" in other):
        return one == other
    return canonical(without_nulls(left)) == canonical(without_nulls(right))


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return value


def without(mapping: Json, *keys: str) -> Json:
    rest = dict(mapping)
    for key in keys:
        rest.pop(key, None)
    return rest


def dig(value: Any, *path: str) -> Any:
    """The value at `path`, or None where anything on the way is missing or no object."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def has_more_fields(now: object, before: object) -> bool:
    """Whether `now` has a field that `before` lacks, at any depth."""
    if isinstance(now, dict) and isinstance(before, dict):
        return any(key not in before or has_more_fields(value, before[key]) for key, value in now.items())
    return isinstance(now, list) and isinstance(before, list) and any(map(has_more_fields, now, before))


def union(left: Json, right: Json) -> Json:
    """Both objects' fields, at every depth. `right` wins."""
    result = dict(left)
    for key, value in right.items():
        result[key] = _united(result.get(key), value)
    return result


def _united(left: Any, right: Any) -> Any:
    if isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        return [_united(*pair) for pair in zip(left, right, strict=True)]
    return union(left, right) if isinstance(left, dict) and isinstance(right, dict) else right
