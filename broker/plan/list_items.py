"""Which items of several versions of a list are the same one."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import product
from typing import Any

from broker.util.jsontext import Json, canonical

_MERGE_KEYS = ("containerPort", "port", "mountPath", "name", "uid", "ip", "path")
_PORT_KEYS = ("containerPort", "port")
_REFERENCE_KEYS = frozenset(("apiVersion", "kind", "name", "uid"))
_NAMING = ("name", "namespace", "kind")
_MOST_PAIRS = 2500  # that are weighed one by one, among items that share a key

_Leaves = dict[tuple[str, ...], bytes]  # an item's values by their paths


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
        places = {value: iter(_place(key, alike[value], known[value], on_first_side.get(value, 0))) for value in alike}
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


def by_likeness(items: list[Any], known: list[Any]) -> dict[int, Any]:
    """By the position of each known item, the one of `items` that it was made from. They need no key."""
    new, old = ([_leaves(item if isinstance(item, dict) else {"-": item}) for item in side] for side in (items, known))
    places = _most_alike("", new, old, len(old)) if new and old else {}

    def agreement(pairs: Iterable[tuple[int, int]]) -> int:
        return sum(len(new[position].items() & old[place].items()) for position, place in pairs)

    if len(new) == len(old) and agreement(enumerate(range(len(old)))) >= agreement(places.items()):
        return dict(enumerate(items))  # nothing shows that the order has changed
    left, free = sorted({*range(len(new))} - places.keys()), sorted({*range(len(old))} - {*places.values()})
    places |= zip(left, free, strict=True) if len(left) == len(free) else ()
    positions = {place: position for position, place in places.items()}
    for _, twins in _buckets(
        {}, {place: old[place] for place in sorted(positions)}, lambda each: frozenset(each.items())
    ):
        positions |= zip(twins, sorted(positions[place] for place in twins), strict=True)
    return {place: items[position] for place, position in positions.items()}


def _value_of(key: str, item: Json) -> bytes:
    """One port number may serve two protocols. Keys that are maps count as one, since they may have got defaults."""
    value = {} if isinstance(item[key], dict) else item[key]
    return canonical((value, item.get("protocol") or "TCP") if key in _PORT_KEYS else value)


def _place(key: str, items: list[Json], known: list[Json], on_first_side: int) -> list[int]:
    """For items that share a key, where each is among the `known`. Those that are not are added."""
    if len(items) == len(known) == 1 and not isinstance(items[0][key], dict):
        places = {0: 0} if on_first_side or not _is_elsewhere(_leaves(items[0]), _leaves(known[0])) else {}
    else:
        places = _most_alike(key, list(map(_leaves, items)), list(map(_leaves, known)), on_first_side) if known else {}
    for position, item in enumerate(items):
        if position not in places:
            places[position] = len(known)
            known.append(item)
    return [places[position] for position in range(len(items))]


def _most_alike(key: str, items: list[_Leaves], known: list[_Leaves], on_first_side: int) -> dict[int, int]:
    """From the position of an item to that of a known one."""
    left, free, places = dict(enumerate(items)), dict(enumerate(known)), dict[int, int]()

    def pair(candidates: Iterable[tuple[int, int]]) -> None:
        for position, place in candidates:
            if position in left and place in free:
                places[position] = place
                del left[position], free[place]

    for new, old in _buckets(left, free, lambda leaves: frozenset(leaves.items())):
        pair(zip(new, old, strict=False))
    common = set.intersection(*map(set, (*items, *known)))
    naming = [path for path in common if path[0] in (key, *_NAMING)]
    pairs: list[tuple[int, int]] = []
    for new, old in _buckets(left, free, lambda leaves: tuple(map(leaves.get, naming))):
        pairs += product(new, old) if len(new) * len(old) <= _MOST_PAIRS else zip(new, old, strict=False)
    if len(left) * len(free) > _MOST_PAIRS:
        for new, old in _buckets(left, free, lambda leaves: tuple(map(leaves.get, common))):
            pairs += zip(new, old, strict=False)
    distances = {(new, old): _distance(key, items[new], known[old], old < on_first_side) for new, old in pairs}
    pair(both for _, both in sorted((distance, both) for both, distance in distances.items() if distance))
    return places


def _buckets(
    items: dict[int, _Leaves], known: dict[int, _Leaves], by: Callable[[_Leaves], Hashable]
) -> Iterable[tuple[list[int], list[int]]]:
    buckets: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, numbered in enumerate((items, known)):
        for number, leaves in numbered.items():
            buckets[by(leaves)][side].append(number)
    return buckets.values()


def _distance(key: str, item: _Leaves, known: _Leaves, is_on_first_side: bool) -> tuple[int, ...] | None:
    """None for two different items. What only `item` has may be a default, and counts least."""
    differing, (fields, known_fields) = _differing(item, known), ({path[0] for path in side} for side in (item, known))
    if not differing.isdisjoint((key, *_NAMING)):
        return None
    other_keys = fields & known_fields & {"namespace", *_MERGE_KEYS} - {key}
    # An item that the first side lacks is somebody else's, and takes more than a likeness.
    if not is_on_first_side and (
        _is_elsewhere(item, known) or not (other_keys - differing or item.items() <= known.items())
    ):
        return None
    unmatched = {path[0] for path, _ in known.items() - item.items()}
    agreeing = len(known.items() & item.items())
    return not is_on_first_side, len(other_keys & differing), len(unmatched), -agreeing, len(fields - known_fields)


def _is_elsewhere(one: _Leaves, other: _Leaves) -> bool:
    """A kind that is left out may have a default. A namespace that is left out is the object's own."""
    return one.get(("namespace",)) != other.get(("namespace",)) or "kind" in _differing(one, other)


def _differing(one: _Leaves, other: _Leaves) -> set[str]:
    """The fields in which both have a value, and not the same."""
    return {path[0] for path in one.keys() & other.keys() if one[path] != other[path]}


def _leaves(value: Any, path: tuple[str, ...] = ()) -> _Leaves:
    if not isinstance(value, dict | list):
        return {} if value is None else {path: canonical(value)}
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return {each: leaf for name, inner in members for each, leaf in _leaves(inner, (*path, str(name))).items()}
