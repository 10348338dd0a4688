"""What a repair keeps of others' edits."""

import pytest

from broker.plan.accepted_edits import with_accepted_edits, with_fields_taken_over


def item(**fields):
    return {"items": [{"name": "a", **fields}]}


@pytest.mark.parametrize(
    ("applied", "asked", "live", "result"),
    [
        ({"a": 1}, {"a": 2}, {"a": 2}, {"a": 2}),
        ({"a": 1}, {"a": 2}, {"a": 3}, {"a": 1}),
        ({"a": 1}, {"a": 0}, {"a": 0}, {"a": 0}),
        ({"a": 1}, {}, {}, {}),
        ({"a": 1}, {}, {"a": 2}, {"a": 1}),
        ({"a": 1}, {"a": 1}, {}, {"a": 1}),
        ({"a": "1.10"}, {"a": "1.10"}, {"a": "1.1"}, {"a": "1.10"}),
        ({"a": None}, {}, {}, {"a": None}),
        ({"a": "1Gi"}, {"a": "2048Mi"}, {"a": "2Gi"}, {"a": "2048Mi"}),
        ({"a": "1"}, {"a": "2.0"}, {"a": "2"}, {"a": "2.0"}),
        (item(v=1), {"items": [{"name": "b"}]}, {"items": []}, {"items": []}),
        ({}, {"m": {"a": 1, "b": 1}}, {"m": {"a": 1, "c": 1}}, {"m": {"a": 1}}),
        ({}, {"m": {"a": 1}}, {"m": {"a": 2}}, {}),
        (item(v=1), item(v=2), item(v=2, default=1), item(v=2)),
        (item(v=1), {"items": []}, item(v=2), item(v=1)),
    ],
)
def test_an_edit_is_accepted_if_the_hook_asks_for_its_value(applied, asked, live, result):
    assert with_accepted_edits(applied, asked, live) == result


@pytest.mark.parametrize(
    ("applied", "asked", "live", "result"),
    [
        ({"a": 1}, {"a": 2, "b": 2}, {"a": 3, "b": 3, "c": 3}, {"a": 1, "b": 3}),
        ({}, {"new": 1}, {}, {}),
        ({"a": 1}, {}, {}, {"a": 1}),
        ({}, {"metadata": {"finalizers": ["ours"]}}, {"metadata": {"finalizers": ["theirs"]}}, {}),
        ({}, {"args": ["a"]}, {"args": ["a", "b"]}, {"args": ["a", "b"]}),
        ({}, item(v=1), {"items": [{"name": "theirs"}, {"name": "a", "v": 2}]}, item(v=2)),
        (item(), item(v=1), item(v=2, default=1), item(v=2)),
    ],
)
def test_a_field_that_the_record_lacks_comes_from_the_child(applied, asked, live, result):
    assert with_fields_taken_over(applied, asked, live) == result
