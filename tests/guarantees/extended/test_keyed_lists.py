"""Lists whose items only the schema has keys for, which the broker compares whole."""

import pytest

from tests.guarantees.extended.test_added_items import NUMBER, TEXT, keyed, kind_with
from tests.guarantees.helpers import admit_creates, assert_survives, new_kind, no_broker, patching, under_each_strategy
from tests.support.kinds import CONFIG_MAP, CRD, DEPLOYMENT, workload_spec
from tests.support.waiting import eventually

SPREAD = "/spec/template/spec/topologySpreadConstraints"

ZONE = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
HOST = {"maxSkew": 1, "topologyKey": "host", "whenUnsatisfiable": "DoNotSchedule"}


def install_with_keyed_list(lab):
    return kind_with(lab, keyed(["id"], id=TEXT, open={"type": "boolean"}, weight=NUMBER | {"default": 1}))


@pytest.mark.parametrize(
    ("strategy", "method", "edit"),
    [
        ("server-side-apply", "InPlace", "false to true"),
        ("server-side-apply", "InPlace", "remove field"),
        ("dynamic-apply", "InPlace", "edit and add"),
        ("dynamic-apply", "Recreate", "false to true"),
        ("dynamic-apply", "Recreate", "edit and add"),
    ],
)
def test_an_unseen_edit_of_an_item_is_undone(lab, kube, strategy, method, edit):
    kind, rule = install_with_keyed_list(lab), {"id": "a", "open": edit == "remove field", "weight": 5}
    edited = {
        "false to true": [rule | {"open": True}],
        "edit and add": [rule | {"weight": 9}, {"id": "b"}],
        "remove field": [{"id": "a", "weight": 5}],
    }
    lab.own_broker()
    controller = lab.composite(children=[kind.rule(method)], applyStrategy=strategy)
    parent = controller.parent(children=[kind("g", spec={"rules": [rule]})])
    kube.wait_for(kind, "g")
    parent.settle()
    with no_broker(lab):
        kube.patch(kind, "g", {"spec": {"rules": edited[edit]}})
    parent.settle()
    assert kube.get(kind, "g")["spec"]["rules"][0] == rule


def assert_survives_a_swap(lab, kube, asked, strategy="dynamic-apply"):
    parent = lab.composite(children=[DEPLOYMENT.rule("Recreate")], applyStrategy=strategy).parent(children=[asked])
    child = kube.wait_for(DEPLOYMENT, "d", lambda obj: obj["status"]["observedGeneration"])
    parent.settle()
    kube.patch(DEPLOYMENT, "d", [{"op": "move", "from": f"{SPREAD}/1", "path": f"{SPREAD}/0"}])
    parent.wait_call(lambda call: call.children(DEPLOYMENT)["d"]["metadata"]["generation"] > 1)
    parent.settle()
    assert_survives(kube, child)


@under_each_strategy
def test_a_new_order_of_spread_constraints_recreates_nothing(lab, kube, strategy):
    spec = workload_spec()
    spec["template"]["spec"]["topologySpreadConstraints"] = [ZONE | {"minDomains": 2}, HOST]
    asked = DEPLOYMENT("d", spec=spec)
    admit_creates(lab, kube, asked, patching({"op": "add", "path": f"{SPREAD}/1/minDomains", "value": 3}))
    assert_survives_a_swap(lab, kube, asked, strategy)


@under_each_strategy
def test_a_false_that_is_edited_under_a_running_broker_is_undone(lab, kube, strategy):
    kind = install_with_keyed_list(lab)
    controller = lab.composite(children=[kind.rule("Recreate")], applyStrategy=strategy)
    parent = controller.parent(children=[kind("g", spec={"rules": [{"id": "a", "open": False, "weight": 5}]})])
    kube.wait_for(kind, "g")
    parent.settle()
    kube.patch(kind, "g", [{"op": "replace", "path": "/spec/rules/0/open", "value": True}])
    kube.wait_for(kind, "g", lambda obj: not obj["spec"]["rules"][0]["open"])


def test_a_new_order_recreates_nothing_although_the_server_dropped_a_field(lab, kube):
    spec = workload_spec()
    spec["template"]["spec"]["topologySpreadConstraints"] = [ZONE | {"notYetKnown": "x"}, HOST]
    assert_survives_a_swap(lab, kube, DEPLOYMENT("d", spec=spec))


@pytest.mark.parametrize("inner", ["set", "map"])
@pytest.mark.parametrize(("strategy", "method"), [("server-side-apply", "InPlace"), ("dynamic-apply", "Recreate")])
def test_an_unseen_edit_of_a_list_inside_an_item_is_undone(lab, kube, strategy, method, inner):
    kind, text = new_kind(lab), {"type": "string"}

    def keyed(key, **fields):
        items = {"type": "object", "required": [key], "properties": {key: text, **fields}}
        return {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key], "items": items}

    hosts = (
        keyed("name", to=text) if inner == "map" else {"type": "array", "x-kubernetes-list-type": "set", "items": text}
    )
    spec = {"type": "object", "properties": {"rules": keyed("id", hosts=hosts)}}
    crd = kind.crd(schema={"type": "object", "properties": {"spec": spec}})
    kube.install(crd)
    lab.delete_afterwards(CRD, crd["metadata"]["name"])
    asked, edited = ({"rules": [{"id": "a", "hosts": [{"name": "h", "to": v} if inner == "map" else v]}]} for v in "xy")
    lab.own_broker()
    parent = lab.composite(children=[kind.rule(method)], applyStrategy=strategy).parent(
        children=[kind("g", spec=asked)]
    )
    kube.wait_for(kind, "g")
    parent.settle()
    with no_broker(lab):
        kube.patch(kind, "g", {"spec": edited})
    parent.settle()
    assert kube.get(kind, "g")["spec"]["rules"][0]["hosts"].count(asked["rules"][0]["hosts"][0])


def test_a_restart_takes_no_added_item_for_an_edit_of_one_with_a_dropped_field(lab, kube):
    spec = workload_spec()
    spec["template"]["spec"]["topologySpreadConstraints"] = [ZONE | {"notYetKnown": "x"}]
    lab.own_broker()
    parent = lab.composite(children=[DEPLOYMENT.rule("Recreate")]).parent(children=[DEPLOYMENT("d", spec=spec)])
    child = kube.wait_for(DEPLOYMENT, "d", lambda obj: obj["status"]["observedGeneration"])
    parent.settle()

    def is_later():  # managedFields count in whole seconds
        created = kube.create(CONFIG_MAP(lab.unique_name()))["metadata"]["creationTimestamp"]
        return created > child["metadata"]["creationTimestamp"]

    with no_broker(lab):
        eventually(is_later)
        kube.patch(DEPLOYMENT, "d", [{"op": "add", "path": f"{SPREAD}/-", "value": ZONE | {"topologyKey": "host"}}])
    parent.settle()
    assert_survives(kube, child)
