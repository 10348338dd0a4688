import random

import pytest

from broker.model.actions import How
from broker.plan.children import Child, ChildState
from broker.plan.revisions import claim_of, read_revisions, save_revisions
from broker.plan.rollout import roll
from tests.plan.rolling import PODS, REVISION_RESOURCE, ownership, rolling_rule, stored, stored_revision, wanted_pod

RULE = rolling_rule()
STANDINGS = {
    "ready": ChildState.SETTLED,
    "unready": ChildState.SETTLED,
    "differs": ChildState.DIFFERS,
    "broken": ChildState.DIFFERS,
    "missing": ChildState.MISSING,
    "terminating": ChildState.TERMINATING,
    "foreign": ChildState.FOREIGN,
}


def child(name, state):
    status = {"conditions": [{"type": "Ready", "status": str(state not in ("unready", "broken"))}]}
    live = None if state in ("missing", "foreign") else stored(PODS, name, status=status)
    return Child(wanted_pod(name, RULE), live, STANDINGS[state])


def revisions_of(image, saved, answered):
    revisions = read_revisions({"spec": {"image": image}}, [("spec",)], saved, {("", "Pod")})
    for revision in revisions[1:]:
        desired = [wanted_pod(name, RULE, image=revision.parent["spec"]["image"]) for name in answered]
        revision.desired = {claim_of(each): each for each in desired}
    return revisions


def old_and_new(on_new, on_old, answered="abc"):
    claims = {"new": on_new, "old": on_old}
    saved = [stored_revision(image, {"spec": {"image": image}}, names) for image, names in claims.items()]
    return revisions_of("new", saved, answered)


def claimed(revision):
    return "".join(claim.name for claim in revision.claims)


def held(rollout):
    return "".join(each.desired.key.name for each in rollout.held)


# The states of a, b and c; who is on the new and the old revision; then who is on the new one, who is held, and why.
STEPS = {
    "the first moves": ("differs differs differs", "", "abc", "a", "bc", "RolloutProgressing: updating Pod a"),
    "the next moves": ("ready differs differs", "a", "bc", "ab", "c", "RolloutProgressing: updating Pod b"),
    "done": ("ready ready unready", "abc", "", "abc", "", "OnLatestRevision"),
    "one is unready": ("unready differs differs", "a", "bc", "a", "bc", "RolloutWaiting: waiting for child Pod a"),
    "one is missing": ("missing differs differs", "a", "bc", "a", "bc", "RolloutWaiting: missing child Pod a"),
    "one is going": ("terminating differs differs", "a", "bc", "a", "bc", "RolloutWaiting: waiting for child Pod a"),
    "one's name is taken": ("foreign differs differs", "a", "bc", "a", "bc", "RolloutWaiting"),
    "equal ones join at once": ("differs ready ready", "", "abc", "abc", "", "RolloutProgressing: updating Pod a"),
    "a new one joins, and is awaited": ("differs differs missing", "", "ab", "c", "ab", "RolloutWaiting"),
    "a move cut short is finished": ("differs differs differs", "a", "bc", "a", "bc", "updating Pod a"),
    "one that is down anyway moves first": ("differs missing differs", "", "abc", "b", "ac", "updating Pod b"),
    "the newer claim wins": ("differs differs differs", "b", "abc", "ab", "bc", "updating Pod a"),
    "a broken one that has moved goes first": ("differs differs broken", "c", "ab", "c", "ab", "updating Pod c"),
    "all differ on one revision": ("differs differs differs", "abc", "", "abc", "bc", "updating Pod a"),
    "and wait for each other": ("unready differs differs", "abc", "", "abc", "bc", "RolloutWaiting"),
    "the revisions were lost": ("differs differs differs", "", "", "abc", "bc", "updating Pod a"),
}


@pytest.mark.parametrize(("states", "on_new", "on_old", "then_new", "then_held", "why"), STEPS.values(), ids=STEPS)
def test_one_step(states, on_new, on_old, then_new, then_held, why):
    new, old = revisions = old_and_new(on_new, on_old)

    rollout = roll(list(map(child, "abc", states.split())), {}, revisions)

    assert (claimed(new), held(rollout), rollout.restored) == (then_new, then_held, [])
    assert sorted(claimed(new) + claimed(old)) == ["a", "b", "c"]
    assert why in "{reason}: {message}".format(**rollout.condition)
    assert rollout.condition["status"] == str(why == "OnLatestRevision")


@pytest.mark.parametrize(("old_answer", "restored", "on_old"), [("abc", [b"old"], "bc"), ("ab", [], "b")])
def test_a_missing_child_comes_back_from_its_own_revision_if_that_still_wants_it(old_answer, restored, on_old):
    revisions = old_and_new("a", "bc", old_answer)

    rollout = roll([child("a", "unready"), child("b", "differs"), child("c", "missing")], {}, revisions)

    assert [desired.raw for desired in rollout.restored] == restored
    assert claimed(revisions[1]) == held(rollout) == on_old


def test_a_child_that_is_no_longer_wanted_loses_its_claim_and_holds_nothing_up():
    revisions = old_and_new("a", "bc")

    roll([child("b", "differs")], {}, revisions)

    assert list(map(claimed, revisions)) == ["b", ""]


@pytest.mark.parametrize(
    ("first", "on_new", "on_old", "awaited", "then_new"),
    [
        ("differs", "", "abc", [], "b"),
        *((state, "", "abc", [], "") for state in ("broken", "missing", "terminating")),
        ("missing", "", "bc", [], "b"),
        ("ready", "a", "bc", [], "ab"),
        ("differs", "a", "bc", [], "ab"),
        *((state, "a", "bc", [], "a") for state in ("unready", "broken", "missing", "terminating")),
        *((state, "a", "bc", ["db"], "ac") for state in ("unready", "broken", "missing", "terminating")),
    ],
)
def test_a_waiting_child_that_is_down_holds_up_all_but_its_dependencies(first, on_new, on_old, awaited, then_new):
    revisions = old_and_new(on_new, on_old)
    children = [child("a", first), child("b", "differs"), child("c", "differs")]
    children[2].desired.group = "db"

    roll(children, {children[0]: awaited}, revisions)

    assert claimed(revisions[0]) == then_new


UP = {"conditions": [{"type": "Up", "status": "False", "reason": "Fine"}]}


@pytest.mark.parametrize(
    ("method", "checks", "status", "goes_on"),
    [
        ("RollingRecreate", [], None, True),
        ("RollingRecreate", [{"type": "Up"}], UP, True),
        ("RollingRecreate", [{"type": "Up"}, {"type": "Other"}], UP, False),
        ("RollingRecreate", [{"type": "Up", "status": "True"}], UP, False),
        ("RollingRecreate", [{"type": "Up", "status": "False", "reason": "Fine"}], UP, True),
        ("RollingRecreate", [{"type": "Up", "reason": "Other"}], UP, False),
        ("RollingRecreate", [{"type": "Up"}], {"conditions": "text"}, False),
        ("RollingRecreate", [], {"observedGeneration": 1}, True),
        ("RollingInPlace", [], {"observedGeneration": 1}, False),
        ("RollingInPlace", [], {"observedGeneration": 2}, True),
        ("RollingInPlace", [], {"observedGeneration": 0}, True),  # a Go struct's field that nothing sets
        ("RollingInPlace", [], {}, True),
    ],
)
def test_what_a_moved_child_must_show(method, checks, status, goes_on):
    live = stored(PODS, "a", metadata={"generation": 2}, status=status)
    moved = Child(wanted_pod("a", rolling_rule(method, checks)), live, ChildState.SETTLED)

    rollout = roll([moved, child("b", "differs")], {}, old_and_new("a", "b"))

    assert held(rollout) == ("" if goes_on else "b")


class World:
    """Pods that are recreated, and a broker that remembers nothing and may die after any write."""

    NAMES = "abcde"

    def __init__(self):
        self.image = "1"
        self.pods = dict.fromkeys(self.NAMES, "1")
        self.unready = set()
        self.revisions = {}

    def sync(self, most_writes=None):
        saved = [stored_revision(name, *content) for name, content in self.revisions.items()]
        revisions = revisions_of(self.image, saved, self.NAMES)
        children = [child(name, self._state(name)) for name in self.NAMES]
        rollout = roll(children, {}, revisions)
        writes = [(self._save, action) for action in save_revisions(revisions, ownership(), REVISION_RESOURCE, "ns")]
        free = [(each.desired.key.name, each.state) for each in children if each not in rollout.held]
        doomed = [name for name, state in free if state is ChildState.DIFFERS]
        writes += [(self.pods.pop, name) for name in doomed]
        writes += [(self._create, name, self.image) for name, state in free if state is ChildState.MISSING]
        writes += [(self._create, desired.key.name, desired.raw.decode()) for desired in rollout.restored]

        assert len(doomed) <= 1
        assert not doomed or "unready" not in map(self._state, self.NAMES)
        for write, *arguments in writes[:most_writes]:
            write(*arguments)
        return rollout

    def _state(self, name):
        if self.pods.get(name) != self.image:
            return "differs" if name in self.pods else "missing"
        return "unready" if name in self.unready else "ready"

    def _create(self, name, image):
        assert name not in self.pods
        self.pods[name] = image
        self.unready.add(name)

    def _save(self, action):
        if action.how is How.DELETE:
            del self.revisions[action.name]
        else:
            patch = action.body["parentPatch"] if action.how is How.CREATE else self.revisions[action.name][0]
            self.revisions[action.name] = patch, [name for kind in action.body["children"] for name in kind["names"]]


@pytest.mark.parametrize("seed", range(4))
def test_whatever_is_edited_deleted_or_cut_short_one_pod_moves_at_a_time_and_the_rollout_ends(seed):
    chance = random.Random(seed)
    for _ in range(15):
        world = World()
        for _ in range(30):
            match chance.choice(["edit", "lose", "start", "start", "sync", "sync", "sync"]):
                case "edit":
                    world.image = chance.choice("123")
                case "lose":
                    world.pods.pop(chance.choice(World.NAMES), None)
                case "start":
                    world.unready.clear()
                case "sync":
                    world.sync(chance.choice([0, 1, 2, 3, None]))

        for _ in range(2 * len(World.NAMES) + 2):
            world.unready.clear()
            rollout = world.sync()
        assert world.pods == dict.fromkeys(World.NAMES, world.image)
        assert list(world.revisions.values()) == [({"spec": {"image": world.image}}, list(World.NAMES))]
        assert rollout.condition["status"] == "True"


@pytest.mark.parametrize("most_writes", [1, 2, 3, None])
def test_a_bad_image_takes_down_one_pod_and_a_rollback_replaces_only_that(most_writes):
    world = World()
    world.sync()
    world.image = "bad"
    for _ in range(10):
        world.sync(most_writes)
    assert world.pods == dict.fromkeys("bcde", "1") | {"a": "bad"}

    world.image = "1"
    for _ in range(10):
        world.sync(most_writes)
    assert (world.pods, world.unready) == (dict.fromkeys("abcde", "1"), {"a"})
