"""The three kinds of controller. Each is a FastAPI app, with a decorator for each of its hooks."""

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from broker.sdk import admission
from broker.sdk.admission import Review
from broker.sdk.answers import Children, as_json, has_children, split_children
from broker.sdk.app import Handler, HookApp, invoke
from broker.sdk.calls import Call, DecoratorCall, GroupCall, MapCall, SyncCall
from broker.sdk.errors import DeclaredError
from broker.sdk.objects import Object
from broker.sdk.observed import parent_in
from broker.sdk.rules import Rule, Rules, as_rules, camel_cased
from broker.sdk.status import own_status, shared_status
from broker.util.jsontext import Json

P = TypeVar("P", bound=Object)
A = TypeVar("A", bound=Object)
B = TypeVar("B", bound=Object)
C = TypeVar("C", bound=SyncCall)
_Children = Children | Awaitable[Children]
SyncHook = Callable[[P, C], _Children]
FinalizeHook = Callable[[P, C], Children | Awaitable[Children | None] | None]
RelatedHook = Callable[[P], Rules | Awaitable[Rules]]
GroupHook = Callable[[P, GroupCall], _Children]
AdmissionHook = Callable[[P, Review[P]], Awaitable[None] | None]
ConvertHook = Callable[[A], B | Awaitable[B]]
MapHook = Callable[[P, A, MapCall], _Children]
TombstoneHook = Callable[[P, MapCall], _Children]


class Controller(HookApp, Generic[P]):
    """Further keyword arguments are fields of the controller's spec, in snake_case."""

    kind: ClassVar[str]
    _children_field: ClassVar[str]  # in an answer

    def __init__(
        self,
        parents: Sequence[type[P] | Rule[P]],
        *,
        name: str | None = None,
        namespace: str | None = None,
        timeout: str | None = None,
        token_secret: str | None = None,
        webhook: Mapping[str, Any] | None = None,
        lifespan: Any = None,
        **spec: Any,
    ) -> None:
        self.parents = as_rules(parents)
        self.name = name or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", self.parents[0].kind.kind).lower()
        super().__init__(self.name, lifespan=lifespan, needs_token=token_secret is not None)
        namespace = namespace or self.name
        self.webhook: Json = {"service": {"name": self.name, "namespace": namespace}, **(webhook or {})}
        if timeout:
            self.webhook["timeout"] = timeout
        if token_secret:
            self.webhook["authorization"] = {
                "secretRef": {"name": token_secret, "namespace": namespace, "key": "token"}
            }
        self.versions: list[type[Object]] = []  # of the parent, beside the one that is stored
        self._spec = camel_cased(spec)
        self._rules: list[Rule[Object]] = [*self.parents]
        self._hooks: list[str] = []
        self._groups: list[Json] = []

    def spec(self, hook_at: Callable[[str], Json]) -> Json:
        """The controller's spec, given what declares the hook at a path."""
        groups = [group | {"hook": hook_at(f"/groups/{group['name']}")} for group in self._groups]
        hooks = {name: hook_at(f"/{name}") for name in self._hooks} | self._spec.get("hooks", {})
        spec = self._spec | {"groups": [*groups, *self._spec.get("groups", ())], "hooks": hooks}
        return {field: value for field, value in spec.items() if value or field not in ("groups", "hooks")}

    def kinds(self) -> Iterator[type[Object]]:
        for rule in self._rules:
            yield from rule.kinds()

    def _declared(self, default_method: str | None = None, **fields: Rules) -> Json:
        listed = {field: as_rules(rules) for field, rules in fields.items() if rules}
        self._rules += [rule for rules in listed.values() for rule in rules]
        return camel_cased({field: [rule.as_json(default_method) for rule in rules] for field, rules in listed.items()})

    def _add_hook(self, name: str, handler: Handler, *, exclusive: bool = False) -> None:
        self._serve(f"/{name}", handler, exclusive=exclusive)
        self._hooks.append(name)

    def _parent_kind(self, request: Json) -> type[P]:
        return _kind_of(parent_in(request), self.parents)

    def _asking(self, new_call: type[Call], ask: Callable[[P, Any], Awaitable[Any]]) -> Handler:
        async def handler(request: Json, dry_run: bool) -> Json:
            call = new_call(request, dry_run=dry_run)
            try:
                returned = await ask(self._parent_kind(request).read(parent_in(request)), call)
                children, groups = split_children(returned, call.children.raw)
                if groups and not isinstance(call, SyncCall):  # the broker would ignore it, and prune its children
                    raise TypeError("only sync and finalize can return a Group")
                call.answer |= {self._children_field: children} | ({"groups": groups} if groups else {})
            except DeclaredError as error:
                call.answer["error"] = error.as_json()
            answer: Json = as_json(call.answer)
            return answer

        return handler


class _ParentController(Controller[P], Generic[P, C]):
    """What composites and decorators share."""

    _call: type[C]

    def sync(self, function: SyncHook[P, C]) -> SyncHook[P, C]:
        """The function returns every child that the parent should have, and may edit the parent's status."""

        async def ask(parent: P, call: C) -> Any:
            return await self._with_status(function, parent, call)

        self._add_hook("sync", self._asking(self._call, ask), exclusive=True)
        return function

    def finalize(self, function: FinalizeHook[P, C]) -> FinalizeHook[P, C]:
        """The function returns the children that stay for now, if any.

        The parent goes once none is wanted, none remains, and the function has not asked to be called again,
        or else once the function calls `call.finish()`.
        """

        async def ask(parent: P, call: C) -> Any:
            wanted = await self._with_status(function, parent, call)
            remote = any(cluster.children for cluster in call.clusters.values())
            is_done = not (has_children(wanted) or call.children or remote or "resyncAfterSeconds" in call.answer)
            call.answer.setdefault("finalized", is_done)
            return [] if wanted is None else wanted

        self._add_hook("finalize", self._asking(self._call, ask), exclusive=True)
        return function

    def related(self, function: RelatedHook[P]) -> RelatedHook[P]:
        """The function returns the rules that select this parent's related objects."""

        async def handler(request: Json, _: bool) -> Json:
            try:
                rules = await invoke(function, self._parent_kind(request).read(parent_in(request)))
            except DeclaredError as error:
                return {"error": error.as_json()}
            return {"relatedResources": [as_json(rule.as_json()) for rule in as_rules(rules)]}

        self._add_hook("related", handler)
        return function

    def group(
        self, name: str, *, children: Rules = (), related: Rules = (), **fields: Any
    ) -> Callable[[GroupHook[P]], GroupHook[P]]:
        """Declares a group. `fields` are its others, such as `depends_on` and `enabled_when`."""

        def register(function: GroupHook[P]) -> GroupHook[P]:
            handler = self._asking(GroupCall, lambda parent, call: invoke(function, parent, call))
            self._serve(f"/groups/{name}", handler, exclusive=True)
            rules = self._declared(child_resources=children, related_resources=related)
            self._groups.append({"name": name, **camel_cased(fields), **rules})
            return function

        return register

    def mutate(self, function: AdmissionHook[P]) -> AdmissionHook[P]:
        """The function edits a parent in place, before it is stored."""
        self._add_hook("mutate", lambda request, _: admission.mutated(function, self._parent_kind(request), request))
        return function

    def validate(self, function: AdmissionHook[P]) -> AdmissionHook[P]:
        """The function refuses a parent by raising PermanentError."""
        self._add_hook(
            "validate", lambda request, _: admission.validated(function, self._parent_kind(request), request)
        )
        return function

    async def _with_status(self, function: Callable[..., Any], parent: P, call: C) -> Any:
        before, failed = as_json(parent.status), True
        try:
            returned, failed = await invoke(function, parent, call), False
        finally:
            if self._owns_status(parent):
                call.answer["status"] = own_status(parent, call.conditions, failed=failed)
            else:
                call.answer["status"] = shared_status(parent, before, call.conditions)
        return returned

    def _owns_status(self, parent: P) -> bool:
        return False


class CompositeController(_ParentController[P, SyncCall]):
    """Gives each parent the children that its hooks return."""

    kind = "CompositeController"
    _children_field = "children"
    _call = SyncCall

    def __init__(
        self,
        parent: type[P] | Rule[P],
        *,
        children: Rules = (),
        related: Rules = (),
        patches: Rules = (),
        **options: Any,
    ) -> None:
        super().__init__([parent], **options)
        self._spec = {
            "parentResource": self.parents[0].as_json(),
            "generateSelector": True,
            **({} if self.parents[0].kind.is_built_in() else {"standardConditions": True}),
            **self._declared("InPlace", child_resources=children),
            **self._declared(related_resources=related, patch_resources=patches),
            **self._spec,
        }
        self._converters: dict[tuple[str, str], tuple[type[Object], Callable[..., Any]]] = {}

    def convert(self, source: type[A], target: type[B]) -> Callable[[ConvertHook[A, B]], ConvertHook[A, B]]:
        """The function turns one version of the parent into another. Both become versions of the CRD."""
        stored = self.parents[0].kind

        def register(function: ConvertHook[A, B]) -> ConvertHook[A, B]:
            if not self._converters:
                self._add_hook(
                    "convert", lambda body, _: admission.converted(self._converters, stored.api_version, body)
                )
            self._converters[source.api_version, target.api_version] = source, function
            self.versions += [kind for kind in (source, target) if kind not in (stored, *self.versions)]
            return function

        return register

    def _owns_status(self, parent: P) -> bool:
        return not parent.is_built_in()


class DecoratorController(_ParentController[P, DecoratorCall]):
    """Adds attachments, labels and annotations to objects that have a controller of their own."""

    kind = "DecoratorController"
    _children_field = "attachments"
    _call = DecoratorCall

    def __init__(
        self,
        *resources: type[P] | Rule[P],
        name: str,
        attachments: Rules = (),
        related: Rules = (),
        patches: Rules = (),
        **options: Any,
    ) -> None:
        super().__init__(resources, name=name, **options)
        self._spec = {
            "resources": [rule.as_json() for rule in self.parents],
            **self._declared("InPlace", attachments=attachments),
            **self._declared(related_resources=related, patch_resources=patches),
            **self._spec,
        }


class MapController(Controller[P]):
    """Gives each input that a parent selects the outputs that its hook returns."""

    kind = "MapController"
    _children_field = "outputs"

    def __init__(self, parent: type[P] | Rule[P], *, inputs: Rules, outputs: Rules = (), **options: Any) -> None:
        super().__init__([parent], **options)
        self._inputs = as_rules(inputs)
        self._spec = {
            "parentResource": self.parents[0].as_json(),
            "standardConditions": True,
            **self._declared(input_resources=inputs),
            **self._declared("InPlace", output_resources=outputs),
            **self._spec,
        }

    def map(self, function: MapHook[P, A]) -> MapHook[P, A]:
        """The function gets the parent and one input, and returns that input's outputs."""

        def ask(parent: P, call: MapCall) -> Awaitable[Any]:
            source = call.request["input"]
            return invoke(function, parent, _kind_of(source, self._inputs).read(source), call)

        self._add_hook("map", self._asking(MapCall, ask), exclusive=True)
        return function

    def tombstone(self, function: TombstoneHook[P]) -> TombstoneHook[P]:
        """The function returns the outputs that stay though their input is gone."""
        handler = self._asking(MapCall, lambda parent, call: invoke(function, parent, call))
        self._add_hook("tombstone", handler, exclusive=True)
        return function


def _kind_of(obj: Json, rules: Sequence[Rule[P]]) -> type[P]:
    for rule in rules:
        if (rule.kind.api_version, rule.kind.kind) == (obj["apiVersion"], obj["kind"]):
            return rule.kind
    raise LookupError(f"the controller does not declare {obj['kind']}.{obj['apiVersion']}; run `broker generate`")
