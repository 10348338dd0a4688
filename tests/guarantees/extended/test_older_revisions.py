"""What has changed since an older revision was made stops no pruning, costs no child and holds no parent."""

import pytest

from tests.guarantees.helpers import (
    install,
    new_kind,
    reconfigure,
    stop_serving_first_version,
    under_each_strategy,
    wait_until_broker_misses,
)
from tests.reconcile.test_rolling import half_rolled
from tests.support.hook import Reply
from tests.support.kinds import CONFIG_MAP, REVISION, WIDGET, owners, uid
from tests.support.lab import rules_from_spec
from tests.support.quiet import wait_seen
from tests.support.rollouts import make_ready, rolling, wait_rollout, widgets

APP = {"app": "x"}


def assert_returns_owned(kube, parent, name):
    before = kube.get(WIDGET, name)
    kube.delete(WIDGET, name)
    kube.wait_for(WIDGET, name, lambda obj: uid(obj) != uid(before))
    parent.sync_again()
    found = kube.get(WIDGET, name)
    assert (owners(found), found["spec"]["v"]) == ([parent.uid], "1")


def test_a_retired_version_in_its_related_rule_does_not_stop_pruning(lab, kube):
    def sync(call):
        return {"children": widgets(call)["children"] + [CONFIG_MAP("old")] * (call.spec["v"] == "1")}

    old, new = new_kind(lab, "v1alpha1"), new_kind(lab)
    crd = install(lab, old)
    controller = lab.composite(sync, related=rules_from_spec, children=[rolling(checks=None), CONFIG_MAP.rule()])
    parent = controller.parent(v="1", rules=[old.rule()])
    kube.wait_for(CONFIG_MAP, "old")
    parent.settle()
    stop_serving_first_version(kube, crd)
    wait_until_broker_misses(lab, old)

    parent.edit(v="2", rules=[new.rule()])

    kube.wait_gone(CONFIG_MAP, "old")
    wait_rollout(parent, "OnLatestRevision")


def test_an_uninstalled_related_kind_holds_neither_the_rollout_nor_the_revision(lab, kube):
    def related(call):
        return {"relatedResources": [new_kind(lab).rule()] if is_gone and call.spec["v"] == "1" else []}

    is_gone = False
    parent = half_rolled(lab, related=related)
    is_gone = True
    parent.annotate({"again": "1"})

    for name in "abc":
        kube.wait_for(WIDGET, name, lambda obj: obj["spec"]["v"] == "2")
        make_ready(kube, name)

    wait_rollout(parent, "OnLatestRevision")
    parent.settle()
    assert len(kube.list(REVISION)) == 1


def test_a_deleted_parent_goes_although_a_related_rule_fails_for_it(lab, kube):
    controller = lab.composite(
        widgets, finalize=lambda call: {"finalized": not call.children(WIDGET)}, children=[rolling()]
    )
    parent = controller.parent(v="1")
    parent.settle()
    parent.edit(v="2", settings="s")
    wait_rollout(parent, "RolloutWaiting")
    reconfigure(controller, relatedResources=[CONFIG_MAP.rule(namesFrom="parent.spec.settings")])
    parent.sync_again()
    assert kube.get(WIDGET, "c")["spec"]["v"] == "1"

    parent.delete()
    parent.wait_gone()


@under_each_strategy
@pytest.mark.parametrize("former", [{}, {"tier": None}], ids=["no label", "null"])
def test_a_child_that_returns_from_it_meets_a_narrowed_selector(lab, kube, strategy, former):
    def sync(call):
        labels = APP | ({"tier": "web"} if call.spec["v"] == "2" else former)
        return {"children": [WIDGET(name, labels=labels, spec={"v": call.spec["v"]}) for name in "abc"]}

    controller = lab.composite(sync, children=[rolling()], generateSelector=False, applyStrategy=strategy)
    parent = controller.parent(selector={"matchLabels": APP}, v="1")
    parent.settle()
    parent.annotate({"hookbroker.io/paused": "true"})
    wait_seen(lab, *(kube.label(WIDGET, name, {"tier": "web"}) for name in "abc"))
    parent.edit(selector={"matchExpressions": [{"key": "tier", "operator": "Exists"}]}, v="2")
    parent.annotate({"hookbroker.io/paused": None})
    wait_rollout(parent, "RolloutWaiting")

    assert_returns_owned(kube, parent, "c")


def test_a_child_that_returns_from_it_has_the_generated_label(lab, kube):
    def copying(call):
        labels = call.spec.get("labels", {})
        return {"children": [WIDGET(name, labels=labels, spec={"v": call.spec["v"]}) for name in "abc"]}

    controller = lab.composite(widgets, children=[rolling()])
    parent = controller.parent(v="1", labels={"controller-uid": "pasted"})
    parent.settle()
    parent.edit(v="2", labels=None)
    wait_rollout(parent, "RolloutWaiting")
    controller.sync.answer = copying

    assert_returns_owned(kube, parent, "c")


@pytest.mark.parametrize("rolls", [False, True])
def test_a_related_hook_gets_no_etag_that_may_be_another_revisions(lab, rolls):
    def related(call):
        return Reply({"relatedResources": []}, headers={"ETag": '"1"'})

    rules = [rolling() if rolls else WIDGET.rule()]
    controller = lab.composite(widgets, related=related, children=rules, webhook={"etag": {"enabled": True}})
    parent = controller.parent(v="1", names="a")
    parent.settle()

    parent.edit(v="2")

    call = controller.hooks["related"].wait_for(lambda call: call.spec["v"] == "2")
    assert call.headers.get("If-None-Match") == (None if rolls else '"1"')
