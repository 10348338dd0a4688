"""A sync's record as Events and as a line of the log."""

import logging
from collections.abc import Collection

import structlog

from broker.kube.events import EventRecorder
from broker.model.errors import DeclaredError
from broker.model.keys import full_name
from broker.model.record import Event, SyncRecord

_MOST_NAMED = 5
_LEVELS = {"failed": logging.WARNING, "changed": logging.INFO}

log = structlog.get_logger()


def send_events(recorder: EventRecorder, record: SyncRecord, sent_notices: Collection[Event]) -> None:
    if record.resource and record.parent and (record.problems or record.events or record.notices):
        for event in events_of(record, sent_notices):
            recorder.record(record.resource, record.parent, event)


def events_of(record: SyncRecord, sent_notices: Collection[Event]) -> list[Event]:
    """A sync's failures, events and notices, except notices that the previous sync sent."""
    about = f"for {record.part_title}: " if record.part_title else ""
    failures = [
        Event("Warning", problem.reason if isinstance(problem, DeclaredError) else "SyncError", f"{about}{problem}")
        for problem in record.problems[:_MOST_NAMED]
    ]
    return [*failures, *record.events, *(notice for notice in record.notices if notice not in sent_notices)]


def log_sync(record: SyncRecord) -> None:
    outcome = record.outcome
    level = _LEVELS.get(outcome, logging.DEBUG)
    if not log.is_enabled_for(level):
        return
    (_, namespace, name), part = record.subject
    details = {
        "part": record.part_title or part,
        "writes": _first(
            [f"{change.action.verb} {change.action.target}" for change in record.changes if not change.error]
        ),
        "errors": _first([problem.line for problem in record.problems]),
        "blame": record.problems and record.problems[0].blame,
        "waits": _first([f"{wait.what}: {wait.why}" for wait in record.waits]),
    }
    log.log(
        level,
        "sync",
        controller=record.controller,
        parent=full_name(namespace, name),
        outcome=outcome,
        seconds=round(record.seconds, 4),
        record=record,  # for the console's format, which says more
        **{key: value for key, value in details.items() if value},
    )


def _first(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _MOST_NAMED else [*lines[:_MOST_NAMED], f"{len(lines) - _MOST_NAMED} more"]
