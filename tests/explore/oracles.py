"""The five oracles. They compare runs with each other and with their own past, and so need no expected values.

1. A disturbed run ends as its undisturbed twin does, and deletes nothing that the twin keeps.
2. An edited parent ends as a fresh one with the same spec does, and no edit takes away a child that is still wanted.
3. After deletion, just what was retained or orphaned is left, and no finalizer stays.
4. Once settled, nothing is written, after a restart too.
5. Nothing that is not the parent's is changed, and no Secret's value shows anywhere else.

Where docs/ let two runs differ, a function below states that rule.
"""

import json
from collections import Counter
from typing import NamedTuple

from tests.explore.faults import OF_THE_BROKER
from tests.explore.features import HELD, HOLDER, RETAINED_ALONE
from tests.explore.hooks import MUTATED, REFUSED_VERSION
from tests.explore.kinds import CHILD_KINDS
from tests.faults.judge import is_going, leaks_secret, reveals_secret
from tests.support.kinds import uid

REWRITTEN = "mirror.test/"  # what admission puts before an image
TARGET = ("ConfigMap", "target")
PER_READY_CLUSTER = ("ConfigMap", "cluster-is-ready")
_CHILD_KINDS = {kind.kind for kind in CHILD_KINDS}
_RETAINED_BY = {RETAINED_ALONE: "retain-one", HOLDER: "holder", HELD: "holder"}
_COMPARED_ANNOTATIONS = ("team", "hookbroker.io/group", "hookbroker.io/depends-on", "hookbroker.io/retain")


class Offence(NamedTuple):
    oracle: int
    what: str  # the same for every scenario with the same symptom
    detail: str = ""

    @property
    def symptom(self):
        return self[:2]

    def __str__(self):
        return f"oracle {self.oracle}: {self.what}" + (f": {self.detail}" if self.detail else "")


class Snapshot(NamedTuple):
    objects: dict  # by key, what twins have in common
    deletions: Counter
    features: frozenset
    spec: dict
    sources: dict


def report(run, oracle, what, detail=""):
    run.offences.append(Offence(oracle, what, str(detail).replace(run.name, "RUN")))


def _title(key):
    return " ".join(key)


# What is compared


def _content(obj):
    """What the hook asked for. The fields that others add are the fifth oracle's, and admission is no difference."""
    fields = obj.get("spec") or obj.get("data") or {}
    kept = {key: value for key, value in fields.items() if key not in ("theirs", "replicas")}
    return json.loads(json.dumps(kept).replace(REWRITTEN, ""))


def _child(run, obj):
    metadata = obj["metadata"]
    if not run.is_claimed(obj):
        return {"content": _content(obj), "owners": None}
    return {
        "content": _content(obj),
        "owners": [owner["apiVersion"] for owner in metadata.get("ownerReferences", ())],
        "annotations": {key: metadata.get("annotations", {}).get(key) for key in _COMPARED_ANNOTATIONS},
    }


def is_held_by_hook(parent):
    return any(name.startswith("metacontroller.io/") for name in parent["metadata"].get("finalizers", ()))


def _parent(obj):
    metadata, status = obj["metadata"], obj.get("status", {})
    return {
        "version": status.get("version"),
        "decorated": metadata.get("labels", {}).get("decorated"),
        "finalize": is_held_by_hook(obj),
        "groups": {name: group["state"] for name, group in status.get("groups", {}).items()},
        "conditions": {condition["type"]: condition["status"] for condition in status.get("conditions", ())},
    }


def snapshot(run):
    objects = {key: _child(run, obj) for key, obj in run.children.items()}
    if TARGET in run.given and "patched" in (data := run.objects.get(TARGET, {}).get("data", {})):
        objects[TARGET] = {"patched": data["patched"]}
    if run.live_parent:
        objects["parent", "itself"] = _parent(run.live_parent)
    sources = {name: obj["spec"]["version"] for (kind, name), obj in run.given.items() if kind == "Source"}
    return Snapshot(objects, run.deletions.copy(), frozenset(run.features), dict(run.spec), sources)


def _differences(ours, theirs):
    """Gives the key, the field that differs or how the object does, and the detail."""
    for key in sorted(ours.keys() | theirs.keys()):
        if key not in ours or key not in theirs:
            yield key, "extra" if key in ours else "missing", _title(key)
            continue
        for field in sorted(ours[key].keys() & theirs[key].keys()):
            if ours[key][field] != theirs[key][field]:
                yield key, field, f"{_title(key)}: {_first_difference(ours[key][field], theirs[key][field])}"


def _first_difference(ours, theirs, path=""):
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs) == 1:
        return _first_difference(ours[0], theirs[0], path)
    if isinstance(ours, dict) and isinstance(theirs, dict):
        key = next(key for key in ours | theirs if ours.get(key, ...) != theirs.get(key, ...))
        return _first_difference(ours.get(key), theirs.get(key), f"{path}.{key}")
    return f"{path} is {json.dumps(ours)}, not {json.dumps(theirs)}".strip()


# The rules by which runs may differ


def _retains(features, key):
    return key[0] == "ConfigMap" and bool({"retain", _RETAINED_BY.get(key[1])} & set(features))


def _may_stay_released(run, key, obj_uid):
    """A retained child that is no longer wanted stays. So does a restored one that the new parent never wanted."""
    return _retains(run.scenario.all_features, key) or obj_uid in run.restored


def _is_undeclared(run, features, key):
    """What a controller no longer declares is left as it is while its parent lives."""
    if key == TARGET:
        return "patches" not in features
    return key[0] in _CHILD_KINDS and key[0] not in {kind.kind for kind in run.design_with(features).rules}


def _may_lag(features, key, field):
    """Under OnDelete a child that differs is left alone, and its group is not ready meanwhile."""
    lags = (key[0], field) == ("Widget", "content") or field in ("groups", "conditions")
    return "on-delete" in features and lags


def _is_kept_by_tombstone(state, key):
    return "tombstone" in state.features and key[1].removeprefix("copy-") in {"one", "two"} - state.sources.keys()


def _follows_outage(run, key):
    """A hook that is told of a real outage may stop wanting the child that stands for that cluster."""
    return key == PER_READY_CLUSTER and run.told_of_outage


def _missed_foreground_deletion(run):
    """A foreground deletion that no broker recorded looks like any other, so what `finalize` lists is created again.

    A broker that is held back knows of it, or of the children that it took, only until it or the controller restarts.
    """
    if run.propagation != "Foreground" or not {"finalize", "stepwise-finalize"} & run.scenario.all_features:
        return False
    faults = (fault for step in run.scenario.steps if step.name == "delete" for fault in step.faults)
    return run.held_at_deletion or any(fault in OF_THE_BROKER and not fault.endswith("-watch") for fault in faults)


# As things happen


def _is_wanted(run, name):
    design, is_served = run.design, not run.propagation and "deselect" not in run.holds
    return is_served and name in design.children and design.homes[name] not in run.spec["disabled"]


def judge_change(run, key, old, new):
    if new and leaks_secret(new):
        report(run, 5, f"a Secret's value shows in a {key[0]}", _title(key))
    if uid(new or old) in run.removed:
        return
    if key[1] == "parent":
        _judge_parent_change(run, old, new)
    elif key[0] in _CHILD_KINDS and not _follows_outage(run, key):
        _judge_child_change(run, key, old, new)
    elif (new or old).get("parentPatch") and "delete-limit" not in run.features:  # `trip-brake` undoes an edit
        _judge_revision_change(run, key, old, new)


def _judge_parent_change(run, old, new):
    is_let_go = old and _parent(old)["finalize"] and not (new and _parent(new)["finalize"])
    is_leaving = run.propagation or "deselect" in run.holds
    if is_let_go and is_leaving and "finalize" in run.design.hooks and not run.was_finalized:
        report(run, 3, "a parent is let go before it is finalized")


def _children_of(revision):
    return [name for kind in revision.get("children") or () for name in kind["names"]]


def _judge_revision_change(run, key, old, new):
    if not new:
        run.deleted_in_step[key] = old["parentPatch"]
        is_rolling = run.features & {"rolling-in-place", "rolling-recreate"}
        if is_rolling and run.is_claimed(old) and uid(run.parent) not in run.removed:
            on_others = {name for obj in run.objects.values() if "parentPatch" in obj for name in _children_of(obj)}
            if left := [name for name in _children_of(old) if _is_wanted(run, name) and name not in on_others]:
                report(run, 2, "a revision is deleted while a child is on it", left[0])
    elif not (old or run.propagation) and key in run.deleted_in_step:
        report(run, 2, "a revision is deleted and created again")


def _judge_child_change(run, key, old, new):
    is_given_up = not is_going(old) and run.is_claimed(old) and (is_going(new) or not run.is_claimed(new))
    if is_given_up and key[0] == "ConfigMap" and _is_wanted(run, old["metadata"]["name"]):
        report(run, 2, f"a child that the hook wants is {'deleted' if is_going(new) else 'released'}", _title(key))
    if not is_going(old) and is_going(new):
        run.deletions[key] += 1
        run.deleted_in_step[key] = _content(old)
        if _retains(run.retaining, key):
            report(run, 3, "a retained child is deleted", _title(key))
    elif not old and run.deleted_in_step.get(key) == _content(new):
        if not run.propagation:
            report(run, 2, "a child is deleted and created again just as it was", _title(key))
        elif not _missed_foreground_deletion(run):
            report(run, 3, "a deleted parent's child is created again", _title(key))


def judge_settled(run):
    for key, given in run.given.items():
        live = run.objects.get(key)
        is_patched = key == TARGET and live and uid(live) == uid(given) and live["data"].get("theirs") == "kept"
        if not (is_patched or run.is_as_given(key)):
            report(run, 5, f"somebody else's object is {'changed' if live else 'deleted'}", _title(key))
    for key, child in run.children.items():
        section, field, value = run.others_fields.get(uid(child), (None, None, None))
        if section and child.get(section, {}).get(field) != value:
            report(run, 5, f"somebody else's field is changed in a {key[0]}", f"{_title(key)}: {section}.{field}")
    for path in run.traffic.leaks:
        report(run, 5, "a Secret's value is sent with another object", path)
    if parent := run.live_parent:
        if parent["spec"] != run.spec:
            report(run, 5, "the parent's spec is changed")
        if run.finalized and run.holds.keys() == {"deselect"} and _parent(parent)["finalize"]:
            report(run, 3, "a deselected parent keeps its finalizer, though it is finalized")


def judge_rest(run, failing):
    """A failing parent retries its writes, and an outage changes the groups' status. Neither has settled."""
    if run.traffic.writes and not failing and not run.told_of_outage:
        method, path = run.traffic.writes[0].split()
        resource = path.removesuffix("/status").split("/")[-1 if method == "POST" else -2]
        report(run, 4, f"it writes {resource} though it had settled", run.traffic.writes[0])


async def judge_page(run):
    if "secret" in run.scenario.all_features and run.live_parent:
        query = f"controller={run.name}&kind={run.parent['kind']}&name={run.name}&namespace={run.name}"
        shown = [await run.broker.ask(f"/api/parent?{query}") or {"parents": []}]
        for sync in [sync for parent in shown[0]["parents"] for sync in parent["syncs"]]:
            shown.append(await run.broker.ask(f"/api/syncs/{sync['id']}"))
        if reveals_secret(json.dumps(shown)):
            report(run, 5, "a Secret's value shows on the page")


async def judge_admission(run):
    """Whatever the controller was before, edits meet just the hooks that it has now."""
    if "admission-hooks" in run.scenario.all_features:
        wrong, right = [await run.world.try_edit(run.parent, {"spec": {"version": n}}) for n in (REFUSED_VERSION, 99)]
        called = {"validate": not wrong, "mutate": bool(right) and right["metadata"]["labels"].get(MUTATED) == "99"}
        for role, is_called in called.items():
            if is_called != ("admission-hooks" in run.features):
                report(run, 2, f"an edit {'meets a former' if is_called else 'misses an'} admission hook", role)


def judge_uninstalled(run):
    if "remove-finalizers" in run.features and (finalizers := run.live_parent["metadata"].get("finalizers")):
        report(run, 3, "a finalizer outlives its controller", finalizers)


def judge_log(log, runs):
    """A line that names none of the runs counts against the first."""
    for line in log.splitlines():
        for is_offence, oracle, what in (
            (reveals_secret(line), 5, "a Secret's value shows in the log"),
            ("Traceback (most recent call last)" in line, 4, "the broker logs a traceback"),
        ):
            if is_offence:
                report(next((run for run in runs if run.name in line), runs[0]), oracle, what, line[-300:])


def judge_end(run):
    if not run.propagation:
        return
    if parent := run.live_parent:
        report(run, 3, "the deleted parent stays", parent["metadata"].get("finalizers"))
        return
    if TARGET in run.ended.objects and not run.lost_patches:
        report(run, 3, "a patch outlives its parent")
    orphaned, left = run.propagation == "Orphan", run.children
    for key, obj in left.items():
        if not (orphaned or _may_stay_released(run, key, uid(obj))):
            report(run, 3, f"a {key[0]} outlives its parent", _title(key))
        elif run.is_claimed(obj):
            report(run, 3, f"a {key[0]} that stays is not released", _title(key))
    for key, obj in run.before_deletion.items() if orphaned else ():
        if (key not in left or uid(left[key]) != uid(obj)) and not _follows_outage(run, key):
            report(run, 3, "an orphaned child is deleted", _title(key))


# Between runs


def judge_twins(disturbed, twin):
    if disturbed.checked:
        for key, how, detail in _differences(disturbed.checked.objects, twin.checked.objects):
            if not _is_undeclared(twin, twin.checked.features, key):
                report(disturbed, 1, f"it differs from its twin: {key[0]}, {how}", detail)
    for key, how, detail in _differences(disturbed.ended.objects, twin.ended.objects):
        if how in ("extra", "missing"):
            report(disturbed, 1, f"it ends unlike its twin: {key[0]}, {how}", detail)
    # What a user deleted in one twin may have been deleted by the broker in the other.
    by_hand = {step.argument for step in twin.scenario.steps if step.name == "delete-child"}
    more = disturbed.ended.deletions - twin.ended.deletions
    if _missed_foreground_deletion(disturbed):
        more -= Counter(more.keys())  # each may go once more
    for key in more:
        if key[1].removeprefix("far/") not in by_hand and key != PER_READY_CLUSTER:
            report(disturbed, 1, f"it deletes a {key[0]} that its twin keeps", _title(key))


def judge_edited(edited, fresh):
    state = edited.checked
    for key, how, detail in _differences(state.objects, fresh.ended.objects):
        is_released = how == "extra" and state.objects[key].get("owners", []) is None
        if not (
            (is_released and (edited.restored or _may_stay_released(edited, key, None)))
            or _is_undeclared(edited, state.features, key)
            or _may_lag(state.features, key, how)
            or _is_kept_by_tombstone(state, key)
            or (key, how) == (("Widget", "once"), "missing")  # a finalize hook has dropped it, after it had run
        ):
            report(edited, 2, f"it differs from a fresh parent: {key[0]}, {how}", detail)
