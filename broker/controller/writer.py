"""The writer of a live sync. Before every hook call and write, it checks that this replica may still act."""

from asyncio import CancelledError, Lock
from collections.abc import Awaitable, Callable, Collection, Hashable
from dataclasses import dataclass
from functools import partial

from broker.controller.delete_brake import DeleteBrake
from broker.controller.parent_index import WorkItem
from broker.controller.pending_writes import PendingWrites
from broker.controller.services import Services
from broker.definition.resources import ParentRule
from broker.kube import objects
from broker.model import names
from broker.model.actions import Action, Verb
from broker.model.approval import Approved
from broker.model.errors import ApiError, DefinitionError, WriteBarred
from broker.model.stored import Stored
from broker.plan.gate import PARENT_CHANGED, DeleteBudget
from broker.plan.intent import has_same_intent, needs_unchanged_parent
from broker.reconcile.state import Propagation

# These are the broker's own bookkeeping, and the parent's status and metadata.
_AS_THE_BROKER = (Verb.STATUS, Verb.FINALIZER, Verb.FORGET, Verb.DECORATE, Verb.REVISION, Verb.MARKER, Verb.COLLECT)
_NO_FINAL_REPLY = (0, 408, 502, 503, 504)


def impersonated(action: Action, user: str) -> str:
    return "" if action.resource.ref.cluster or action.verb in _AS_THE_BROKER else user


def _may_land(error: ApiError) -> bool:
    """Gateways differ in the code with which they give up on a request that they have passed on."""
    return error.code in _NO_FINAL_REPLY or (error.code >= 500 and not error.reason)


@dataclass(slots=True)
class RunState:
    """Whether one version of a controller may still call hooks and write."""

    paused: bool = False
    resumes: int = 0
    draining: bool = False  # running syncs may finish their writes
    retired: bool = False
    account_problem: str = ""  # fails all that would be done as the account; a clean-up may need none of that
    reread: Callable[[], Awaitable[None]] | None = None  # with shards: reads the controller live, which may retire it


class LiveWriter:
    def __init__(
        self,
        *,
        services: Services,
        pending: PendingWrites,
        run_state: RunState,
        brake: DeleteBrake,
        user: str,
        work: WorkItem,
        parent_rule: ParentRule,
        owner: Hashable,
    ) -> None:
        self._owner = owner
        self._services = services
        self._pending = pending
        self._run_state = run_state
        self._brake = brake
        self._user = user
        self._subject = work.subject
        self._parent = work.parent
        self._state = work.state
        self._planned_for, self._planned_propagation = work.parent.stored, work.state.propagation
        self._parent_rule, self._unchanged_up_to = parent_rule, work.parent.stored.version
        self._resumes = run_state.resumes + work.parent.resumes
        self._term = services.shards.term(work.parent.token)
        self._replacements = services.remotes.replacements
        self._confirming: Lock | None = None
        self._is_confirmed = False

    def begin(self, parent: Stored) -> None:
        self._planned_for, self._replacements = parent, self._services.remotes.replacements
        self._planned_propagation, self._unchanged_up_to = self._state.propagation, parent.version
        self.check()

    def check(self, action: Action | None = None) -> None:
        parent, seen = self._parent, self._planned_for
        if self._run_state.retired:
            raise WriteBarred("the controller has changed")
        if self._run_state.paused or parent.stored.paused:
            raise WriteBarred(f"the {'controller' if self._run_state.paused else 'parent'} is paused")
        if self._run_state.resumes + parent.resumes != self._resumes:
            raise WriteBarred("there has been a pause since this sync began")
        if parent.removed or not self._term or self._services.shards.term(parent.token) != self._term:
            raise WriteBarred("the parent is no longer served here")
        if parent.stored.deleting and (not seen.deleting or self._is_orphaned_since()):
            raise WriteBarred("the parent is being deleted")
        if action and action.resource.ref.cluster and self._services.remotes.replacements != self._replacements:
            raise WriteBarred("a RemoteCluster now leads to another cluster")
        if action and parent.stored.version > self._unchanged_up_to and self._is_outdated(action):
            raise WriteBarred(PARENT_CHANGED)

    def _is_outdated(self, action: Action) -> bool:
        """A write can wait long for its turn, and whoever made a bad edit may have undone it by then."""
        seen, now = self._planned_for, self._parent.stored
        if not needs_unchanged_parent(action, seen, bool(action.live and names.RETAIN in action.live.annotations)):
            return False
        if now.body is None or not has_same_intent(seen, now, self._parent_rule):
            return True
        self._unchanged_up_to = now.version
        return False

    def _is_orphaned_since(self) -> bool:
        """The garbage collector may have taken its finalizer off again already."""
        is_noted = self._state.propagation is Propagation.ORPHAN and self._planned_propagation is not Propagation.ORPHAN
        return is_noted or ("orphan" in self._parent.stored.finalizers) > ("orphan" in self._planned_for.finalizers)

    def check_before_call(self) -> None:
        self._is_confirmed = False  # the controller may be edited during the call
        self.check()
        self._require_account()
        if self._run_state.draining or not self._services.shards.accepts(self._parent.token):
            raise WriteBarred("the parent is being handed over")

    def delete_budget(self) -> DeleteBudget:
        return self._brake.budget(self._subject)

    def count_deletes(self, approved: Collection[str], braked: Collection[str]) -> None:
        self.check()
        self._brake.count(self._subject, approved, braked)

    async def write(self, write: Approved) -> Stored | None:
        async with self._services.bounds.api_requests(write.action.resource.ref.cluster, self._owner):
            return await self._write(write)

    async def _write(self, write: Approved) -> Stored | None:
        action, pending, uid = write.action, self._pending, self._parent.stored.uid
        cluster, user = self._services.cluster(action.resource.ref.cluster), self._user_for(action)
        if self._run_state.reread:
            await self._confirm_controller(action, self._run_state.reread)
        self.check(action)
        pending.sent(uid)
        try:
            result = await objects.write(cluster, write, as_user=user, before_sending=partial(self.check, action))
        except (ApiError, CancelledError, WriteBarred) as error:  # what was barred may have been a second try
            if action.verb is not Verb.MARKER and (not isinstance(error, ApiError) or error.outcome_unknown):
                may_land = _may_land(error) if isinstance(error, ApiError) else not isinstance(error, WriteBarred)
                pending.unconfirmed(uid, action, may_land)
            raise
        finally:
            pending.ended(uid)
        pending.succeeded(uid, action)
        return result

    async def _confirm_controller(self, action: Action, reread: Callable[[], Awaitable[None]]) -> None:
        """Before each new finalizer, and once for all that a sync destroys after its last hook call."""
        if action.verb is Verb.FINALIZER and action.adds_finalizer:
            await reread()
        elif action.destroys:
            self._confirming = self._confirming or Lock()
            async with self._confirming:
                if not self._is_confirmed:
                    await reread()
                    self._is_confirmed = True

    async def dry_run(self, action: Action) -> Stored | None:
        async with self._services.bounds.api_requests(action.resource.ref.cluster, self._owner):
            self.check(action)
            cluster = self._services.cluster(action.resource.ref.cluster)
            return await objects.dry_run(cluster, action, as_user=self._user_for(action))

    def _user_for(self, action: Action) -> str:
        if user := impersonated(action, self._user):
            self._require_account()
        return user

    def _require_account(self) -> None:
        if self._run_state.account_problem:
            raise DefinitionError(self._run_state.account_problem)
