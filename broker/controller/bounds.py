"""What all syncs of the process may have under way at once.

Only syncs and the controllers' own statuses pass through these. Leases, watches, probes and admission calls never do.
"""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from broker.queue.shares import Account, Share, Shares


class Capacity(NamedTuple):
    api_requests: int = 100  # to each cluster
    hook_calls: int = 500
    bytes: int = 64 * 1024 * 1024  # of hook requests and answers


class Bounds:
    """An owner is a namespace of one controller, or a controller itself."""

    def __init__(self, capacity: Capacity) -> None:
        # By cluster, so that one that hangs does not hold up the others.
        self._api_requests: dict[str, Shares] = defaultdict(lambda: Shares(capacity.api_requests))
        self.hook_calls = Shares(capacity.hook_calls)
        self._bytes = Shares(capacity.bytes)

    @property
    def has_large_bodies(self) -> bool:
        return self._bytes.in_use

    def api_requests(self, cluster: str, owner: Hashable, count: int = 1) -> Share:
        return Share(self._api_requests[cluster], owner, count)

    def bytes(self, owner: Hashable) -> Account:
        return Account(self._bytes, owner)
