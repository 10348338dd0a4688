"""Replicas that share a Lease."""

import os
import time

import pytest

from tests.support.endpoints import Endpoints, wait_ok
from tests.support.kinds import CONFIG_MAP, Kind, uid
from tests.support.waiting import eventually

LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
NAME = "metacontroller"  # the default
# A Lease that is not given back takes over 10 s to run out. On an idle machine, HANDOVER_SECONDS=2 must pass too.
HANDOVER_SECONDS = float(os.environ.get("HANDOVER_SECONDS", "6"))


def election(lab):
    return ["--leader-election", f"--leader-election-namespace={lab.name}"]


def replica(lab, **options):
    """A broker that is ready, whether it leads or stands by."""
    endpoints = Endpoints()
    broker = lab.own_broker(*election(lab), *endpoints.flags, **options)
    wait_ok(endpoints.readyz)
    return broker


def lease_spec(kube):
    return kube.wait_for(LEASE, NAME)["spec"]


def seconds_until_served(parent, child):
    started = time.monotonic()
    parent.edit(children=[CONFIG_MAP("kept"), CONFIG_MAP(child)])
    parent.kube.wait_for(CONFIG_MAP, child, timeout=30)
    return time.monotonic() - started


def test_a_standby_waits_and_takes_over_promptly_after_a_stop_and_within_20_s_of_a_kill(lab, kube):
    first = replica(lab)
    parent = lab.composite().parent(children=[CONFIG_MAP("kept")])
    parent.settle()
    kept = kube.get(CONFIG_MAP, "kept")
    proxy = lab.proxy()
    second = replica(lab, proxy=proxy)
    seconds_until_served(parent, "by-the-first")
    assert [each.path for each in proxy.exchanges if each.method != "GET"] == [], "a standby writes nothing"

    first.process.terminate()
    eventually(lambda: first.process.poll() is not None or lease_spec(kube)["leaseTransitions"], "it to let go")
    assert seconds_until_served(parent, "by-the-second") < HANDOVER_SECONDS
    assert first.wait() == 0

    replica(lab)
    second.kill()
    assert 10 < seconds_until_served(parent, "by-the-third") < 20
    assert lease_spec(kube)["leaseTransitions"] == 2
    assert uid(kube.get(CONFIG_MAP, "kept")) == uid(kept)


def test_a_leader_whose_lease_is_taken_writes_nothing_of_the_sync_that_it_was_in(lab, kube):
    leader = lab.own_broker(*election(lab), "--zap-log-level=debug")  # which logs a sync that wrote nothing
    controller = lab.composite()
    parent = controller.parent(children=[CONFIG_MAP("kept")])
    parent.settle()

    with controller.sync.held():
        parent.edit(children=[CONFIG_MAP("new")])
        parent.wait_call(lambda call: call.spec["children"] == [CONFIG_MAP("new")])
        leader.forget_log()
        kube.patch(LEASE, NAME, {"spec": {"holderIdentity": "another"}})
        eventually(lambda: any(record.get("leases") == [] for record in leader.records), "it to notice")
    eventually(lambda: any(record["msg"] == "sync" for record in leader.records), "the sync to end")

    assert kube.names(CONFIG_MAP) == {"kept"}


@pytest.mark.parametrize("text", ['{"message": "please sign in"}', "<html>Sign in</html>"])
def test_a_gateways_200_is_not_taken_for_a_lease(lab, kube, text):
    proxy = lab.proxy()
    with proxy.refusing(lambda exchange: exchange.concerns(LEASE) and exchange.method != "GET", 200, text=text):
        broker = replica(lab, proxy=proxy)
        eventually(lambda: "reply is not a Lease" in broker.log)

    assert lease_spec(kube)["holderIdentity"]


@pytest.mark.parametrize(
    "text", ['{"message": "please sign in"}', "<html>Sign in</html>", '{"metadata": {}, "items": ["sign in"]}']
)
def test_a_gateways_200_in_place_of_the_list_of_leases_does_not_end_a_replica(lab, kube, text):
    proxy = lab.proxy()

    def is_list_after_joining(exchange):
        has_joined = any(each.concerns(LEASE) and each.method != "GET" for each in list(proxy.exchanges))
        return has_joined and exchange.concerns(LEASE) and "limit" in exchange.query

    with proxy.refusing(is_list_after_joining, 200, text=text):
        broker = replica(lab, proxy=proxy)
        eventually(lambda: "cannot take or renew a Lease: the API server's reply is not a list" in broker.log)

    parent = lab.composite().parent()
    assert parent.wait_call()
