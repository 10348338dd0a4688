"""The last stage, and the only one that writes. One write's failure stops no other, and goes into the report."""

from collections.abc import Iterable
from dataclasses import replace

from broker.model import names
from broker.model.actions import Action, How, Verb
from broker.model.approval import Approved
from broker.model.errors import ApiError, BrokerError, HookError
from broker.model.health import Reason
from broker.model.keys import REVISIONS, Resource
from broker.model.record import Change, Event, StageReport
from broker.model.stored import Stored, same_beside_status
from broker.model.table import Table
from broker.plan.gate import BRAKED, Evidence, Gated, Withheld, counted_deletes, withhold_unsafe
from broker.plan.managed_fields import field_holders
from broker.plan.marker import create_marker
from broker.plan.parent_updates import Hold, Overtaken, ParentUpdate, collect_dependents
from broker.plan.stages import Plan, in_marked_containers, in_stages
from broker.reconcile.observed import Observed
from broker.reconcile.seams import Context
from broker.util.tasks import for_each

_TRIES = 4
_DOING = {
    Verb.STATUS: "write the status of",
    Verb.FINALIZER: "change the finalizers of",
    Verb.FORGET: "update the ledger of",
    Verb.REVISION: "save",
    Verb.WITHDRAW: "withdraw the patch from",
}


class _Conflict(Exception):
    """The object has changed since the action was made from it."""


class ParentUpdater:
    """Writes to the parent itself, which needs no observation of its children."""

    def __init__(self, resource: Resource, parent: Stored, context: Context) -> None:
        self._resource, self._seen = resource, parent
        self._reader, self._writer = context.reader, context.writer
        self._parent = parent  # as our last write left it, which in a dry run no table shows

    async def update_parent(self, updates: Iterable[ParentUpdate], evidence: Evidence) -> StageReport:
        report = StageReport()
        try:
            for update in updates:
                await self._update_parent(update, evidence, report)
        except BrokerError as error:
            report.add_error(error)
        return report

    async def _update_parent(self, update: ParentUpdate, evidence: Evidence, report: StageReport) -> bool:
        """Works the write out from the parent as it is now, and again after a conflict. Gives whether it is stored."""
        resource, seen, has_collected = self._resource, self._seen, False
        for _ in range(_TRIES):
            table = self._reader.table(resource.ref)
            parent = table.get(seen.namespace, seen.name) if isinstance(table, Table) else self._parent
            if parent is None or parent.uid != seen.uid or parent.body is None:
                return False
            try:
                action = update.action(resource, self._parent if self._parent.version >= parent.version else parent)
                if action is None:
                    return True
                approved, withheld = withhold_unsafe([action], evidence)
                report.waits += [each.as_wait() for each in withheld]
                if approved and not has_collected and (collect := collect_dependents(action)):
                    await self._collect(collect, evidence, report)
                    has_collected = True
                    continue
                if not (approved and await self._write(approved[0], report)):
                    return False
            except _Conflict:
                continue
            except Overtaken:
                break
            self._note_parent(report.changes[-1].result)
            return True
        report.conflicts.append(resource.describe(seen.namespace, seen.name))
        return False

    async def _collect(self, action: Action, evidence: Evidence, report: StageReport) -> None:
        for write in withhold_unsafe([action], evidence).approved:
            try:
                report.changes.append(Change(action, await self._send(write, None)))
            except ApiError as error:
                if not error.refused:  # a role without the right must not hold the parent
                    raise _blamed(action, error) from None
            else:
                self._note_parent(report.changes[-1].result)

    def _note_parent(self, written: Stored | None) -> None:
        """Some of the parent's updates write its marker instead."""
        if written and written.uid == self._seen.uid:
            self._parent = written

    async def _write(self, write: Approved, report: StageReport, after: Stored | None = None) -> bool:
        """`after` is the object as the write before this one left it."""
        action = write.action
        try:
            report.changes.append(Change(action, await self._send(write, after)))
        except ApiError as error:
            report.changes.append(Change(action, error=str(error), invalid=error.invalid))
            report.uncertain += [action] if error.outcome_unknown else []
            if action.verb is Verb.WITHDRAW and error.invalid:
                # A required field cannot be withdrawn, which must not hold the parent for ever.
                report.events.append(Event("Warning", "PatchKept", f"the patch stays on {action.target}: {error}"))
                report.conflicts.append(action.target)
            elif action.verb is not Verb.MARKER:
                report.problems.append(_blamed(action, error))
            elif not await self._settles_marker(error):
                raise _blamed(action, error) from None  # keeps the finalizer: nothing else removes an orphaned one
            return False
        return True

    async def _settles_marker(self, error: ApiError) -> bool:
        """Whether it is the API server's last word on a write of the marker. Anything else may soon pass."""
        if error.code == 404 and not error.reason:
            return await self._reader.locate(REVISIONS) != REVISIONS
        return error.refused or error.reason in ("AlreadyExists", "NotFound")

    async def _send(self, write: Approved, after: Stored | None) -> Stored | None:
        planned = write.action
        if after and planned.names_a_version:
            write = write.at(after)
        for _ in range(_TRIES):
            action = write.action
            try:
                result = await self._writer.write(write)
                planned.warnings = action.warnings
                return result
            except ApiError as error:
                if not error.outdated:
                    raise
                if action.how is How.DELETE and error.code == 404 and action.live is None:
                    return None
                seen, now = action.live, await self._reader.reread(action.resource, action.namespace, action.name)
                if (seen and seen.version) == (now and now.version):
                    raise  # not the object's doing: a missing namespace, say, or another manager's field
            if action.how is How.DELETE and seen and now is None:
                return None
            if not (seen and now and same_beside_status(now, seen) and _outlasts_status(action, seen, now)):
                break
            write = write.at(now)
        raise _Conflict


class Applier(ParentUpdater):
    """Makes the writes of one sync. Each of its methods gives a report of its own."""

    def __init__(self, observed: Observed, context: Context) -> None:
        super().__init__(observed.resource, observed.parent, context)
        self._observed = observed

    async def apply(self, plan: Plan, gated: Gated) -> StageReport:
        report = StageReport(waits=[*plan.waits, *map(Withheld.as_wait, gated.withheld)], notices=[*plan.notices])
        if not (plan.hold or plan.actions):
            return report
        self._count_deletes(gated, report)
        try:
            if plan.hold and not await self._hold(plan.hold, report):
                return report
            writes = [write for write in gated.approved if write.action.verb is not Verb.REVISION]
            for write in gated.approved if len(writes) < len(gated.approved) else ():
                # In order, and before the children: a child that two revisions name is on the newer.
                if write.action.verb is Verb.REVISION and not await self._perform(write, report):
                    writes = [write for write in writes if write.action not in plan.rolling]
                    break
            for stage in in_stages(writes):
                safe = in_marked_containers(stage, writes, report.changes)
                await for_each(safe, lambda write: self._perform(write, report))
        except BrokerError as error:
            report.add_error(error)
        return report

    def _count_deletes(self, gated: Gated, report: StageReport) -> None:
        approved = counted_deletes(write.action for write in gated.approved)
        braked = counted_deletes(each.action for each in gated.withheld if each.reason == BRAKED)
        if (approved or braked) and not self._observed.parent.deleting:
            self._writer.count_deletes(approved.values(), braked.values())
        if braked:
            report.notices.append(Event("Warning", "DeleteLimit", BRAKED))

    async def _hold(self, hold: Hold, report: StageReport) -> bool:
        observed = self._observed
        if hold.needs_marker:
            marker = create_marker(observed.definition, observed.ownership)
            try:
                report.changes.append(Change(marker, await self._writer.write(Approved(marker))))
            except ApiError as error:
                if not await self._settles_marker(error):
                    raise _blamed(marker, error) from None
                if error.reason != "AlreadyExists":  # an installation without the right or the CRD must go on working
                    report.changes.append(Change(marker, error=str(error)))
                    message = (
                        f"--cascade=orphan will hold only while a broker runs: cannot create {marker.target}: {error}"
                    )
                    report.events.append(Event("Warning", "NoDeletionMarker", message))
            if not (report.changes and report.changes[-1].error):
                hold = replace(hold, after=hold.after._replace(marker=f"{marker.namespace}/{marker.name}"))
        return await self._update_parent(hold, Evidence(controller=observed.definition.id), report)

    async def _perform(self, write: Approved, report: StageReport, after: Stored | None = None) -> bool:
        """Whether it succeeded, and all that is to follow it."""
        if write.action.trial and not await self._is_well_formed(write.action, write.action.trial, report):
            return False
        try:
            succeeded = await self._write(write, report, after)
        except _Conflict:
            report.conflicts.append(write.action.target)
            report.uncertain.append(write.action)  # sent again on a new connection, it conflicts with itself
            return False
        return succeeded and (write.then is None or await self._perform(write.then, report, report.changes[-1].result))

    async def _is_well_formed(self, action: Action, trial: Action, report: StageReport) -> bool:
        """Other refusals say nothing: they may be for the trial's name, or for a port that the delete frees."""
        try:
            await self._writer.dry_run(trial)
        except ApiError as error:
            is_judged = error.refused or error.by_admission or "already allocated" in str(error)  # a port's is a 500
            if _is_for_unknown_field(error) or not is_judged:
                report.changes.append(Change(action, error=str(error)))
                report.problems.append(_blamed(replace(trial, verb=action.verb, name=action.name), error))
                return False
        return True


def _outlasts_status(action: Action, seen: Stored, now: Stored) -> bool:
    """Whether it is repeated when only its object's status has changed, or a busy one could never be written."""
    if action.verb is Verb.RECREATE and action.live and names.RUN_ONCE in action.live.annotations:
        return False  # its new status may say that it has run
    if action.how is How.APPLY and action.names_a_version and not action.subresource:
        return field_holders(seen.decoded()) == field_holders(now.decoded())  # they decide what an apply removes
    return action.how is How.DELETE


def _is_for_unknown_field(error: ApiError) -> bool:
    return error.code == 500 and "typed patch" in str(error)


def _blamed(action: Action, error: ApiError) -> BrokerError:
    message = f"cannot {_DOING.get(action.verb, action.verb.value)} {action.target}: {error}"
    is_the_hooks = error.code in (400, 413, 422) or (action.how is How.APPLY and _is_for_unknown_field(error))
    blamed = HookError(message) if is_the_hooks else ApiError(message, error.code, error.reason)
    blamed.condition_reason = Reason.WRITE_REFUSED
    return blamed
