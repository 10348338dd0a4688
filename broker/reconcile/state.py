"""What is known of one parent between its syncs. Losing it costs requests, and never an object."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from broker.definition.related import RelatedRule
from broker.hooks.webhook import Tagged
from broker.model.health import Health
from broker.model.keys import Key
from broker.model.stored import Stored
from broker.plan.diff import Baseline
from broker.plan.ledger import EMPTY, Ledger
from broker.util.jsontext import Json


class Propagation(Enum):
    """How a parent was deleted, by the finalizer that the API server gives it for that."""

    BACKGROUND = ""
    FOREGROUND = "foregroundDeletion"
    ORPHAN = "orphan"


class AskedRules(NamedTuple):
    rules: tuple[RelatedRule, ...]
    expires: float


class RetryAfter(NamedTuple):
    until: float
    message: str


class PrunedStatus(NamedTuple):
    written: Json
    checked: float


@dataclass(slots=True)
class LastLedger:
    """The ledger as last seen, to be put back if somebody removes it. All parts of a parent share one."""

    ledger: Ledger = EMPTY


@dataclass(slots=True)
class ParentState:
    uid: str
    last: LastLedger = field(default_factory=LastLedger)
    children: dict[Key, Baseline] = field(default_factory=dict)
    patches: dict[Key, Baseline] = field(default_factory=dict)
    rules: dict[int, AskedRules] = field(default_factory=dict)  # by the fingerprint of the parent that was sent
    etags: dict[tuple[str, str], Tagged] = field(default_factory=dict)  # by hook and revision
    retry_after: dict[str, RetryAfter] | None = None  # by the URL that answered 429
    status: tuple[int, int] | None = None  # digests of the status last written, and of what the server made of it
    pruned_status: PrunedStatus | None = None
    kept: dict[Key, Stored] | None = None  # the children of waiting groups, as they were when they were last right
    apply_errors: tuple[Json, ...] = ()
    refused_withdrawals: dict[Key, int] | None = None  # see withdrawal_digest
    has_begun_cleanup: bool = False
    marker_refused_until: float = 0
    last_desired: tuple[Key, ...] = ()  # by the sync hook; kept only where a finalize hook may list them again
    propagation: Propagation = Propagation.BACKGROUND  # bridges the time until a sync has stored it on the parent
    on_delete: dict[Key, tuple[int, int | None]] | None = None  # an answer's digest, and the version that differs
    health: Health | None = None  # after the last sync
    has_seen_input: bool = False  # of a map's part; under --namespaces, only then does its absence show a deletion
    kind: object = None  # the controller kind's own

    def note_deletion(self, parent: Stored) -> None:
        """For each version of the parent, since the garbage collector soon takes its finalizer off again."""
        for propagation in (Propagation.FOREGROUND, Propagation.ORPHAN) if parent.deleting else ():
            if propagation.value in parent.finalizers and self.propagation is not Propagation.ORPHAN:
                self.propagation = propagation

    def note_cleanup(self) -> None:
        """Each refused withdrawal gets a last try, since its target's status or schema may allow it by now."""
        if not self.has_begun_cleanup:
            self.has_begun_cleanup, self.refused_withdrawals = True, None
