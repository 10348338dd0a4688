"""What the gate lets through, and on which evidence."""

import random
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from broker.definition.admission import VALIDATING
from broker.model import names
from broker.model.actions import Action, How, Verb, action_on, create, delete, edit_metadata, remove_finalizers
from broker.model.approval import Approved
from broker.plan.gate import BRAKED, RULES, DeleteBudget, Evidence, withhold_unsafe
from broker.plan.marker import DeleteMarker
from tests.plan.parents import Planner, edited, resource, stored
from tests.support.kinds import CONFIG_MAP, PARENT, REVISION

SHOP = Planner(CONFIG_MAP.rule())
OWNERSHIP, CONTROLLER, CONFIG_MAPS = SHOP.ownership, SHOP.definition.id, resource(CONFIG_MAP)
CHILD = stored(CONFIG_MAP, SHOP.child(CONFIG_MAP, "a", group="db"))
STRANGER = stored(CONFIG_MAP, CONFIG_MAP("a", namespace="home"))
KEY = SHOP.desired(CONFIG_MAP, "a").key
OWNED_MARKS = SHOP.desired(CONFIG_MAP, "a").marks
RETAINING_MARKS = OWNERSHIP.retaining(CONFIG_MAPS, "home", "a", OWNED_MARKS)
RETAINED = stored(CONFIG_MAP, RETAINING_MARKS.added_to(CONFIG_MAP("a", namespace="home")))
FINALIZERS = [
    CONTROLLER.hook_finalizer,
    CONTROLLER.cleanup_finalizer,
    names.CONTROLLER_FINALIZER,
    "others.example/hold",
]
HELD = stored(PARENT, PARENT("shop", finalizers=FINALIZERS))


def recreation(live, known=True):
    action = delete(Verb.RECREATE, CONFIG_MAPS, live)
    action.difference = ({"n": 1}, {"n": 2}) if known else None
    return action


def withdrawal(manager=OWNERSHIP.patch_manager):
    action = action_on(STRANGER, CONFIG_MAPS, Verb.WITHDRAW, How.APPLY, {})
    action.manager = manager
    return action


def narrowing():
    action = action_on(STRANGER, CONFIG_MAPS, Verb.PATCH, How.APPLY, {})
    action.manager, action.narrows = OWNERSHIP.patch_manager, True
    return action


def revision(owners):
    return delete(Verb.REVISION, resource(REVISION), stored(REVISION, REVISION("r", ownerReferences=owners)))


def unfinalizing(name):
    return remove_finalizers(resource(PARENT), HELD, name)


ALL_CLEAR = Evidence(
    controller=CONTROLLER,
    ownership=OWNERSHIP,
    answered=True,
    desired_patches=(),
    parent_confirmed=True,
    finalized=True,
    remaining=(),
)
INCOMPLETE, PENDING = {"incomplete": "a cluster is away"}, {"writes_pending": True}
REMAINING = [{"remaining": None}, {"remaining": ["a child"]}]
SILENT = [
    {"desired": {KEY}},
    {"answered": False},
    {"silent": {KEY.ref: "sync hook"}},
    {"silent_groups": ["db"]},
    {"waiting_groups": ["db"]},
    {"misread": {"a"}},
    {"desired_uids": {CHILD.uid}},
]
PROTECTED = [{"retained": {KEY}}, {"orphaning": True}, {"parent_confirmed": False}]

# For each row of the gate's table: an action, the evidence that it needs beyond ALL_CLEAR, and each thing that bars it.
CASES = {
    "delete": (delete(Verb.DELETE, CONFIG_MAPS, CHILD), {}, [*SILENT, INCOMPLETE, *PROTECTED, {"ownership": None}]),
    "recreate": (recreation(CHILD), {"desired": {KEY}}, [{"desired": ()}, INCOMPLETE, *PROTECTED]),
    "release": (
        OWNERSHIP.release(CONFIG_MAPS, CHILD),
        {},
        [*SILENT, INCOMPLETE, {"ownership": None}, {"in_unmarked_holders": {KEY}}],
    ),
    "unprotect": (
        edit_metadata(Verb.MARK, CONFIG_MAPS, RETAINED, OWNED_MARKS.as_patch(RETAINED)),
        {"unretained": {KEY}},
        [{"unretained": ()}, {"parent_confirmed": False}, INCOMPLETE],
    ),
    "adopt": (edit_metadata(Verb.ADOPT, CONFIG_MAPS, STRANGER, {}), {}, [{"parent_confirmed": False}]),
    "withdraw": (withdrawal(), {}, [{"desired_patches": None}, {"desired_patches": {KEY}}, INCOMPLETE]),
    "narrow": (narrowing(), {}, [{"desired_patches": None}, INCOMPLETE]),
    "revision": (revision([OWNERSHIP.reference()]), {}, [{"answered": False}, {"desired_patches": None}, INCOMPLETE]),
    "forget": (edit_metadata(Verb.FORGET, resource(PARENT), HELD, {}), {}, [INCOMPLETE, PENDING, {"remaining": None}]),
    "marker": (DeleteMarker("home/marker").action(resource(PARENT), HELD), {}, [INCOMPLETE, PENDING, *REMAINING]),
    "collect": (
        delete(Verb.COLLECT, resource(PARENT), replace(OWNERSHIP.parent, deleting=True), "Foreground"),
        {},
        [INCOMPLETE, {"orphaning": True}, {"ownership": None}],
    ),
    "unregister": (
        delete(Verb.UNREGISTER, VALIDATING, CHILD),
        {"controller_uid": CHILD.owner, "needed_configurations": ()},
        [{"controller_uid": "another"}, {"needed_configurations": None}, {"needed_configurations": [VALIDATING]}],
    ),
    "hook finalizer": (
        unfinalizing(FINALIZERS[0]),
        {},
        [{"finalized": False}, {"unfinished": ["a write"]}, INCOMPLETE],
    ),
    "cleanup finalizer": (unfinalizing(FINALIZERS[1]), {}, [INCOMPLETE, PENDING, *REMAINING]),
    "controller finalizer": (unfinalizing(FINALIZERS[2]), {}, REMAINING),
}


def passes(action, evidence=ALL_CLEAR, **changes):
    approved, withheld = withhold_unsafe([action], replace(evidence, **changes))
    assert len(approved) + len(withheld) == 1
    assert all(each.reason for each in withheld)
    return bool(approved)


@pytest.mark.parametrize("row", CASES)
def test_an_action_passes_on_full_evidence_and_on_nothing_less(row):
    action, needed, bars = CASES[row]
    assert passes(action, **needed)
    assert [bar for bar in bars if passes(action, **needed | bar)] == []
    assert not passes(action, Evidence(controller=CONTROLLER))


@pytest.mark.parametrize("verb", [Verb.DELETE, Verb.RECREATE])
def test_a_holder_of_a_child_that_stays_is_not_deleted(verb):
    action, needed, _ = CASES[verb]
    assert not passes(action, **needed, holding={KEY})


@pytest.mark.parametrize(
    "action",
    [
        delete(Verb.DELETE, CONFIG_MAPS, STRANGER),
        delete(Verb.DELETE, CONFIG_MAPS, stored(CONFIG_MAP, SHOP.child(CONFIG_MAP, "a", namespace="away"))),
        delete(
            Verb.DELETE, CONFIG_MAPS, stored(CONFIG_MAP, edited(CHILD.decoded(), annotations={names.RETAIN: "true"}))
        ),
        OWNERSHIP.release(CONFIG_MAPS, STRANGER),
        edit_metadata(Verb.ADOPT, CONFIG_MAPS, CHILD, {}),
        withdrawal("somebody-else"),
        revision([]),
        unfinalizing("others.example/hold"),
        delete(Verb.COLLECT, resource(PARENT), OWNERSHIP.parent, "Foreground"),
        delete(Verb.UPDATE, CONFIG_MAPS, CHILD),
        edit_metadata(Verb.MARK, resource(PARENT), HELD, {"finalizers": None}),
    ],
    ids=[
        "a stranger",
        "marks outside the scope",
        "a retained child",
        "releasing a stranger",
        "adopting what has a controller",
        "another manager's fields",
        "another parent's revision",
        "another controller's finalizer",
        "a living parent",
        "a delete under a harmless verb",
        "all finalizers under a harmless verb",
    ],
)
def test_no_evidence_is_enough_for(action):
    assert not passes(action)
    assert not passes(action, uninstalling=True)


def test_a_recreation_needs_a_known_difference_in_a_child_of_ours():
    assert not passes(recreation(CHILD, known=False), desired={KEY})
    assert not passes(recreation(STRANGER), desired={KEY})


def writes_with(marks):
    """Each way in which the retained child can be given those marks."""
    whole = marks.added_to(CONFIG_MAP("a", namespace="home"))
    return [
        create(Verb.CREATE, CONFIG_MAPS, whole),
        action_on(RETAINED, CONFIG_MAPS, Verb.UPDATE, How.REPLACE, whole),
        action_on(RETAINED, CONFIG_MAPS, Verb.UPDATE, How.APPLY, whole),
        edit_metadata(Verb.MARK, CONFIG_MAPS, RETAINED, marks.as_patch(RETAINED)),
        edit_metadata(Verb.ADOPT, CONFIG_MAPS, RETAINED, marks.as_patch(RETAINED)),
    ]


@pytest.mark.parametrize(
    ("marks", "passing"),
    [
        (RETAINING_MARKS, [True] * 5),
        (OWNED_MARKS, [False] * 5),
        (RETAINING_MARKS._replace(owner=OWNERSHIP.reference()), [False] * 5),
        (OWNED_MARKS._replace(owner=None), [True, *[False] * 4]),
    ],
    ids=["as it is", "owned and unmarked", "owned", "unmarked"],
)
def test_no_write_ends_a_childs_protection_until_an_answer_does(marks, passing):
    assert [passes(write, retained={KEY}) for write in writes_with(marks)] == passing
    assert all(passes(write, retained={KEY}, unretained={KEY}) for write in writes_with(marks))


@pytest.mark.parametrize(
    "action",
    [
        OWNERSHIP.release(CONFIG_MAPS, RETAINED, retained=True),
        action_on(RETAINED, CONFIG_MAPS, Verb.PATCH, How.APPLY, {"metadata": {"annotations": {"a": "1"}}}),
        edit_metadata(Verb.DECORATE, CONFIG_MAPS, RETAINED, {"annotations": {"a": None}}),
        action_on(CHILD, CONFIG_MAPS, Verb.UPDATE, How.REPLACE, CHILD.decoded()),
    ],
    ids=["a release", "a patch", "a decoration", "an update of a holder that is yet to be marked"],
)
def test_a_retained_child_loses_no_protection_by(action):
    assert passes(action, retained={KEY})


def test_uninstalling_frees_the_parents_and_nothing_else():
    uninstalling = Evidence(controller=CONTROLLER, uninstalling=True)
    assert [row for row, (action, _, _) in CASES.items() if passes(action, uninstalling)] == [
        "hook finalizer",
        "cleanup finalizer",
    ]


@pytest.mark.parametrize(
    ("remaining", "exempt", "allowed"), [(3, 0, True), (2, 0, False), (2, 1, True), (0, 3, True), (-1, 3, False)]
)
def test_the_deletes_of_one_sync_pass_the_brake_together_or_not_at_all(remaining, exempt, allowed):
    children = [stored(CONFIG_MAP, SHOP.child(CONFIG_MAP, name)) for name in "abc"]
    actions = [
        create(Verb.CREATE, CONFIG_MAPS, CONFIG_MAP("new")),
        *(delete(Verb.DELETE, CONFIG_MAPS, child) for child in children),
    ]
    budget = DeleteBudget(remaining, {child.uid for child in children[:exempt]})
    approved, withheld = withhold_unsafe(actions, replace(ALL_CLEAR, budget=budget))
    assert (len(approved), [each.reason for each in withheld]) == ((4, []) if allowed else (1, [BRAKED] * 3))


@pytest.mark.parametrize("row", CASES)
def test_only_the_gate_can_approve_what_destroys(row):
    action = CASES[row][0]
    harmless_first = Action(
        verb=Verb.MARK, how=How.REPLACE, resource=CONFIG_MAPS, namespace="", name="a", body={}, then=action
    )
    for each in (action, harmless_first):
        with pytest.raises(TypeError, match="has not passed the gate"):
            Approved(each)
    assert not passes(harmless_first, **INCOMPLETE)
    assert passes(harmless_first) is action.narrows  # a patch may follow the write that prepares its managedFields


@pytest.mark.parametrize("row", [row for row, (_, _, bars) in CASES.items() if INCOMPLETE in bars])
def test_only_a_child_whose_own_hook_saw_everything_is_exempt_from_what_another_missed(row):
    action, needed, _ = CASES[row]
    assert passes(action, **needed, **INCOMPLETE, informed={KEY}) is (action.key == KEY)
    assert not passes(action, **needed, **INCOMPLETE, informed={KEY._replace(name="other")})


@pytest.mark.parametrize("seed", range(5))
def test_whatever_else_is_known_nothing_unknown_is_destroyed(seed):
    rng, passed = random.Random(seed), 0
    doubts = [bar for _, _, bars in CASES.values() for bar in bars]
    for _ in range(2000):
        action, needed, bars = CASES[rng.choice(list(CASES))]
        fields = dict(needed)
        for doubt in rng.sample(doubts, rng.randrange(4)):
            fields |= doubt
        if passes(action, **fields):
            passed += 1
            assert not any(bar.items() <= fields.items() for bar in bars), (action.verb, fields)
    assert passed > 200


def test_the_manual_mirrors_the_table_and_each_row_has_its_cases():
    manual = (Path(__file__).parents[2] / "docs/guarantees.md").read_text()
    table = manual.partition("| Write | Conditions |")[2].partition("\n\n")[0]
    rules = {str(row): [rule.__name__.strip("_").replace("_", " ") for rule in rules] for row, rules in RULES.items()}
    assert {row: text.split(", ") for row, text in re.findall(r"\| `(.+)` \| (.+) \|", table)} == rules
    assert [name for listed in rules.values() for name in listed if f"\n| {name} | " not in manual] == []
    assert CASES.keys() == rules.keys()
