"""An apply that gives up fields removes those, and nothing of anybody else's."""

from base64 import b64encode
from itertools import count

import pytest

from tests.guarantees.helpers import admit_creates, allow, new_kind, patches_target, reconfigure, spec_as_answer
from tests.support.kinds import (
    CONFIG_MAP,
    CRD,
    DEPLOYMENT,
    LAST_APPLIED,
    NO_SUBRESOURCE,
    SECRET,
    WIDGET,
    version,
    workload_spec,
)
from tests.support.quiet import wait_seen, witness
from tests.support.waiting import eventually

PASSWORD = {"password": b64encode(b"hunter2").decode()}


def give_up(lab, kind, name, patch, how, is_applied):
    """Returns the target once the patch has been applied, and then withdrawn or cut down to a label."""
    labels = {"patched": "yes"}
    controller = lab.composite(spec_as_answer, patchResources=[kind.rule()])
    parent = controller.parent(patches=[kind(name, labels=labels, **patch)])
    lab.kube.wait_for(kind, name, is_applied)
    parent.edit(patches=[kind(name, labels=labels)] if how == "narrowed" else [])
    return lab.kube.wait_for(kind, name, lambda obj: not is_applied(obj))


@pytest.mark.parametrize("how", ["withdrawn", "narrowed"])
def test_a_patch_leaves_the_values_that_were_applied_as_string_data(lab, kube, how):
    kube.apply(SECRET("db", stringData={"password": "hunter2"}))
    left = give_up(lab, SECRET, "db", {"stringData": {"url": "db"}}, how, lambda obj: "url" in obj.get("data", {}))
    assert left.get("data") == PASSWORD


def test_an_applied_child_keeps_the_values_that_others_applied_as_string_data(lab, kube):
    controller = lab.composite(children=[SECRET.rule("InPlace")], applyStrategy="server-side-apply")
    parent = controller.parent(children=[SECRET("db", stringData={"url": "db"})])
    kube.wait_for(SECRET, "db")
    kube.apply(SECRET("db", stringData={"password": "hunter2"}))
    parent.edit(children=[SECRET("db")])
    assert kube.wait_for(SECRET, "db", lambda obj: "url" not in obj.get("data", {})).get("data") == PASSWORD


@pytest.mark.parametrize("how", ["withdrawn", "narrowed"])
def test_a_patched_service_account_goes_under_both_of_its_names(lab, kube, how):
    kube.create(DEPLOYMENT("app", spec=workload_spec()))
    patch = {"spec": {"template": {"spec": {"serviceAccountName": "admin"}}}}
    left = give_up(
        lab, DEPLOYMENT, "app", patch, how, lambda obj: "serviceAccountName" in obj["spec"]["template"]["spec"]
    )
    assert "serviceAccount" not in left["spec"]["template"]["spec"]


def test_a_secret_keeps_its_values_under_a_patch_with_empty_data(lab, kube):
    kube.apply(SECRET("db", stringData={"password": "hunter2"}))
    left = give_up(lab, SECRET, "db", {"data": {}}, "withdrawn", lambda obj: obj["metadata"].get("labels"))
    assert left.get("data") == PASSWORD


@pytest.mark.parametrize("field", ["spec", "status"])
def test_a_withdrawal_leaves_anothers_key_in_a_map_that_the_patch_created(lab, kube, field):
    kube.create(WIDGET("w", spec={"size": 1}))
    controller = lab.composite(spec_as_answer, patchResources=[WIDGET.rule()])
    parent = controller.parent(patches=[WIDGET("w", **{field: {"values": {"ours": 1}}})])
    kube.wait_for(WIDGET, "w", lambda obj: obj[field]["values"])
    kube.patch(WIDGET, "w", {field: {"values": {"theirs": 1}}}, subresource="status" if field == "status" else None)
    parent.sync_again()
    parent.delete()
    parent.wait_gone()
    assert kube.get(WIDGET, "w").get(field, {}).get("values") == {"theirs": 1}


def test_an_applied_child_keeps_anothers_key_in_a_map_that_the_hook_drops(lab, kube):
    controller = lab.composite(children=[WIDGET.rule("InPlace")], applyStrategy="server-side-apply")
    parent = controller.parent(children=[WIDGET("w", spec={"size": 1, "values": {"ours": 1}})])
    kube.wait_for(WIDGET, "w")
    kube.patch(WIDGET, "w", {"spec": {"values": {"theirs": 1}}})
    parent.edit(children=[WIDGET("w", spec={"size": 2})])
    assert kube.wait_for(WIDGET, "w", lambda obj: obj["spec"]["size"] == 2)["spec"].get("values") == {"theirs": 1}


@pytest.fixture
def kind(lab):
    """One with a schema. Its `spec.sealed` cannot be removed."""

    def struct(**properties):
        return {"type": "object", "properties": properties}

    kind, text = new_kind(lab), {"type": "string"}
    pool = struct(name=text, config={"type": "object", "x-kubernetes-preserve-unknown-fields": True})
    keyed = {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
    spec = struct(
        note=text,
        sealed=text,
        tags={"type": "object", "additionalProperties": text},
        users={"type": "array", "items": text, "x-kubernetes-list-type": "set"},
        pools=keyed | {"items": pool | {"required": ["name"]}},
    )
    spec["x-kubernetes-validations"] = [{"rule": "!has(oldSelf.sealed) || has(self.sealed)"}]
    crd = kind.crd(schema=struct(spec=spec, status=struct(phase=text, note=text)))
    lab.kube.install(crd)
    lab.delete_afterwards(CRD, crd["metadata"]["name"])
    return kind


@pytest.mark.parametrize("holder", ["its creator", "another patch"])
def test_a_withdrawal_leaves_anothers_key_in_a_map_inside_their_list_item(lab, kube, kind, holder):
    theirs = kind("t", spec={"pools": [{"name": "a", "config": {"size": 1}}]})
    kube.create(theirs if holder == "its creator" else kind("t", spec={"note": "1"}))
    if holder == "another patch":
        lab.composite(spec_as_answer, patchResources=[kind.rule()]).parent("first", patches=[theirs])
        kube.wait_for(kind, "t", lambda obj: obj["spec"]["pools"])
    patch = kind("t", spec={"pools": [{"name": "a", "config": {"values": {"ours": 1}}}]})
    parent = lab.composite(spec_as_answer, patchResources=[kind.rule()]).parent(patches=[patch])
    kube.wait_for(kind, "t", lambda obj: obj["spec"]["pools"][0]["config"]["values"])
    wait_seen(lab, kube.patch(kind, "t", [{"op": "add", "path": "/spec/pools/0/config/values/theirs", "value": 1}]))
    parent.sync_again()
    parent.delete()
    parent.wait_gone()
    assert kube.get(kind, "t")["spec"]["pools"][0]["config"] == {"size": 1, "values": {"theirs": 1}}


def test_a_patch_that_cannot_leave_an_empty_spec_loses_its_status(lab, kube, kind):
    kube.create(kind("t", spec={}))
    kube.patch(kind, "t", {"status": {"phase": "Up"}}, subresource="status")
    patch = kind("t", spec={"sealed": "yes"}, status={"note": "ours"})
    parent = lab.composite(spec_as_answer, patchResources=[kind.rule()]).parent(patches=[patch])
    kube.wait_for(kind, "t", lambda obj: obj["spec"]["sealed"])
    parent.delete()
    parent.wait_gone()
    assert kube.get(kind, "t")["status"] == {"phase": "Up"}


@pytest.mark.parametrize("role", ["patches", "children"])
def test_a_map_that_the_hook_empties_loses_its_members(lab, kube, kind, role):
    if role == "patches":
        kube.create(kind("t", spec={"users": ["theirs"]}))
    rules = {"patchResources": [kind.rule()]} if role == "patches" else {"children": [kind.rule("InPlace")]}
    controller = lab.composite(spec_as_answer, applyStrategy="server-side-apply", **rules)
    parent = controller.parent(**{role: [kind("t", spec={"note": "1", "tags": {"ours": "1"}})]})
    kube.wait_for(kind, "t", lambda obj: obj["spec"]["tags"])
    parent.edit(**{role: [kind("t", spec={"note": "2", "tags": {}})]})
    kube.wait_for(kind, "t", lambda obj: (obj["spec"]["note"], obj["spec"]["tags"]) == ("2", {}))
    parent.settle()


@pytest.mark.parametrize(
    ("before", "after"),
    [({"tags": {"ours": "1"}}, {"tags": {}}), ({"note": "1", "tags": {}}, {"note": "2", "tags": {}})],
    ids=["emptied", "always empty"],
)
def test_an_applied_child_with_an_empty_map_keeps_what_admission_added(lab, kube, kind, before, after):
    added = [{"op": "add", "path": path, "value": "1"} for path in ("/spec/sealed", "/spec/tags/injected")]
    admit_creates(lab, kube, kind("sample", spec={"tags": {}}), lambda call: allow(call, *added))
    controller = lab.composite(children=[kind.rule("InPlace")], applyStrategy="server-side-apply")
    parent = controller.parent(children=[kind("t", spec=before)])
    kube.wait_for(kind, "t")
    parent.edit(children=[kind("t", spec=after)])
    parent.settle()
    assert kube.get(kind, "t")["spec"] == after | {"sealed": "1", "tags": {"injected": "1"}}


def test_a_patch_goes_from_a_map_whose_other_key_admission_has_removed(lab, kube, kind):
    emptying = {"op": "replace", "path": "/spec/tags", "value": {}}
    admit_creates(lab, kube, kind("sample", spec={"tags": {}}), lambda call: allow(call, emptying))
    kube.create(kind("t", spec={"tags": {"forbidden": "1"}}))
    patch = kind("t", spec={"tags": {"ours": "1"}})
    parent = lab.composite(spec_as_answer, patchResources=[kind.rule()]).parent(patches=[patch])
    kube.wait_for(kind, "t", lambda obj: obj["spec"]["tags"])
    parent.delete()
    parent.wait_gone()
    assert kube.get(kind, "t")["spec"] == {"tags": {}}


def test_a_patch_can_empty_the_only_list_of_an_empty_spec(lab, kube, kind):
    kube.create(kind("t", spec={}))
    controller = lab.composite(spec_as_answer, patchResources=[kind.rule()])
    parent = controller.parent(patches=[kind("t", spec={"users": ["ours"]})])
    kube.wait_for(kind, "t", lambda obj: obj["spec"]["users"])
    parent.edit(patches=[kind("t", spec={"users": []})])
    kube.wait_for(kind, "t", lambda obj: not obj["spec"].get("users"))


def test_patches_go_from_collections_that_were_created_empty(lab, kube, kind):
    before = {"spec": {}, "map": {"tags": {}}, "set": {"users": []}}
    added = {"spec": {"note": "ours"}, "map": {"tags": {"ours": "1"}}, "set": {"users": ["ours"]}}
    for name, spec in before.items():
        kube.create(kind(name, spec=spec))
    patches = [kind(name, spec=spec) for name, spec in added.items()]
    parent = lab.composite(spec_as_answer, patchResources=[kind.rule()]).parent(patches=patches)
    eventually(lambda: {name: kube.get(kind, name)["spec"] for name in before} == added)
    parent.delete()
    parent.wait_gone()
    assert {name: kube.get(kind, name)["spec"] for name in before} == before


def test_anothers_key_stays_in_a_map_that_is_dropped_with_the_switch_to_server_side_apply(lab, kube):
    controller = lab.composite()
    parent = controller.parent(children=[CONFIG_MAP("a", data={"ours": "1"})])
    parent.settle()
    kube.patch(CONFIG_MAP, "a", {"data": {"theirs": "1"}})

    controller.edit(applyStrategy="server-side-apply", hooks={"sync": lab.hook({"children": [CONFIG_MAP("a")]}).spec()})

    child = kube.wait_for(CONFIG_MAP, "a", lambda obj: "ours" not in obj.get("data", {}))
    assert child["data"] == {"theirs": "1"}
    assert LAST_APPLIED not in child["metadata"]["annotations"]


def test_a_hand_over_whose_apply_is_refused_keeps_the_record_and_changes_the_child_only_once(lab, kube):
    controller = lab.composite()
    parent = controller.parent(children=[CONFIG_MAP("a", data={"k": "1"}, immutable=True)])
    parent.settle()
    parent.edit(children=[CONFIG_MAP("a", data={"k": "2"}, immutable=True)])
    reconfigure(controller, applyStrategy="server-side-apply")
    child = kube.wait_for(CONFIG_MAP, "a", lambda obj: obj["metadata"]["managedFields"][0]["operation"] == "Apply")

    parent.sync_again()
    parent.sync_again()

    assert version(kube.get(CONFIG_MAP, "a")) == version(child)
    assert LAST_APPLIED in child["metadata"]["annotations"]


def test_a_map_is_emptied_with_the_switch_to_server_side_apply(lab, kube, kind):
    controller = lab.composite(children=[kind.rule("InPlace")])
    controller.parent(children=[kind("t", spec={"note": "1", "tags": {"ours": "1"}})]).settle()
    later = lab.hook({"children": [kind("t", spec={"note": "2", "tags": {}})]})

    controller.edit(applyStrategy="server-side-apply", hooks={"sync": later.spec()})

    assert not kube.wait_for(kind, "t", lambda obj: obj["spec"]["note"] == "2")["spec"].get("tags")


def is_patched(obj):
    return any(entry["manager"].startswith("hookbroker.io/") for entry in obj["metadata"].get("managedFields", []))


@pytest.mark.parametrize("how", ["withdrawn", "narrowed"])
@pytest.mark.parametrize(("field", "during"), [("spec", "the call"), ("spec", "the write"), ("status", "the write")])
def test_a_map_that_is_given_up_keeps_a_key_that_somebody_has_just_added(lab, kube, proxy, field, during, how):
    kind = NO_SUBRESOURCE
    remaining = [kind("target", labels={"ours": "1"})] if how == "narrowed" else []
    kube.create(kind("target", spec={"size": 1}))
    controller = lab.composite(spec_as_answer, patchResources=[kind.rule()])
    parent = controller.parent(patches=[kind("target", labels={"ours": "1"}, **{field: {"map": {"ours": "1"}}})])
    kube.wait_for(kind, "target", is_patched)
    parent.settle()

    before = len(proxy.exchanges)
    with controller.sync.held() if during == "the call" else proxy.holding(patches_target):
        parent.edit(patches=remaining)
        parent.wait_call(lambda call: call.spec["patches"] == remaining)
        if during == "the write":
            proxy.wait_for(patches_target, after=before)
        kube.patch(kind, "target", {field: {"map": {"theirs": "1"}}})

    target = kube.wait_for(kind, "target", lambda obj: "ours" not in obj.get(field, {}).get("map", {}))
    assert target[field]["map"] == {"theirs": "1"}


def test_unheld_values_stay_when_the_other_holder_of_a_key_lets_go_during_the_withdrawal(lab, kube, proxy):
    shared = {"url": b64encode(b"db").decode()}
    kube.apply(SECRET("target", stringData={"password": "hunter2"}, data=shared))
    parent = lab.composite(spec_as_answer, patchResources=[SECRET.rule()]).parent(
        patches=[SECRET("target", data=shared)]
    )
    kube.wait_for(SECRET, "target", is_patched)
    parent.settle()

    before = len(proxy.exchanges)
    with proxy.holding(patches_target):
        parent.delete()
        proxy.wait_for(patches_target, after=before)
        kube.apply(SECRET("target", stringData={"password": "hunter2"}))

    parent.wait_gone()
    assert kube.get(SECRET, "target")["data"] == PASSWORD


@pytest.mark.parametrize(
    ("fields", "busy"), [({"finalizers": ["lab.test/ours"]}, "spec"), ({"status": {"ours": 1}}, "status")]
)
def test_a_patch_is_withdrawn_from_a_target_that_changes_during_every_call(lab, kube, fields, busy):
    def answer(call):
        if not call.spec["patches"]:
            wait_until_seen(kube.patch(WIDGET, "target", {busy: {"beat": next(beats)}}, subresource=subresource))
        return call.spec

    beats, subresource = count(), "status" if busy == "status" else None
    kube.create(WIDGET("target", spec={"size": 1}))
    wait_until_seen = witness(lab, WIDGET)
    parent = lab.composite(answer, patchResources=[WIDGET.rule()]).parent(patches=[WIDGET("target", **fields)])
    kube.wait_for(WIDGET, "target", is_patched)

    parent.edit(patches=[])

    kube.wait_for(WIDGET, "target", lambda obj: not is_patched(obj))
