"""A rule's `ignoreFields`: taking them out of what is compared, and putting them back into what is written."""

from typing import Any

from broker.definition.lenses import first_steps
from broker.plan.list_items import counterparts

Paths = tuple[str, ...]


def without_ignored(content: Any, paths: Paths) -> Any:
    """An object that held nothing else goes too, so that it makes no difference whether the hook sends them."""
    if isinstance(content, list):
        return [without_ignored(item, paths) for item in content]
    if not (paths and isinstance(content, dict)):
        return content
    kept = dict(content)
    for key, rests in first_steps(paths).items():
        if key in kept:
            kept[key] = {} if "" in rests else without_ignored(kept[key], rests)
            if kept[key] == {}:
                del kept[key]
    return kept


def with_nulls_of(answer: Any, content: Any) -> Any:
    """`content` with the nulls of `answer`, which erase anew unless they are recorded."""
    if isinstance(content, list):
        return list(map(with_nulls_of, counterparts(content, answer), content))
    if not (isinstance(answer, dict) and isinstance(content, dict)):
        return content
    return content | {
        key: None if answer[key] is None else with_nulls_of(answer[key], content[key])
        for key in content.keys() & answer.keys()
    }


def with_ignored(content: Any, paths: Paths, *, live: Any, desired: Any, held: Any, last: Any) -> Any:
    """`content` with those fields as `live` has them, where `held` has them too. A new list item gets the desired.

    An empty map on their way stays, unless it was in `last` and is no longer desired.
    """
    if isinstance(content, list):
        sides = zip(content, *(counterparts(content, side) for side in (live, desired, held, last)), strict=True)
        return [
            with_ignored(item, paths, live=found or wanted, desired=wanted, held=ours or found or wanted, last=before)
            for item, found, wanted, ours, before in sides
        ]
    if not (paths and isinstance(content, dict)):
        return content
    whole = dict(content)
    live, desired, held, last = (side if isinstance(side, dict) else {} for side in (live, desired, held, last))
    for key, rests in first_steps(paths).items():
        if "" in rests:
            if key in live and key in held:
                whole[key] = held[key]  # to send others' keys or items would make them ours too
        elif key in whole or isinstance(live.get(key), dict):
            outer = {} if whole.get(key) is None else whole[key]  # a null erases no ignored value
            found, wanted = live.get(key), desired.get(key)
            inner = with_ignored(outer, rests, live=found, desired=wanted, held=held.get(key), last=last.get(key))
            stays_empty = key in held and (isinstance(wanted, dict) or (found == {} and key not in last))
            whole |= {key: inner} if inner or stays_empty else {}
    return whole
