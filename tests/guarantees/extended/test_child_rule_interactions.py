"""Where a child's own Retain, recreation, run-once and a restore meet the rest."""

import pytest

from broker.sandbox.kubelet import OPT_OUT
from tests.guarantees.helpers import (
    ANYWHERE,
    CLAIM,
    admit_creates,
    allow,
    assert_survives,
    cleanup_finalizer,
    deny_updates,
    new_kind,
    reconfigure,
    under_each_strategy,
    wait_until_orphaned,
)
from tests.guarantees.test_restore import paused, restore
from tests.reconcile.test_update_rules import complete, job
from tests.support.groups import answer_from_spec, group, hold, let_go, marks, wait_states
from tests.support.hook import Reply
from tests.support.kinds import (
    CLUSTER_PARENT,
    CONFIG_MAP,
    CRD,
    DEPLOYMENT,
    JOB,
    NAMESPACE,
    POD,
    REVISION,
    SECRET,
    WIDGET,
    Kind,
    owner_reference,
    owners,
    pod_spec,
    uid,
    workload_spec,
)
from tests.support.rollouts import rolling
from tests.support.waiting import eventually

RUN_ONCE = "hookbroker.io/run-once"

KEEP = {"hookbroker.io/deletion-policy": "Retain"}


def test_a_child_that_asks_to_be_retained_is_although_its_update_is_refused(lab, kube):
    parent = lab.composite().parent(children=[CONFIG_MAP("data", immutable=True, data={"a": "1"}), CONFIG_MAP("other")])
    child = kube.wait_for(CONFIG_MAP, "data")
    parent.edit(children=[CONFIG_MAP("data", annotations=KEEP, immutable=True, data={"a": "2"}), CONFIG_MAP("other")])
    parent.wait_error("immutable")
    assert not owners(kube.get(CONFIG_MAP, "data"))

    parent.delete()
    kube.wait_gone(CONFIG_MAP, "other")
    assert_survives(kube, child)


def test_a_child_that_is_no_longer_retained_can_be_recreated(lab, kube):
    controller = lab.composite(children=[CONFIG_MAP.rule("InPlaceOrRecreate")])
    parent = controller.parent(children=[CONFIG_MAP("data", annotations=KEEP, immutable=True, data={"a": "1"})])
    kube.wait_for(CONFIG_MAP, "data")
    parent.edit(children=[CONFIG_MAP("data", immutable=True, data={"a": "2"})])
    kube.wait_for(CONFIG_MAP, "data", lambda obj: obj["data"] == {"a": "2"})


def test_a_namespace_is_out_of_the_collectors_reach_before_a_child_that_asks_to_be_retained_is_in_it(lab, kube):
    name, proxy = lab.unique_name(), lab.proxy()
    lab.own_broker(proxy=proxy)
    controller = lab.composite(parent=CLUSTER_PARENT, children=[NAMESPACE.rule(), CONFIG_MAP.rule()])
    with proxy.refusing(lambda each: each.method == "PATCH" and each.path.endswith(f"/namespaces/{name}")):
        parent = controller.parent(children=[NAMESPACE(name), CONFIG_MAP("data", namespace=name, annotations=KEEP)])
        lab.delete_afterwards(CLUSTER_PARENT, parent.name)
        kube.wait_for(CONFIG_MAP, "data", namespace=name)
        assert not owners(kube.get(NAMESPACE, name))


def test_a_namespace_is_not_deleted_by_the_answer_that_first_retains_a_child_in_it(lab, kube):
    name = lab.unique_name()
    controller = lab.composite(children=[NAMESPACE.rule(scope="Cluster"), *ANYWHERE])
    parent = controller.parent(children=[NAMESPACE(name), CONFIG_MAP("data", namespace=name)])
    child, namespace = kube.wait_for(CONFIG_MAP, "data", namespace=name), kube.get(NAMESPACE, name)

    parent.edit(children=[CONFIG_MAP("data", namespace=name, annotations=KEEP)])
    parent.sync_again()

    assert_survives(kube, namespace)
    assert_survives(kube, child)


def test_an_owner_is_not_deleted_by_the_answer_that_first_retains_what_it_owns(lab, kube):
    parent = lab.composite(children=[CONFIG_MAP.rule(), SECRET.rule()]).parent(children=[SECRET("owner")])
    owner = kube.wait_for(SECRET, "owner")
    parent.edit(children=[SECRET("owner"), CONFIG_MAP("data", ownerReferences=[owner_reference(owner)])])
    child = kube.wait_for(CONFIG_MAP, "data")

    parent.edit(children=[CONFIG_MAP("data", ownerReferences=[owner_reference(owner)], annotations=KEEP)])
    parent.sync_again()

    assert_survives(kube, owner)
    assert_survives(kube, child)


def test_a_repair_in_a_waiting_group_leaves_a_child_retained(lab, kube):
    def groups(ready, **metadata):
        return [group("db", ready=ready), group("app", CONFIG_MAP("data", data={"a": "1"}, **metadata), after=["db"])]

    controller = lab.composite(answer_from_spec)
    parent = controller.parent(groups=groups(True))
    wait_states(parent, db="Ready", app="Ready")
    parent.edit(groups=groups(False))
    wait_states(parent, db="Progressing", app="Waiting")
    parent.edit(groups=groups(False, annotations=KEEP))
    kube.wait_for(CONFIG_MAP, "data", lambda obj: not owners(obj))
    parent.settle()

    def down_after_the_repair(call):
        return answer_from_spec(call) if call.children(CONFIG_MAP)["data"]["data"]["a"] == "2" else Reply(status=500)

    controller.sync.answer = down_after_the_repair
    kube.patch(CONFIG_MAP, "data", {"data": {"a": "2"}})
    assert not owners(kube.wait_for(CONFIG_MAP, "data", lambda obj: obj["data"] == {"a": "1"}))


@pytest.mark.parametrize("mishap", ["edited", "deleted"])
def test_a_child_that_is_repaired_from_an_older_revision_stays_retained(lab, kube, mishap):
    def keeps_the_second(call):
        metadata = {"annotations": KEEP} if call.spec["v"] == "2" else {}
        return {"children": [WIDGET(name, spec={"v": call.spec["v"]}, **metadata) for name in "ab"]}

    def down_after_the_repair(call):
        is_right = call.children(WIDGET).get("b", {}).get("spec") == {"v": "1"}
        return Reply(status=500) if is_right else keeps_the_second(call)

    controller = lab.composite(keeps_the_second, children=[rolling("RollingInPlace")])
    parent = controller.parent(v="1")
    parent.settle()
    parent.edit(v="2")
    kube.wait_for(WIDGET, "b", lambda obj: not owners(obj))
    parent.settle()

    controller.sync.answer = down_after_the_repair
    kube.patch(WIDGET, "b", {"spec": {"v": "9"}}) if mishap == "edited" else kube.delete(WIDGET, "b")
    assert not owners(kube.wait_for(WIDGET, "b", lambda obj: obj["spec"] == {"v": "1"}))


@pytest.mark.parametrize("message", ["it can only grow", "it cannot be changed during a backup"])
def test_neither_a_name_in_a_refusal_nor_a_temporary_one_means_that_a_field_is_immutable(lab, kube, message):
    kind, grows = new_kind(lab), {"rule": "self >= oldSelf", "message": message}
    size = {"type": "integer", "x-kubernetes-validations": [grows]}
    crd = kind.crd(schema={"type": "object", "properties": {"immutableCopies": size}})
    kube.install(crd)
    lab.delete_afterwards(CRD, crd["metadata"]["name"])
    parent = lab.composite(children=[kind.rule("InPlaceOrRecreate")]).parent(
        children=[kind("immutable-logs", immutableCopies=2)]
    )
    child = kube.wait_for(kind, "immutable-logs")

    parent.edit(children=[kind("immutable-logs", immutableCopies=1)])
    parent.sync_again()

    assert_survives(kube, child)
    parent.wait_error(message)


@pytest.mark.parametrize(
    "rule",
    [
        {"rule": "self.immutable >= oldSelf.immutable"},
        {"rule": "self.region == oldSelf.region", "message": "region is immutable"},
    ],
    ids=["no message", "an unset field"],
)
def test_neither_an_api_group_nor_a_rule_without_a_verdict_means_that_a_field_is_immutable(lab, kube, rule):
    kind = Kind(f"immutable.{lab.name}.test/v1", "Log", "logs")
    spec = {"type": "object", "properties": {"immutable": {"type": "integer"}, "region": {"type": "string"}}}
    spec["x-kubernetes-validations"] = [rule]
    crd = kind.crd(schema={"type": "object", "properties": {"spec": spec}})
    kube.install(crd)
    lab.delete_afterwards(CRD, crd["metadata"]["name"])
    parent = lab.composite(children=[kind.rule("InPlaceOrRecreate")]).parent(
        children=[kind("a", spec={"immutable": 2})]
    )
    child = kube.wait_for(kind, "a")
    parent.edit(children=[kind("a", spec={"immutable": 1})])
    parent.wait_error(" rule: ")
    assert_survives(kube, child)


def immutable_secret(**metadata):
    return SECRET("key", immutable=True, stringData={"a": "1"}, **metadata)


def test_an_immutable_secret_is_not_recreated_because_its_annotations_are_too_large(lab, kube):
    parent = lab.composite(children=[SECRET.rule("InPlaceOrRecreate")]).parent(children=[immutable_secret()])
    child = kube.wait_for(SECRET, "key")
    kube.annotate(SECRET, "key", {"theirs": "x" * 250_000})
    parent.edit(children=[immutable_secret(annotations={"note": "y" * 20_000})])
    parent.sync_again()
    assert_survives(kube, child)


def test_an_immutable_secret_is_not_recreated_because_admission_refuses_its_new_label(lab, kube):
    parent = lab.composite(children=[SECRET.rule("InPlaceOrRecreate")]).parent(children=[immutable_secret()])
    child = kube.wait_for(SECRET, "key")
    deny_updates(lab, child)

    parent.edit(children=[immutable_secret(labels={"team": "a"})])
    parent.sync_again()

    assert_survives(kube, child)


def test_a_restore_deletes_nothing_on_an_answer_that_was_not_shown_a_child_which_is_yet_to_be_taken_back(lab, kube):
    def app_after_its_secret(call):
        app = [CONFIG_MAP("app", labels={"app": "a"})] if call.children(SECRET) else []
        return {"children": [SECRET("password"), *app]}

    rules = [SECRET.rule(deletionPolicy="Retain"), CONFIG_MAP.rule()]
    controller = lab.composite(app_after_its_secret, children=rules, generateSelector=False)
    parent = controller.parent(selector={"matchLabels": {"app": "a"}})
    kube.wait_for(CONFIG_MAP, "app")

    parent, (_, app) = restore(lab, parent, SECRET, CONFIG_MAP)
    parent.settle()

    assert owners(assert_survives(kube, app)) == [parent.uid]


def test_a_restored_namespace_is_still_kept_for_a_retained_child_whose_kind_was_taken_out(lab, kube):
    name, namespaces = lab.unique_name(), NAMESPACE.rule(scope="Cluster")
    controller = lab.composite(children=[namespaces, CONFIG_MAP.rule(scope="Cluster", deletionPolicy="Retain")])
    parent = controller.parent(children=[NAMESPACE(name), CONFIG_MAP("data", namespace=name)])
    child = kube.wait_for(CONFIG_MAP, "data", namespace=name)
    namespace = kube.wait_for(NAMESPACE, name, lambda obj: marks(obj)["holds"])
    reconfigure(controller, childResources=[namespaces])
    parent.edit(children=[NAMESPACE(name)])
    parent.settle()

    parent, _ = restore(lab, parent)
    kube.wait_for(NAMESPACE, name, lambda obj: marks(obj)["parent-uid"] == parent.uid)
    parent.edit(children=[])
    parent.sync_again()

    assert_survives(kube, namespace)
    assert_survives(kube, child)


def test_a_parent_whose_kind_is_named_runs_can_have_a_child_that_runs_once(lab, kube, away):
    kind = Kind(f"{lab.name}.test/v1", "Runs", "runs")
    kube.install(crd := kind.crd())
    lab.delete_afterwards(CRD, crd["metadata"]["name"])
    once = CONFIG_MAP("once", namespace=away.namespace, annotations={"hookbroker.io/run-once": "1"})
    parent = lab.composite(parent=kind, children=ANYWHERE).parent(children=[once])
    parent.wait_call(lambda call: call.children(CONFIG_MAP))

    parent.delete()
    parent.wait_gone()
    assert not away.find(CONFIG_MAP, "once")


def test_an_orphaning_delete_holds_although_the_ledger_was_removed(lab, kube, away):
    controller = lab.composite(children=ANYWHERE)
    parent = controller.parent(children=[CONFIG_MAP("data", namespace=away.namespace)])
    child = away.wait_for(CONFIG_MAP, "data")
    parent.settle()

    with paused(controller):
        parent.annotate({cleanup_finalizer(controller): "unreadable"})
        parent.delete("Orphan")
        wait_until_orphaned(parent)
        parent.annotate({cleanup_finalizer(controller): None})
        controller.edit(resyncPeriodSeconds=3600)  # the broker forgets what it saw
    parent.wait_gone()

    assert_survives(away, child)
    assert not kube.list(REVISION)


def patching(lab, target, *patches):
    rules = [target.rule(force=True)]
    controller = lab.composite(lambda call: {"patches": call.spec["patches"]}, patchResources=rules)
    return controller.parent(patches=list(patches))


@pytest.mark.parametrize("kind", [CONFIG_MAP, SECRET], ids=["ConfigMap", "Secret"])
def test_a_patch_whose_withdrawal_admission_refuses_for_a_while_is_not_left(lab, kube, kind):
    kube.create(kind("target"))
    parent = patching(lab, kind, kind("target", labels={"ours": "yes"}))
    freeze = deny_updates(lab, kube.wait_for(kind, "target", lambda obj: obj["metadata"]["labels"]["ours"]))

    parent.delete()
    eventually(lambda: [event for event in parent.events() if event["type"] == "Warning"], "the refusal")
    kube.delete(kube.kind_of(freeze), freeze["metadata"]["name"])
    parent.wait_gone()

    assert "labels" not in kube.get(kind, "target")["metadata"]


def test_a_patch_that_was_kept_for_a_required_field_is_withdrawn_once_somebody_else_holds_that_field(lab, kube):
    def image(**metadata):
        return DEPLOYMENT("app", spec={"template": {"spec": pod_spec("app:2")}}, **metadata)

    kube.create(DEPLOYMENT("app", spec=workload_spec()))
    parent = patching(lab, DEPLOYMENT, image(labels={"ours": "yes"}))
    parent.sync_again()
    kube.wait_for(DEPLOYMENT, "app", lambda obj: obj["metadata"]["generation"] == 2)
    parent.edit(patches=[])
    parent.wait_event(reason="PatchKept")

    kube.apply(image())
    parent.sync_again()
    parent.delete()
    parent.wait_gone()

    assert "labels" not in kube.get(DEPLOYMENT, "app")["metadata"]


@pytest.mark.parametrize("scope", ["Namespace", "Cluster"])
def test_a_child_that_only_the_last_answer_of_finalize_retains_is_kept(lab, kube, scope):
    last = {"finalized": True, "children": [CONFIG_MAP("data", annotations=KEEP), CONFIG_MAP("never")]}
    controller = lab.composite(children=ANYWHERE if scope == "Cluster" else None, finalize=lambda call: last)
    parent = controller.parent(children=[CONFIG_MAP("data"), CONFIG_MAP("other")])
    parent.settle()
    child = kube.get(CONFIG_MAP, "data")

    parent.delete()
    parent.wait_gone()
    kube.wait_gone(CONFIG_MAP, "other")

    kept = assert_survives(kube, child)
    assert not owners(kept)
    assert marks(kept).keys() == {"tracked-by"}
    assert kube.names(CONFIG_MAP) == {"data"}


def test_a_namespace_is_not_pruned_with_a_child_in_it_that_another_parent_asked_to_retain(lab, kube):
    name = lab.unique_name()
    controller = lab.composite(parent=CLUSTER_PARENT, children=[NAMESPACE.rule(), CONFIG_MAP.rule()])
    tenant = controller.parent(lab.unique_name(), children=[NAMESPACE(name)])
    namespace = kube.wait_for(NAMESPACE, name)
    app = controller.parent(lab.unique_name(), children=[CONFIG_MAP("data", namespace=name, annotations=KEEP)])
    for parent in (tenant, app):
        lab.delete_afterwards(CLUSTER_PARENT, parent.name)
    app.settle()

    tenant.edit(children=[])
    tenant.sync_again()

    assert_survives(kube, namespace)


def test_a_child_that_a_waiting_group_puts_back_is_retained_from_the_start(lab, kube):
    def groups(ready, **metadata):
        return [group("db", ready=ready), group("app", CONFIG_MAP("data", **metadata), after=["db"])]

    def down_after_the_repair(call):
        return Reply(status=500) if call.children(CONFIG_MAP) else answer_from_spec(call)

    controller = lab.composite(answer_from_spec)
    parent = controller.parent(groups=groups(True))
    wait_states(parent, db="Ready", app="Ready")
    parent.edit(groups=groups(False))
    wait_states(parent, db="Progressing", app="Waiting")
    parent.edit(groups=groups(False, annotations=KEEP))
    kube.wait_for(CONFIG_MAP, "data", lambda obj: not owners(obj))
    parent.settle()

    controller.sync.answer = down_after_the_repair
    kube.delete(CONFIG_MAP, "data")
    assert not owners(kube.wait_for(CONFIG_MAP, "data"))


def claim(label="1", mode="ReadWriteOnce", **spec):
    spec |= {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
    return CLAIM("data", labels={"v": label}, spec=spec)


def give_claims_a_class(lab, kube, name):
    path = "/spec/storageClassName"
    admit_creates(lab, kube, claim(), lambda call: allow(call, {"op": "add", "path": path, "value": name()}))


@pytest.mark.parametrize("strategy", ["dynamic-apply", "server-side-apply"])
@pytest.mark.parametrize("change", ["label", "edit", "class left out"])
def test_a_claim_is_not_recreated_for_an_immutable_field_that_admission_sets(lab, kube, strategy, change):
    give_claims_a_class(lab, kube, lambda: "encrypted")
    controller = lab.composite(children=[CLAIM.rule("InPlaceOrRecreate")], applyStrategy=strategy)
    parent = controller.parent(children=[claim(storageClassName="standard")])
    first = kube.wait_for(CLAIM, "data")
    parent.settle()

    if change == "edit":
        kube.label(CLAIM, "data", {"v": "2"})
    else:
        parent.edit(children=[claim("2", storageClassName="standard") if change == "label" else claim("2")])
    kube.wait_for(CLAIM, "data", lambda obj: obj["metadata"]["labels"]["v"] == ("1" if change == "edit" else "2"))
    reconfigure(controller, resyncPeriodSeconds=3600)
    parent.settle()
    assert assert_survives(kube, first)["spec"]["storageClassName"] == "encrypted"

    parent.edit(children=[claim(mode="ReadWriteMany", storageClassName="standard")])
    kube.wait_for(CLAIM, "data", lambda obj: uid(obj) != uid(first))


def test_a_claim_is_not_recreated_because_admission_would_now_give_it_another_class(lab, kube):
    classes = ["encrypted"]
    give_claims_a_class(lab, kube, lambda: classes[-1])
    controller = lab.composite(children=[CLAIM.rule("InPlaceOrRecreate")])
    parent = controller.parent(children=[claim(storageClassName="standard")])
    first = kube.wait_for(CLAIM, "data")

    classes.append("standard")
    parent.edit(children=[claim("2", storageClassName="standard")])
    kube.wait_for(CLAIM, "data", lambda obj: obj["metadata"]["labels"]["v"] == "2")

    assert_survives(kube, first)


@under_each_strategy
def test_a_child_that_has_run_is_kept_although_it_lost_its_token(lab, kube, strategy):
    def asked(value):
        return [CONFIG_MAP("once", annotations={RUN_ONCE: "v1"}, data={"k": value})]

    parent = lab.composite(applyStrategy=strategy).parent(children=asked("1"))
    child = kube.wait_for(CONFIG_MAP, "once")
    parent.wait_for(lambda obj: any(key.endswith("-runs") for key in obj["metadata"]["annotations"]))
    parent.edit(children=asked("2"))
    parent.settle()
    assert_survives(kube, child)
    kube.annotate(CONFIG_MAP, "once", {RUN_ONCE: None})
    parent.wait_call(lambda call: RUN_ONCE not in call.children(CONFIG_MAP)["once"]["metadata"]["annotations"])
    parent.settle()
    assert_survives(kube, child)


def test_a_job_that_succeeds_during_the_hook_call_does_not_run_again(lab, kube):
    controller = lab.composite(children=[JOB.rule("Recreate")])
    parent = controller.parent(children=[job(token="1")])
    child = kube.wait_for(JOB, "migrate")
    parent.settle()
    with controller.sync.held():
        parent.edit(children=[job("app:2", token="1")])
        parent.wait_call(lambda call: call.spec["children"] == [job("app:2", token="1")])
        complete(kube)
    parent.settle()
    assert_survives(kube, child)


def test_a_new_token_replaces_a_child_whose_status_is_busy(lab, kube):
    def answer(call):
        if call.spec["token"] == "2" and (live := call.children(WIDGET).get("w")) and uid(live) == uid(child):
            kube.patch(WIDGET, "w", {"status": {"beat": str(call.time)}}, subresource="status")
        return {"children": [WIDGET("w", annotations={RUN_ONCE: call.spec["token"]})]}

    parent = lab.composite(answer, children=[WIDGET.rule("Recreate")]).parent(token="1")
    child = kube.wait_for(WIDGET, "w")
    parent.settle()
    parent.edit(token="2")
    kube.wait_for(WIDGET, "w", lambda obj: uid(obj) != uid(child))


def behind_a_run_once_pod(lab):
    pod = POD(
        "work",
        annotations={"hookbroker.io/run-once": "1", OPT_OUT: "off"},
        spec=pod_spec() | {"restartPolicy": "Never"},
    )
    groups = [group("first", pod), group("then", CONFIG_MAP("a"), after=["first"])]
    parent = lab.composite({"groups": groups}, children=[POD.rule(), CONFIG_MAP.rule()]).parent()
    return parent, lab.kube.wait_for(POD, "work")


def test_a_run_once_pod_that_exits_cleanly_as_it_is_deleted_runs_again(lab, kube):
    parent, first = behind_a_run_once_pod(lab)
    hold(kube, POD, "work")
    kube.delete(POD, "work")
    kube.patch(POD, "work", {"status": {"phase": "Succeeded"}}, subresource="status")
    parent.wait_call(lambda call: call.children(POD)["work"]["status"]["phase"] == "Succeeded")
    parent.sync_again()

    let_go(kube, POD, "work")

    kube.wait_for(POD, "work", lambda obj: uid(obj) != uid(first))
    assert not kube.find(CONFIG_MAP, "a")


def test_a_group_waits_until_a_run_once_pod_has_succeeded(lab, kube):
    parent, _ = behind_a_run_once_pod(lab)
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    kube.patch(POD, "work", {"status": running}, subresource="status")
    parent.wait_call(lambda call: call.children(POD)["work"]["status"]["phase"] == "Running")
    parent.sync_again()
    assert not kube.find(CONFIG_MAP, "a")

    kube.patch(POD, "work", {"status": {"phase": "Succeeded"}}, subresource="status")
    kube.wait_for(CONFIG_MAP, "a")


def test_a_run_once_resource_that_reports_ready_as_it_is_deleted_runs_again(lab, kube):
    work = WIDGET("work", annotations={"hookbroker.io/run-once": "1"})
    parent = lab.composite({"children": [work]}, children=[WIDGET.rule(readyWhen="object.status.up")]).parent()
    first = kube.wait_for(WIDGET, "work")
    hold(kube, WIDGET, "work")
    kube.delete(WIDGET, "work")
    kube.patch(WIDGET, "work", {"status": {"up": True}}, subresource="status")
    parent.wait_call(lambda call: call.children(WIDGET)["work"]["status"]["up"])
    parent.sync_again()

    let_go(kube, WIDGET, "work")

    kube.wait_for(WIDGET, "work", lambda obj: uid(obj) != uid(first))
