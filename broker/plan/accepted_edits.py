"""Edits by others that a hook goes along with, such as a rotated password. Repairing a child must keep them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from broker.plan.list_items import counterparts, merge_key
from broker.util.jsontext import Json


def with_accepted_edits(applied: Json, asked: Json, live: Json) -> Json:
    """`applied` with each value that the child has now and its hook asks for."""
    merged: Json = _with_live(lambda _, wanted, found: wanted == found, applied, asked, live)
    return merged


def with_fields_taken_over(applied: Json, asked: Json, live: Json) -> Json:
    """`applied` with the hook's fields that it lacks. Whoever edits one takes it out of an apply's record."""
    merged: Json = _with_live(lambda before, *_: before is None, applied, asked, live)
    return merged


def _with_live(takes: Callable[[Any, Any, Any], bool], applied: Any, asked: Any, live: Any) -> Any:
    if asked is None or live is None:
        return applied
    inner = partial(_with_live, takes)
    if isinstance(asked, dict) and isinstance(live, dict) and isinstance(applied, dict | None):
        known = applied or {}
        taken = {key: inner(known.get(key), wanted, live.get(key)) for key, wanted in asked.items()}
        return known | {key: value for key, value in taken.items() if value is not None} or applied
    if takes(applied, asked, live):
        return live
    if isinstance(applied, list) and merge_key(applied):
        return list(map(inner, applied, counterparts(applied, asked), counterparts(applied, live)))
    return applied
