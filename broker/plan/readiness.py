"""Whether an object is ready. The built-in rules follow kstatus. Each gives why not, or None."""

from collections.abc import Callable, Sequence
from typing import Any

from broker.api.rules import ConditionCheck
from broker.definition.expressions import Expression
from broker.model import names
from broker.model.conditions import find_condition
from broker.model.errors import DefinitionError
from broker.model.keys import Resource
from broker.util.jsontext import Json, dig

# Their controllers always set observedGeneration, so a missing one lags too.
_ALWAYS_OBSERVED = ("apps", "policy")


def lagging(resource: Resource, content: Json) -> str | None:
    observed = dig(content, "status", "observedGeneration")
    if observed is None and resource.has_status and resource.ref.group in _ALWAYS_OBSERVED:
        observed = 0
    generation = content["metadata"].get("generation", 0)
    if isinstance(observed, int) and observed < generation:
        return f"its controller has not seen generation {generation} yet"
    return None


def unready(resource: Resource, content: Json, ready_when: Expression | None) -> str | None:
    if ready_when is None:
        return _RULES.get((resource.ref.group, resource.kind), _by_conditions)(content)
    try:
        return None if ready_when.holds(object=content) else "readyWhen is false"
    except DefinitionError as error:
        return str(error)


def failure(resource: Resource, content: Json) -> str | None:
    """Why waiting will not make it ready."""
    kind, status = (resource.ref.group, resource.kind), content.get("status")
    if lagging(resource, content):
        return None
    if kind == ("apps", "Deployment"):
        return "its progress deadline has passed" if _is_past_deadline(content) else None
    if kind == ("", "Pod"):
        return "it has failed" if dig(status, "phase") == "Failed" else None
    type_, words = ("Failed", "it has failed") if kind == ("batch", "Job") else ("Stalled", "it is stalled")
    found = find_condition(status, type_)
    if found.get("status") != "True":
        return None
    return f"{words} ({found['reason']})" if found.get("reason") else words


def failed_check(content: Json, checks: Sequence[ConditionCheck]) -> str | None:
    for check in checks:
        found = find_condition(content.get("status"), check.type)
        if not found:
            return f"it has no condition {check.type}"
        for field, wanted in (("status", check.status), ("reason", check.reason)):
            if wanted is not None and found.get(field) != wanted:
                return f"the {field} of its condition {check.type} is {found.get(field)!r}, not {wanted!r}"
    return None


def _condition(content: Json, type_: str) -> Any:
    return find_condition(content.get("status"), type_).get("status")


def _by_conditions(content: Json) -> str | None:
    for type_, status in (("Stalled", "True"), ("Reconciling", "True"), ("Ready", "False"), ("Ready", "Unknown")):
        if _condition(content, type_) == status:
            return f"its condition {type_} is {status}"
    return None


def _counts(content: Json, wanted: int, **fields: str) -> str | None:
    for word, field in fields.items():
        if (count := dig(content, "status", field) or 0) < wanted:
            return f"{count} of {wanted} Pods are {word}"
    if (count := dig(content, "status", "replicas") or 0) > wanted:
        return f"{count - wanted} old Pods are still there"
    return None


def _replicas(content: Json) -> int:
    replicas = dig(content, "spec", "replicas")
    return 1 if replicas is None else int(replicas)


def _is_past_deadline(deployment: Json) -> bool:
    return find_condition(deployment.get("status"), "Progressing").get("reason") == "ProgressDeadlineExceeded"


def _deployment(content: Json) -> str | None:
    if _is_past_deadline(content):
        return "its progress deadline has passed"
    counts = _counts(
        content, _replicas(content), updated="updatedReplicas", ready="readyReplicas", available="availableReplicas"
    )
    return counts or (None if _condition(content, "Available") == "True" else "it is not available")


def _stateful_set(content: Json) -> str | None:
    replicas = _replicas(content)
    if counts := _counts(content, replicas, ready="readyReplicas"):
        return counts
    if dig(content, "spec", "updateStrategy", "type") == "OnDelete":
        return None
    to_update = replicas - (dig(content, "spec", "updateStrategy", "rollingUpdate", "partition") or 0)
    updated = dig(content, "status", "updatedReplicas") or 0
    return f"{updated} of {to_update} Pods are updated" if updated < to_update else None


def _daemon_set(content: Json) -> str | None:
    wanted = dig(content, "status", "desiredNumberScheduled") or 0
    return _counts(content, wanted, updated="updatedNumberScheduled", ready="numberReady", available="numberAvailable")


def _replica_set(content: Json) -> str | None:
    return _counts(content, _replicas(content), ready="readyReplicas", available="availableReplicas")


def _pod(content: Json) -> str | None:
    phase = dig(content, "status", "phase")
    has_token = dig(content, "metadata", "annotations", names.RUN_ONCE)
    if phase == "Running" and has_token and dig(content, "spec", "restartPolicy") in ("Never", "OnFailure"):
        return "it has not finished"
    if phase == "Succeeded" or (phase == "Running" and _condition(content, "Ready") == "True"):
        return None
    return "it is running and not ready" if phase == "Running" else f"its phase is {phase}"


def _job(content: Json) -> str | None:
    if _condition(content, "Complete") == "True":
        return None
    return "it has failed" if _condition(content, "Failed") == "True" else "it is not complete"


def _service(content: Json) -> str | None:
    pending = dig(content, "spec", "type") == "LoadBalancer" and not dig(content, "status", "loadBalancer", "ingress")
    return "its load balancer has no address" if pending else None


_RULES: dict[tuple[str, str], Callable[[Json], str | None]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "ReplicaSet"): _replica_set,
    ("", "ReplicationController"): _replica_set,
    ("", "Pod"): _pod,
    ("batch", "Job"): _job,
    ("", "Service"): _service,
    ("", "PersistentVolumeClaim"): lambda claim: (
        None if dig(claim, "status", "phase") == "Bound" else "it is not bound"
    ),
    ("apiextensions.k8s.io", "CustomResourceDefinition"): (
        lambda crd: None if _condition(crd, "Established") == "True" else "it is not established"
    ),
}
