"""One revision of a parent's rendered chart, and the child Secret that stores it.

Children are only ever written from the stored release, so that every replica of the hook gives the same answer. Whoever
can edit that Secret could have the broker create anything, so it counts only when the parent's status has its checksum.
"""

import copy
import secrets
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable
from hashlib import sha256

import msgspec

from broker.helm.annotations import events_of, goes_after_success, hooks_for, is_kept, runs
from broker.helm.generated import Generated, apart_from, has_generated, keep_generated, still_in, without_checksums
from broker.helm.program import OUTPUT_BYTES, RenderError
from broker.model import names
from broker.plan.manifests import with_metadata
from broker.sdk import Object, PermanentError, SyncCall
from broker.sdk.asked import as_asked
from broker.sdk.kinds import Secret
from broker.util.jsontext import Json, dig, without

_TYPE = "hookbroker.io/chart-release.v1"
_KEY = "release"
_SECRET_BYTES = 2**20
_INSTALL = ("pre-install", "post-install")


class Release(msgspec.Struct, kw_only=True):
    revision: int
    digest: str  # of the chart and the values. It could confirm a guessed password, so it stays in the Secret
    before: str = "pre-install"  # the events whose hooks this revision runs
    after: str = "post-install"
    objects: list[Json] = []
    installed: list[Json] = []  # what earlier install hooks left behind, such as a Secret
    generated: dict[str, Generated] = {}
    # Generated earlier, and still in the cluster when this was rendered. Unset if none, so that older checksums hold.
    replaced: dict[str, Generated] | msgspec.UnsetType = msgspec.UNSET
    uninstalled: bool = False
    salt: str = msgspec.field(default_factory=secrets.token_hex)  # so that the checksum says nothing of the values

    @property
    def checksum(self) -> str:
        return sha256(msgspec.json.encode(msgspec.structs.replace(self, uninstalled=False))).hexdigest()[:32]

    @property
    def resources(self) -> list[Json]:
        return [obj for obj in self.objects if not events_of(obj)]

    @property
    def kept_values(self) -> dict[str, Generated]:
        """What is generated in kept objects, including those that only an earlier revision rendered."""
        return apart_from(self.generated, (obj for obj in self.objects if not is_kept(obj)))

    @property
    def outlives_parent(self) -> bool:
        """A new parent of the same name takes back what was kept, and needs its passwords to stay."""
        return bool(self.kept_values)

    def packed(self) -> bytes:
        packed = zlib.compress(msgspec.json.encode(self))
        if len(packed) > _SECRET_BYTES - 64:  # leaves room for `uninstalled`
            raise RenderError(f"the rendered chart is larger than a Secret: {len(packed)} bytes when compressed")
        return packed


def unpacked(packed: bytes) -> Release:
    return msgspec.json.decode(zlib.decompressobj().decompress(packed, 4 * OUTPUT_BYTES), type=Release)


def secret_name(parent: Object) -> str:
    return f"{parent.name}.{parent.kind.lower()}.release"


def stored_release(parent: Object, call: SyncCall) -> Release | None:
    secret = call.children.get(Secret, secret_name(parent))
    try:
        return unpacked(b64decode(secret.data[_KEY])) if secret and not secret.deleting else None
    except (KeyError, ValueError, zlib.error, msgspec.DecodeError):
        message = f"the Secret {secret_name(parent)} cannot be read; delete it, and the chart is rendered again"
        raise PermanentError(message, reason="InvalidRelease") from None


def release_secret(parent: Object, release: Release, *, retained: bool = True) -> Json:
    """Retained, it is out of the reach of a foreground deletion, after which the delete hooks are still to run."""
    annotations = {names.DELETION_POLICY: "Retain"} if retained else {}
    data = {_KEY: b64encode(release.packed()).decode()}
    return Secret.new(secret_name(parent), annotations=annotations, type=_TYPE, data=data)


def next_release(previous: Release | None, digest: str, *, revision: int, applied: bool, deployed: bool) -> Release:
    """With no objects yet. An edit upgrades what was applied, and does not skip install hooks that are still to run."""
    if not applied:
        return Release(revision=revision, digest=digest)
    after = "post-upgrade" if deployed or not previous else previous.after
    return Release(revision=revision, digest=digest, before="pre-upgrade", after=after)


def fill(
    release: Release,
    renders: tuple[list[Json], list[Json]],
    previous: Release | None,
    live: list[Json],
    *,
    trusted: bool,
    namespace: str,
) -> None:
    """Gives the release its objects, from two renders of the same values."""
    for obj in (*renders[0], *renders[1]):
        _name(obj, release.revision)
    earlier = previous.generated | still_in(live, previous.replaced or {}) if previous else {}
    release.objects = copy.deepcopy(renders[0])
    release.generated = keep_generated(release.objects, renders[1], earlier, () if previous else live)
    if previous and _configuration(release, release.generated) != _configuration(previous, release.generated):
        release.objects = renders[0]
        release.generated = keep_generated(release.objects, renders[1], without_checksums(earlier))
    if previous:
        release.generated |= apart_from(previous.kept_values, release.objects)
        # This revision may never be applied, and the next one may go back to these.
        changed = {slot: each for slot, each in earlier.items() if release.generated.get(slot) != each}
        dropped = without(earlier, *release.generated)
        release.replaced = still_in(live, without_checksums(changed) | dropped) or msgspec.UNSET
    if release.before == "pre-upgrade":
        active = [
            *release.resources,
            *(hook for event in _events(release) for hook in hooks_for(event, release.objects)),
        ]
        left = _left_by_install(previous, live, namespace) if previous and trusted else _found_installed(live)
        release.installed = without_those(left, active, namespace)


def without_those(objects: Iterable[Json], others: Iterable[Json], namespace: str) -> list[Json]:
    """`namespace` is the release's, which an object may leave out."""

    def identity(obj: Json) -> tuple[str, ...]:
        group = obj["apiVersion"].rpartition("/")[0]
        return group, obj["kind"], obj["metadata"].get("namespace") or namespace, obj["metadata"]["name"]

    taken = set(map(identity, others))
    return [obj for obj in objects if identity(obj) not in taken]


def _events(release: Release) -> tuple[str, str]:
    return release.before, release.after


def _lasting(events: Iterable[str], objects: list[Json]) -> list[Json]:
    installs = {event for event in events if event.endswith("-install")}
    return [obj for obj in objects if installs & {*events_of(obj)} and not (runs(obj) or goes_after_success(obj))]


def _left_by_install(previous: Release, live: list[Json], namespace: str) -> list[Json]:
    """An install hook that is an upgrade hook too is in `objects` until a revision no longer renders it."""
    left = [*previous.installed, *_lasting(_events(previous), previous.objects)]
    absent = without_those(previous.objects, live, namespace)
    return [*left, *without_those(_lasting(_INSTALL, previous.objects), [*left, *absent], namespace)]


def _found_installed(live: list[Json]) -> list[Json]:
    """As they were rendered, so without the policy that stands for a keep."""
    found = []
    for obj in _lasting(_INSTALL, live):
        asked, derived = as_asked(obj), [names.DELETION_POLICY] if is_kept(obj) else []
        annotations = without(asked["metadata"].get("annotations") or {}, *derived)
        found.append(with_metadata(asked, annotations=annotations, uid=None))
    return found


def _configuration(release: Release, generated: Iterable[str]) -> list[Json]:
    """What a checksum that is random may be the checksum of."""
    configuration = (obj for obj in release.objects if obj["kind"] in ("Secret", "ConfigMap"))
    return [obj.get("data") or {} for obj in configuration if has_generated(obj, generated)]


def _name(obj: Json, revision: int) -> None:
    if not dig(obj, "metadata", "name") and (prefix := dig(obj, "metadata", "generateName")):
        obj["metadata"]["name"] = f"{prefix}{revision}"
    if not isinstance(dig(obj, "metadata", "name"), str):
        raise RenderError(f"the chart renders a {obj['kind']} whose metadata.name is missing or not text")
