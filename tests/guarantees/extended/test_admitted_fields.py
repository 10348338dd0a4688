"""What admission did to a child is no edit, whenever it did so and whatever it would do today."""

from base64 import b64encode
from uuid import uuid4

import pytest

from broker.model.names import APPLIED_DIGEST
from tests.guarantees.helpers import (
    WEBHOOKS,
    admit_creates,
    allow,
    assert_survives,
    deny,
    patching,
    reconfigure,
    under_each_strategy,
)
from tests.guarantees.test_restore import put_back
from tests.support.kinds import CONFIG_MAP, DEPLOYMENT, POD, SECRET, WIDGET, Kind, pod_spec, uid, version, workload_spec
from tests.support.quiet import wait_seen
from tests.support.waiting import eventually

IMAGE = "/spec/containers/0/image"


def mirror(call):
    return allow(call, {"op": "add", "path": IMAGE, "value": "mirror.test/app:1"})


def pod(label="1", **spec):
    return POD("app", labels={"v": label}, spec=pod_spec() | spec)


def settled_child(kube, parent, kind=POD):
    parent.settle()
    return kube.get(kind, "app")


def wait_replaced(kube, child):
    kube.wait_for(kube.kind_of(child), "app", lambda obj: uid(obj) != uid(child))


def lift_policy(admission, controller, parent):
    """Also has the controller forget what the server made of each response."""
    admission.answer = allow
    reconfigure(controller, resyncPeriodSeconds=3600)
    parent.sync_again()


def admit_updates_too(lab, kube, kind, admission):
    (name,) = (name for name in kube.names(WEBHOOKS) if name.startswith(lab.name))
    kube.patch(WEBHOOKS, name, [{"op": "add", "path": "/webhooks/0/rules/0/operations/-", "value": "UPDATE"}])

    def is_asked():
        kube.request("PATCH", kube.path(kind, "app"), {}, content_type="application/merge-patch+json", dryRun="All")
        return admission.calls[-1]["request"]["operation"] == "UPDATE"

    eventually(is_asked, "the webhook")


@under_each_strategy
@pytest.mark.parametrize("kind", [POD, WIDGET], ids=lambda kind: kind.kind)
def test_a_child_is_not_recreated_for_what_admission_rewrites_in_anothers_update(lab, kube, strategy, kind):
    controller = lab.composite(children=[kind.rule("Recreate")], applyStrategy=strategy)
    parent = controller.parent(children=[kind("app", labels={"team": "A"}, spec=pod_spec())])
    child = settled_child(kube, parent, kind)
    lower_case = patching(
        {"op": "add", "path": "/metadata/labels", "value": child["metadata"]["labels"] | {"team": "a"}}
    )
    admission = admit_creates(lab, kube, kind("sample", spec=pod_spec()), lower_case)
    admit_updates_too(lab, kube, kind, admission)

    rewritten = kube.annotate(kind, "app", {"network": "ready"})
    parent.wait_call(lambda call: version(call.children(kind)["app"]) == version(rewritten))
    parent.sync_again()
    assert assert_survives(kube, child)["metadata"]["labels"]["team"] == "a"

    kube.patch(kind, "app", [{"op": "add", "path": IMAGE, "value": "edited"}])
    wait_replaced(kube, child)


@under_each_strategy
@pytest.mark.parametrize("method", ["Recreate", "InPlaceOrRecreate"])
@pytest.mark.parametrize(
    "path", ["containers/0/resources/limits/cpu", "containers/0/env/0", "containers/0/args/0", "nodeSelector/disk"]
)
def test_a_child_is_not_recreated_for_a_field_that_admission_once_removed(lab, kube, strategy, method, path):
    def asked(value):
        resources = {"limits": {"cpu": value, "memory": "1Gi"}, "requests": {"cpu": "100m"}}
        spec = pod_spec(resources=resources, env=[{"name": "A", "value": value}, {"name": "B"}], args=[value, "b"])
        return pod(nodeSelector={"disk": value, "zone": "a"}, **spec)

    admission = admit_creates(lab, kube, asked("1"), patching({"op": "remove", "path": f"/spec/{path}"}))
    controller = lab.composite(children=[POD.rule(method)], applyStrategy=strategy)
    parent = controller.parent(children=[asked("1")])
    child = settled_child(kube, parent)

    lift_policy(admission, controller, parent)
    assert_survives(kube, child)

    parent.edit(children=[asked("2")])
    wait_replaced(kube, child)


@under_each_strategy
@pytest.mark.parametrize(
    ("asked", "path"),
    [
        (WIDGET("app", spec={"only": 1}), "/spec/only"),
        (WIDGET("app", spec={"items": [{"name": "a"}, {"name": "b"}]}), "/spec/items/0"),
        (DEPLOYMENT("app", spec=workload_spec(env=[{"name": "A"}])), "/spec/template/spec/containers/0/env/0"),
    ],
)
def test_a_child_is_recreated_for_a_field_that_somebody_removed(lab, kube, strategy, asked, path):
    kind = kube.kind_of(asked)
    parent = lab.composite(children=[kind.rule("Recreate")], applyStrategy=strategy).parent(children=[asked])
    child = settled_child(kube, parent, kind)

    kube.patch(kind, "app", [{"op": "remove", "path": path}])

    wait_replaced(kube, child)


@under_each_strategy
def test_a_child_is_not_recreated_for_the_order_that_admission_gave_an_immutable_list(lab, kube, strategy):
    def asked(label, names=("main", "logs", "proxy")):
        return pod(label, containers=[{"name": name, "image": "app:1"} for name in names])

    admit_creates(
        lab, kube, asked("1"), patching({"op": "move", "from": "/spec/containers/2", "path": "/spec/containers/0"})
    )
    controller = lab.composite(children=[POD.rule("InPlaceOrRecreate")], applyStrategy=strategy)
    parent = controller.parent(children=[asked("1")])
    child = settled_child(kube, parent)

    parent.edit(children=[asked("2")])
    kube.wait_for(POD, "app", lambda obj: obj["metadata"]["labels"]["v"] == "2")
    assert_survives(kube, child)

    parent.edit(children=[asked("2", ("logs", "main", "proxy"))])
    wait_replaced(kube, child)


def test_a_secret_is_not_recreated_for_a_label_that_admission_once_rewrote(lab, kube):
    def secret(value):
        return SECRET("app", labels={"team": "A"}, stringData={"key": value})

    admission = admit_creates(
        lab, kube, secret("1"), patching({"op": "add", "path": "/metadata/labels/team", "value": "a"})
    )
    controller = lab.composite(children=[SECRET.rule("Recreate")])
    parent = controller.parent(children=[secret("1")])
    child = settled_child(kube, parent, SECRET)

    lift_policy(admission, controller, parent)
    assert_survives(kube, child)

    controller.sync.stop()  # so that the new value first meets a controller that remembers nothing
    parent.edit(children=[secret("2")])
    reconfigure(controller, resyncPeriodSeconds=7200)
    controller.sync.start()
    wait_replaced(kube, child)


def test_a_restore_into_another_namespace_recreates_no_applied_child_that_admission_rewrote(lab, kube, away):
    admit_creates(lab, kube, pod(), mirror)
    controller = lab.composite(children=[POD.rule("Recreate")], applyStrategy="server-side-apply")
    parent = controller.parent(children=[pod()])
    saved = settled_child(kube, parent)
    parent.delete()
    parent.wait_gone()

    admit_creates(lab, away, pod(), mirror)
    child = put_back(away, saved)
    wait_seen(lab, child)
    restored = controller.parent(metadata={"namespace": away.namespace}, children=[pod()])
    restored.settle()
    assert_survives(away, child)

    restored.edit(children=[pod("2")])
    wait_replaced(away, child)


def test_a_digest_without_a_namespace_still_stands_for_its_response(lab, kube):
    admit_creates(lab, kube, pod(), mirror)
    controller = lab.composite(children=[POD.rule("Recreate")], applyStrategy="server-side-apply")
    parent = controller.parent(children=[pod()])
    digest = settled_child(kube, parent)["metadata"]["annotations"][APPLIED_DIGEST]
    child = kube.annotate(POD, "app", {APPLIED_DIGEST: digest[:16]})
    wait_seen(lab, child)

    reconfigure(controller, resyncPeriodSeconds=3600)
    parent.sync_again()
    assert version(kube.get(POD, "app")) == version(child)

    parent.edit(children=[pod("2")])
    wait_replaced(kube, child)


@pytest.mark.parametrize("method", ["Recreate", "InPlace"])
def test_a_switch_to_server_side_apply_leaves_a_value_that_admission_rewrote(lab, kube, method):
    admit_creates(lab, kube, pod(), mirror)
    controller = lab.composite(children=[POD.rule(method)])
    parent = controller.parent(children=[pod()])
    child = settled_child(kube, parent)

    reconfigure(controller, applyStrategy="server-side-apply")
    parent.settle()

    assert assert_survives(kube, child)["spec"] == child["spec"]


@under_each_strategy
def test_a_child_is_not_recreated_for_a_key_that_admission_once_renamed_in_an_atomic_map(lab, kube, strategy):
    rename = patching({"op": "move", "from": "/spec/nodeSelector/old", "path": "/spec/nodeSelector/new"})
    asked = pod(nodeSelector={"old": "linux"})
    admission = admit_creates(lab, kube, asked, rename)
    controller = lab.composite(children=[POD.rule("Recreate")], applyStrategy=strategy)
    parent = controller.parent(children=[asked])
    child = settled_child(kube, parent)

    lift_policy(admission, controller, parent)

    assert_survives(kube, child)


@under_each_strategy
def test_a_child_is_not_recreated_because_somebody_applied_the_value_that_admission_once_set(lab, kube, strategy):
    admission = admit_creates(lab, kube, pod(), mirror)
    controller = lab.composite(children=[POD.rule("Recreate")], applyStrategy=strategy)
    parent = controller.parent(children=[pod()])
    child = settled_child(kube, parent)

    wait_seen(lab, kube.apply(POD("app", spec=pod_spec("mirror.test/app:1"))))
    lift_policy(admission, controller, parent)
    assert_survives(kube, child)

    kube.apply(POD("app", spec=pod_spec("edited")))
    wait_replaced(kube, child)


def test_an_applied_child_is_not_recreated_because_admission_replaced_the_only_item_of_a_list(lab, kube):
    def asked(label):
        return pod(label, imagePullSecrets=[{"name": "hub"}])

    admit_creates(lab, kube, asked("1"), patching({"op": "add", "path": "/spec/imagePullSecrets/0/name", "value": "m"}))
    controller = lab.composite(children=[POD.rule("InPlaceOrRecreate")], applyStrategy="server-side-apply")
    parent = controller.parent(children=[asked("1")])
    child = settled_child(kube, parent)

    for label in "23":
        parent.edit(children=[asked(label)])
        kube.wait_for(POD, "app", lambda obj, label=label: obj["metadata"]["labels"]["v"] == label)
        assert_survives(kube, child)


@under_each_strategy
def test_a_child_is_not_recreated_for_an_immutable_field_that_a_later_webhook_sets_in_updates(lab, kube, strategy):
    parent = lab.composite(children=[POD.rule("InPlaceOrRecreate")], applyStrategy=strategy).parent(children=[pod()])
    child = settled_child(kube, parent)
    never = patching({"op": "add", "path": "/spec/restartPolicy", "value": "Never"})
    admit_creates(lab, kube, POD("sample", spec=pod_spec()), never, updates_too=True)
    parent.edit(children=[pod("2")])
    parent.wait_error("may not change")
    assert_survives(kube, child)


def test_a_child_is_not_deleted_for_a_response_with_an_unknown_field_that_also_switches_a_union(lab, kube):
    controller = lab.composite(children=[DEPLOYMENT.rule("Recreate")], applyStrategy="server-side-apply")
    parent = controller.parent(children=[DEPLOYMENT("app", spec=workload_spec())])
    child = kube.wait_for(DEPLOYMENT, "app")

    parent.edit(children=[DEPLOYMENT("app", spec=workload_spec() | {"strategy": {"type": "Recreate"}, "typo": 1})])

    parent.wait_error("typo")
    assert_survives(kube, child)


def test_an_edited_child_stays_if_its_response_has_an_unknown_field_that_only_an_apply_refuses(lab, kube):
    controller = lab.composite(children=[CONFIG_MAP.rule("Recreate")])
    parent = controller.parent(children=[CONFIG_MAP("a", data={"k": "1"}, typo=1)])
    parent.settle()
    reconfigure(controller, applyStrategy="server-side-apply")
    parent.settle()

    child = kube.patch(CONFIG_MAP, "a", {"data": {"k": "edited"}})

    parent.wait_error("cannot recreate", "typo")
    assert_survives(kube, child)


def test_an_applied_child_that_admission_rewrote_stays_if_a_webhook_denies_other_names(lab, kube):
    def judge(call):
        rewrite = {"op": "replace", "path": "/spec/schedulerName", "value": "policy"}
        return allow(call, rewrite) if call["request"]["name"] == "app" else deny(call)

    def labelled(value):
        return POD("app", labels={"v": value}, spec=pod_spec() | {"schedulerName": "asked"})

    admit_creates(lab, kube, labelled("0"), judge)
    controller = lab.composite(children=[POD.rule("InPlaceOrRecreate")], applyStrategy="server-side-apply")
    parent = controller.parent(children=[labelled("1")])
    child = settled_child(kube, parent)

    parent.edit(children=[labelled("2")])

    parent.wait_error("may not change")
    assert_survives(kube, child)


def test_an_applied_child_is_recreated_although_a_uniqueness_webhook_denies_other_names(lab, kube):
    def unique(call):
        answer = allow(call)
        if call["request"]["name"] != "app":
            answer["response"] |= {"allowed": False, "status": {"code": 409, "message": "the host is taken"}}
        return answer

    admit_creates(lab, kube, pod(), unique)
    controller = lab.composite(children=[POD.rule("Recreate")], applyStrategy="server-side-apply")
    parent = controller.parent(children=[pod()])
    child = settled_child(kube, parent)

    parent.edit(children=[pod("2")])

    wait_replaced(kube, child)


@under_each_strategy
def test_an_ignored_password_that_admission_filled_in_outlasts_an_edit_of_the_controller(lab, kube, strategy):
    def issue(call):
        return allow(call, {"op": "replace", "path": "/data/password", "value": b64encode(uuid4().bytes).decode()})

    secret = SECRET("app", stringData={"password": "placeholder"})
    admit_creates(lab, kube, secret, issue)
    controller = lab.composite(
        children=[SECRET.rule("InPlace", ignoreFields=["data.password"])], applyStrategy=strategy
    )
    parent = controller.parent(children=[secret])
    child = settled_child(kube, parent, SECRET)

    reconfigure(controller, resyncPeriodSeconds=3600)
    parent.sync_again()
    parent.sync_again()

    assert kube.get(SECRET, "app")["data"] == child["data"]


def test_a_switch_to_server_side_apply_keeps_what_admission_put_in_an_unsent_struct_or_over_a_default(lab, kube):
    scheduler = {"op": "add", "path": "/spec/schedulerName", "value": "special"}
    admit_creates(lab, kube, POD("app", spec=pod_spec()), lambda call: allow(call, scheduler))
    limits = {"limits": [{"type": "Container", "default": {"memory": "1Gi"}}]}
    kube.create(Kind("v1", "LimitRange", "limitranges")("limits", spec=limits))
    controller = lab.composite(children=[POD.rule("InPlace")])
    parent = controller.parent(children=[POD("app", labels={"old": "1"}, spec=pod_spec())])
    child = settled_child(kube, parent)

    reconfigure(controller, applyStrategy="server-side-apply")
    parent.edit(children=[POD("app", spec=pod_spec())])

    updated = kube.wait_for(POD, "app", lambda obj: "old" not in obj["metadata"]["labels"])
    assert updated["spec"]["containers"][0]["resources"] == child["spec"]["containers"][0]["resources"] != {}
    assert updated["spec"]["schedulerName"] == "special"
