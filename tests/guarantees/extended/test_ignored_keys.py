"""`ignoreFields` in a map costs nobody a key, and keeps none that should go."""

import json
from base64 import b64encode

import pytest

from tests.guarantees.helpers import (
    admit_creates,
    allow,
    assert_survives,
    reconfigure,
    spec_as_answer,
    under_each_strategy,
)
from tests.support.kinds import (
    CONFIG_MAP,
    DEPLOYMENT,
    LAST_APPLIED,
    POD,
    SECRET,
    SERVICE,
    WIDGET,
    pod_spec,
    workload_spec,
)
from tests.support.quiet import wait_seen


def is_labelled(obj):
    return "new" in obj["metadata"]["labels"]


@under_each_strategy
def test_an_update_keeps_an_ignored_key_of_a_map_that_counts_as_one_field(lab, kube, strategy):
    spec = {"selector": {"app": "a", "color": "blue"}, "ports": [{"port": 80}]}
    rule = SERVICE.rule("InPlace", ignoreFields=["spec.selector.color"])
    parent = lab.composite(children=[rule], applyStrategy=strategy).parent(children=[SERVICE("app", spec=spec)])
    kube.wait_for(SERVICE, "app")
    wait_seen(lab, kube.patch(SERVICE, "app", {"spec": {"selector": {"color": "green"}}}))

    parent.edit(children=[SERVICE("app", labels={"new": "1"}, spec=spec)])

    assert kube.wait_for(SERVICE, "app", is_labelled)["spec"]["selector"] == {"app": "a", "color": "green"}


@under_each_strategy
def test_a_patch_goes_from_an_ignored_map_of_a_child_that_was_updated_meanwhile(lab, kube, strategy):
    controller = lab.composite(children=[CONFIG_MAP.rule("InPlace", ignoreFields=["data"])], applyStrategy=strategy)
    parent = controller.parent(children=[CONFIG_MAP("a", data={"seed": "1"})])
    patcher = lab.composite(spec_as_answer, children=[], patchResources=[CONFIG_MAP.rule()])
    tenant = patcher.parent("tenant", patches=[CONFIG_MAP("a", data={"tenant": "1"})])
    kube.wait_for(CONFIG_MAP, "a", lambda obj: obj["data"]["tenant"])
    parent.edit(children=[CONFIG_MAP("a", labels={"new": "1"}, data={"seed": "1"})])
    kube.wait_for(CONFIG_MAP, "a", is_labelled)

    tenant.delete()

    tenant.wait_gone()
    assert kube.get(CONFIG_MAP, "a")["data"] == {"seed": "1"}


@under_each_strategy
@pytest.mark.parametrize("data", [{"password": b64encode(b"first").decode()}, {}])
def test_anothers_key_stays_in_a_map_in_which_the_hook_now_sends_at_most_an_ignored_key(lab, kube, strategy, data):
    controller = lab.composite(
        children=[SECRET.rule("InPlace", ignoreFields=["data.password"])], applyStrategy=strategy
    )
    parent = controller.parent(children=[SECRET("s", stringData={"password": "first", "url": "db"})])
    kube.wait_for(SECRET, "s")
    kube.patch(SECRET, "s", {"data": {"theirs": b64encode(b"key").decode()}})

    parent.edit(children=[SECRET("s", data=data)])

    assert set(kube.wait_for(SECRET, "s", lambda obj: "url" not in obj["data"])["data"]) == {"password", "theirs"}


@under_each_strategy
def test_a_null_for_a_map_leaves_its_ignored_key(lab, kube, strategy):
    controller = lab.composite(
        children=[CONFIG_MAP.rule("InPlace", ignoreFields=["data.seed"])], applyStrategy=strategy
    )
    parent = controller.parent(children=[CONFIG_MAP("a", data={"seed": "1", "url": "db"})])
    kube.wait_for(CONFIG_MAP, "a")

    controller.sync.answer = {"children": [CONFIG_MAP("a") | {"data": None}]}
    parent.poke()

    child = kube.wait_for(CONFIG_MAP, "a", lambda obj: "url" not in obj.get("data", {}))
    assert child.get("data") == {"seed": "1"}
    if strategy == "dynamic-apply":  # or the null would erase again
        assert json.loads(child["metadata"]["annotations"][LAST_APPLIED])["data"] is None
        reconfigure(controller, applyStrategy="server-side-apply")
    controller.sync.answer = {"children": [CONFIG_MAP("a", data={"url": "db"})]}
    parent.poke()
    kube.wait_for(CONFIG_MAP, "a", lambda obj: "url" in obj["data"])
    controller.sync.answer = {"children": [CONFIG_MAP("a", labels={"new": "1"})]}
    parent.poke()
    assert kube.wait_for(CONFIG_MAP, "a", is_labelled).get("data") == {"seed": "1"}


def app(labels=None, **pod):
    spec = workload_spec()
    spec["template"]["spec"] |= pod
    return DEPLOYMENT("app", labels=labels or {}, spec=spec)


def pod_of(deployment):
    return deployment["spec"]["template"]["spec"]


def test_a_patched_item_goes_from_an_ignored_list_of_an_applied_child(lab, kube):
    ours, theirs = ([{"name": name, "emptyDir": {}}] for name in ("ours", "theirs"))
    rule = DEPLOYMENT.rule("InPlace", ignoreFields=["spec.template.spec.volumes"])
    parent = lab.composite(children=[rule], applyStrategy="server-side-apply").parent(children=[app(volumes=ours)])
    patcher = lab.composite(spec_as_answer, children=[], patchResources=[DEPLOYMENT.rule()])
    tenant = patcher.parent("tenant", patches=[DEPLOYMENT("app", spec={"template": {"spec": {"volumes": theirs}}})])
    kube.wait_for(DEPLOYMENT, "app", lambda obj: len(pod_of(obj)["volumes"]) == 2)
    parent.edit(children=[app({"new": "1"}, volumes=ours)])
    kube.wait_for(DEPLOYMENT, "app", is_labelled)

    tenant.delete()

    tenant.wait_gone()
    assert pod_of(kube.get(DEPLOYMENT, "app"))["volumes"] == ours


def test_the_only_key_of_a_map_that_counts_as_one_field_stays_ignored_through_switches(lab, kube):
    rule = DEPLOYMENT.rule("InPlace", ignoreFields=["spec.template.spec.nodeSelector.zone"])
    controller = lab.composite(children=[rule], applyStrategy="server-side-apply")
    parent = controller.parent(children=[app(nodeSelector={"zone": "a"})])
    parent.settle()
    for strategy in ("dynamic-apply", "server-side-apply"):
        reconfigure(controller, applyStrategy=strategy)
        parent.settle()

    parent.edit(children=[app({"new": "1"}, nodeSelector={"zone": "a", "disk": "ssd"})])

    assert pod_of(kube.wait_for(DEPLOYMENT, "app", is_labelled))["nodeSelector"] == {"zone": "a", "disk": "ssd"}


@under_each_strategy
def test_a_pod_is_not_recreated_for_ignored_fields_that_admission_replaced_or_removed(lab, kube, strategy):
    spec = pod_spec(securityContext={"runAsUser": 1000}) | {"imagePullSecrets": [{"name": "placeholder"}]}
    changes = (
        {"op": "replace", "path": "/spec/imagePullSecrets/0/name", "value": "real"},
        {"op": "remove", "path": "/spec/containers/0/securityContext/runAsUser"},
    )
    admit_creates(lab, kube, POD("app", spec=spec), lambda call: allow(call, *changes))
    ignored = ["spec.imagePullSecrets", "spec.containers.securityContext.runAsUser"]
    controller = lab.composite(children=[POD.rule("InPlaceOrRecreate", ignoreFields=ignored)], applyStrategy=strategy)
    parent = controller.parent(children=[POD("app", labels={"old": "1"}, spec=spec)])
    child = kube.wait_for(POD, "app")

    parent.edit(children=[POD("app", labels={"new": "1"}, spec=spec)])

    kube.wait_for(POD, "app", is_labelled)
    assert_survives(kube, child)


@under_each_strategy
def test_ignored_values_stay_with_named_items_on_one_port_and_so_does_anothers_empty_map(lab, kube, strategy):
    old, new = ({"name": name, "port": 80, "weight": 50} for name in ("old", "new"))
    rule = WIDGET.rule("InPlace", ignoreFields=["spec.backends.weight", "spec.tls.secret"])
    controller = lab.composite(children=[rule], applyStrategy=strategy)
    parent = controller.parent(children=[WIDGET("app", spec={"backends": [old, new]})])
    kube.wait_for(WIDGET, "app")
    edited = {"backends": [old | {"weight": 0}, new | {"weight": 100}], "tls": {}}
    wait_seen(lab, kube.patch(WIDGET, "app", {"spec": edited}))

    parent.edit(children=[WIDGET("app", labels={"new": "1"}, spec={"backends": [new]})])

    assert kube.wait_for(WIDGET, "app", is_labelled)["spec"] == {"backends": [new | {"weight": 100}], "tls": {}}


@under_each_strategy
def test_an_ignored_field_goes_when_the_hook_chooses_one_that_excludes_it(lab, kube, strategy):
    rule = DEPLOYMENT.rule("InPlace", ignoreFields=["spec.template.spec.volumes.emptyDir.sizeLimit"])
    controller = lab.composite(children=[rule], applyStrategy=strategy)
    parent = controller.parent(children=[app(volumes=[{"name": "v", "emptyDir": {"sizeLimit": "1Gi"}}])])
    kube.wait_for(DEPLOYMENT, "app")
    volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]

    parent.edit(children=[app({"new": "1"}, volumes=volumes)])

    assert pod_of(kube.wait_for(DEPLOYMENT, "app", is_labelled))["volumes"] == volumes


def test_an_ignored_account_does_not_cost_others_their_items_in_an_applied_child(lab, kube):
    spread = [{"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"} for key in ("ours", "theirs")]
    pod = {"serviceAccountName": "a", "topologySpreadConstraints": spread[:1]}
    rule = DEPLOYMENT.rule("InPlace", ignoreFields=["spec.template.spec.serviceAccountName"])
    parent = lab.composite(children=[rule], applyStrategy="server-side-apply").parent(children=[app(**pod)])
    kube.wait_for(DEPLOYMENT, "app")
    addition = {"op": "add", "path": "/spec/template/spec/topologySpreadConstraints/-", "value": spread[1]}
    wait_seen(lab, kube.patch(DEPLOYMENT, "app", [addition]))

    parent.edit(children=[app({"new": "1"}, **pod)])

    assert pod_of(kube.wait_for(DEPLOYMENT, "app", is_labelled))["topologySpreadConstraints"] == spread


@under_each_strategy
def test_the_hooks_own_empty_map_goes_although_an_ignored_path_leads_through_it(lab, kube, strategy):
    rule = WIDGET.rule("InPlace", ignoreFields=["spec.storage.emptyDir.sizeLimit"])
    controller = lab.composite(children=[rule], applyStrategy="server-side-apply")
    parent = controller.parent(children=[WIDGET("app", spec={"storage": {"emptyDir": {}}})])
    kube.wait_for(WIDGET, "app")
    reconfigure(controller, applyStrategy=strategy)
    parent.settle()

    parent.edit(children=[WIDGET("app", labels={"new": "1"}, spec={"storage": {"claim": "c"}})])

    assert kube.wait_for(WIDGET, "app", is_labelled)["spec"] == {"storage": {"claim": "c"}}
