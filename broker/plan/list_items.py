"""Which items of several versions of a list are the same one."""

from collections import defaultdict, deque
from collections.abc import Hashable
from typing import Any

from broker.util.jsontext import Json, canonical

_MERGE_KEYS = ("containerPort", "port", "mountPath", "name", "uid", "ip", "path")
_PORT_KEYS = ("containerPort", "port")
_REFERENCE_KEYS = frozenset(("apiVersion", "kind", "name", "uid"))
_SCOPE = frozenset(("namespace", "kind"))


def merge_key(*lists: list[Any]) -> str | None:
    items = [item for listed in lists for item in listed]
    if not items or not all(isinstance(item, dict) for item in items):
        return None
    if all(item.keys() >= _REFERENCE_KEYS for item in items):  # owners of different kinds often share a name
        return "uid"
    return next((key for key in _MERGE_KEYS if all(key in item for item in items)), None)


def by_identity(key: str, *sides: Any) -> list[dict[Hashable, Json]]:
    """Each side's items that have the key, in order. The same item has the same identity on every side."""
    known: dict[bytes, list[Json]] = defaultdict(list)  # by the key's value, each as the first side with it has it
    on_first_side: dict[bytes, int] = {}
    result: list[dict[Hashable, Json]] = []
    for side in sides:
        items = [item for item in side if isinstance(item, dict) and key in item] if isinstance(side, list) else []
        values = [_value_of(key, item) for item in items]
        alike: dict[bytes, list[Json]] = defaultdict(list)
        for value, item in zip(values, items, strict=True):
            alike[value].append(item)
        places = {value: iter(_place(alike[value], known[value], on_first_side.get(value, 0))) for value in alike}
        if not result:
            on_first_side = {value: len(alike[value]) for value in alike}
        result.append({(value, next(places[value])): item for value, item in zip(values, items, strict=True)})
    return result


def counterparts(items: list[Any], others: Any) -> list[Any]:
    """For each item, the same one among `others`, or None. Where items have no key, their position counts."""
    others = others if isinstance(others, list) else []
    if key := merge_key(items, others):
        ours, theirs = by_identity(key, items, others)
        return list(map(theirs.get, ours))
    return [*others, *[None] * len(items)][: len(items)]


def _value_of(key: str, item: Json) -> bytes:
    """One port number may serve two protocols."""
    return canonical((item[key], item.get("protocol") or "TCP") if key in _PORT_KEYS else item[key])


def _place(items: list[Json], known: list[Json], on_first_side: int) -> list[int]:
    """For items that share a key, where each is among the `known`. Those that are not are added."""
    if len(items) == len(known) == on_first_side == 1:
        return [0]
    places: dict[int, int] = {}
    shared = _fields_set(items) & _fields_set(known)  # only one side has the defaults, and no namespace is one
    steps = (
        (shared | {"namespace"}, len(known)),
        (shared & _SCOPE.union(_MERGE_KEYS) | {"namespace"}, len(known)),
        (set[str](), on_first_side),  # it was edited or rewritten, so only its position is left
        (shared & _SCOPE, 1 if len(items) == len(known) == 1 else 0),  # an item of others that the hook takes over
    )
    for fields, count in steps if known else ():
        free: dict[bytes, deque[int]] = defaultdict(deque)
        for place in sorted(set(range(count)) - set(places.values())):
            free[canonical(list(map(known[place].get, fields)))].append(place)
        for position, item in enumerate(items):
            if position not in places and (equal := free[canonical(list(map(item.get, fields)))]):
                places[position] = equal.popleft()
    for position, item in enumerate(items):
        if position not in places:
            places[position] = len(known)
            known.append(item)
    return [places[position] for position in range(len(items))]


def _fields_set(items: list[Json]) -> set[str]:
    return {name for item in items for name, value in item.items() if value is not None}
