"""One run of a scenario, with a namespace, a controller and a parent of its own."""

import asyncio
import secrets
import time
from collections import Counter
from contextlib import AsyncExitStack
from typing import NamedTuple

from tests.explore import oracles
from tests.explore.faults import KILLS, OF_A_RUN, OF_THE_BROKER, ON_A_WRITE
from tests.explore.features import RUN, Design
from tests.explore.hooks import SELECTED, controller_spec
from tests.explore.kinds import CHILD_KINDS, CONTROLLERS, MISSING, OLD_GADGET, PARENT_KINDS, SOURCE
from tests.explore.scenario import NEW_SPEC
from tests.explore.steps import STEPS
from tests.explore.traffic import Traffic
from tests.faults.judge import is_going
from tests.support.kinds import CONFIG_MAP, NAMESPACE, owners, uid, version

ADMISSION = "explore.test/admission"
# Parents and sources are another controller's attachments, as objects in a cluster often are.
ANNOTATIONS = {"team": "a", "metacontroller.k8s.io/decorator-controller": "another"}
# Both must pass in silence before something that is due counts as stuck. The broker waits 30 s for a lost write.
PATIENT_SECONDS, PATIENT_PROBES = 35, 15
RESTLESS_AFTER = 300  # writes in one step
_CHILD_KINDS = {kind.kind for kind in CHILD_KINDS}


async def restart(broker, crowd):
    await broker.kill()
    await broker.start()


class Question(NamedTuple):
    """What a request to a hook shows of the broker's view."""

    replica: object
    url: str
    parent: tuple  # its UID and generation
    clusters_ready: bool = True


class Run:
    """`twin` is the undisturbed run, for a disturbed one. Objects are keyed by kind and by a name that twins share."""

    def __init__(self, world, scenario, twin=None, spec=NEW_SPEC, sources=None):
        self.world, self.broker, self.scenario, self.twin = world, world.broker, scenario, twin
        self.name = f"run-{secrets.token_hex(5)}"
        self.features, self.spec = set(scenario.features), dict(spec)
        self.sources = sources or {"one": "1", "two": "1"}
        self.parent = self.controller = None
        self.controller_edits = 0
        self.holds = {}  # by name, the function that switches each
        self.hook_fault = None
        self.answered = None  # the `Question` that its hook last answered
        self.propagation = None  # once the parent has been deleted
        self.traffic = Traffic()
        self.write_counts = []  # of each step that it has taken
        self.faults_met = set()  # (the step's place, the fault)
        self.offences = []
        # What the oracles go by.
        self.objects = {}
        self.given = {}  # what is not the parent's, as it was last written
        self.others_fields = {}  # by UID
        self.removed = set()  # the UIDs of what a user deleted
        self.restored = set()
        self.lost_patches = False
        self.deletions = Counter()
        self.deleted_in_step = {}
        self.retaining = set()  # the features that retain, once the broker has had the chance to act on them
        self.before_deletion = {}
        self.held_at_deletion = False
        self.finalized = False  # what the hook last said
        self.was_finalized = False
        self.told_of_outage = False
        self.checked = self.ended = None
        self.was_checked = asyncio.Event()
        world.runs[self.name] = self
        world.broker.busy.add(self)

    @property
    def design(self):
        return self.design_with(self.features)

    def design_with(self, features):
        return Design(self.name, self.broker.name, features, self.spec)

    @property
    def children(self):
        """Whatever is of a child kind, and was not given."""
        return {key: obj for key, obj in self.objects.items() if key[0] in _CHILD_KINDS and key not in self.given}

    @property
    def live_parent(self):
        return self.objects.get((self.parent["kind"], "parent"))

    def child(self, name):
        """The child of that name in the home cluster, if the parent has it."""
        found = (obj for (_, key), obj in self.children.items() if key in (name, f"far/{name}"))
        return next(filter(self.is_claimed, found), None)

    def is_claimed(self, obj):
        return uid(self.parent) in (*owners(obj), obj["metadata"].get("labels", {}).get("hookbroker.io/parent-uid"))

    def key(self, obj, *, remote=False):
        name, namespace = obj["metadata"]["name"], obj["metadata"].get("namespace", "")
        if name == self.name:
            name = "parent" if any(obj["kind"] == kind.kind for kind in PARENT_KINDS) else "controller"
        return obj["kind"], ("remote/" if remote else "far/" if namespace.endswith("-far") else "") + name

    def observe(self, old, new, remote):
        key = self.key(new or old, remote=remote)
        if new:
            self.objects[key] = new
        elif uid(self.objects.get(key, old)) == uid(old):
            self.objects.pop(key, None)
        if key[1] != "controller":
            self.traffic.touch()
        oracles.judge_change(self, key, old, new)

    # Taking the steps

    async def play(self):
        for place, step in enumerate(self.scenario.steps):
            await self._take(place, step)
        await self.lift_holds()
        self.ended = oracles.snapshot(self)
        oracles.judge_end(self)
        await oracles.judge_page(self)
        self.broker.busy.discard(self)
        await self._clean_up()

    async def _take(self, place, step):
        step_type, faults = STEPS[step.name], step.faults
        if step_type.prepare:
            await step_type.prepare(self)
        writes = self.twin.write_counts[place] if self.twin else 0
        traffic, self.deleted_in_step = self.traffic, {}

        async def act():
            traffic.writes, traffic.hit = [], False
            traffic.chosen_write = (step.write - 1) % max(writes, 1) + 1
            traffic.fault = next((fault for fault in faults if fault in KILLS), traffic.fault)
            await step_type.act(self, step.argument)
            traffic.touch()

        async with AsyncExitStack() as under_way:
            for fault in filter(OF_A_RUN.get, faults):
                await under_way.enter_async_context(OF_A_RUN[fault](self))
            if shared := next(filter(None, map(OF_THE_BROKER.get, faults)), None):
                await self.broker.share(shared, self, act)
            else:
                await act()
            if any(map(OF_A_RUN.get, faults)):
                await self.quiet()
        if "hook-misspells-kinds" in faults:  # that need not fail a sync, and nothing else says that the hook is mended
            await self._resync()
        if step.name != "check":
            await self.settle()
        traffic.fault = None
        self.faults_met |= {(place, fault) for fault in faults if traffic.hit or fault not in ON_A_WRITE}
        self.write_counts.append(len(traffic.writes))

    async def check(self):
        self.checked = oracles.snapshot(self)
        self.was_checked.set()
        await oracles.judge_page(self)
        await oracles.judge_admission(self)
        self.traffic.writes = []
        failing = self._is_failing
        if self.twin:
            await self._resync()
        else:
            await self.broker.share(restart, self, None)
        await self.settle()
        oracles.judge_rest(self, failing)

    # Waiting

    async def quiet(self, probes=0, seconds=0, unless=lambda: False):
        """Until nothing has happened to this run during so many whole probes, or `unless` holds."""
        traffic, silent = self.traffic, 0
        while silent < (probes or self.world.quiet_probes) or time.monotonic() < traffic.last_active + seconds:
            began = await self.broker.probe()
            silent = 0 if traffic.under_way or traffic.last_active > began else silent + 1
            if unless() or len(traffic.writes) > RESTLESS_AFTER:
                return

    async def settle(self):
        """Until it is quiet and nothing is due. A failing parent is synced once more, in place of its backoff.

        Silence counts only while nothing is due, since the broker's work begins just when that ends.
        """
        self.traffic.touch()
        retried = False

        def needs_retry():
            return self._is_failing and not retried and "stop-hook" not in self.holds

        def goes_on():
            return needs_retry() or not self._due()

        while len(self.traffic.writes) <= RESTLESS_AFTER:
            await self.quiet(unless=self._due)
            if needs_retry():
                retried = True
                await self._resync()
            elif self._due():
                await self.quiet(PATIENT_PROBES, PATIENT_SECONDS, unless=goes_on)
                if not goes_on():
                    self.world.stuck[self._due()] += 1
                    break
                self.traffic.touch()
            else:
                break
        else:
            oracles.report(self, 4, "it never settles", self.traffic.writes[-1])
        if not self.is_paused and "deselect" not in self.holds and not self.propagation:
            # A rule needs no hook, but a response does.
            self.retaining |= self.features & ({"retain"} if self.holds else {"retain", "retain-one", "holder"})
        oracles.judge_settled(self)

    @property
    def is_paused(self):
        return bool(self.holds.keys() & {"pause-parent", "pause-controller"})

    @property
    def _is_failing(self):
        return self.broker.controllers.get(self.name, {}).get("failing", 0) > 0

    def _due(self):
        """What the broker or Kubernetes' own controllers have yet to do, if that shows."""
        design, broker = self.design, self.broker
        controller = self.objects.get((self.controller["kind"], "controller"), {})
        listed = broker.controllers.get(self.name, {})
        is_braked = "delete-limit" in self.features and listed.get("message", "").startswith("deleteLimit")
        if not (listed.get("ready") or is_braked):
            return "the controller is not ready"
        if controller.get("status", {}).get("observedGeneration", 0) < self.controller["metadata"]["generation"]:
            return "the controller's edit is not read"
        unserved = {MISSING, *([OLD_GADGET] if self.world.gadgets_retired else ())}
        if not all(map(broker.home.is_watching, {design.parent_kind, *design.rules} - unserved)):
            return "a watch is missing"
        parent = self.live_parent
        # A remote watch opens only when a sync needs it.
        needs_remote = parent and not self.is_paused and self.features & {"remote-group", "remote-related"}
        if needs_remote and not broker.remote.is_watching(CONFIG_MAP):
            return "a remote watch is missing"
        if parent and self.propagation:
            by_kubernetes = {"orphan", "foregroundDeletion"} & set(parent["metadata"].get("finalizers", ()))
            if by_kubernetes or not self.holds.keys() - {"deselect"}:
                return "the parent is terminating"
        living = set(map(uid, self.objects.values()))
        for child in self.children.values():
            if is_going(child) or (owners(child) and living.isdisjoint(owners(child))):
                return "garbage is not collected"
            if child["kind"] == "Deployment" and (
                child["status"].get("observedGeneration") != child["metadata"]["generation"]
            ):
                return "a Deployment's edit is not read"
        if parent and not self.propagation and not self.holds.keys() - {"block-group"}:
            latest = Question(broker.leader, self._hook_url, (uid(parent), parent["metadata"]["generation"]))
            if self.answered != latest:
                return "the hook has not answered for things as they are"
        is_finalizing = parent and "finalize" in design.hooks and self.holds.keys() == {"deselect"}
        if is_finalizing and self.answered and not self.answered.clusters_ready and oracles.is_held_by_hook(parent):
            return "the finalize hook has not seen its cluster come back"
        return None

    async def _resync(self):
        await self.edit_parent({"metadata": {"annotations": {"hookbroker.io/resync": secrets.token_hex(4)}}})

    # What steps are made of

    async def set_up(self):
        world, design, features = self.world, self.design, self.scenario.all_features
        admits = "admission" in self.scenario.faults
        await world.create(NAMESPACE(self.name, labels={ADMISSION: world.name} if admits else {}))
        if features & {"scope", "gadgets", "old-gadgets"} or any(s.name == "copy-child" for s in self.scenario.steps):
            await world.create(NAMESPACE(design.elsewhere))
        if "clusterSelector" in design.spec:
            await world.create(NAMESPACE(self.name), remote=True)
        if "remote-related" in features:
            await self.give(CONFIG_MAP("remote-source", namespace=self.name), remote=True)
        if "patches" in features:
            await self.give(CONFIG_MAP("target", namespace=self.name, data={"theirs": "kept"}))
        if self.scenario.controller == "map" or features & {"related-rule", "related-hook"}:
            for name, value in self.sources.items():
                metadata = {"namespace": self.name, "labels": {RUN: self.name}, "annotations": ANNOTATIONS}
                await self.give(SOURCE(name, **metadata, spec={"version": value}))
        for obj in design.given:
            await self.give(obj)
        for obj in design.adoptable:
            await world.create(obj)
        await self.create_controller()

    async def create_controller(self):
        kind, spec = CONTROLLERS[self.scenario.controller], self._controller_spec()
        self.controller = await self.world.create(kind(self.name, labels=self.broker.labels, spec=spec))

    @property
    def _hook_url(self):
        return f"{self.world.hook_url}/{self.name}/{self.controller_edits},{','.join(sorted(self.features))}"

    def _controller_spec(self):
        return controller_spec(self.scenario.controller, self.design, self._hook_url)

    async def edit_features(self, features):
        self.features = set(features)
        self.retaining &= self.features
        patch = [{"op": "replace", "path": "/spec", "value": self._controller_spec()}]
        self.controller = await self.world.patch(self.controller, patch)

    async def create_parent(self):
        kind = self.design.parent_kind
        self.spec["selector"] = {"matchLabels": {RUN: self.name}}
        metadata = {"labels": {SELECTED: self.name}, "annotations": ANNOTATIONS}
        metadata |= {"namespace": self.name} if kind.namespaced else {}
        self.parent = await self.world.create(kind(self.name, **metadata, spec=self.spec))

    async def edit_parent(self, patch):
        await self.world.patch(self.parent, patch)
        self.traffic.touch()

    async def edit_spec(self, **fields):
        self.spec |= fields
        await self.edit_parent({"spec": fields})

    async def delete_parent(self, propagation):
        self.before_deletion = {key: obj for key, obj in self.children.items() if self.is_claimed(obj)}
        self.propagation, self.held_at_deletion = propagation, bool(self.holds)
        await self.world.delete(self.parent, propagation)

    async def give(self, obj, *, remote=False):
        self.given[self.key(obj, remote=remote)] = await self.world.create(obj, remote=remote)

    def note_given(self, obj):
        self.given[self.key(obj)] = obj

    async def remove(self, obj, *, remote=False):
        """Deletes an object, whatever its finalizers."""
        self.removed.add(uid(obj))
        self.given.pop(self.key(obj, remote=remote), None)
        if obj["kind"] not in _CHILD_KINDS and self.objects.get(self.key(obj), obj)["metadata"].get("finalizers"):
            await self.world.patch(obj, {"metadata": {"finalizers": None}})
        await self.world.delete(obj, remote=remote)

    async def hold(self, name, switch):
        self.holds[name] = switch
        await switch(True)

    async def lift(self, name):
        await self.holds.pop(name)(False)

    async def lift_holds(self, keep=0):
        """One at a time, since the broker may see changes of different objects in any order."""
        for name in reversed(list(self.holds)[keep:]):
            self.deleted_in_step = {}
            await self.lift(name)
            await self.settle()
        self.deleted_in_step = {}

    async def _clean_up(self):
        """Its namespaces stay, since deleting one costs more than a run does."""
        del self.world.runs[self.name]
        await self.world.delete(self.controller)
        if "remove-finalizers" in self.features:  # the broker may be gone before it gets to that
            await self.world.patch(self.controller, {"metadata": {"finalizers": None}})
        for (_, name), obj in list(self.objects.items()):
            if name != "controller" and not owners(obj):
                await self.remove(obj, remote=name.startswith("remote/"))

    def is_as_given(self, key):
        return key in self.objects and version(self.objects[key]) == version(self.given[key])
