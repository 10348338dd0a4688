import copy
import random

import pytest

from broker.plan.merge import first_difference, merge


def named(*names, **fields):
    return [{"name": name, **fields} for name in names]


TCP, UDP = {"port": 53}, {"port": 53, "protocol": "UDP"}
# live, last applied, desired, result
MERGES = {
    "ours is set, a dropped one goes, theirs stays": (
        {"a": 1, "b": 1, "c": 1},
        {"a": 1, "b": 1},
        {"a": 2},
        {"a": 2, "c": 1},
    ),
    "with no record nothing goes": ({"a": 1}, None, {"b": 1}, {"a": 1, "b": 1}),
    "an empty object takes only ours": ({"m": {"a": 1, "b": 1}}, {"m": {"a": 1}}, {"m": {}}, {"m": {"b": 1}}),
    "what others filled in outlives our null": ({"a": 5, "b": {}}, {"a": None, "b": {}}, {}, {"a": 5}),
    "others' items keep their places": (named(*"1a2b3"), named(*"ab"), named(*"bxay"), named(*"1b2xa3y")),
    "a new type replaces": ({"a": {"b": 1}, "c": 1}, {}, {"a": [1], "c": {"d": 1}}, {"a": [1], "c": {"d": 1}}),
    "plain lists are replaced": (["a", "theirs"], ["a"], ["b"], ["b"]),
    "so are objects with no common key": ([{"name": "a"}, {"ip": 1}], [], named("b"), named("b")),
    "keyed lists merge": (
        named("theirs", "a", "b", x=1),
        named("a", "b"),
        named("c", "a"),
        [*named("theirs", x=1), *named("c"), *named("a", x=1)],
    ),
    "an empty list takes only ours": (named("a", "theirs"), named("a"), [], named("theirs")),
    "mountPath comes before name": (
        [{"mountPath": "/a", "name": "old", "x": 1}],
        [],
        [{"mountPath": "/a", "name": "new"}],
        [{"mountPath": "/a", "name": "new", "x": 1}],
    ),
    "one port, two protocols": (
        [TCP | {"protocol": "TCP", "nodePort": 1}, UDP | {"nodePort": 2}],
        [TCP, UDP],
        [UDP, TCP],
        [UDP | {"nodePort": 2}, TCP | {"protocol": "TCP", "nodePort": 1}],
    ),
    "one of them is dropped": ([TCP | {"protocol": "TCP"}, UDP], [TCP, UDP], [UDP], [UDP]),
    "a repeated key hides nothing": (
        named("a", x=1),
        named("a", x=1),
        named("a", x=2) + named("a", x=3),
        named("a", x=2) + named("a", x=3),
    ),
    "the next key tells items on one port apart": (
        named("theirs", "a", port=80, x=1),
        named("a", port=80),
        named("a", port=80, x=2),
        named("theirs", port=80, x=1) + named("a", port=80, x=2),
    ),
    "also when neither key would do alone": (
        named("a", port=80, x=1) + named("b", port=80, x=2) + named("b", port=81, x=3),
        named("a", "b", port=80) + named("b", port=81),
        named("b", port=81) + named("b", port=80),
        named("b", port=81, x=3) + named("b", port=80, x=2),
    ),
    "an item that was rewritten is found by its position": (
        named("a", path="/1/") + named("a", path="/2/", x=1),
        named("a", path="/1") + named("a", path="/2"),
        named("a", path="/1") + named("a", path="/2"),
        named("a", path="/1") + named("a", path="/2", x=1),
    ),
    "a new item takes over another's with its key": (
        named("theirs", port=80),
        [],
        named("a", port=80),
        named("a", port=80),
    ),
    "but not beside a third": (
        named("a", "theirs", port=80),
        named("a", port=80),
        named("a", "b", port=80),
        named("a", "theirs", "b", port=80),
    ),
    "no namespace is one too": (
        named("a", kind="K", namespace="theirs") + named("a", kind="K"),
        named("a"),
        [],
        named("a", kind="K", namespace="theirs"),
    ),
    "an item with one more field is another one": (
        named("a", path="/theirs", default=1) + named("a", default=1),
        named("a"),
        [],
        named("a", path="/theirs", default=1),
    ),
    "a default in one item moves none": (
        named("a", job="theirs", tls=0) + named("a", job="1", tls=1) + named("a", job="2", tls=0),
        named("a", job="1", tls=1) + named("a", job="2"),
        named("a", job="2"),
        named("a", job="theirs", tls=0) + named("a", job="2", tls=0),
    ),
    "an edited item is the one that it is most like": (
        named("a", host="1", t=1) + named("a", host="2", t=1, theirs=1),
        named("a", host="1", t=1) + named("a", host="2", t=1),
        named("a", host="2", t=2),
        named("a", host="2", t=2, theirs=1),
    ),
    "a second item of ours leaves theirs": (
        named("a", x="ours") + named("a", x="theirs"),
        named("a", x="ours"),
        named("a", x="ours") + named("a", x="second"),
        named("a", x="ours") + named("a", x="theirs") + named("a", x="second"),
    ),
    "a new name inherits nothing": (
        named("old", "kept", port=80, theirs=1),
        named("old", "kept", port=80),
        named("kept", "new", port=80),
        named("kept", port=80, theirs=1) + named("new", port=80),
    ),
    "a key that is a map may have got a default": (
        [{"path": {"value": value, "type": "Prefix"}} for value in ("/theirs", "/old", "/kept")],
        [{"path": {"value": value}} for value in ("/old", "/kept")],
        [{"path": {"value": value}} for value in ("/kept", "/new")],
        [{"path": {"value": value, "type": "Prefix"}} for value in ("/theirs", "/kept")]
        + [{"path": {"value": "/new"}}],
    ),
    "thousands of items may share a key": (
        [{"port": 80, "host": host, "default": 1} for host in range(3000)],
        [{"port": 80, "host": host} for host in range(1, 3000)],
        [{"port": 80, "host": host} for host in range(2, 3000)],
        [{"port": 80, "host": host, "default": 1} for host in (0, *range(2, 3000))],
    ),
    "a default in a nested list does not make theirs more alike": (
        named("a", rules=[{"x": 1, "default": 1}]) + named("a", path="/theirs"),
        named("a", rules=[{"x": 1}]),
        [],
        named("a", path="/theirs"),
    ),
    "ours is edited before theirs is taken over": (
        named("a", every=30) + named("a", path="/theirs", every=10),
        named("a", every=30),
        named("a", every=10),
        named("a", every=10) + named("a", path="/theirs", every=10),
    ),
    "an item without a namespace is not theirs": (
        named("a", namespace="x"),
        [],
        named("a"),
        named("a", namespace="x") + named("a"),
    ),
    "many named items keep others' fields through an edit": (
        named(*map(str, range(60)), port=80, x=1, theirs=1),
        named(*map(str, range(60)), port=80, x=1),
        named(*map(str, range(1, 60)), port=80, x=2),
        named(*map(str, range(1, 60)), port=80, x=2, theirs=1),
    ),
    "a key may be any value": ([{"port": {"n": 1}, "x": 1}], [], [{"port": {"n": 1}}], [{"port": {"n": 1}, "x": 1}]),
}


@pytest.mark.parametrize("case", MERGES)
def test_the_three_way_merge(case):
    *inputs, result = MERGES[case]
    assert merge(*inputs) == result


def any_object(chance, depth=3):
    """Each field keeps one type, as under a schema."""
    makers = {
        "number": lambda: chance.randrange(3),
        "words": lambda: chance.sample("abc", chance.randint(1, 3)),
        "map": lambda: any_object(chance, depth - 1),
        "items": lambda: [
            any_object(chance, depth - 1) | {"name": n} for n in chance.sample("abc", chance.randint(0, 3))
        ],
    }
    return {key: make() for key, make in makers.items() if depth and chance.random() < 0.7}


def test_a_merge_gives_what_is_wanted_settles_and_changes_no_input():
    for seed in range(300):
        chance = random.Random(seed)
        live, last, desired = inputs = [any_object(chance) for _ in range(3)]
        before = copy.deepcopy(inputs)
        merged = merge(live, last, desired)
        assert inputs == before, seed
        assert first_difference(desired, desired, merged) is None, seed
        assert merge(merged, desired, desired) == merged, seed
        assert merge(last, last, desired) == desired, seed
        assert merge(live, None, {}) == live, seed


def test_subjects_of_one_name_are_told_apart_by_their_namespaces():
    def subjects(namespaces):
        return [{"kind": "ServiceAccount", "name": "default", "namespace": namespace} for namespace in namespaces]

    for seed in range(300):
        chance = random.Random(seed)
        last, desired, theirs = (chance.sample(pool, chance.randint(0, 3)) for pool in ("abcd", "abcd", "xyz"))
        live = chance.sample(last + theirs, len(last + theirs))
        merged = [item["namespace"] for item in merge(*map(subjects, (live, last, desired)))]
        assert sorted(merged) == sorted(desired + theirs), seed


@pytest.mark.parametrize(
    ("desired", "stored_then", "live", "path"),
    [
        ({"cpu": "1000m"}, {"cpu": "1"}, {"cpu": "1", "theirs": 1}, None),
        ({"cpu": "1000m"}, {"cpu": "1"}, {"cpu": "2"}, "cpu"),
        ({"a": {"b": 1}}, {"a": {"b": 1}}, {}, "a.b"),
        ({"a": {"pruned": 1}}, {}, {}, None),
        ({"nodeName": "", "x": None, "y": {}}, {}, {"nodeName": "n", "x": 1, "y": {"a": 1}}, None),
        ({"kept": ""}, {"kept": ""}, {"kept": "edited"}, "kept"),
        ({"n": 0, "b": False}, {"n": 0, "b": False}, {"n": 0, "b": True}, "b"),
        ({"c": named("a", x=1)}, {"c": named("a", x=1)}, {"c": named("sidecar", "a", x=1)}, None),
        ({"c": named("a", x=1)}, {"c": named("a", x=1)}, {"c": named("a", x=2)}, "c[a].x"),
        ({"c": named("a")}, {"c": named("a")}, {"c": named("b")}, "c[a].name"),
        ({"args": [1]}, {"args": [1, "admitted"]}, {"args": [1, "admitted"]}, None),
        ({"args": [1]}, {"args": [1]}, {"args": [1, 2]}, "args"),
    ],
)
def test_drift_is_a_change_on_the_answers_paths_from_what_the_server_stored(desired, stored_then, live, path):
    assert first_difference(desired, stored_then, live) == path
