"""The recent syncs of each parent. Those that wrote or failed outlive the rest, and all details share one budget."""

from collections import Counter, OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import msgspec

from broker.controller.parent_index import Parent
from broker.inspection.diffs import Versions
from broker.inspection.summary import MOST_LISTED, Summary, answer_as_yaml, summarize
from broker.model.actions import Verb
from broker.model.keys import Resource
from broker.model.record import Found, SyncRecord
from broker.model.stored import Stored
from broker.plan.secret_values import SecretValues, secret_sources
from broker.util.jsontext import Json

SYNCS_KEPT = 8
DETAIL_BYTES = 4 * 1024 * 1024
_OVERHEAD_BYTES = 600
_NONE: Mapping[str, Any] = {}  # most parents have no clusters or groups, and an empty dict is not free


class _Head(msgspec.Struct, array_like=True, gc=False):
    """The first fields of a Summary."""

    id: int
    notable: bool


_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(Summary).decode
_head = msgspec.msgpack.Decoder(_Head).decode


class LastSync(NamedTuple):
    """What the last sync of a parent, or of one part, saw. The objects are the stores' own."""

    observed: bool  # otherwise no sync has got as far, and the lists say nothing
    related: Sequence[Found]
    children: Sequence[tuple[Resource, Stored]]
    clusters: Mapping[str, bool]
    groups: Mapping[str, Json]
    next_try: float | None
    packed: bytes

    @property
    def summary(self) -> Summary:
        return _unpack(self.packed)


@dataclass(slots=True)
class ParentHistory:
    last_syncs: dict[str, LastSync] = field(default_factory=dict)  # by part
    packed: list[bytes] = field(default_factory=list)  # the newest last
    waits: bool = False
    outdated: frozenset[str] | None = None  # the parts that leave a child as it is, though it differs
    readiness: tuple[int, str] | None = None  # a digest of the children's versions, and which was then not ready

    @property
    def syncs(self) -> list[Summary]:
        return [_unpack(packed) for packed in reversed(self.packed)]


class _Details(NamedTuple):
    """One sync's answers and diffs. They are masked only when somebody asks for them, which is rare."""

    parent: tuple[str, str, str]  # see _identity
    packed: bytes
    answers: list[bytes]
    said: list[str]
    versions: list[Versions]
    secrets: list[bytes]  # see secret_sources
    size: int  # without `secrets`


class _DetailCache:
    """Details, the oldest first. A Secret that many of them refer to counts once."""

    def __init__(self) -> None:
        self.details: OrderedDict[int, _Details] = OrderedDict()
        self.size = 0
        self._uses: Counter[bytes] = Counter()

    def put(self, number: int, details: _Details) -> None:
        self.details[number] = details
        self.size += details.size
        for secret in details.secrets:
            self.size += 0 if self._uses[secret] else len(secret)
            self._uses[secret] += 1

    def drop(self, number: int) -> None:
        if (details := self.details.pop(number, None)) is None:
            return
        self.size -= details.size
        for secret in details.secrets:
            self._uses[secret] -= 1
            if not self._uses[secret]:
                self.size -= len(secret)
                del self._uses[secret]


class History:
    def __init__(self) -> None:
        self._by_parent: WeakKeyDictionary[Parent, ParentHistory] = WeakKeyDictionary()
        self._notable, self._routine = _DetailCache(), _DetailCache()
        self._numbers = count(1)

    def of(self, parent: Parent) -> ParentHistory | None:
        return self._by_parent.get(parent)

    def add(self, parent: Parent, record: SyncRecord) -> None:
        past = self._by_parent.get(parent) or self._by_parent.setdefault(parent, ParentHistory())
        summary, part = summarize(record, next(self._numbers)), record.subject.part
        if past.packed and summary.wrote_nothing and summary.is_repeat_of(last := _unpack(past.packed[-1])):
            summary.id, summary.repeats = last.id, last.repeats + 1
            self._forget(past, -1)
        if len(past.packed) >= SYNCS_KEPT:
            routine = (position for position, packed in enumerate(past.packed) if not _head(packed).notable)
            self._forget(past, next(routine, 0))
        past.packed.append(packed := _pack(summary))

        before = past.last_syncs.pop(part, None)
        if not record.finished:
            seen = record if record.observed or before is None else before
            children = _with_created(record) if seen is record else seen.children
            past.last_syncs[part] = LastSync(
                observed=seen.observed,
                related=tuple(seen.related),
                children=tuple(children),
                clusters=seen.clusters or _NONE,
                groups=seen.groups or _NONE,
                next_try=record.next_try,
                packed=packed,
            )
        if not part:
            past.waits = bool(record.waits)
        if record.outdated or past.outdated:
            others = (past.outdated or frozenset()) - {part}
            past.outdated = others | {part} if record.outdated else others
        self._keep_details(parent, summary, packed, record)

    def said_in(self, number: int) -> str:
        """What the failing hooks of that sync said, masked."""
        details = self._notable.details.get(number)
        return "\n".join(dict.fromkeys(filter(None, details.said))) if details else ""

    def in_detail(self, number: int) -> Json | None:
        """One sync with its answers and diffs, or None once those have made room for newer ones."""
        details = self._notable.details.get(number) or self._routine.details.get(number)
        if details is None:
            return None
        shown, secrets = _unpack(details.packed).shown(), self._secret_values(details.parent)
        for call, answer, said in zip(shown["calls"], details.answers, details.said, strict=True):
            call["answer"], call["said"] = answer_as_yaml(answer, secrets), said
        for write, versions in zip(shown["writes"], details.versions, strict=False):
            write["diff"] = versions.diff(secrets)
        is_whole = shown["writeCount"] == len(details.versions)
        return shown | {"complete": is_whole and all(call["answer"] or call["error"] for call in shown["calls"])}

    def secret_values(self, parent: Parent, *more: bytes) -> SecretValues:
        return self._secret_values(_identity(parent), *more)

    def _secret_values(self, parent: tuple[str, str, str], *more: bytes) -> SecretValues:
        """Of all its syncs that are kept, since a child may still hold what a Secret had earlier."""
        kept = (details for cache in (self._notable, self._routine) for details in cache.details.values())
        sources = {text for each in kept if each.parent == parent for text in (*each.secrets, *each.answers)}
        return SecretValues([*sources, *more], parent[1:])

    def _forget(self, past: ParentHistory, position: int) -> None:
        head = _head(past.packed.pop(position))
        (self._notable if head.notable else self._routine).drop(head.id)

    def _keep_details(self, parent: Parent, summary: Summary, packed: bytes, record: SyncRecord) -> None:
        calls = record.calls[:MOST_LISTED]
        answers, said = [call.answer for call in calls], [call.said for call in calls]
        versions = list(map(Versions.around, record.changes[:MOST_LISTED]))
        secrets = secret_sources((record.parent, record.input), record.related, record.children)
        size = sum(map(len, answers)) + sum(map(len, chain.from_iterable(versions)))
        if size + sum(map(len, secrets)) > DETAIL_BYTES // 4:
            if not any(said):
                return
            answers, versions, secrets, size = [b""] * len(calls), [], [], 0
        size += _OVERHEAD_BYTES + len(packed) + sum(map(len, said))
        notable, routine = self._notable, self._routine
        details = _Details(_identity(parent), packed, answers, said, versions, secrets, size)
        (notable if summary.notable else routine).put(summary.id, details)
        while notable.size + routine.size > DETAIL_BYTES:
            # Some room stays for the others, among which is each parent's newest answer.
            cache = routine if routine.size > DETAIL_BYTES // 4 else notable
            cache.drop(next(iter(cache.details)))


def _identity(parent: Parent) -> tuple[str, str, str]:
    return parent.stored.uid, parent.key.namespace, parent.key.name


def _with_created(record: SyncRecord) -> list[tuple[Resource, Stored]]:
    """The sync that observes a new child may be deferred for seconds, and the child is shown meanwhile."""
    created = [(action.resource, new) for action, new, *_ in record.changes if new and action.verb is Verb.CREATE]
    return record.children + created if created else record.children
