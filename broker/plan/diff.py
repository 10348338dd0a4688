"""Whether a live child differs from the desired one: whether `writes.merged` would change it, once the server has it.

The server and admission rewrite what they are sent. What they make of a response is known from a baseline, from who
holds a field, or from a dry run, and each of those is compared on the same paths.
"""

import re
from collections.abc import Container, Generator
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from msgspec import Raw

from broker.model import names
from broker.model.actions import Action
from broker.model.errors import ApiError
from broker.model.stored import Stored, changed_annotations
from broker.plan.desired import DesiredChild, read_heading
from broker.plan.merge import differences, first_difference
from broker.plan.quantities import same_quantity
from broker.plan.writes import ChildWrites
from broker.util.jsontext import Json, same
from broker.util.offload import LARGE

# The API server has no code for this, and words it in these ways.
_IMMUTABLE = re.compile(
    r"\bimmutable\b|(may|can|must) ?not (be )?(change|update|modif)|updates to .{1,300} are forbidden", re.IGNORECASE
)
_FOR_A_TIME = re.compile(r"\b(while|during|until)\b", re.IGNORECASE)  # a CRD's rule may hold only in some states
_QUOTED = re.compile(r'"(\\.|[^"\\])*"')  # values, in which anybody can put those words
_NO_VERDICT = re.compile("(failed|evaluating|for) rule: ")  # a CRD's rule has no message, or could not be evaluated


class Diff(Enum):
    SAME = "same"
    DIFFERS = "differs"
    UNSURE = "unsure"  # it seems to differ, and nothing shows whether that is admission's doing


class DiffResult(NamedTuple):
    diff: Diff
    drifted_field: str = ""


@dataclass(slots=True)
class Baseline:
    """An answer, and the object that the server made of it or that was judged against it."""

    answer: int  # a digest of its bytes; 0 while the child still needs a write
    digest: int  # of its content; 0 if all that is known of the object is that the hook has echoed it
    stored: Stored
    diff: Diff = Diff.SAME


# Yields dry runs, and is sent each one's result: None when it was refused.
DryRuns = Generator[Action, Json | None, DiffResult]


def diff_child(writes: ChildWrites, baseline: Baseline | None, recreating: bool) -> DryRuns:
    if same(writes.merged, writes.live_content):
        return DiffResult(Diff.SAME)
    if _is_new(writes, baseline, recreating):
        if recreating and writes.is_server_side:
            updated = yield writes.trial_update()
            if updated is not None and writes.comparable(updated) == writes.live_content:
                return DiffResult(Diff.SAME)  # only the spelling is new, as after a response that echoed the child
        return DiffResult(Diff.DIFFERS)
    if baseline and baseline.digest == writes.digest:
        drift = first_difference(writes.asked, writes.comparable(baseline.stored.decoded()), writes.live_content)
        if drift is None:
            return DiffResult(baseline.diff)
        if baseline.diff is Diff.SAME:
            diff = (yield from _was_edited(writes, baseline.stored)) if recreating else Diff.DIFFERS
            return DiffResult(diff, drift if diff is Diff.DIFFERS else "")
    return DiffResult((yield from _ask_the_server(writes, recreating)))


def _is_new(writes: ChildWrites, baseline: Baseline | None, recreating: bool) -> bool:
    """Whether the response is known to have changed."""
    if writes.answer_changed or (writes.nulls_changed and not recreating):
        return True
    if not (baseline and baseline.diff is Diff.SAME and baseline.digest not in (0, writes.digest)):
        return False
    if writes.ends_an_echo or writes.repeats_live_values:
        return False
    # The digest also changes with nulls, ignored fields and the generated label, none of which is worth a new child.
    is_as_recorded = writes.answer_unchanged and not writes.desired.resource.is_secret
    return not (recreating and (is_as_recorded or baseline.answer == hash(writes.desired.raw)))


def settled_digest(writes: ChildWrites, baseline: Baseline | None) -> int:
    """For a child that needs no write. While an answer only repeats live values, the one before it still holds."""
    is_echo = writes.is_passing_echo
    repeats = is_echo or writes.repeats_live_values
    if repeats and baseline and baseline.digest and baseline.diff is Diff.SAME and writes.is_unedited(baseline.stored):
        return baseline.digest
    return 0 if is_echo else writes.digest


def changed_only_by_others(desired: DesiredChild, before: Stored, live: Stored) -> bool:
    """Whether nothing has changed but the status, and annotations that neither the response nor the broker sets."""
    changed = changed_annotations(before, live)
    if not changed:
        return changed is not None
    asked = read_heading(Raw(desired.raw), desired.place).metadata.annotations or ()
    is_small = len(live.body or b"") < LARGE  # others' annotations may leave no room for ours
    return is_small and not any(key in asked or key.startswith(names.OURS) or names.is_reserved(key) for key in changed)


def size_of_pair(desired: bytes, live: Stored | None) -> int:
    """The bytes that comparing the two must read."""
    return len(desired) + (len(live.body) if live and live.body else 0)


def is_refused_as_immutable(writes: ChildWrites, error: ApiError, beside: Container[str] = ()) -> bool:
    """For another field than those `beside`."""
    if not error.invalid:
        return False
    if writes.desired.resource.is_secret:  # the server's words are withheld, since they may quote a value
        live, merged = writes.live_content, writes.merged
        sealed = ("data", "immutable") if writes.current.get("immutable") else ()
        has_new_type = writes.current["type"] != (merged.get("type") or "Opaque")
        return has_new_type or not all(same(live.get(field), merged.get(field)) for field in sealed)
    verdicts = [_QUOTED.sub("", why) for field, why in error.causes if not (field in beside or _NO_VERDICT.search(why))]
    is_temporary = not writes.desired.resource.ref.built_in and any(map(_FOR_A_TIME.search, verdicts))
    return any(map(_IMMUTABLE.search, verdicts)) and not is_temporary


def _was_edited(writes: ChildWrites, before: Stored) -> Generator[Action, Json | None, Diff]:
    """A child changes with no edit when admission rewrites another's update, or its CRD drops or defaults a field."""
    assert writes.live
    paths, sides = writes.maybe_edited(recreating=True), (writes.comparable(before.decoded()), writes.live_content)
    if first_difference(paths, *sides, ordered=False) is None:
        return Diff.SAME
    if writes.desired.resource.ref.built_in:
        return Diff.DIFFERS
    if first_difference({"metadata": paths["metadata"]}, *sides, ordered=False):
        return Diff.DIFFERS
    if before.generation and before.generation == writes.live.generation:
        return Diff.SAME
    return (yield from _ask_the_server(writes, recreating=True))


def _ask_the_server(writes: ChildWrites, recreating: bool) -> Generator[Action, Json | None, Diff]:
    paths, live, ordered = [writes.asked, writes.last], writes.live_content, True

    def differing(left: Json, right: Json) -> set[str]:
        return {found.path for each in paths for found in differences(each, left, right, ordered=ordered)}

    if writes.answer_unchanged:
        # Only an edit can then be a reason, or a new value of a Secret.
        values = [{"data": side.get("data")} for side in paths if writes.desired.resource.is_secret]
        paths, ordered = [writes.maybe_edited(recreating=recreating), *values], not recreating
        if not differing(writes.asked, live):
            return Diff.SAME
    if (updated := (yield writes.trial_update())) is not None:
        if not differing(writes.comparable(updated), live):
            return Diff.SAME
        if not recreating:
            return Diff.DIFFERS

    # Admission may add to a new object what an update would take out again.
    edited = differing(live, {}) & differing(writes.edited_later, {})
    twin = writes.as_child((yield writes.create_twin()))
    if twin is None:
        return Diff.DIFFERS if edited & differing(writes.asked, live) else Diff.UNSURE
    suspects = differing(twin, live)
    respelt = {found.path for found in differences(writes.asked, twin, writes.asked) if same_quantity(*found[1:])}
    if suspects - (differing(twin, writes.asked) - respelt):
        return Diff.DIFFERS
    # What is left, admission has rewritten. It may do so at random, by the name, or otherwise than it once did.
    if suspects and (second := writes.as_child((yield writes.create_twin()))):
        suspects -= differing(twin, second)
    return Diff.DIFFERS if suspects & edited else Diff.UNSURE if suspects else Diff.SAME
