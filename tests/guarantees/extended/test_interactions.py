"""Where features meet: shared parents, holders of retained children, retired versions and late edits."""

from contextlib import suppress

import pytest

from tests.guarantees.helpers import (
    ANYWHERE,
    NOT_INSTALLED,
    assert_survives,
    install,
    let_broker_work,
    new_kind,
    no_broker,
    orphan_while_no_broker_runs,
    reconfigure,
    stop_serving_first_version,
    wait_until_broker_misses,
    wait_until_orphaned,
    warnings_about,
)
from tests.kinds.test_map import OUTPUT, mapper
from tests.support.groups import answer_from_spec, group, is_terminating, marks, wait_states
from tests.support.hook import Reply
from tests.support.kinds import (
    CONFIG_MAP,
    CRD,
    DECORATOR,
    DEPLOYMENT,
    NAMESPACE,
    PARENT,
    REPLICA_SET,
    REVISION,
    SECRET,
    WIDGET,
    owner_reference,
    owners,
    workload_spec,
)
from tests.support.kube import ApiError
from tests.support.lab import SELECTED_BY
from tests.support.waiting import eventually

RETAINED = CONFIG_MAP.rule("InPlace", deletionPolicy="Retain")
KEEP = {"hookbroker.io/deletion-policy": "Retain"}


def hand_over(parent, controller):
    parent.label({SELECTED_BY: controller.name})
    parent.controller = controller


def test_a_namespace_is_kept_for_a_retained_child_whose_kind_was_taken_out(lab, kube):
    name, namespaces = lab.unique_name(), NAMESPACE.rule(scope="Cluster")
    controller = lab.composite(children=[namespaces, RETAINED | {"scope": "Cluster"}])
    parent = controller.parent(children=[NAMESPACE(name), CONFIG_MAP("data", namespace=name)])
    child, namespace = kube.wait_for(CONFIG_MAP, "data", namespace=name), kube.get(NAMESPACE, name)

    reconfigure(controller, childResources=[namespaces])
    parent.edit(children=[NAMESPACE(name)])
    parent.settle()
    parent.edit(children=[])
    parent.sync_again()

    assert_survives(kube, namespace)
    assert_survives(kube, child)


def test_a_crd_is_kept_for_a_retained_child_whose_declared_version_is_no_longer_served(lab, kube):
    old, new = new_kind(lab, "v1alpha1"), new_kind(lab)
    definition = old.crd()
    name, (first,) = definition["metadata"]["name"], definition["spec"]["versions"]

    def crd(served):
        versions = [first | {"storage": False, "served": served}, first | {"name": "v1"}]
        return definition | {"spec": definition["spec"] | {"versions": versions}}

    rules = [CRD.rule("InPlace", scope="Cluster"), old.rule(optional=True, deletionPolicy="Retain")]
    parent = lab.composite(children=rules).parent(children=[crd(True), old("data")])
    lab.delete_afterwards(CRD, name)
    parent.wait_call(lambda call: call.children(old)["data"])
    installed, child = kube.get(CRD, name), kube.get(new, "data")

    parent.edit(children=[crd(False), old("data")])
    wait_until_broker_misses(lab, old)
    parent.settle()
    parent.edit(children=[])
    parent.sync_again()

    assert_survives(kube, installed)
    assert_survives(kube, child)


def test_the_owner_of_a_retained_child_is_kept_also_after_that_child_was_released(lab, kube):
    parent = lab.composite(children=[RETAINED, SECRET.rule()]).parent(children=[SECRET("owner")])
    owner = kube.wait_for(SECRET, "owner")
    parent.edit(children=[SECRET("owner"), CONFIG_MAP("data", ownerReferences=[owner_reference(owner)])])
    child = kube.wait_for(CONFIG_MAP, "data")
    parent.settle()

    parent.edit(children=[SECRET("owner")])
    parent.settle()
    parent.edit(children=[])
    parent.sync_again()

    assert_survives(kube, owner)
    assert_survives(kube, child)


def test_a_former_controller_does_not_take_the_children_of_a_parents_new_controller(lab, kube):
    parent = lab.composite(children=[RETAINED]).parent(children=[CONFIG_MAP("old")])
    kube.wait_for(CONFIG_MAP, "old")
    hand_over(parent, lab.composite())

    parent.edit(children=[CONFIG_MAP("new")])
    kube.wait_for(CONFIG_MAP, "new")
    parent.sync_again()
    let_broker_work(lab)

    assert owners(kube.get(CONFIG_MAP, "new")) == [parent.uid]


def test_a_former_controller_does_not_delete_what_the_new_ones_finalize_hook_asks_for(lab, kube):
    parent = lab.composite(answer_from_spec).parent(groups=[group("db", CONFIG_MAP("db"))])
    wait_states(parent, db="Ready")
    hand_over(parent, lab.composite(answer_from_spec, finalize=answer_from_spec))
    parent.settle()
    child = kube.get(CONFIG_MAP, "db")

    parent.delete()
    parent.sync_again("finalize")
    let_broker_work(lab)

    assert lab.audit.writes(CONFIG_MAP) == [("create", "db")]
    assert_survives(kube, child)


def test_two_controllers_at_two_versions_of_a_parent_do_not_rewrite_an_owner_reference_in_turn(lab, kube, away):
    old, new = new_kind(lab, "v1alpha1"), new_kind(lab)
    install(lab, old)
    parent = lab.composite(children=[*ANYWHERE, SECRET.rule()], parent=old).parent(
        children=[CONFIG_MAP("far", namespace=away.namespace), SECRET("near")]
    )
    parent.settle()

    hand_over(parent, lab.composite(children=[SECRET.rule()], parent=new))
    parent.edit(children=[SECRET("near")])
    for _ in range(3):
        let_broker_work(lab)

    assert len(lab.audit.writes(SECRET)) <= 2  # its create, and its new owner reference


def test_another_operators_object_goes_with_the_parent_although_its_kind_is_retained(lab, kube):
    parent = lab.composite(children=[RETAINED]).parent(children=[CONFIG_MAP("ours")])
    kube.create(CONFIG_MAP("theirs", ownerReferences=[owner_reference(parent.get(), controller=True)]))
    parent.settle()

    parent.delete()
    parent.wait_gone()

    eventually(lambda: kube.names(CONFIG_MAP) == {"ours"}, "the other operator's object to go")


def test_a_controller_with_only_a_finalize_hook_leaves_a_deselected_parents_objects_alone(lab, kube):
    controller = lab.composite(None, finalize={"finalized": True}, generateSelector=False)
    parent = controller.parent(selector={"matchLabels": {"app": "a"}})
    reference = owner_reference(parent.get(), controller=True)
    theirs = kube.create(CONFIG_MAP("theirs", labels={"app": "a"}, ownerReferences=[reference]))
    parent.wait_for(lambda obj: obj["metadata"]["finalizers"])
    let_broker_work(lab)

    parent.label({SELECTED_BY: None})
    eventually(lambda: not parent.finalizers, "the finalizer to come off")

    assert_survives(kube, theirs)


def test_finalize_is_not_told_that_there_are_no_children_of_an_optional_kind_whose_version_is_not_served(lab, kube):
    old, new = new_kind(lab, "v1alpha1"), new_kind(lab)
    crd = install(lab, old)
    controller = lab.composite(
        children=[old.rule(optional=True)], finalize=lambda call: {"finalized": not any(call["children"].values())}
    )
    parent = controller.parent(children=[old("gizmo")])
    parent.settle()
    stop_serving_first_version(kube, crd)
    wait_until_broker_misses(lab, old)
    assert kube.names(new) == {"gizmo"}

    parent.delete()
    eventually(lambda: parent.calls("finalize") or warnings_about(parent, "gizmo"))

    assert [call["children"] for call in parent.calls("finalize") if not any(call["children"].values())] == []


def test_an_orphaning_delete_keeps_tracked_children_although_the_marker_was_once_deleted(lab, kube, away):
    parent = lab.composite(children=ANYWHERE).parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
    child = away.wait_for(CONFIG_MAP, "far")
    (marker,) = kube.names(REVISION)
    kube.delete(REVISION, marker)
    kube.wait_for(REVISION, marker)
    parent.settle()

    orphan_while_no_broker_runs(lab, parent)

    assert_survives(away, child)


def test_a_deleted_marker_is_made_again_for_children_of_a_kind_that_was_taken_out(lab, kube, away):
    lab.own_broker()
    controller = lab.composite(children=ANYWHERE)
    parent = controller.parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
    child = away.wait_for(CONFIG_MAP, "far")
    controller.sync.answer = lambda call: call.spec if CONFIG_MAP.key in call["children"] else {}
    reconfigure(controller, childResources=[SECRET.rule()])
    (marker,) = kube.names(REVISION)

    kube.delete(REVISION, marker)
    kube.wait_for(REVISION, marker)
    orphan_while_no_broker_runs(lab, parent)

    assert_survives(away, child)


def test_a_deleted_marker_is_made_again_while_the_childrens_cluster_is_away(kube, fleet, gateway, cluster):
    cluster.wait_ready()
    parent = fleet.composite().parent(groups=[group("far", CONFIG_MAP("far"), cluster=cluster.name)])
    wait_states(parent, far="Ready")
    (marker,) = kube.names(REVISION)
    with gateway.refusing(lambda exchange: True, 503):
        gateway.drop_watches()
        cluster.wait_not_ready()

        kube.delete(REVISION, marker)
        kube.wait_for(REVISION, marker)


def test_finalize_does_not_end_the_protection_of_a_child_whose_parent_was_orphaned_unseen(lab, kube):
    def finalize(call):
        is_closed = all(child.get("data") for child in call["children"][CONFIG_MAP.key].values())
        return {"children": [CONFIG_MAP("data", data={"state": "closed"})], "finalized": is_closed}

    lab.own_broker()
    parent = lab.composite(finalize=finalize).parent(children=[CONFIG_MAP("data", annotations=KEEP)])
    child = kube.wait_for(CONFIG_MAP, "data")
    parent.sync_again()

    orphan_while_no_broker_runs(lab, parent)

    assert not owners(assert_survives(kube, child))


def test_no_marker_is_left_by_a_parent_that_once_had_a_tracked_child(lab, kube, away):
    parent = lab.composite(children=ANYWHERE).parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
    away.wait_for(CONFIG_MAP, "far")
    parent.edit(children=[])
    eventually(lambda: not parent.finalizers, "the finalizer to come off")

    parent.delete("Orphan")
    parent.wait_gone()

    assert kube.names(REVISION) == set()


def test_a_parent_does_not_go_in_silence_while_its_child_is_in_a_namespace_that_is_no_longer_watched(lab, kube, away):
    first = lab.own_broker()
    parent = lab.composite(children=ANYWHERE).parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
    away.wait_for(CONFIG_MAP, "far")
    first.stop()
    lab.own_broker(f"--namespaces={kube.namespace}")

    parent.delete()
    eventually(lambda: not kube.find(PARENT, parent.name) or warnings_about(parent, away.namespace))

    assert kube.find(PARENT, parent.name) or not away.names(CONFIG_MAP), "the parent went, and its child stayed"


def test_a_tracked_child_that_finalize_asks_for_after_the_scope_was_widened_goes_with_the_parent(lab, away):
    def finalize(call):
        backup = CONFIG_MAP("backup", namespace=away.namespace)
        return {"children": [backup], "finalized": bool(call.children(CONFIG_MAP))}

    controller = lab.composite(finalize=finalize)
    parent = controller.parent()
    parent.settle()
    parent.delete()
    parent.wait_error("scope: Cluster")

    controller.edit(childResources=ANYWHERE)
    parent.wait_gone()

    assert away.names(CONFIG_MAP) == set()


def test_a_cluster_selector_does_not_hide_that_a_related_kind_at_home_is_not_served(lab, kube):
    old, new = new_kind(lab, "v1alpha1"), new_kind(lab)
    crd = install(lab, old)
    kube.create(new("gizmo"))
    parent = lab.composite(
        lambda call: {"children": [CONFIG_MAP(name) for name in call["related"].get(old.key, ())]},
        relatedResources=[old.rule()],
        clusterSelector={"matchLabels": {SELECTED_BY: lab.name}},
    ).parent()
    child = kube.wait_for(CONFIG_MAP, "gizmo")

    stop_serving_first_version(kube, crd)
    eventually(lambda: warnings_about(parent, "gizmo") or not kube.find(CONFIG_MAP, "gizmo"))

    assert_survives(kube, child)


def test_finalizing_does_not_end_while_a_clusters_secret_leads_away_from_the_children(lab, fleet):
    def finalize(call):
        return {"finalized": child["metadata"]["uid"].encode() not in call.raw}

    cluster = fleet.register()
    cluster.wait_ready()
    controller = fleet.composite(finalize=finalize)
    parent = controller.parent(groups=[group("far", CONFIG_MAP("far"), cluster=cluster.name)])
    wait_states(parent, far="Ready")
    child, calls = fleet.kube.get(CONFIG_MAP, "far"), len(parent.calls())
    controller.sync.answer = Reply(status=500)  # or the parent may get a child in the other cluster too
    fleet.set_kubeconfig(cluster.name, lab.plane.kubeconfig.read_text())
    parent.wait_call(lambda call: child["metadata"]["uid"].encode() not in call.raw, after=calls)

    parent.delete()
    parent.wait_event(cluster.name, reason="FinalizerHeld")

    assert f"metacontroller.io/compositecontroller-{controller.name}" in parent.finalizers


def test_a_ledger_that_kubernetes_copies_from_a_deployment_to_its_replica_set_is_left_alone(lab, kube, away):
    def attach(call):
        is_deployment = call.parent["kind"] == DEPLOYMENT.kind
        return {"attachments": [CONFIG_MAP("far", namespace=away.namespace)] if is_deployment else []}

    name, spec = lab.unique_name(), workload_spec()
    rules = [kind.rule(labelSelector={"matchLabels": {SELECTED_BY: name}}) for kind in (DEPLOYMENT, REPLICA_SET)]
    spec["template"]["metadata"]["labels"] = spec["selector"]["matchLabels"] | {SELECTED_BY: name}
    controller = lab.controller(DECORATOR, name, DEPLOYMENT, sync=attach, resources=rules, attachments=ANYWHERE)
    controller.parent(**spec)
    away.wait_for(CONFIG_MAP, "far")
    for _ in range(3):
        let_broker_work(lab)

    assert lab.audit.writes(REPLICA_SET) == []


def test_retain_protects_a_maps_output_while_an_input_kind_is_not_installed(lab, kube):
    controller = mapper(lab, {"outputs": [OUTPUT("data")]})
    parent = controller.parent()
    kube.create(WIDGET("input"))
    output = kube.wait_for(OUTPUT, "data")
    kube.create(SECRET("other", ownerReferences=[owner_reference(parent.get())]))

    retained = OUTPUT.rule("InPlace", deletionPolicy="Retain")
    controller.edit(inputResources=[WIDGET.rule(), NOT_INSTALLED.rule()], outputResources=[retained])
    controller.wait_not_ready(NOT_INSTALLED.resource)
    kube.wait_for(OUTPUT, "data", lambda obj: not owners(obj))
    parent.delete()
    parent.wait_gone()
    kube.wait_gone(SECRET, "other")  # the garbage collector has been here

    assert owners(assert_survives(kube, output)) == []


@pytest.mark.parametrize("tracked", ["retained", "in ordered groups"])
def test_a_parent_without_the_cleanup_finalizer_is_cleaned_up_whole_although_it_has_groups(lab, kube, away, tracked):
    first, second = (CONFIG_MAP(name, namespace=away.namespace) for name in "ab")
    answer = {"groups": [group("a", first), group("b", second, after=["a"])]}
    if tracked == "retained":
        answer = {"children": [CONFIG_MAP("report", annotations=KEEP)], "groups": [group("a", CONFIG_MAP("a"))]}
    controller = lab.composite(finalize=lambda call: answer | {"finalized": len(call.children(CONFIG_MAP)) == 2})
    parent = controller.parent()
    parent.wait_call()

    parent.delete()
    if tracked != "retained":
        parent.wait_error("scope: Cluster")
        controller.edit(childResources=ANYWHERE)
    parent.wait_gone()

    eventually(lambda: not away.names(CONFIG_MAP), "the foreground deletion to end")
    assert tracked != "retained" or "parent-uid" not in marks(kube.get(CONFIG_MAP, "report"))


def test_an_output_that_owns_another_inputs_retained_output_is_kept(lab, kube):
    def outputs(call):
        name, owned_by = call["input"]["metadata"]["name"], call["input"]["spec"].get("owners")
        return {"outputs": [OUTPUT(name, annotations=KEEP, ownerReferences=owned_by) if owned_by else OUTPUT(name)]}

    parent = mapper(lab, outputs).parent()
    kube.create(WIDGET("owner", spec={}))
    owner = kube.wait_for(OUTPUT, "owner")
    kube.create(WIDGET("data", spec={"owners": [owner_reference(owner)]}))
    data = kube.wait_for(OUTPUT, "data")
    parent.wait_for(lambda obj: obj["status"]["outputs"][OUTPUT.resource]["total"] == 2)

    kube.delete(WIDGET, "owner")
    parent.wait_for(lambda obj: obj["status"]["outputs"][OUTPUT.resource]["total"] == 1)

    assert_survives(kube, owner)
    assert_survives(kube, data)


def test_marks_that_a_replica_set_copies_keep_neither_its_deployment_nor_its_namespace(lab, kube):
    name = lab.unique_name()
    rules = [kind.rule("InPlace", scope="Cluster") for kind in (NAMESPACE, DEPLOYMENT, REPLICA_SET)]
    children = [NAMESPACE(name), DEPLOYMENT("app", namespace=name, spec=workload_spec())]
    parent = lab.composite(children=rules).parent(children=children)
    eventually(lambda: kube.list(REPLICA_SET, namespace=name), "the ReplicaSet")
    parent.sync_again()

    parent.delete()

    kube.within(name).wait_gone(DEPLOYMENT, "app")
    eventually(lambda: not (left := kube.find(NAMESPACE, name)) or is_terminating(left), "the Namespace to be deleted")


def test_marks_that_are_copied_to_a_namesake_of_another_kind_do_not_keep_its_owner(lab, away):
    controller = lab.composite(children=[*ANYWHERE, SECRET.rule("InPlace", scope="Cluster")])
    parent = controller.parent(children=[SECRET("db", namespace=away.namespace)])
    child = away.wait_for(SECRET, "db")
    copied = child["metadata"]["annotations"]
    away.create(CONFIG_MAP("db", annotations=copied, ownerReferences=[owner_reference(child)]))
    parent.edit(children=[SECRET("db", namespace=away.namespace), CONFIG_MAP("later")])
    parent.wait_call(lambda call: call["children"][CONFIG_MAP.key])  # so the broker has seen the copy

    parent.delete()
    parent.wait_gone()

    assert away.find(SECRET, "db") is None


@pytest.mark.parametrize("change", ["orphaned", "hook taken out", "kind taken out"])
def test_a_parent_without_the_cleanup_finalizer_is_cleaned_up_from_its_ledger(lab, away, change):
    def finalize(call):
        return call.spec if call.spec.get("finalized") else {"children": [CONFIG_MAP("far", namespace=away.namespace)]}

    controller = lab.composite(finalize=finalize)
    parent = controller.parent()
    parent.wait_call()
    parent.delete()
    parent.wait_error("scope: Cluster")
    controller.edit(childResources=ANYWHERE)
    child = away.wait_for(CONFIG_MAP, "far")

    if change == "hook taken out":
        controller.edit(hooks={"finalize": None})
    else:
        if change == "orphaned":
            parent.delete("Orphan")
        else:
            reconfigure(controller, childResources=[SECRET.rule()])
        parent.edit(finalized=True)
    parent.wait_gone()

    if change == "orphaned":
        assert "parent-uid" not in marks(assert_survives(away, child))
    else:
        assert away.names(CONFIG_MAP) == set()


def test_nothing_is_cleaned_up_once_somebody_has_removed_the_brokers_finalizers(lab, away):
    theirs = {"finalizers": ["other.test/theirs"]}
    controller = lab.composite(finalize=lambda call: call.spec, children=ANYWHERE)
    parent = controller.parent(metadata=theirs, children=[CONFIG_MAP("far", namespace=away.namespace)])
    child = away.wait_for(CONFIG_MAP, "far")
    parent.delete()
    parent.wait_call(hook="finalize")

    parent.patch({"metadata": theirs, "spec": {"finalized": True}})
    parent.sync_again("finalize")

    assert_survives(away, child)


def orphan_and_finalize_unseen(lab, parent):
    with no_broker(lab):
        parent.delete("Orphan")
        wait_until_orphaned(parent)
        parent.edit(finalized=True)
    parent.wait_gone()


@pytest.mark.parametrize("has_cleanup_finalizer", [True, False])
def test_a_first_tracked_child_of_a_deleted_parent_is_orphaned_while_no_broker_runs(
    lab, kube, away, has_cleanup_finalizer
):
    def finalize(call):
        return call.spec if call.spec.get("finalized") else {"children": [CONFIG_MAP("far", namespace=away.namespace)]}

    lab.own_broker()
    controller = lab.composite(finalize=finalize, children=ANYWHERE if has_cleanup_finalizer else None)
    parent = controller.parent()
    parent.wait_call()
    parent.delete()
    controller.edit(childResources=ANYWHERE)
    child = away.wait_for(CONFIG_MAP, "far")

    orphan_and_finalize_unseen(lab, parent)

    assert "parent-uid" not in marks(assert_survives(away, child))
    assert kube.names(REVISION) == set()


def test_finalize_can_retain_a_tracked_child_during_a_foreground_deletion(lab, kube, away):
    def finalize(call):
        kept = CONFIG_MAP("far", namespace=away.namespace, annotations=KEEP)
        return {"finalized": True} if call.spec.get("finalized") else {"children": [kept]}

    children = [CONFIG_MAP("far", namespace=away.namespace), CONFIG_MAP("slow", finalizers=["lab.test/hold"])]
    parent = lab.composite(finalize=finalize, children=ANYWHERE).parent(children=children)
    child = away.wait_for(CONFIG_MAP, "far")
    kube.wait_for(CONFIG_MAP, "slow")

    parent.delete("Foreground")
    parent.wait_call(hook="finalize")
    parent.edit(finalized=True)
    parent.wait_for(lambda obj: obj["metadata"]["finalizers"] == ["foregroundDeletion"])
    kube.patch(CONFIG_MAP, "slow", {"metadata": {"finalizers": None}})
    parent.wait_gone()

    assert "parent-uid" not in marks(assert_survives(away, child))


@pytest.mark.parametrize("propagation", ["Background", "Foreground"])
def test_a_marker_that_goes_while_its_parent_is_being_finalized_is_made_again(lab, kube, away, propagation):
    lab.own_broker()
    controller = lab.composite(finalize=lambda call: call.spec, children=ANYWHERE)
    parent = controller.parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
    child = away.wait_for(CONFIG_MAP, "far")
    (marker,) = kube.list(REVISION)
    name = marker["metadata"]["name"]

    parent.delete(propagation)
    parent.wait_call(hook="finalize")
    parent.wait_for(lambda obj: "foregroundDeletion" not in obj["metadata"]["finalizers"])
    # A foreground deletion has taken the marker by now, unless the garbage collector had not seen it yet.
    with suppress(ApiError):
        kube.request("DELETE", kube.path(REVISION, name), {"preconditions": {"uid": marker["metadata"]["uid"]}})
    kube.wait_for(REVISION, name, lambda obj: obj["metadata"]["uid"] != marker["metadata"]["uid"])
    orphan_and_finalize_unseen(lab, parent)

    assert "parent-uid" not in marks(assert_survives(away, child))
    assert kube.names(REVISION) == set()


def test_a_deselected_parent_keeps_only_the_patches_that_finalize_returns(lab, kube):
    patches = [WIDGET(name, spec={"ours": 1}) for name in ("kept", "dropped")]
    last = {"finalized": True, "patches": patches[:1]}
    parent = lab.composite({"patches": patches}, finalize=last, patchResources=[WIDGET.rule()]).parent()
    for name in ("kept", "dropped"):
        kube.create(WIDGET(name, spec={"theirs": 1}))
        kube.wait_for(WIDGET, name, lambda obj: obj["spec"]["ours"])

    parent.label({SELECTED_BY: None})
    parent.wait_for(lambda obj: len(obj["metadata"]["finalizers"]) == 1)

    assert ["ours" in kube.get(WIDGET, name)["spec"] for name in ("kept", "dropped")] == [True, False]


@pytest.mark.parametrize("container_kind", [NAMESPACE, CRD], ids=["namespace", "crd"])
def test_a_container_that_a_response_drops_stays_while_it_holds_a_desired_child(lab, kube, container_kind):
    if container_kind is NAMESPACE:
        kind, container = CONFIG_MAP, NAMESPACE(lab.unique_name())
        wanted = kind("data", namespace=container["metadata"]["name"])
    else:
        kind = new_kind(lab)
        container, wanted = kind.crd(), kind("data", namespace=lab.name)
    name, place = container["metadata"]["name"], kube.within(wanted["metadata"]["namespace"])
    rules = [each.rule("InPlace", scope="Cluster", optional=True) for each in (container_kind, kind)]
    parent = lab.composite(children=rules).parent(children=[container, wanted])
    parent.wait_call(lambda call: call["children"].get(kind.key))
    child = place.get(kind, "data")

    parent.edit(children=[wanted])
    parent.settle()
    assert not is_terminating(kube.get(container_kind, name))
    assert_survives(place, child)

    parent.edit(children=[])
    eventually(lambda: not (left := kube.find(container_kind, name)) or is_terminating(left), "it to be deleted")
