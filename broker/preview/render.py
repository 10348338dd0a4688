"""What hooks want for the parents in some files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from broker.definition.controller import Defaults
from broker.definition.hooks import Hook
from broker.definition.redirect import refuse_unknown_services
from broker.definition.resources import declared_parents
from broker.hooks.webhook import Tagged
from broker.inspection.masking import masked
from broker.model.actions import Verb
from broker.model.conditions import conditions
from broker.model.errors import SetupError
from broker.model.metadata import metadata_problems
from broker.plan.manifests import with_metadata
from broker.plan.secret_values import SecretValues
from broker.preview.admission import FileAdmission
from broker.preview.catalog import Catalog
from broker.preview.dry_run import DryRun, Preview, Seams
from broker.preview.files import Files, controllers_among, read_files
from broker.preview.validation import schema_problems
from broker.reconcile.seams import Caller
from broker.util.jsontext import Json, decode, without
from broker.util.yamltext import printable, to_yaml


async def render(
    paths: Sequence[Path],
    hook_urls: Mapping[str, str],
    namespace: str,
    all_groups: bool,
    local_urls: Mapping[str, str] | None = None,
    warn: Callable[[str], None] = lambda _: None,
) -> list[Preview]:
    """`local_urls` are those of a directory's own processes, which need not all be hooks. `hook_urls` win over them."""
    objects = read_files(paths)
    files, syncs = Files(objects, namespace), []
    controllers = controllers_among(obj for _, obj in objects)
    refuse_unknown_services(controllers, hook_urls)
    async with AsyncExitStack() as cleanup:
        urls = {**(local_urls or {}), **hook_urls}
        dry_runs = [DryRun(controller, Defaults(namespace=namespace), urls) for controller in controllers]
        for dry_run in dry_runs:
            cleanup.push_async_callback(dry_run.hooks.close)
        # In the API server's order.
        admission = FileAdmission(dry_runs, files.catalog, namespace, warn)
        mutated = [(path, await admission.review("mutate", path, obj)) for path, obj in objects]
        _refuse_invalid_parents(mutated, controllers, files.catalog)
        for path, obj in mutated:
            await admission.review("validate", path, obj)
        files = files if mutated == objects else Files(mutated, namespace)
        for dry_run in dry_runs:
            syncs += await _render_parents(dry_run, files, all_groups)
    if not syncs:
        desired = ", ".join(str(ref) for controller in controllers for ref in declared_parents(controller))
        raise SetupError(f"the files hold no parent that a controller selects, among {desired}")
    return syncs


def _refuse_invalid_parents(objects: Sequence[tuple[Path, Json]], controllers: list[Json], catalog: Catalog) -> None:
    parents = {ref for controller in controllers for ref in declared_parents(controller)}
    for path, obj in objects:
        if (resource := catalog.resource_of(obj["apiVersion"], obj["kind"])).ref not in parents:
            continue
        title = f"{obj['kind']} {obj['metadata']['name']}"
        if problems := list(metadata_problems(obj, resource)):
            raise SetupError(printable(f"{path}: an API server refuses {title}: {'; '.join(problems[:10])}"))
        # An apply does not write the status.
        if problems := schema_problems(without(catalog.with_defaults(obj), "status"), catalog.schema_of(obj)):
            raise SetupError(printable(f"{path}: its CRD refuses {title}: {'; '.join(problems[:10])}"))


async def _render_parents(dry_run: DryRun, files: Files, all_groups: bool) -> list[Preview]:
    def new_seams() -> Seams:
        caller = _KindLearner(dry_run.caller, files)
        return Seams(files, files, caller, caller.has_learnt_more, all_groups)

    syncs = []
    for ref in dry_run.definition.parents:
        table = files.table(ref)
        for parent in [stored for stored in table if dry_run.definition.concerns(ref, stored)]:
            syncs += await dry_run.run(table.resource, parent, new_seams)
    return syncs


@dataclass
class _KindLearner:
    """Only an answer can tell that `servicemonitors` are ServiceMonitors."""

    caller: Caller
    files: Files
    learnt: bool = False

    async def call(self, hook: Hook, body: bytes, last: Tagged | None) -> tuple[bytes, Tagged | None]:
        answer, tagged = await self.caller.call(hook, body, last)
        with suppress(ValueError, RecursionError):  # the sync says what is wrong with it
            for api_version, kind in _types_in(decode(answer)):
                self.learnt |= self.files.learn_kind(api_version, kind)
        return answer, tagged

    async def has_learnt_more(self) -> bool:
        return self.learnt


def _types_in(value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and all(isinstance(value.get(key), str) for key in ("apiVersion", "kind")):
        yield value["apiVersion"], value["kind"]
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _types_in(inner)


def documents(sync: Preview) -> Iterator[str]:
    """The parent with its new status, its children and its patches, each under a comment that says which."""
    record = sync.record
    assert record.resource and record.parent
    title = record.resource.describe(record.parent.namespace, record.parent.name)
    secrets = SecretValues.of(record)
    if not record.subject.part:
        yield _document(f"{title}, as {record.controller} leaves it", _parent_afterwards(sync), secrets)
    for desired in sync.desired.children if sync.desired else ():
        places = (("group", desired.group), ("cluster", desired.key.ref.cluster))
        where = "".join(f", in {word} {name}" for word, name in places if name)
        yield _document(f"child of {title}{where}", desired.manifest(), secrets)
    for patch in sync.desired.patches if sync.desired else ():
        yield _document(f"patch by {title}", with_metadata(decode(patch.raw), namespace=patch.key.namespace), secrets)


def _parent_afterwards(sync: Preview) -> Json:
    assert sync.record.parent
    written = [change.result for change in sync.record.changes if change.action.key == sync.record.subject.parent]
    parent = next(filter(None, reversed(written)), sync.record.parent).decoded()
    decorated = any(change.action.verb is Verb.DECORATE for change in sync.record.changes)
    fields = ("name", "namespace", *(("labels", "annotations") if decorated else ()))
    for condition in conditions(parent.get("status")):
        condition.pop("lastTransitionTime", None)  # so that two runs print the same
    shown: Json = {key: parent[key] for key in ("apiVersion", "kind", "status") if key in parent}
    return with_metadata(shown, **{field: parent["metadata"].get(field) for field in fields})


def _document(comment: str, content: Json, secrets: SecretValues) -> str:
    return f"---\n# {printable(comment)}\n{to_yaml(secrets.hide_in(masked(content)))}"
