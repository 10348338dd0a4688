"""A sync's writes are barred for a moment. The hook's finalizer stays until they have been made."""

from contextlib import contextmanager

import pytest

from broker.util.tasks import AT_ONCE
from tests.guarantees.helpers import ANYWHERE, assert_survives, is_delete, let_broker_work
from tests.support.groups import group, wait_states
from tests.support.hook import Reply
from tests.support.kinds import CONFIG_MAP, SECRET, uid
from tests.support.lab import SELECTED_BY
from tests.support.quiet import wait_seen
from tests.support.remote import FLEET
from tests.support.waiting import eventually

DONE = {"finalized": True}


def is_finalized(obj):
    return not any(name.startswith("metacontroller.io/") for name in obj["metadata"].get("finalizers", []))


@pytest.mark.parametrize("how", ["deselected", "deleted"])
def test_the_parent_is_paused_and_resumed_while_one_delete_is_slow(lab, kube, away, proxy, how):
    def is_first_delete(exchange):
        return exchange is next(filter(is_delete, proxy.exchanges), None)

    many = [CONFIG_MAP(f"c{number}", namespace=away.namespace) for number in range(20)]  # more than are sent at once
    if how == "deselected":
        parent = lab.composite(finalize=DONE, children=ANYWHERE).parent(children=many)
    else:  # its first tracked children come from finalize, so its clean-up is one step
        controller = lab.composite(finalize=lambda call: DONE if call.spec.get("done") else {"children": many})
        parent = controller.parent()
        parent.wait_call()
        parent.delete()
        parent.wait_error("scope: Cluster")
        controller.edit(childResources=ANYWHERE)
    eventually(lambda: len(away.names(CONFIG_MAP)) == len(many))
    parent.sync_again("sync" if how == "deselected" else "finalize")

    with proxy.holding(is_first_delete):
        with proxy.holding(is_delete):
            parent.label({SELECTED_BY: None}) if how == "deselected" else parent.edit(done=True)
            first = proxy.wait_for(is_delete)
            parent.annotate({"hookbroker.io/paused": "true"})
            let_broker_work(lab)
        eventually(lambda: all(each.finished for each in filter(is_delete, proxy.exchanges) if each is not first))
        let_broker_work(lab)
        parent.annotate({"hookbroker.io/paused": None})
        let_broker_work(lab)

    parent.wait_gone() if how == "deleted" else parent.wait_for(is_finalized)
    assert away.names(CONFIG_MAP) == set()


def test_a_cluster_that_the_parent_does_not_use_is_pointed_elsewhere_during_the_last_call(lab, kube, fleet):
    used, unrelated = fleet.register(), fleet.register(labels={FLEET: "none"})
    unrelated.wait_ready()
    at_home = kube.create(SECRET("at-home"))
    rules = {"relatedResources": [SECRET.rule(cluster=unrelated.name, names=["at-home"])]}
    witness = lab.composite(related=rules, clusterSelector={"matchLabels": {FLEET: "none"}}).parent("witness")
    last = DONE | {"groups": [group("far", CONFIG_MAP("backup"), cluster=used.name)]}
    controller = fleet.composite(finalize=last, webhook={"timeout": "25s"})
    parent = controller.parent(groups=[group("far", CONFIG_MAP("far"), cluster=used.name)])
    wait_states(parent, far="Ready")
    parent.settle()

    with controller.hooks["finalize"].held():
        parent.label({SELECTED_BY: None})
        parent.wait_call(hook="finalize")
        fleet.set_kubeconfig(unrelated.name, lab.plane.kubeconfig.read_text())
        witness.wait_call(lambda call: uid(at_home).encode() in call.raw)

    parent.wait_for(is_finalized)
    assert fleet.kube.names(CONFIG_MAP) == {"backup"}


@contextmanager
def short_pause(lab, parent, paused):
    def switch(value):
        (parent.controller if paused == "controller" else parent).annotate({"hookbroker.io/paused": value})
        if paused == "controller":
            reason = "Paused" if value else "Running"
            parent.controller.wait_for(lambda obj: obj["status"]["conditions"][0]["reason"] == reason)
        let_broker_work(lab)

    switch("true")
    yield
    switch(None)


@pytest.mark.parametrize("paused", ["controller", "parent"])
def test_a_short_pause_ends_the_deletes_of_a_related_hook_that_is_mended(lab, kube, proxy, paused):
    def sync(call):
        return {
            "children": [CONFIG_MAP(f"c{number}") for number in range(40 if call["related"].get(SECRET.key) else 0)]
        }

    wait_seen(lab, kube.create(SECRET("source")))
    good = {"relatedResources": [SECRET.rule(names=["source"])]}
    parent = lab.composite(sync, related=good).parent()
    parent.settle()
    made, related = set(map(uid, kube.list(CONFIG_MAP))), parent.controller.hooks["related"]

    with proxy.holding(is_delete):
        related.answer = {"relatedResources": []}
        parent.edit(anything=1)
        proxy.wait_for(is_delete)
        with short_pause(lab, parent, paused):
            related.answer = good
        calls = len(parent.calls())
    assert parent.wait_call(after=calls)["related"][SECRET.key]

    assert len(made - set(map(uid, kube.list(CONFIG_MAP)))) == AT_ONCE  # those were on their way


def test_a_short_pause_ends_a_wrong_finalized_before_a_clean_up_in_one_step(lab, away):
    backup = {"children": [CONFIG_MAP("backup", namespace=away.namespace)]}
    controller = lab.composite({}, finalize=backup, webhook={"timeout": "60s"})
    parent, finalize = controller.parent(), controller.hooks["finalize"]
    parent.settle()
    parent.delete()
    parent.wait_error("scope: Cluster")
    controller.edit(childResources=ANYWHERE)
    child = away.wait_for(CONFIG_MAP, "backup")
    parent.settle("finalize")

    with finalize.held():
        finalize.answer = DONE
        parent.poke("finalize")
        with short_pause(lab, parent, "controller"):
            finalize.answer = backup
    parent.sync_again("finalize")

    assert_survives(away, child)


def test_no_etag_outlasts_a_pause(lab):
    controller = lab.composite(lambda call: Reply({}, headers={"ETag": '"1"'}), webhook={"etag": {"enabled": True}})
    parent = controller.parent()
    parent.settle()
    parent.sync_again()
    assert parent.calls()[-1].headers.get("If-None-Match")

    with short_pause(lab, parent, "controller"):
        calls = len(parent.calls())

    assert not parent.wait_call(after=calls).headers.get("If-None-Match")
