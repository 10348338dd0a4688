"""Each desired patch beside its target."""

import asyncio
from collections.abc import Collection, Iterable, Sequence

import msgspec

from broker.definition.selections import Interest, Selection
from broker.model.actions import Action
from broker.model.keys import Key, Resource, ResourceRef
from broker.model.record import StageReport, Wait
from broker.model.stored import Stored
from broker.model.table import Table, Unknown, Why
from broker.plan.diff import Baseline, size_of_pair
from broker.plan.patches import Patch, apply_patch
from broker.reconcile.observed import Observed
from broker.reconcile.seams import Reader, current_object
from broker.reconcile.state import ParentState
from broker.util.offload import offload


def with_current_targets(observed: Observed, reader: Reader) -> Observed:
    """A withdrawal names its target's version, which may have moved on during the hook's call."""

    def current(key: Key, seen: Stored) -> Stored:
        now = current_object(reader, key)
        return now if now and now.body and now.uid == seen.uid else seen

    patched = {key: (resource, current(key, seen)) for key, (resource, seen) in observed.patched.items()}
    return msgspec.structs.replace(observed, patched=patched)


class PatchComparison:
    def __init__(self, observed: Observed, reader: Reader, state: ParentState, report: StageReport) -> None:
        self._observed = observed
        self._reader = reader
        self._state = state
        self._report = report

    async def writes(self, patches: Sequence[Patch]) -> tuple[frozenset[Key], list[Action]]:
        """The targets that exist, and the writes for those that lack their patch."""
        await self._fetch_targets(patches)
        manager, writes, kept = self._observed.ownership.patch_manager, [], dict[Key, Baseline | None]()
        created = self._observed.content["metadata"].get("creationTimestamp") or ""
        for patch in patches:
            target, title = current_object(self._reader, patch.key), patch.resource.describe(*patch.key[1:])
            if target is None and patch.key in self._observed.patched:
                self._report.conflicts.append(title)
                kept[patch.key] = None
            elif target is None or patch.uid not in (None, "", target.uid):
                if not patch.uid:
                    self._report.waits.append(Wait(f"patch {title}", "it does not exist yet"))
            else:
                baseline, digest = self._state.patches.get(patch.key), hash(patch.raw)
                baseline = baseline if baseline and baseline.stored.uid == target.uid else None
                is_checked = baseline and (baseline.digest, baseline.stored.version) == (digest, target.version)
                former = [] if is_checked else self._former_patchers(patch.key.ref, target)
                if former is None:
                    self._report.waits.append(Wait(f"patch {title}", "the controller's parents are yet to be listed"))
                if target.body is None or former is None:
                    self._report.conflicts.append(title)
                elif not is_checked:
                    arguments = patch, target, manager, baseline, former, created
                    await asyncio.sleep(0)
                    write = await offload(size_of_pair(patch.raw, target), apply_patch, *arguments)
                    writes += [write] if write else []
                    baseline = None if write else Baseline(digest, digest, target)  # a write may succeed only in part
                kept[patch.key] = baseline
        self._state.patches = {key: baseline for key, baseline in kept.items() if baseline}
        return self._under_every_name(kept), writes

    def _under_every_name(self, targets: Collection[Key]) -> frozenset[Key]:
        """Two API groups may serve one object, and a withdrawal through either removes its patch."""
        uids = {target.uid for key in targets if (target := current_object(self._reader, key))}
        return frozenset(targets).union(key for key, (_, live) in self._observed.patched.items() if live.uid in uids)

    def _former_patchers(self, ref: ResourceRef, target: Stored) -> list[str] | None:
        """The field managers of this controller's parents that are gone. None until the parents are listed."""
        observed, controller = self._observed, self._observed.definition.id
        others = (uid for uid in controller.patching_parents(target.patchers) if uid != observed.parent.uid)
        if not (unseen := [controller.patch_manager(uid) for uid in others if not self._reader.exists(uid)]):
            return []
        tables = list(map(self._reader.table, observed.definition.parents))
        if any(isinstance(table, Unknown) and table.why is not Why.ABSENT for table in tables):
            return None
        is_open_to_all = any(rule.cluster_scope for rule in observed.definition.patches if rule.ref == ref)
        may_be_elsewhere = is_open_to_all or target.namespace != observed.parent.namespace
        is_unsure = may_be_elsewhere and any(isinstance(table, Table) and table.watched_namespaces for table in tables)
        return [] if is_unsure else unseen

    async def _fetch_targets(self, patches: Iterable[Patch]) -> None:
        lacking: dict[Resource, list[Stored]] = {}
        for patch in patches:
            ref, namespace, name = patch.key
            self._reader.follow(Selection(ref, namespace, frozenset([name]), interest=Interest.PATCHES))
            if (target := current_object(self._reader, patch.key)) and target.body is None:
                lacking.setdefault(patch.resource, []).append(target)
        for resource, targets in lacking.items():
            await self._reader.fetch_bodies(resource, targets)
