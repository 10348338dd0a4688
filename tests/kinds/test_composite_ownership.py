"""Which objects are a parent's children: selectors, adoption and release."""

import pytest

from tests.support.kinds import CONFIG_MAP, PARENT, WIDGET, owner_reference, owners, uid, version

MINE = {"app": "mine"}
SELECTOR = {"matchLabels": MINE}


@pytest.fixture
def selecting(lab):
    """A controller whose parents bring their own `spec.selector`."""
    return lab.composite(generateSelector=False)


def test_a_child_gets_the_namespace_an_owner_and_the_generated_label(lab, kube):
    parent = lab.composite().parent(children=[CONFIG_MAP("a", labels={"own": "label"})])

    metadata = kube.wait_for(CONFIG_MAP, "a")["metadata"]

    assert metadata["labels"] == {"own": "label", "controller-uid": parent.uid}
    assert metadata["ownerReferences"] == [owner_reference(parent.get(), controller=True, blockOwnerDeletion=True)]


def test_a_child_that_is_no_longer_wanted_is_deleted_and_a_deleted_one_comes_back(lab, kube):
    parent = lab.composite().parent(children=[CONFIG_MAP("a"), CONFIG_MAP("b")])
    first = kube.wait_for(CONFIG_MAP, "a")
    kube.wait_for(CONFIG_MAP, "b")

    parent.edit(children=[CONFIG_MAP("a")])
    kube.wait_gone(CONFIG_MAP, "b")
    kube.delete(CONFIG_MAP, "a")
    kube.wait_for(CONFIG_MAP, "a", lambda child: uid(child) != uid(first))

    parent.edit(children=None)
    kube.wait_gone(CONFIG_MAP, "a")


def test_matching_orphans_are_adopted_and_nothing_else_is(selecting, kube):
    boss = kube.create(WIDGET("boss"))
    orphan = kube.create(CONFIG_MAP("orphan", labels=MINE, ownerReferences=[owner_reference(boss)]))
    others = [
        kube.create(CONFIG_MAP("unlabelled")),
        kube.create(CONFIG_MAP("controlled", labels=MINE, ownerReferences=[owner_reference(boss, controller=True)])),
    ]
    kube.create(CONFIG_MAP("terminating", labels=MINE, finalizers=["lab.test/hold"]))
    others.append(kube.delete(CONFIG_MAP, "terminating"))
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["mine", "yours"]}]}

    parent = selecting.parent(selector=selector, children=[CONFIG_MAP("orphan", labels=MINE, data={"a": "1"})])

    assert parent.settle().children(CONFIG_MAP).keys() == {"orphan"}
    adopted = kube.get(CONFIG_MAP, "orphan")
    assert (uid(adopted), set(owners(adopted)), adopted["data"]) == (uid(orphan), {uid(boss), parent.uid}, {"a": "1"})
    for other in others:
        assert version(kube.get(CONFIG_MAP, other["metadata"]["name"])) == version(other)

    kube.create(CONFIG_MAP("late", labels={"app": "yours"}))
    parent.wait_call(lambda call: owners(call.children(CONFIG_MAP)["late"]) == [parent.uid])
    kube.wait_gone(CONFIG_MAP, "late")


def test_a_parent_reaches_no_object_in_another_namespace(lab, selecting, kube):
    other = lab.namespace()
    foreign = kube.create(CONFIG_MAP("foreign", namespace=other, labels=MINE))
    parent = selecting.parent(selector=SELECTOR, children=[CONFIG_MAP("a", labels=MINE)])

    assert parent.settle().children(CONFIG_MAP).keys() == {"a"}
    assert version(kube.get(CONFIG_MAP, "foreign", namespace=other)) == version(foreign)


def test_a_child_that_stops_matching_is_released_not_deleted(selecting, kube):
    parent = selecting.parent(selector=SELECTOR, children=[CONFIG_MAP("a", labels=MINE)])
    child = kube.wait_for(CONFIG_MAP, "a")

    parent.edit(selector={"matchLabels": {"app": "other"}}, children=[])

    kube.wait_for(CONFIG_MAP, "a", lambda obj: not owners(obj))
    assert parent.settle().children(CONFIG_MAP) == {}
    assert uid(kube.get(CONFIG_MAP, "a")) == uid(child)


def test_a_child_relabelled_while_the_hook_thinks_is_not_deleted(selecting, kube):
    parent = selecting.parent(selector=SELECTOR, children=[CONFIG_MAP("a", labels=MINE)])
    parent.settle()

    with selecting.sync.held():
        parent.edit(children=[])
        parent.wait_call(lambda call: not call.spec["children"])
        kube.label(CONFIG_MAP, "a", {"app": "rescued"})

    kube.wait_for(CONFIG_MAP, "a", lambda obj: not owners(obj))


def test_an_object_that_took_a_childs_name_while_the_hook_thinks_is_not_deleted(lab, kube):
    controller = lab.composite()
    parent = controller.parent(children=[CONFIG_MAP("a")])
    parent.settle()

    with controller.sync.held():
        parent.edit(children=[])
        parent.wait_call(lambda call: not call.spec["children"])
        kube.delete(CONFIG_MAP, "a")
        newcomer = kube.create(CONFIG_MAP("a"))
    parent.sync_again()

    assert version(kube.get(CONFIG_MAP, "a")) == version(newcomer)


@pytest.mark.parametrize("selector", [None, {}, {"matchExpressions": [{"key": "app", "operator": "Near"}]}, "app=mine"])
def test_a_parent_without_a_usable_selector_adopts_nothing(selecting, kube, selector):
    bystander = kube.create(CONFIG_MAP("bystander", labels=MINE))

    selecting.parent(selector=selector).wait_error("selector")

    assert version(kube.get(CONFIG_MAP, "bystander")) == version(bystander)


def test_a_desired_child_that_would_not_match_the_selector_is_an_error(lab, selecting):
    parent = selecting.parent(selector=SELECTOR, children=[CONFIG_MAP("a", labels=MINE), CONFIG_MAP("b")])

    parent.wait_error("children[1]", "selector")

    assert lab.audit.writes(CONFIG_MAP) == []


@pytest.mark.parametrize("method", ["InPlace", "Recreate"])
def test_a_name_taken_by_another_object_is_reported_and_stops_nothing_else(lab, kube, method):
    theirs = kube.create(CONFIG_MAP("theirs", data={"v": "theirs"}))
    children = [CONFIG_MAP("theirs", data={"v": "ours"}), CONFIG_MAP("free")]
    parent = lab.composite(children=[CONFIG_MAP.rule(method)]).parent(children=children, status={"written": True})

    parent.wait_event("theirs")
    parent.wait_status(written=True)
    kube.wait_for(CONFIG_MAP, "free")
    assert version(kube.get(CONFIG_MAP, "theirs")) == version(theirs)

    kube.delete(CONFIG_MAP, "theirs")
    assert owners(kube.wait_for(CONFIG_MAP, "theirs")) == [parent.uid]


def test_a_refused_child_stops_neither_the_others_nor_the_status(lab, kube):
    children = [CONFIG_MAP("refused", data={"not a key": "x"}), CONFIG_MAP("fine")]
    parent = lab.composite().parent(children=children, status={"written": True})

    parent.wait_error("refused", "not a key")
    parent.wait_status(written=True)
    kube.wait_for(CONFIG_MAP, "fine")


def test_a_terminating_child_is_sent_but_neither_updated_nor_deleted_again(lab, kube):
    parent = lab.composite().parent(children=[CONFIG_MAP("a", finalizers=["lab.test/hold"])])
    kube.wait_for(CONFIG_MAP, "a")
    kube.delete(CONFIG_MAP, "a")
    parent.wait_call(lambda call: call.children(CONFIG_MAP)["a"]["metadata"]["deletionTimestamp"])
    lab.audit.clear()

    for children in ([CONFIG_MAP("a", data={"v": "2"})], []):
        parent.edit(children=children)
        assert "a" in parent.sync_again().children(CONFIG_MAP)

    assert lab.audit.writes(CONFIG_MAP) == []


def test_a_new_parent_of_the_same_name_does_not_inherit_children(lab, kube):
    controller = lab.composite()
    old = controller.parent(children=[CONFIG_MAP("a")])
    old.settle()
    old.delete("Orphan")
    old.wait_gone()

    new = controller.parent()

    assert new.settle().children(CONFIG_MAP) == {}
    assert owners(kube.get(CONFIG_MAP, "a")) == []
    assert kube.names(PARENT) == {"parent"}


def test_a_composite_may_copy_the_annotations_of_a_parent_that_is_an_attachment(lab, kube):
    def copying(call):
        annotations = {k: v for k, v in call.parent["metadata"]["annotations"].items() if "marker" not in k}
        return {"children": [CONFIG_MAP("c", annotations=annotations, data={"v": call.spec["v"]})]}

    marks = {"annotations": {"metacontroller.k8s.io/decorator-controller": "some-decorator"}}
    parent = lab.composite(copying).parent(v="1", metadata=marks)
    kube.wait_for(CONFIG_MAP, "c")
    parent.edit(v="2")
    seen = list(parent.sync_again().children(CONFIG_MAP))
    assert (seen, kube.get(CONFIG_MAP, "c")["data"], [event["message"] for event in parent.events()]) == (
        ["c"],
        {"v": "2"},
        [],
    )


def test_a_parent_never_adopts_itself(lab, kube):
    controller = lab.composite(children=[PARENT.rule()], generateSelector=False)
    parent = controller.parent(selector={"matchLabels": {"app": "x"}}, metadata={"labels": {"app": "x"}})
    assert parent.sync_again().children(PARENT) == {}
    assert "ownerReferences" not in parent.get()["metadata"]


@pytest.mark.parametrize("controller", [True, False])
def test_a_parent_never_adopts_one_of_its_owners(selecting, kube, controller):
    owner = kube.create(CONFIG_MAP("owner", labels=MINE))
    metadata = {"ownerReferences": [owner_reference(owner, controller=controller)]}
    assert selecting.parent(selector=SELECTOR, metadata=metadata).sync_again().children(CONFIG_MAP) == {}
    assert kube.get(CONFIG_MAP, "owner") == owner


def test_a_parent_never_adopts_the_parent_that_tracks_it(selecting, kube):
    tracker = kube.create(CONFIG_MAP("tracker", labels=MINE))
    metadata = {"labels": {"hookbroker.io/parent-uid": uid(tracker)}}
    assert selecting.parent(selector=SELECTOR, metadata=metadata).sync_again().children(CONFIG_MAP) == {}
    assert kube.get(CONFIG_MAP, "tracker") == tracker


def test_a_decorators_attachment_stays_its_own_when_the_parent_has_the_same_mark(lab, kube):
    marks = {"annotations": {"metacontroller.k8s.io/decorator-controller": lab.name}}
    parent = lab.composite(name=lab.name).parent(children=[], metadata=marks)
    lab.decorator({"attachments": [CONFIG_MAP("attached")]}, name=lab.name)
    kube.wait_for(CONFIG_MAP, "attached")
    assert parent.sync_again().children(CONFIG_MAP) == {}
    assert owners(kube.get(CONFIG_MAP, "attached"))


def test_an_orphan_is_adopted_only_after_a_live_read_of_the_parent(lab, kube):
    kube.create(CONFIG_MAP("orphan", labels=MINE))
    parent = lab.composite(generateSelector=False).parent(
        selector=SELECTOR, children=[CONFIG_MAP("orphan", labels=MINE)]
    )
    kube.wait_for(CONFIG_MAP, "orphan", lambda obj: owners(obj) == [parent.uid])
    parent.sync_again()

    requests = [
        (request.verb, request.resource) for request in lab.audit.requests() if request.name in ("parent", "orphan")
    ]
    assert ("get", PARENT.resource) in requests[: requests.index(("patch", CONFIG_MAP.resource))]


def test_an_unwanted_child_is_deleted_with_background_propagation(lab, kube):
    proxy = lab.proxy()
    lab.own_broker(proxy=proxy)
    parent = lab.composite().parent(children=[CONFIG_MAP("a")])
    kube.wait_for(CONFIG_MAP, "a")

    parent.edit(children=[])

    assert proxy.wait_for(lambda exchange: exchange.method == "DELETE").json()["propagationPolicy"] == "Background"
