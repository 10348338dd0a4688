"""Parents that move to another replica, whose watches are behind."""

import pytest

from broker.election.leadership import shard_of
from tests.election.test_leadership import LEASE, NAME, election, replica
from tests.election.test_shards import wait_shares
from tests.guarantees.helpers import ANYWHERE, assert_survives, let_broker_work
from tests.support.kinds import COMPOSITE, CONFIG_MAP, SECRET
from tests.support.process import Broker
from tests.support.waiting import eventually


def two_replicas(lab):
    """The proxy of each shard's replica."""
    proxies, brokers = [lab.proxy(), lab.proxy()], []
    for proxy in proxies:
        brokers.append(lab.own_broker(*election(lab), "--shards=2", proxy=proxy))
    wait_shares(lab.kube, 1, 1)

    def by_shard():
        held = [[entry["leases"] for entry in broker.records if "leases" in entry][-1] for broker in brokers]
        assert [len(leases) for leases in held] == [1, 1]
        return {int(leases[0][-1]): each for leases, *each in zip(held, proxies, brokers, strict=True)}

    return eventually(by_shard)


def parent_in_shard(lab, controller, shard, **spec):
    while shard_of((parent := controller.parent(lab.unique_name())).uid, 2) != shard:
        parent.delete()
    parent.edit(**spec)
    return parent


@pytest.mark.parametrize("move", ["limit added", "limit removed", "reinstalled with a limit", "handover"])
def test_a_parent_that_moves_to_another_replica_loses_no_child_for_a_related_object(lab, kube, move):
    def sync(call):
        return {"children": [CONFIG_MAP(name) for name in ("base", *call.related(SECRET))]}

    def wait_shown(mark):
        kube.annotate(CONFIG_MAP, "base", {"seen": mark})
        parent.wait_call(lambda call: call.children(CONFIG_MAP)["base"]["metadata"]["annotations"]["seen"] == mark)

    replicas, limit, related = two_replicas(lab), {"maxConcurrency": 2}, {"relatedResources": [SECRET.rule()]}
    bystanders = lab.composite({}, **related)  # so that both replicas watch Secrets all along
    for shard in (0, 1):
        parent_in_shard(lab, bystanders, shard, size=1).settle()
    controller = lab.composite(sync, **related, **{"syncPolicy": limit} if move == "limit removed" else {})
    whole = shard_of(f"{COMPOSITE.kind}/{controller.name}", 2)
    while shard_of((parent := bystanders.parent(lab.unique_name())).uid, 2) == whole:
        pass
    parent.label(controller.parent_labels)
    parent.controller = controller
    kube.wait_for(CONFIG_MAP, "base")
    parent.settle()
    taker = 1 - whole if move == "limit removed" else whole

    with replicas[taker][0].holding_events(SECRET):
        kube.create(SECRET("new"))
        new = kube.wait_for(CONFIG_MAP, "new")
        parent.settle()
        if move == "handover":
            replicas[1 - taker][1].stop()
        elif move == "reinstalled with a limit":
            controller.delete()
            controller.wait_gone()
            parent_in_shard(lab, bystanders, whole, size=1).settle()  # the replica has time to drop the controller
            parent.controller = lab.composite(sync, name=controller.name, syncPolicy=limit, **related)
        else:
            generation = controller.edit(syncPolicy=limit if move == "limit added" else None)["metadata"]["generation"]
            parent.wait_call(lambda call: call["controller"]["metadata"]["generation"] == generation)
        wait_shown("1")
        wait_shown("2")
        assert_survives(kube, new)


def test_a_controller_that_is_relabelled_for_another_broker_loses_no_child(lab, kube, tmp_path):
    def sync(call):
        return {"children": [CONFIG_MAP(name) for name in call.related(SECRET)]}

    proxy, related = lab.proxy(), {"relatedResources": [SECRET.rule()]}
    second = lab.start(Broker(lab.name + "b", lab.plane.kubeconfig_for(server=proxy.url), tmp_path / "b.log"))
    lab.composite({}, **related).parent("bystander").settle()  # so that it watches Secrets all along
    lab.own_broker()
    parent = (controller := lab.composite(sync, **related)).parent()
    with proxy.holding_events(SECRET):
        kube.create(SECRET("new"))
        child = kube.wait_for(CONFIG_MAP, "new")
        parent.settle()
        controller.label(second.labels)
        parent.wait_call(lambda call: call["controller"]["metadata"]["labels"] == second.labels)
        parent.sync_again()
        assert_survives(kube, child)


def test_a_replica_that_missed_the_spec_without_a_limit_cleans_up_after_the_other(lab, away):
    replicas, name, bystanders = two_replicas(lab), lab.unique_name(), lab.composite({})
    proxy = replicas[whole := shard_of(f"{COMPOSITE.kind}/{name}", 2)][0]
    parent_in_shard(lab, bystanders, whole, size=1).settle()
    with proxy.holding_events(CONFIG_MAP):
        with proxy.holding_events(COMPOSITE):
            controller = lab.composite(name=name, children=ANYWHERE)
            parent = parent_in_shard(lab, controller, 1 - whole, children=[CONFIG_MAP("far", namespace=away.namespace)])
            away.wait_for(CONFIG_MAP, "far")
            parent.settle()
            controller.edit(syncPolicy={"maxConcurrency": 2})
            parent_in_shard(lab, bystanders, 1 - whole, size=1).settle()
            parent.delete()
            proxy.expire_watches(COMPOSITE)
        parent.wait_gone()
    assert not away.find(CONFIG_MAP, "far")


def test_a_leader_that_regains_its_lease_still_waits_for_its_own_late_create(lab, kube, away):
    def is_create(exchange):
        return exchange.method == "POST" and exchange.concerns(CONFIG_MAP) and "dryRun" not in exchange.query

    leader = replica(lab, proxy=(proxy := lab.proxy()))
    parent = (controller := lab.composite(children=ANYWHERE)).parent()
    parent.settle()
    with proxy.delivering_late(is_create):
        parent.edit(children=[CONFIG_MAP("far", namespace=away.namespace)])
        late = proxy.wait_for(is_create)
        parent.wait_error()
        with controller.sync.held():
            parent.poke()
            kube.patch(LEASE, NAME, {"spec": {"holderIdentity": "somebody"}})
            eventually(lambda: [entry["leases"] for entry in leader.records if "leases" in entry][-1] == [])
            parent.delete()
        kube.patch(LEASE, NAME, {"spec": {"holderIdentity": ""}})
        eventually(lambda: any(event["reason"] == "FinalizerHeld" for event in parent.events()))
    eventually(lambda: late.status)
    parent.wait_gone(timeout=40)
    let_broker_work(lab)
    assert not away.find(CONFIG_MAP, "far")
