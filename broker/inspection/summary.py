"""A sync's record as plain text and numbers, which is what the history keeps and every tool prints."""

import msgspec

from broker.inspection.masking import masked
from broker.model.errors import BrokerError, DeclaredError
from broker.model.record import Change, Event, SyncRecord, Wait
from broker.plan.secret_values import SecretValues
from broker.util.jsontext import Json, decode
from broker.util.yamltext import to_yaml

MOST_LISTED = 20
_LONGEST_TEXT = 500
_LONGEST_YAML = 100_000


class _Row(msgspec.Struct, array_like=True, gc=False):
    def shown(self) -> Json:
        return msgspec.structs.asdict(self)


class Call(_Row):
    hook: str
    url: str
    seconds: float
    error: str


class Write(_Row):
    verb: str
    target: str
    error: str
    drift: str

    @classmethod
    def of(cls, change: Change) -> "Write":
        action = change.action
        return cls(action.verb.value, action.target, change.error[:_LONGEST_TEXT], action.drifted_field[:_LONGEST_TEXT])


class Problem(_Row):
    blame: str
    message: str
    declared: bool  # the hook reported it in its response, as `error`
    permanent: bool

    @classmethod
    def of(cls, error: BrokerError) -> "Problem":
        declared = error if isinstance(error, DeclaredError) else None
        return cls(error.blame, error.line[:_LONGEST_TEXT], bool(declared), bool(declared and declared.permanent))


class Summary(_Row):
    id: int
    notable: bool
    part: str
    outcome: str
    started: float
    seconds: float
    triggers: list[str]
    calls: list[Call]
    writes: list[Write]
    write_count: int
    problems: list[Problem]
    waits: list[Wait]
    events: list[Event]
    outdated: list[Wait]
    repeats: int = 1

    def shown(self) -> Json:
        fields = super().shown()
        fields["writeCount"] = fields.pop("write_count")
        fields |= {name: [row.shown() for row in fields[name]] for name in ("calls", "writes", "problems")}
        return fields | {name: [row._asdict() for row in fields[name]] for name in ("waits", "events", "outdated")}

    @property
    def wrote_nothing(self) -> bool:
        return self.write_count == len(self.writes) and all(write.error for write in self.writes)

    def is_repeat_of(self, earlier: "Summary") -> bool:
        """Retries and resyncs that did the same must not push the telling syncs out of the history."""
        return self._what_happened == earlier._what_happened

    @property
    def _what_happened(self) -> object:
        return self.part, self.triggers, self.writes, self.problems, self.waits, self.events, self.outdated


def summarize(record: SyncRecord, number: int) -> Summary:
    events = [*record.notices, *record.events][:MOST_LISTED]
    return Summary(
        number,
        record.notable,
        record.part_title or record.subject.part,
        record.outcome,
        record.started,
        record.seconds,
        list(dict.fromkeys(map(str, record.triggers))),
        [Call(call.hook, call.url, call.seconds, call.error[:_LONGEST_TEXT]) for call in record.calls[:MOST_LISTED]],
        list(map(Write.of, record.changes[:MOST_LISTED])),
        len(record.changes),
        list(map(Problem.of, record.problems[:MOST_LISTED])),
        record.waits[:MOST_LISTED],
        [Event(event.type, event.reason[:128], event.message[:_LONGEST_TEXT]) for event in events],
        record.outdated[:MOST_LISTED],
    )


def answer_as_yaml(answer: bytes, secrets: SecretValues) -> str:
    """What is not a JSON object is not shown, since no Secret could be recognised in it."""
    try:
        content = decode(answer)
        if isinstance(content, dict):
            return as_masked_yaml(content, secrets)
    except (ValueError, RecursionError):
        pass
    return f"# {len(answer)} bytes that are not a JSON object\n" if answer else ""


def as_masked_yaml(content: Json, secrets: SecretValues) -> str:
    text = to_yaml(secrets.hide_in(masked(content)))
    return text if len(text) <= _LONGEST_YAML else f"{text[:_LONGEST_YAML]}\n# cut short\n"
