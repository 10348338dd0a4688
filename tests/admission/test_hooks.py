"""mutate and validate, through a real API server."""

import json
import socket
import ssl
from base64 import b64decode

import httpx
import pytest
from jsonschema import Draft202012Validator

from broker.model import names
from tests.admission.support import (
    ALLOW,
    MUTATING,
    VALIDATING,
    admission_flags,
    apply,
    configuration_name,
    manifest,
    send,
    wait_intercepted,
    with_hooks,
)
from tests.support.hook import Reply
from tests.support.kinds import COMPOSITE, CONFIG_MAP, PARENT, Kind, owners
from tests.support.process import ROOT
from tests.support.waiting import eventually


def default_size(call):
    return {"parent": call.parent | {"spec": {"size": 1} | call.spec}, "warnings": ["size was\ndefaulted"]}


def never_shrink(call):
    old = call["oldParent"]
    if old and call.spec["size"] < old["spec"]["size"]:
        return {"allowed": False, "message": "size cannot shrink", "warnings": ["think again"]}
    return ALLOW


def test_kubectl_shows_what_the_hooks_say_and_their_configurations_go_with_them(lab, kube, admitting):
    controller = with_hooks(lab, lab.composite, mutate=default_size, validate=never_shrink)
    for role in ("mutate", "validate"):
        wait_intercepted(lab, controller, role)

    assert apply(lab, manifest(controller)) == (True, "Warning: size was defaulted\n")
    assert kube.get(PARENT, "parent")["spec"] == {"size": 1}
    created = controller.hooks["validate"].calls[-1]
    assert (created["operation"], created["oldParent"], created["dryRun"]) == ("CREATE", None, False)
    assert "system:masters" in created["user"]["groups"]
    Draft202012Validator(json.loads((ROOT / "schemas/CompositeAdmissionRequest.json").read_text())).validate(created)

    succeeded, said = apply(lab, manifest(controller, size=0))
    assert not succeeded
    assert "Warning: think again" in said
    assert "denied the request: size cannot shrink" in said
    assert send(lab, PARENT("of-another-controller", spec={})) == (True, "")

    name = configuration_name(controller)
    assert owners(kube.get(MUTATING, name)) == [controller.uid]
    kube.delete(VALIDATING, name)
    kube.wait_for(VALIDATING, name)
    controller.edit(hooks={"mutate": None})
    kube.wait_gone(MUTATING, name)
    assert kube.find(VALIDATING, name)
    controller.delete()
    kube.wait_gone(VALIDATING, name)


@pytest.mark.parametrize("policy", ["Fail", "Ignore"])
def test_a_hook_that_fails_is_named_with_the_cause(lab, admitting, policy):
    controller = with_hooks(lab, lab.composite, mutate={}, validate=ALLOW, admission={"failurePolicy": policy})
    for role in ("mutate", "validate"):
        wait_intercepted(lab, controller, role)
    mutate, validate = controller.hooks["mutate"], controller.hooks["validate"]

    def expect(*words):
        succeeded, said = send(lab, manifest(controller), dry_run=True)
        assert succeeded == (policy == "Ignore")
        assert all(word in said for word in (controller.name, *words)), said

    for answer, cause in ((Reply(status=500), "HTTP 500"), (Reply(b"<html>"), "not valid JSON"), ({}, "allowed")):
        validate.answer = answer
        expect("validate hook", cause)
    validate.answer = ALLOW
    controller.edit(hooks={"validate": validate.spec(timeout="300ms")})
    controller.wait_ready()
    with validate.held():
        expect("validate hook", "timeout of 0.3s")
    controller.edit(hooks={"validate": validate.spec(timeout="10s")})
    controller.wait_ready()
    mutate.answer = lambda call: {"parent": call.parent | {"metadata": {"name": "other"}}}
    expect("mutate hook", "may not change metadata.name")
    mutate.stop()
    expect("mutate hook", "refused")


def test_a_decorator_checks_only_what_it_selects_and_never_the_brokers_own_writes(lab, kube, admitting):
    def refuse_labels(call):
        return {"allowed": "decorated" not in call["object"]["metadata"]["labels"], "message": "no such label"}

    controller = with_hooks(
        lab,
        lab.decorator,
        {"labels": {"decorated": "yes"}},
        parent=CONFIG_MAP,
        attachments=[],
        parent_rule={"annotationSelector": {"matchAnnotations": {"checked": 'a "quoted" \\ ü'}}},
        mutate=lambda call: {"object": call["object"] | {"data": {"by": "hook"}}},
        validate=refuse_labels,
    )
    plain = CONFIG_MAP("plain", labels=controller.parent_labels)
    checked = CONFIG_MAP("checked", labels=controller.parent_labels, annotations={"checked": 'a "quoted" \\ ü'})
    for role in ("mutate", "validate"):
        wait_intercepted(lab, controller, role, checked)

    assert "data" not in kube.create(plain)
    assert kube.create(checked)["data"] == {"by": "hook"}
    kube.wait_for(CONFIG_MAP, "checked", lambda obj: obj["metadata"]["labels"]["decorated"])
    (call,) = controller.hooks["validate"].calls
    assert call["oldObject"] is None
    succeeded, said = send(lab, checked | {"data": {"by": "hook"}, "binaryData": {"more": ""}})
    assert not succeeded
    assert "no such label" in said


def test_whoever_else_reaches_the_port_gets_no_hook_called(lab, kube, admitting):
    controller = with_hooks(lab, lab.composite, validate=ALLOW, admission={"dryRunSync": True})
    wait_intercepted(lab, controller, "validate")
    webhooks = {
        each["failurePolicy"]: each for each in kube.get(VALIDATING, configuration_name(controller))["webhooks"]
    }
    url = webhooks["Fail"]["clientConfig"]["url"]  # the one that an error message may show
    trust = ssl.create_default_context(cadata=b64decode(webhooks["Fail"]["clientConfig"]["caBundle"]).decode())
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    request = {
        "uid": "1",
        "resource": {"group": "lab.test", "version": "v1", "resource": "parents"},
        "userInfo": {"username": "admin"},
        "object": PARENT("forged", namespace=lab.name, labels=controller.parent_labels),
    }

    with httpx.Client(verify=trust, trust_env=False) as client:
        for wrong in (url[:-1] + "x", url.replace("/validate/", "/dry-run/"), url.replace("/validate/", "/other/")):
            assert client.post(wrong, json={"request": request}).status_code == 404
        for body in (b"", b"\xff", b"[" * 100_000, b'{"request": {}}'):
            assert client.post(url, content=body).status_code == 400
        assert controller.hooks["validate"].calls == []
        assert client.post(url, json={"request": request}).json()["response"]["allowed"]
    assert [call for call in controller.sync.calls if call.parent["metadata"]["name"] == "forged"] == []

    address = httpx.URL(url)
    with trust.wrap_socket(socket.create_connection((address.host, address.port)), server_hostname=address.host) as raw:
        raw.sendall(f"POST {address.path} HTTP/1.1\r\nHost: a\r\nContent-Length: {8 * 2**20 + 1}\r\n\r\n".encode())
        assert raw.recv(100).startswith(b"HTTP/1.1 413")


def test_a_controller_that_cannot_be_served_says_why(lab, kube, request):
    with_hooks(lab, lab.composite, validate=ALLOW).wait_not_ready("hooks.validate", "--admission-address")

    request.getfixturevalue("admitting")
    lease = Kind("coordination.k8s.io/v1", "Lease", "leases")
    with_hooks(lab, lab.decorator, None, parent=lease, validate=ALLOW).wait_not_ready("which the broker needs")

    name = lab.unique_name()
    foreign = lab.create(VALIDATING(f"{name}.compositecontroller.hookbroker.io"))
    with_hooks(lab, lab.composite, name=name, validate=ALLOW).wait_not_ready("is not the broker's")
    assert kube.get(VALIDATING, foreign["metadata"]["name"]) == foreign


def test_a_controller_needs_no_sync_hook_and_an_edit_of_it_fails_no_request(lab, admitting):
    controller = with_hooks(lab, lab.composite, None, validate=ALLOW)
    wait_intercepted(lab, controller, "validate")
    for size in range(1, 6):
        controller.edit(resyncPeriodSeconds=100 * size)
        assert send(lab, manifest(controller, size=size)) == (True, "")
    controller.edit(hooks={"validate": lab.hook({"allowed": False}).spec()})
    eventually(lambda: "gave no message" in send(lab, manifest(controller, size=0), dry_run=True)[1])


def test_a_mutation_that_sets_its_own_metadata_neither_resumes_a_parent_nor_frees_it_from_its_owner(lab, admitting):
    def stamp(call):
        metadata = {"labels": controller.parent_labels, "annotations": {"by": "hook"}}
        return {"parent": call.parent | {"metadata": metadata}}

    controller = with_hooks(lab, lab.composite, mutate=stamp)
    wait_intercepted(lab, controller, "mutate")
    parent = controller.parent()
    parent.annotate({names.PAUSED: "true"})
    parent.label({names.CONTROLLER_UID: "1", "other": "label"})
    metadata = lab.kube.get(PARENT, "parent")["metadata"]
    assert metadata["annotations"] == {"by": "hook", names.PAUSED: "true"}
    assert metadata["labels"] == controller.parent_labels | {names.CONTROLLER_UID: "1"}


def test_a_hook_is_served_although_its_controller_was_first_read_under_a_schema_without_it(lab, kube):
    def is_list(exchange):
        return exchange.method == "GET" and exchange.concerns(COMPOSITE) and not exchange.is_watch

    proxy = lab.proxy()
    lab.own_broker(*admission_flags(f"{lab.name}/admission"), proxy=proxy).kill()
    controller = with_hooks(lab, lab.composite, mutate=default_size, validate=ALLOW)
    pruned = controller.get()
    del pruned["spec"]["hooks"]["mutate"]
    listed = kube.request("GET", kube.path(COMPOSITE)) | {"items": [pruned]}
    with proxy.refusing(is_list, 200, {"Content-Type": "application/json"}, text=json.dumps(listed)):
        lab.broker.start()
        controller.wait_ready()

    wait_intercepted(lab, controller, "mutate")
