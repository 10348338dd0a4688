"""One controller's writes whose outcome the stores may not show yet, by parent. They outlast an edit of it."""

from collections import Counter
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

from broker.model import names
from broker.model.actions import Action, Verb
from broker.model.keys import Key, Resource
from broker.model.stored import Stored
from broker.plan.merge import first_difference
from broker.util.jsontext import dig

# A request that got no reply may still be in admission, which takes at most this long.
_MAY_LAND_SECONDS = 30


class UnconfirmedWrite(NamedTuple):
    resource: Resource
    namespace: str
    name: str


class _LateWrite(NamedTuple):
    action: Action
    until: float


class PendingWrites:
    def __init__(self) -> None:
        self._in_flight: Counter[str] = Counter()
        self._unconfirmed: dict[str, set[UnconfirmedWrite]] = {}
        self._may_land: dict[str, dict[Key, list[_LateWrite]]] = {}

    def sent(self, parent: str) -> None:
        self._in_flight[parent] += 1

    def ended(self, parent: str) -> None:
        self._in_flight[parent] -= 1
        if not self._in_flight[parent]:
            del self._in_flight[parent]

    def unconfirmed(self, parent: str, action: Action, may_land_later: bool) -> None:
        """The object is read again before the parent's next sync."""
        self._unconfirmed.setdefault(parent, set()).add(UnconfirmedWrite(action.resource, *action.key[1:]))
        if may_land_later and _claims(action):
            self._settle(parent, action.key, lambda late: late.body == action.body)
            late = _LateWrite(action, monotonic() + _MAY_LAND_SECONDS)
            self._may_land.setdefault(parent, {}).setdefault(action.key, []).append(late)

    def succeeded(self, parent: str, action: Action) -> None:
        """A withdrawal says nothing of a patch that is on its way, since it may be an earlier one's."""
        if parent in self._may_land and action.verb is not Verb.WITHDRAW:
            self._settle(parent, action.key, lambda late: _is_superseded(late, action))

    def found(self, parent: str, key: Key, stored: Stored) -> None:
        """Takes the object as it was read again."""
        self._settle(parent, key, lambda late: _cannot_land_later(late, stored, parent))

    def to_reread(self, parent: str) -> list[UnconfirmedWrite]:
        """One that can no longer land is read a last time, since a watch that is behind would not show it."""
        for key, writes in list(self._may_land.get(parent, {}).items()):
            if writes[-1].until < monotonic():
                del self._may_land[parent][key]
                self.unconfirmed(parent, writes[-1].action, may_land_later=False)
        if not self._may_land.get(parent, True):
            del self._may_land[parent]
        return list(self._unconfirmed.get(parent, ()))

    def was_reread(self, parent: str, write: UnconfirmedWrite) -> None:
        self._unconfirmed.get(parent, set()).discard(write)
        if not self._unconfirmed.get(parent, True):
            del self._unconfirmed[parent]

    def exist_for(self, parent: str) -> bool:
        return parent in self._in_flight or parent in self._unconfirmed or bool(self._may_land.get(parent))

    def forget(self, parent: str) -> None:
        self._unconfirmed.pop(parent, None)
        self._may_land.pop(parent, None)

    def _settle(self, parent: str, key: Key, is_settled: Callable[[Action], bool]) -> None:
        by_key = self._may_land.get(parent, {})
        if rest := [late for late in by_key.pop(key, ()) if not is_settled(late.action)]:
            by_key[key] = rest


def _claims(action: Action) -> bool:
    """Whether the clean-up leaves its object alone until it has landed. Any other write then fails on its version."""
    if action.verb in (Verb.CREATE, Verb.ADOPT, Verb.PATCH):
        return True
    was_untracked = action.live is not None and names.PARENT_UID not in action.live.labels
    return was_untracked and bool(dig(action.body, "metadata", "labels", names.PARENT_UID))


def _is_superseded(late: Action, succeeded: Action) -> bool:
    """A patch that names no version can land after any other write, so only its own retry stands for it."""
    if late.verb is not Verb.PATCH:
        return True
    return late.subresource == succeeded.subresource and (late.names_a_version or late.body == succeeded.body)


def _cannot_land_later(action: Action, stored: Stored, parent: str) -> bool:
    if action.live is None:
        return parent in (stored.owner, stored.labels.get(names.PARENT_UID))
    if action.names_a_version:
        return stored.version != action.live.version
    return _shows_patch(stored, action) and not _shows_patch(action.live, action)  # an earlier patch may have it all


def _shows_patch(stored: Stored, action: Action) -> bool:
    is_patched = action.manager in stored.patchers
    return is_patched and first_difference(action.body, action.body, stored.decoded(), ordered=False) is None
