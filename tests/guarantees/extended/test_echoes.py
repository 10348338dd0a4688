"""A hook that returns a child as it is shown, and later its usual manifest, has asked for no new child."""

import json
from base64 import encodebytes

import pytest

from broker.sdk.objects import Object
from tests.guarantees.helpers import (
    CLAIM,
    admit_creates,
    assert_survives,
    let_collector_work,
    patching,
    reconfigure,
    under_each_strategy,
)
from tests.guarantees.test_restore import restore, wait_taken_back
from tests.support.groups import group
from tests.support.kinds import (
    CONFIG_MAP,
    JOB,
    LAST_APPLIED,
    POD,
    SECRET,
    SERVICE,
    owner_reference,
    owners,
    pod_spec,
    uid,
    version,
)
from tests.support.quiet import wait_seen

ECHOED = {
    SERVICE: {"ports": [{"port": 80}]},
    JOB: {"suspend": True, "template": {"spec": pod_spec() | {"restartPolicy": "Never"}}},
    CLAIM: {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}},
}


def echoing(kind):
    """A hook that returns the child which it is shown while `spec.echo` is set, and its usual one otherwise."""

    def sync(call):
        echo = call.spec.get("echo") and list(call.children(kind).values())
        return {"children": echo or [kind("a", spec=ECHOED[kind] | call.spec.get("more", {}))]}

    return sync


@under_each_strategy
@pytest.mark.parametrize(("kind", "method"), [(SERVICE, "Recreate"), (CLAIM, "Recreate"), (JOB, "InPlaceOrRecreate")])
def test_a_child_stays_when_its_hook_starts_and_stops_echoing_it(lab, kube, strategy, kind, method):
    controller = lab.composite(echoing(kind), children=[kind.rule(method)], applyStrategy=strategy)
    parent = controller.parent()
    child = kube.wait_for(kind, "a")
    for echo in (True, False):
        parent.edit(echo=echo)
        parent.sync_again()
        parent.sync_again()
        assert_survives(kube, child)


def test_a_claim_stays_if_its_method_becomes_recreate_during_an_echo(lab, kube):
    controller = lab.composite(echoing(CLAIM), children=[CLAIM.rule("InPlace")])
    parent = controller.parent(echo=True)
    claim = kube.wait_for(CLAIM, "a")
    parent.sync_again()
    reconfigure(controller, childResources=[CLAIM.rule("Recreate")])

    parent.edit(echo=False)
    parent.sync_again()
    parent.sync_again()

    assert_survives(kube, claim)


def test_what_the_hook_drops_as_it_stops_echoing_goes(lab, kube):
    parent = lab.composite(echoing(SERVICE), children=[SERVICE.rule("InPlaceOrRecreate")]).parent(
        more={"selector": {"a": "b"}}
    )
    kube.wait_for(SERVICE, "a")
    parent.edit(echo=True)
    parent.sync_again()

    parent.edit(echo=False, more={"selector": None})

    kube.wait_for(SERVICE, "a", lambda obj: "selector" not in obj["spec"])


def test_a_claim_that_is_restored_during_a_recorded_echo_stays_when_that_ends(lab, kube):
    def sync(call):
        return {"groups": [group("db"), group("app", *echoing(CLAIM)(call)["children"], after=["db"])]}

    parent = lab.composite(sync, children=[CLAIM.rule("Recreate", readyWhen="true")]).parent(echo=True)
    kube.wait_for(CLAIM, "a", lambda obj: uid(obj) in obj["metadata"]["annotations"][LAST_APPLIED])
    parent, (claim,) = restore(lab, parent, CLAIM)
    wait_taken_back(kube, parent, [claim])

    parent.edit(echo=False)
    parent.sync_again()
    parent.sync_again()

    assert_survives(kube, claim)


def test_values_that_metacontroller_recorded_are_blanked_during_an_echo(lab, kube):
    secret = SECRET("s", data={"k": "eA=="})
    rules = [SECRET.rule("InPlaceOrRecreate")]
    lab.composite(lambda call: {"children": list(call.children(SECRET).values()) or [secret]}, children=rules).parent()
    kube.wait_for(SECRET, "s")

    kube.annotate(SECRET, "s", {LAST_APPLIED: json.dumps(secret)})

    kube.wait_for(SECRET, "s", lambda obj: "eA==" not in obj["metadata"]["annotations"][LAST_APPLIED])


def kept(raw):
    class Kept(Object, api_version=raw["apiVersion"], kind=raw["kind"]): ...

    return Kept.read(raw).keep()


def switching(kind, usual, *, can_wait=False):
    """By `spec.mode`, a hook returns its usual child, an echo of it, or the SDK's `keep()`."""

    def sync(call):
        mode, live = call.spec.get("mode"), list(call.children(kind).values())
        children = [usual] if mode == "usual" or not live else live if mode == "echo" else list(map(kept, live))
        if can_wait:
            return {"groups": [group("db"), group("app", *children, after=["db"], ready=True)]}
        return {"children": children}

    return sync


def go_through(parent, *modes):
    for mode in modes:
        parent.edit(mode=mode)
        parent.sync_again()
        parent.sync_again()


def mirrored_pod(lab):
    pod = POD("p", spec=pod_spec())
    admit_creates(
        lab, lab.kube, pod, patching({"op": "add", "path": "/spec/containers/0/image", "value": "mirror/a:1"})
    )
    return pod


@pytest.mark.parametrize("mode", ["echo", "keep"])
def test_a_secret_that_the_server_respelt_stays_when_an_echo_ends(lab, kube, mode):
    asked = SECRET("s", data={"k": encodebytes(b"x").decode()})
    parent = lab.composite(switching(SECRET, asked), children=[SECRET.rule("Recreate")]).parent(mode="usual")
    child = kube.wait_for(SECRET, "s")
    go_through(parent, mode, "usual")
    assert_survives(kube, child)


@under_each_strategy
@pytest.mark.parametrize(("mode", "method"), [("echo", "InPlaceOrRecreate"), ("keep", "InPlace")])
def test_an_echo_does_not_cost_what_admission_filled_in(lab, kube, strategy, mode, method):
    asked = CONFIG_MAP("c", data={"token": "placeholder"})
    admit_creates(lab, kube, asked, patching({"op": "add", "path": "/data/token", "value": "issued"}))
    controller = lab.composite(switching(CONFIG_MAP, asked), children=[CONFIG_MAP.rule(method)], applyStrategy=strategy)
    parent = controller.parent(mode="usual")
    kube.wait_for(CONFIG_MAP, "c")
    go_through(parent, mode, "usual")
    assert kube.get(CONFIG_MAP, "c")["data"] == {"token": "issued"}


def test_an_adopted_claim_stays_after_the_sdks_keep(lab, kube):
    ours = {"app": "shop"}
    bound = ECHOED[CLAIM] | {"volumeName": f"{lab.name}-volume"}
    claim = kube.create(CLAIM("a", labels=ours, annotations={"backup.test/last": "monday"}, spec=bound))
    wait_seen(lab, claim)
    sync = switching(CLAIM, CLAIM("a", labels=ours, spec=ECHOED[CLAIM]))
    controller = lab.composite(sync, children=[CLAIM.rule("Recreate")], generateSelector=False)
    parent = controller.parent(selector={"matchLabels": ours}, mode="keep")
    kube.wait_for(CLAIM, "a", owners)
    go_through(parent, "keep")

    kube.annotate(CLAIM, "a", {"backup.test/last": "tuesday"})
    parent.wait_call(lambda call: call.children(CLAIM)["a"]["metadata"]["annotations"]["backup.test/last"] == "tuesday")
    go_through(parent, "keep", "usual")

    assert_survives(kube, claim)


def test_keep_does_not_undo_the_orphaning_of_a_retained_child(lab, kube):
    usual = CONFIG_MAP("c", ownerReferences=[owner_reference(kube.create(SECRET("owner")))])
    rules = [CONFIG_MAP.rule("InPlace", deletionPolicy="Retain")]
    parent = lab.composite(switching(CONFIG_MAP, usual), children=rules).parent(mode="keep")
    child = kube.wait_for(CONFIG_MAP, "c")
    parent.settle()

    kube.delete(SECRET, "owner", propagation="Orphan")
    kube.wait_gone(SECRET, "owner")
    wait_seen(lab, kube.create(CONFIG_MAP("later")))
    parent.sync_again()
    let_collector_work(lab)

    assert_survives(kube, child)


def test_a_claim_stays_if_keep_follows_a_recorded_echo(lab, kube):
    sync = switching(CLAIM, CLAIM("a", spec=ECHOED[CLAIM]), can_wait=True)
    parent = lab.composite(sync, children=[CLAIM.rule("Recreate")]).parent(mode="usual")
    claim = kube.wait_for(CLAIM, "a")
    go_through(parent, "echo", "keep", "usual")
    assert_survives(kube, claim)


@under_each_strategy
@pytest.mark.parametrize("mode", ["echo", "keep"])
def test_a_pod_that_admission_rewrote_stays_when_an_echo_ends(lab, kube, strategy, mode):
    controller = lab.composite(
        switching(POD, mirrored_pod(lab)), children=[POD.rule("Recreate")], applyStrategy=strategy
    )
    parent = controller.parent(mode="usual")
    pod = kube.wait_for(POD, "p")
    go_through(parent, mode, "usual")
    assert_survives(kube, pod)


@under_each_strategy
def test_a_pod_stays_if_the_strategy_changes_during_an_echo(lab, kube, strategy):
    controller = lab.composite(
        switching(POD, mirrored_pod(lab)), children=[POD.rule("Recreate")], applyStrategy=strategy
    )
    parent = controller.parent(mode="usual")
    pod = kube.wait_for(POD, "p")
    go_through(parent, "echo")
    reconfigure(controller, applyStrategy="dynamic-apply" if strategy == "server-side-apply" else "server-side-apply")
    go_through(parent, "echo", "usual")
    assert_survives(kube, pod)


def test_a_child_stays_if_only_its_echo_is_too_large_to_record(lab, kube):
    asked = CONFIG_MAP("c", data={f"a-rather-long-name-of-a-key-{n:05}": "v" for n in range(4000)})
    parent = lab.composite(switching(CONFIG_MAP, asked), children=[CONFIG_MAP.rule("Recreate")]).parent(mode="usual")
    child = kube.wait_for(CONFIG_MAP, "c")
    kube.label(CONFIG_MAP, "c", {"theirs": "1"})
    parent.wait_call(lambda call: call.children(CONFIG_MAP)["c"]["metadata"]["labels"]["theirs"])
    go_through(parent, "echo", "usual")
    assert_survives(kube, child)


def wait_shown(parent, obj):
    kind, name = parent.kube.kind_of(obj), obj["metadata"]["name"]
    parent.wait_call(lambda call: int(version(call.children(kind)[name])) >= int(version(obj)))
    parent.sync_again()


def test_keep_spares_a_respelt_claim_whose_second_owner_has_gone(lab, kube):
    usual = CLAIM("a", spec=ECHOED[CLAIM], ownerReferences=[owner_reference(kube.create(SECRET("owner")))])
    parent = lab.composite(switching(CLAIM, usual), children=[CLAIM.rule("Recreate")]).parent(mode="keep")
    claim = kube.wait_for(CLAIM, "a")
    parent.settle()

    kube.delete(SECRET, "owner")
    wait_shown(parent, kube.wait_for(CLAIM, "a", lambda obj: owners(obj) == [parent.uid]))

    assert_survives(kube, claim)


@pytest.mark.parametrize("mode", ["echo", "keep"])
def test_an_issued_secret_keeps_its_value_if_it_is_labelled_during_an_echo(lab, kube, mode):
    usual = SECRET("s", data={"token": "eA=="})
    admit_creates(lab, kube, usual, patching({"op": "add", "path": "/data/token", "value": "eQ=="}))
    parent = lab.composite(switching(SECRET, usual), children=[SECRET.rule("InPlaceOrRecreate")]).parent(mode="usual")
    kube.wait_for(SECRET, "s")
    go_through(parent, mode)

    wait_shown(parent, kube.label(SECRET, "s", {"theirs": "1"}))
    go_through(parent, "usual")

    assert kube.get(SECRET, "s")["data"] == {"token": "eQ=="}


def test_keep_of_an_adopted_child_takes_no_later_finalizer(lab, kube):
    usual, both = CONFIG_MAP("c", labels={"app": "shop"}, finalizers=["lab.test/a"]), ["lab.test/a", "lab.test/b"]
    wait_seen(lab, kube.create(usual))
    controller = lab.composite(switching(CONFIG_MAP, usual), generateSelector=False)
    parent = controller.parent(selector={"matchLabels": {"app": "shop"}}, mode="keep")
    kube.wait_for(CONFIG_MAP, "c", owners)
    go_through(parent, "keep")

    wait_shown(parent, kube.patch(CONFIG_MAP, "c", {"metadata": {"finalizers": both}}))
    go_through(parent, "usual")

    assert kube.get(CONFIG_MAP, "c")["metadata"]["finalizers"] == both


def test_a_secrets_key_that_is_dropped_after_an_amended_keep_goes(lab, kube):
    def sync(call):
        if call.spec["mode"] == "usual":
            return {"children": [SECRET("s", data=dict.fromkeys(call.spec["users"], "eA=="))]}
        child = kept(call.children(SECRET)["s"])
        child["metadata"]["annotations"] = {"state": "frozen"}
        return {"children": [child]}

    parent = lab.composite(sync, children=[SECRET.rule("InPlaceOrRecreate")]).parent(mode="usual", users=["a", "b"])
    kube.wait_for(SECRET, "s")
    go_through(parent, "keep")

    parent.edit(users=["a"], mode="usual")

    kube.wait_for(SECRET, "s", lambda obj: list(obj["data"]) == ["a"])


def test_keep_spares_a_secret_of_which_admission_rewrote_a_value_and_a_label(lab, kube):
    usual = SECRET("s", labels={"team": "shop"}, data={"token": "eA=="})
    rewrites = {"/metadata/labels/team": "platform", "/data/token": "eQ=="}
    admit_creates(
        lab, kube, usual, patching(*({"op": "add", "path": path, "value": value} for path, value in rewrites.items()))
    )
    parent = lab.composite(switching(SECRET, usual), children=[SECRET.rule("Recreate")]).parent(mode="usual")
    child = kube.wait_for(SECRET, "s")
    go_through(parent, "keep", "usual")
    assert_survives(kube, child)


@under_each_strategy
@pytest.mark.parametrize("value", [None, "edited"])
def test_an_edit_during_an_echo_is_undone_when_that_ends(lab, kube, strategy, value):
    usual = CONFIG_MAP("c", data={"a": "1", "b": "2"})
    parent = lab.composite(switching(CONFIG_MAP, usual), applyStrategy=strategy).parent(mode="usual")
    kube.wait_for(CONFIG_MAP, "c")
    go_through(parent, "echo")
    wait_shown(parent, kube.patch(CONFIG_MAP, "c", {"data": {"b": value}}))

    parent.edit(mode="usual")

    kube.wait_for(CONFIG_MAP, "c", lambda obj: obj["data"] == usual["data"])
