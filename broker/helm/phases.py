"""A release as groups: its hooks in Helm's order around its resources, on the way in and on the way out."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import Annotated, Literal

from msgspec.structs import replace
from pydantic import Field

from broker import sdk
from broker.helm.annotations import events_of, expires, goes_after_success, hooks_for, is_kept, runs, weight_of
from broker.helm.release import Release, release_secret, secret_name, without_those
from broker.model import names
from broker.model.conditions import find_condition
from broker.plan.manifests import with_metadata
from broker.sdk.answers import as_manifest
from broker.sdk.asked import as_asked
from broker.sdk.kinds import Secret
from broker.util.jsontext import Json, dig, encode, without

_Phase = Literal["", "Installing", "Upgrading", "Deployed", "PreDelete", "Removing", "PostDelete", "Removed"]
_RELEASE, _RESOURCES, _INSTALLED, _DELETION = "release", "resources", "installed", "deletion"


class Status(sdk.Model):
    revision: Annotated[int, sdk.Column("Revision")] = 0
    """Counts the times that the values or the chart have changed."""
    phase: Annotated[_Phase, sdk.Column("Phase")] = ""
    """How far this revision has got. Once it is Deployed, its hooks do not run again."""
    checksums: list[str] = Field(default_factory=list)
    """Of the release that is stored, and of one that is about to be."""


def is_applied(parent: sdk.Object, release: Release, live: Iterable[Json]) -> bool:
    """Whether the hooks before the resources were ever passed. Their group also waits for a release to be stored."""
    state = dig(parent.raw, "status", "groups", _RESOURCES, "state")
    # A kept object may be an earlier parent's.
    groups = (dig(obj, "metadata", "annotations", names.GROUP) for obj in live if not is_kept(obj))
    were_written = state not in (None, "Waiting") or _RESOURCES in groups or was_deployed(parent, release)
    return not release.uninstalled and (release.before == "pre-upgrade" or were_written)


def was_deployed(parent: sdk.Object, release: Release) -> bool:
    """Stays true while the next revision is yet to be stored."""
    status: Status = parent.status
    return (status.revision, status.phase) == (release.revision, "Deployed") or is_deployed(parent, release)


def is_deployed(parent: sdk.Object, release: Release) -> bool:
    status: Status = parent.status
    groups = [name for name, report in _reports(parent).items() if report.get("state") != "Removing"]
    is_ready = status.phase == "Deployed" or _are_ready(parent, [_RELEASE, *groups])
    return status.revision == release.revision and status.checksums == [release.checksum] and is_ready


def deploying(parent: sdk.Object, release: Release, *, is_stored: bool, wait: bool) -> list[sdk.Group]:
    status: Status = parent.status
    deployed = is_stored and is_deployed(parent, release)
    if is_stored:
        status.revision = release.revision
        status.phase = "Deployed" if deployed else "Installing" if release.before == "pre-install" else "Upgrading"

    before = without_those(hooks_for(release.before, release.objects), release.resources, parent.namespace)
    after = [
        # A Job of both events runs twice, and one name cannot be in two groups.
        with_metadata(hook, name=f"{hook['metadata']['name'][:58]}-post") if hook in before else hook
        for hook in without_those(hooks_for(release.after, release.objects), release.resources, parent.namespace)
        if runs(hook) or hook not in before
    ]
    token = f"revision-{release.revision}"
    resources = [_child(obj, token if expires(obj) else None) for obj in release.resources]
    installed = [_child(_for_any_parent(obj)) for obj in release.installed]
    return _in_order(
        sdk.Group(_RELEASE, [release_secret(parent, release)]),
        *([sdk.Group(_INSTALLED, installed, ready=True)] if installed else []),
        *_steps(release.before, before, token, deployed=deployed),
        sdk.Group(_RESOURCES, resources, ready=None if wait else True),
        *_steps(release.after, after, token, deployed=deployed),
    )


def removing(parent: sdk.Object, call: sdk.SyncCall, release: Release, live: Sequence[Json]) -> list[sdk.Group]:
    """None of the `live` children is updated or created again on the way."""
    status: Status = parent.status
    release = replace(release, uninstalled=True)
    record = sdk.Group(_RELEASE, [release_secret(parent, release)])
    present = _groups_of(live)

    def holding(steps: list[sdk.Group], staying: set[str]) -> list[sdk.Group]:
        """A group that waits keeps its children as they are."""
        held = sorted(staying - {step.name for step in steps})
        deletion = sdk.Group(_DELETION, [], ready=False)
        return [*_in_order(record, *steps, deletion), *(sdk.Group(name, [], depends_on=[_DELETION]) for name in held)]

    def dropping(leaving: list[Json], staying: set[str]) -> list[sdk.Group]:
        """Their groups stay, with the other objects as they are, so that they wait for no group that is held."""
        rest = [obj for obj in live if obj not in leaving and "deletionTimestamp" not in obj["metadata"]]
        lists = {name: [as_asked(obj) for obj in rest if _groups_of([obj]) == {name}] for name in _groups_of(leaving)}
        listed = (sdk.Group(name, list(children), ready=True) for name, children in sorted(lists.items()))
        return [*holding([], staying - lists.keys()), *listed]

    def unfinished(event: str, phase: _Phase) -> list[sdk.Group]:
        steps = _steps(event, hooks_for(event, release.objects), event, deployed=False)
        is_done = status.phase == phase and _are_ready(parent, [step.name for step in steps])
        status.phase = phase
        return [] if is_done else steps

    if status.phase not in ("Removing", "PostDelete", "Removed"):
        if steps := unfinished("pre-delete", "PreDelete"):
            return holding(steps, present)
        status.phase = "Removing"
    if status.phase == "Removing" and _RESOURCES in present:
        hooks = (obj for obj in live if _groups_of([obj]) - {_RESOURCES})
        # Even a finished Pod keeps the claim that it mounted.
        leaving = [obj for obj in hooks if runs(obj) or (not is_kept(obj) and _keeps_a_claim(obj, live))]
        return dropping(leaving, present - {_RESOURCES})
    if status.phase != "Removed" and (steps := unfinished("post-delete", "PostDelete")):
        return holding(steps, present - _groups_of(filter(runs, live)) - {_RESOURCES})
    status.phase = "Removed"

    last = release_secret(parent, release, retained=release.outlives_parent)
    secret = call.children.get(Secret, secret_name(parent))
    if secret and (secret.data, names.RETAIN in secret.metadata.annotations) == (last["data"], release.outlives_parent):
        return []
    return [sdk.Group(_RELEASE, [last])]


def keeping(parent: sdk.Object, groups: list[sdk.Group], live: Sequence[Json]) -> sdk.Children:
    """Also retains what says keep only in the cluster. One that `groups` lack stays wanted until it has its mark."""
    kept = [obj for obj in live if is_kept(obj) and not _has(obj, names.RUN_ONCE)]
    for group in groups:
        children = [as_manifest(child) for child in group.children]
        others = without_those(children, kept, parent.namespace)
        group.children = [obj if obj in others or _has(obj, names.RUN_ONCE) else _retained(obj) for obj in children]
        kept = without_those(kept, children, parent.namespace)
    unmarked = (obj for obj in kept if not (_has(obj, names.RETAIN) or "deletionTimestamp" in obj["metadata"]))
    return [*groups, *(_retained(as_asked(obj)) for obj in unmarked)]


def _groups_of(live: Iterable[Json]) -> set[str]:
    return {str(group) for obj in live if (group := dig(obj, "metadata", "annotations", names.GROUP))}


def _keeps_a_claim(obj: Json, live: Iterable[Json]) -> bool:
    """One that is among the resources, or that is no child and so may belong to one of them."""
    uses = re.findall(r'("persistentVolumeClaim":\{)?"claimName":"([^"]+)"', encode(obj.get("spec")).decode())
    claims = [claim for claim in live if claim["kind"] == "PersistentVolumeClaim"]
    known = {claim["metadata"]["name"] for claim in claims}
    going = {claim["metadata"]["name"] for claim in claims if _RESOURCES in _groups_of([claim]) and not is_kept(claim)}
    return any(name in going or (is_volume and name not in known) for is_volume, name in uses)


def _has(obj: Json, annotation: str) -> bool:
    return annotation in (obj["metadata"].get("annotations") or {})


def _for_any_parent(obj: Json) -> Json:
    """One that was found in the cluster has its parent's UID, which a restore changes."""
    return with_metadata(obj, labels=without(obj["metadata"].get("labels") or {}, names.CONTROLLER_UID))


def _retained(obj: Json) -> Json:
    annotations = obj["metadata"].get("annotations") or {}
    return with_metadata(obj, annotations=annotations | {names.DELETION_POLICY: "Retain"})


def _reports(parent: sdk.Object) -> Json:
    """The broker writes the groups' states together with our status, so they are of the answer that set it."""
    return dig(parent.raw, "status", "groups") or {}


def _are_ready(parent: sdk.Object, groups: Iterable[str]) -> bool:
    has_synced = find_condition(parent.raw.get("status"), "Synced").get("status") != "False"
    return has_synced and all(dig(_reports(parent), name, "state") == "Ready" for name in groups)


def _steps(event: str, hooks: Iterable[Json], token: str, *, deployed: bool) -> list[sdk.Group]:
    """By weight. Within one, first all that need no waiting, and then each Job or Pod alone, by name."""

    def rank(hook: Json) -> tuple[int, str]:
        return weight_of(hook), f"{hook['metadata']['name']} {hook['kind']}" if runs(hook) else ""

    return [
        sdk.Group(
            f"{event}-{number}",
            [_child(hook, token if job else None) for hook in members if not (deployed and _is_spent(hook))],
            ready=None if job else True,
        )
        for number, ((_, job), members) in enumerate(groupby(sorted(hooks, key=rank), key=rank), 1)
    ]


def _is_spent(hook: Json) -> bool:
    """A Job that is a delete hook too must not be there for a foreground deletion, which would bar its name."""
    return goes_after_success(hook) or (runs(hook) and any(event.endswith("-delete") for event in events_of(hook)))


def _child(obj: Json, token: str | None = None) -> Json:
    annotations = dict(obj["metadata"].get("annotations") or {})
    if token:
        annotations[names.RUN_ONCE] = token
    elif is_kept(obj):
        return _retained(obj)
    return with_metadata(obj, annotations=annotations)


def _in_order(*groups: sdk.Group) -> list[sdk.Group]:
    for earlier, group in pairwise(groups):
        group.depends_on = [earlier.name]
    return list(groups)
