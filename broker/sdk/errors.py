"""How a hook says that it cannot answer. The children stay as they are."""

from typing import ClassVar


class DeclaredError(Exception):
    """The message and the reason are shown in an Event and in the parent's conditions."""

    permanent: ClassVar[bool]

    def __init__(self, message: str, *, reason: str = "HookError") -> None:
        super().__init__(message)
        self.reason = reason

    def as_json(self) -> dict[str, object]:
        return {"reason": self.reason, "message": str(self), "permanent": self.permanent}


class TemporaryError(DeclaredError):
    """The broker tries again with backoff."""

    permanent = False


class PermanentError(DeclaredError):
    """The broker tries again when the parent, a child or a related object changes."""

    permanent = True
