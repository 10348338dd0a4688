"""`ignoreFields`, `InPlaceOrRecreate` and `run-once`."""

from base64 import b64decode
from datetime import UTC, datetime

import pytest

from tests.guarantees.helpers import CLAIM, assert_survives, no_broker, reconfigure
from tests.support.groups import RULES, answer_from_spec, group, set_up, succeeded, wait_states, widget
from tests.support.hook import Reply
from tests.support.kinds import CONFIG_MAP, DEPLOYMENT, JOB, POD, SECRET, WIDGET, pod_spec, uid, workload_spec

STRATEGIES = pytest.mark.parametrize("strategy", ["dynamic-apply", "server-side-apply"])
RUN_ONCE = "hookbroker.io/run-once"


def job(image="app:1", token=None, **spec):
    template = {"spec": pod_spec(image) | {"restartPolicy": "Never"}}
    # Left to the test, which says when it has ended.
    spec |= {"template": template, "managedBy": "lab.test/nobody"}
    return JOB("migrate", spec=spec, **{"annotations": {RUN_ONCE: token}} if token else {})


def complete(kube):
    kube.wait_for(JOB, "migrate")
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    conditions = [{"type": t, "status": "True", "lastTransitionTime": now} for t in ("SuccessCriteriaMet", "Complete")]
    status = {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}
    kube.patch(JOB, "migrate", {"status": status}, subresource="status")


@STRATEGIES
def test_ignored_fields_are_sent_on_create_and_never_again(lab, kube, strategy):
    def children(number):
        spec = workload_spec(f"app:{number}", replicas=number, workingDir=f"/{number}") | {"paused": True}
        spec["template"]["spec"]["containers"] += [{"name": "new", "image": "new:1"}] * (number - 1)
        values = {"user": f"user{number}"} | ({"tls.key": "first"} if number == 1 else {})
        return [DEPLOYMENT("d", spec=spec), SECRET("s", stringData=values), POD("p", spec=pod_spec(f"app:{number}"))]

    rules = [
        DEPLOYMENT.rule("InPlace", ignoreFields=["spec.replicas", "spec.template.spec.containers.image"]),
        SECRET.rule("InPlace", ignoreFields=["data.tls.key"]),
        POD.rule("Recreate", ignoreFields=["spec.containers.image"]),
    ]
    controller = lab.composite(children=rules, applyStrategy=strategy)
    parent = controller.parent(children=children(1))
    assert kube.wait_for(DEPLOYMENT, "d")["spec"]["replicas"] == 1
    pod = kube.wait_for(POD, "p")
    kube.patch(DEPLOYMENT, "d", {"spec": {"replicas": 5}}, subresource="scale")

    parent.edit(children=children(2))
    parent.settle()
    spec = kube.get(DEPLOYMENT, "d")["spec"]
    containers = [(each["image"], each.get("workingDir")) for each in spec["template"]["spec"]["containers"]]
    assert (spec["replicas"], containers) == (5, [("app:1", "/2"), ("new:1", None)])
    values = {key: b64decode(value) for key, value in kube.get(SECRET, "s")["data"].items()}
    assert values == {"user": b"user2", "tls.key": b"first"}

    lab.audit.clear()
    reconfigure(controller, resyncPeriodSeconds=3600)
    parent.sync_again()
    assert [write for kind in (DEPLOYMENT, SECRET, POD) for write in lab.audit.writes(kind)] == []
    assert_survives(kube, pod)


def test_a_path_that_cannot_be_ignored_is_named_and_nothing_runs(lab):
    controller = lab.composite(children=[CONFIG_MAP.rule(ignoreFields=["data.a", "metadata.labels"])])
    controller.parent(children=[CONFIG_MAP("a")])
    controller.wait_not_ready("ignoreFields[1]", "metadata.labels")
    assert controller.sync.calls == []


@STRATEGIES
def test_in_place_or_recreate_recreates_only_for_an_immutable_field(lab, kube, strategy):
    if strategy == "server-side-apply":  # which refuses an unknown field, where an update drops it
        lab.needs_kubernetes(32, "a Job's managedBy")

    def children(image, secret_type, storage, **spec):
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": storage}}}
        return [job(image, **spec), SECRET("s", type=secret_type), CLAIM("c", spec=claim)]

    rules = [kind.rule("InPlaceOrRecreate") for kind in (JOB, SECRET, CLAIM)]
    parent = lab.composite(children=rules, applyStrategy=strategy).parent(children=children("app:1", "Opaque", "1Gi"))
    first, secret, claim = kube.wait_for(JOB, "migrate"), kube.wait_for(SECRET, "s"), kube.wait_for(CLAIM, "c")

    parent.edit(children=children("app:1", "Opaque", "1Gi", parallelism=2))
    assert uid(kube.wait_for(JOB, "migrate", lambda obj: obj["spec"]["parallelism"] == 2)) == uid(first)

    parent.edit(children=children("app:2", "Opaque", "0", parallelism=-1))  # the server would create neither
    parent.wait_error("migrate")
    parent.sync_again()
    assert_survives(kube, first)

    parent.edit(children=children("app:2", "lab.test/other", "1Gi"))
    second = kube.wait_for(JOB, "migrate", lambda obj: uid(obj) != uid(first))
    assert second["spec"]["template"]["spec"]["containers"][0]["image"] == "app:2"
    assert kube.wait_for(SECRET, "s", lambda obj: uid(obj) != uid(secret))["type"] == "lab.test/other"
    assert_survives(kube, claim)


@STRATEGIES
def test_a_job_with_a_ttl_runs_once_for_each_token(lab, kube, strategy):
    lab.needs_kubernetes(32, "a Job's managedBy")

    def groups(token):
        migration = group("migration", job(token=token, ttlSecondsAfterFinished=0))
        return [migration, group("app", CONFIG_MAP("app", data={"v": token}), after=["migration"])]

    controller = lab.composite(answer_from_spec, children=[JOB.rule(), CONFIG_MAP.rule()], applyStrategy=strategy)
    parent = controller.parent(groups=groups("1"))
    kube.wait_for(JOB, "migrate")
    parent.annotate({"hookbroker.io/paused": "true"})  # so that it ends while nothing looks
    complete(kube)
    parent.annotate({"hookbroker.io/paused": None})
    kube.wait_for(CONFIG_MAP, "app")
    kube.wait_gone(JOB, "migrate")

    reconfigure(controller, resyncPeriodSeconds=3600)
    parent.sync_again()
    wait_states(parent, migration="Ready", app="Ready")
    assert (kube.list(JOB), len(succeeded(lab, "create", JOB)) <= 1) == ([], True)

    parent.edit(groups=groups("2"))
    wait_states(parent, migration="Progressing", app="Waiting")
    running = kube.wait_for(JOB, "migrate")
    parent.edit(groups=groups("3"))
    kube.wait_for(JOB, "migrate", lambda obj: uid(obj) != uid(running))
    complete(kube)
    kube.wait_for(CONFIG_MAP, "app", lambda obj: obj["data"] == {"v": "3"})


def test_a_run_counts_only_once_it_was_ready_and_needs_no_hook_to_be_stored(lab, kube):
    children = [widget("once", annotations={RUN_ONCE: "1"}), CONFIG_MAP("plain", annotations={RUN_ONCE: "1"})]
    controller = lab.composite(answer_from_spec, children=RULES)
    parent = controller.parent(children=children)
    unready = kube.wait_for(WIDGET, "once")
    parent.settle()
    kube.delete(WIDGET, "once")
    kube.wait_for(WIDGET, "once", lambda obj: uid(obj) != uid(unready))

    controller.sync.answer = Reply(status=500)
    set_up(kube, "once")
    parent.wait_call(lambda call: call.children(WIDGET)["once"]["status"]["up"])
    with no_broker(lab):
        kube.delete(WIDGET, "once")
        kube.delete(CONFIG_MAP, "plain")
        controller.sync.answer = answer_from_spec
    parent.sync_again()
    assert (kube.list(WIDGET), kube.find(CONFIG_MAP, "plain")) == ([], None)


def test_a_child_from_before_its_first_token_stands_for_that_run(lab, kube):
    lab.needs_kubernetes(32, "a Job's managedBy")

    def children(token):
        child = job(token=token, ttlSecondsAfterFinished=600)  # a token makes the TTL an ignored field
        child["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "0.5"}}  # read as 500m
        return [child]

    parent = lab.composite(children=[JOB.rule("Recreate")]).parent(children=children(None))
    before = kube.wait_for(JOB, "migrate")
    parent.edit(children=children("1"))
    assert uid(kube.wait_for(JOB, "migrate", lambda obj: obj["metadata"]["annotations"][RUN_ONCE])) == uid(before)


def test_a_run_is_recorded_although_its_rule_ignores_status_changes(lab, kube):
    controller = lab.composite(children=[JOB.rule(ignoreStatusChanges=True)])
    parent = controller.parent(children=[job(token="v1", ttlSecondsAfterFinished=600)])
    kube.wait_for(JOB, "migrate")
    parent.settle()
    complete(kube)
    kube.wait_for(JOB, "migrate", lambda obj: obj["spec"]["ttlSecondsAfterFinished"] == 600)


def test_a_failed_job_gets_its_ttl_although_its_update_is_refused(lab, kube):
    lab.needs_kubernetes(32, "a Job's managedBy")
    parent = lab.composite(children=[JOB.rule("InPlace")]).parent(
        children=[job(token="1", ttlSecondsAfterFinished=600)]
    )
    kube.wait_for(JOB, "migrate")
    parent.edit(children=[job("app:2", token="1", ttlSecondsAfterFinished=600)])
    parent.wait_error("immutable")

    failed = [{"type": name, "status": "True"} for name in ("FailureTarget", "Failed")]
    kube.patch(
        JOB, "migrate", {"status": {"startTime": "2026-01-01T00:00:00Z", "conditions": failed}}, subresource="status"
    )

    kube.wait_for(JOB, "migrate", lambda obj: obj["spec"]["ttlSecondsAfterFinished"] == 600)
