"""Retained and adopted objects need not match the parent's selector. No write of the broker's makes one a stray."""

import pytest

from tests.guarantees.helpers import RETAIN, assert_survives, let_broker_work, reconfigure, under_each_strategy
from tests.support.groups import (
    RULES,
    answer_from_spec,
    declared,
    group,
    marks,
    module_from_spec,
    set_up,
    wait_states,
    widget,
)
from tests.support.kinds import CONFIG_MAP, JOB, SECRET, WIDGET, owners, pod_spec
from tests.support.waiting import eventually

OLD, NEW = {"app": "old"}, {"app": "new"}
NOT_X = {"matchLabels": NEW, "matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["x"]}]}


def labels_of(kube):
    return kube.get(CONFIG_MAP, "c")["metadata"]["labels"]


def selecting(labels):
    return {"matchLabels": labels}


def wait_unprotected(parent, kind, name):
    parent.kube.wait_for(kind, name, lambda obj: "retain" not in marks(obj))
    parent.sync_again()


def assert_stays_owned(parent, kind, name):
    wait_unprotected(parent, kind, name)
    parent.sync_again()
    assert owners(parent.kube.get(kind, name)) == [parent.uid]


@pytest.mark.parametrize(
    "rule",
    [
        CONFIG_MAP.rule("OnDelete"),
        CONFIG_MAP.rule("InPlace"),
        CONFIG_MAP.rule("InPlace", ignoreFields=["metadata.labels.app"]),
    ],
    ids=["OnDelete", "InPlace", "ignored"],
)
def test_it_gets_the_selected_label(lab, rule):
    controller = lab.composite(children=[rule], generateSelector=False)
    parent = controller.parent(selector=selecting(NEW), children=[CONFIG_MAP("c", annotations=RETAIN)])
    parent.settle()
    parent.edit(children=[CONFIG_MAP("c", labels=NEW)])
    assert_stays_owned(parent, CONFIG_MAP, "c")


def test_it_loses_a_label_that_the_selector_excludes(lab, kube):
    controller = lab.composite(generateSelector=False)
    parent = controller.parent(selector=NOT_X, children=[CONFIG_MAP("c", labels=NEW, annotations=RETAIN)])
    parent.settle()
    kube.label(CONFIG_MAP, "c", {"tier": "x"})
    parent.settle()
    parent.edit(children=[CONFIG_MAP("c", labels=NEW)])
    assert_stays_owned(parent, CONFIG_MAP, "c")


def test_its_rule_ends_it_after_a_change_of_selector(lab):
    controller = lab.composite(children=[CONFIG_MAP.rule("OnDelete", deletionPolicy="Retain")], generateSelector=False)
    parent = controller.parent(selector=selecting(OLD), children=[CONFIG_MAP("c", labels=OLD)])
    parent.settle()
    parent.edit(selector=selecting(NEW), children=[CONFIG_MAP("c", labels=NEW)])
    parent.settle()
    reconfigure(controller, childResources=[CONFIG_MAP.rule("OnDelete")])
    assert_stays_owned(parent, CONFIG_MAP, "c")


@pytest.mark.parametrize("deleted", [False, True])
@under_each_strategy
def test_its_group_waits(lab, kube, strategy, deleted):
    def groups(size, labels, **metadata):
        return [
            group("db", widget("db", size, labels=NEW, annotations=RETAIN)),
            group("app", CONFIG_MAP("c", labels=labels, **metadata), after=["db"]),
        ]

    controller = lab.composite(answer_from_spec, children=RULES, generateSelector=False, applyStrategy=strategy)
    parent = controller.parent(selector=selecting(OLD), groups=groups(1, OLD, annotations=RETAIN))
    set_up(kube, "db")
    wait_states(parent, db="Ready", app="Ready")
    parent.edit(selector=selecting(NEW), groups=groups(2, NEW))
    wait_unprotected(parent, CONFIG_MAP, "c")
    if deleted:
        kube.delete(CONFIG_MAP, "c")
    assert_stays_owned(parent, CONFIG_MAP, "c")


@pytest.mark.parametrize("deleted", [False, True])
@under_each_strategy
def test_a_rollout_holds_it_on_the_revision_that_retained_it(lab, kube, strategy, deleted):
    def sync(call):
        metadata = {"labels": call.spec["labels"], "annotations": RETAIN if call.spec["labels"] == OLD else {}}
        return {"children": [widget(name, call.spec["size"], **metadata) for name in "ab"]}

    checks = {"conditions": [{"type": "Ready", "status": "True"}]}
    rule = WIDGET.rule(updateStrategy={"method": "RollingInPlace", "statusChecks": checks})
    controller = lab.composite(sync, children=[rule], generateSelector=False, applyStrategy=strategy)
    parent = controller.parent(selector=selecting(OLD), labels=OLD, size=1)
    parent.settle()
    parent.edit(selector=selecting(NEW), labels=NEW, size=2)
    wait_unprotected(parent, WIDGET, "b")
    if deleted:
        kube.delete(WIDGET, "b")
    assert_stays_owned(parent, WIDGET, "b")
    assert kube.get(WIDGET, "b")["spec"] == widget("b", 1)["spec"]


def test_it_keeps_a_label_of_somebody_elses_that_the_selector_allows(lab, kube):
    child = CONFIG_MAP("c", labels=OLD, annotations=RETAIN)
    parent = lab.composite(generateSelector=False).parent(selector=NOT_X, children=[child])
    parent.settle()
    kube.label(CONFIG_MAP, "c", {"tier": "gold"})
    parent.edit(children=[CONFIG_MAP("c", labels=NEW)])
    assert_stays_owned(parent, CONFIG_MAP, "c")
    assert labels_of(kube) == NEW | {"tier": "gold"}


@pytest.mark.parametrize("method", ["InPlace", "OnDelete", "Recreate"])
def test_an_object_that_is_adopted_by_name_loses_only_the_label_that_the_selector_excludes(lab, kube, method):
    adopted = kube.create(CONFIG_MAP("c", labels={"tier": "x", "role": "primary"}))
    rule = CONFIG_MAP.rule(method, adoptSelector={}, ignoreFields=["metadata.labels.role"])
    child = CONFIG_MAP("c", labels=NEW | {"role": "standby", "more": "1"})
    parent = lab.composite(children=[rule], generateSelector=False).parent(selector=NOT_X, children=[child])
    parent.settle()
    assert_stays_owned(parent, CONFIG_MAP, "c")
    assert_survives(kube, adopted)
    assert labels_of(kube) == NEW | {"role": "primary", "more": "1"}


@under_each_strategy
def test_a_label_that_an_adopted_child_got_goes_when_the_hook_drops_it(lab, kube, strategy):
    kube.create(CONFIG_MAP("c"))
    controller = lab.composite(children=[CONFIG_MAP.rule("InPlace", adoptSelector={})], applyStrategy=strategy)
    parent = controller.parent(children=[CONFIG_MAP("c", labels={"canary": "true"})])
    eventually(lambda: "canary" in labels_of(kube))
    parent.edit(children=[CONFIG_MAP("c")])
    eventually(lambda: "canary" not in labels_of(kube))


@pytest.mark.parametrize("release", ["new selector", "label removed"])
def test_a_waiting_group_does_not_put_back_a_child_that_was_released(lab, kube, release):
    hook = lab.hook(module_from_spec)
    groups = [declared("db", hook), declared("app", hook, after=["db"])]
    parent = lab.composite(children=RULES, generateSelector=False, groups=groups).parent(
        selector=selecting(OLD),
        db={"children": [widget("db", labels=OLD, annotations=RETAIN)]},
        app={"children": [CONFIG_MAP("c", labels=OLD)]},
    )
    set_up(kube, "db")
    wait_states(parent, db="Ready", app="Ready")
    set_up(kube, "db", False)
    wait_states(parent, db="Progressing", app="Waiting")
    if release == "new selector":
        parent.edit(selector=selecting(NEW))
    else:
        kube.label(CONFIG_MAP, "c", {"app": None})
    kube.wait_for(CONFIG_MAP, "c", lambda obj: not owners(obj))
    kube.delete(CONFIG_MAP, "c")
    let_broker_work(lab)
    parent.settle()
    assert kube.find(CONFIG_MAP, "c") is None


@pytest.mark.parametrize("method", ["InPlace", "Recreate"])
def test_an_adopted_job_is_not_run_again_for_a_label_that_it_lacks(lab, kube, method):
    spec = {"template": {"spec": pod_spec() | {"restartPolicy": "Never"}}}
    job = kube.create(JOB("migrate", spec=spec))
    wanted = JOB("migrate", spec=spec, labels=NEW, annotations={"hookbroker.io/run-once": "v1"})
    parent = lab.composite(children=[JOB.rule(method, adoptSelector={})]).parent(children=[wanted])
    parent.settle()
    assert owners(assert_survives(kube, job)) == [parent.uid]


@under_each_strategy
def test_a_null_is_no_value_for_a_label_that_the_selector_needs(lab, kube, strategy):
    controller = lab.composite(generateSelector=False, applyStrategy=strategy)
    selector = {"matchExpressions": [{"key": "app", "operator": "Exists"}]}
    parent = controller.parent(selector=selector, children=[CONFIG_MAP("c", labels=NEW)])
    parent.settle()
    parent.patch([{"op": "replace", "path": "/spec/children/0/metadata/labels", "value": {"app": None}}])
    parent.wait_event("do not match the parent's selector")
    assert labels_of(kube) == NEW


@pytest.mark.parametrize("method", ["Recreate", "OnDelete"])
def test_a_child_that_is_taken_back_keeps_a_label_that_the_hook_derives_from_its_children(lab, kube, method):
    def sync(call):
        seen = call.children(CONFIG_MAP).get("seed")
        seed = seen["data"]["seed"] if seen else lab.unique_name()
        labels = {"seed": seed, "parent": call.parent["metadata"]["uid"]} | ({} if seen else {seed: "first"})
        return {"children": [CONFIG_MAP("seed", data={"seed": seed}), SECRET("derived", labels=labels)]}

    controller = lab.composite(sync, children=[CONFIG_MAP.rule("InPlace"), SECRET.rule(method)])
    former = controller.parent()
    former.settle()
    child = kube.get(SECRET, "derived")
    former.delete("Orphan")
    former.wait_gone()
    parent = controller.parent()
    parent.settle()
    renewed = {"parent": parent.uid, "controller-uid": parent.uid}
    assert assert_survives(kube, child)["metadata"]["labels"] == child["metadata"]["labels"] | renewed
