"""What a hook calls: a chart's `sync` and `finalize`, and the rules for its kinds."""

import threading
import types
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

from pydantic import WithJsonSchema

from broker import sdk
from broker.helm import phases
from broker.helm.files import digest_of, mapping_in, read_chart, with_subcharts
from broker.helm.masking import masked
from broker.helm.program import RenderError, Target, is_secret, template
from broker.helm.release import Release, fill, next_release, secret_name, stored_release, unpacked
from broker.helm.values_schema import narrowed, values_schema
from broker.model.plurals import usual_plural
from broker.sdk.answers import as_json
from broker.sdk.observed import child_rules
from broker.util.jsontext import Json, canonical

_REMEMBERED = 64


def child(api_version: str, kind: str, *, plural: str = "", namespaced: bool = True, **fields: Any) -> sdk.Rule[Any]:
    """The rule for a kind that the chart renders. `fields` are those of `sdk.Rule`."""
    options = {"api_version": api_version, "plural": plural, "namespaced": namespaced}
    if not namespaced:
        fields.setdefault("scope", "Cluster")
    return sdk.Rule(types.new_class(kind, (sdk.Object,), options), **fields)


class Chart:
    """With `wait=False`, hooks and the parent's Ready condition do not wait for the resources to be ready."""

    def __init__(self, directory: Path, *, kube_version: str | None = None, wait: bool = True) -> None:
        self._directory, self._kube_version, self._wait = directory, kube_version, wait
        self._files = read_chart(directory)
        self._digest = digest_of(self._files)
        # Failures, and releases that are not stored yet, by all that they were made from.
        self._outcomes: dict[tuple[object, ...], bytes | str] = {}
        self._lock = threading.Lock()

    def spec(self, *paths: str) -> Any:
        """The type of a spec that is the chart's values, or only those at these dotted paths."""
        schema = values_schema(self._files)
        return Annotated[dict[str, Any], WithJsonSchema(narrowed(schema, paths) if paths else schema)]

    def sync(self, parent: sdk.Object, call: sdk.SyncCall, values: Any) -> sdk.Children:
        """The parent's children for these values, which are laid over the chart's own."""
        values, stored, live = as_json(values), stored_release(parent, call), _live(parent, call)
        digest = sha256(self._digest + canonical([self._kube_version, values])).hexdigest()
        trusted = [stored.checksum] if stored and stored.checksum in parent.status.checksums else []
        is_stored = stored is not None and bool(trusted) and stored.digest == digest and not stored.uninstalled
        release = (
            stored if stored and is_stored else self._next(parent, call, live, stored, bool(trusted), values, digest)
        )
        groups = phases.deploying(parent, release, is_stored=is_stored, wait=self._wait)
        # A restored parent is shown its release only after it has asked for one, and must still trust it then.
        earlier = trusted if stored else [each for each in parent.status.checksums if each != release.checksum][:2]
        parent.status.checksums = trusted if is_stored else [*earlier, release.checksum]
        return phases.keeping(parent, groups, live)

    def finalize(self, parent: sdk.Object, call: sdk.SyncCall) -> sdk.Children:
        """Runs the delete hooks of the last release that rendered."""
        live = _live(parent, call)
        if not (release := stored_release(parent, call)):
            return phases.keeping(parent, [], live)
        if release.checksum not in parent.status.checksums and self._has_rendered(parent, release):
            parent.status.checksums = [release.checksum]  # the delete came between the Secret and the status
        if release.checksum not in parent.status.checksums:
            release.objects, release.generated = [], release.kept_values
        return phases.keeping(parent, phases.removing(parent, call, release, live), live)

    def _has_rendered(self, parent: sdk.Object, release: Release) -> bool:
        own = (packed for key, packed in self._outcomes.items() if key[0] == parent.uid and isinstance(packed, bytes))
        return any(unpacked(packed).checksum == release.checksum for packed in own)

    def _next(
        self,
        parent: sdk.Object,
        call: sdk.SyncCall,
        live: list[Json],
        previous: Release | None,
        trusted: bool,
        values: Json,
        digest: str,
    ) -> Release:
        if previous and previous.digest == digest and not previous.uninstalled:  # as after a restore with no status
            release = Release(revision=previous.revision, digest=digest, before=previous.before, after=previous.after)
        else:
            release = next_release(
                previous,
                digest,
                revision=max(previous.revision if previous else 0, parent.status.revision) + 1,
                applied=phases.is_applied(parent, previous, live) if previous else parent.status.revision > 0,
                deployed=previous is not None and phases.was_deployed(parent, previous),
            )
        # "Kind.group/version" in a request, and "group/version/Kind" to a template.
        served = sorted(key.partition(".")[::2] for key in call.children.raw)
        versions = tuple(text for kind, version in served for text in (version, f"{version}/{kind}"))
        target = Target(parent.name, parent.namespace, release.before == "pre-upgrade", self._kube_version, versions)
        key = parent.uid, digest, release.revision, release.after, target, previous and previous.checksum
        if (outcome := self._outcomes.get(key)) is None:
            try:
                renders = template(self._directory, target, values), template(self._directory, target, values)
                fill(release, renders, previous, live, trusted=trusted, namespace=parent.namespace)
                outcome = release.packed()
            except RenderError as error:
                outcome = self._masked(str(error), values, call)
            with self._lock:
                self._outcomes = dict(list(self._outcomes.items())[1 - _REMEMBERED :]) | {key: outcome}
        if isinstance(outcome, str):
            raise RenderError(outcome)
        release = unpacked(outcome)
        _refuse_undeclared(release, call)
        return release

    def _masked(self, message: str, values: Json, call: sdk.SyncCall) -> str:
        secrets = [*call.children.raw["Secret.v1"].values(), *call.related.raw.get("Secret.v1", {}).values()]
        templates = b"\n".join(
            name.encode(errors="replace") + b"\n" + content
            for files in with_subcharts(self._files)
            for name, content in files.items()
            if name.startswith("templates/")
        )
        defaults = mapping_in(self._files, "values.yaml")
        return masked(message, values, defaults, secrets, templates.decode(errors="replace"))


def _live(parent: sdk.Object, call: sdk.SyncCall) -> list[Json]:
    found = (obj for objects in call.children.raw.values() for obj in objects.values())
    return [obj for obj in found if not (is_secret(obj) and obj["metadata"]["name"] == secret_name(parent))]


def _refuse_undeclared(release: Release, call: sdk.SyncCall) -> None:
    declared = {(rule["apiVersion"], rule["resource"]) for rule in child_rules(call.request)}
    for obj in release.objects:
        api_version, kind = obj["apiVersion"], obj["kind"]
        if f"{kind}.{api_version}" not in call.children.raw and (api_version, usual_plural(kind)) not in declared:
            message = f"these values make a {kind[:63]} in {api_version[:253]}, which the controller does not list"
            raise sdk.PermanentError(f"{message} among its children", reason="UndeclaredKind")
