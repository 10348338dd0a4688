"""Kubernetes objects as a hook sees them. A class stands for a kind."""

import copy
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, ClassVar, Self

from pydantic import PrivateAttr, ValidationError

from broker.definition.expressions import Expression
from broker.model import names
from broker.model.conditions import find_condition
from broker.model.keys import Resource, ResourceRef
from broker.model.plurals import usual_plural
from broker.plan import readiness
from broker.plan.manifests import with_metadata
from broker.sdk.asked import as_asked
from broker.sdk.errors import PermanentError
from broker.sdk.models import Column, Model
from broker.util.jsontext import Json, dig


class Metadata(Model):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


class Condition(Model):
    type: str
    status: str
    reason: str = ""
    message: str = ""


class Object(Model):
    """Subclass it for a kind whose CRD is somebody else's, and declare the fields that you read.

    class ServiceMonitor(Object, api_version="monitoring.coreos.com/v1"): ...
    """

    api_version: ClassVar[str]
    kind: ClassVar[str]
    plural: ClassVar[str]
    namespaced: ClassVar[bool]

    metadata: Metadata = Metadata()
    spec: Any = {}
    status: Any = {}
    _raw: Json = PrivateAttr(default_factory=dict)
    _rule: Json = PrivateAttr(default_factory=dict)  # of a child

    def __init_subclass__(
        cls, *, api_version: str = "", kind: str = "", plural: str = "", namespaced: bool = True
    ) -> None:
        super().__init_subclass__()
        if api_version:  # otherwise it is its base's kind, with other fields
            cls.api_version, cls.kind, cls.namespaced = api_version, kind or cls.__name__, namespaced
            cls.plural = plural or usual_plural(cls.kind)

    @classmethod
    def is_built_in(cls) -> bool:
        return ResourceRef(cls.api_version, cls.plural).built_in

    @classmethod
    def new(
        cls,
        name: str,
        *,
        namespace: str = "",
        labels: Mapping[str, str] | None = None,
        annotations: Mapping[str, str] | None = None,
        run_once: str | None = None,
        **fields: Any,
    ) -> Json:
        """A manifest of this kind. `fields` are its top-level ones, spelt as in YAML: `spec`, `stringData`."""
        annotations = {**(annotations or {}), **({} if run_once is None else {names.RUN_ONCE: run_once})}
        manifest = {"apiVersion": cls.api_version, "kind": cls.kind, "metadata": {"name": name}, **fields}
        return with_metadata(manifest, namespace=namespace, labels=dict(labels or {}), annotations=annotations)

    @classmethod
    def read(cls, raw: Json, *, rule: Json | None = None) -> Self:
        """Raises a PermanentError that names the fields which the model refuses."""
        parts = {part: raw.get(part) or {} for part in ("metadata", "spec", "status")}
        try:
            obj = cls.model_validate(copy.deepcopy(raw | parts))  # so that editing a dict in it leaves `raw` alone
        except ValidationError as error:
            problems = error.errors(include_input=False)
            fields = "; ".join(f"{_path(problem['loc'])}{problem['msg']}" for problem in problems[:10])
            reason = "InvalidSpec" if problems[0]["loc"][:1] == ("spec",) else "InvalidObject"
            raise PermanentError(f"{cls.kind} {dig(raw, 'metadata', 'name')}: {fields}", reason=reason) from None
        obj._raw, obj._rule = raw, rule or {}
        return obj

    @property
    def raw(self) -> Json:
        """The whole object, as it was sent."""
        return self._raw

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def uid(self) -> str:
        return self.metadata.uid

    @property
    def deleting(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def ready(self) -> bool:
        """By the rules that the broker applies to groups, the child rule's `ready_when` included."""
        return self.why_not_ready is None

    @property
    def why_not_ready(self) -> str | None:
        if self.deleting:
            return "it is being deleted"
        resource = Resource(
            ResourceRef(self.api_version, self.plural), self.kind, self.namespaced, "status" in self.raw
        )
        ready_when = Expression(text, "readyWhen", "object") if (text := self._rule.get("readyWhen")) else None
        return readiness.lagging(resource, self.raw) or readiness.unready(resource, self.raw, ready_when)

    def condition(self, type: str) -> Condition | None:
        found = find_condition(self.raw.get("status"), type)
        return Condition.model_validate(found) if found else None

    def keep(self) -> Json:
        """The manifest that leaves this child as it is: what the hook last asked for."""
        kept = as_asked({"apiVersion": self.api_version, "kind": self.kind} | self.raw)
        if self._is_retained_by_response:  # the mark is written even if the response that asked for it is not
            kept["metadata"].setdefault("annotations", {})[names.DELETION_POLICY] = "Retain"
        return with_metadata(kept, name=self.name, namespace=self.namespace)

    @property
    def _is_retained_by_response(self) -> bool:
        marks, method = self.metadata.annotations, dig(self._rule, "updateStrategy", "method")
        may_ask = names.RUN_ONCE not in marks and method not in ("Recreate", "RollingRecreate")
        has_other_cause = names.HOLDS in marks or self._rule.get("deletionPolicy") == "Retain"
        return names.RETAIN in marks and may_ask and not has_other_cause


class CustomResource(Object):
    """A kind whose CRD `broker generate` writes, from the models of its `spec` and `status`."""

    short_names: ClassVar[Sequence[str]] = ()
    columns: ClassVar[Sequence[Column]] = ()
    scale: ClassVar[Mapping[str, str] | None] = None


def _path(location: Sequence[int | str]) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).lstrip(".")
    return path and f"{path}: "
