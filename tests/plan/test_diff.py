"""Whether a child differs, and how many dry runs it takes to know."""

import pytest

from broker.definition.controller import ControllerName
from broker.definition.resources import ChildRule
from broker.model import names
from broker.model.actions import How
from broker.model.keys import Key
from broker.plan.desired import DesiredChild
from broker.plan.diff import Baseline, Diff, diff_child
from broker.plan.ownership import Marks, Ownership
from broker.plan.writes import ChildWrites
from broker.util.jsontext import encode, go_json
from tests.support.kinds import PARENT, WIDGET
from tests.support.stored import resource_of, stored

SAME, DIFFERS, UNSURE = Diff
ASKED, REWRITTEN, DRIFTED, REFUSED = {"cpu": "1000m"}, {"cpu": "1"}, {"cpu": "2"}, None


def child(spec, last=None):
    annotations = {names.LAST_APPLIED: go_json(WIDGET("a", namespace="ns", spec=last))} if last else {}
    return stored(kind=WIDGET, content={"spec": spec}, annotations=annotations)


def writes(answer, live):
    parent, resource = stored("parent", kind=PARENT), resource_of(WIDGET)
    ownership = Ownership(ControllerName("CompositeController", "c"), resource_of(PARENT), parent, parent.uid)
    marks = Marks(parent.uid, ownership.reference(), {}, {})
    raw = encode(WIDGET("a", spec=answer))
    desired = DesiredChild(
        key=Key(resource.ref, "ns", "a"),
        resource=resource,
        rule=ChildRule(ref=resource.ref),
        raw=raw,
        place="children[0]",
        group="",
        marks=marks,
        ownership=ownership,
    )
    return ChildWrites(desired, live, False, names.CHILD_MANAGER)


def diffed(answer, live, *, baseline=None, recreating=False, dry_runs=()):
    """`dry_runs` has the spec that the server makes of the update, then of the create. Exactly those must be asked."""
    steps, result = diff_child(writes(answer, live), baseline, recreating), None
    for spec, how in zip(dry_runs, (How.REPLACE, How.CREATE), strict=False):
        action = steps.send(result)
        assert action.how is how
        result = spec and action.body | {"spec": spec}
    with pytest.raises(StopIteration) as end:
        steps.send(result)
    return end.value.value


def test_what_others_added_is_no_difference():
    assert diffed(ASKED, child(ASKED | {"theirs": 1}, last=ASKED), recreating=True).diff is SAME


@pytest.mark.parametrize("answer", [DRIFTED, {}])
def test_a_changed_answer_differs_with_no_dry_run(answer):
    assert diffed(answer, child(REWRITTEN, last=ASKED)).diff is DIFFERS


@pytest.mark.parametrize(("live", "expected"), [(REWRITTEN, (SAME, "")), (DRIFTED, (DIFFERS, "spec.cpu"))])
def test_a_baseline_tells_a_rewritten_value_from_drift_with_no_dry_run(live, expected):
    written = child(REWRITTEN, last=ASKED)
    baseline = Baseline(1, writes(ASKED, written).digest, written)
    assert diffed(ASKED, child(live, last=ASKED), baseline=baseline, recreating=live is REWRITTEN) == expected


@pytest.mark.parametrize(
    ("dry_runs", "diff"),
    [
        ([DRIFTED], SAME),
        ([REWRITTEN, REWRITTEN], DIFFERS),
        ([REWRITTEN, DRIFTED], SAME),
        ([REFUSED, REWRITTEN], DIFFERS),
        ([REFUSED, DRIFTED], SAME),
        ([REFUSED, REFUSED], UNSURE),
    ],
)
def test_a_drifted_custom_resource_is_recreated_only_if_a_new_one_would_differ(dry_runs, diff):
    written = child(REWRITTEN, last=ASKED)
    baseline = Baseline(1, writes(ASKED, written).digest, written)
    found = diffed(ASKED, child(DRIFTED, last=ASKED), baseline=baseline, recreating=True, dry_runs=dry_runs)
    assert found.diff is diff


@pytest.mark.parametrize(
    ("live", "recreating", "dry_runs", "diff"),
    [
        (REWRITTEN, False, [REWRITTEN], SAME),
        (REWRITTEN, True, [REWRITTEN], SAME),
        (DRIFTED, False, [REWRITTEN], DIFFERS),
        (DRIFTED, True, [REWRITTEN, REWRITTEN], DIFFERS),
        (DRIFTED, True, [REWRITTEN, DRIFTED], SAME),  # admission changes new objects only
        (REWRITTEN, True, [REFUSED, REWRITTEN], SAME),
        (DRIFTED, True, [REFUSED, REWRITTEN], DIFFERS),
        (DRIFTED, True, [REFUSED, REFUSED], UNSURE),
    ],
)
def test_with_no_baseline_the_server_is_asked_and_a_refusal_alone_proves_nothing(live, recreating, dry_runs, diff):
    assert diffed(ASKED, child(live, last=ASKED), recreating=recreating, dry_runs=dry_runs).diff is diff


@pytest.mark.parametrize("recreating", [True, False])
def test_a_new_order_of_a_keyed_list_is_a_difference(recreating):
    before, after = ({"env": [{"name": name} for name in order]} for order in ("ab", "ba"))
    assert diffed(after, child(before, last=before), recreating=recreating).diff is DIFFERS


def test_an_order_that_was_merged_wrongly_is_put_right_but_recreates_nothing():
    wrong, asked = ({"env": [{"name": name} for name in order]} for order in ("ab", "ba"))
    assert diffed(asked, child(wrong, last=asked), dry_runs=[asked]).diff is DIFFERS
    assert diffed(asked, child(wrong, last=asked), recreating=True).diff is SAME
