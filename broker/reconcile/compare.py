"""The third stage: each desired child and patch beside the live object, with dry runs where they are needed."""

import asyncio
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import starmap
from typing import NamedTuple

from broker.model import names
from broker.model.actions import Action, Verb, delete, edit_metadata
from broker.model.errors import ApiError, BrokerError, ClusterError
from broker.model.keys import Key
from broker.model.record import StageReport
from broker.model.stored import Stored, same_beside_status
from broker.model.table import Table
from broker.plan.children import Child, ChildState, Group
from broker.plan.desired import DesiredChild, marked_like, refuse_duplicates
from broker.plan.diff import (
    Baseline,
    Diff,
    DiffResult,
    DryRuns,
    changed_only_by_others,
    diff_child,
    is_refused_as_immutable,
    settled_digest,
    size_of_pair,
)
from broker.plan.groups import assess
from broker.plan.patches import Patch, read_patches, refuse_patches_on_children
from broker.plan.revisions import Claim, claim_of
from broker.plan.rollout import has_failed_since
from broker.plan.run_once import Runs, release_ttl
from broker.plan.writes import ChildWrites, writes_for
from broker.reconcile.compare_patches import PatchComparison
from broker.reconcile.observed import Observed, Phase
from broker.reconcile.repairs import Repair, repair_waiting_groups
from broker.reconcile.responses import Responses, read_groups, refuse_too_many
from broker.reconcile.seams import Context, Reader, current_object
from broker.reconcile.state import ParentState
from broker.reconcile.takeover import Takeover, move_to_its_hook
from broker.util.cached import cached_property
from broker.util.offload import offload
from broker.util.tasks import AT_ONCE, for_each

_BETWEEN_PAUSES = 200  # children; other parents get their turn in between
_UNSURE_SECONDS = 10


class Desired(NamedTuple):
    """All that the hooks ask for, checked and compared with what exists."""

    report: StageReport
    groups: Mapping[str, Group] = {}  # the plain children are the group named ""
    children: Sequence[DesiredChild] = ()
    patches: Sequence[Patch] = ()
    patch_targets: frozenset[Key] | None = None  # those that exist; None unless their hook has answered
    patch_writes: Sequence[Action] = ()
    repairs: Mapping[Claim, Child] = {}  # of children that have drifted from an older revision
    kept: Sequence[Repair] = ()  # of what groups that wait had before
    unshown: str = ""  # about a former child that the hooks did not see, without which they may want less
    failed: bool = False  # nothing may be written

    @property
    def tracked(self) -> list[DesiredChild]:
        children = (*self.children, *(repair.desired for repair in self.kept)) if self.kept else self.children
        return [child for child in children if not child.marks.owner]


async def compare(observed: Observed, responses: Responses, context: Context, state: ParentState) -> Desired:
    report = StageReport()
    try:
        return await _compare(observed, responses, Comparison(observed, context, state, report), context, state)
    except BrokerError as error:
        report.add_error(error)
        return Desired(report, failed=True)


async def _compare(
    observed: Observed, responses: Responses, comparison: "Comparison", context: Context, state: ParentState
) -> Desired:
    own, groups = responses.own, dict(responses.declared)
    size = own.size if own else 0
    read = await offload(size, read_groups, observed, own, context.kind.vocabulary.children, groups) if own else []
    children = [child.desired for group in groups.values() for child in group.children]
    children += [child for _, desired in read for child in desired]
    refuse_too_many(observed, len(children))
    refuse_duplicates(children)
    patches: list[Patch] = []
    if own and own.patches:
        refuse_too_many(observed, len(own.patches))
        rules, namespace = observed.definition.patches, observed.parent.namespace
        patches = await offload(size, read_patches, own.patches, rules, observed.kinds, namespace)
        keys = {child.key for child in children} | _prunable(observed)
        refuse_patches_on_children(patches, keys | _aliases(patches, keys, observed, context.reader))
    for group, desired in read:
        groups[group.name] = group
        group.children = [] if own and own.keeps_only else await comparison.children(desired)
        if group.name and group.proceeds:
            assess(group, groups)
        elif group.uninstalled:
            group.message = f"waiting for {group.uninstalled[0].title}: its kind is not installed"
    report, targets, writes, kept = comparison.report, frozenset[Key]() if own else None, list[Action](), []
    if own and observed.definition.patches:
        targets, writes = await PatchComparison(observed, context.reader, state, report).writes(patches)
    repairs = await comparison.repairs(responses, children) if responses.older else {}
    if state.kept or any(groups):
        kept = repair_waiting_groups(observed, groups, children, context.reader, state, report)
    return Desired(report, groups, children, patches, targets, writes, repairs, kept, _unshown(observed, groups))


class Comparison:
    def __init__(self, observed: Observed, context: Context, state: ParentState, report: StageReport) -> None:
        self.report = report
        self._observed = observed
        self._reader, self._writer = context.reader, context.writer
        self._state = state
        self._size = 0  # of the children that are examined side by side, in one turn of the event loop

    @cached_property
    def _runs(self) -> Runs:
        return Runs(self._observed.definition, self._observed.parent)

    async def children(self, desired: Sequence[DesiredChild]) -> list[Child]:
        children: list[Child] = []
        for start in range(0, len(desired), _BETWEEN_PAUSES):
            if start:
                await asyncio.sleep(0)
            pairs = [
                (child, current_object(self._reader, child.key)) for child in desired[start : start + _BETWEEN_PAUSES]
            ]
            refs = {child.key.ref for child, current in pairs if current is None}
            unlisted = {ref for ref in refs if not isinstance(self._reader.table(ref), Table)}
            sizes = [size_of_pair(child.raw, current) for child, current in pairs]
            batch = await offload(sum(sizes), list, starmap(self._without_decoding, pairs))
            for child, _ in batch if unlisted else ():  # its name may be that of a child to take back
                child.is_unshown |= child.live is None and child.desired.key.ref in unlisted
            if unsure := [child for child, is_sure in batch if not is_sure]:
                self._size = sum(sorted(sizes)[-min(len(unsure), AT_ONCE) :])
                await for_each(unsure, self._examine_in_turn if unsure[1:] else self._examine)
            children += [child for child, _ in batch]
        return children

    async def repairs(self, responses: Responses, newest: Iterable[DesiredChild]) -> dict[Claim, Child]:
        """For children on an older revision that somebody has changed. One that would be recreated waits its turn."""
        changed = []
        for revision, answered in responses.older.items():
            for own in filter(None, map(answered.get, revision.stored_claims)):
                baseline, live = self._state.children.get(own.key), self._observed.children.get(own.key)
                if not (baseline and live) or live[1].version == baseline.stored.version:
                    continue
                in_place = own.rule.method_in(own.group) == "InPlace"
                digest = writes_for(self._observed.definition, own, None).digest
                if in_place and baseline.diff is Diff.SAME and baseline.digest == digest:
                    changed.append(own)
        drifted = (
            child
            for child in await self.children(marked_like(changed, newest))
            if child.write and child.write.drifted_field
        )
        return {claim_of(child.desired): child for child in drifted}

    def _without_decoding(self, desired: DesiredChild, current: Stored | None) -> tuple[Child, bool]:
        """The child, and whether that is all there is to say of it."""
        key, definition = desired.key, self._observed.definition
        has_run = bool(desired.token) and self._runs.has_run(key, desired.token)
        if key not in self._observed.children:
            if current:
                return Child(desired, current, ChildState.FOREIGN), False
            if has_run:
                return Child(desired, None, ChildState.SETTLED, has_run=True), True
            writes = writes_for(definition, desired, None)
            return Child(desired, None, ChildState.MISSING, writes.create(), digest=writes.digest), True
        live = self._observed.children[key][1]
        is_newer = current and current.version > live.version and current.body
        may_have_run = desired.token and live.annotations.get(names.RUN_ONCE) in (None, desired.token)
        if current and is_newer and not may_have_run and same_beside_status(current, live):
            live = current  # or a child with a busy status could never be updated
        if live.deleting:
            return Child(
                desired, live, ChildState.SETTLED if has_run else ChildState.TERMINATING, has_run=has_run
            ), True
        if live.owner != desired.marks.parent_uid:
            desired = desired.selected_if_owned(live)
        child = Child(desired, live, ChildState.SETTLED, awaits_consumer=key in self._observed.awaiting_consumer)
        if self._observed.phase is Phase.FINALIZING and live.group in definition.groups:
            child.has_run = has_run
            return child, True  # its group's hook is not asked again, and so keeps it as it is
        child.failed_meanwhile = desired.rule.rolling and has_failed_since(live, current, desired)
        if live.group != desired.group and self._changes_hook(live.group, desired.group):
            return move_to_its_hook(child, live), True
        if not desired.marks.are_on(live):
            child.mark = edit_metadata(Verb.MARK, desired.resource, live, desired.marks.as_patch(live))
        if desired.token:
            if has_run and names.RUN_ONCE not in live.annotations:  # somebody has removed it
                child.mark = writes_for(definition, desired, live).annotate(names.RUN_ONCE, desired.token)
            elif live.annotations.get(names.RUN_ONCE) != desired.token:
                return child, False
            child.has_run, child.mark = has_run, child.mark or release_ttl(desired, live, has_run)
            if has_run:
                return child, True
        if not desired.group and desired.rule.method_in("") == "OnDelete":
            if desired.resource.is_secret and not child.mark:
                child.mark = writes_for(definition, desired, live).blank_recorded_values()
            return child, True
        baseline = self._state.children.get(key)
        if baseline is None or baseline.answer != hash(desired.raw):
            return child, False
        if baseline.stored.version != live.version and changed_only_by_others(desired, baseline.stored, live):
            baseline.stored = live
        return child, baseline.stored.version == live.version

    def _changes_hook(self, present: str, wanted: str) -> bool:
        """Each declared group's children are shown to its hook alone, and all others to the parent's own."""
        declared = self._observed.definition.groups
        return (present in declared or wanted in declared) and self._observed.phase is Phase.SYNCING

    async def _examine_in_turn(self, child: Child) -> None:
        await asyncio.sleep(0)  # a child may need no request, and the next one follows at once
        await self._examine(child)

    async def _examine(self, child: Child) -> None:
        is_foreign = child.state is ChildState.FOREIGN
        try:
            if is_foreign:
                await Takeover(self._observed, self._reader, self.report).claim_name(child)
            else:
                await self._diff(child)
        except ApiError as error:
            child.state = ChildState.FOREIGN if is_foreign else ChildState.DIFFERS
            if error.outdated:
                self.report.conflicts.append(child.desired.title)
            else:
                self.report.problems.append(ClusterError(f"cannot compare {child.desired.title}: {error}"))

    async def _diff(self, child: Child) -> None:
        desired, live, baselines = child.desired, child.live, self._state.children
        assert live
        baseline = baselines.get(desired.key)
        if baseline and baseline.stored.uid != live.uid:
            baseline = None
        writes = await offload(self._size, writes_for, self._observed.definition, desired, live)
        try:
            method, (diff, drifted_field), writes = await self._judge(writes, baseline)
        except ApiError:
            child.mark = child.mark or writes.follow_its_kind()
            raise
        child.digest = writes.digest
        if diff is Diff.SAME:
            recording = await offload(self._size, writes.record)
            if desired.token and names.RUN_ONCE not in live.annotations:
                recording = writes.annotate(names.RUN_ONCE, desired.token)
            child.mark = recording or child.mark
            if desired.marks.selected_by.items() <= live.labels.items():
                digest = await offload(self._size, settled_digest, writes, baseline)
                baselines[desired.key] = Baseline(0 if recording else hash(desired.raw), digest, live)
            else:  # the label that the mark adds would pass for an edit
                baselines.pop(desired.key, None)
            return
        child.state = ChildState.DIFFERS
        is_known = diff is Diff.DIFFERS or method == "InPlace"
        if not is_known:
            self.report.resync_in(_UNSURE_SECONDS)
        elif not (desired.rule.recreates_immutable or (baseline and baseline.diff is Diff.SAME)):
            baselines[desired.key] = Baseline(0, writes.digest, live, Diff.DIFFERS)
        if method != "OnDelete":
            if method == "InPlace":
                child.write = await offload(self._size, writes.update)
            else:
                child.write = delete(Verb.RECREATE, desired.resource, live)
                child.write.trial = await offload(self._size, writes.apply_twin)
            child.write.drifted_field = drifted_field
            if is_known and method != "InPlace":  # without this, the gate withholds the recreation
                child.write.difference = writes.difference

    async def _judge(self, writes: ChildWrites, baseline: Baseline | None) -> tuple[str, DiffResult, ChildWrites]:
        """The method that applies to the child now, whether it differs for that, and the writes for it."""
        desired, live = writes.desired, writes.live
        assert live
        method, token = desired.rule.method_in(desired.group), live.annotations.get(names.RUN_ONCE)
        if desired.token and token != desired.token:
            if token is not None:
                return "Recreate", DiffResult(Diff.DIFFERS), writes
            method = "Recreate"  # one from before the hook gave tokens stands for this run, if it is otherwise the same
            baseline = None  # a token changes which fields are ignored, and so the digest of an unchanged answer
        found = await self._run(diff_child(writes, baseline, recreating=method != "InPlace"))
        may_recreate = found.diff is not Diff.SAME and method == "InPlace" and desired.rule.recreates_immutable
        if not (may_recreate and await self._changes_immutable(writes)):
            return method, found, writes
        twin, refusal = await self._dry_run(writes.create_twin())
        if refusal and refusal.by_admission and writes.is_server_side:
            return method, found, writes  # nothing else shows which fields are admission's doing
        sparing = await offload(self._size, writes.sparing_admitted, twin.decoded() if twin else None)
        if sparing.asked != writes.asked and not await self._changes_immutable(sparing):
            return method, found, sparing
        # The server looks at the name last, so that this answer means that all else is in order.
        taken = await self._refusal(writes.trial_create(desired.key.name))
        if taken and taken.reason == "AlreadyExists" and not await self._admission_is_the_cause(writes):
            return "Recreate", await self._run(diff_child(writes, baseline, recreating=True)), writes
        return method, found, writes

    async def _changes_immutable(self, writes: ChildWrites, beside: Container[str] = ()) -> bool:
        refusal = await self._refusal(writes.trial_update())
        return refusal is not None and is_refused_as_immutable(writes, refusal, beside)

    async def _admission_is_the_cause(self, writes: ChildWrites) -> bool:
        """Whether an update that changes nothing is refused for the same fields, which admission then sets."""
        unchanged = await self._refusal(writes.trial_without_change())
        if not (unchanged and unchanged.invalid):
            return False
        return not (unchanged.fields and await self._changes_immutable(writes, beside=unchanged.fields))

    async def _refusal(self, action: Action) -> ApiError | None:
        try:
            await self._writer.dry_run(action)
        except ApiError as error:
            if not (error.refused or error.reason == "AlreadyExists"):
                raise
            return error
        return None

    async def _run(self, dry_runs: DryRuns) -> DiffResult:
        result: Stored | None = None
        while True:
            step = await offload(self._size, _next_step, dry_runs, result)
            if isinstance(step, DiffResult):
                return step
            result, _ = await self._dry_run(step)

    async def _dry_run(self, action: Action) -> tuple[Stored | None, ApiError | None]:
        """Its result, or else its refusal."""
        try:
            return await self._writer.dry_run(action), None
        except ApiError as error:
            if not error.refused:
                raise
            return None, error


def _prunable(observed: Observed) -> set[Key]:
    """The children that a living parent loses if no response lists them."""
    living = {key for key, (_, stored) in observed.children.items() if not stored.deleting}
    return set() if observed.parent.deleting else living - observed.retained


def _aliases(patches: Iterable[Patch], keys: set[Key], observed: Observed, reader: Reader) -> set[Key]:
    """The patches' targets that are those children, as another API group serves them."""
    uids = {stored.uid for key, (_, stored) in observed.children.items() if key in keys}
    return {patch.key for patch in patches if (target := current_object(reader, patch.key)) and target.uid in uids}


def _unshown(observed: Observed, groups: Mapping[str, Group]) -> str:
    """About a child whose hook has answered without seeing it."""
    child = next((child for group in groups.values() for child in group.children if child.is_unshown), None)
    if child is None:
        return ""
    if child.live is None:
        return f"{child.desired.title} may exist, since the watch of its kind is not loaded"
    if child.desired.key not in observed.children:
        return f"no hook has seen {child.desired.title}, which is being taken back"
    return f"{child.desired.title} is moving to a hook that has not seen it yet"


def _next_step(dry_runs: DryRuns, result: Stored | None) -> Action | DiffResult:
    try:
        return dry_runs.send(result.decoded() if result else None)
    except StopIteration as end:
        found: DiffResult = end.value
        return found
