import pytest

from broker.api.rules import ConditionCheck
from broker.definition.expressions import Expression
from broker.plan.readiness import failed_check, lagging, unready
from tests.plan.parents import resource
from tests.support.kinds import CONFIG_MAP, CRD, DEPLOYMENT, JOB, POD, REPLICA_SET, SERVICE, STATEFUL_SET, WIDGET, Kind

DAEMON_SET = Kind("apps/v1", "DaemonSet", "daemonsets")
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
CUSTOM_JOB = Kind("batch.example.com/v1", "Job", "jobs")


def having(**conditions):
    return {"conditions": [{"type": type_, "status": status} for type_, status in conditions.items()]}


TWO = {"replicas": 2}
UP = {"replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2} | having(Available="True")
DAEMONS = {"desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberReady": 2, "numberAvailable": 2}
OVERDUE = {"conditions": [{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]}
PARTITIONED = TWO | {"updateStrategy": {"rollingUpdate": {"partition": 1}}}


@pytest.mark.parametrize(
    ("kind", "spec", "status", "why"),
    [
        (CONFIG_MAP, None, None, None),
        (DEPLOYMENT, TWO, UP, None),
        (DEPLOYMENT, {"replicas": 0}, having(Available="True"), None),
        (DEPLOYMENT, {}, {}, "0 of 1 Pods are updated"),
        (DEPLOYMENT, TWO, UP | {"updatedReplicas": 1}, "1 of 2 Pods are updated"),
        (DEPLOYMENT, TWO, UP | {"readyReplicas": 1}, "1 of 2 Pods are ready"),
        (DEPLOYMENT, TWO, UP | {"availableReplicas": 1}, "1 of 2 Pods are available"),
        (DEPLOYMENT, TWO, UP | {"replicas": 3}, "1 old Pods are still there"),
        (DEPLOYMENT, TWO, UP | having(Available="False"), "it is not available"),
        (DEPLOYMENT, TWO, UP | OVERDUE, "its progress deadline has passed"),
        (STATEFUL_SET, TWO, UP, None),
        (STATEFUL_SET, TWO, UP | {"readyReplicas": 1}, "1 of 2 Pods are ready"),
        (STATEFUL_SET, TWO, UP | {"updatedReplicas": 1}, "1 of 2 Pods are updated"),
        (STATEFUL_SET, PARTITIONED, UP | {"updatedReplicas": 1}, None),
        (STATEFUL_SET, PARTITIONED, UP | {"updatedReplicas": 0}, "0 of 1 Pods are updated"),
        (STATEFUL_SET, TWO | {"updateStrategy": {"type": "OnDelete"}}, UP | {"updatedReplicas": 0}, None),
        (DAEMON_SET, {}, DAEMONS, None),
        (DAEMON_SET, {}, DAEMONS | {"updatedNumberScheduled": 1}, "1 of 2 Pods are updated"),
        (DAEMON_SET, {}, DAEMONS | {"numberReady": 0}, "0 of 2 Pods are ready"),
        (REPLICA_SET, TWO, UP, None),
        (REPLICA_SET, TWO, UP | {"availableReplicas": 0}, "0 of 2 Pods are available"),
        (POD, {}, {"phase": "Running"} | having(Ready="True"), None),
        (POD, {}, {"phase": "Succeeded"}, None),
        (POD, {}, {"phase": "Running"} | having(Ready="False"), "it is running and not ready"),
        (POD, {}, {"phase": "Pending"}, "its phase is Pending"),
        (POD, {}, {"phase": "Failed"}, "its phase is Failed"),
        (JOB, {}, having(Complete="True"), None),
        (JOB, {}, {"active": 1, "startTime": "2026-01-01T00:00:00Z"}, "it is not complete"),
        (JOB, {}, having(Failed="True"), "it has failed"),
        (CUSTOM_JOB, {}, {}, None),
        (SERVICE, {"type": "ClusterIP"}, {}, None),
        (SERVICE, {"type": "LoadBalancer"}, {"loadBalancer": {}}, "its load balancer has no address"),
        (SERVICE, {"type": "LoadBalancer"}, {"loadBalancer": {"ingress": [{"hostname": "lb"}]}}, None),
        (CLAIM, {}, {"phase": "Bound"}, None),
        (CLAIM, {}, {"phase": "Pending"}, "it is not bound"),
        (CRD, {}, having(Established="True"), None),
        (CRD, {}, {"conditions": None}, "it is not established"),
        (WIDGET, {}, None, None),
        (WIDGET, {}, "fine", None),
        (WIDGET, {}, {"conditions": ["Ready", None]}, None),
        (WIDGET, {}, having(Ready="True", Stalled="False", Reconciling="False"), None),
        (WIDGET, {}, having(Ready="False"), "its condition Ready is False"),
        (WIDGET, {}, having(Ready="Unknown"), "its condition Ready is Unknown"),
        (WIDGET, {}, having(Ready="True", Reconciling="True"), "its condition Reconciling is True"),
        (WIDGET, {}, having(Stalled="True"), "its condition Stalled is True"),
        (WIDGET, {}, having(Ready="True", Stalled="Unknown"), None),
    ],
)
def test_the_built_in_rules(kind, spec, status, why):
    assert unready(resource(kind), kind("a", spec=spec, status=status), None) == why


@pytest.mark.parametrize(
    ("status", "why"),
    [
        ({"phase": "Up"} | having(Ready="False"), None),
        ({"phase": "Down"}, "readyWhen is false"),
        ({}, 'readyWhen failed: Key not found in map : "phase"'),
    ],
)
def test_ready_when_replaces_the_built_in_rules_and_its_failure_means_not_yet(status, why):
    expression = Expression("object.status.phase == 'Up'", "readyWhen", "object")
    assert unready(resource(WIDGET), WIDGET("a", status=status), expression) == why


@pytest.mark.parametrize(
    ("kind", "observed", "lags"),
    [
        (WIDGET, 2, False),
        (WIDGET, 1, True),
        (WIDGET, None, False),
        (WIDGET, "5f7c9d", False),
        (DEPLOYMENT, 2, False),
        (DEPLOYMENT, 1, True),
        (DEPLOYMENT, None, True),
    ],
)
def test_an_object_lags_until_its_controller_has_seen_its_generation(kind, observed, lags):
    content = {"metadata": {"generation": 2}, "status": {"observedGeneration": observed}}
    assert lagging(resource(kind), content) == ("its controller has not seen generation 2 yet" if lags else None)


@pytest.mark.parametrize(
    ("check", "why"),
    [
        (ConditionCheck("Ready"), None),
        (ConditionCheck("Ready", "True", "Warm"), None),
        (ConditionCheck("Synced"), "it has no condition Synced"),
        (ConditionCheck("Ready", "False"), "the status of its condition Ready is 'True', not 'False'"),
        (ConditionCheck("Ready", reason="Hot"), "the reason of its condition Ready is 'Warm', not 'Hot'"),
    ],
)
def test_status_checks(check, why):
    content = {"status": {"conditions": [{"type": "Ready", "status": "True", "reason": "Warm"}]}}
    assert failed_check(content, [check]) == why
