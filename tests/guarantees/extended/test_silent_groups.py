"""While a group waits or its hook fails, nothing newer than what it last applied is lost."""

from base64 import b64encode

import pytest

from tests.guarantees.helpers import CLAIM, RETAIN, assert_survives, spec_as_answer, under_each_strategy
from tests.guarantees.test_restore import restore
from tests.support.groups import declared, group, module_from_spec, set_up, wait_states, widget
from tests.support.hook import Reply
from tests.support.kinds import CONFIG_MAP, DEPLOYMENT, SECRET, WIDGET, uid, workload_spec
from tests.support.quiet import wait_seen
from tests.support.waiting import eventually

UP = WIDGET.rule("InPlace", readyWhen="object.status.up")


def b64(text):
    return b64encode(text.encode()).decode()


def set_database(kube, parent, is_up):
    set_up(kube, "db", is_up)
    wait_states(parent, db="Ready" if is_up else "Progressing", app="Ready" if is_up else "Waiting")
    parent.settle()


def rotate(kube, parent, **others):
    kube.patch(SECRET, "login", {"data": {"password": b64("rotated"), **others}})
    parent.wait_call(lambda call: call.children(SECRET)["login"]["data"]["password"] == b64("rotated"))
    parent.settle()


def assert_comes_back_whole(kube):
    before = kube.get(SECRET, "login")
    kube.delete(SECRET, "login")
    assert kube.wait_for(SECRET, "login", lambda obj: uid(obj) != uid(before))["data"] == before["data"]


def is_update(exchange):
    return exchange.method in ("PUT", "PATCH") and exchange.path.endswith("/c") and "dryRun" not in exchange.query


def modules(lab, child, method="InPlace", **options):
    """A parent with the declared groups db and app, which has `child` and depends on db. Both are ready."""
    hook = lab.hook(module_from_spec)
    groups = [declared("db", hook), declared("app", hook, after=["db"])]
    rules = [WIDGET.rule(method, readyWhen="object.status.up"), CONFIG_MAP.rule("InPlace"), SECRET.rule("InPlace")]
    controller = lab.composite(children=rules, groups=groups, **options)
    parent = controller.parent(db={"children": [widget("db")]}, app={"children": [child]})
    set_database(lab.kube, parent, True)
    return parent


def keeping_the_password(lab, strategy):
    def sync(call):  # makes a password up once, and then keeps the one that is there
        password = call.children(SECRET).get("login", {}).get("data", {}).get("password", b64("first"))
        login = SECRET("login", data={"user": b64(call.spec["user"]), "password": password})
        return {"groups": [group("db", widget("db")), group("app", login, after=["db"])]}

    parent = lab.composite(sync, children=[UP, SECRET.rule("InPlace")], applyStrategy=strategy).parent(user="one")
    set_database(lab.kube, parent, True)
    return parent


@under_each_strategy
def test_a_child_that_is_put_back_has_its_ignored_field(lab, kube, strategy):
    rules = [UP, SECRET.rule("InPlace", ignoreFields=["data.password"])]
    login = SECRET("login", data={"user": b64("app"), "password": b64("first")})
    controller = lab.composite(spec_as_answer, children=rules, applyStrategy=strategy)
    parent = controller.parent(groups=[group("db", widget("db")), group("app", login, after=["db"])])
    set_database(kube, parent, True)
    rotate(kube, parent)
    set_database(kube, parent, False)
    assert_comes_back_whole(kube)


@under_each_strategy
@pytest.mark.parametrize("also", ["nothing", "an update waits", "another key is edited"])
def test_an_edit_that_the_hook_asks_for_too_is_not_undone(lab, kube, strategy, also):
    parent = keeping_the_password(lab, strategy)
    set_database(kube, parent, False)
    if also == "an update waits":
        parent.edit(user="two")

    rotate(kube, parent, **{"user": b64("edited")} if also == "another key is edited" else {})

    assert kube.get(SECRET, "login")["data"] == {"user": b64("one"), "password": b64("rotated")}


@under_each_strategy
@pytest.mark.parametrize("when", ["before the wait", "while an update waits"])
def test_a_child_that_is_put_back_has_a_field_that_somebody_edited_and_the_hook_kept(lab, kube, strategy, when):
    parent = keeping_the_password(lab, strategy)
    if when == "while an update waits":
        set_database(kube, parent, False)
        parent.edit(user="two")
    rotate(kube, parent)
    set_database(kube, parent, False)
    assert_comes_back_whole(kube)


@under_each_strategy
def test_an_edit_in_a_list_that_the_hook_asks_for_too_is_not_undone(lab, kube, strategy):
    def groups(version, *args):
        web = DEPLOYMENT("web", labels={"v": version}, spec=workload_spec(f"app:{version}", args=args))
        return [group("db", widget("db")), group("app", web, after=["db"], ready=True)]

    controller = lab.composite(spec_as_answer, children=[UP, DEPLOYMENT.rule("InPlace")], applyStrategy=strategy)
    parent = controller.parent(groups=groups("1", "a"))
    set_database(kube, parent, True)
    set_database(kube, parent, False)
    parent.edit(groups=groups("2", "a", "b"))
    parent.settle()

    path, fix = "/spec/template/spec/containers/0", {"image": "app:2", "args": ["a", "b"]}
    edit = [{"op": "replace", "path": f"{path}/{key}", "value": value} for key, value in fix.items()]
    wait_seen(lab, kube.patch(DEPLOYMENT, "web", edit))
    parent.settle()

    (container,) = kube.get(DEPLOYMENT, "web")["spec"]["template"]["spec"]["containers"]
    assert {key: container[key] for key in fix} == fix


@under_each_strategy
def test_an_update_whose_reply_was_lost_is_not_undone(lab, kube, proxy, strategy):
    parent = modules(lab, SECRET("c", data={"v": b64("1")}), applyStrategy=strategy)

    before = len(proxy.exchanges)
    with proxy.losing_replies(is_update):
        with proxy.holding(is_update):
            parent.edit(app={"children": [SECRET("c", data={"v": b64("2")})]})
            update = proxy.wait_for(is_update, after=before)
            set_up(kube, "db", False)
            wait_seen(lab, kube.create(WIDGET("later")))
        eventually(lambda: update.finished)

    set_database(kube, parent, False)
    assert kube.get(SECRET, "c")["data"] == {"v": b64("2")}


@under_each_strategy
def test_an_update_that_lands_late_is_not_undone(lab, kube, proxy, strategy):
    parent = modules(lab, CONFIG_MAP("c", data={"v": "1"}), applyStrategy=strategy)

    before = len(proxy.exchanges)
    with proxy.delivering_late(is_update):
        parent.edit(app={"children": [CONFIG_MAP("c", data={"v": "2"})]})
        proxy.wait_for(is_update, after=before)
        set_database(kube, parent, False)
    eventually(lambda: any(is_update(each) and each.status == 200 for each in proxy.exchanges[before:]))
    wait_seen(lab, kube.create(CONFIG_MAP("later")))

    parent.settle()
    assert kube.get(CONFIG_MAP, "c")["data"] == {"v": "2"}


def test_a_repair_that_gets_a_server_error_is_made_later(lab, kube, proxy):
    parent = modules(lab, CONFIG_MAP("c", data={"v": "1"}))
    set_database(kube, parent, False)

    before = len(proxy.exchanges)
    with proxy.refusing(is_update, 503):
        kube.patch(CONFIG_MAP, "c", {"data": {"v": "edited"}})
        repair = proxy.wait_for(is_update, after=before)
        eventually(lambda: repair.finished)

    kube.wait_for(CONFIG_MAP, "c", lambda obj: obj["data"] == {"v": "1"})


def test_a_move_out_of_a_waiting_group_does_not_hold_up_what_that_group_waits_for(lab, kube):
    parent = modules(lab, CONFIG_MAP("c"), method="Recreate")

    parent.edit(db={"children": [widget("db", 2)]}, app={"children": []}, children=[CONFIG_MAP("c")])

    set_up(kube, "db", size=2)
    wait_states(parent, db="Ready", app="Ready")
    parent.wait_call(lambda call: "c" in call.children(CONFIG_MAP))


def test_a_hook_that_asks_for_a_failing_groups_child_destroys_nothing_until_it_is_shown_that(lab, kube):
    def sync(call):
        login = call.children(SECRET).get("login", {}).get("data") or {"password": b64("made up")}
        if not call.spec.get("moved"):
            return {"children": [widget("app", b64("real"))]}
        return {"children": [SECRET("login", data=login), widget("app", login["password"])]}

    def old(call):
        moved = Reply(status=503) if call.spec.get("down") else {"children": []}
        return moved if call.spec.get("moved") else {"children": [SECRET("login", data={"password": b64("real")})]}

    rules = [SECRET.rule("InPlace"), WIDGET.rule("Recreate")]
    parent = lab.composite(sync, children=rules, groups=[declared("old", lab.hook(old))]).parent()
    wait_states(parent, old="Ready")
    app = kube.wait_for(WIDGET, "app")

    parent.edit(moved=True, down=True)
    parent.sync_again()
    parent.edit(down=False)
    parent.wait_call(lambda call: call.children(SECRET))
    parent.sync_again()

    assert_survives(kube, app)


def test_a_move_does_not_hold_up_the_end_of_a_dependencys_protection(lab, kube):
    parent = modules(lab, CONFIG_MAP("c"))
    parent.edit(db={"children": [widget("db", annotations=RETAIN)]})
    kube.wait_for(WIDGET, "db", lambda obj: "ownerReferences" not in obj["metadata"])
    set_database(kube, parent, True)

    parent.edit(db={"children": [widget("db")]}, app={"children": []}, children=[CONFIG_MAP("c")])

    parent.wait_call(lambda call: "c" in call.children(CONFIG_MAP))


def test_a_restore_recreates_no_dependency_before_the_hook_has_seen_a_waiting_groups_secret(lab, kube):
    def sync(call):
        login = call.children(SECRET).get("login", {}).get("data") or {"password": b64(made_up)}
        db = group("db", widget("db", login["password"], labels=ours))
        return {"groups": [db, group("app", SECRET("login", labels=ours, data=login), after=["db"])]}

    ours, made_up = {"app": "shop"}, "first"
    rules = [WIDGET.rule("Recreate", readyWhen="object.status.up"), SECRET.rule("InPlace", deletionPolicy="Retain")]
    parent = lab.composite(sync, children=rules, generateSelector=False).parent(selector={"matchLabels": ours})
    set_up(kube, "db", size=b64("first"))
    wait_states(parent, db="Ready", app="Ready")
    made_up = "second"

    parent, objects = restore(lab, parent, WIDGET, SECRET)
    parent.wait_call(lambda call: call.children(SECRET))
    parent.settle()

    for obj in objects:
        assert_survives(kube, obj)


def test_a_claim_that_was_put_back_stays_when_its_group_proceeds(lab, kube):
    claim = CLAIM("data", spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}})
    controller = lab.composite(spec_as_answer, children=[UP, CLAIM.rule("Recreate", readyWhen="true")])
    parent = controller.parent(groups=[group("db", widget("db")), group("app", claim, after=["db"])])
    set_database(kube, parent, True)
    set_database(kube, parent, False)
    first = kube.delete(CLAIM, "data")
    second = kube.wait_for(CLAIM, "data", lambda obj: uid(obj) != uid(first))

    set_database(kube, parent, True)

    assert_survives(kube, second)
