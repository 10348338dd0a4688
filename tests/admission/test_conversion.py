"""The convert hook, and what works while no broker runs."""

import pytest

from broker.model import names
from tests.admission.support import ALLOW, admission_flags, is_ready, manifest, send, wait_intercepted, with_hooks
from tests.support.kinds import CONFIG_MAP, CRD, PARENT, Kind
from tests.support.kube import ApiError
from tests.support.process import free_address
from tests.support.waiting import eventually


def two_versions(lab):
    """A kind whose v1 says `count` and is stored, and whose v2 says `size`."""
    old, new = (Kind(f"{lab.name}.lab.test/{version}", "Pool", "pools") for version in ("v1", "v2"))
    crd = old.crd()
    crd["spec"]["versions"].append(crd["spec"]["versions"][0] | {"name": "v2", "storage": False})
    lab.kube.install(crd)
    lab.delete_afterwards(CRD, crd["metadata"]["name"])
    return old, new, crd["metadata"]["name"]


def rename(call):
    (value,) = call.spec.values()
    field = "size" if call["desiredAPIVersion"].endswith("v2") else "count"
    return {"object": call["object"] | {"apiVersion": call["desiredAPIVersion"], "spec": {field: value}}}


def show_spec(call):
    children = [CONFIG_MAP(call.parent["metadata"]["name"], data={key: str(call.spec[key]) for key in call.spec})]
    return {"children": children, "status": {"seen": True}}


def test_parents_of_the_old_version_converge_from_a_cold_start(lab, kube):
    old, new, crd = two_versions(lab)
    probes, name = free_address(), lab.unique_name()
    labels = {"lab.test/controller": name}
    kube.create(old("early", labels=labels, finalizers=["lab.test/hold"], spec={"count": 1}))
    broker = lab.own_broker(*admission_flags(f"{lab.name}/certificates"), f"--health-probe-bind-address={probes}")
    controller = with_hooks(lab, lab.composite, show_spec, name=name, parent=new, convert=rename)

    assert kube.wait_for(CONFIG_MAP, "early")["data"] == {"size": "1"}
    assert all("size" in call.spec for call in controller.sync.calls)
    kube.wait_for(old, "early", lambda pool: pool["status"]["seen"] and pool["spec"] == {"count": 1})

    broker.kill()
    kube.create(old("late", labels=labels, spec={"count": 2}))
    kube.delete(old, "early")
    kube.patch(old, "early", {"metadata": {"finalizers": None}})
    assert not kube.find(old, "early")
    with controller.hooks["convert"].held():  # so no list of parents can end
        broker.start()
        eventually(lambda: is_ready(probes), "readiness")
    assert kube.wait_for(CONFIG_MAP, "late")["data"] == {"size": "2"}

    controller.hooks["convert"].answer = lambda call: {"object": rename(call)["object"] | {"metadata": {"uid": "1"}}}
    with pytest.raises(ApiError, match=r"convert hook: it may not change metadata\.uid"):
        kube.get(new, "late")
    controller.hooks["convert"].answer = rename

    theirs = {"url": "https://127.0.0.1:1/convert"}
    ours = kube.get(CRD, crd)["spec"]["conversion"]
    kube.patch(CRD, crd, {"spec": {"conversion": {"webhook": {"clientConfig": theirs}}}})
    controller.wait_not_ready("not this controller's")
    assert kube.get(CRD, crd)["spec"]["conversion"]["webhook"]["clientConfig"]["url"] == theirs["url"]
    kube.patch(CRD, crd, {"spec": {"conversion": ours}})
    controller.delete()
    controller.wait_gone()
    assert kube.get(CRD, crd)["spec"]["conversion"] == ours
    kube.patch(CRD, crd, {"spec": {"conversion": None}})


def test_a_conversion_that_sets_its_own_annotations_keeps_the_brokers(lab, kube, admitting):
    def convert(call):
        obj = rename(call)["object"]
        return {"object": obj | {"metadata": obj["metadata"] | {"annotations": {"converted": "yes"}}}}

    (old, new, crd), other = two_versions(lab), lab.namespace()
    answer, rule = {"children": [CONFIG_MAP("far", namespace=other)]}, CONFIG_MAP.rule("InPlace", scope="Cluster")
    controller = with_hooks(lab, lab.composite, answer, parent=new, convert=convert, children=[rule])
    lab.cleanup.callback(kube.patch, CRD, crd, {"spec": {"conversion": None}})
    controller.wait_ready()
    parent = controller.parent(size=1)
    kube.wait_for(CONFIG_MAP, "far", namespace=other)

    parent.annotate({names.PAUSED: "true"})
    metadata = kube.get(old, "parent")["metadata"]
    assert metadata["annotations"].keys() == {"converted", names.PAUSED, *metadata["finalizers"]}
    parent.annotate({names.PAUSED: None})
    parent.delete()
    kube.wait_gone(old, "parent")
    assert not kube.find(CONFIG_MAP, "far", namespace=other)


def test_with_no_broker_only_edits_of_a_parent_are_refused(lab, kube):
    broker = lab.own_broker(*admission_flags(f"{lab.name}/certificates"))
    options = {"finalize": {"finalized": True}, "admission": {"dryRunSync": True}}
    controller = with_hooks(lab, lab.composite, mutate={}, validate=ALLOW, **options)
    for role in ("mutate", "validate"):
        wait_intercepted(lab, controller, role)
    parent = controller.parent()
    parent.wait_for(lambda obj: obj["metadata"]["finalizers"] and obj["status"])
    broker.kill()

    succeeded, said = send(lab, manifest(controller, size=2))
    assert not succeeded
    assert controller.name in said
    assert "/dry-run/" not in said
    with pytest.raises(ApiError):
        parent.label({"more": "labels"})

    parent.patch({"status": {"by": "hand"}}, subresource="status")
    parent.annotate({"hookbroker.io/paused": "true"})
    parent.patch({"metadata": {"finalizers": ["lab.test/hold"]}})
    parent.delete("Foreground")
    parent.wait_for(lambda obj: obj["metadata"]["finalizers"] == ["lab.test/hold"])
    parent.patch({"metadata": {"finalizers": None}})
    assert not kube.find(PARENT, "parent")
