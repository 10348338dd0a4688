"""Groups that the controller declares, each with a hook of its own."""

import pytest

from tests.support.groups import (
    RULES,
    answer_from_spec,
    declared,
    group,
    marks,
    module_from_spec,
    set_up,
    wait_message,
    wait_states,
    widget,
)
from tests.support.hook import Reply
from tests.support.kinds import CONFIG_MAP, SECRET, WIDGET, condition, owners, uid
from tests.support.kube import ApiError
from tests.support.quiet import wait_seen


def module(name, **answer):
    return {"children": [CONFIG_MAP(name)], **answer}


@pytest.fixture
def hooks(lab):
    return {name: lab.hook(module_from_spec) for name in ("db", "cache", "app", "docs")}


@pytest.fixture
def platform(lab, hooks):
    """A parent whose app needs an optional cache, which needs a database. Its docs need nothing."""
    groups = [
        declared("app", hooks["app"], after=["cache"]),
        declared("cache", hooks["cache"], after=["db"], enabledWhen="parent.spec.cached"),
        declared("db", hooks["db"]),
        declared("docs", hooks["docs"]),
    ]
    controller = lab.composite(None, children=RULES, groups=groups)
    controller.hooks |= hooks
    parent = controller.parent(cached=True, **{name: module(name, status={"host": name}) for name in hooks})
    wait_states(parent, db="Ready", cache="Ready", app="Ready", docs="Ready")
    lab.audit.clear()
    return parent


def test_each_hook_is_sent_its_own_part_and_only_once_its_dependencies_are_ready(lab, kube, hooks):
    wait_seen(lab, kube.create(SECRET("shared")), kube.create(CONFIG_MAP("for-app")))
    groups = [
        declared("db", hooks["db"], childResources=RULES[:1]),
        declared("app", hooks["app"], after=["db"], relatedResources=[CONFIG_MAP.rule(names=["for-app"])]),
    ]
    controller = lab.composite(answer_from_spec, groups=groups, relatedResources=[SECRET.rule(names=["shared"])])
    db = {"children": [widget("db"), CONFIG_MAP("db")], "status": {"host": "db:5432"}}
    parent = controller.parent(db=db, app=module("app"), children=[CONFIG_MAP("plain")])
    assert parent.settle()["groups"]["app"]["state"] == "Waiting"
    assert hooks["app"].calls == []

    set_up(kube, "db")
    states = wait_states(parent, db="Ready", app="Ready")
    assert states["db"] == {"state": "Ready", "ready": 2, "total": 2, "status": {"host": "db:5432"}}
    calls = {"sync": parent.settle(), "db": hooks["db"].calls[-1], "app": hooks["app"].calls[-1]}

    def seen(field):
        return {name: {kind: list(found) for kind, found in call[field].items()} for name, call in calls.items()}

    assert seen("children") == {
        "sync": {CONFIG_MAP.key: ["plain"]},
        "db": {CONFIG_MAP.key: ["db"], WIDGET.key: ["db"]},
        "app": {CONFIG_MAP.key: ["app"]},
    }
    shared = {SECRET.key: ["shared"]}
    assert seen("related") == {"sync": shared, "db": shared, "app": shared | {CONFIG_MAP.key: ["for-app"]}}
    assert calls["sync"]["groups"] == states
    assert (calls["app"]["group"], calls["app"]["dependencies"]) == ("app", {"db": {"host": "db:5432"}})
    assert calls["app"].keys() == {"controller", "parent", "children", "related", "finalizing", "group", "dependencies"}

    kube.patch(CONFIG_MAP, "for-app", {"data": {"new": "value"}})
    hooks["app"].wait_for(lambda call: call.related(CONFIG_MAP)["for-app"]["data"])


def test_switching_a_module_off_removes_it_alone_and_its_dependents_wait_for_what_it_did(lab, kube, hooks, platform):
    platform.edit(cached=False)
    wait_states(platform, db="Ready", cache="Disabled", app="Ready", docs="Ready")
    assert condition(platform.get(), "Ready")["status"] == "True"
    assert [name for verb, name in lab.audit.writes(CONFIG_MAP) if verb == "delete"] == ["cache"]
    assert hooks["app"].calls[-1]["dependencies"] == {"db": {"host": "db"}}

    platform.edit(db={"ready": False})
    wait_states(platform, db="Progressing", cache="Disabled", app="Waiting", docs="Ready")
    platform.edit(db={"ready": None}, cached=True)
    wait_states(platform, db="Ready", cache="Ready", app="Ready", docs="Ready")
    assert kube.names(CONFIG_MAP) == set(hooks)


def test_a_module_that_fails_is_left_as_it_is_while_independent_ones_go_on(lab, kube, hooks, platform):
    failures = [
        (Reply(status=503), "503"),
        ({"error": {"reason": "NoQuota", "message": "out of memory"}}, "out of memory"),
        ({"children": [SECRET("undeclared")]}, "does not declare"),
    ]
    for attempt, (answer, words) in enumerate(failures):
        hooks["cache"].answer = answer
        platform.edit(app={"children": []}, docs={"children": [CONFIG_MAP("docs", data={"attempt": str(attempt)})]})
        wait_message(platform, "cache", words)
        wait_states(platform, db="Ready", cache="Failed", app="Waiting", docs="Ready")
    platform.wait_event("out of memory", reason="NoQuota")
    assert condition(platform.get(), "Ready")["message"].startswith("cache: ")
    assert lab.audit.writes(CONFIG_MAP) == [("update", "docs")] * len(failures)

    hooks["cache"].answer = module_from_spec
    kube.wait_gone(CONFIG_MAP, "app")


def test_an_expression_that_cannot_be_evaluated_deletes_nothing(lab, platform):
    for cached, words in ((None, "enabledWhen failed"), ("false", "must give true or false")):
        platform.edit(cached=cached)
        wait_message(platform, "cache", words)
        wait_states(platform, db="Ready", cache="Failed", app="Waiting", docs="Ready")
        platform.wait_error(words)
    assert lab.audit.writes(CONFIG_MAP) == []


def test_one_child_in_two_modules_fails_the_sync(lab, platform):
    platform.edit(docs={"children": [CONFIG_MAP("db"), CONFIG_MAP("new")]})
    platform.wait_error("wanted twice", "group db", "group docs")
    assert lab.audit.writes(CONFIG_MAP) == []


def test_a_module_cannot_take_the_child_of_one_that_has_not_answered(lab, kube, hooks, platform):
    hooks["cache"].answer = Reply(status=503)
    platform.edit(docs={"children": [CONFIG_MAP("docs"), CONFIG_MAP("app", data={"taken": "yes"})]})
    wait_message(platform, "docs", "app")
    platform.sync_again("db")
    assert lab.audit.writes(CONFIG_MAP) == []


def test_a_child_can_move_to_another_module(kube, platform):
    before = kube.get(CONFIG_MAP, "docs")
    platform.edit(docs={"children": []}, app={"children": [CONFIG_MAP("app"), CONFIG_MAP("docs")]})
    assert uid(kube.wait_for(CONFIG_MAP, "docs", lambda obj: marks(obj)["group"] == "app")) == uid(before)


def test_a_module_that_is_no_longer_declared_is_removed(kube, platform):
    groups = platform.controller.get()["spec"]["groups"]
    platform.controller.edit(groups=groups[:-1])
    kube.wait_gone(CONFIG_MAP, "docs")
    wait_states(platform, db="Ready", cache="Ready", app="Ready")


def test_a_module_can_send_events_and_ask_for_a_resync(hooks, platform):
    platform.edit(docs={"events": [{"reason": "Published", "message": "the docs are out"}], "resyncAfterSeconds": 0.01})
    platform.wait_event("the docs are out", reason="Published", type_="Normal")
    hooks["docs"].wait_for(after=len(hooks["docs"].calls) + 5)


def test_returned_groups_may_depend_on_declared_ones_and_not_share_their_names(lab, kube, hooks):
    controller = lab.composite(answer_from_spec, children=RULES, groups=[declared("db", hooks["db"])])
    parent = controller.parent(db={"children": [widget("db")]}, groups=[group("app", CONFIG_MAP("app"), after=["db"])])
    wait_states(parent, db="Progressing", app="Waiting")
    set_up(kube, "db")
    wait_states(parent, db="Ready", app="Ready")

    parent.edit(groups=[group("db")])
    parent.wait_error("two groups", "db")
    assert kube.names(CONFIG_MAP) | kube.names(WIDGET) == {"app", "db"}


def test_a_decorators_modules_get_the_object_and_its_attachments(lab, kube, hooks):
    groups = [declared("db", hooks["db"]), declared("app", hooks["app"], after=["db"])]
    parent = lab.decorator(None, groups=groups).parent(db={"attachments": [CONFIG_MAP("db")]}, app=module("app"))
    call = hooks["app"].wait_for(lambda call: call["attachments"][CONFIG_MAP.key].keys() == {"app"})
    assert uid(call["object"]) == parent.uid
    assert lab.audit.writes(CONFIG_MAP) == [("create", "db"), ("create", "app")]
    assert "status" not in parent.get()


def test_a_bad_declaration_is_refused_or_named(lab, hooks):
    with pytest.raises(ApiError, match="a rolling method is not allowed"):
        lab.composite(None, groups=[declared("db", hooks["db"], childResources=[WIDGET.rule("RollingInPlace")])])
    cycle = [declared("db", hooks["db"], after=["app"]), declared("app", hooks["app"], after=["db"])]
    lab.composite(None, groups=cycle).wait_not_ready("cycle", "db -> app")


def test_a_controller_declares_at_most_100_groups(lab):
    hook = lab.hook({})
    groups = [declared(f"g{number}", hook) for number in range(101)]
    with pytest.raises(ApiError, match="at most 100"):
        lab.composite(None, groups=groups)
    lab.composite(None, groups=groups[:100]).wait_ready()


def test_modules_go_on_while_the_sync_hook_is_down_and_its_children_stay(lab, kube):
    controller = lab.composite(groups=[declared("db", lab.hook(module_from_spec))])
    parent = controller.parent(children=[CONFIG_MAP("plain")], db={"children": [CONFIG_MAP("old")]})
    wait_states(parent, db="Ready")

    controller.sync.answer = Reply(status=503)
    parent.edit(children=[], db={"children": [CONFIG_MAP("new")]})
    kube.wait_for(CONFIG_MAP, "new")
    parent.wait_error("sync hook", "503")
    parent.sync_again()
    assert kube.names(CONFIG_MAP) == {"plain", "old", "new"}, "the sync hook may be about to ask for the old one"

    controller.sync.answer = {}
    kube.wait_gone(CONFIG_MAP, "old")


def test_a_sync_hook_that_is_taken_out_counts_as_an_empty_answer(lab, kube):
    controller = lab.composite(groups=[declared("db", lab.hook(module("db")))])
    wait_states(controller.parent(children=[CONFIG_MAP("plain")]), db="Ready")

    controller.edit(hooks=None)

    kube.wait_gone(CONFIG_MAP, "plain")
    assert kube.names(CONFIG_MAP) == {"db"}


def test_the_hooks_of_independent_modules_are_called_side_by_side(lab):
    first, second = lab.hook({}), lab.hook({})
    with first.held(), second.held():
        groups = [declared("first", first), declared("second", second)]
        parent = lab.composite(None, groups=groups).parent()
        assert abs(first.wait_for().time - second.wait_for().time) < 5, "one waited for the other's timeout"
    wait_states(parent, first="Ready", second="Ready")


def test_a_released_child_of_a_kind_that_only_a_module_declares_is_adopted_again(lab, kube):
    hook = lab.hook({"children": [CONFIG_MAP("c", labels={"app": "x"})]})
    groups = [declared("db", hook, childResources=[CONFIG_MAP.rule()])]
    controller = lab.composite(None, children=[], groups=groups, generateSelector=False)
    parent = controller.parent(selector={"matchLabels": {"app": "x"}})
    kube.wait_for(CONFIG_MAP, "c")
    kube.label(CONFIG_MAP, "c", {"app": "typo"})
    kube.wait_for(CONFIG_MAP, "c", lambda obj: not owners(obj))

    kube.label(CONFIG_MAP, "c", {"app": "x"})

    kube.wait_for(CONFIG_MAP, "c", lambda obj: owners(obj) == [parent.uid])


def test_a_selected_object_that_a_module_adopts_by_its_rule_is_labelled_and_not_recreated(lab, kube):
    wait_seen(lab, existing := kube.create(CONFIG_MAP("c", labels={"app": "x"})))
    hook = lab.hook({"children": [CONFIG_MAP("c", labels={"app": "x", "more": "1"})]})
    groups = [declared("db", hook, childResources=[CONFIG_MAP.rule("Recreate", adoptSelector={})])]
    controller = lab.composite(None, children=[], groups=groups, generateSelector=False)

    wait_states(controller.parent(selector={"matchLabels": {"app": "x"}}), db="Ready")

    assert uid(kube.get(CONFIG_MAP, "c")) == uid(existing)
