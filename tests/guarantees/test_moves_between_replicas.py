"""Parents that move to another replica, whose watches are behind."""

import pytest

from broker.election.leadership import shard_of
from tests.election.test_leadership import election
from tests.election.test_shards import wait_shares
from tests.guarantees.helpers import assert_survives
from tests.support.kinds import COMPOSITE, CONFIG_MAP, SECRET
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
