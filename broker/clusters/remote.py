"""Keeps one RemoteCluster connected, and says in its status when it is not."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from time import monotonic

import msgspec
import structlog

from broker.api.controllers import RemoteClusterSpec
from broker.election.shard_ownership import ShardOwnership
from broker.kube.cluster import Cluster
from broker.kube.connection import Connection, RequestMeter, object_path
from broker.kube.login import Login
from broker.kube.own_status import OwnStatus, Report
from broker.kube.references import NotLoaded, References
from broker.kube.remote_login import read_inline_login
from broker.model.clusters import RemoteView
from broker.model.errors import ApiError, BrokerError, ClusterError, DefinitionError, WriteBarred
from broker.model.keys import SECRETS, Resource
from broker.model.stored import Stored, read_stored
from broker.model.table import Why
from broker.queue.pacing import backoff
from broker.util.tasks import wait_at_most

_PROBE_EVERY_SECONDS = 2
_PROBE_SECONDS = 3
_FIRST_PROBE_SECONDS = 10  # no hook is called meanwhile, so that none takes a slow cluster for one that is down
_SHORT_OUTAGE_SECONDS = 10  # for so long, nothing is deleted because a hook was told that a cluster is not ready
_NO_API_SERVER = "the server does not answer as a Kubernetes API server does"

log = structlog.get_logger()


class _Version(msgspec.Struct, rename="camel"):
    git_version: str = ""


class _Metadata(msgspec.Struct):
    uid: str


class _Namespace(msgspec.Struct):
    metadata: _Metadata


class Remote:
    def __init__(
        self,
        home: Cluster,
        cluster: Cluster,
        shards: ShardOwnership,
        meter: RequestMeter,
        registered: tuple[Resource, Stored],
        on_view: Callable[[RemoteView], None],
    ) -> None:
        self._resource, self._stored = registered
        self._cluster = cluster
        self._shards = shards
        self._meter = meter
        self._on_view = on_view
        self._changed = asyncio.Event()
        self._references = References(home, self._changed.set)
        self._status = OwnStatus(home, self._check_shard)
        self._reported: object = None
        self._offered: tuple[bytes, Login] | None = None  # what the Secret holds
        self._proven: Login | None = None  # the last that worked
        self._version = ""
        self.view = RemoteView(self._stored.labels, ready=False, connecting=True, registration=_short(self._stored.uid))
        self._lost_at = 0.0
        self._retry_after = 0.0  # what the server last asked for

    def observe(self, stored: Stored) -> None:
        old, self._stored = self._stored, stored
        self._show(self.view._replace(labels=stored.labels))
        if stored.generation != old.generation:
            self._references.close()
            self._changed.set()

    async def run(self) -> None:
        failures = 0
        try:
            while True:
                try:
                    await self._check()
                except Exception:  # if this task ended, the cluster would look as it last did for ever
                    log.exception("checking a cluster failed on a bug in the broker", cluster=self._stored.name)
                failures = 0 if self.view.ready else failures + 1
                pause = backoff(failures, 0.25, 5) if failures else _PROBE_EVERY_SECONDS
                await wait_at_most(self._changed, max(pause, self._retry_after))
        finally:
            self._references.close()

    async def _check(self) -> None:
        with suppress(NotLoaded):
            await self._report(self._stored.generation, await self._attempt())
        if self.view.in_doubt and monotonic() - self._lost_at > _SHORT_OUTAGE_SECONDS:
            self._show(self.view._replace(in_doubt=False))

    async def _attempt(self) -> str:
        self._retry_after = 0
        try:
            return await self._keep_connected()
        except NotLoaded:
            raise
        except Exception as error:
            log.exception("connecting to a cluster failed on a bug in the broker", cluster=self._stored.name)
            await self._disconnect()
            return f"a bug in the broker ({type(error).__name__}); see its log"

    async def _keep_connected(self) -> str:
        """Gives what is wrong with the Secret's credentials. Until they work, the last that did stay in use."""
        problem, logins = "", []
        try:
            logins.append(self._offered_login())
        except DefinitionError as error:  # to take the Secret away is to take the credentials away
            problem, self._proven = str(error), None
        except ClusterError as error:
            problem = str(error)
        for login in dict.fromkeys([*logins, *filter(None, [self._proven])]):
            try:
                await self._use(login)
                return problem and f"{problem}; the previous credentials are still in use"
            except ClusterError as error:
                problem, self._retry_after = problem or str(error), error.retry_after or 0
        await self._disconnect()
        return problem

    async def _disconnect(self) -> None:
        if self.view.ready or self.view.connecting:
            self._lost_at = monotonic()
            try:
                self._show(self.view._replace(ready=False, connecting=False, in_doubt=True))
            finally:
                await self._cluster.switch_to(None)

    def _offered_login(self) -> Login:
        try:
            named = msgspec.convert(self._stored.decoded().get("spec"), RemoteClusterSpec).kubeconfig_secret_ref
        except msgspec.ValidationError:
            raise DefinitionError("spec.kubeconfigSecretRef needs a namespace and a name") from None
        text = self._references.value(SECRETS, named, named.key)
        if self._offered is None or self._offered[0] != text:
            self._offered = (text, read_inline_login(text))
        return self._offered[1]

    async def _use(self, login: Login) -> None:
        if self.view.ready and login is self._proven:
            try:
                await self._probe(self._cluster.connection)
            except ApiError:  # one lost request is not worth listing everything again
                await self._probe(self._cluster.connection)
            return
        connection = Connection(login, meter=self._meter)
        try:
            await self._probe(connection, "/api")  # which, unlike /version, is closed to strangers
            await self._probe(connection)
            identity = await self._identify(connection)
            is_rotation = await self._is_same_cluster(connection, identity)
        except BaseException:
            await connection.close()
            raise
        self._proven = login
        if is_rotation:  # the stores stay, and each watch takes up the new credentials when it is next renewed
            self._cluster.connection.login = login
            await connection.close()
            return
        view = self.view._replace(identity=identity, address=_short(login.server))
        # Nothing runs between these two, so no sync sees one cluster's objects under the other's identity.
        try:
            self._show(view._replace(ready=True, connecting=False, in_doubt=False))
        finally:
            await self._cluster.switch_to(connection)

    async def _is_same_cluster(self, connection: Connection, identity: str) -> bool:
        """A copy of a cluster has its identity at another address, and a gateway has many clusters at one address."""
        server = connection.login.server
        if not (self.view.ready and (identity, server) == (self.view.identity, self._cluster.connection.login.server)):
            return False
        if identity != _short(server):
            return True
        # With only the address to go by, an object that both credentials see under one UID shows it.
        tables = (store.table for store in self._cluster.stores.values() if store.table and store.table.versioned)
        for resource, known in islice(((table.resource, stored) for table in tables for stored in table), 1):
            path = object_path(resource.ref, known.namespace, known.name)
            with suppress(ApiError, msgspec.DecodeError, UnicodeDecodeError):
                reply = await connection.request("GET", path, seconds=_PROBE_SECONDS)
                return read_stored(reply, resource).uid == known.uid
        return False

    async def _identify(self, connection: Connection) -> str:
        """By the UID of kube-system, as is usual. Credentials that may not read it leave only the server's address."""
        try:
            reply = await connection.request("GET", "/api/v1/namespaces/kube-system", seconds=self._probe_seconds)
            return _short(msgspec.json.decode(reply, type=_Namespace).metadata.uid)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise ClusterError(_NO_API_SERVER) from None
        except ApiError as error:
            if error.refused or error.outdated:
                return _short(connection.login.server)
            raise ApiError(f"the server answered HTTP {error.code}" if error.code else str(error)) from None

    @property
    def _probe_seconds(self) -> float:
        return _FIRST_PROBE_SECONDS if self.view.connecting else _PROBE_SECONDS

    async def _probe(self, connection: Connection, path: str = "/version") -> None:
        try:
            reply = await connection.request("GET", path, seconds=self._probe_seconds)
            self._version = msgspec.json.decode(reply, type=_Version).git_version[:63] or self._version
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise ClusterError(_NO_API_SERVER) from None
        except ApiError as error:  # what it says may repeat the kubeconfig
            known = {401: "the credentials are refused (401 Unauthorized)", 403: "access is forbidden (403)"}
            if not error.code:
                raise
            plain = ApiError(known.get(error.code, f"the server answered HTTP {error.code}"), error.code)
            plain.retry_after = error.retry_after
            raise plain from None

    async def _report(self, generation: int, problem: str) -> None:
        failed = (store.unknown for store in self._cluster.stores.values() if store.unknown)
        problem = problem or next((unknown.message for unknown in failed if unknown.why is Why.FAILED), "")
        reason = "Connected" if not problem else "Degraded" if self.view.ready else "Unreachable"
        report = Report(not problem, reason, problem, {"version": self._version} if self._version else {})
        term, stored = self._term, self._stored
        # Only our own news is written: brokers that serve other controllers report here too, and may disagree.
        if not term or stored.generation != generation or self._reported == (report, generation, term):
            return
        try:
            await self._status.write(self._resource, stored, report)
        except BrokerError as error:
            log.debug("cannot update a RemoteCluster", cluster=stored.name, error=str(error))
            return
        self._reported = (report, generation, term)
        if problem:
            log.warning("a RemoteCluster is not ready", cluster=stored.name, error=problem)

    @property
    def _term(self) -> int:
        return self._shards.term(f"RemoteCluster/{self._stored.name}")

    def _check_shard(self) -> None:
        if not self._term:
            raise WriteBarred("the RemoteCluster is no longer served here")

    def _show(self, view: RemoteView) -> None:
        if view != self.view:
            self.view = view
            self._on_view(view)


def _short(text: str) -> str:
    """For a parent's ledger, which has little room and must not repeat a Secret's content."""
    return sha256(text.encode()).hexdigest()[:12]
