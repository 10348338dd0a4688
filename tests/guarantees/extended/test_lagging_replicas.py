"""A replica whose watch is behind, while another confirms an edit of the controller in its status."""

from contextlib import contextmanager

import pytest

from broker.election.leadership import shard_of
from tests.election.test_leadership import replica
from tests.guarantees.extended.test_moves_between_replicas import parent_in_shard, two_replicas
from tests.guarantees.helpers import ANYWHERE, assert_survives, declare_parent_kind, let_broker_work
from tests.support.kinds import COMPOSITE, CONFIG_MAP, PARENT, WIDGET, condition, owners
from tests.support.waiting import eventually


class Apart:
    """A controller, and a parent whose replica does not write that controller's status."""

    def __init__(self, lab, wanted=(), **spec):
        replicas = two_replicas(lab)
        self.controller = lab.composite(**spec)
        shard = 1 - shard_of(f"{COMPOSITE.kind}/{self.controller.name}", 2)
        self.proxy = replicas[shard][0]
        self.bystander = parent_in_shard(lab, lab.composite({}), shard, size=1)
        self.parent = parent_in_shard(lab, self.controller, shard, size=1, children=wanted)
        self.parent.settle()

    def reads(self):
        return sum(each.finished and self.controller.name in str(each.query) for each in self.proxy.exchanges)

    @contextmanager
    def lagging(self):
        """Ends once the replica has read the controller, and has had time to write."""
        earlier = self.reads()
        with self.proxy.holding_events(COMPOSITE):
            yield
            eventually(lambda: self.reads() > earlier, "a live read of the controller")
            self.bystander.sync_again()


def recorded(controller):
    return {entry["resource"] for entry in controller["status"]["parentResources"]}


@pytest.mark.parametrize("edit", ["Retain", "pause"])
def test_no_child_is_deleted_against_an_edit_that_the_status_confirms(lab, kube, edit):
    apart = Apart(lab, [CONFIG_MAP("data")])
    controller, child = apart.controller, kube.get(CONFIG_MAP, "data")
    with apart.lagging():
        if edit == "Retain":
            controller.edit(childResources=[CONFIG_MAP.rule("InPlace", deletionPolicy="Retain")])
            controller.wait_ready()
        else:
            controller.annotate({"hookbroker.io/paused": "true"})
            controller.wait_for(lambda obj: condition(obj, "Ready")["reason"] == "Paused")
        apart.parent.edit(children=[])
    assert_survives(kube, child)


def test_a_sync_reads_the_controller_once_for_all_its_deletes_and_not_to_create(lab, kube):
    apart = Apart(lab, [CONFIG_MAP(name) for name in "abc"])
    assert apart.reads() == 0
    apart.parent.edit(children=[])
    for name in "abc":
        kube.wait_gone(CONFIG_MAP, name)
    assert apart.reads() == 1


@pytest.mark.parametrize("policy", ["Remove", "Keep"])
def test_no_finalizer_is_put_back_for_a_removed_controller(lab, policy):
    apart = Apart(lab, finalize={"finalized": True}, finalizerPolicy=policy)
    with apart.lagging():
        apart.controller.edit(finalizerPolicy="Remove")
        apart.controller.wait_for(lambda obj: obj["metadata"]["finalizers"])
        apart.controller.delete()
        apart.controller.wait_gone()
    assert apart.parent.finalizers == []


def test_no_finalizer_is_given_to_a_kind_that_the_status_has_dropped(lab, away):
    apart = Apart(lab, children=ANYWHERE)
    with apart.lagging():
        declare_parent_kind(apart.controller, WIDGET)
        apart.controller.wait_for(lambda obj: recorded(obj) == {"widgets"})
        apart.parent.edit(children=[CONFIG_MAP("far", namespace=away.namespace)])
    assert apart.parent.finalizers == []


def test_a_standby_does_not_forget_a_former_kind_whose_parent_has_finalizers(lab, away):
    def starts():
        return sum(
            entry["msg"] == "starting a controller" and controller.name in str(entry) for entry in standby.records
        )

    leader, proxy = replica(lab), lab.proxy()
    let_broker_work(lab)
    standby, controller = replica(lab, proxy=proxy), lab.composite(children=ANYWHERE)
    eventually(lambda: starts() and proxy.open_watches(CONFIG_MAP))
    with proxy.holding_events(PARENT):
        parent = controller.parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
        away.wait_for(CONFIG_MAP, "far")
        declare_parent_kind(controller, WIDGET)
        eventually(lambda: starts() >= 2)
        let_broker_work(lab)
    leader.stop()
    let_broker_work(lab)
    parent.delete()
    parent.wait_gone()
    away.wait_gone(CONFIG_MAP, "far")


def test_a_read_before_the_hook_call_does_not_vouch_for_a_delete_after_it(lab, kube):
    apart = Apart(lab, [CONFIG_MAP("data"), CONFIG_MAP("stray")])
    controller, parent, child = apart.controller, apart.parent, kube.get(CONFIG_MAP, "data")
    parent.annotate({"hookbroker.io/paused": "true"})
    kube.label(CONFIG_MAP, "stray", {"controller-uid": None})
    apart.bystander.sync_again()
    with apart.lagging():
        with controller.sync.held():
            parent.patch({"metadata": {"annotations": {"hookbroker.io/paused": None}}, "spec": {"children": []}})
            parent.wait_call(lambda call: call.spec["children"] == [])
            controller.edit(childResources=[CONFIG_MAP.rule("InPlace", deletionPolicy="Retain")])
            controller.wait_ready()
        kube.wait_for(CONFIG_MAP, "data", lambda obj: not owners(obj))
    assert_survives(kube, child)


def test_a_former_leader_serves_a_kind_that_came_and_went_while_it_was_cut_off(lab, away):
    proxy = lab.proxy()
    replica(lab, proxy=proxy)
    controller = lab.composite(children=ANYWHERE)
    controller.wait_ready()
    declare_parent_kind(controller, WIDGET)
    controller.wait_for(lambda obj: recorded(obj) == {"widgets"})
    second = replica(lab)
    with proxy.refusing(lambda each: True, 503):
        proxy.drop_watches()
        declare_parent_kind(controller, PARENT)
        parent = controller.parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
        away.wait_for(CONFIG_MAP, "far")
        declare_parent_kind(controller, WIDGET)
    second.stop()
    let_broker_work(lab)
    parent.delete()
    parent.wait_gone()
    away.wait_gone(CONFIG_MAP, "far")
