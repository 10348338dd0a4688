import pytest

from broker.model import names
from broker.model.keys import Key
from broker.plan.cascade import holding
from tests.plan.parents import resource, stored
from tests.support.kinds import CONFIG_MAP, CRD, NAMESPACE, WIDGET

# By name, the kind of each tracked child and its owners.
CHILDREN = {
    "home": (NAMESPACE, ["root"]),
    "other": (NAMESPACE, []),
    "widgets.lab.test": (CRD, []),
    "root": (CONFIG_MAP, []),
    "widget": (WIDGET, []),
    "anchor": (CONFIG_MAP, []),
    "of-widget": (CONFIG_MAP, ["widget"]),
    "of-two": (CONFIG_MAP, ["widget", "anchor"]),
    "of-a-stranger-too": (CONFIG_MAP, ["widget", "stranger"]),
}


def live(name):
    kind, owners = CHILDREN[name]
    references = [{"apiVersion": "v1", "kind": "Any", "name": owner, "uid": owner} for owner in owners]
    metadata = {"name": name, "uid": name, "annotations": {names.TRACKED_BY: "{}"}, "ownerReferences": references}
    child = stored(kind, {"metadata": metadata})
    return Key(resource(kind).ref, "home" if kind.namespaced else "", name), (resource(kind), child)


@pytest.mark.parametrize(
    ("staying", "holders"),
    [
        ("", ""),
        ("other", ""),
        ("anchor", "home root"),
        ("widget", "home root widgets.lab.test"),
        ("of-widget", "home root widget widgets.lab.test"),
        ("of-two", "anchor home root widget widgets.lab.test"),
        ("of-two anchor", "home root"),
        ("of-a-stranger-too", "home root widget widgets.lab.test"),
    ],
)
def test_what_must_stay_for_a_child(staying, holders):
    found = holding([live(name)[0] for name in staying.split()], dict(map(live, CHILDREN)))
    assert sorted(key.name for key in found) == holders.split()


@pytest.mark.parametrize(
    ("owners", "holders"), [("widget", "home root widget widgets.lab.test"), ("widget anchor", "home root")]
)
def test_the_owners_that_a_response_gives_a_child_must_stay_too(owners, holders):
    found = holding([live("anchor")[0]], dict(map(live, CHILDREN)), asked=[owners.split()])
    assert sorted(key.name for key in found) == holders.split()
