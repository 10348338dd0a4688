"""What the broker can see, or the name under which it sees it, changes after the children were made."""

import pytest

from tests.guarantees.extended.test_child_rule_interactions import KEEP
from tests.guarantees.helpers import (
    ANYWHERE,
    assert_survives,
    cleanup_finalizer,
    declare_parent_kind,
    install,
    let_broker_work,
    let_collector_work,
    new_kind,
    reconfigure,
    spec_as_answer,
    stop_serving_first_version,
    wait_until_broker_misses,
)
from tests.kinds.test_map import MAP, OUTPUT, mapper
from tests.support.controller import Controller
from tests.support.groups import declared, group, hold, is_terminating, wait_states
from tests.support.hook import Reply
from tests.support.kinds import CLUSTER_PARENT, CONFIG_MAP, CRD, NAMESPACE, PARENT, WIDGET, owners
from tests.support.lab import SELECTED_BY
from tests.support.waiting import eventually


def watch_only_home(lab):
    lab.broker.stop()
    lab.own_broker(f"--namespaces={lab.kube.namespace}")


def test_a_parent_is_not_finalized_because_the_rule_for_another_version_of_its_kind_misses_it(lab, kube):
    def attach(call):
        return {"attachments": [CONFIG_MAP(call.parent["metadata"]["name"])]}

    kinds = {"old": new_kind(lab, "v1beta1"), "new": new_kind(lab)}
    install(lab, kinds["old"])
    rules = [kind.rule(labelSelector={"matchLabels": {"by": name}}) for name, kind in kinds.items()]
    controller = lab.decorator(attach, finalize={"finalized": True}, resources=rules)
    parents = [controller.create_parent(kind(name, labels={"by": name})) for name, kind in kinds.items()]
    attachments = [kube.wait_for(CONFIG_MAP, name) for name in kinds]

    reconfigure(controller, resyncPeriodSeconds=600)
    for parent, attachment in zip(parents, attachments, strict=True):
        assert parent.sync_again().parent["apiVersion"] == kinds["new"].api_version
        assert_survives(kube, attachment)
    assert not controller.hooks["finalize"].calls


def test_a_namespace_that_is_no_longer_watched_is_still_kept_for_its_retained_child(lab, kube):
    lab.own_broker()
    name = lab.unique_name()
    controller = lab.composite(children=[NAMESPACE.rule(scope="Cluster"), *ANYWHERE])
    parent = controller.parent(children=[NAMESPACE(name), CONFIG_MAP("data", namespace=name, annotations=KEEP)])
    kube.wait_for(CONFIG_MAP, "data", namespace=name)
    parent.settle()
    parent.edit(children=[NAMESPACE(name)])
    parent.settle()
    namespace = kube.get(NAMESPACE, name)

    watch_only_home(lab)
    parent.settle()
    parent.edit(children=[])
    parent.sync_again()

    assert_survives(kube, namespace)


def test_no_answer_counts_while_children_are_in_a_namespace_that_is_no_longer_watched(lab, kube, away):
    def one_more_for_each_far_child(call):
        far = [child for child in call.children(CONFIG_MAP).values() if child["metadata"]["name"] == "far"]
        return {"children": call.spec["children"] or [*far, *(CONFIG_MAP("near") for _ in far)]}

    lab.own_broker()
    controller = lab.composite(one_more_for_each_far_child, children=ANYWHERE, finalize={"finalized": True})
    parent = controller.parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
    away.wait_for(CONFIG_MAP, "far")
    parent.settle()
    parent.edit(children=[])
    near = kube.wait_for(CONFIG_MAP, "near")

    watch_only_home(lab)
    parent.sync_again()
    assert_survives(kube, near)

    parent.delete()
    parent.wait_call(hook="finalize")
    parent.sync_again("finalize")
    assert f"metacontroller.io/compositecontroller-{controller.name}" in parent.finalizers


def test_a_patch_in_a_watched_namespace_is_not_taken_from_a_parent_in_another(lab, kube, away):
    lab.own_broker(f"--namespaces={kube.namespace}")
    kube.create(CONFIG_MAP("target"))
    controller = lab.composite(spec_as_answer, children=[], patchResources=[CONFIG_MAP.rule(scope="Cluster")])
    unwatched = controller.parent(metadata={"namespace": away.namespace})
    theirs = CONFIG_MAP("target", data={"shared": "1", "theirs": "1"})
    kube.apply(theirs, manager=f"{cleanup_finalizer(controller)}/{unwatched.uid}")

    controller.parent(patches=[CONFIG_MAP("target", data={"shared": "1", "ours": "1"})])

    data = kube.wait_for(CONFIG_MAP, "target", lambda obj: "ours" in obj["data"])["data"]
    assert data.keys() == {"shared", "theirs", "ours"}


def test_a_child_that_is_asked_for_under_another_name_of_its_cluster_is_not_deleted(lab, fleet):
    old, new = fleet.register(), fleet.register()
    old.wait_ready()
    new.wait_ready()
    parent = fleet.composite().parent(groups=[group("far", CONFIG_MAP("far"), cluster=old.name)])
    wait_states(parent, far="Ready")
    child = fleet.kube.get(CONFIG_MAP, "far")
    parent.settle()

    parent.edit(groups=[group("far", CONFIG_MAP("far"), cluster=new.name)])
    parent.sync_again()

    assert_survives(fleet.kube, child)
    parent.wait_error("far", "exists")


def test_a_parent_of_a_former_kind_is_finalized_after_its_version_was_retired(lab, kube, away):
    old, new = new_kind(lab, "v1alpha1"), new_kind(lab)
    crd = install(lab, old)
    controller = lab.composite(children=ANYWHERE, parent=old)
    parent = controller.parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
    away.wait_for(CONFIG_MAP, "far")
    reconfigure(controller, parentResource=PARENT.rule(labelSelector={"matchLabels": {SELECTED_BY: controller.name}}))

    stop_serving_first_version(kube, crd)
    parent.kind = new
    wait_until_broker_misses(lab, old)
    parent.delete()

    parent.wait_gone()
    assert away.names(CONFIG_MAP) == set()


def test_an_output_that_only_the_tombstone_hook_retains_is_kept(lab, kube):
    def keep_for_good(call):
        return {"outputs": [OUTPUT("input", annotations=KEEP)]}

    parent = mapper(lab, tombstone=keep_for_good).parent()
    kube.create(WIDGET("input", spec={"n": 1}))
    output = kube.wait_for(OUTPUT, "input")
    kube.delete(WIDGET, "input")

    kube.wait_for(OUTPUT, "input", lambda obj: not owners(obj))
    parent.delete()
    parent.wait_gone()

    assert assert_survives(kube, output)["spec"] == {"n": 1}


def test_a_child_is_retained_by_its_next_group_while_its_present_one_is_silent(lab, kube):
    first = lab.hook(lambda call: {"children": [CONFIG_MAP("data")]})
    parent = lab.composite(groups=[declared("first", first)]).parent()
    kube.wait_for(CONFIG_MAP, "data")
    first.answer = Reply(status=500)

    parent.edit(children=[CONFIG_MAP("data", annotations=KEEP)])
    parent.sync_again()

    assert not owners(kube.get(CONFIG_MAP, "data"))


def test_an_input_in_a_namespace_that_is_no_longer_watched_is_not_taken_for_a_deleted_one(lab, kube, away):
    name, labels = lab.unique_name(), {SELECTED_BY: lab.name}
    hook = lab.hook(lambda call: {"outputs": [OUTPUT(call["input"]["metadata"]["name"], namespace=kube.namespace)]})
    spec = {
        "parentResource": CLUSTER_PARENT.rule(labelSelector={"matchLabels": labels}),
        "inputResources": [WIDGET.rule()],
        "outputResources": [OUTPUT.rule("InPlace")],
        "hooks": {"map": hook.spec()},
    }
    created = lab.create(MAP(name, labels=lab.own_broker().labels, spec=spec))
    parent = Controller(kube, created, {}, CLUSTER_PARENT, labels).parent(selector={"matchLabels": labels})
    lab.delete_afterwards(CLUSTER_PARENT, parent.name)
    away.create(WIDGET("far", labels=labels))
    output = kube.wait_for(OUTPUT, "far")

    watch_only_home(lab)
    kube.create(WIDGET("near", labels=labels))
    kube.wait_for(OUTPUT, "near")
    kube.delete(WIDGET, "near")

    kube.wait_gone(OUTPUT, "near")
    assert_survives(kube, output)


def test_a_former_kind_is_remembered_while_its_parents_may_be_in_a_namespace_that_is_not_watched(lab, kube, away):
    lab.own_broker()
    controller = lab.composite(children=ANYWHERE, parent=WIDGET)
    far = [CONFIG_MAP("far", namespace=kube.namespace)]
    parent = controller.parent(metadata={"namespace": away.namespace}, children=far)
    kube.wait_for(CONFIG_MAP, "far")
    watch_only_home(lab)
    reconfigure(controller, parentResource=PARENT.rule(labelSelector={"matchLabels": {SELECTED_BY: controller.name}}))
    controller.parent_kind = PARENT
    controller.parent().settle()
    let_broker_work(lab)

    lab.broker.stop()
    lab.own_broker()
    parent.delete()

    parent.wait_gone()
    assert "far" not in kube.names(CONFIG_MAP)


def test_a_maps_parent_gets_its_ledger_back_after_it_was_replaced(lab, kube, away):
    far = {"outputs": [OUTPUT("far", namespace=away.namespace)]}
    parent = mapper(lab, far, rule={"scope": "Cluster"}).parent()
    kube.create(WIDGET("input"))
    parent.wait_for(lambda obj: obj["status"]["outputs"][OUTPUT.resource]["total"] == 1)
    let_broker_work(lab)

    parent.patch({"metadata": {"finalizers": None, "annotations": None}})  # as `kubectl replace` does
    parent.wait_for(lambda obj: obj["metadata"]["finalizers"])
    parent.delete()

    parent.wait_gone()
    assert away.names(OUTPUT) == set()


@pytest.mark.parametrize("db_is", ["owned", "tracked"])
@pytest.mark.parametrize("version", ["retired", "served"])
def test_a_dependency_outlasts_a_group_whose_declared_version_is_retired(lab, kube, away, version, db_is):
    gizmo, place = new_kind(lab, "v1beta1"), away if db_is == "tracked" else kube
    crd = install(lab, gizmo)
    groups = [group("db", CONFIG_MAP("db", namespace=place.namespace)), group("app", gizmo("app"), after=["db"])]
    parent = lab.composite(spec_as_answer, children=[*ANYWHERE, gizmo.rule()]).parent(groups=groups)
    hold(kube, gizmo, "app")
    parent.settle()
    db = place.get(CONFIG_MAP, "db")
    if version == "retired":
        stop_serving_first_version(kube, crd)
        wait_until_broker_misses(lab, gizmo)
    parent.delete()
    kube.wait_for(new_kind(lab), "app", is_terminating)
    let_collector_work(lab)
    assert_survives(place, db)
    # Also foregroundDeletion, since the garbage collector takes up to 30 s to notice a new kind.
    kube.patch(new_kind(lab), "app", {"metadata": {"finalizers": None}})
    parent.wait_gone()
    place.wait_gone(CONFIG_MAP, "db")


def test_a_new_retain_rule_keeps_plain_and_grouped_children_at_a_moved_version(lab, kube):
    gizmo = new_kind(lab, "v1beta1")
    crd = install(lab, gizmo)
    controller = lab.composite(spec_as_answer, children=[gizmo.rule(optional=True)])
    parent = controller.parent(children=[gizmo("plain")], groups=[group("app", gizmo("grouped"))])
    kube.wait_for(gizmo, "grouped")
    parent.settle()
    stop_serving_first_version(kube, crd)
    wait_until_broker_misses(lab, gizmo)
    reconfigure(controller, childResources=[gizmo.rule(optional=True, deletionPolicy="Retain")])
    parent.sync_again()
    children = [kube.get(new_kind(lab), name) for name in ("plain", "grouped")]
    parent.delete()
    parent.wait_gone()
    assert [owners(assert_survives(kube, child)) for child in children] == [[], []]


def test_a_parent_kind_that_is_taken_out_again_after_it_had_moved_is_still_finalized(lab, kube):
    first, moved = new_kind(lab, "v1beta1"), new_kind(lab)
    crd = install(lab, first)
    controller = lab.composite(parent=first, finalize={"finalized": True})
    controller.parent("one").settle()
    declare_parent_kind(controller, WIDGET)
    stop_serving_first_version(kube, crd)
    controller.wait_for(lambda obj: moved.rule() in obj["status"]["parentResources"])
    kube.delete(moved, "one")
    controller.wait_for(lambda obj: obj["status"]["parentResources"] == [WIDGET.rule()])

    kube.patch(CRD, crd, [{"op": "replace", "path": "/spec/versions/0/served", "value": True}])
    declare_parent_kind(controller, first)
    parent = controller.parent("two")
    parent.settle()
    declare_parent_kind(controller, WIDGET)
    parent.delete()
    parent.wait_gone()


@pytest.mark.parametrize(("what", "rules"), [("children", "childResources"), ("patches", "patchResources")])
def test_nothing_is_left_when_the_watch_of_a_kinds_next_version_lags(lab, away, proxy, what, rules):
    def has_label():
        return "ours" in (away.find(new, "target") or {"metadata": {}})["metadata"].get("labels", {})

    old, new = new_kind(lab, "v1alpha1"), new_kind(lab)
    install(lab, old)
    if what == "patches":
        away.create(old("target"))
    lab.composite({}, children=[new.rule()]).wait_ready()
    controller = lab.composite(spec_as_answer, **{rules: [old.rule(scope="Cluster")]})
    parent = controller.parent()
    with proxy.holding_events(new):
        parent.edit(**{what: [old("target", labels={"ours": "1"}, namespace=away.namespace)]})
        eventually(has_label)
        parent.sync_again()
        reconfigure(controller, **{rules: [new.rule(scope="Cluster")]})
        parent.delete()
        let_broker_work(lab)
    parent.wait_gone()
    assert not has_label()
