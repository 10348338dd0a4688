"""Errors, sorted by whose fault they are."""

from typing import ClassVar

from broker.model.health import Reason

ERROR_BODY_BYTES = 4096


class BrokerError(Exception):
    """A failure whose message is safe to show. Anything else that is raised is our own bug."""

    blame: ClassVar[str] = "broker"
    condition_reason = Reason.BROKER_ERROR
    retry_after: float | None = None

    @property
    def line(self) -> str:
        """All that there is to say, where there is no field for a reason."""
        return str(self)


class HookError(BrokerError):
    blame = "hook"
    condition_reason = Reason.INVALID_RESPONSE
    body = b""  # the start of a reply that was not 200. It may repeat a Secret, so the message never quotes it


class DefinitionError(BrokerError):
    blame = "controller"
    condition_reason = Reason.INVALID_CONTROLLER


class ParentError(BrokerError):
    blame = "parent"
    condition_reason = Reason.INVALID_PARENT


class ClusterError(BrokerError):
    blame = "cluster"
    condition_reason = Reason.CLUSTER_ERROR


class ApiError(ClusterError):
    """A request that failed. `code` is 0 when no reply came."""

    causes: tuple[tuple[str, str], ...] = ()  # each field that the server found invalid, and what it said about it
    by_admission = False  # a webhook or a policy refused it

    def __init__(self, message: str, code: int = 0, reason: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason

    @property
    def fields(self) -> list[str]:
        return [field for field, _ in self.causes if field]

    @property
    def outcome_unknown(self) -> bool:
        """Only the API server gives a reason. A gateway may answer anything, before or after it passed a request on."""
        return self.code >= 500 or not (self.code and self.reason)

    @property
    def refused(self) -> bool:
        """The server judged the request itself, so that asking again would not help."""
        return self.code in (400, 403, 405, 413, 422) and bool(self.reason)

    @property
    def invalid(self) -> bool:
        """The kind's own validation refused it. A policy answers 422 too, and may be gone in a minute."""
        return self.code == 422 and self.refused and not self.by_admission

    @property
    def outdated(self) -> bool:
        """The object is no longer the one that the request was made from."""
        return self.code in (404, 409) and self.reason in ("NotFound", "Conflict", "AlreadyExists")


class SetupError(BrokerError):
    """The broker cannot start as it was asked to."""


class WriteBarred(BrokerError):
    """This replica may no longer act for the parent. That is no failure: whatever lifts the bar wakes the parent."""


class DeclaredError(HookError):
    """The `error` of an answer: the hook cannot say what it wants."""

    def __init__(self, reason: str, message: str, permanent: bool) -> None:
        super().__init__(message or reason)
        self.reason = reason
        self.permanent = permanent

    @property
    def line(self) -> str:
        return self.reason if str(self) == self.reason else f"{self.reason}: {self}"
