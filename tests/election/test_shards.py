"""Replicas that share the parents."""

import time
from collections import Counter
from itertools import pairwise

import pytest

from broker.election.leadership import fair_share, shard_of
from tests.election.test_leadership import HANDOVER_SECONDS, LEASE, election
from tests.support.commands import broker as command
from tests.support.endpoints import ask
from tests.support.hook import Reply
from tests.support.kinds import CONFIG_MAP, REVISION
from tests.support.process import free_address
from tests.support.waiting import eventually


def holders(kube):
    shards = [lease for lease in kube.list(LEASE) if "-shard-" in lease["metadata"]["name"]]
    return Counter(lease["spec"]["holderIdentity"] for lease in shards if lease["spec"].get("holderIdentity"))


def wait_shares(kube, *shares):
    eventually(lambda: sorted(holders(kube).values()) == sorted(shares), f"shares of {shares}", timeout=30)


def test_a_uid_keeps_its_shard_in_every_release():
    assert [shard_of(token, 12) for token in ("", "a", "3d1b9c1e-6f0a-4a53-9f1b-0c6d2e7a5b44")] == [0, 3, 6]


@pytest.mark.parametrize(
    ("shards", "replicas", "shares"), [(12, "abc", [4, 4, 4]), (5, "abc", [2, 2, 1]), (1, "ab", [1, 0])]
)
def test_shares_are_even(shards, replicas, shares):
    assert [fair_share(shards, list(replicas), replica) for replica in replicas] == shares


def test_replicas_even_out_take_over_in_time_and_never_call_for_one_parent_at_once(lab, kube):
    spans = {}

    def sync(call):
        time.sleep(0.3)  # a slow hook, so that calls are under way at every handover
        spans.setdefault(call.parent["metadata"]["name"], []).append((call.time, time.monotonic()))
        return {"resyncAfterSeconds": 0.05}

    def seconds_until_all_are_called(since):
        eventually(lambda: len(spans) == 12 and all(calls[-1][0] > since for calls in spans.values()), timeout=30)
        return max(next(start for start, _ in calls if start > since) for calls in spans.values()) - since

    def join():
        return lab.own_broker(*election(lab), "--shards=12", "--workers=12")

    first = join()
    controller = lab.composite(sync)
    for number in range(12):
        controller.parent(f"p{number}")
    wait_shares(kube, 12)
    second, _ = join(), join()
    wait_shares(kube, 4, 4, 4)
    seconds_until_all_are_called(time.monotonic())

    first.process.terminate()
    assert seconds_until_all_are_called(time.monotonic() + 0.1) < HANDOVER_SECONDS - 0.1
    assert first.wait() == 0
    wait_shares(kube, 6, 6)
    second.kill()
    assert seconds_until_all_are_called(time.monotonic()) < 20
    wait_shares(kube, 12)
    assert [name for name, calls in spans.items() for one, other in pairwise(sorted(calls)) if other[0] < one[1]] == []


def test_the_status_counts_all_parents_explain_names_the_replica_and_a_limited_controller_lives_whole(lab, kube):
    pages = [free_address(), free_address()]
    for page in pages:
        lab.own_broker(*election(lab), "--shards=12", f"--inspect-address={page}")
    wait_shares(kube, 6, 6)
    spread, whole = lab.composite(Reply(status=500)), lab.composite(syncPolicy={"maxConcurrency": 2})
    for number in range(24):
        spread.parent(f"spread-{number}")
        whole.parent(f"whole-{number}")
    spread.wait_status(parents={"total": 24, "failing": 24})
    whole.wait_status(parents={"total": 24, "failing": 0})

    served = [{entry["name"]: entry["parents"] for entry in ask(page, "controllers")["controllers"]} for page in pages]
    assert sorted(counts[whole.name] for counts in served) == [0, 24]
    assert sum(counts[spread.name] for counts in served) == 24 and all(counts[spread.name] for counts in served)
    with_it, without = pages if served[0][whole.name] else pages[::-1]
    assert "whole-0" in command("explain", "parent/whole-0", "--inspect-address", with_it).stdout
    assert "is served by" in command("explain", "parent/whole-0", "--inspect-address", without, status=1).stderr


def test_a_replica_with_another_number_of_shards_says_so_and_waits(lab, kube):
    first = lab.own_broker(*election(lab), "--shards=3")
    wait_shares(kube, 3)
    second = lab.own_broker(*election(lab), "--shards=4")
    eventually(lambda: "--shards=3 and this replica with --shards=4" in second.log)
    assert list(holders(kube).values()) == [3]

    first.stop()
    wait_shares(kube, 4)


def test_sharded_replicas_stop_while_another_holds_the_leaders_lease(lab, kube):
    replica = lab.own_broker(*election(lab), "--shards=2")
    parent = lab.composite().parent()
    parent.settle()
    kube.create(LEASE("metacontroller", spec={"holderIdentity": "metacontroller-0", "leaseDurationSeconds": 60}))
    eventually(lambda: "metacontroller-0 runs with --shards=0" in replica.log)
    assert [entry["leases"] for entry in replica.records if "leases" in entry][-1] == []

    kube.delete(LEASE, "metacontroller")
    parent.poke()


def test_only_the_expired_leases_of_replicas_are_deleted(lab, kube):
    others = kube.create(LEASE("metacontroller-replica-sets"))
    kube.create(LEASE("metacontroller-replica-0123456789ab"))
    lab.own_broker(*election(lab), "--shards=2")
    kube.wait_gone(LEASE, "metacontroller-replica-0123456789ab")
    lab.composite().parent().settle()
    assert kube.get(LEASE, "metacontroller-replica-sets") == others


def test_an_orphaned_revision_holds_up_no_parent_beside_it(lab, kube):
    lab.own_broker(*election(lab), "--shards=2")
    controller = lab.composite(children=[CONFIG_MAP.rule("RollingInPlace")])
    orphaned = controller.parent("orphaned", children=[CONFIG_MAP("left")])
    kube.wait_for(CONFIG_MAP, "left")
    orphaned.delete("Orphan")
    orphaned.wait_gone()
    (revision,) = kube.names(REVISION)
    kube.annotate(REVISION, revision, {"changed": "with no parent that needs its body"})

    parent = controller.parent(children=[CONFIG_MAP("old")])
    kube.wait_for(CONFIG_MAP, "old")
    parent.edit(children=[])

    kube.wait_gone(CONFIG_MAP, "old")
