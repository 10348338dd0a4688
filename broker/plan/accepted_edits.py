"""Edits by others that a hook goes along with, such as a rotated password. Repairing a child must keep them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from broker.plan.list_items import counterparts, merge_key
from broker.plan.quantities import same_quantity
from broker.util.jsontext import Json, without


def with_accepted_edits(applied: Json, asked: Json, live: Json, *, as_stored: bool = False) -> Json:
    """`applied` with each value that the child has now and its hook asks for, and without what both have dropped.

    Amounts are spelt as the hook does, or else its next answer would seem new.
    """

    def choose(before: Any, wanted: Any, found: Any) -> Any:
        if wanted == found or _is_respelt(wanted, found):
            return found if as_stored else wanted
        return before

    return _merge(choose, applied, asked, live) or {}


def with_fields_taken_over(applied: Json, asked: Json, live: Json) -> Json:
    """`applied` with the hook's fields that it lacks. Whoever edits one takes it out of an apply's record."""

    def choose(before: Any, wanted: Any, found: Any) -> Any:
        if before is not None or wanted is None:
            return before
        is_keyed = isinstance(wanted, list) and merge_key(wanted)
        return (list(filter(None, counterparts(wanted, found))) or None) if is_keyed else found

    metadata = without(asked.get("metadata") or {}, "finalizers")  # the child may have others' too
    return _merge(choose, applied, asked | {"metadata": metadata}, live) or {}


def _is_respelt(wanted: Any, found: Any) -> bool:
    """The server stores no amount with a decimal point. Such a string may be a version, and 1.10 is not 1.1."""
    return isinstance(found, str) and "." not in found and same_quantity(wanted, found)


def _merge(choose: Callable[[Any, Any, Any], Any], applied: Any, asked: Any, live: Any) -> Any:
    """`choose` gives the value of each field, from its three. None stands for one that is absent."""
    inner = partial(_merge, choose)
    if isinstance(asked, dict) and isinstance(live, dict) and isinstance(applied, dict | None):
        known = applied or {}
        fields = {key: inner(known.get(key), asked.get(key), live.get(key)) for key in known | asked}
        merged = {key: value for key, value in fields.items() if value is not None or known.get(key, 0) is None}
        return None if applied is None and not merged else merged
    if isinstance(applied, list) and isinstance(asked, list) and merge_key(applied) and asked != live:
        items = map(inner, applied, counterparts(applied, asked), counterparts(applied, live))
        return [item for item in items if item is not None]
    return choose(applied, asked, live)
