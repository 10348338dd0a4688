"""Keeps a chart's random values from one revision to the next. They are what differs between two renders."""

import re
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from broker.helm.program import RenderError, is_secret
from broker.util.jsontext import Json, decode, dig, encode

Place = tuple[str, ...]

_LINES = re.compile(r"(-----BEGIN [^-]+-----.*?-----END [^-]+-----|\n)", re.DOTALL)
# It belongs to its word, since one render of a key may have it and the next one not.
_PADDING = r"(?<=[A-Za-z0-9+/]{16})={1,2}(?![\w+/=])|(?<=[A-Za-z0-9+/]{16}=)=(?![\w+/=])"
_WORDS = re.compile(rf"""((?:(?!{_PADDING})[\s"':@,;=?&<>])+)""")
_UNMISTAKABLE = 8  # characters, from which a random text will not turn up elsewhere by chance


class Generated(msgspec.Struct, array_like=True):
    """A field's value, and in a text its random parts, each with the word before it."""

    value: Any
    parts: list[tuple[str, str]] = []


def leaves(obj: Json) -> Iterator[tuple[Place, Any]]:
    """Each scalar, and a Secret's as plain text."""
    for place, holder, key in _fields(obj, ()):
        yield place, _read(obj, place, holder[key])


def keep_generated(
    objects: list[Json], again: list[Json], earlier: Mapping[str, Generated], live: Iterable[Json] = ()
) -> dict[str, Generated]:
    """Puts the earlier values, or else the live ones, into `objects`. Gives all that is generated in them."""
    if [obj["kind"] for obj in objects] != [obj["kind"] for obj in again]:
        raise RenderError("the chart renders other objects each time")
    live_values = _by_slot(live)
    fields = [
        (_slot(identity, place), obj, place, holder, key, _pieces(value, others[place]))
        for identity, obj, other in zip(_identities(objects, again), objects, again, strict=True)
        for others in [dict(leaves(other))]
        for place, holder, key in _fields(obj, ())
        if (value := _read(obj, place, holder[key])) != others.get(place, value)
    ]
    known = {
        slot: Generated(live_values[slot], _parts(_pieces(live_values[slot], _read(obj, place, holder[key]))))
        for slot, obj, place, holder, key, _ in fields
        if slot in live_values
    } | dict(earlier)
    # A value that has an earlier one in one place gets it in every place, also in an object that is new.
    replacements: dict[str, str] = {}
    for slot, *_, pieces in fields:
        if slot in known:
            replacements |= {
                new: old for new, old in _matches(pieces, known[slot]).items() if len(new) >= _UNMISTAKABLE
            }
    generated = {}
    for slot, obj, place, holder, key, pieces in fields:
        generated[slot] = _restored(_read(obj, place, holder[key]), pieces, known.get(slot), replacements)
        holder[key] = _written(obj, place, generated[slot].value)
    return generated


def without_checksums(generated: Mapping[str, Generated]) -> dict[str, Generated]:
    """Less the annotations of Pod templates. A checksum over a random value is random too, and says nothing."""
    return {slot: value for slot, value in generated.items() if '"template","metadata","annotations"' not in slot}


def has_generated(obj: Json, generated: Iterable[str]) -> bool:
    prefix = _slot(_identity(obj), ())[:-1]
    return any(slot.startswith(prefix) for slot in generated)


def apart_from(generated: Mapping[str, Generated], objects: Iterable[Json]) -> dict[str, Generated]:
    """The values of other objects than these. One with a random name cannot be known again, and is left out too."""
    taken = set(map(_identity, objects))
    owners = {slot: tuple(decode(slot)[:2]) for slot in generated}
    return {slot: generated[slot] for slot, owner in owners.items() if owner[1] and owner not in taken}


def still_in(live: Iterable[Json], generated: Mapping[str, Generated]) -> dict[str, Generated]:
    values = _by_slot(live) if generated else {}
    return {slot: each for slot, each in generated.items() if values.get(slot) == each.value}


def _by_slot(objects: Iterable[Json]) -> dict[str, Any]:
    return {_slot(_identity(obj), place): value for obj in objects for place, value in leaves(obj)}


def _identity(obj: Json) -> Place:
    return obj["kind"], dig(obj, "metadata", "name")


def _identities(objects: list[Json], again: list[Json]) -> Iterator[Place]:
    """An object with a random name is known by its position among those of its kind."""
    seen = Counter[Place]()
    for obj, other in zip(objects, again, strict=True):
        identity = _identity(obj) if _identity(obj) == _identity(other) else (obj["kind"], "")
        seen[identity] += 1
        yield identity if seen[identity] == 1 else (*identity, str(seen[identity]))


def _slot(identity: Place, place: Place) -> str:
    return encode([*identity, *place]).decode()


def _fields(holder: Any, place: Place) -> Iterator[tuple[Place, Any, Any]]:
    """A list's items go by their names where they have them, since an edit may move them."""
    keys: list[Any] = list(holder) if isinstance(holder, dict) else list(range(len(holder)))
    taken: set[str] = set()
    for key in keys:
        name = dig(holder[key], "name") if isinstance(holder, list) else None
        step = name if isinstance(name, str) and name not in taken and not name.isdigit() else str(key)
        taken.add(step)
        if isinstance(holder[key], dict | list):
            yield from _fields(holder[key], (*place, step))
        else:
            yield (*place, step), holder, key


def _is_encoded(obj: Json, place: Place, value: Any) -> bool:
    return place[0] == "data" and isinstance(value, str) and obj.get("kind") == "Secret" and is_secret(obj)


def _read(obj: Json, place: Place, value: Any) -> Any:
    with suppress(ValueError):
        return b64decode(value).decode("latin-1") if _is_encoded(obj, place, value) else value
    return value


def _written(obj: Json, place: Place, value: Any) -> Any:
    return b64encode(value.encode("latin-1")).decode() if _is_encoded(obj, place, value) else value


def _pieces(text: Any, other: Any) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it is random. Empty for what is no text."""
    if not (isinstance(text, str) and isinstance(other, str)):
        return []
    lines, others = _LINES.split(text), _LINES.split(other)
    if len(lines) != len(others):
        return [(text, True)]
    pieces = []
    for line, other_line in zip(lines, others, strict=True):
        words, other_words = _WORDS.split(line), _WORDS.split(other_line)
        pairs = list(zip(words, other_words, strict=False))
        has_frame = any(word == same and len(word) > 2 for word, same in pairs[::2])
        if has_frame and words[1::2] == other_words[1::2] and not line.startswith("-----BEGIN"):
            pieces += [(word, word != same) for word, same in pairs]
        else:
            pieces.append((line, line != other_line))
    return pieces


def _parts(pieces: list[tuple[str, bool]]) -> list[tuple[str, str]]:
    parts, before = [], ""
    for piece, is_random in pieces:
        if is_random:
            parts.append((before, piece))
        elif piece and not _WORDS.fullmatch(piece):
            before = piece
    return parts


def _matches(pieces: list[tuple[str, bool]], earlier: Generated) -> dict[str, str]:
    """The earlier text for each new one."""
    parts = _parts(pieces)
    words, earlier_words = ([word for word, _ in each] for each in (parts, earlier.parts))
    have_moved = any(word != old and word in earlier_words for word, old in zip(words, earlier_words, strict=False))
    if len(parts) == len(earlier.parts) and not have_moved:
        return {new: old for (_, new), (_, old) in zip(parts, earlier.parts, strict=True)}
    if _is_whole(pieces, earlier):
        return {"".join(piece for piece, _ in pieces): earlier.value} if isinstance(earlier.value, str) else {}
    unused = list(earlier.parts)
    matches = {}
    for before, new in parts:
        if old := next((part for part in unused if part[0] == before), None):
            unused.remove(old)
            matches[new] = old[1]
    return matches


def _is_whole(pieces: list[tuple[str, bool]], earlier: Generated) -> bool:
    """Whether the earlier value can only be kept as it is, because one of the two has no parts to tell apart."""
    has_frame = any(piece.strip() and not is_random for piece, is_random in pieces)
    return not (has_frame and earlier.parts and earlier.parts[0][1] != earlier.value)


def _fits(pieces: list[tuple[str, bool]], earlier: Any) -> bool:
    """Whether the same template could have given that text. Random punctuation splits two renders differently."""
    if not isinstance(earlier, str) or len(earlier) != sum(len(piece) for piece, _ in pieces):
        return False
    start = 0
    for index, (piece, is_random) in enumerate(pieces):
        is_enclosed = 0 < index < len(pieces) - 1 and pieces[index - 1][1] and pieces[index + 1][1]
        if not (is_random or is_enclosed or earlier.startswith(piece, start)):
            return False
        start += len(piece)
    return True


def _restored(
    value: Any, pieces: list[tuple[str, bool]], earlier: Generated | None, replacements: Mapping[str, str]
) -> Generated:
    if earlier and (_is_whole(pieces, earlier) or _fits(pieces, earlier.value)):
        return earlier
    if not pieces:
        return Generated(value)
    matches = _matches(pieces, earlier) if earlier else {}

    def kept(piece: str) -> str:
        if piece in matches:
            return matches[piece]
        for new, old in replacements.items():
            piece = piece.replace(new, old)
        return piece

    pieces = [(kept(piece) if is_random else piece, is_random) for piece, is_random in pieces]
    return Generated("".join(piece for piece, _ in pieces), _parts(pieces))
