import json
import random

import pytest

from broker.api.decoding import read_answer
from broker.api.protocol import CompositeAnswer, DecoratorAnswer, GroupAnswer, MapAnswer, RelatedAnswer
from broker.model.errors import HookError


def read(body, model=CompositeAnswer, strict=False, max_depth=200):
    return read_answer(body, model, strict=strict, max_depth=max_depth)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "not valid JSON"),
        (b"<html>hunter2</html>", "not valid JSON"),
        (b'{"children": [{"a": "hunter2"', "not valid JSON"),
        (b"{} {}", "not valid JSON"),
        (b'{"status": {"a": NaN}}', "not valid JSON"),
        (b'{"children": [{"a": "\\ud800hunter2"}]}', "not valid JSON"),
        (b'{"children": [{"a": "hunter2\xff"}]}', r"not UTF-8 \(byte 28\)"),
        (b"null", "expected `object`, got `null`"),
        (b"[]", "expected `object`, got `array`"),
        (b'{"children": {"a": "hunter2"}}', "children: expected `array"),
        (b'{"status": "hunter2"}', "status: expected `object"),
        (b'{"status": {"a": 1e999}}', "status.*out of range"),
        (b'{"finalized": "hunter2"}', "finalized: expected `bool"),
        (b'{"resyncAfterSeconds": "hunter2"}', "resyncAfterSeconds: expected `float"),
        (b'{"groups": [{"name": "a"}, {}]}', r"groups\[1\]: object missing required field `name`"),
        (b'{"status": ' + b"[" * 100_000, "more than 200 levels deep"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_malformed_answer_is_named_with_its_place_and_not_quoted(body, message):
    with pytest.raises(HookError, match=message) as raised:
        read(body)
    assert "hunter2" not in str(raised.value)


def test_a_whole_number_in_a_status_is_an_integer_as_the_server_will_store_it():
    assert json.dumps(read(b'{"status": {"a": [2.0, 1e2, 0.5]}}').status) == '{"a": [2, 100, 0.5]}'


@pytest.mark.parametrize(
    ("model", "answer", "place"),
    [
        (CompositeAnswer, {"childs": []}, "childs"),
        (CompositeAnswer, {"error": {"why": ""}}, "error.why"),
        (CompositeAnswer, {"events": [{}, {"text": ""}]}, "events[1].text"),
        (
            RelatedAnswer,
            {"relatedResources": [{"apiVersion": "v1", "resource": "pods", "labelSelector": {"app": "a"}}]},
            "relatedResources[0].labelSelector.app",
        ),
    ],
)
def test_an_unknown_field_is_refused_only_when_strict(model, answer, place):
    body = json.dumps(answer).encode()
    assert isinstance(read(body, model), model)
    with pytest.raises(HookError) as raised:
        read(body, model, strict=True)
    assert f"unknown field {place}," in str(raised.value)


def test_strictness_ends_at_objects_and_statuses_and_the_last_repeated_field_counts():
    answer = read(b'{"error": {"reason": "A"}, "error": null, "status": {"x": 1}, "children": [{"y": 1}]}', strict=True)
    assert (answer.error, answer.status, len(answer.children)) == (None, {"x": 1}, 1)


@pytest.mark.parametrize("seed", range(10))
def test_the_depth_limit_is_exact_whatever_the_strings_hold(seed):
    chance = random.Random(seed)

    def text():
        return "".join(chance.choices('[]{}"\\a', k=8))

    depth, value = chance.randint(3, 30), text()
    for _ in range(depth - 2):
        value = chance.choice([[text(), value], {text(): value}])
    body = json.dumps({"status": {"wide": [] if depth < 4 else [[]] * 40_000, "deep": value}}).encode()
    assert read(body, max_depth=depth).status["deep"] == value
    with pytest.raises(HookError, match="--max-answer-depth"):
        read(body, max_depth=depth - 1)


MANIFEST = b'{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}'


@pytest.mark.parametrize(
    ("model", "field"),
    [
        (CompositeAnswer, b"attachments"),
        (CompositeAnswer, b"childs"),
        (CompositeAnswer, b"Children"),
        (DecoratorAnswer, b"children"),
        (MapAnswer, b"children"),
        (GroupAnswer, b"groups"),
    ],
)
def test_children_under_another_field_do_not_read_as_none(model, field):
    for items in (MANIFEST, b"null, " + MANIFEST, b"[%s]" % MANIFEST):
        with pytest.raises(HookError, match=f"lists objects under {field.decode()}, but"):
            read(b'{"%s": [ %s]}' % (field, items), model)
    assert read(b'{"%s": [], "x": {"%s": [%s]}}' % (field, field, MANIFEST), model) == model()


def test_a_loose_answer_without_children_may_have_other_lists():
    rules = b'"relatedResources": [{"apiVersion": "v1", "resource": "pods"}]'
    assert read(b'{%s, "status": {"made": [%s]}, "patches": [%s]}' % (rules, MANIFEST, MANIFEST)).children is None


def test_a_loose_answer_may_serve_two_kinds_of_controller():
    assert read(b'{"children": [%s], "attachments": []}' % MANIFEST, DecoratorAnswer).attachments == []


def test_children_under_the_wrong_field_are_refused_beside_groups_and_in_one():
    with pytest.raises(HookError, match="the answer lists objects under children"):
        read(b'{"children": [%s], "groups": []}' % MANIFEST, DecoratorAnswer)
    with pytest.raises(HookError, match=r"groups\[1\] lists objects under attachments"):
        read(b'{"children": [], "groups": [{"name": "a"}, {"name": "b", "attachments": [%s]}]}' % MANIFEST)
