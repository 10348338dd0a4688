"""A gateway or a quota answers one write, while everything else works."""

import pytest

from tests.guarantees.helpers import (
    ANYWHERE,
    admit_creates,
    allow,
    assert_survives,
    deny,
    orphan_while_no_broker_runs,
    spec_as_answer,
)
from tests.support.kinds import CONFIG_MAP, REVISION
from tests.support.waiting import eventually


def writes(method, kind):
    return lambda exchange: exchange.method == method and exchange.concerns(kind)


@pytest.mark.parametrize(("status", "text"), [(404, "404 page not found"), (403, '{"reason": "blocked"}'), (429, None)])
def test_a_passing_refusal_of_the_marker_does_not_cost_an_orphaning_delete_its_children(lab, kube, away, status, text):
    proxy = lab.proxy()
    lab.own_broker(proxy=proxy)
    with proxy.refusing(writes("POST", REVISION), status, text=text):
        parent = lab.composite(children=ANYWHERE).parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
        parent.wait_event("ControllerRevision")
    child = away.wait_for(CONFIG_MAP, "far")

    orphan_while_no_broker_runs(lab, parent)
    assert_survives(away, child)


@pytest.mark.parametrize("text", ["upstream connect error", None], ids=["a proxy", "the aggregation layer"])
def test_a_create_that_a_gateway_gave_up_on_may_still_land(lab, kube, away, text):
    proxy = lab.proxy()
    lab.own_broker(proxy=proxy)
    with proxy.refusing(writes("POST", CONFIG_MAP), 503, text=text):
        parent = lab.composite(children=ANYWHERE).parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
        parent.wait_error("far")
        parent.delete()
        eventually(lambda: not kube.list(REVISION) or any(e["reason"] == "FinalizerHeld" for e in parent.events()))

    away.create(proxy.wait_for(writes("POST", CONFIG_MAP)).json())

    parent.wait_gone()
    assert away.names(CONFIG_MAP) == set()


def test_a_gateways_422_does_not_show_that_a_patch_cannot_be_withdrawn(lab, kube):
    proxy = lab.proxy()
    lab.own_broker(proxy=proxy)
    kube.create(CONFIG_MAP("target"))
    controller = lab.composite(spec_as_answer, children=[], patchResources=[CONFIG_MAP.rule()])
    parent = controller.parent(patches=[CONFIG_MAP("target", data={"ours": "1"})])
    kube.wait_for(CONFIG_MAP, "target", lambda obj: "data" in obj)

    with proxy.refusing(writes("PATCH", CONFIG_MAP), 422, text='{"reason": "blocked"}'):
        parent.delete()
        parent.wait_event("target")

    parent.wait_gone()
    assert "data" not in kube.get(CONFIG_MAP, "target")


def test_a_webhooks_denial_of_the_marker_is_a_refusal_although_it_gives_no_reason(lab, kube, away):
    def deny_markers(call):
        return deny(call) if call["request"]["name"] != "sample" else allow(call)

    admit_creates(lab, kube, REVISION("sample", parentPatch={}), deny_markers)

    parent = lab.composite(children=ANYWHERE).parent(children=[CONFIG_MAP("far", namespace=away.namespace)])

    parent.wait_event("--cascade=orphan will hold only while a broker runs")
    away.wait_for(CONFIG_MAP, "far")


def test_a_200_with_a_status_of_failure_is_no_delete(lab, away):
    proxy = lab.proxy()
    lab.own_broker(proxy=proxy)
    parent = lab.composite(children=ANYWHERE).parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
    away.wait_for(CONFIG_MAP, "far")

    with proxy.refusing(writes("DELETE", CONFIG_MAP), 200, text='{"kind":"Status","metadata":{},"code":503}'):
        parent.delete()
        proxy.wait_for(writes("DELETE", CONFIG_MAP))

    parent.wait_gone()
    assert away.names(CONFIG_MAP) == set()
