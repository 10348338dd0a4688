"""Typed access to the objects in a request."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from broker.sdk.objects import Object
from broker.util.jsontext import Json, dig

K = TypeVar("K", bound=Object)


class Objects:
    """A request's children or related objects, by kind."""

    def __init__(self, by_type: Mapping[str, Mapping[str, Json]], namespace: str, rules: list[Json]) -> None:
        self.raw = by_type
        self._namespace = namespace
        self._rules = rules

    def get(self, kind: type[K], name: str, namespace: str | None = None) -> K | None:
        """`namespace` is the parent's by default."""
        namespace = (self._namespace if namespace is None else namespace) if kind.namespaced else ""
        if kind.namespaced and not namespace:
            raise TypeError(f"give the namespace of {kind.kind} {name}, since the parent has none")
        objects = self._of(kind)
        # A v1 hook's keys leave the parent's namespace out.
        raw = objects.get(f"{namespace}/{name}") or (objects.get(name) if namespace in ("", self._namespace) else None)
        return None if raw is None else self._read(kind, raw)

    def all(self, kind: type[K]) -> list[K]:
        return [self._read(kind, raw) for raw in self._of(kind).values()]

    def first(self, kind: type[K]) -> K | None:
        """For a kind of which there is at most one."""
        return next((self._read(kind, raw) for raw in self._of(kind).values()), None)

    def is_ready(self, kind: type[Object], name: str, namespace: str | None = None) -> bool:
        found = self.get(kind, name, namespace)
        return found is not None and found.ready

    def knows(self, kind: type[Object]) -> bool:
        """False for an optional kind that is not installed, and for one that no rule names."""
        return f"{kind.kind}.{kind.api_version}" in self.raw

    def __len__(self) -> int:
        return sum(map(len, self.raw.values()))

    def _of(self, kind: type[Object]) -> Mapping[str, Json]:
        if not self.knows(kind):  # an empty list would read as "there are none"
            raise LookupError(f"the request has no {kind.kind}.{kind.api_version}, only: {', '.join(self.raw)}")
        return self.raw[f"{kind.kind}.{kind.api_version}"]

    def _read(self, kind: type[K], raw: Json) -> K:
        rules = (
            rule for rule in self._rules if (rule["apiVersion"], rule["resource"]) == (kind.api_version, kind.plural)
        )
        return kind.read(raw, rule=next(rules, None))


@dataclass(frozen=True)
class RemoteCluster:
    """While it is not ready nothing is known of its objects, and looking one up raises LookupError."""

    name: str
    labels: Mapping[str, str]
    ready: bool
    children: Objects
    related: Objects


def child_rules(request: Json) -> Iterator[Json]:
    """The controller's child rules. Those of the group whose hook is called come first."""
    spec = dig(request, "controller", "spec") or {}
    for group in spec.get("groups") or ():
        if group["name"] == request.get("group"):
            yield from group.get("childResources") or ()
    for field in ("childResources", "attachments", "outputResources"):
        yield from spec.get(field) or ()


def children_in(view: Json) -> Json:
    """The children in a request, under whichever name this kind of controller has for them."""
    return view.get("children") or view.get("attachments") or view.get("outputs") or {}


def parent_in(request: Json) -> Json:
    parent: Json = request["parent"] if "parent" in request else request["object"]
    return parent
