"""The second stage: calling the hooks. For each, it gives what that wants, or that it could not say."""

from collections.abc import Mapping
from functools import partial
from time import monotonic, time
from typing import TypeVar

from broker.api.decoding import read_answer
from broker.api.protocol import RelatedAnswer
from broker.api.schema import Model
from broker.definition.controller import DeclaredGroup
from broker.definition.hooks import Hook
from broker.definition.related import Dialect, compile_related
from broker.model.errors import BrokerError, DefinitionError, HookError, WriteBarred
from broker.model.health import Reason
from broker.model.record import Event, HookCall, StageReport
from broker.plan.children import Group, State
from broker.plan.desired import DesiredChild, refuse_duplicates
from broker.plan.groups import assess, awaited_dependencies, group_reports, new_group
from broker.plan.revisions import Claim, Revision, claim_of
from broker.reconcile.compare import Comparison
from broker.reconcile.observed import Observed, Phase
from broker.reconcile.requests import HookRequest, ParentView, sync_request
from broker.reconcile.responses import (
    Response,
    Responses,
    as_declared,
    as_response,
    cluster_obstacle,
    read_children,
    read_groups,
    refuse_too_many,
)
from broker.reconcile.seams import Context
from broker.reconcile.state import AskedRules, ParentState, RetryAfter
from broker.util.jsontext import Json, canonical, without
from broker.util.offload import offload
from broker.util.tasks import for_each

M = TypeVar("M", bound=Model)

_MOST_EVENTS = 100
_MOST_ETAGS = 128
_LARGEST_REFUSED = 1024 * 1024
_CUSTOMIZE_SECONDS = 20 * 60


async def ask_hooks(observed: Observed, context: Context, state: ParentState) -> Responses:
    hooks = _Hooks(context, state)
    try:
        declared = await hooks.ask_declared_groups(observed) if observed.definition.groups else {}
        reports = group_reports(declared) if declared else {}
        view = ParentView(observed.parent.raw(), observed.related.matches, reports, state.apply_errors)
        try:
            own = await hooks.ask(context.kind.request(observed, view))
        except HookError as error:
            if not declared:
                raise
            hooks.report.add_error(error)  # declared groups go on without the parent's own hook
            return Responses(hooks.report, None, declared)
        is_rolling = own and not own.error and observed.revisions[1:]
        older = await hooks.ask_older_revisions(observed, view, own, declared) if own and is_rolling else {}
    except BrokerError as error:
        hooks.report.add_error(error)
        return Responses(hooks.report, failed=True)
    return Responses(hooks.report, own, declared, older)


async def ask_for_rules(parents: Mapping[int, tuple[Json, str]], context: Context, state: ParentState) -> StageReport:
    """Asks the related or customize hook about each revision of the parent, and keeps the rules by fingerprint."""
    hooks = _Hooks(context, state)

    async def ask(fingerprint: int) -> None:
        parent, revision = parents[fingerprint]
        try:
            await hooks.ask_for_rules(fingerprint, parent)
        except HookError as error:
            error.args = (f"for {revision}: {error}",) if revision else error.args
            raise

    try:
        await for_each(list(parents), ask)
    except BrokerError as error:
        hooks.report.add_error(error)
    return hooks.report


class _Hooks:
    def __init__(self, context: Context, state: ParentState) -> None:
        self.report = StageReport()
        self._context = context
        self._state = state

    async def ask(self, request: HookRequest | Response | None, revision: str = "") -> Response | None:
        return await self._ask(request, revision) if isinstance(request, HookRequest) else request

    async def ask_declared_groups(self, observed: Observed) -> dict[str, Group]:
        """Each hook is called once its dependencies are ready, beside the others that are then due."""
        groups: dict[str, Group] = {}
        remaining = list(observed.definition.groups.values())
        while remaining:
            due = [declared for declared in remaining if all(name in groups for name in declared.depends_on)]
            for group in await for_each(due, lambda declared: self._ask_group(observed, declared, groups)):
                groups[group.name] = group
            remaining = [declared for declared in remaining if declared.name not in groups]
        return groups

    async def ask_older_revisions(
        self, observed: Observed, view: ParentView, newest: Response, declared: Mapping[str, Group]
    ) -> dict[Revision, dict[Claim, DesiredChild]]:
        """Any failure ends the sync. Finalizing ends when all agree."""
        kind, read_older = self._context.kind, partial(read_groups, is_older=True)

        async def ask(revision: Revision) -> dict[Claim, DesiredChild]:
            assert revision.stored
            as_it_was = view._replace(parent=revision.parent, related=observed.related.by_revision[revision])
            try:
                response = await self.ask(kind.request(observed, as_it_was), revision.stored.name)
                assert response
                if response.error:
                    raise HookError("the hook answered an error")
                read = await offload(response.size, read_older, observed, response, kind.vocabulary.children, declared)
            except HookError as error:
                error.args = (f"for {revision.title}: {error}",)
                raise
            newest.finalized &= response.finalized
            return {claim_of(child): child for _, desired in read for child in desired}

        older = list(observed.related.by_revision)
        return dict(zip(older, await for_each(older, ask), strict=True))

    async def ask_for_rules(self, fingerprint: int, parent: Json) -> None:
        definition = self._context.definition
        hook, limit = definition.related_hook, definition.defaults.limits.related_rules
        assert hook
        is_customize = hook.role == "customize"
        request = {"parent": parent if is_customize else without(parent, "status")}
        # Its request names no revision, so one's tag could bring back another's rules.
        answer = await self._call(hook, request, RelatedAnswer, sends_tag=not definition.rolls)
        if answer.error:
            raise as_declared(answer.error)
        specs = answer.related_resources or []
        try:
            rules = compile_related(specs[: limit + 1], Dialect((hook.role, hook.version)), "relatedResources")
        except DefinitionError as error:
            raise HookError(f"{hook.title}: {error}") from None
        if sum(rule.size for rule in definition.related + rules) > limit:
            raise HookError(f"{hook.title}: the parent has more than {limit} related rules (--max-related-rules)")
        expires = monotonic() + _CUSTOMIZE_SECONDS if is_customize else float("inf")
        self._state.rules[fingerprint] = AskedRules(rules, expires)

    async def _ask_group(self, observed: Observed, declared: DeclaredGroup, earlier: Mapping[str, Group]) -> Group:
        name, related = declared.name, observed.related.by_group.get(declared.name)
        group, words = new_group(name, declared.depends_on, earlier), self._context.kind.vocabulary
        group.total = sum(stored.group == name for _, stored in observed.children.values())
        if observed.phase is Phase.FINALIZING or observed.parent.deleting:
            return group.stop(State.WAITING, "the parent is being finalized")
        if related is None:
            return group.stop(State.DISABLED, "")
        try:
            if isinstance(related, BrokerError):
                raise related
            awaited = None if self._context.asks_waiting_groups else awaited_dependencies(group, earlier)
            if why := awaited or cluster_obstacle(observed, declared.cluster):
                return group.stop(State.WAITING, why)
            view = ParentView(
                observed.parent.raw(), [*observed.related.matches, *related], {}, self._state.apply_errors
            )
            body = sync_request(observed, words, declared.hook, view, name)
            body |= {"group": name, "dependencies": {other: earlier[other].status or {} for other in group.depends_on}}
            response = await self._ask(HookRequest(declared.hook, body, words.group_answer))
            group.status, group.declared_ready = response.status, response.ready
            if response.error:
                return group.stop(State.FAILED, str(response.error))
            refuse_too_many(observed, len(response.children))
            place = f"{declared.hook.title}: {response.place}"
            desired = await offload(
                response.size,
                read_children,
                observed,
                group,
                declared.children,
                declared.cluster,
                response.children,
                place,
            )
            refuse_duplicates(desired)
            # Compared at once, since the hooks of its dependents are called only if it is ready.
            group.children = await Comparison(observed, self._context, self._state, self.report).children(desired)
        except WriteBarred:
            raise
        except BrokerError as error:
            self.report.add_error(error)
            return group.stop(State.FAILED, str(error))
        assess(group, earlier)
        return group

    async def _ask(self, request: HookRequest, revision: str = "") -> Response:
        answer = await self._call(request.hook, request.body, request.answer, revision)
        response = as_response(answer, self._context.kind.vocabulary.children)
        response.keeps_only = request.keeps_only
        self.report.resync_in(answer.resync_after_seconds)
        if answer.events and not revision:
            self.report.events += [
                Event(event.type or "Normal", event.reason or "Hook", event.message or "")
                for event in answer.events[:_MOST_EVENTS]
            ]
        if response.error:
            self.report.problems.append(response.error)
        return response

    async def _call(
        self, hook: Hook, request: Json, model: type[M], revision: str = "", *, sends_tag: bool = True
    ) -> M:
        context, state, slot = self._context, self._state, (hook.title, revision)
        self._respect_retry_after(hook)
        # Sorted as Go sorts, so that a hook that hashes or walks its objects answers the same after a restart.
        request = {"controller": context.controller, **request}
        body = await context.encode(request) if context.encode else canonical(request)
        call, started = HookCall(hook.title, hook.shown_url, time()), monotonic()
        answered = False
        try:
            call.answer, tagged = await context.caller.call(hook, body, state.etags.get(slot) if sends_tag else None)
            answered = True
            state.etags.pop(slot, None)
            del body
            limits = context.definition.defaults.limits
            read = partial(read_answer, strict=hook.strict, max_depth=limits.answer_depth, limits=limits.sizes)
            answer: M = await offload(len(call.answer), read, call.answer, model)
        except HookError as error:
            call.error, call.error_body = str(error), error.body
            if len(call.answer) > _LARGEST_REFUSED:  # masking or showing it would decode what was refused unread
                call.answer = b""
            error.condition_reason = Reason.INVALID_RESPONSE if answered else Reason.HOOK_FAILED
            error.args = (f"{hook.title}: {error}",)
            if error.retry_after:
                wait = RetryAfter(monotonic() + error.retry_after, str(error))
                state.retry_after = {**(state.retry_after or {}), hook.url: wait}
            raise
        finally:
            if call.answer or call.error:
                call.seconds = monotonic() - started
                self.report.calls.append(call)
        if tagged:
            state.etags[slot] = tagged
            if len(state.etags) > _MOST_ETAGS:
                del state.etags[next(iter(state.etags))]
        return answer

    def _respect_retry_after(self, hook: Hook) -> None:
        """A 429 holds this parent's calls to that URL, and nothing else that the broker does for the parent."""
        wait = self._state.retry_after.get(hook.url) if self._state.retry_after else None
        if wait and (seconds := wait.until - monotonic()) > 0.001:  # a timer may ring that much early
            error = HookError(wait.message)
            error.retry_after, error.condition_reason = seconds, Reason.HOOK_FAILED
            raise error
