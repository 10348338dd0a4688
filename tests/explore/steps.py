"""What users do. Each step is a coroutine of a run and the step's argument. Twins take the same steps."""

import json
import secrets
from dataclasses import dataclass

from tests.explore import oracles
from tests.explore.features import FEATURES, HOLDER, RUN, fit_together
from tests.explore.hooks import SELECTED
from tests.explore.kinds import MIRRORED, SOURCE
from tests.faults.judge import encoded
from tests.support.kinds import CONFIG_MAP, uid

PAUSED, RESYNC, TRACKED_BY = "hookbroker.io/paused", "hookbroker.io/resync", "hookbroker.io/tracked-by"
STEPS = {}


@dataclass(frozen=True)
class StepType:
    act: object
    arguments: object = lambda draft: [None]  # those that make sense for a `Draft`; with none, the step does not
    weight: float = 1  # 0: the generator puts it in fixed places
    prepare: object = None  # runs before the step's faults begin
    holds: bool = False  # whether it lasts until `resume`


def step(arguments=StepType.arguments, **options):
    def register(act):
        STEPS[act.__name__.replace("_", "-")] = StepType(act, arguments, **options)
        return act

    return register


def toggled(features, name):
    """The features without that one, or with it in place of any other of its family."""
    if name in features:
        return features - {name}
    family = FEATURES[name].one_of
    return {other for other in features if not family or FEATURES[other].one_of != family} | {name}


def _children(*kinds):
    """Not one that runs once, which is never repaired, nor an immutable one, which nobody can edit."""
    return lambda draft: [
        name
        for name, child in draft.children.items()
        if (not kinds or child["kind"] in kinds) and name != "once" and not child.get("immutable")
    ]


def _when(condition, *arguments):
    return lambda draft: (arguments or [None]) if condition(draft) else []


def _has_groups(draft):
    return draft.features & {"returned-groups", "declared-groups"}


def _has_sources(draft):
    return draft.controller == "map" or draft.features & {"related-rule", "related-hook"}


def _editable_features(draft):
    def only_changes_editable(after):
        changed = draft.features ^ after
        return fit_together(draft.controller, after) and all(FEATURES[name].editable for name in changed)

    return [name for name in FEATURES if only_changes_editable(toggled(draft.features, name))]


# The parent


@step(weight=0, prepare=lambda run: run.set_up())
async def create(run, _):
    await run.create_parent()


@step(lambda draft: range(2, 10), weight=4)
async def edit_parent(run, version):
    await run.edit_spec(version=version)


@step(_children(), weight=2)
async def drop_child(run, name):
    """Or wants it again."""
    await run.edit_spec(without=sorted(set(run.spec["without"]) ^ {name}))


@step(_when(_has_groups, "config to app", "config to none", "front to db", "front to none", "plain to app"), weight=3)
async def move_child(run, move):
    name, group = move.split(" to ")
    await run.edit_spec(moved=run.spec["moved"] | {name: "" if group == "none" else group})


@step(_when(_has_groups, "app"), weight=1.5)
async def switch_group(run, name):
    await run.edit_spec(disabled=sorted(set(run.spec["disabled"]) ^ {name}))


@step(lambda draft: ["Background", "Foreground", "Orphan"], weight=0)
async def delete(run, propagation):
    await run.delete_parent(propagation)


# The controller


@step(_editable_features, weight=8)
async def toggle(run, name):
    await run.edit_features(toggled(run.features, name))


@step(weight=0.5)
async def edit_controller(run, _):
    """Changes nothing that matters, but makes the broker start the controller anew."""
    run.controller_edits += 1
    await run.edit_features(run.features)


async def _uninstall(run):
    await run.lift_holds()
    await run.world.delete(run.controller)

    async def is_gone():
        return (run.controller["kind"], "controller") not in run.objects

    await run.world.until(is_gone, "a controller to go")
    await run.quiet()
    oracles.judge_uninstalled(run)
    run.controller_edits += 1


@step(prepare=_uninstall)
async def reinstall(run, _):
    await run.create_controller()


async def _forget_a_child_under_a_limit(run):
    """The hook leaves a child out for a while, or lists one for a while, when `deleteLimit` lets nothing go."""
    await run.lift_holds()
    await run.edit_features(run.features | {"delete-limit"})
    await run.settle()
    for _ in range(2):
        await drop_child(run, "plain")
        await run.settle()


# Only once, since what the release lets through is not counted for ten minutes.
@step(
    _when(lambda draft: all(each.name != "trip-brake" for each in draft.steps)),
    weight=0.7,
    prepare=_forget_a_child_under_a_limit,
)
async def trip_brake(run, _):
    await run.edit_features(run.features - {"delete-limit"})
    await run.world.patch(run.controller, {"metadata": {"annotations": {RESYNC: secrets.token_hex(4)}}})


# Other objects


@step(_children("ConfigMap", "Secret", "Widget"))
async def edit_child(run, name):
    if child := run.child(name):
        value = encoded("edited") if child["kind"] == "Secret" else "edited"
        await run.world.patch(child, {"spec" if "spec" in child else "data": {"version": value}})


@step(_children("ConfigMap", "Widget", "Deployment"), weight=2)
async def add_to_child(run, name):
    """Sets a field that the hook does not ask for, or that is ignored."""
    if child := run.child(name):
        field, value = ("replicas", 5) if "replicas" in child.get("spec", ()) else ("theirs", "kept")
        section = "spec" if "spec" in child else "data"
        await run.world.patch(child, {section: {field: value}})
        run.others_fields[uid(child)] = section, field, value


@step(lambda draft: [name for name in _children()(draft) if name != HOLDER])
async def delete_child(run, name):
    """Not the holder, with which Kubernetes would delete a retained child."""
    if child := run.child(name):
        await run.remove(child)


@step(_when(_has_sources, "one", "two"))
async def edit_source(run, name):
    if source := run.objects.get((SOURCE.kind, name)):
        run.note_given(await run.world.patch(source, {"spec": {"version": source["spec"]["version"] + "+"}}))


@step(_when(_has_sources))
async def delete_source(run, _):
    if source := run.objects.get((SOURCE.kind, "two")):
        await run.remove(source)


@step(_when(lambda draft: "cluster-scoped-parent" not in draft.features, "config", "front"))
async def copy_child(run, name):
    """Copies a child to another namespace with all its marks, as a replicator does."""
    if (child := run.child(name)) and (CONFIG_MAP.kind, f"far/{name}") not in run.objects:
        elsewhere, metadata = run.design.elsewhere, child["metadata"]
        annotations = dict(metadata.get("annotations", {}))
        if TRACKED_BY in annotations and "scope" not in run.scenario.all_features:
            # Outside the controller's scope, not even marks that name the copy make it a child.
            marks = json.loads(annotations[TRACKED_BY])
            marks["child"]["namespace"] = elsewhere
            annotations[TRACKED_BY] = json.dumps(marks, separators=(",", ":"), sort_keys=True)
        labels = metadata["labels"] | {RUN: run.name}
        await run.give(CONFIG_MAP(name, namespace=elsewhere, labels=labels, annotations=annotations))


# Holds, each of which lasts until `resume`


@step(holds=True)
async def pause_parent(run, _):
    await run.hold("pause-parent", lambda on: run.edit_parent({"metadata": _paused(on)}))


@step(holds=True, weight=1.5)
async def pause_controller(run, _):
    await run.hold("pause-controller", lambda on: run.world.patch(run.controller, {"metadata": _paused(on)}))


def _paused(on):
    return {"annotations": {PAUSED: "true" if on else None}}


@step(holds=True, weight=2)
async def deselect(run, _):
    async def switch(on):
        if not run.propagation:
            await run.edit_parent({"metadata": {"labels": {SELECTED: None if on else run.name}}})

    await run.hold("deselect", switch)


@step(holds=True, weight=1.5)
async def stop_hook(run, _):
    async def switch(on):
        """The hook server looks at the run's holds."""

    await run.hold("stop-hook", switch)


@step(_when(_has_groups), holds=True)
async def block_group(run, _):
    await run.hold("block-group", lambda on: run.edit_spec(blocked=on))


@step(weight=0, holds=True, prepare=lambda run: run.world.retire_old_gadgets(run))
async def retire_version(run, _):
    """The CRD stops serving the version that the controller names, which follows only at `resume`."""

    async def switch(on):
        if not on:
            await run.edit_features(toggled(run.features, "gadgets"))

    await run.hold("retire-version", switch)


@step(weight=0, prepare=lambda run: run.lift_holds(keep=1))
async def resume(run, _):
    for name in list(run.holds):
        await run.lift(name)


# Backups


async def _restore_while_paused(run):
    """New UIDs and no owner references, with the labels, annotations and managedFields of before."""
    await run.lift_holds()
    await pause_controller(run, None)
    await run.settle()
    children = [child for child in run.children.values() if run.is_claimed(child)]
    saved = [await run.world.get(obj) for obj in (run.parent, *children)]
    run.removed.update(map(uid, children))  # one may go with its holder
    for obj in (*children, run.parent):
        await run.remove(obj)
    for obj in saved:
        kept = ("name", "namespace", "labels", "annotations", "finalizers", "managedFields")
        obj["metadata"] = {key: value for key, value in obj["metadata"].items() if key in kept}
        obj["apiVersion"] = MIRRORED[obj["kind"]].api_version
    run.parent = await run.world.create(saved[0])
    for obj in saved[1:]:
        run.restored.add(uid(await run.world.create(obj)))
        # A create gives every field to its writer, so Velero puts the former managers back afterwards.
        await run.world.patch(obj, {"metadata": {"managedFields": obj["metadata"].get("managedFields")}})
    run.lost_patches = "patches" not in run.features
    await run.settle()


# A restored parent does not take back remote children, which might be another home's.
@step(_when(lambda draft: "remote-group" not in draft.features), weight=1.5, prepare=_restore_while_paused)
async def restore(run, _):
    await run.lift("pause-controller")


@step(weight=0, prepare=lambda run: run.lift_holds())
async def check(run, _):
    """Where the run is compared with its twins, and where nothing may be written any more."""
    await run.check()
