"""What the next sync of each parent in a live cluster would write."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from broker.controller.delete_brake import DeleteBrake
from broker.definition.controller import Defaults
from broker.definition.redirect import refuse_unknown_services
from broker.inspection.diffs import Versions
from broker.inspection.summary import Write
from broker.kube.access import AccountAccess
from broker.kube.references import NotLoaded, References
from broker.model.actions import Verb
from broker.model.errors import ApiError, BrokerError, DefinitionError, HookError, SetupError
from broker.model.keys import Resource
from broker.model.record import SyncRecord, Wait
from broker.model.stored import Stored
from broker.plan.secret_values import SecretValues
from broker.plan.writes import writes_for
from broker.preview.dry_run import DryRun, Preview, Seams
from broker.preview.live import Clusters, DryRunCluster
from broker.preview.targets import find_controllers
from broker.reconcile.masking import hide_secret_values
from broker.util.jsontext import Json
from broker.util.tasks import for_each

_AT_ONCE = 4  # parents; a hook with one thread and the usual backlog takes that many calls


class ParentPlan(NamedTuple):
    """What one parent's next sync would do. For a controller that cannot run, `parent` is empty."""

    controller: str
    parent: str
    changes: list[Json]
    waits: list[str]
    errors: list[str]
    outdated: list[str]  # children that differ, and are left as they are
    warnings: list[str]
    said: list[str]  # the replies of failing hooks


@dataclass
class Planner:
    clusters: Clusters
    defaults: Defaults
    hook_urls: Mapping[str, str]
    namespace: str  # of the parents; "" for all
    progress: Callable[[str, int, int], None]  # the controller, and how many of how many parents

    async def plan(self, target: str) -> list[ParentPlan]:
        controllers, plans = await find_controllers(self.clusters, target), []
        if not controllers:
            raise SetupError(f"the cluster has no controller {target}".rstrip())
        if self.hook_urls and len(controllers) > 1:
            raise SetupError("--hook-url needs one controller: name it")
        refuse_unknown_services((controller.decoded() for _, controller in controllers), self.hook_urls)
        for resource, controller in controllers:
            try:
                plans += await self._plan_controller(controller)
            except BrokerError as error:
                plans.append(ParentPlan(f"{resource.kind}/{controller.name}", "", [], [], [str(error)], [], [], []))
        return plans

    async def _plan_controller(self, controller: Stored) -> list[ParentPlan]:
        dry_run = DryRun(controller.decoded(), self.defaults, self.hook_urls)
        definition, done = dry_run.definition, 0
        access, brake = AccountAccess(self.clusters.home.connection, definition.user), DeleteBrake(lambda: None)
        brake.observe(controller.decoded())
        brake.set_limit(definition.delete_limit)

        def new_seams() -> Seams:
            cluster = DryRunCluster(self.clusters, definition, access, brake)
            return Seams(cluster, cluster, dry_run.caller, cluster.has_learnt_more)

        async def plan_parent(parent: tuple[Resource, Stored]) -> ParentPlan:
            nonlocal done
            records = [await with_replacements_tried(sync) for sync in await dry_run.run(*parent, new_seams)]
            if controller.paused or parent[1].paused:
                records[0].waits.append(Wait("all of this", "paused"))
            done += 1
            self.progress(str(definition.id), done, len(parents))
            return _parent_plan(parent[0].describe(parent[1].namespace, parent[1].name), records)

        try:
            await load_credentials(self.clusters, dry_run)
            parents = await self._parents(dry_run)
            return await for_each(parents, plan_parent, _AT_ONCE)
        finally:
            await dry_run.hooks.close()

    async def _parents(self, dry_run: DryRun) -> list[tuple[Resource, Stored]]:
        definition, parents = dry_run.definition, []
        for ref in definition.synced_parents:
            if (table := await self.clusters.loaded(ref)) is None:
                raise DefinitionError(f"unknown resource {ref}: the cluster does not serve it")
            found = [stored for stored in table.within(self.namespace) if definition.concerns(ref, stored)]
            parents += [(table.resource, stored) for stored in found]
        return parents


async def load_credentials(clusters: Clusters, dry_run: DryRun) -> None:
    references = References(clusters.home, clusters.news.set)
    while True:
        with suppress(NotLoaded):
            dry_run.hooks.load_credentials(references)
            return
        await clusters.wait_for_news()


async def with_replacements_tried(sync: Preview) -> SyncRecord:
    """A recreated child is deleted even if its replacement is invalid, which the server checks before the name."""
    recreated = {change.action.key for change in sync.record.changes if change.action.verb is Verb.RECREATE}
    for desired in (child for child in (sync.desired.children if sync.desired else ()) if child.key in recreated):
        try:
            await sync.context.writer.dry_run(writes_for(sync.context.definition, desired, None).create())
        except ApiError as error:
            if error.code in (400, 422) and "already allocated" not in str(error):
                sync.record.problems.append(HookError(f"once deleted, {desired.title} could not be created: {error}"))
                await hide_secret_values(sync.record)
    return sync.record


def _parent_plan(parent: str, records: list[SyncRecord]) -> ParentPlan:
    planned = ParentPlan(records[0].controller, parent, [], [], [], [], [], [])
    for record in records:
        changes = [change for change in record.changes if not change.error]
        secrets = SecretValues.of(record) if changes else None
        for change in sorted(
            changes, key=lambda change: (change.action.key == record.subject.parent, change.action.key)
        ):
            write, diff = Write.of(change), Versions.around(change).diff(secrets)
            planned.changes.append({"verb": write.verb, "target": write.target, "diff": diff})
        waits = [f"{wait.what}: {wait.why}" for wait in record.waits]
        # Without an observation, nothing is known about the parent, which must not read as "no change".
        (planned.waits if record.observed else planned.errors).extend(waits)
        planned.errors.extend(problem.line for problem in record.problems)
        planned.outdated.extend(f"{child.what}: {child.why}" for child in record.outdated)
        planned.warnings.extend(notice.message for notice in record.notices if notice.type == "Warning")
        planned.said.extend(filter(None, [record.said]))
        if record.conflicts:
            planned.waits.append("some objects changed meanwhile, so there may be more")
    return planned
