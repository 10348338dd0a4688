"""An answer that was given without all the facts ends no protection, and deletes nothing."""

from contextlib import ExitStack, contextmanager
from uuid import uuid4

import pytest

from tests.guarantees.extended.test_child_rule_interactions import KEEP
from tests.guarantees.helpers import (
    assert_survives,
    cleanup_finalizer,
    deny_updates,
    install,
    new_kind,
    reconfigure,
    spec_as_answer,
    stop_serving_first_version,
    wait_until_broker_misses,
)
from tests.guarantees.test_restore import restore
from tests.support.groups import declared, marks
from tests.support.hook import Reply
from tests.support.kinds import CLUSTER_ROLE, CONFIG_MAP, PARENT, SECRET, owners
from tests.support.lab import SELECTED_BY
from tests.support.waiting import eventually


def password_and_then_its_user(call):
    """Keeps the password that it is shown, and otherwise makes one up."""
    shown = call.children(SECRET).get("password")
    if shown is None:
        return {"children": [SECRET("password", stringData={"value": f"made up for {call.get('group')}"})]}
    return {"children": [SECRET("password", data=shown["data"]), CONFIG_MAP("user")]}


@pytest.mark.parametrize("method", ["InPlace", "Recreate"])
@pytest.mark.parametrize(("before", "after"), [("", "db"), ("db", "database"), ("db", "")])
def test_children_that_move_to_another_hook_are_shown_to_it_before_its_answer_counts(lab, kube, before, after, method):
    hook, nothing = lab.hook(password_and_then_its_user), lab.hook(lambda call: {})

    def made_by(name):
        return {
            "groups": [declared(name, hook)] if name else None,
            "hooks": {"sync": (nothing if name else hook).spec()},
        }

    controller = lab.composite(None, children=[SECRET.rule(method), CONFIG_MAP.rule()], **made_by(before))
    controller.hooks["sync"] = nothing if after else hook
    parent = controller.parent()
    user, password = kube.wait_for(CONFIG_MAP, "user"), kube.get(SECRET, "password")

    reconfigure(controller, **made_by(after))
    kube.wait_for(CONFIG_MAP, "user", lambda obj: marks(obj).get("group", "") == after)
    parent.sync_again()

    assert_survives(kube, user)
    assert assert_survives(kube, password)["data"] == password["data"]


@pytest.mark.parametrize("is_optional_by", ["rule", "clusterSelector"])
def test_nothing_is_deleted_while_children_of_an_optional_kind_exist_only_at_another_version(lab, kube, is_optional_by):
    def gizmo_and_then_its_user(call):
        users = [CONFIG_MAP(name) for name in call["children"].get(old.key, ())]
        return {"children": [old("gizmo"), *users]}

    old = new_kind(lab, "v1alpha1")
    crd = install(lab, old)
    options = {} if is_optional_by == "rule" else {"clusterSelector": {"matchLabels": {SELECTED_BY: lab.name}}}
    rules = [old.rule(optional=not options), CONFIG_MAP.rule()]
    parent = lab.composite(gizmo_and_then_its_user, children=rules, **options).parent()
    child = kube.wait_for(CONFIG_MAP, "gizmo")

    stop_serving_first_version(kube, crd)
    wait_until_broker_misses(lab, old)
    parent.wait_call(lambda call: old.key not in call["children"])
    parent.sync_again()
    assert_survives(kube, child)

    kube.delete(new_kind(lab), "gizmo")
    kube.wait_gone(CONFIG_MAP, "gizmo")


def test_a_child_stays_retained_while_its_hook_is_not_shown_why(lab, kube):
    def retained_while_in_use(call):
        return {"children": [CONFIG_MAP("data", annotations=KEEP if call["related"].get(old.key) else {})]}

    old = new_kind(lab, "v1alpha1")
    crd = install(lab, old)
    kube.create(old("user"))
    nowhere = {"matchLabels": {SELECTED_BY: lab.name}}
    parent = lab.composite(retained_while_in_use, relatedResources=[old.rule()], clusterSelector=nowhere).parent()
    child = kube.wait_for(CONFIG_MAP, "data")

    stop_serving_first_version(kube, crd)
    parent.wait_event("nothing is deleted")
    parent.sync_again()
    parent.delete()
    parent.wait_gone()

    assert not owners(assert_survives(kube, child))


def test_a_restored_child_stays_retained_until_its_hook_has_seen_it(lab, kube):
    def retained_once_it_exists(call):
        return {"children": [CONFIG_MAP("data", annotations=KEEP if call.children(CONFIG_MAP) else {})]}

    def down_once_it_is_taken_back(call):
        return Reply(status=500) if call.children(CONFIG_MAP) else retained_once_it_exists(call)

    controller = lab.composite(retained_once_it_exists)
    parent = controller.parent()
    parent.settle()
    controller.sync.answer = down_once_it_is_taken_back
    parent, (child,) = restore(lab, parent, CONFIG_MAP)
    parent.wait_error("500")
    assert not owners(assert_survives(kube, child))


def test_a_released_child_that_a_namesake_takes_back_is_retained_until_its_hook_has_seen_it(lab, kube):
    def sync(call):
        if call.spec["is_first"]:
            return {"children": [CONFIG_MAP("data", annotations=KEEP)]}
        return Reply(status=500) if call.children(CONFIG_MAP) else {"children": [CONFIG_MAP("data")]}

    controller = lab.composite(sync)
    first = controller.parent(is_first=True)
    child = kube.wait_for(CONFIG_MAP, "data")
    first.delete()
    first.wait_gone()
    controller.parent(is_first=False).wait_error("500")
    assert not owners(assert_survives(kube, child))


def test_a_namesake_takes_no_released_child_back_before_it_has_the_cleanup_finalizer(lab, kube):
    controller = lab.composite()
    first = controller.parent(children=[CONFIG_MAP("data", annotations=KEEP)])
    kube.wait_for(CONFIG_MAP, "data")
    first.delete()
    first.wait_gone()
    deny_updates(lab, kube.create(PARENT("sample")))

    second = controller.parent(children=[CONFIG_MAP("data")])

    eventually(second.events)
    assert "parent-uid" not in marks(kube.get(CONFIG_MAP, "data"))


def test_a_patch_is_not_taken_from_a_parent_in_a_namespace_that_is_not_watched(lab, kube, away):
    lab.own_broker(f"--namespaces={kube.namespace}")
    target = lab.create(CLUSTER_ROLE(lab.unique_name()))["metadata"]["name"]
    controller = lab.composite(spec_as_answer, patchResources=[CLUSTER_ROLE.rule(scope="Cluster")])
    unwatched = controller.parent(metadata={"namespace": away.namespace})
    theirs = CLUSTER_ROLE(target, labels={"shared": "1", "theirs": "1"})
    kube.apply(theirs, manager=f"{cleanup_finalizer(controller)}/{unwatched.uid}")

    controller.parent(patches=[CLUSTER_ROLE(target, labels={"shared": "1", "ours": "1"})])

    labels = kube.wait_for(CLUSTER_ROLE, target, lambda obj: "ours" in obj["metadata"]["labels"])["metadata"]["labels"]
    assert labels.keys() == {"shared", "theirs", "ours"}


@contextmanager
def answered_during_a_new_list(proxy, hook, kind):
    """Gives a function that lets the hook's held calls return while the kind's list is still to come."""

    def is_list(exchange):
        return exchange.method == "GET" and exchange.path.endswith(f"/{kind.resource}") and not exchange.is_watch

    def answer():
        before = len(proxy.exchanges)
        proxy.expire_watches(kind)
        proxy.wait_for(is_list, after=before)
        calls.close()

    with proxy.holding(is_list), ExitStack() as calls:
        calls.enter_context(hook.held())
        yield answer


def test_a_patch_is_not_taken_from_a_parent_while_the_parents_are_listed_again(lab, kube):
    proxy = lab.proxy()
    lab.own_broker(proxy=proxy)
    kube.create(CONFIG_MAP("target"))
    controller = lab.composite(spec_as_answer, children=[], patchResources=[CONFIG_MAP.rule()])
    controller.parent("first", patches=[CONFIG_MAP("target", data={"shared": "1", "first": "1"})]).settle()
    second = controller.parent("second")
    second.settle()

    with answered_during_a_new_list(proxy, controller.sync, PARENT) as answer:
        second.edit(patches=[CONFIG_MAP("target", data={"shared": "1", "second": "1"})])
        second.wait_call(lambda call: "patches" in call.spec)
        answer()
        data = kube.wait_for(CONFIG_MAP, "target", lambda obj: "second" in obj["data"])["data"]

    assert data.keys() == {"shared", "first", "second"}


def test_nothing_is_deleted_while_a_new_list_hides_a_child_that_is_to_be_taken_back(lab, kube):
    proxy = lab.proxy()
    lab.own_broker(proxy=proxy)
    controller = lab.composite(password_and_then_its_user, children=[SECRET.rule("InPlace"), CONFIG_MAP.rule()])
    parent = controller.parent()
    user = kube.wait_for(CONFIG_MAP, "user")
    parent.settle()
    calls, exchanges = len(parent.calls()), len(proxy.exchanges)

    with answered_during_a_new_list(proxy, controller.sync, SECRET) as answer:
        as_restored = {"ownerReferences": None, "labels": {"controller-uid": str(uuid4())}}
        kube.patch(SECRET, "password", {"metadata": as_restored})
        parent.wait_call(lambda call: not call.children(SECRET), after=calls)
        answer()
        proxy.wait_for(lambda exchange: exchange.method == "POST" and exchange.concerns(SECRET), after=exchanges)
    kube.wait_for(SECRET, "password", owners)
    parent.sync_again()

    assert_survives(kube, user)
