"""Orphaning and `Retain` hold without a hook, and without a broker that saw them happen."""

import json
from contextlib import contextmanager

import pytest

from tests.guarantees.helpers import (
    ANYWHERE,
    RETAIN,
    admit_creates,
    assert_survives,
    install,
    let_broker_work,
    let_collector_work,
    new_kind,
    no_broker,
    patching,
    reconfigure,
    stop_serving_first_version,
    wait_until_broker_misses,
    wait_until_orphaned,
)
from tests.support.groups import declared, marks, module_from_spec
from tests.support.hook import HANG_UP
from tests.support.kinds import COMPOSITE, CONFIG_MAP, CRD, NAMESPACE, REVISION, SECRET, owner_reference, owners
from tests.support.waiting import eventually

PAUSED = "hookbroker.io/paused"
RETAINED = CONFIG_MAP.rule("InPlace", scope="Cluster", deletionPolicy="Retain")


@contextmanager
def paused_and_edited(lab, controller):
    controller.annotate({PAUSED: "true"})
    let_broker_work(lab)
    yield
    controller.edit(resyncPeriodSeconds=3600)
    let_broker_work(lab)
    controller.annotate({PAUSED: None})


def no_broker_runs(lab, controller):
    return no_broker(lab)


@contextmanager
def controller_is_reinstalled(lab, controller):
    spec = controller.get()["spec"]
    controller.delete()
    controller.wait_gone()
    let_broker_work(lab)
    yield
    lab.create(controller.kind(controller.name, labels=lab.broker.labels, spec=spec))


@pytest.mark.parametrize("absence", [paused_and_edited, no_broker_runs, controller_is_reinstalled])
def test_an_orphaning_delete_that_the_broker_could_not_act_on_still_keeps_tracked_children(lab, away, absence):
    controller = lab.composite(children=ANYWHERE)
    orphaning, cascading = (
        controller.parent(name, children=[CONFIG_MAP(name, namespace=away.namespace)]) for name in ("kept", "taken")
    )
    child = away.wait_for(CONFIG_MAP, "kept")
    orphaning.settle()
    cascading.settle()

    with absence(lab, controller):
        orphaning.delete("Orphan")
        cascading.delete()
        wait_until_orphaned(orphaning)
    orphaning.wait_gone()
    cascading.wait_gone()

    assert_survives(away, child)
    assert away.names(CONFIG_MAP) == {"kept"}
    assert lab.kube.list(REVISION) == [], "the deletion markers go with their parents"


@pytest.mark.parametrize(
    "answer", [HANG_UP, {"error": {"message": "not now"}}], ids=["hook_is_down", "hook_answers_an_error"]
)
def test_retain_protects_a_child_without_the_hook(lab, kube, answer):
    controller = lab.composite(children=[CONFIG_MAP.rule("InPlace"), SECRET.rule()])
    parent = controller.parent(children=[CONFIG_MAP("data"), SECRET("other")])
    child = kube.wait_for(CONFIG_MAP, "data")
    parent.settle()

    controller.sync.answer = answer
    reconfigure(controller, childResources=[CONFIG_MAP.rule("InPlace", deletionPolicy="Retain"), SECRET.rule()])
    parent.sync_again()
    parent.delete()
    parent.wait_gone()
    kube.wait_gone(SECRET, "other")  # the garbage collector has been here

    assert owners(assert_survives(kube, child)) == []


def wait_event_naming(parent, name):
    eventually(lambda: any(name in event["message"] for event in parent.events()), f"an Event that names {name}")


@pytest.mark.parametrize("how", ["parent_is_deleted", "hook_drops_both"])
def test_a_namespace_that_holds_a_retained_child_is_released_with_it(lab, kube, how):
    name = lab.unique_name()
    controller = lab.composite(children=[NAMESPACE.rule(scope="Cluster"), RETAINED])
    parent = controller.parent(children=[NAMESPACE(name), CONFIG_MAP("data", namespace=name)])
    child, namespace = kube.wait_for(CONFIG_MAP, "data", namespace=name), kube.get(NAMESPACE, name)

    if how == "parent_is_deleted":
        parent.delete()
        parent.wait_gone()
    else:
        parent.edit(children=[])
        parent.settle()

    assert_survives(kube, namespace)
    assert_survives(kube, child)
    wait_event_naming(parent, name)


def test_a_crd_that_holds_a_retained_child_is_released_with_it(lab, kube):
    kind = new_kind(lab)
    name = kind.crd()["metadata"]["name"]
    rules = [CRD.rule(scope="Cluster"), kind.rule(optional=True, deletionPolicy="Retain")]
    parent = lab.composite(children=rules).parent(children=[kind.crd(), kind("data")])
    lab.delete_afterwards(CRD, name)
    crd = kube.wait_for(CRD, name)
    parent.wait_call(lambda call: call.children(kind)["data"])
    child = kube.get(kind, "data")

    parent.delete()
    parent.wait_gone()

    assert_survives(kube, crd)
    assert_survives(kube, child)
    wait_event_naming(parent, name)


def test_a_namespace_is_retained_for_an_optional_kind_only_while_its_crd_exists(lab, kube):
    def is_retained():
        return "hookbroker.io/retain" in kube.get(NAMESPACE, namespace)["metadata"]["annotations"]

    kind, namespace = new_kind(lab), lab.unique_name()
    crd = install(lab, kind)
    rules = [NAMESPACE.rule(scope="Cluster"), kind.rule(scope="Cluster", optional=True, deletionPolicy="Retain")]
    parent = lab.composite(children=rules).parent(children=[NAMESPACE(namespace), kind("kept", namespace=namespace)])
    kube.wait_for(NAMESPACE, namespace, lambda obj: "hookbroker.io/holds" in obj["metadata"]["annotations"])
    parent.edit(children=[NAMESPACE(namespace)])

    stop_serving_first_version(kube, crd)
    wait_until_broker_misses(lab, kind)
    parent.sync_again()
    assert is_retained()

    kube.delete(CRD, crd)
    kube.wait_gone(CRD, crd)
    parent.sync_again()
    eventually(lambda: not is_retained(), "the protection to end")


def test_a_retained_child_loses_any_owner_reference_to_its_parent(lab, kube):
    parent = lab.composite(children=[CONFIG_MAP.rule(deletionPolicy="Retain")]).parent(children=[CONFIG_MAP("data")])
    child = kube.wait_for(CONFIG_MAP, "data")
    reference = owner_reference(parent.get()) | {"controller": False}
    kube.patch(CONFIG_MAP, "data", {"metadata": {"ownerReferences": [reference]}})

    kube.wait_for(CONFIG_MAP, "data", lambda obj: not owners(obj))
    parent.delete("Foreground")

    parent.wait_gone()
    assert_survives(kube, child)


@pytest.mark.parametrize("method", ["InPlaceOrRecreate", "Recreate"])
def test_a_second_rule_for_a_kind_does_not_silently_end_its_retention(lab, kube, method):
    rules = [CONFIG_MAP.rule(deletionPolicy="Retain"), CONFIG_MAP.rule(method)]
    parent = lab.composite(children=rules).parent(children=[CONFIG_MAP("kept")])
    child = kube.wait_for(CONFIG_MAP, "kept")

    parent.delete()
    parent.wait_gone()
    assert_survives(kube, child)


@pytest.mark.parametrize("removed", ["group", "rule"])
def test_a_child_whose_rule_is_taken_out_keeps_its_own_policy_and_takes_no_other_groups(lab, kube, removed):
    def module(name, kind=CONFIG_MAP, **policy):
        return declared(name, hook, childResources=[kind.rule("InPlace", **policy)])

    hook, names = lab.hook(module_from_spec), ("data", "cache", "old-data", "old-cache")
    groups = [module(name, deletionPolicy="Retain" if "data" in name else "Delete") for name in names]
    controller = lab.composite(None, children=[], groups=groups)
    parent = controller.parent(**{name: {"children": [CONFIG_MAP(name)]} for name in names})
    children = {name: kube.wait_for(CONFIG_MAP, name) for name in names}

    changed = [module(name, SECRET) for name in names[2:]] if removed == "rule" else []
    reconfigure(controller, groups=groups[:2] + changed)
    let_broker_work(lab)
    parent.delete()

    parent.wait_gone()
    kube.wait_gone(CONFIG_MAP, "old-cache")
    assert_survives(kube, children["old-data"])


def test_a_response_ends_a_childs_protection_although_its_update_is_refused(lab, kube):
    parent = lab.composite().parent(children=[CONFIG_MAP("data", annotations=RETAIN, data={"v": "1"}, immutable=True)])
    kube.wait_for(CONFIG_MAP, "data")

    parent.edit(children=[CONFIG_MAP("data", data={"v": "2"}, immutable=True)])
    parent.wait_error("immutable")
    parent.delete()

    kube.wait_gone(CONFIG_MAP, "data")


def test_a_rule_retains_although_its_controller_was_first_read_under_a_schema_without_that_field(lab, kube, proxy):
    def is_list(exchange):
        return exchange.method == "GET" and exchange.concerns(COMPOSITE) and not exchange.is_watch

    lab.broker.kill()
    controller = lab.composite(children=[CONFIG_MAP.rule(deletionPolicy="Retain")])
    pruned = controller.get()
    del pruned["spec"]["childResources"][0]["deletionPolicy"]
    listed = kube.request("GET", kube.path(COMPOSITE)) | {"items": [pruned]}
    with proxy.refusing(is_list, 200, {"Content-Type": "application/json"}, text=json.dumps(listed)):
        lab.broker.start()
        controller.wait_ready()

    parent = controller.parent(children=[CONFIG_MAP("kept")])
    child = kube.wait_for(CONFIG_MAP, "kept")
    parent.edit(children=[])
    parent.sync_again()
    parent.sync_again()
    assert_survives(kube, child)


def attachments(call):
    return {"attachments": call.spec["children"]}


def test_an_applied_child_that_admission_labelled_loses_its_protection_and_goes(lab, kube):
    label = {"op": "add", "path": "/metadata/labels/team", "value": "a"}
    admit_creates(lab, kube, CONFIG_MAP("data", labels={"a": "b"}), patching(label))
    parent = lab.decorator(attachments, applyStrategy="server-side-apply").parent(
        children=[CONFIG_MAP("data", annotations=RETAIN, data={"v": "1"})]
    )
    kube.wait_for(CONFIG_MAP, "data")
    parent.settle()
    parent.edit(children=[CONFIG_MAP("data", data={"v": "2"})])
    parent.settle()
    parent.delete()
    parent.wait_gone()
    kube.wait_gone(CONFIG_MAP, "data")


@pytest.mark.parametrize("how", ["by its rule", "by this response", "through another child"])
def test_an_owner_is_not_recreated_by_the_response_that_gives_it_a_retained_child(lab, kube, how):
    policy = {"deletionPolicy": "Retain"} if how == "by its rule" else {}
    rules = [SECRET.rule("Recreate"), CONFIG_MAP.rule("InPlace", **policy)]
    old, new = (SECRET("issuer", stringData={"v": value}) for value in "12")
    parent = lab.composite(children=rules).parent(children=[old, CONFIG_MAP("link"), CONFIG_MAP("data")])
    issuer, link = kube.wait_for(SECRET, "issuer"), kube.wait_for(CONFIG_MAP, "link")
    data = kube.wait_for(CONFIG_MAP, "data")
    is_direct = how != "through another child"
    tied = [
        CONFIG_MAP("link", ownerReferences=[] if is_direct else [owner_reference(issuer)]),
        CONFIG_MAP(
            "data",
            ownerReferences=[owner_reference(issuer if is_direct else link)],
            annotations={} if policy else RETAIN,
        ),
    ]
    parent.edit(children=[new, *tied])
    parent.sync_again()
    let_collector_work(lab)
    assert_survives(kube, issuer)
    assert_survives(kube, data)


def test_what_a_child_once_held_does_not_prolong_a_later_protection(lab, kube):
    controller = lab.composite(children=[SECRET.rule("InPlace"), CONFIG_MAP.rule("InPlace")])
    parent = controller.parent(children=[SECRET("issuer")])
    tied = [owner_reference(kube.wait_for(SECRET, "issuer"))]
    parent.edit(children=[SECRET("issuer"), CONFIG_MAP("data", annotations=RETAIN, ownerReferences=tied)])
    kube.wait_for(SECRET, "issuer", lambda obj: "holds" in marks(obj))
    parent.edit(children=[SECRET("issuer"), CONFIG_MAP("data", ownerReferences=tied)])
    kube.wait_for(SECRET, "issuer", lambda obj: "retain" not in marks(obj))
    parent.edit(children=[SECRET("issuer")])
    kube.wait_gone(CONFIG_MAP, "data")
    reconfigure(controller, childResources=[SECRET.rule("InPlace")])
    parent.edit(children=[SECRET("issuer", annotations=RETAIN)])
    kube.wait_for(SECRET, "issuer", lambda obj: "retain" in marks(obj))
    parent.edit(children=[SECRET("issuer")])
    kube.wait_for(SECRET, "issuer", lambda obj: "retain" not in marks(obj))


def test_a_retained_childs_mark_counts_under_a_controller_that_retains_nothing(lab, kube):
    """As after `kubectl rollout undo` to a revision in which it was retained."""
    controller = lab.composite()
    parent = controller.parent(children=[CONFIG_MAP("a")])
    parent.settle()
    controller.sync.stop()
    child = kube.annotate(CONFIG_MAP, "a", {"hookbroker.io/retain": "true"})
    parent.edit(children=[])
    controller.sync.start()

    kube.wait_for(CONFIG_MAP, "a", lambda obj: "ownerReferences" not in obj["metadata"])
    assert_survives(kube, child)
