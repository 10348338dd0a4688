"""The reconciler through its seams, with no server: the order of its writes, and what it does when it cannot know."""

import asyncio
import json
from pathlib import Path

import msgspec
import pytest

from broker.definition.compile import compile_controller
from broker.definition.controller import Defaults
from broker.kinds.catalog import KINDS, as_hooks_get_it
from broker.model.actions import How
from broker.model.errors import ApiError, HookError
from broker.model.keys import Key, ResourceRef, Subject
from broker.model.record import SyncRecord
from broker.model.table import Absence, Unknown, Why
from broker.preview.files import Files
from broker.reconcile.reconciler import reconcile
from broker.reconcile.seams import Context
from broker.reconcile.state import ParentState
from tests.support.kinds import COMPOSITE, CONFIG_MAP, PARENT, SECRET

AWAY = CONFIG_MAP("far", namespace="away")


def ref(kind):
    return ResourceRef(kind.api_version, kind.resource)


class Seams(Files):
    """Reader, writer and caller in one. It keeps what is written, and fails where a test tells it to."""

    def __init__(self, *rules):
        self.rules, self.answer = list(rules), {}
        self.unknown, self.locations, self.refused, self.pending, self.calls = {}, {}, set(), False, 0
        super().__init__([(Path(), PARENT("p"))], "home")

    @property
    def parent(self):
        return super().table(ref(PARENT)).get("home", "p")

    def table(self, ref):
        return self.unknown.get(ref) or super().table(ref)

    def has_pending_writes(self):
        return self.pending

    async def locate(self, ref):
        return self.locations[ref]

    async def write(self, write):
        action = write.action
        if action.verb in self.refused:
            raise ApiError("refused", 403, "Forbidden")
        table, result = super().table(action.resource.ref), await super().write(write)
        if action.how is How.DELETE:
            table.remove(table.get(action.namespace, action.name))
        else:
            result.version = (action.live.version if action.live else 0) + 1
            table.put(result)
        return result

    async def call(self, hook, body, last):
        self.calls += 1
        if isinstance(self.answer, Exception):
            raise self.answer
        return json.dumps(self.answer).encode(), None

    def delete_parent(self):
        self.table(ref(PARENT)).put(msgspec.structs.replace(self.parent, deleting=True))

    def sync(self, answer=None):
        """With a new state each time, as after a restart. Gives the record, and what it wrote beside the status."""
        self.answer = self.answer if answer is None else answer
        hooks = {"sync": {"webhook": {"url": "http://127.0.0.1/never-dialled"}}}
        spec = {"parentResource": PARENT.rule(), "childResources": self.rules, "generateSelector": True, "hooks": hooks}
        controller = COMPOSITE("c", spec=spec)
        definition = compile_controller(controller, Defaults())
        kind = KINDS[COMPOSITE.kind].adapter(definition)
        context = Context(definition, as_hooks_get_it(controller), kind, self, self, self)
        record = SyncRecord(controller="c", subject=Subject(Key(ref(PARENT), "home", "p")), triggers=[], started=0)
        asyncio.run(reconcile(context, ParentState(self.parent.uid), record))
        made = [change.action for change in record.changes if not change.error and change.action.verb != "status"]
        return record, [f"{action.verb} {action.resource.kind}" for action in made]


@pytest.fixture
def tracking():
    """A parent with one child in another namespace."""
    seams = Seams(CONFIG_MAP.rule("InPlace", scope="Cluster"))
    seams.sync({"children": [AWAY]})
    return seams


def test_a_plain_child_costs_its_parent_no_record_and_the_same_answer_no_write():
    seams = Seams(CONFIG_MAP.rule("InPlace"))
    assert seams.sync({"children": [CONFIG_MAP("a")]})[1] == ["create ConfigMap"]
    assert (seams.parent.finalizers, seams.parent.annotations) == ((), {})
    assert seams.sync()[0].changes == []
    assert seams.sync({})[1] == ["delete ConfigMap"]


def test_the_marker_and_the_ledger_are_stored_before_a_tracked_child():
    _, writes = Seams(CONFIG_MAP.rule(scope="Cluster")).sync({"children": [AWAY]})
    assert writes == ["marker ControllerRevision", "finalizer Parent", "create ConfigMap"]


def test_no_tracked_child_is_created_when_the_ledger_cannot_be_stored():
    seams = Seams(CONFIG_MAP.rule(scope="Cluster"))
    seams.refused = {"finalizer"}
    record, writes = seams.sync({"children": [AWAY]})
    assert (writes, record.outcome) == (["marker ControllerRevision"], "failed")


def test_without_the_right_to_create_the_marker_the_sync_warns_and_goes_on():
    seams = Seams(CONFIG_MAP.rule(scope="Cluster"))
    seams.refused = {"marker"}
    record, writes = seams.sync({"children": [AWAY]})
    assert writes == ["finalizer Parent", "create ConfigMap"]
    assert ([event.reason for event in record.events], record.problems) == (["NoDeletionMarker"], [])


@pytest.mark.parametrize("answer", [HookError("down"), {"error": {"message": "not now"}}, {"children": [None]}])
def test_a_hook_that_cannot_say_loses_no_child(tracking, answer):
    record, writes = tracking.sync(answer)
    assert (writes, record.outcome) == ([], "failed")


@pytest.mark.parametrize("why", list(Why))
def test_an_unknown_table_calls_no_hook_and_drops_no_finalizer(tracking, why):
    tracking.unknown = {ref(CONFIG_MAP): Unknown(why, "not known")}
    tracking.locations = {ref(CONFIG_MAP): Absence.UNSERVED}
    calls = tracking.calls
    assert tracking.sync({})[1] == []
    tracking.delete_parent()
    record, writes = tracking.sync()
    assert (writes, tracking.calls, len(tracking.parent.finalizers)) == ([], calls, 1)
    assert record.waits[-1].what.startswith("removing hookbroker.io/")


def test_the_finalizer_of_a_removed_hook_stays_until_the_children_are_known():
    seams = Seams(CONFIG_MAP.rule())
    finalizer = "metacontroller.io/compositecontroller-c"
    seams.table(ref(PARENT)).put(msgspec.structs.replace(seams.parent, finalizers=(finalizer,)))
    seams.unknown = {ref(CONFIG_MAP): Unknown(Why.FAILED, "not known")}
    record, writes = seams.sync({})
    assert (writes, record.waits) == ([], [(f"removing {finalizer}", "not known")])
    seams.unknown = {}
    assert seams.sync()[1] == ["finalizer Parent"]


def test_a_kind_that_is_gone_holds_no_parent(tracking):
    tracking.unknown = {ref(CONFIG_MAP): Unknown(Why.ABSENT, "not served")}
    tracking.locations = {ref(CONFIG_MAP): Absence.GONE}
    tracking.delete_parent()
    assert tracking.sync()[1] == ["marker ControllerRevision", "finalizer Parent"]


def test_the_clean_up_works_from_the_ledger_and_ends_only_when_no_write_is_pending(tracking):
    tracking.rules = [SECRET.rule()]
    assert tracking.sync({})[1] == []
    tracking.delete_parent()
    assert tracking.sync()[1] == ["delete ConfigMap"]
    tracking.pending = True
    record, writes = tracking.sync()
    assert (writes, bool(record.resync_after)) == ([], True)
    tracking.pending = False
    assert tracking.sync()[1] == ["marker ControllerRevision", "finalizer Parent"]
    assert tracking.parent.finalizers == ()


def test_a_living_parent_loses_its_finalizer_only_after_a_sync_has_seen_the_last_child_gone(tracking):
    assert tracking.sync({})[1] == ["delete ConfigMap"]
    assert tracking.sync()[1] == ["marker ControllerRevision", "finalizer Parent"]
    assert (tracking.parent.finalizers, tracking.parent.annotations) == ((), {})
