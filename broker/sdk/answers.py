"""What hooks return, and its form on the wire."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from broker.sdk.models import dump, revealed
from broker.sdk.objects import Object
from broker.util.jsontext import Json, without_nulls

Manifest = Mapping[str, Any] | BaseModel
_VERSIONED_NAME = re.compile(r"(V\d+(?:(?:alpha|beta)\d+)?)(\w+)")


@dataclass
class Group:
    """Children that are written once the groups in `depends_on` are ready. Waiting deletes nothing."""

    name: str
    children: Iterable[Manifest]
    _: KW_ONLY
    depends_on: Sequence[str] = ()
    ready: bool | None = None  # decides in place of the children's own readiness
    cluster: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.children, Iterator):  # it is read more than once
            self.children = list(self.children)


Children = Sequence[Manifest | Group]


def split_children(returned: Any, type_keys: Iterable[str]) -> tuple[list[Json], list[Json]]:
    """The plain children and the groups. Only a list counts, since a forgotten `return` must not delete anything."""
    if not isinstance(returned, list | tuple):
        raise TypeError(f"the hook returned {type(returned).__name__}, not a list of children; [] means none")
    groups = [
        without_nulls(
            {"name": group.name, "dependsOn": group.depends_on, "ready": group.ready, "cluster": group.cluster}
        )
        | {"children": [as_manifest(child, type_keys) for child in group.children]}
        for group in returned
        if isinstance(group, Group)
    ]
    return [as_manifest(child, type_keys) for child in returned if not isinstance(child, Group)], groups


def has_children(returned: Any) -> bool:
    listed = returned if isinstance(returned, list | tuple) else ()
    return any(each.children if isinstance(each, Group) else True for each in listed)


def as_manifest(child: Any, type_keys: Iterable[str] = ()) -> Json:
    """A model of the `kubernetes` package may lack its type, which is then found among the declared `type_keys`."""
    if isinstance(child, Object):
        return child.keep()
    if not isinstance(child, Mapping | BaseModel):
        raise TypeError(f"a child must be a dict or a model, not {type(child).__name__}")
    manifest: Json = as_json(child)
    if named := _VERSIONED_NAME.fullmatch(type(child).__name__):
        for kind, _, api_version in (key.partition(".") for key in type_keys):
            if (kind, api_version.rpartition("/")[2]) == (named[2], named[1].lower()):
                return {"apiVersion": api_version, "kind": kind} | manifest
    return manifest


def as_json(value: Any) -> Any:
    """Models may stand anywhere in it."""
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return dump(value) if isinstance(value, BaseModel) else revealed(to_jsonable_python(value), value)
