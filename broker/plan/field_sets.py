"""The `fieldsV1` of an entry in `managedFields`, beside the value that it describes."""

from typing import Any

from broker.util.jsontext import Json, decode, dig, without


def member_at(value: Any, key: str) -> Any:
    """What a key of `fieldsV1` names. A list item may leave a part of its key to defaults."""
    if key.startswith("f:"):
        return dig(value, key[2:])
    identity = decode(key[2:])
    for item in value if isinstance(value, list) else ():
        if key.startswith("k:") and isinstance(item, dict):
            # A port's protocol is the one key whose default is known to tell two items apart.
            given = {"protocol": "TCP"} | item if identity.get("protocol") in ("UDP", "SCTP") else item
            if all(given.get(name) in (None, part) for name, part in identity.items()):
                return item
        elif item == identity:
            return item
    return None


def _names(value: Any, key: str) -> bool:
    """A manager also holds a field that it applied as null."""
    return isinstance(value, dict) and key[2:] in value if key.startswith("f:") else member_at(value, key) is not None


def key_of(item: Any, fields: Json) -> str | None:
    return next((key for key in fields if key != "." and member_at([item], key) is not None), None)


def extract(value: Any, fields: Json, with_keys: bool = False) -> Any:
    """`with_keys` gives list items their keys, also where the manager does not hold those."""
    held = {key: inner for key, inner in fields.items() if key != "."}
    if not held:
        return type(value)() if fields and isinstance(value, dict | list) else value
    if isinstance(value, dict):
        return {key[2:]: extract(value[key[2:]], inner, with_keys) for key, inner in held.items() if key[2:] in value}
    if not isinstance(value, list):
        return value
    members = [(key[0], decode(key[2:]), inner) for key, inner in held.items()]
    extracted = []
    for item in value:
        for sort, identity, inner in members:
            if sort == "v" and identity == item:
                extracted.append(item)
            elif sort == "k" and all(dig(item, name) == part for name, part in identity.items()):
                extracted.append((identity if with_keys else {}) | extract(item, inner, with_keys))
    return extracted


def without_members_of(others: list[Json], fields: Json) -> Json:
    """A map that was applied empty or has lost every member reads as held whole. It is not, if others hold members."""
    others = [other for other in others if other.keys() - {"."}]
    if not (others and fields):
        return {".": {}} if others else fields
    return {
        key: without_members_of([other[key] for other in others if key in other], inner)
        for key, inner in fields.items()
    }


def held_in(value: Any, fields: Json) -> Json:
    """Those of `fields` that `value` has."""
    found: Json = {}
    for key, inner in fields.items():
        if key == ".":
            found[key] = inner
        elif _names(value, key) and ((held := held_in(member_at(value, key), inner)) or not inner):
            found[key] = held
    return found


def not_held_in(value: Any, fields: Json) -> Json:
    """Those of `fields` that `value` lacks. A list item of which something is left keeps its keys."""
    left: Json = {}
    for key, inner in without(fields, ".").items():
        if not _names(value, key):
            left[key] = inner
        elif rest := not_held_in(member_at(value, key), inner):
            identity = decode(key[2:]) if key.startswith("k:") else {}
            left[key] = held_in(identity, inner) | rest
    return left


def whole_if_replaced(value: Any, fields: Json) -> Json:
    """`fields`, with a map or list held whole where `value` has none of the members that they name."""
    members = {key: inner for key, inner in fields.items() if key != "." and _names(value, key)}
    if fields.keys() - {"."} and not members:
        return {}
    return fields | {key: whole_if_replaced(member_at(value, key), inner) for key, inner in members.items()}


def has_paths(value: Any, fields: Json | None) -> bool:
    return all(
        isinstance(value, dict) and key[2:] in value and has_paths(value[key[2:]], inner)
        if key.startswith("f:")
        else key == "." or (isinstance(value, list) and any(has_paths(item, inner) for item in value))
        for key, inner in (fields or {}).items()
    )
