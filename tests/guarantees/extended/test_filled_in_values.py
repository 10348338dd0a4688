"""A hook sends an empty value for somebody else to fill in, as for the certificate of a TLS Secret."""

import pytest

from tests.guarantees.helpers import admit_creates, allow, assert_survives, reconfigure
from tests.support.groups import RULES, answer_from_spec, group, set_up, wait_states, widget
from tests.support.kinds import CONFIG_MAP, SECRET

FILLED = {"crt": "Y2VydA=="}


def placeholder(label="1", value="", kind=SECRET):
    return kind("tls", labels={"v": label}, data={"crt": value})


def fill_in(kube, parent, kind=SECRET):
    kube.wait_for(kind, "tls")
    parent.settle()
    filled = kube.patch(kind, "tls", {"data": FILLED})
    parent.wait_call(lambda call: call.children(kind)["tls"]["data"] == FILLED)
    parent.settle()
    return filled


@pytest.mark.parametrize("method", ["InPlace", "Recreate"])
@pytest.mark.parametrize("empty", ["", None])
def test_a_secret_keeps_a_value_that_somebody_filled_in(lab, kube, method, empty):
    controller = lab.composite(lambda call: {"children": [placeholder(value=empty)]}, children=[SECRET.rule(method)])
    parent = controller.parent()
    filled = fill_in(kube, parent)
    assert assert_survives(kube, filled)["data"] == FILLED

    reconfigure(controller, resyncPeriodSeconds=3600)
    parent.settle()
    assert assert_survives(kube, filled)["data"] == FILLED


def test_a_secret_keeps_what_admission_filled_in_until_its_value_is_empty_anew(lab, kube):
    admit_creates(lab, kube, placeholder(), lambda call: allow(call, {"op": "add", "path": "/data", "value": FILLED}))
    parent = lab.composite(children=[SECRET.rule("InPlace")]).parent(children=[placeholder()])
    kube.wait_for(SECRET, "tls")

    parent.edit(children=[placeholder("2")])
    assert kube.wait_for(SECRET, "tls", lambda obj: obj["metadata"]["labels"]["v"] == "2")["data"] == FILLED

    parent.edit(children=[placeholder("2", FILLED["crt"])])
    parent.settle()
    parent.edit(children=[placeholder("2")])
    kube.wait_for(SECRET, "tls", lambda obj: obj["data"] == {"crt": ""})


def test_a_waiting_group_does_not_repair_a_value_that_somebody_filled_in(lab, kube):
    def groups(size):
        return [group("db", widget("db", size)), group("app", placeholder(), after=["db"])]

    parent = lab.composite(answer_from_spec, children=[*RULES, SECRET.rule()]).parent(groups=groups(1))
    set_up(kube, "db")
    fill_in(kube, parent)
    parent.edit(groups=groups(2))
    wait_states(parent, db="Progressing", app="Waiting")

    renewed = kube.patch(SECRET, "tls", {"data": {"crt": "bmV3"}})
    parent.wait_call(lambda call: call.children(SECRET)["tls"]["data"] == renewed["data"])
    parent.settle()

    assert kube.get(SECRET, "tls")["data"] == renewed["data"]


@pytest.mark.parametrize("kind", [SECRET, CONFIG_MAP], ids=lambda kind: kind.kind)
@pytest.mark.parametrize("first", ["dynamic-apply", "server-side-apply"])
def test_server_side_apply_keeps_a_map_in_which_every_value_was_filled_in(lab, kube, kind, first):
    controller = lab.composite(children=[kind.rule("InPlace")], applyStrategy=first)
    parent = controller.parent(children=[placeholder(kind=kind)])
    fill_in(kube, parent, kind)
    reconfigure(controller, applyStrategy="server-side-apply")

    for label in "23":
        parent.edit(children=[placeholder(label, kind=kind)])
        parent.settle()
        updated = kube.get(kind, "tls")
        assert (updated["metadata"]["labels"]["v"], updated["data"]) == (label, FILLED)
