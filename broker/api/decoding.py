"""Reading a hook's answer into its model, with errors that name the place."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, reduce
from operator import getitem
from typing import Any, TypeVar

import msgspec

from broker.api.schema import Model
from broker.api.sizes import SizeLimits, check_answer, check_object
from broker.model.errors import HookError
from broker.util.jsontext import encode, read_number, without

M = TypeVar("M", bound=Model)

_QUOTED_VALUE = re.compile(r"invalid (enum )?value .*", re.DOTALL)  # which may be a Secret's
_CHILD_LISTS = ("children", "attachments", "outputs")
_OBJECT_LISTS = (*_CHILD_LISTS, "patches")
_DEFAULTS = SizeLimits()
_NULL = msgspec.Raw(b"null")


def read_answer(body: bytes, model: type[M], *, strict: bool, max_depth: int, limits: SizeLimits = _DEFAULTS) -> M:
    check_answer(body, max_depth, limits)
    is_large = len(body) > limits.harmless_bytes
    try:
        if not body.isascii():
            body.decode()  # the only UTF-8 check of the objects that stay undecoded
        if is_large:
            for name, raw in msgspec.structs.asdict(_outline_decoder(model, strict).decode(body)).items():
                if name not in (*_OBJECT_LISTS, "groups"):
                    check_object(raw, name, limits)
        answer: M = _decoder(model).decode(body) if strict else _decode_loosely(body, model)
        if strict and (field := next(unknown_fields(msgspec.Raw(body), answer, ""), None)):
            raise HookError(f"the answer has the unknown field {field}, and the hook is strict")
        if not strict:
            _refuse_misplaced_children(body, answer, "the answer")
    except msgspec.ValidationError as error:
        problem = _QUOTED_VALUE.sub("not one of the allowed values", describe_invalid(error, body=body))
        raise HookError(f"the answer is malformed: {problem}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise HookError(f"the answer is not valid JSON: {error}") from None
    except UnicodeDecodeError as error:
        raise HookError(f"the answer is not UTF-8 (byte {error.start})") from None
    if is_large:
        _check_objects(answer, "", limits)
    return answer


def _refuse_misplaced_children(body: bytes, holder: Model, title: str) -> None:
    """Under a misspelt field, or another kind of hook's, they would read as an answer that wants none."""
    own = [name for name in _CHILD_LISTS if hasattr(holder, name)]
    if own and all(getattr(holder, name) is None for name in own) and _has_manifest(body):
        for name, raw in _decode_fields(body).items():
            if name not in holder.__struct_encode_fields__ and (text := bytes(raw))[:1] == b"[" and _has_manifest(text):
                raise HookError(f"{title} lists objects under {name[:80]}, but this hook's go under {own[0]}")
    groups = getattr(holder, "groups", None)
    if groups and any(group.children is None for group in groups):
        for position, raw in enumerate(_decode_items(_decode_fields(body)["groups"])):
            _refuse_misplaced_children(bytes(raw), groups[position], f"groups[{position}]")


def _has_manifest(text: bytes) -> bool:
    return b'"apiVersion"' in text and b'"kind"' in text and b'"metadata"' in text


def _check_objects(holder: Model, place: str, limits: SizeLimits) -> None:
    harmless = limits.harmless_bytes
    for name in _OBJECT_LISTS:
        for position, raw in enumerate(getattr(holder, name, None) or ()):
            if len(raw) > harmless:
                check_object(raw, f"{place}{name}[{position}]", limits)
    for position, group in enumerate(getattr(holder, "groups", None) or ()):
        _check_objects(group, f"groups[{position}].", limits)


def describe_invalid(error: msgspec.ValidationError, place: str = "", body: bytes = b"") -> str:
    """msgspec's message, with its path written as a user would write it. `body` is the JSON that it is about."""
    problem, _, path = str(error).partition(" - at `$")
    path = path.rstrip("`")
    if path.endswith("[...]"):  # msgspec does not say which key
        with suppress(ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError):
            values = reduce(getitem, path[1:-5].split("."), msgspec.json.decode(body))
            invalid_key = next(key for key, value in values.items() if not isinstance(value, str | None))
            path = f"{path[:-5]}[{invalid_key[:317]}]"
    where = (place + path).lstrip(".")
    problem = problem[0].lower() + problem[1:]
    return f"{where}: {problem}" if where else problem


@cache
def _decoder(model: type[Model]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(model, float_hook=read_number)


@cache
def _outline_decoder(model: type[Model], strict: bool) -> msgspec.json.Decoder[Any]:
    """Leaves each of the model's fields undecoded."""
    fields = [(name, msgspec.Raw, _NULL) for name in model.__struct_encode_fields__]
    return msgspec.json.Decoder(msgspec.defstruct("Outline", fields, forbid_unknown_fields=strict))


_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


def _decode_loosely(body: bytes, model: type[Model]) -> Any:
    try:
        return _decoder(model).decode(body)
    except msgspec.ValidationError as error:
        # Metacontroller ignores `error`, so hooks written for it may say "no error" in their own way.
        if not str(error).endswith("`$.error`") or bytes((fields := _decode_fields(body))["error"]) not in (
            b'""',
            b"false",
        ):
            raise
        return _decoder(model).decode(encode(without(fields, "error")))


def unknown_fields(raw: msgspec.Raw, value: Any, place: str) -> Iterator[str]:
    """The paths of the fields that were ignored when `raw` was decoded into `value`."""
    if isinstance(value, Model):
        known = dict(zip(value.__struct_encode_fields__, value.__struct_fields__, strict=True))
        for name, item in _decode_fields(raw).items():
            if name not in known:
                yield f"{place}{name[:80]}"
            elif item != _NULL:
                yield from unknown_fields(item, getattr(value, known[name]), f"{place}{name}.")
    elif isinstance(value, list) and value and isinstance(value[0], Model):
        for position, item in enumerate(_decode_items(raw)):
            yield from unknown_fields(item, value[position], f"{place[:-1]}[{position}].")
