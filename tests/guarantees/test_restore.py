"""A restore from backup: new UIDs and no owner references, with the labels, annotations and managedFields of before."""

from contextlib import contextmanager
from functools import reduce

import pytest

from broker.sdk.asked import as_asked
from broker.util.jsontext import union
from tests.guarantees.helpers import assert_survives, no_broker, reconfigure, spec_as_answer
from tests.kinds.test_map import MAP
from tests.support.controller import Parent
from tests.support.groups import RULES, answer_from_spec, group, wait_states, widget
from tests.support.kinds import (
    CLUSTER_PARENT,
    CONFIG_MAP,
    NAMESPACE,
    PARENT,
    POD,
    REVISION,
    SECRET,
    WIDGET,
    condition,
    owner_reference,
    owners,
    pod_spec,
    uid,
)
from tests.support.lab import SELECTED_BY
from tests.support.quiet import wait_seen
from tests.support.rollouts import claims, make_ready, replacements, rolling, values, wait_rollout, widgets
from tests.support.waiting import eventually

PAUSED = "hookbroker.io/paused"


@contextmanager
def paused(controller):
    controller.annotate({PAUSED: "true"})
    controller.wait_for(lambda obj: condition(obj, "Ready")["reason"] == "Paused")
    yield
    controller.annotate({PAUSED: None})


def remove(kube, obj):
    kind, name = kube.kind_of(obj), obj["metadata"]["name"]
    kube.patch(kind, name, {"metadata": {"finalizers": None}})
    kube.request("DELETE", kube.path(kind, name), gracePeriodSeconds=0)
    kube.wait_gone(kind, name)


def put_back(kube, obj):
    """As Velero does. A create gives every field to its writer, so the former managers follow in a patch."""
    metadata = obj["metadata"]
    kept = {key: metadata[key] for key in ("name", "labels", "annotations", "finalizers") if key in metadata}
    kube.create(obj | {"metadata": kept})
    managers = {"managedFields": metadata.get("managedFields")}
    return kube.patch(kube.kind_of(obj), metadata["name"], {"metadata": managers})


def restore(lab, parent, *kinds):
    """Gives the new parent, and the new objects of those kinds."""
    kube = lab.kube
    with paused(parent.controller):
        saved_parent = parent.get()
        saved = [kube.get(kind, name) for kind in kinds for name in sorted(kube.names(kind))]
        for obj in (*saved, saved_parent):
            remove(kube, obj)
        objects = [put_back(kube, obj) for obj in saved]
        restored = put_back(kube, saved_parent)
        wait_seen(lab, *objects, restored)
        return Parent(kube, restored, parent.controller), objects


def wait_taken_back(kube, parent, objects):
    for obj in objects:
        kube.wait_for(kube.kind_of(obj), obj["metadata"]["name"], lambda now: owners(now) == [parent.uid])


@pytest.mark.parametrize(
    ("kind", "strategy", "rule"),
    [
        ("composite", "dynamic-apply", {}),
        ("composite", "dynamic-apply", {"adoptSelector": {}}),
        ("composite", "server-side-apply", {}),
        ("decorator", "server-side-apply", {}),
    ],
)
def test_a_restored_parent_takes_its_children_back_and_recreates_none(lab, kube, kind, strategy, rule):
    def children(**data):
        pod = POD("pod", spec=pod_spec(resources={"requests": {"cpu": "0.5"}}))
        return [pod, SECRET("secret", stringData={"a": "1"}), WIDGET("widget", spec=data)]

    field, rules = ("children", "attachments")[kind == "decorator"], [WIDGET.rule("InPlace", **rule)]
    rules += [POD.rule("Recreate", **rule), SECRET.rule("Recreate", **rule)]
    controller = getattr(lab, kind)(lambda call: {field: call.spec["all"]}, applyStrategy=strategy, **{field: rules})
    parent = controller.parent(all=children(dropped=1))
    parent.settle()

    parent, objects = restore(lab, parent, POD, SECRET, WIDGET)
    wait_taken_back(kube, parent, objects)
    parent.edit(all=children(added=1))
    kube.wait_for(WIDGET, "widget", lambda obj: obj["spec"] == {"added": 1})
    parent.settle()
    assert len([assert_survives(kube, obj) for obj in objects]) == 3


def test_nothing_is_taken_from_a_parent_that_exists_or_that_no_broker_made(lab, kube):
    other = lab.composite().parent("other", children=[CONFIG_MAP("theirs"), CONFIG_MAP("set-aside")])
    other.settle()
    with paused(other.controller):
        kube.patch(CONFIG_MAP, "theirs", {"metadata": {"ownerReferences": None}})
        aside = {"ownerReferences": None, "labels": {"controller-uid": "debugging"}}
        kube.patch(CONFIG_MAP, "set-aside", {"metadata": aside})
        kube.create(CONFIG_MAP("of-a-job", labels={"controller-uid": "00000000-0000-0000-0000-000000000000"}))
        wanted = ["theirs", "set-aside", "of-a-job"]
        parent = lab.composite().parent(children=[CONFIG_MAP(name) for name in wanted])
        parent.wait_error("is not this parent's")
        parent.sync_again()
        assert [owners(kube.get(CONFIG_MAP, name)) for name in wanted] == [[], [], []]


def test_the_children_of_a_group_that_waits_are_taken_back(lab, kube):
    groups = [group("db", CONFIG_MAP("db")), group("app", widget("app"), after=["db"])]
    parent = lab.composite(answer_from_spec, children=RULES).parent(groups=groups)
    kube.wait_for(WIDGET, "app")
    parent.edit(groups=[groups[0] | {"ready": False}, groups[1]])
    wait_states(parent, db="Progressing", app="Waiting")
    parent, objects = restore(lab, parent, WIDGET)
    wait_taken_back(kube, parent, objects)


def test_a_restored_input_takes_its_outputs_back(lab, kube):
    def outputs(call):
        return {"outputs": [SECRET(call["input"]["metadata"]["name"], stringData={"v": call["input"]["spec"]["v"]})]}

    name, hook = lab.unique_name(), lab.hook(outputs)
    controller = lab.controller(
        MAP,
        name,
        PARENT,
        parentResource=PARENT.rule(labelSelector={"matchLabels": {SELECTED_BY: name}}),
        inputResources=[WIDGET.rule()],
        outputResources=[SECRET.rule("Recreate")],
        hooks={"map": hook.spec()},
    )
    parent = controller.parent()
    for each in "ab":
        kube.create(WIDGET(each, spec={"v": each}))
        kube.wait_for(SECRET, each)

    parent, (*secrets, _, _) = restore(lab, parent, SECRET, WIDGET)
    wait_taken_back(kube, parent, secrets)
    kube.delete(WIDGET, "a")
    kube.wait_gone(SECRET, "a")
    assert_survives(kube, secrets[1])


def test_a_restored_parent_changes_and_withdraws_its_former_patch_and_no_other(lab, kube):
    def patch(**data):
        return [CONFIG_MAP("target", data=data)]

    kube.create(CONFIG_MAP("target", data={"theirs": "1"}))
    controller = lab.composite(lambda call: {"patches": call.spec["patches"]}, patchResources=[CONFIG_MAP.rule()])
    controller.parent("other", patches=patch(shared="1", other="1"))
    parent = controller.parent(patches=patch(shared="1", changed="1", dropped="1"))
    kube.wait_for(CONFIG_MAP, "target", lambda obj: len(obj["data"]) == 5)

    parent, _ = restore(lab, parent)
    parent.settle()
    parent.edit(patches=patch(shared="1", changed="2"))
    others = {"theirs": "1", "shared": "1", "other": "1"}
    kube.wait_for(CONFIG_MAP, "target", lambda obj: obj["data"] == others | {"changed": "2"})
    parent.delete()
    parent.wait_gone()
    assert kube.get(CONFIG_MAP, "target")["data"] == others


def test_a_restored_rollout_goes_on_from_its_revisions(lab, kube):
    parent = lab.composite(widgets, children=[rolling()]).parent(v="1")
    parent.settle()
    parent.edit(v="2")
    wait_rollout(parent, "RolloutWaiting", "Widget a: it has no condition")

    parent, objects = restore(lab, parent, WIDGET, REVISION)
    lab.audit.clear()
    wait_taken_back(kube, parent, objects)
    parent.settle()
    assert (values(kube), claims(kube)) == ("211", {"1": "bc", "2": "a"})
    assert {uid(obj) for kind in (WIDGET, REVISION) for obj in kube.list(kind)} == set(map(uid, objects))

    for name, expected in zip("ab", ("221", "222"), strict=True):
        make_ready(kube, name)
        eventually(lambda expected=expected: values(kube) == expected, f"the Widgets to be {expected}")
    eventually(lambda: claims(kube) == {"2": "abc"}, "the old revision to go")
    assert [write for write in lab.audit.writes(WIDGET) if write[0] != "update"] == replacements("bc")


def test_a_restored_child_that_the_hook_keeps_as_it_is_does_not_name_its_former_parent(lab, kube):
    def keeping(call):
        live = call["children"]["ConfigMap.v1"].get("a")
        return {"children": [as_asked(live) if live else CONFIG_MAP("a"), *call.spec["more"]]}

    parent = lab.composite(keeping).parent(more=[])
    parent.settle()
    parent, objects = restore(lab, parent, CONFIG_MAP)
    wait_taken_back(kube, parent, objects)
    parent.edit(more=[CONFIG_MAP("b")])
    kube.wait_for(CONFIG_MAP, "b")


def test_a_switch_to_server_side_apply_removes_only_what_the_hook_had_sent(lab, kube):
    def sync(call):
        is_switched = call["controller"]["spec"]["applyStrategy"] == "server-side-apply"
        data = {"kept": "1"} | ({} if is_switched else {"stale": "1"})
        return {"children": [CONFIG_MAP(name, data=data) for name in ("restored", "decorated")]}

    controller = lab.composite(sync, applyStrategy="dynamic-apply")
    parent = controller.parent()
    parent.settle()
    theirs = {"metadata": {"labels": {"theirs": "1"}}}
    # As one of Metacontroller's decorators writes, and as a restore without managedFields leaves a child.
    path, merge = kube.path(CONFIG_MAP, "decorated"), "application/merge-patch+json"
    kube.request("PATCH", path, theirs, content_type=merge, fieldManager="metacontroller")
    saved = kube.patch(CONFIG_MAP, "restored", theirs | {"data": {"theirs": "1"}})
    entries = saved["metadata"]["managedFields"]
    whole = entries[0] | {"manager": "velero", "fieldsV1": reduce(union, (entry["fieldsV1"] for entry in entries))}
    kube.patch(CONFIG_MAP, "restored", {"metadata": {"managedFields": [whole]}})
    parent.settle()

    reconfigure(controller, applyStrategy="server-side-apply")
    children = parent.settle()["children"][CONFIG_MAP.key]

    assert set(children["restored"]["data"]) == {"kept", "theirs"}
    assert set(children["decorated"]["data"]) == {"kept"}
    assert all("theirs" in child["metadata"]["labels"] for child in children.values())


@pytest.mark.parametrize("strategy", ["dynamic-apply", "server-side-apply"])
def test_a_restore_into_another_namespace_recreates_no_child(lab, kube, away, strategy):
    controller = lab.composite(children=[POD.rule("Recreate")], applyStrategy=strategy)
    children = [POD("app", spec=pod_spec(resources={"limits": {"cpu": "1000m"}}))]  # the server respells it
    parent = controller.parent(children=children)
    parent.settle()
    saved = kube.get(POD, "app")
    parent.delete()
    parent.wait_gone()

    child = put_back(away, saved)
    wait_seen(lab, child)
    restored = controller.parent(metadata={"namespace": away.namespace}, children=children)
    restored.settle()

    assert owners(assert_survives(away, child)) == [restored.uid]


def restored_alone(lab, kube, patch_of, restored):
    """Two parents patch one object. Both are lost, and so far only one has been restored."""
    lab.own_broker()
    kube.create(CONFIG_MAP("t"))
    controller = lab.composite(spec_as_answer, children=[], patchResources=[CONFIG_MAP.rule()])
    parents = {name: controller.parent(name, patches=[patch_of(name)]) for name in "ab"}
    kube.wait_for(CONFIG_MAP, "t", lambda obj: sum("/" in e["manager"] for e in obj["metadata"]["managedFields"]) == 2)
    before = kube.get(CONFIG_MAP, "t")
    managers = [entry["manager"] for entry in before["metadata"]["managedFields"]]
    in_order = sorted(parents, key=lambda name: next(i for i, m in enumerate(managers) if parents[name].uid in m))
    with no_broker(lab):
        for parent in parents.values():
            parent.patch({"metadata": {"finalizers": None}})
            parent.delete()
            parent.wait_gone()
        name = in_order[restored]
        parent = controller.parent(name, patches=[patch_of(name)])
    kube.wait_for(
        CONFIG_MAP, "t", lambda obj: any(parent.uid in e["manager"] for e in obj["metadata"]["managedFields"])
    )
    parent.settle()
    return parent, in_order[1 - restored]


def with_finalizer(name):
    return CONFIG_MAP("t", finalizers=[f"lab.test/{name}"])


@pytest.mark.parametrize("restored", [0, 1])
def test_a_restored_parent_leaves_the_finalizer_that_another_had_patched(lab, kube, restored):
    restored_alone(lab, kube, with_finalizer, restored)
    assert set(kube.get(CONFIG_MAP, "t")["metadata"]["finalizers"]) == {"lab.test/a", "lab.test/b"}


@pytest.mark.parametrize("restored", [0, 1])
def test_a_restored_parents_patched_finalizer_goes_with_it(lab, kube, restored):
    parent, _ = restored_alone(lab, kube, with_finalizer, restored)
    parent.delete()
    parent.wait_gone()
    assert f"lab.test/{parent.name}" not in kube.get(CONFIG_MAP, "t")["metadata"].get("finalizers", [])


@pytest.mark.parametrize("restored", [0, 1])
def test_a_restored_parent_leaves_the_list_item_that_another_had_patched(lab, kube, restored):
    anchors = {name: owner_reference(kube.create(SECRET(name))) for name in "ab"}
    restored_alone(lab, kube, lambda name: CONFIG_MAP("t", ownerReferences=[anchors[name]]), restored)
    assert {each["name"] for each in kube.get(CONFIG_MAP, "t")["metadata"]["ownerReferences"]} == {"a", "b"}


def test_a_parents_own_selector_leaves_the_restored_child_of_a_nested_parent(lab, kube):
    app = {"app": "x"}
    inner = lab.composite({"children": [SECRET("data", labels=app)]}, parent=WIDGET, children=[SECRET.rule()])
    children = [WIDGET("db", labels=app | inner.parent_labels), SECRET("config", labels=app)]
    outer = lab.composite({"children": children}, children=[WIDGET.rule(), SECRET.rule()], generateSelector=False)
    parent = outer.parent(selector={"matchLabels": app})
    kube.wait_for(SECRET, "data")
    with paused(inner):
        parent, objects = restore(lab, parent, SECRET, WIDGET)
        parent.settle()
    kube.wait_for(SECRET, "data", lambda obj: owners(obj) == [uid(kube.get(WIDGET, "db"))])
    assert all(assert_survives(kube, obj) for obj in objects)


@pytest.mark.parametrize("strategy", ["dynamic-apply", "server-side-apply"])
@pytest.mark.parametrize("generates", [True, False])
def test_a_copy_in_another_namespace_is_adopted_only_by_name(lab, kube, away, strategy, generates):
    child, spec = (
        CONFIG_MAP("data", labels={"app": lab.name}),
        {"generateSelector": generates, "applyStrategy": strategy},
    )
    here, there = (union(child, {"metadata": {"namespace": name}}) for name in (lab.name, away.namespace))
    parent = lab.composite(parent=CLUSTER_PARENT, **spec).parent(
        children=[here], selector={"matchLabels": {"app": lab.name}}
    )
    lab.delete_afterwards(CLUSTER_PARENT, parent.name)
    saved = kube.wait_for(CONFIG_MAP, "data")["metadata"]
    wait_seen(lab, copy := away.create(CONFIG_MAP("data", labels=saved["labels"], annotations=saved["annotations"])))
    parent.sync_again()
    assert owners(assert_survives(away, copy)) == []
    parent.edit(children=[here, there])
    away.wait_for(CONFIG_MAP, "data", lambda obj: (uid(obj), owners(obj)) == (uid(copy), [parent.uid]))


@pytest.mark.parametrize("generates", [True, False])
def test_a_namespace_that_is_restored_under_another_name_is_left_alone(lab, kube, generates):
    name, labels = lab.unique_name(), {"app": lab.name}
    controller = lab.composite(parent=CLUSTER_PARENT, children=[NAMESPACE.rule()], generateSelector=generates)
    parent = controller.parent(children=[NAMESPACE(name, labels=labels)], selector={"matchLabels": labels})
    lab.delete_afterwards(CLUSTER_PARENT, parent.name)
    saved = kube.wait_for(NAMESPACE, name)["metadata"]
    lab.delete_afterwards(NAMESPACE, f"{name}-copy")
    copy = kube.create(NAMESPACE(f"{name}-copy", labels=saved["labels"], annotations=saved["annotations"]))
    wait_seen(lab, copy)
    parent.sync_again()
    assert owners(assert_survives(kube, copy)) == []
