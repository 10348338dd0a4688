"""The labels, annotations and field managers that the broker reads and stores in clusters."""

import re

OURS = "hookbroker.io/"

LAST_APPLIED = "metacontroller.k8s.io/last-applied-configuration"
KUBECTL_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
APPLIED_COPIES = (LAST_APPLIED, KUBECTL_LAST_APPLIED)  # each holds a copy of its whole object
DECORATOR = "metacontroller.k8s.io/decorator-controller"
CONTROLLER_UID = "controller-uid"
REVISION_GROUP = "metacontroller.k8s.io/apiGroup"
REVISION_RESOURCE = "metacontroller.k8s.io/resource"

PAUSED = OURS + "paused"
RESYNC = OURS + "resync"
ORPHANING = OURS + "orphaning"
HOOK_FINALIZERS = "metacontroller.io/"
CONTROLLER_FINALIZER = OURS + "remove-finalizers"

PARENT_UID = OURS + "parent-uid"
TRACKED_BY = OURS + "tracked-by"
GROUP = OURS + "group"
DEPENDS_ON = OURS + "depends-on"
RETAIN = OURS + "retain"
HOLDS = OURS + "holds"
MAP_CONTROLLER = OURS + "map-controller"
MAP_KEY = OURS + "map-key"
APPLIED_DIGEST = OURS + "applied-digest"
RUN_ONCE = OURS + "run-once"
DELETION_POLICY = OURS + "deletion-policy"
RUNS_SUFFIX = "-runs"  # after the name of a parent's ledger, where a dot would start a kind
FINALIZED_SUFFIX = "-finalized"  # likewise

# Marks are the broker's alone: an answer cannot set them, and they never count as a difference.
MARK_LABELS = (PARENT_UID, MAP_KEY)
MARK_ANNOTATIONS = (TRACKED_BY, GROUP, DEPENDS_ON, RETAIN, MAP_CONTROLLER)

CHILD_MANAGER = "metacontroller"
MARK_MANAGER = "hookbroker"
KEEPING_MANAGER = "hookbroker-keep"  # see keeping_unheld

ADMISSION_SECRET = "hookbroker-admission"

DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")  # as a namespace's name must be

_HOOK_FINALIZER = re.compile(re.escape(HOOK_FINALIZERS) + "[a-z]+controller-")
_LEDGER = re.compile(re.escape(OURS) + rf"[0-9a-f]{{12}}(\.[-a-z0-9]+|{RUNS_SUFFIX}|{FINALIZED_SUFFIX})?")


def is_parent_finalizer(finalizer: str) -> bool:
    """Whether it is the hook finalizer or the cleanup finalizer of any controller."""
    return bool(_HOOK_FINALIZER.match(finalizer) or _LEDGER.fullmatch(finalizer))


def is_stored_record(annotation: str) -> bool:
    """Whether updates leave this annotation as it is: a ledger, the note of an orphaning, or what a child holds."""
    return annotation in (ORPHANING, HOLDS) or bool(_LEDGER.fullmatch(annotation))


def is_reserved(key: str) -> bool:
    """Whether this label or annotation is one of the broker's records, which no hook may write anywhere."""
    return key in (*MARK_LABELS, *MARK_ANNOTATIONS, LAST_APPLIED, DECORATOR, APPLIED_DIGEST) or is_stored_record(key)
