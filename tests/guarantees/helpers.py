"""What the tests of wrong deletions and leaks share."""

import hashlib
import json
from base64 import b64encode
from contextlib import contextmanager

import pytest
import trustme

from tests.hooks.test_credentials import pem, serving
from tests.support.groups import is_terminating
from tests.support.kinds import CONFIG_MAP, CRD, SECRET, Kind, owner_reference, uid
from tests.support.kube import ApiError
from tests.support.waiting import eventually

CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
NOT_INSTALLED = Kind("lab.test/v1", "Missing", "missings")
WEBHOOKS = Kind(
    "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", namespaced=False
)
POLICY = Kind(WEBHOOKS.api_version, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", namespaced=False)
POLICY_BINDING = Kind(
    WEBHOOKS.api_version, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", namespaced=False
)
RETAIN = {"hookbroker.io/deletion-policy": "Retain"}
under_each_strategy = pytest.mark.parametrize("strategy", ["dynamic-apply", "server-side-apply"])
ANYWHERE = [CONFIG_MAP.rule("InPlace", scope="Cluster")]


def is_create(exchange):
    return exchange.method == "POST" and exchange.concerns(CONFIG_MAP)


def spec_as_answer(call):
    return call.spec


def assert_survives(kube, obj):
    """It is still the same object, and is not being deleted. Returns it as it is now."""
    name = obj["metadata"]["name"]
    now = kube.find(kube.kind_of(obj), name, namespace=obj["metadata"].get("namespace"))
    assert now and not is_terminating(now), f"{obj['kind']} {name} was deleted"
    assert uid(now) == uid(obj), f"{obj['kind']} {name} was replaced"
    return now


def let_broker_work(lab):
    """For when no hook call can show that a sync has ended: takes a new controller and parent through some syncs."""
    lab.composite().parent(lab.unique_name()).sync_again()


def let_collector_work(lab):
    """Returns once the garbage collector has dealt with a later deletion."""
    owner = lab.kube.create(SECRET(lab.unique_name()))
    lab.kube.create(SECRET("collected", ownerReferences=[owner_reference(owner)]))
    lab.kube.delete(SECRET, owner["metadata"]["name"])
    lab.kube.wait_gone(SECRET, "collected")
    let_broker_work(lab)


def reconfigure(controller, **spec):
    controller.edit(**spec)
    controller.wait_ready()


def declare_parent_kind(controller, kind):
    reconfigure(controller, parentResource=kind.rule(labelSelector={"matchLabels": controller.parent_labels}))


@contextmanager
def no_broker(lab):
    lab.broker.kill()
    yield
    lab.broker.start()


def wait_until_orphaned(parent):
    parent.wait_for(lambda obj: "orphan" not in obj["metadata"]["finalizers"])


def orphan_while_no_broker_runs(lab, parent):
    with no_broker(lab):
        parent.delete("Orphan")
        wait_until_orphaned(parent)
    parent.wait_gone()


def cleanup_finalizer(controller):
    return "hookbroker.io/" + hashlib.sha256(f"{controller.kind.kind}/{controller.name}".encode()).hexdigest()[:12]


def warnings_about(parent, word):
    return [event for event in parent.events() if event["type"] == "Warning" and word in event["message"].lower()]


def new_kind(lab, version="v1"):
    """A kind in an API group of this test's own, so that the test may change or delete its CRD."""
    return Kind(f"{lab.name}.test/{version}", "Gizmo", "gizmos")


def install(lab, kind):
    """Install a kind, also as `v1`, and return the name of its CRD."""
    crd = kind.crd()
    versions = crd["spec"]["versions"]
    if versions[0]["name"] != "v1":
        versions[:] = [versions[0] | {"storage": False}, versions[0] | {"name": "v1"}]
    lab.kube.install(crd)
    lab.delete_afterwards(CRD, crd["metadata"]["name"])
    return crd["metadata"]["name"]


def stop_serving_first_version(kube, crd_name):
    kube.patch(CRD, crd_name, [{"op": "replace", "path": "/spec/versions/0/served", "value": False}])


def wait_until_broker_misses(lab, kind):
    lab.composite(children=[kind.rule()]).wait_not_ready(kind.resource)


def allow(call, *json_patch):
    """An admission webhook's answer."""
    patch = {"patchType": "JSONPatch", "patch": b64encode(json.dumps(json_patch).encode()).decode()}
    return _review(call, allowed=True, **patch if json_patch else {})


def is_delete(exchange):
    return exchange.method == "DELETE" and exchange.concerns(CONFIG_MAP)


def patches_target(exchange):
    return exchange.method == "PATCH" and exchange.path.endswith("/target")


def patching(*json_patch):
    return lambda call: allow(call, *json_patch)


def deny(call):
    return _review(call, allowed=False, status={"code": 403, "message": "creating is closed"})


def _review(call, **response):
    response["uid"] = call["request"]["uid"]
    return {"apiVersion": call["apiVersion"], "kind": call["kind"], "response": response}


def admit_creates(lab, kube, sample, answer, *, updates_too=False):
    """Have a webhook judge new objects of the sample's kind in the client's namespace. Returns its `Hook`."""
    ca, kind = trustme.CA(), kube.kind_of(sample)
    hook, operations = lab.hook(answer, tls=serving(ca)), ["CREATE", "UPDATE"] if updates_too else ["CREATE"]
    webhook = {
        "name": "admission.lab.test",
        "clientConfig": {"url": hook.url, "caBundle": b64encode(pem(ca).encode()).decode()},
        "rules": [{"operations": operations, "apiGroups": ["*"], "apiVersions": ["*"], "resources": [kind.resource]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": kube.namespace}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
    }
    lab.create(WEBHOOKS(lab.unique_name(), webhooks=[webhook]))
    eventually(lambda: kube.request("POST", kube.path(kind), sample, dryRun="All") and hook.calls, "the webhook")
    return hook


def deny_updates(lab, sample):
    """Have a policy refuse updates of the sample's kind in the test's namespace, with 422. Returns its binding."""
    lab.needs_kubernetes(30, "ValidatingAdmissionPolicy")
    kube, name, kind = lab.kube, lab.unique_name(), lab.kube.kind_of(sample)
    rule = {"operations": ["UPDATE"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": [kind.resource]}
    here = {"matchLabels": {"kubernetes.io/metadata.name": kube.namespace}}
    constraints = {"resourceRules": [rule], "namespaceSelector": here}
    lab.create(POLICY(name, spec={"matchConstraints": constraints, "validations": [{"expression": "false"}]}))
    binding = lab.create(POLICY_BINDING(name, spec={"policyName": name, "validationActions": ["Deny"]}))

    def is_refused():
        path, patch = kube.path(kind, sample["metadata"]["name"]), {"metadata": {"labels": {"probe": "1"}}}
        try:
            kube.request("PATCH", path, patch, content_type="application/merge-patch+json", dryRun="All")
        except ApiError as error:
            return error.status == 422
        return False

    eventually(is_refused, "the policy")
    return binding
