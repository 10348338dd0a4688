"""Deleting a parent that its controller no longer selects."""

import pytest

from tests.guarantees.helpers import (
    ANYWHERE,
    CLAIM,
    assert_survives,
    cleanup_finalizer,
    install,
    is_create,
    let_broker_work,
    let_collector_work,
    new_kind,
    no_broker,
    reconfigure,
    spec_as_answer,
    stop_serving_first_version,
    wait_until_broker_misses,
)
from tests.guarantees.test_endless_waits import pod_that_mounts_the_claim
from tests.reconcile.test_teardown import DATA
from tests.support.groups import group, hold, is_terminating, let_go, wait_held
from tests.support.kinds import (
    CLUSTER_PARENT,
    CONFIG_MAP,
    CRD,
    DEPLOYMENT,
    POD,
    REPLICA_SET,
    SECRET,
    VOLUME,
    workload_spec,
)
from tests.support.lab import SELECTED_BY
from tests.support.quiet import wait_seen
from tests.support.waiting import eventually

DONE = {"finalized": True}
OPERATOR = "operator.example/last-backup"
TWO_GROUPS = [group("db", CONFIG_MAP("db")), group("app", CONFIG_MAP("app"), after=["db"])]


@pytest.mark.parametrize("kind", ["composite", "decorator"])
@pytest.mark.parametrize("db_is", ["owned", "tracked"])
def test_a_deselected_parents_groups_go_in_order_when_it_is_deleted(lab, kube, away, kind, db_is):
    place = away if db_is == "tracked" else kube
    groups = [group("db", CONFIG_MAP("db", namespace=place.namespace)), group("app", CONFIG_MAP("app"), after=["db"])]
    rules = {"children" if kind == "composite" else "attachments": ANYWHERE}
    controller = getattr(lab, kind)(spec_as_answer, **rules)
    parent = controller.parent(groups=groups)
    hold(kube, CONFIG_MAP, "app")
    parent.settle()
    db = place.get(CONFIG_MAP, "db")
    wait_seen(lab, parent.label({SELECTED_BY: None}))
    let_broker_work(lab)
    assert cleanup_finalizer(controller) in parent.finalizers
    parent.delete()
    wait_held(kube, CONFIG_MAP, "app")
    let_broker_work(lab)
    assert_survives(place, db)


def test_a_parent_goes_whose_plain_pod_mounts_a_tracked_childs_claim(lab, kube):
    labels = lab.composite(spec_as_answer, parent=CLUSTER_PARENT, children=[CLAIM.rule()]).parent_labels
    disk = group("disk", CLAIM("data", namespace=kube.namespace, spec=DATA["spec"]))
    parent = lab.composite(children=[CLUSTER_PARENT.rule(scope="Cluster"), POD.rule()]).parent(
        children=[CLUSTER_PARENT(lab.name, labels=labels, spec={"groups": [disk]}), pod_that_mounts_the_claim()]
    )
    kube.wait_for(CLAIM, "data")
    kube.wait_for(POD, "app", lambda pod: pod["status"]["phase"] == "Running")
    parent.label({SELECTED_BY: None})
    parent.delete()
    parent.wait_gone()


def test_a_plain_claim_goes_with_the_tracked_volume_that_it_is_bound_to(lab, kube):
    size, common = {"storage": "1Gi"}, {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    volume = VOLUME(lab.name, spec={"capacity": size, "hostPath": {"path": "/data"}, **common})
    claim = CLAIM("data", spec={"resources": {"requests": size}, "volumeName": lab.name, **common})
    parent = lab.composite(children=[VOLUME.rule(scope="Cluster"), CLAIM.rule()]).parent(children=[volume, claim])
    lab.delete_afterwards(VOLUME, lab.name)
    live = kube.wait_for(CLAIM, "data")
    kube.wait_for(VOLUME, lab.name)
    reference = {"namespace": kube.namespace, "name": "data", "uid": live["metadata"]["uid"]}
    kube.patch(VOLUME, lab.name, {"spec": {"claimRef": reference}})  # as the binder does
    kube.patch(VOLUME, lab.name, {"status": {"phase": "Bound"}}, subresource="status")
    parent.settle()
    parent.label({SELECTED_BY: None})
    parent.delete()
    kube.wait_for(VOLUME, lab.name, lambda obj: obj["metadata"]["deletionTimestamp"])
    kube.wait_gone(CLAIM, "data")


def test_a_former_controller_removes_no_group_while_another_finalizes_the_parent(lab, kube):
    groups = [group("app", CONFIG_MAP("app"))]
    former = lab.composite(spec_as_answer)
    parent = former.parent(groups=groups)
    child = kube.wait_for(CONFIG_MAP, "app")
    parent.settle()
    parent.controller = lab.composite(spec_as_answer, finalize=spec_as_answer)
    parent.label(parent.controller.parent_labels)
    parent.settle()
    parent.delete()
    eventually(lambda: cleanup_finalizer(former) not in parent.finalizers)
    assert_survives(kube, child)


def deselect(lab, parent):
    wait_seen(lab, parent.label({SELECTED_BY: None}))
    let_broker_work(lab)


def is_marked_retained(obj):
    return obj["metadata"]["annotations"]["hookbroker.io/retain"]


@pytest.mark.parametrize(
    "finalizer", [OPERATOR, "metacontroller.io/compositecontroller-next"], ids=["operator", "broker"]
)
def test_a_former_controller_leaves_the_children_while_the_next_ones_finalizer_holds_the_parent(lab, kube, finalizer):
    former = lab.composite(spec_as_answer)
    parent = former.parent(groups=TWO_GROUPS)
    kube.wait_for(CONFIG_MAP, "app")
    parent.settle()
    deselect(lab, parent)
    parent.patch({"metadata": {"finalizers": [*parent.finalizers, finalizer]}})
    db = kube.patch(CONFIG_MAP, "db", {"data": {"written-by": "the next controller"}})
    parent.delete()
    parent.wait_for(lambda obj: obj["metadata"]["finalizers"] == [finalizer])
    assert_survives(kube, db)


def test_a_deselected_parent_whose_hook_is_removed_keeps_the_finalizer_for_its_groups(lab, kube):
    controller = lab.composite(spec_as_answer, finalize=spec_as_answer)
    parent = controller.parent(groups=TWO_GROUPS)
    kube.wait_for(CONFIG_MAP, "app")
    parent.settle()
    deselect(lab, parent)
    parent.wait_call(hook="finalize")
    reconfigure(controller, hooks={"finalize": None})
    parent.wait_for(lambda obj: len(obj["metadata"].get("finalizers", ())) < 2)
    let_broker_work(lab)
    assert parent.finalizers == [cleanup_finalizer(controller)]


def assert_db_outlasts_app(lab, kube, parent, kind=CONFIG_MAP):
    db = kube.get(kind, "db")
    hold(kube, kind, "app")
    parent.delete()
    kube.wait_for(kind, "app", is_terminating)
    let_collector_work(lab)
    assert_survives(kube, db)
    let_go(kube, kind, "app")
    parent.wait_gone()


def test_a_deselected_parent_keeps_its_order_when_a_finalize_hook_is_added(lab, kube):
    controller = lab.composite(spec_as_answer)
    parent = controller.parent(groups=TWO_GROUPS)
    kube.wait_for(CONFIG_MAP, "app")
    parent.settle()
    deselect(lab, parent)
    finalize = lab.hook(DONE)
    reconfigure(controller, hooks={"finalize": finalize.spec()})
    let_broker_work(lab)
    assert not finalize.calls
    assert_db_outlasts_app(lab, kube, parent)


@pytest.mark.parametrize("kind", ["composite", "decorator"])
def test_a_deselected_parent_keeps_its_finalizer_while_its_groups_version_is_not_served(lab, kube, kind):
    gizmo = new_kind(lab, "v1beta1")
    crd = install(lab, gizmo)
    rules = {"children" if kind == "composite" else "attachments": [gizmo.rule(optional=True)]}
    controller = getattr(lab, kind)(spec_as_answer, **rules)
    parent = controller.parent(groups=[group("db", gizmo("db")), group("app", gizmo("app"), after=["db"])])
    kube.wait_for(gizmo, "app")
    parent.settle()
    deselect(lab, parent)
    assert cleanup_finalizer(controller) in parent.finalizers
    stop_serving_first_version(kube, crd)
    wait_until_broker_misses(lab, gizmo)
    wait_seen(lab, parent.annotate({"touched": "1"}))
    let_broker_work(lab)
    kube.patch(CRD, crd, [{"op": "replace", "path": "/spec/versions/0/served", "value": True}])
    kube.wait_for(gizmo, "app")
    lab.composite(children=[gizmo.rule()]).wait_ready()
    let_broker_work(lab)
    assert cleanup_finalizer(controller) in parent.finalizers


def test_a_deselected_parent_keeps_its_order_after_its_namespace_was_unwatched_for_a_while(lab, kube, away):
    broker = lab.own_broker()
    controller = lab.composite(spec_as_answer, parent=CLUSTER_PARENT)
    db, app = (CONFIG_MAP(name, namespace=away.namespace) for name in ("db", "app"))
    parent = controller.parent(groups=[group("db", db), group("app", app, after=["db"])])
    away.wait_for(CONFIG_MAP, "app")
    parent.settle()
    deselect(lab, parent)
    broker.stop()
    other = lab.own_broker(f"--namespaces={kube.namespace}")
    let_broker_work(lab)
    other.stop()
    lab.own_broker()
    let_broker_work(lab)
    assert_db_outlasts_app(lab, away, parent)


def test_a_deselected_parents_order_outlasts_a_kind_that_was_taken_out_and_put_back(lab, kube):
    controller = lab.composite(spec_as_answer)
    parent = controller.parent(groups=TWO_GROUPS)
    kube.wait_for(CONFIG_MAP, "app")
    parent.settle()
    deselect(lab, parent)
    reconfigure(controller, childResources=[SECRET.rule()])
    let_broker_work(lab)
    reconfigure(controller, childResources=[CONFIG_MAP.rule("InPlace")])
    let_broker_work(lab)
    assert_db_outlasts_app(lab, kube, parent)


def test_a_copied_group_mark_does_not_keep_a_deselected_deployments_finalizer(lab, kube):
    rules = [REPLICA_SET.rule()]
    inner = lab.composite(None, finalize=DONE, parent=DEPLOYMENT, children=rules, generateSelector=False)

    def groups(labels):
        app = DEPLOYMENT("app", labels=labels, spec=workload_spec())
        return [group("db", CONFIG_MAP("db")), group("app", app, after=["db"])]

    controller = lab.composite(spec_as_answer, children=[DEPLOYMENT.rule(), CONFIG_MAP.rule()])
    outer = controller.parent(groups=groups(inner.parent_labels))
    kube.wait_for(DEPLOYMENT, "app", lambda obj: cleanup_finalizer(inner) in obj["metadata"]["finalizers"])
    (name,) = eventually(lambda: kube.names(REPLICA_SET))
    wait_seen(lab, kube.get(REPLICA_SET, name))
    outer.edit(groups=groups({}))
    inner.hooks["finalize"].wait_for()
    kube.wait_for(DEPLOYMENT, "app", lambda obj: "finalizers" not in obj["metadata"])


@pytest.mark.parametrize("how", ["uninstalled", "moved"])
def test_a_finalized_parent_loses_its_finalizers_although_a_required_kind_is_not_served(lab, kube, away, how):
    kind = new_kind(lab, "v1beta1")
    crd = install(lab, kind)
    controller = lab.composite(finalize={"finalized": True}, children=[*ANYWHERE, kind.rule()])
    parent = controller.parent(children=[CONFIG_MAP("a", namespace=away.namespace)])
    away.wait_for(CONFIG_MAP, "a")
    kube.delete(CRD, crd) if how == "uninstalled" else stop_serving_first_version(kube, crd)
    wait_until_broker_misses(lab, kind)
    parent.label({SELECTED_BY: None})
    parent.wait_for(lambda obj: not obj["metadata"].get("finalizers"))
    assert not away.find(CONFIG_MAP, "a")


def test_a_finalized_parent_is_freed_once_the_optional_kind_of_its_last_child_is_uninstalled(lab, kube, away):
    lab.own_broker()
    kind = new_kind(lab)
    crd, children = install(lab, kind), [kind("a", namespace=away.namespace)]
    rules = [kind.rule(scope="Cluster", optional=True)]
    parent = lab.composite(finalize={"finalized": True, "children": children}, children=rules).parent(children=children)
    away.wait_for(kind, "a")
    parent.label({SELECTED_BY: None})
    parent.wait_for(lambda obj: len(obj["metadata"]["finalizers"]) == 1)
    with no_broker(lab):
        kube.delete(CRD, crd)
        kube.wait_gone(CRD, crd)
    parent.wait_for(lambda obj: not obj["metadata"].get("finalizers"))


def test_a_deselected_parent_is_finalized_only_once_a_late_create_has_landed(lab, kube, proxy):
    parent = lab.composite(finalize={"finalized": True}).parent()
    parent.settle()
    with proxy.delivering_late(is_create):
        parent.edit(children=[CONFIG_MAP("late")])
        proxy.wait_for(is_create)
        parent.label({SELECTED_BY: None})
        parent.wait_call(hook="finalize")
        let_broker_work(lab)
        assert parent.finalizers
    parent.wait_for(lambda obj: not obj["metadata"].get("finalizers"))
    assert not kube.find(CONFIG_MAP, "late")
