"""Controllers as they come, change and go: their status, their switches and their resyncs."""

import json

import pytest

from tests.support.groups import declared
from tests.support.kinds import (
    CLUSTER_PARENT,
    COMPOSITE,
    CONFIG_MAP,
    CRD,
    DECORATOR,
    PARENT,
    SECRET,
    WIDGET,
    Kind,
    owners,
)
from tests.support.kube import ApiError
from tests.support.lab import SELECTED_BY, from_spec, rules_from_spec
from tests.support.waiting import eventually

PAUSED = "hookbroker.io/paused"


def test_the_status_counts_parents_and_kubectl_get_shows_it(lab, kube):
    controller = lab.composite()
    good = controller.parent("good")
    controller.parent("bad", children=[None])
    controller.wait_ready()
    controller.wait_status(observedGeneration=1, parents={"total": 2, "failing": 1})

    columns = kube.get(CRD, "compositecontrollers.metacontroller.k8s.io")["spec"]["versions"][0]
    paths = " ".join(column["jsonPath"] for column in columns["additionalPrinterColumns"])
    assert all(part in paths for part in ("Ready", ".status.parents.total", ".status.parents.failing"))

    good.delete()
    controller.wait_status(parents={"total": 1, "failing": 1})


def test_a_wrong_controller_says_why_and_disturbs_no_other(lab):
    bad_selector = {"labelSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}
    wrong = {
        "unicorns": lab.composite(children=[{"apiVersion": "v1", "resource": "unicorns"}]),
        "absent.lab.test": lab.composite(parent=Kind("absent.lab.test/v1", "Absent", "absents")),
        "labelSelector": lab.composite(parent_rule=bad_selector),
        "url": lab.composite(webhook={"url": "not a url"}),
    }

    for word, controller in wrong.items():
        controller.wait_not_ready(word)
    lab.composite().parent(status={"ok": True}).wait_status(ok=True)

    wrong["unicorns"].edit(childResources=[])
    wrong["unicorns"].wait_ready()


def test_a_controller_starts_unaided_once_its_kind_is_installed(lab, kube):
    late = Kind(f"{lab.name}.lab.test/v1", "Late", "lates")
    controller = lab.composite(children=[late.rule()])
    parent = controller.parent(children=[late("a")])
    controller.wait_not_ready("lates")

    kube.install(late.crd())

    controller.wait_ready()
    assert owners(kube.wait_for(late, "a")) == [parent.uid]


def test_a_forbidden_watch_is_named_and_tried_again(lab):
    proxy = lab.proxy()
    lab.own_broker(proxy=proxy)
    with proxy.refusing(lambda exchange: exchange.concerns(SECRET), 403):
        controller = lab.composite(children=[SECRET.rule()])
        parent = controller.parent()
        controller.wait_not_ready("secrets")
        assert parent.calls() == []
    controller.wait_ready()
    parent.wait_call()

    # Watches stop with the last controller that needs them.
    assert proxy.open_watches(SECRET)
    controller.delete()
    eventually(lambda: not proxy.open_watches(SECRET) and not proxy.open_watches(PARENT), "the watches to end")


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"related": {}, "customize": {}}, "customize"),
        ({"children": [CONFIG_MAP.rule("Sideways")]}, "method"),
        ({"version": "v3"}, "version"),
        ({"finalize": {}, "name": "x" * 44}, "43"),
    ],
)
def test_admission_refuses_a_controller_that_cannot_work(lab, options, word):
    with pytest.raises(ApiError, match=word):
        lab.composite(**options)


def test_a_changed_controller_takes_effect_and_a_deleted_one_leaves_its_children(lab, kube):
    unused = {"webhook": {"url": "http://127.0.0.1:1/"}}
    controller = lab.composite(hooks={"preUpdateChild": unused, "postUpdateChild": unused})
    parent = controller.parent(children=[CONFIG_MAP("a")])
    parent.settle()

    successor = lab.hook({"children": [CONFIG_MAP("a"), WIDGET("w")]})
    controller.edit(hooks={"sync": successor.spec()}, childResources=[CONFIG_MAP.rule(), WIDGET.rule()])
    kube.wait_for(WIDGET, "w")

    controller.delete()
    later = lab.composite().parent("later")
    later.wait_call()
    parent.label({"late": "change"})
    later.sync_again()

    assert not any("late" in call.parent["metadata"]["labels"] for call in successor.calls)
    assert kube.find(CONFIG_MAP, "a") and kube.find(WIDGET, "w")


def test_a_controller_can_be_another_controllers_child(lab, kube):
    inner = lab.hook({"children": [CONFIG_MAP("grandchild")]})
    spec = {
        "parentResource": WIDGET.rule(labelSelector={"matchLabels": {SELECTED_BY: lab.name}}),
        "childResources": [CONFIG_MAP.rule()],
        "generateSelector": True,
        "hooks": {"sync": inner.spec()},
    }
    lab.delete_afterwards(COMPOSITE, lab.name)
    outer = lab.composite(parent=CLUSTER_PARENT, children=[COMPOSITE.rule("InPlace")])
    outer.parent(children=[COMPOSITE(lab.name, labels=lab.broker.labels, spec=spec)])

    kube.create(WIDGET("w", labels={SELECTED_BY: lab.name}))

    kube.wait_for(CONFIG_MAP, "grandchild")


@pytest.mark.parametrize("paused", ["parent", "controller"])
def test_pausing_stops_calls_and_writes_even_in_the_middle_of_a_sync(lab, kube, paused):
    controller = lab.composite()
    parent = controller.parent(children=[CONFIG_MAP("a")])
    parent.settle()
    switch = parent if paused == "parent" else controller

    with controller.sync.held():
        parent.edit(children=[])
        parent.wait_call(lambda call: not call.spec["children"])
        switch.annotate({PAUSED: "true"})
        witness = lab.composite().parent("witness")
        witness.wait_call()
    before = len(parent.calls())
    parent.edit(size=2)
    witness.sync_again()

    assert len(parent.calls()) == before
    assert kube.find(CONFIG_MAP, "a") and parent.get()["status"]["observedGeneration"] == 1

    switch.annotate({PAUSED: None})
    kube.wait_gone(CONFIG_MAP, "a")


def test_the_resync_annotation_syncs_every_parent_related_hook_included(lab):
    controller = lab.composite(related=rules_from_spec)
    parents = [controller.parent(name) for name in "ab"]
    for parent in parents:
        parent.wait_call(lambda call: call.status)

    for asked_before, value in enumerate(["now", "again"], start=1):
        controller.annotate({"hookbroker.io/resync": value})
        for parent in parents:
            parent.wait_call(hook="related", after=asked_before)
            parent.wait_call(after=asked_before + 1)


def test_finalizer_policy_remove_frees_the_parents_even_if_the_broker_was_down(lab, kube):
    broker = lab.own_broker()
    controllers = [lab.composite(finalize={}, finalizerPolicy="Remove") for _ in range(2)]
    hold = {"finalizers": ["lab.test/hold"]}
    parents = [each.parent(each.name, children=[CONFIG_MAP(each.name)], metadata=hold) for each in controllers]
    for parent in parents:
        parent.wait_call(lambda call: call.children(CONFIG_MAP))
        assert len(parent.finalizers) == 2

    controllers[0].delete()
    controllers[0].wait_gone()
    broker.kill()
    controllers[1].delete()
    broker.start()
    controllers[1].wait_gone()

    for parent in parents:
        assert parent.finalizers == ["lab.test/hold"]
        assert kube.find(CONFIG_MAP, parent.name) and parent.calls("finalize") == []


def test_going_back_to_finalizer_policy_keep_lets_go_of_the_controller(lab):
    controller = lab.composite(finalize={}, finalizerPolicy="Remove")
    eventually(lambda: controller.finalizers)

    controller.edit(finalizerPolicy="Keep")

    eventually(lambda: not controller.finalizers)


def test_resync_after_seconds_asks_for_one_more_sync(lab):
    controller = lab.composite({})
    parent = controller.parent()
    parent.settle()
    before = len(parent.calls())

    answers = iter([{"resyncAfterSeconds": 0.2}])
    controller.sync.answer = lambda call: next(answers, {})
    asking = parent.poke()

    assert parent.wait_call(after=before + 1).time - asking.time >= 0.19
    parent.poke()
    assert len(parent.calls()) == before + 3


def test_a_resync_period_below_one_second_means_one_and_gets_past_ignore_status_changes(lab):
    parent = lab.composite(resyncPeriodSeconds=0, parent_rule={"ignoreStatusChanges": True}).parent()

    parent.wait_call(after=3)

    assert parent.calls()[3].time - parent.calls()[0].time >= 0.9


def test_the_kinds_have_metacontrollers_scopes_and_short_names(kube):
    def described(resource):
        spec = kube.get(CRD, f"{resource}.metacontroller.k8s.io")["spec"]
        return (
            spec["scope"],
            spec["names"].get("shortNames", []),
            "status" in spec["versions"][0].get("subresources", {}),
        )

    assert described(COMPOSITE.resource) == ("Cluster", ["cc", "cctl"], True)
    assert described(DECORATOR.resource) == ("Cluster", ["dec", "decorators"], True)
    assert described("controllerrevisions") == ("Namespaced", [], True)


def test_without_the_crds_of_our_own_kinds_the_broker_runs_without_them(lab, kube):
    proxy = lab.proxy()
    groups = kube.request("GET", "/apis")
    groups["groups"] = [group for group in groups["groups"] if group["name"] != "hookbroker.io"]
    crd = "remoteclusters.hookbroker.io"
    not_found = {"kind": "Status", "code": 404, "reason": "NotFound", "details": {"name": crd}}
    with (
        proxy.refusing(lambda exchange: "/hookbroker.io" in exchange.path or "mapcontrollers" in exchange.path, 404),
        proxy.refusing(lambda exchange: exchange.path.endswith(crd), 404, text=json.dumps(not_found)),
        proxy.refusing(lambda exchange: exchange.path == "/apis", 200, text=json.dumps(groups)),
    ):
        lab.own_broker(proxy=proxy)
        parent = lab.composite(clusterSelector={}).parent(children=[CONFIG_MAP("a")])
        kube.wait_for(CONFIG_MAP, "a")
        assert parent.wait_call()["clusters"] == {}


def test_finalizer_policy_remove_takes_both_finalizers_off_a_decorators_target_and_leaves_its_groups(lab, kube):
    groups = [declared("module", lab.hook({"attachments": [CONFIG_MAP("a")]}))]
    controller = lab.decorator(from_spec, finalize={}, groups=groups, finalizerPolicy="Remove")
    target = controller.parent()
    kube.wait_for(CONFIG_MAP, "a")
    assert len(target.finalizers) == 2

    controller.delete()
    controller.wait_gone()

    assert (target.finalizers, kube.names(CONFIG_MAP)) == ([], {"a"})
