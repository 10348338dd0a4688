"""One call of a hook: what was observed, and what the hook has to say beside its children."""

import secrets
from datetime import timedelta
from typing import Any

from broker.model.conditions import find_condition, now
from broker.sdk.answers import Manifest, as_manifest
from broker.sdk.kinds import Secret
from broker.sdk.objects import Object
from broker.sdk.observed import Objects, RemoteCluster, child_rules, children_in, parent_in
from broker.util.jsontext import Json, dig, union


class Call:
    """What every hook that answers with children gets."""

    def __init__(self, request: Json, *, dry_run: bool = False) -> None:
        self.request = request
        self.dry_run = dry_run
        """True in a preview. Answer as usual, and change nothing outside the cluster."""
        self.answer: Json = {}
        """The fields of the answer so far."""
        self._namespace: str = dig(parent_in(request), "metadata", "namespace") or ""
        self.children = Objects(children_in(request), self._namespace, list(child_rules(request)))
        self._passwords: dict[tuple[str, str, str | None], str] = {}

    def keep(self, kind: type[Object], name: str, namespace: str | None = None) -> list[Json]:
        """A list that leaves this child as it is, and is empty when there is no such child."""
        child = self.children.get(kind, name, namespace)
        return [child.keep()] if child else []

    def password(self, secret: str, key: str = "password", namespace: str | None = None) -> str:
        """The value that this child Secret holds, or else a new one, which the hook must return in that Secret."""
        stored = self.children.get(Secret, secret, namespace)
        value = stored.text(key) if stored else None
        return value or self._passwords.setdefault((secret, key, namespace), secrets.token_hex(16))

    def event(self, reason: str, message: str, *, warning: bool = False) -> None:
        event = {"type": "Warning" if warning else "Normal", "reason": reason, "message": message}
        self.answer.setdefault("events", []).append(event)

    def resync_after(self, delay: float | timedelta) -> None:
        """Asks for another call after this many seconds. Of several, the shortest counts."""
        seconds = delay.total_seconds() if isinstance(delay, timedelta) else delay
        seconds = max(seconds, 0.01)  # to the broker, zero means never
        self.answer["resyncAfterSeconds"] = min(seconds, self.answer.get("resyncAfterSeconds", seconds))


class MapCall(Call):
    """Its `children` are one input's outputs."""

    @property
    def map_key(self) -> str:
        return str(self.request["mapKey"])


class _ParentCall(Call):
    def __init__(self, request: Json, *, dry_run: bool = False) -> None:
        super().__init__(request, dry_run=dry_run)
        self.finalizing = bool(request.get("finalizing"))
        self.related = Objects(request.get("related") or {}, self._namespace, [])
        self.apply_errors: list[Json] = request.get("applyErrors") or []
        self.clusters = {
            name: RemoteCluster(
                name,
                view["labels"],
                view["ready"],
                Objects(children_in(view), self._namespace, list(child_rules(request))),
                Objects(view.get("related") or {}, self._namespace, []),
            )
            for name, view in (request.get("clusters") or {}).items()
        }


class GroupCall(_ParentCall):
    def __init__(self, request: Json, *, dry_run: bool = False) -> None:
        super().__init__(request, dry_run=dry_run)
        self.dependencies: dict[str, Json] = request.get("dependencies") or {}
        """By name, the status of each group that this one depends on."""

    def set_status(self, **fields: Any) -> None:
        """Sets fields of this group's status, which the groups that depend on it are sent."""
        self.answer.setdefault("status", {}).update(fields)

    def set_ready(self, ready: bool) -> None:
        """Says whether this group is ready, in place of its children's own readiness."""
        self.answer["ready"] = ready


class SyncCall(_ParentCall):
    """What `sync` and `finalize` get."""

    def __init__(self, request: Json, *, dry_run: bool = False) -> None:
        super().__init__(request, dry_run=dry_run)
        self.groups: dict[str, Json] = request.get("groups") or {}
        """By name, the state of each declared group."""
        self.conditions: dict[str, Json] = {}

    def finish(self) -> None:
        """In `finalize`: lets the parent go now, although it still has children."""
        self.answer["finalized"] = True

    def set_condition(self, type: str, status: bool | None, reason: str, message: str = "") -> None:
        """Sets a condition of the parent. A `status` of None stands for Unknown."""
        word = "Unknown" if status is None else str(bool(status))
        previous = find_condition(parent_in(self.request).get("status"), type)
        since = previous.get("lastTransitionTime") if previous.get("status") == word else None
        condition = {"type": type, "status": word, "reason": reason, "message": message}
        self.conditions[type] = condition | {"lastTransitionTime": since or now()}

    def patch(self, target: Object, fields: Manifest) -> None:
        """Holds these fields on an object that is not a child, for as long as every call does."""
        # With the UID, a new object of the same name does not inherit the patch.
        identity = target.new(target.name, namespace=target.namespace)
        identity["metadata"]["uid"] = target.uid
        self.answer.setdefault("patches", []).append(union(as_manifest(fields), identity))


class DecoratorCall(SyncCall):
    """Its `children` are the attachments."""

    def label(self, key: str, value: str | None) -> None:
        """Sets a label of the decorated object. None removes it."""
        self.answer.setdefault("labels", {})[key] = value

    def annotate(self, key: str, value: str | None) -> None:
        """Sets an annotation of the decorated object. None removes it."""
        self.answer.setdefault("annotations", {})[key] = value
