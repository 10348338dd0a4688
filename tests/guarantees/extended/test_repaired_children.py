"""Repairing a waiting group's child must not be what gets it deleted later, or what keeps it for ever."""

import pytest

from tests.guarantees.extended.test_echoes import ECHOED
from tests.guarantees.extended.test_silent_groups import UP, set_database
from tests.guarantees.helpers import CLAIM, assert_survives, let_collector_work, spec_as_answer, under_each_strategy
from tests.support.groups import declared, group, succeeded, widget
from tests.support.kinds import CONFIG_MAP, SECRET, owner_reference, uid
from tests.support.quiet import wait_seen

RETAINED = CONFIG_MAP.rule("InPlace", deletionPolicy="Retain")


def with_app(lab, style, rule, app, strategy="dynamic-apply", **spec):
    """The groups db and app, both ready. `app` gives the latter's child from a call."""
    if style == "declared":
        hooks = lab.hook(lambda call: {"children": [widget("db")]}), lab.hook(lambda call: {"children": [app(call)]})
        options = {"groups": [declared("db", hooks[0]), declared("app", hooks[1], after=["db"])]}
    else:
        options = {"sync": lambda call: {"groups": [group("db", widget("db")), group("app", app(call), after=["db"])]}}
    parent = lab.composite(children=[UP, rule], applyStrategy=strategy, **options).parent(**spec)
    set_database(lab.kube, parent, True)
    return parent


def owned(call):
    return CONFIG_MAP("c", data={"v": "1"}, ownerReferences=call.spec["owners"])


def sync_with_all_seen(lab, parent, name="later"):
    wait_seen(lab, lab.kube.create(CONFIG_MAP(name)))
    parent.sync_again()


@under_each_strategy
def test_a_repair_does_not_undo_the_orphaning_of_a_child(lab, kube, strategy):
    owner = kube.create(SECRET("owner"))
    parent = with_app(lab, "declared", RETAINED, owned, strategy, owners=[owner_reference(owner)])
    child = kube.get(CONFIG_MAP, "c")
    set_database(kube, parent, False)

    kube.delete(SECRET, "owner", propagation="Orphan")
    kube.wait_gone(SECRET, "owner")
    kube.patch(CONFIG_MAP, "c", {"data": {"v": "edited"}})
    kube.wait_for(CONFIG_MAP, "c", lambda obj: obj["data"] == {"v": "1"})
    let_collector_work(lab)

    assert_survives(kube, child)


@pytest.mark.parametrize("style", ["declared", "returned"])
def test_a_child_is_not_put_back_with_an_owner_that_may_be_gone(lab, kube, style):
    old, new = kube.create(SECRET("old")), kube.create(SECRET("new"))
    parent = with_app(lab, style, RETAINED, owned, owners=[owner_reference(old)])
    set_database(kube, parent, False)
    parent.edit(owners=[owner_reference(new)])
    parent.settle()

    kube.delete(SECRET, "old")
    parent.wait_event("an owner that it had may be gone")
    assert succeeded(lab, "create", CONFIG_MAP).count("c") == 1

    set_database(kube, parent, True)
    assert kube.get(CONFIG_MAP, "c")["metadata"]["ownerReferences"] == [owner_reference(new)]


def test_a_child_is_put_back_with_an_owner_that_its_hook_still_names(lab, kube):
    owners = [owner_reference(kube.create(SECRET("owner")))]
    set_database(kube, with_app(lab, "returned", RETAINED, owned, owners=owners), False)
    first = kube.get(CONFIG_MAP, "c")

    kube.delete(CONFIG_MAP, "c")

    assert kube.wait_for(CONFIG_MAP, "c", lambda obj: uid(obj) != uid(first))["metadata"]["ownerReferences"] == owners


def test_a_withdrawn_finalizer_stays_off_an_echoed_child(lab, kube):
    def app(call):
        return call.children(CONFIG_MAP).get("c") or CONFIG_MAP("c", data={"v": "1"})

    parent = with_app(lab, "declared", CONFIG_MAP.rule("InPlace"), app)
    patcher = lab.composite(spec_as_answer, children=[SECRET.rule()], patchResources=[CONFIG_MAP.rule()])
    other = patcher.parent("other", patches=[CONFIG_MAP("c", finalizers=["lab.test/in-use"])])
    kube.wait_for(CONFIG_MAP, "c", lambda obj: obj["metadata"]["finalizers"])
    sync_with_all_seen(lab, parent, "soon")
    set_database(kube, parent, False)

    other.delete()
    other.wait_gone()
    sync_with_all_seen(lab, parent)
    set_database(kube, parent, True)

    assert not kube.get(CONFIG_MAP, "c")["metadata"].get("finalizers")


@under_each_strategy
def test_an_edit_that_was_echoed_before_the_wait_stays(lab, kube, strategy):
    def app(call):
        return call.children(CONFIG_MAP).get("c") or CONFIG_MAP("c", data={"v": "first"})

    parent = with_app(lab, "declared", CONFIG_MAP.rule("InPlaceOrRecreate"), app, strategy)
    kube.patch(CONFIG_MAP, "c", {"data": {"v": "accepted"}})
    sync_with_all_seen(lab, parent)

    set_database(kube, parent, False)

    assert kube.get(CONFIG_MAP, "c")["data"] == {"v": "accepted"}


def test_a_secret_is_put_back_with_its_rotated_value(lab, kube):
    def app(call):
        return SECRET("s", data=call.children(SECRET).get("s", {}).get("data", {"k": "eA=="}))

    parent = with_app(lab, "declared", SECRET.rule("InPlace"), app)
    first = kube.patch(SECRET, "s", {"data": {"k": "eQ=="}})
    wait_seen(lab, kube.create(SECRET("later")))
    parent.sync_again()
    set_database(kube, parent, False)

    kube.delete(SECRET, "s")

    assert kube.wait_for(SECRET, "s", lambda obj: uid(obj) != uid(first))["data"] == {"k": "eQ=="}


def test_a_claim_that_was_put_back_stays_when_a_pending_change_is_withdrawn(lab, kube):
    def app(call):
        return CLAIM("a", spec=ECHOED[CLAIM] | call.spec.get("more", {}))

    parent = with_app(lab, "returned", CLAIM.rule("Recreate", readyWhen="true"), app)
    set_database(kube, parent, False)
    parent.edit(more={"volumeMode": "Block"})
    parent.settle()
    first = kube.delete(CLAIM, "a")
    second = kube.wait_for(CLAIM, "a", lambda obj: uid(obj) != uid(first))

    parent.edit(more=None)
    parent.settle()
    set_database(kube, parent, True)

    assert_survives(kube, second)
