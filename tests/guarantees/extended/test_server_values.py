"""Telling an edit from a value that the server has filled in, or spells otherwise."""

from base64 import encodebytes

import pytest

from tests.guarantees.extended.test_admitted_fields import admit_updates_too, lift_policy, mirror
from tests.guarantees.helpers import (
    admit_creates,
    assert_survives,
    deny_updates,
    no_broker,
    patching,
    reconfigure,
    under_each_strategy,
)
from tests.support.groups import declared, module_from_spec
from tests.support.kinds import (
    DEPLOYMENT,
    JOB,
    POD,
    SECRET,
    SERVICE,
    STATEFUL_SET,
    pod_spec,
    workload_spec,
)


def forget(controller, parent):
    reconfigure(controller, resyncPeriodSeconds=3600)
    parent.sync_again()


def bind(kube, name):
    binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": "n1"}}
    kube.request("POST", kube.path(POD, name, "binding"), binding)


@under_each_strategy
def test_a_restart_does_not_recreate_a_service_for_a_zero_port(lab, kube, strategy):
    ports = [{"name": "a", "port": 53, "protocol": "UDP", "nodePort": 0}, {"name": "b", "port": 53}]
    controller = lab.composite(children=[SERVICE.rule("Recreate")], applyStrategy=strategy)
    parent = controller.parent(children=[SERVICE("svc", spec={"type": "NodePort", "ports": ports})])
    child = kube.wait_for(SERVICE, "svc")
    parent.settle()
    assert_survives(kube, child)
    forget(controller, parent)
    assert_survives(kube, child)


@under_each_strategy
def test_a_refused_dry_run_does_not_recreate_a_service_for_its_allocated_port(lab, kube, strategy):
    controller = lab.composite(children=[SERVICE.rule("Recreate")], applyStrategy=strategy)
    spec = {"type": "NodePort", "ports": [{"port": 80, "nodePort": 0}]}
    parent = controller.parent(children=[SERVICE("svc", spec=spec)])
    child = kube.wait_for(SERVICE, "svc")
    parent.settle()
    deny_updates(lab, child)
    forget(controller, parent)
    assert_survives(kube, child)


@under_each_strategy
def test_a_new_label_does_not_recreate_a_pod_whose_empty_node_name_the_scheduler_filled_in(lab, kube, strategy):
    def asked(label):
        return [POD("p", labels={"v": label}, spec=pod_spec() | {"nodeName": ""})]

    parent = lab.composite(children=[POD.rule("InPlaceOrRecreate")], applyStrategy=strategy).parent(children=asked("1"))
    child = kube.wait_for(POD, "p")
    bind(kube, "p")
    parent.wait_call(lambda call: call.children(POD)["p"]["spec"]["nodeName"])
    parent.edit(children=asked("2"))
    parent.settle()
    assert assert_survives(kube, child)["metadata"]["labels"]["v"] == "2"


@under_each_strategy
def test_anothers_apply_of_an_empty_map_is_no_edit_of_what_admission_rewrote_in_it(lab, kube, strategy):
    asked = POD("app", spec=pod_spec(resources={"limits": {"cpu": "4"}, "requests": {"cpu": "1"}}))
    cap = patching({"op": "add", "path": "/spec/containers/0/resources/limits/cpu", "value": "2"})
    admission = admit_creates(lab, kube, asked, cap)
    controller = lab.composite(children=[POD.rule("Recreate")], applyStrategy=strategy)
    parent = controller.parent(children=[asked])
    child = kube.wait_for(POD, "app")
    applied = kube.apply(POD("app", labels={"x": "1"}, spec={"containers": [{"name": "main", "resources": {}}]}))
    assert applied["spec"] == child["spec"]
    parent.settle()
    assert_survives(kube, child)
    lift_policy(admission, controller, parent)
    assert_survives(kube, child)


@under_each_strategy
@pytest.mark.parametrize("path", ["containers/0/volumeMounts/0/readOnly", "automountServiceAccountToken"])
def test_a_false_that_admission_rewrites_in_anothers_update_recreates_nothing(lab, kube, strategy, path):
    spec = workload_spec(volumeMounts=[{"name": "v", "mountPath": "/v", "readOnly": False}])
    spec["template"]["spec"] |= {"volumes": [{"name": "v", "emptyDir": {}}], "automountServiceAccountToken": False}
    controller = lab.composite(children=[DEPLOYMENT.rule("Recreate")], applyStrategy=strategy)
    parent = controller.parent(children=[DEPLOYMENT("app", spec=spec)])
    child = kube.wait_for(DEPLOYMENT, "app", lambda obj: obj["status"]["observedGeneration"])
    parent.settle()
    rewrite = patching({"op": "add", "path": f"/spec/template/spec/{path}", "value": True})
    admit_updates_too(lab, kube, DEPLOYMENT, admit_creates(lab, kube, DEPLOYMENT("sample", spec=spec), rewrite))
    kube.annotate(DEPLOYMENT, "app", {"note": "1"})
    parent.settle()
    assert_survives(kube, child)


def respelt_pod(**metadata):
    return POD("p", spec=pod_spec(resources={"requests": {"cpu": "0.5"}}), **metadata)


def test_a_tracked_child_is_not_recreated_because_its_generated_label_was_removed(lab, away):
    controller = lab.composite(children=[POD.rule("Recreate", scope="Cluster")])
    parent = controller.parent(children=[respelt_pod(namespace=away.namespace)])
    child = away.wait_for(POD, "p")
    parent.settle()
    away.label(POD, "p", {"controller-uid": None})
    parent.wait_call(
        lambda call: "controller-uid" not in call.children(POD)[f"{away.namespace}/p"]["metadata"]["labels"]
    )
    parent.settle()
    assert_survives(away, child)


def test_a_child_is_not_recreated_for_moving_to_a_group_that_ignores_a_field(lab, kube):
    rule = POD.rule("Recreate", ignoreFields=["spec.containers.image"])
    module = declared("db", lab.hook(module_from_spec), childResources=[rule])
    controller = lab.composite(children=[POD.rule("Recreate")], groups=[module])
    parent = controller.parent(children=[respelt_pod()])
    child = kube.wait_for(POD, "p")
    parent.settle()
    parent.edit(children=[], db={"children": [respelt_pod()]})
    kube.wait_for(POD, "p", lambda obj: obj["metadata"]["annotations"]["hookbroker.io/group"])
    parent.settle()
    assert_survives(kube, child)


def test_a_child_is_not_recreated_for_a_null_that_the_response_drops(lab, kube):
    def answer(call):
        spec = pod_spec(resources={"requests": {"cpu": "0.5"}}) | ({"affinity": None} if call.spec["null"] else {})
        return {"children": [POD("p", spec=spec)]}

    parent = lab.composite(answer, children=[POD.rule("Recreate")]).parent(null=True)
    child = kube.wait_for(POD, "p")
    parent.settle()
    parent.edit(null=False)
    parent.settle()
    assert_survives(kube, child)


@under_each_strategy
def test_an_unseen_edit_is_undone_in_a_list_that_only_the_schema_has_keys_for(lab, kube, strategy):
    spec = workload_spec()
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    spec["template"]["spec"]["topologySpreadConstraints"] = [spread]
    lab.own_broker()
    controller = lab.composite(children=[STATEFUL_SET.rule("InPlace")], applyStrategy=strategy)
    parent = controller.parent(children=[STATEFUL_SET("t", spec=spec | {"serviceName": "t"})])
    kube.wait_for(STATEFUL_SET, "t")
    parent.settle()
    path = "/spec/template/spec/topologySpreadConstraints/0/maxSkew"
    with no_broker(lab):
        kube.patch(STATEFUL_SET, "t", [{"op": "replace", "path": path, "value": 5}])
    parent.sync_again()
    assert kube.get(STATEFUL_SET, "t")["spec"]["template"]["spec"]["topologySpreadConstraints"] == [spread]


@under_each_strategy
def test_a_pod_that_admission_rewrote_is_not_recreated_for_moving_to_a_group(lab, kube, strategy):
    asked = POD("app", labels={"x": "1"}, spec=pod_spec())
    admit_creates(lab, kube, asked, mirror)
    rule = POD.rule("Recreate", ignoreFields=["metadata.labels.x"])
    module = declared("db", lab.hook(module_from_spec), childResources=[rule])
    controller = lab.composite(children=[POD.rule("Recreate")], groups=[module], applyStrategy=strategy)
    parent = controller.parent(children=[asked])
    child = kube.wait_for(POD, "app")
    parent.settle()
    parent.edit(children=[], db={"children": [asked]})
    kube.wait_for(POD, "app", lambda obj: obj["metadata"]["annotations"]["hookbroker.io/group"])
    parent.settle()
    assert_survives(kube, child)


@under_each_strategy
@pytest.mark.parametrize("rewriter", ["server", "admission"])
def test_a_secret_is_not_recreated_for_a_digest_that_alone_has_changed(lab, away, strategy, rewriter):
    value = encodebytes(b"x").decode() if rewriter == "server" else "eA=="
    asked = SECRET("s", namespace=away.namespace, labels={"team": "A"}, data={"k": value})
    if rewriter == "admission":
        admit_creates(lab, away, asked, patching({"op": "add", "path": "/metadata/labels/team", "value": "a"}))
    controller = lab.composite(children=[SECRET.rule("Recreate", scope="Cluster")], applyStrategy=strategy)
    parent = controller.parent(children=[asked])
    child = away.wait_for(SECRET, "s")
    parent.settle()
    away.label(SECRET, "s", {"controller-uid": None})
    key = f"{away.namespace}/s"
    parent.wait_call(lambda call: "controller-uid" not in call.children(SECRET)[key]["metadata"]["labels"])
    parent.settle()
    assert_survives(away, child)


def test_a_new_label_after_a_switch_to_dynamic_apply_does_not_run_a_job_again(lab, kube):
    def job(label):  # as Go's types encode it
        template = {"metadata": {"creationTimestamp": None}, "spec": pod_spec() | {"restartPolicy": "Never"}}
        return [JOB("j", labels={"v": label}, spec={"template": template})]

    lab.own_broker()
    controller = lab.composite(children=[JOB.rule("InPlaceOrRecreate")], applyStrategy="server-side-apply")
    parent = controller.parent(children=job("1"))
    child = kube.wait_for(JOB, "j")
    parent.settle()
    with no_broker(lab):
        controller.edit(applyStrategy="dynamic-apply")
        parent.edit(children=job("2"))
    parent.settle()
    assert assert_survives(kube, child)["metadata"]["labels"]["v"] == "2"
