"""Checks an object's name, namespace, labels and annotations, as the API server does."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from broker.model.keys import Resource
from broker.util.jsontext import Json


class _Form(NamedTuple):
    pattern: str
    longest: int
    words: str

    def problems(self, place: str, text: object) -> Iterator[str]:
        if not (isinstance(text, str) and len(text) <= self.longest and re.fullmatch(self.pattern, text)):
            yield f"metadata.{place}: it must be at most {self.longest} {self.words}"


_PART = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?"
_ENDS = "and begin and end with a letter or digit"
_LABEL = _Form(_PART, 63, f"lowercase letters, digits and '-', {_ENDS}")
_SUBDOMAIN = _Form(rf"{_PART}(\.{_PART})*", 253, f"lowercase letters, digits, '-' and '.', {_ENDS}")
_KEY = _Form(_WORD, 63, f"letters, digits, '-', '_' and '.', {_ENDS}")
_VALUE = _KEY._replace(pattern=f"({_WORD})?")
_NAMES = {"Namespace.v1": _LABEL, "Service.v1": _LABEL, "Event.v1": None}
_GROUPS_OF_SUBDOMAINS = ("", "apps", "batch")  # other built-in groups have rules of their own, as for `system:node`


def metadata_problems(obj: Json, resource: Resource) -> Iterator[str]:
    metadata, ref = obj["metadata"], resource.ref
    usual = _SUBDOMAIN if ref.group in _GROUPS_OF_SUBDOMAINS or not ref.built_in else None
    if form := _NAMES.get(resource.type_key, usual):
        yield from form.problems("name", metadata["name"])
    if resource.namespaced and metadata.get("namespace"):
        yield from _LABEL.problems("namespace", metadata["namespace"])
    for key, value in (metadata.get("labels") or {}).items():
        yield from _key_problems("labels", key)
        yield from _VALUE.problems(f"labels[{key[:320]}]", "" if value is None else value)
    for key in metadata.get("annotations") or {}:
        yield from _key_problems("annotations", key.lower())


def is_qualified_name(key: str) -> bool:
    return not any(_key_problems("labels", key))


def is_label_value(value: str) -> bool:
    return not any(_VALUE.problems("labels", value))


def _key_problems(field: str, key: str) -> Iterator[str]:
    prefix, slash, name = key.rpartition("/")
    if slash:
        yield from _SUBDOMAIN.problems(f"{field}, the prefix of {key[:320]!r}", prefix)
    yield from _KEY.problems(f"{field}, the key {key[:320]!r}", name)
