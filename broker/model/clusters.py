"""A remote cluster as a sync sees it."""

from typing import NamedTuple

from broker.model.table import Unknown, Why


class RemoteView(NamedTuple):
    labels: dict[str, str]
    ready: bool
    connecting: bool = False  # it has neither answered nor failed yet, so no hook is told about it
    in_doubt: bool = False  # it is shown as not ready, which may be no more than a slow list or a short outage
    identity: str = ""  # tells it from another cluster that the same RemoteCluster may lead to later
    address: str = ""  # the identity that it has for credentials which may not read a better one
    registration: str = ""  # tells its RemoteCluster from an earlier one of the same name

    def without(self, table: Unknown) -> "RemoteView":
        """The cluster as hooks are shown it while one of its tables is not known."""
        return self._replace(ready=False, connecting=table.why is Why.LOADING, in_doubt=table.transient)
