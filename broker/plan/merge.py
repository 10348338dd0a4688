"""The three-way merge that says what a child should become, and comparing two objects along a response's paths."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from broker.plan.list_items import by_identity, counterparts, merge_key
from broker.util.jsontext import Json, canonical, dig, same

_EMPTY: tuple[Any, ...] = (None, "", [], {})


def merge(live: Any, last: Any, desired: Any) -> Any:
    """What the hook stopped sending goes, what it sends is set in its order, and what others added stays."""
    if isinstance(live, dict) and isinstance(desired, dict):
        return _merge_fields(live, last if isinstance(last, dict) else {}, desired)
    if isinstance(live, list) and isinstance(desired, list):
        lists = (last if isinstance(last, list) else [], live, desired)
        if key := merge_key(*lists):
            before, found, wanted = by_identity(key, *lists)
            merged = _merge_fields(found, before, wanted)
            return [merged[item] for item in _in_order([item for item in found if item in merged], wanted)]
    return desired


def merge_finalizers(live: Json, last: Json, desired: Json) -> Json:
    """Of three objects' metadata. Finalizers are a set, since taking another's off may cost what it guards."""
    found, before, wanted = (side.get("finalizers") or [] for side in (live, last, desired))
    if not (found and all(isinstance(side, list) for side in (before, wanted))):
        return {}
    kept = [name for name in found if name in wanted or name not in before]
    return {"finalizers": merged} if (merged := kept + [name for name in wanted if name not in found]) else {}


def _merge_fields(live: dict[Any, Any], last: dict[Any, Any], desired: dict[Any, Any]) -> dict[Any, Any]:
    merged = {
        key: value
        for key, value in live.items()
        if key in desired or key not in last or (last[key] in _EMPTY and last[key] != value)  # filled in by others
    }
    for key, value in desired.items():
        merged[key] = merge(live.get(key), last.get(key), value)
    return merged


def _in_order(live: list[Hashable], desired: dict[Hashable, Json]) -> list[Hashable]:
    """The hook's items trade places among themselves. A new one goes just before the hook's next, or last."""
    exists, remaining, ordered = set(live), iter(desired), []
    for item in live:
        if item not in desired:
            ordered.append(item)
            continue
        for ours in remaining:
            ordered.append(ours)
            if ours in exists:
                break
    return [*ordered, *remaining]


def still_asked(desired: Any, last: Any, live: Any, theirs: Any, is_recorded: bool) -> Any:
    """`desired` without the nulls and empty values that have had their turn, and that others have filled in since.

    Such a value erases only when it is known to be new. `theirs` is the part of `live` that other managers hold.
    """
    if isinstance(desired, list) and isinstance(live, list) and (key := merge_key(desired, live)):
        desired, last, live, theirs = by_identity(key, desired, last, live, theirs)
        return list(still_asked(desired, last, live, theirs, is_recorded).values())
    if not (isinstance(desired, dict) and isinstance(live, dict)):
        return desired
    last, theirs = (side if isinstance(side, dict) else {} for side in (last, theirs))
    asked = {}
    for name, value in desired.items():
        found = live.get(name)
        if found is None or found == value or value == {}:
            asked[name] = value
        elif value not in _EMPTY:
            asked[name] = still_asked(value, last.get(name), found, theirs.get(name), is_recorded)
        elif last[name] != value if name in last else is_recorded:
            is_shared = value is None and isinstance(found, dict | list) and theirs.get(name)
            asked[name] = type(found)() if is_shared else value  # an empty one takes only what was ours
    return asked


def as_admitted(asked: Any, live: Any, new: Any, last: Any, ours: Any) -> Any:
    """`asked` with the live value wherever that is what the server and admission make of the answer.

    It is, where a `new` child would have it too, or where `last` asked for the same and the field is still `ours`.
    """
    if isinstance(asked, list) and isinstance(live, list) and (key := merge_key(asked, live)):
        asked, live, new, last, ours = by_identity(key, asked, live, new, last, ours)
        items, shared = as_admitted(asked, live, new, last, ours), asked.keys() & live.keys()
        wanted, found, fresh, before = ([item for item in side if item in shared] for side in (asked, live, new, last))
        if found == fresh or wanted == before:  # the order is admission's doing too
            places = (item for item in live if item in items)
            return [items[next(places) if item in live else item] for item in items]
        return list(items.values())
    if not (isinstance(asked, dict) and isinstance(live, dict)):
        is_untouched = live is not None and same(asked, last) and same(ours, live)
        return live if is_untouched or same(new, live) else asked
    new, last, ours = (side if isinstance(side, dict) else {} for side in (new, last, ours))
    admitted = {}
    for name, value in asked.items():
        kept = as_admitted(value, *(side.get(name) for side in (live, new, last, ours)))
        if kept is not None or value is None:
            admitted[name] = kept
    dropped = (name for name in last if name not in asked and name in live)
    return admitted | {name: live[name] for name in dropped if same(new.get(name), live[name])}


def unless_emptied(spared: Any, asked: Any, live: Any) -> Any:
    """`spared`, with the live map or list wherever nothing is left of the one that was `asked` for.

    An apply that gives up its last member there also takes away what admission put in that member's place.
    """
    if spared in ({}, []):
        return live if asked and type(live) is type(spared) else spared
    if isinstance(spared, dict):
        return {name: unless_emptied(value, dig(asked, name), dig(live, name)) for name, value in spared.items()}
    if isinstance(spared, list) and (key := merge_key(spared)):
        return list(unless_emptied(*by_identity(key, spared, asked, live)).values())
    return spared


def empties(desired: Any, live: Any) -> bool:
    """Whether `desired` has an empty object or list where `live` has something in it."""
    if isinstance(desired, dict) and isinstance(live, dict):
        return any(empties(value, live.get(name)) for name, value in desired.items()) if desired else bool(live)
    if isinstance(desired, list) and isinstance(live, list):
        return any(map(empties, desired, counterparts(desired, live))) if desired else bool(live)
    return False


def map_values(change: Callable[..., Any], content: Any, *others: Any) -> Any:
    """`content` with each value replaced by what `change` makes of it and of the same place in each of `others`."""
    if content and isinstance(content, dict):
        return {key: map_values(change, value, *(dig(side, key) for side in others)) for key, value in content.items()}
    if isinstance(content, list) and merge_key(content):
        aligned = zip(content, *(counterparts(content, side) for side in others), strict=True)
        return [map_values(change, *items) for items in aligned]
    return change(content, *others)


def outside_of(content: Any, part: Any, *, ordered: bool) -> Any:
    """`content` with None in place of every value that `part` has too.

    The items of keyed lists keep their keys. Unless their order counts, those with nothing else left are dropped.
    """
    if isinstance(content, dict) and isinstance(part, dict):
        return {
            name: outside_of(value, part[name], ordered=ordered) if name in part else value
            for name, value in content.items()
        }
    if isinstance(content, list) and isinstance(part, list):
        if key := merge_key(content, part):
            rest = outside_of(*by_identity(key, content, part), ordered=ordered).values()
            pairs = list(zip(content, rest, strict=True))
            # By key and not by item, since only their position may be left to tell items of one key apart.
            kept = {canonical(item[key]) for item, left in pairs if ordered or not _is_blank(left)}
            return [
                left | {name: item[name] for name in (key, "protocol") if name in item}
                for item, left in pairs
                if canonical(item[key]) in kept
            ] or None
        return content if len(part) < len(content) else None
    return None


def _is_blank(paths: Any) -> bool:
    return paths is None or (isinstance(paths, dict) and bool(paths) and all(map(_is_blank, paths.values())))


class Difference(NamedTuple):
    path: str
    expected: Any
    found: Any


def differences(paths: Any, expected: Any, live: Any, *, ordered: bool = True, path: str = "") -> Iterator[Difference]:
    """The places in `paths` where `live` is not as `expected`.

    An empty value that the server did not keep asks for nothing: others may fill it in, as a scheduler does.
    """
    if paths is None or (paths in ("", []) and expected != paths):
        return
    if isinstance(paths, list) and isinstance(expected, list) and isinstance(live, list):
        if path == ".metadata.finalizers" and all((name in expected) == (name in live) for name in paths):
            return
        are_objects = not ordered and all(isinstance(item, dict) for item in live)
        if are_objects and sorted(map(canonical, expected)) == sorted(map(canonical, live)):
            return
        if key := merge_key(paths, expected, live) or (None if ordered else merge_key(paths, expected)):
            before, now, wanted = by_identity(key, expected, live, paths)
            for identity, item in wanted.items():
                inner = f"{path}[{item[key]}]"
                yield from differences(item, before.get(identity), now.get(identity), ordered=ordered, path=inner)
            shared = wanted.keys() & before.keys() & now.keys()
            if ordered and [item for item in before if item in shared] != [item for item in now if item in shared]:
                yield Difference(path.lstrip("."), expected, live)
            return
    elif isinstance(paths, dict) and isinstance(expected, dict | None) and isinstance(live, dict | None):
        if not paths and expected is not None and live is None:
            yield Difference(path.lstrip("."), expected, live)
        before_fields, now_fields = expected or {}, live or {}
        for name, value in paths.items():
            inner = f"{path}.{name}"
            yield from differences(value, before_fields.get(name), now_fields.get(name), ordered=ordered, path=inner)
        return
    if not same(expected, live):
        yield Difference(path.lstrip("."), expected, live)


def first_difference(paths: Any, expected: Any, live: Any, *, ordered: bool = True) -> str | None:
    return next((found.path for found in differences(paths, expected, live, ordered=ordered)), None)
