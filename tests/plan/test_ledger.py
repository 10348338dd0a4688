"""The ledger's stored forms, and how it follows RemoteClusters."""

import pytest

from broker.model.clusters import RemoteView
from broker.model.errors import ParentError
from broker.model.keys import Key
from broker.plan.ledger import EMPTY, Ledger, OwedCluster, OwedKind, marker_name, read_ledger
from tests.plan.parents import Planner, resource, stored
from tests.support.kinds import CONFIG_MAP, PARENT, SECRET

DEFINITION = Planner(CONFIG_MAP.rule()).definition
KEY = DEFINITION.cleanup_finalizer
HOME, AWAY, SECRETS = resource(CONFIG_MAP).ref, resource(CONFIG_MAP, "eu").ref, resource(SECRET).ref
EU = OwedCluster("eu", "first", "registered")
IN_EU = Ledger(children=frozenset({OwedKind(AWAY)}), clusters=frozenset({EU}))


def parent(text=None, finalizers=(KEY,), **metadata):
    obj = PARENT("p", finalizers=list(finalizers), annotations={KEY: text} if text else {})
    return stored(PARENT, obj | {"metadata": obj["metadata"] | metadata})


def test_the_stored_form_is_stable_and_reads_back():
    ledger = Ledger(
        frozenset({OwedKind(HOME, True), OwedKind(AWAY, True)}), frozenset({OwedKind(SECRETS)}), frozenset({EU})
    )
    text = (
        '{"version":2,"kind":"Parent","children":[{"apiVersion":"v1","resource":"configmaps","outside":true,"clusters":["","eu"]}],'
        '"patches":[{"apiVersion":"v1","resource":"secrets"}],'
        '"clusters":[{"name":"eu","identity":"first","registration":"registered"}]}'
    )
    assert ledger.as_text("Parent") == text
    assert read_ledger(DEFINITION, "Parent", parent(text)) == ledger


def test_format_1_owes_all_that_is_declared_and_a_plain_parent_nothing():
    assert read_ledger(DEFINITION, "Parent", parent(finalizers=())) == EMPTY
    assert read_ledger(DEFINITION, "Parent", parent()) == Ledger(children=frozenset({OwedKind(HOME)}))
    anywhere = Planner(CONFIG_MAP.rule(scope="Cluster")).definition
    with_cluster = read_ledger(anywhere, "Parent", parent('{"version":1,"clusters":["eu"]}'))
    assert with_cluster.children == {OwedKind(HOME, True), OwedKind(AWAY, True)}
    assert with_cluster.clusters == {OwedCluster("eu")}


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        '{"version":3}',
        '{"version":2,"kind":"Parent","children":[{"apiVersion":"v1","resource":"../secrets"}]}',
    ],
)
def test_an_unreadable_ledger_is_an_error_and_never_an_empty_one(text):
    with pytest.raises(ParentError, match=KEY):
        read_ledger(DEFINITION, "Parent", parent(text))


def test_the_marker_of_an_earlier_parent_of_that_name_is_not_this_ones():
    text = Ledger(marker=f"home/{marker_name(DEFINITION, parent(uid='old'))}").as_text("Parent")
    assert read_ledger(DEFINITION, "Parent", parent(text, uid="old")).marker
    assert not read_ledger(DEFINITION, "Parent", parent(text, uid="restored")).marker


@pytest.mark.parametrize(
    ("view", "occupied", "clusters"),
    [
        (None, (), set()),
        (RemoteView({}, False, registration="again"), (), {EU}),
        (RemoteView({}, True, identity="first", registration="again"), (), {OwedCluster("eu", "first", "again")}),
        (RemoteView({}, True, identity="second", registration="registered"), (), {EU}),
        (
            RemoteView({}, True, identity="second", registration="registered"),
            ["eu"],
            {OwedCluster("eu", "second", "registered")},
        ),
        (RemoteView({}, True, identity="second", registration="again"), (), set()),
    ],
    ids=["deleted", "unreachable", "registered again", "replaced", "same children", "deleted and replaced"],
)
def test_a_cluster_is_owed_until_its_registration_is_given_up(view, occupied, clusters):
    owed = IN_EU.as_registered({"eu": view} if view else {}, occupied)
    assert owed.clusters == clusters
    assert owed.children == (IN_EU.children if clusters else set())


def test_two_changes_side_by_side_keep_each_other():
    first, second = (Ledger(children=frozenset({OwedKind(ref)})) for ref in (HOME, SECRETS))
    assert first.changed_like(EMPTY, second) == first.plus(second)
    assert first.plus(second).changed_like(first, EMPTY) == second


def test_a_foreground_deletion_covers_the_children_that_it_found():
    old, new = Key(HOME, "home", "old"), Key(HOME, "home", "new")
    ledger = EMPTY.with_collected([old])
    assert (ledger.was_collected(old), ledger.was_collected(new), EMPTY.was_collected(old)) == (True, False, False)
    assert not EMPTY.with_collected([]).was_collected(new)
