"""Items that admission or somebody else adds to a list are no edit of the ones that the hook sends."""

import copy

import pytest

from tests.guarantees.helpers import (
    WEBHOOKS,
    admit_creates,
    allow,
    assert_survives,
    new_kind,
    reconfigure,
    under_each_strategy,
)
from tests.support.kinds import CONFIG_MAP, CRD, DEPLOYMENT, uid, version, workload_spec
from tests.support.waiting import eventually

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
NDOTS = {"name": "ndots", "value": "2"}


def deployment(**pod):
    spec = workload_spec()
    spec["template"]["spec"] |= pod
    return DEPLOYMENT("d", spec=spec)


def start(lab, asked, strategy, method="Recreate"):
    kind = lab.kube.kind_of(asked)
    controller = lab.composite(lambda call: {"children": [asked]}, children=[kind.rule(method)], applyStrategy=strategy)
    parent = controller.parent()
    lab.kube.wait_for(kind, "d", lambda obj: kind != DEPLOYMENT or obj["status"]["observedGeneration"])
    parent.settle()
    return parent, lab.kube.get(kind, "d")


def assert_survives_the_edit(lab, parent, child, edited):
    """Also once the broker has forgotten what the server made of the response."""
    kind = lab.kube.kind_of(child)
    parent.wait_call(lambda call: int(version(call.children(kind)["d"])) >= int(version(edited)))
    parent.settle()
    assert_survives(lab.kube, child)
    reconfigure(parent.controller, resyncPeriodSeconds=3600)
    parent.settle()
    assert_survives(lab.kube, child)


def install_policy(lab, asked, mutate):
    """An idempotent mutating webhook on creates and updates, which comes after the child."""

    def answer(call):
        obj = copy.deepcopy(call["request"]["object"])
        mutate(obj)
        return allow(call, {"op": "replace", "path": "/spec", "value": obj["spec"]})

    kube, kind = lab.kube, lab.kube.kind_of(asked)
    hook = admit_creates(lab, kube, asked | {"metadata": {"name": "sample"}}, answer)
    for found in kube.list(WEBHOOKS):
        if (name := found["metadata"]["name"]).startswith(lab.name):
            kube.patch(WEBHOOKS, name, [{"op": "add", "path": "/webhooks/0/rules/0/operations/-", "value": "UPDATE"}])

    def sees_updates():
        patch = {"metadata": {"labels": {"probe": "1"}}}
        kube.request("PATCH", kube.path(kind, "d"), patch, content_type="application/merge-patch+json", dryRun="All")
        return any(call["request"]["operation"] == "UPDATE" for call in hook.calls)

    eventually(sees_updates, "the webhook")


def assert_survives_a_policy(lab, asked, mutate, strategy, method="Recreate"):
    parent, child = start(lab, asked, strategy, method)
    install_policy(lab, asked, mutate)
    edited = lab.kube.label(lab.kube.kind_of(asked), "d", {"team": "x"})
    assert uid(edited) == uid(child)
    assert edited["spec"] != child["spec"]
    assert_survives_the_edit(lab, parent, child, edited)


@under_each_strategy
@pytest.mark.parametrize("method", ["Recreate", "RollingRecreate"])
def test_admission_mirrors_the_image_and_adds_a_dns_option_in_anothers_update(lab, strategy, method):
    def mutate(obj):
        pod = obj["spec"]["template"]["spec"]
        pod["containers"][0]["image"] = "mirror/app:1"
        if NDOTS not in pod["dnsConfig"]["options"]:
            pod["dnsConfig"]["options"].append(NDOTS)

    asked = deployment(dnsConfig={"options": [{"name": "edns0"}]})
    assert_survives_a_policy(lab, asked, mutate, strategy, method)


def test_admission_rewrites_the_key_of_an_atomic_lists_item_in_anothers_update(lab):
    def mutate(obj):
        obj["spec"]["template"]["spec"]["volumes"][0]["configMap"]["items"][0]["path"] = "conf/a"

    volume = {"name": "v", "configMap": {"name": "c", "items": [{"key": "a", "path": "a"}]}}
    assert_survives_a_policy(lab, deployment(volumes=[volume]), mutate, "dynamic-apply")


def keyed(keys, **fields):
    required = [key for key in keys if "default" not in fields[key]]
    items = {"type": "object", "required": required, "properties": fields}
    return {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys, "items": items}


def kind_with(lab, rules):
    kind = new_kind(lab)
    spec = {"type": "object", "properties": {"rules": rules}}
    crd = kind.crd(schema={"type": "object", "properties": {"spec": spec}})
    lab.kube.install(crd)
    lab.delete_afterwards(CRD, crd["metadata"]["name"])
    return kind


def assert_survives_an_added_item(lab, schema, rules, added, strategy):
    kind = kind_with(lab, schema)
    parent, child = start(lab, kind("d", spec={"rules": rules}), strategy)

    def is_later():  # managedFields count in whole seconds
        created = lab.kube.create(CONFIG_MAP(lab.unique_name()))["metadata"]["creationTimestamp"]
        return created > child["metadata"]["creationTimestamp"]

    eventually(is_later)
    edited = lab.kube.patch(kind, "d", [{"op": "add", "path": "/spec/rules/-", "value": added}])
    assert_survives_the_edit(lab, parent, child, edited)


@under_each_strategy
@pytest.mark.parametrize("added", [{"id": "b"}, {"id": "b", "name": "two"}], ids=["nameless", "named"])
def test_somebody_adds_an_item_beside_named_ones(lab, strategy, added):
    assert_survives_an_added_item(lab, keyed(["id"], id=TEXT, name=TEXT), [{"id": "a", "name": "one"}], added, strategy)


@pytest.mark.parametrize("default", ["TCP", "HTTP"])
def test_somebody_adds_an_item_beside_one_whose_inner_list_has_a_defaulted_key(lab, default):
    ports = keyed(["port", "protocol"], port=NUMBER, protocol=TEXT | {"default": default})
    rules = [{"id": "a", "ports": [{"port": 80}]}]
    assert_survives_an_added_item(lab, keyed(["id"], id=TEXT, ports=ports), rules, {"id": "b"}, "dynamic-apply")
