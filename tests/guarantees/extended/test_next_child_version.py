"""A child is not recreated because its rule and its hook move on to the next version of its kind."""

from hashlib import sha256

import pytest

from broker.model.names import APPLIED_DIGEST
from broker.util.jsontext import canonical
from tests.guarantees.helpers import (
    admit_creates,
    assert_survives,
    deny_updates,
    install,
    new_kind,
    patching,
    reconfigure,
    under_each_strategy,
)
from tests.support.kinds import CRD
from tests.support.waiting import eventually

RULES = {"rules": [{"host": "a"}]}


def settled(lab, old, new, strategy, spec, next_spec=None, method="Recreate"):
    def sync(call):
        return {
            "children": [new("app", spec=next_spec or spec) if new.key in call["children"] else old("app", spec=spec)]
        }

    controller = lab.composite(sync, children=[old.rule(method)], applyStrategy=strategy)
    parent = controller.parent()
    child = lab.kube.wait_for(new, "app")
    parent.settle()
    return controller, parent, child


def move_on(controller, parent, kind, method="Recreate"):
    seen = len(parent.calls())
    reconfigure(controller, childResources=[kind.rule(method)])
    parent.wait_call(lambda call: kind.key in call["children"], after=seen)
    parent.sync_again()


def schema(**tier):
    rule = {"type": "object", "properties": {"host": {"type": "string"}, "weight": {"type": "integer", "default": 1}}}
    fixed = {"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "is immutable"}]}
    spec = {"rules": {"type": "array", "items": rule}, "tier": {"type": "string", **tier}, "zone": fixed}
    return {
        "type": "object",
        "properties": {"spec": {"type": "object", "properties": spec}, "status": {"type": "object"}},
    }


def install_with_defaults(lab, old, *, stored, **tier):
    """Both versions default a field of a list's items. `tier` is the schema of a field in the next version."""
    crd = old.crd(schema=schema())
    (first,) = crd["spec"]["versions"]
    second = first | {"name": "v1", "storage": stored == "v1", "schema": {"openAPIV3Schema": schema(**tier)}}
    crd["spec"]["versions"] = [first | {"storage": stored != "v1"}, second]
    lab.kube.install(crd)
    lab.delete_afterwards(CRD, crd["metadata"]["name"])
    return crd["metadata"]["name"]


@under_each_strategy
def test_a_child_that_admission_rewrote_as_it_was_created_stays(lab, kube, strategy):
    old, new = new_kind(lab, "v1beta1"), new_kind(lab)
    install(lab, old)
    rewrite = patching({"op": "replace", "path": "/spec/image", "value": "mirror.test/app:1"})
    admit_creates(lab, kube, old("sample", spec={"image": "app:1"}), rewrite)
    controller, parent, child = settled(lab, old, new, strategy, {"image": "app:1"})

    move_on(controller, parent, new)

    assert_survives(kube, child)


@pytest.mark.parametrize("cause", ["a new default", "refused updates"])
def test_an_applied_child_stays_although_no_dry_run_shows_that_it_is_the_same(lab, kube, cause):
    old, new = new_kind(lab, "v1beta1"), new_kind(lab)
    install_with_defaults(lab, old, stored="v1beta1", **{"default": "basic"} if cause == "a new default" else {})
    controller, parent, child = settled(lab, old, new, "server-side-apply", RULES)
    if cause == "refused updates":
        deny_updates(lab, child)

    move_on(controller, parent, new)

    assert_survives(kube, child)


def test_an_applied_child_follows_a_new_response_after_its_former_version_is_dropped(lab, kube):
    old, new, changed = new_kind(lab, "v1beta1"), new_kind(lab), {"rules": [{"host": "b"}]}
    name = install_with_defaults(lab, old, stored="v1")
    controller, parent, _ = settled(lab, old, new, "server-side-apply", RULES, changed)
    kube.patch(CRD, name, [{"op": "remove", "path": "/spec/versions/0"}])
    eventually(lambda: not kube.find(old, "app"))

    move_on(controller, parent, new)

    kube.wait_for(new, "app", lambda obj: obj["spec"]["rules"][0]["host"] == "b")


def test_an_applied_child_that_admission_took_a_field_from_stays_when_the_move_is_rolled_back(lab, kube):
    old, new, spec = new_kind(lab, "v1beta1"), new_kind(lab), {"image": "app:1", "note": "n"}
    install(lab, old)
    admit_creates(lab, kube, old("sample", spec=spec), patching({"op": "remove", "path": "/spec/image"}))
    controller, parent, child = settled(lab, old, new, "server-side-apply", spec)
    move_on(controller, parent, new)

    move_on(controller, parent, old)

    assert_survives(kube, child)


@pytest.mark.parametrize("method", ["Recreate", "InPlaceOrRecreate"])
def test_an_applied_child_stays_if_the_next_versions_response_has_an_unknown_field(lab, kube, method):
    old, new = new_kind(lab, "v1beta1"), new_kind(lab)
    install_with_defaults(lab, old, stored="v1beta1")
    controller, parent, child = settled(
        lab, old, new, "server-side-apply", {"zone": "a"}, {"zone": "b", "typo": 1}, method
    )

    move_on(controller, parent, new, method)

    parent.wait_error("typo")
    assert_survives(kube, child)


def test_a_digest_that_includes_the_api_version_still_stands_for_its_response(lab, kube):
    old, new, spec = new_kind(lab, "v1beta1"), new_kind(lab), {"image": "app:1"}
    install(lab, old)
    admit_creates(lab, kube, old("sample", spec=spec), patching({"op": "replace", "path": "/spec/image", "value": "b"}))
    controller, parent, child = settled(lab, old, new, "server-side-apply", spec)
    answer = old("app", namespace=kube.namespace, spec=spec)
    digest = f"{sha256(canonical(answer)).hexdigest()[:16]}/{kube.namespace}"
    kube.annotate(old, "app", {APPLIED_DIGEST: digest})
    parent.wait_call(lambda call: digest.encode() in call.raw)
    reconfigure(controller, resyncPeriodSeconds=3600)
    parent.sync_again()
    assert kube.get(old, "app")["metadata"]["annotations"][APPLIED_DIGEST] == digest

    move_on(controller, parent, new)

    assert_survives(kube, child)


def test_the_keys_of_a_writer_that_used_both_versions_stay_in_a_map_that_the_hook_drops(lab, kube):
    def edit(kind, **spec):
        path, merge = kube.path(kind, "app"), "application/merge-patch+json"
        kube.request("PATCH", path, {"spec": spec}, content_type=merge, fieldManager="kubectl-edit")

    old, new = new_kind(lab, "v1beta1"), new_kind(lab)
    install(lab, old)
    ours, theirs = ({"first": {whose: 1}, "second": {whose: 1}} for whose in ("ours", "theirs"))
    controller, parent, _ = settled(lab, old, new, "server-side-apply", ours, method="InPlace")
    edit(old, first=theirs["first"])
    edit(new, second=theirs["second"])
    move_on(controller, parent, new, "InPlace")

    controller.sync.answer = {"children": [new("app", spec={"done": 1})]}
    parent.poke()

    assert kube.wait_for(new, "app", lambda obj: obj["spec"]["done"])["spec"] == theirs | {"done": 1}


def test_an_applied_childs_entry_moves_although_other_fields_are_ignored_from_then_on(lab, kube):
    old, new = new_kind(lab, "v1beta1"), new_kind(lab)
    install(lab, old)
    controller, *_ = settled(lab, old, new, "server-side-apply", {"a": 1}, method="InPlace")

    reconfigure(controller, childResources=[new.rule("InPlace", ignoreFields=["spec.replicas"])])

    kube.wait_for(new, "app", lambda obj: obj["metadata"]["managedFields"][0]["apiVersion"] == new.api_version)
