"""Finding the objects that related rules select."""

from collections.abc import Iterable
from functools import partial
from itertools import starmap
from time import monotonic
from typing import Any

import msgspec

from broker.definition.expressions import Expression
from broker.definition.lenses import View
from broker.definition.related import RelatedRule, Resolved
from broker.definition.selections import Interest, Selection
from broker.model import names
from broker.model.errors import BrokerError, ClusterError, DefinitionError, ParentError
from broker.model.keys import HOME, NAMESPACES, ResourceRef, full_name
from broker.model.record import Wait
from broker.model.stored import Stored
from broker.model.table import Absence, Table, Unknown, Why
from broker.plan.revisions import Revision
from broker.reconcile.lookup import Lookup
from broker.reconcile.observed import Match, Observed, Phase, Related
from broker.reconcile.state import ParentState
from broker.util.jsontext import Json, canonical, encode, without

_Source = tuple[Stored, View | None]


def with_related(observed: Observed, lookup: Lookup, state: ParentState) -> Observed:
    definition, older = observed.definition, observed.revisions[1:]
    if not (definition.related or definition.related_hook or definition.groups or older):
        return observed
    rules, *older_rules = _rules(observed, lookup, state)
    if lookup.missing.rules:
        return observed
    search = _Search(observed, lookup)
    matches = search.find(observed.content, rules)
    by_revision = {
        revision: found
        for revision, its in zip(older, older_rules, strict=True)
        if (found := search.find_for_older(revision, its)) is not None
    }
    by_group: dict[str, list[Match] | BrokerError] = {}
    for name, group in definition.groups.items():
        try:
            if group.enabled_when is None or group.enabled_when.holds(parent=observed.content):
                by_group[name] = search.find(observed.content, group.related)
        except BrokerError as error:
            by_group[name] = error
    related = Related(matches, by_revision, by_group, search.problems, search.unseen)
    return msgspec.structs.replace(
        observed, related=related, clusters=search.clusters, used_clusters=search.used_clusters
    )


def fingerprint(parent: Json) -> int:
    """Of the parent's spec, labels and annotations. Not of its generation: some kinds have none."""
    metadata = parent["metadata"]
    annotations = {
        key: text for key, text in (metadata.get("annotations") or {}).items() if not key.startswith(names.OURS)
    }
    return hash(canonical((without(parent, "status", "metadata"), metadata.get("labels"), annotations)))


def _rules(observed: Observed, lookup: Lookup, state: ParentState) -> list[tuple[RelatedRule, ...]]:
    """The rules for each revision of the parent. What the related hook answered for other revisions is forgotten."""
    fixed = observed.definition.related
    older = observed.revisions[1:]
    if observed.definition.related_hook is None:
        return [fixed] * (1 + len(older))
    parents = [(observed.content, ""), *((revision.parent, revision.title) for revision in older)]
    known, state.rules, rules = state.rules, {}, []
    for parent, revision in parents:
        asked = known.get(key := fingerprint(parent))
        if asked and monotonic() < asked.expires:
            state.rules[key] = asked
            rules.append(fixed + asked.rules)
        else:
            lookup.missing.rules.setdefault(key, (parent, revision))
            rules.append(fixed)
    return rules


class _Search:
    def __init__(self, observed: Observed, lookup: Lookup) -> None:
        self.clusters = dict(observed.clusters)
        self.used_clusters = observed.used_clusters
        self.problems: list[BrokerError] = []
        self.unseen = ""
        self._observed = observed
        self._lookup = lookup

    def find(self, parent: Json, rules: Iterable[RelatedRule], sources: list[_Source] | None = None) -> list[Match]:
        """`sources` are the objects that `follow` rules start from, and None for top rules."""
        matches, home = [], self._observed.parent.namespace
        # Nobody can correct the rules of an older revision, and a parent that is being finalized must be able to go.
        is_past = self._observed.phase is Phase.FINALIZING or parent is not self._observed.content
        for rule in rules:
            if is_past and self._is_given_up(rule.ref.cluster):
                continue
            if (table := self._table(rule, rule.ref)) is None:
                continue
            resource = table.resource
            if sources is None:
                resolved = [rule.resolve(resource, home, lambda expression: expression.evaluate(parent=parent))]
            else:
                resolved = [
                    rule.resolve(resource, home, partial(_follow_value, parent, source, view), source.namespace)
                    for source, view in sources
                ]
            found = [self._select(parent, rule, table, each) for each in dict.fromkeys(resolved) if each]
            objects = (
                found[0] if len(found) == 1 else list({item.uid: item for each in found for item in each}.values())
            )
            to_check = objects if rule.lens or rule.follow else [stored for stored in objects if stored.body is None]
            viewed = self._with_content(rule, table, to_check) if to_check else []
            matches.append(Match(rule, resource, objects, _missing(resolved, objects)))
            if rule.follow:
                matches += self.find(parent, rule.follow, viewed)
        return matches

    def find_for_older(self, revision: Revision, rules: Iterable[RelatedRule]) -> list[Match] | None:
        """None if the rules do not apply to that revision, which nobody can correct."""
        unseen, self.unseen = self.unseen, ""
        try:
            matches = self.find(revision.parent, rules)
            return None if self.unseen else matches
        except (DefinitionError, ParentError):
            return None
        except ClusterError as error:
            error.args = (f"for {revision.title}: {error}",)
            raise
        finally:
            self.unseen = unseen

    def _is_given_up(self, cluster: str) -> bool:
        """One that only stopped matching clusterSelector is not."""
        if cluster == HOME or cluster in self.clusters:
            return False
        registered = self._lookup.clusters() if self._observed.definition.clusters is not None else {}
        return not isinstance(registered, Unknown) and cluster not in registered

    def _with_content(self, rule: RelatedRule, table: Table, objects: list[Stored]) -> list[_Source]:
        """The objects whose body or view is at hand. The bodies of the rest are noted as missing."""
        lens, viewed = rule.lens, []
        for stored in objects:
            view = lens.view(stored) if lens else None
            suffices = view is not None and view.projection is not None and view.follow_values is not None
            if suffices or self._lookup.has_body(table.resource, stored):
                viewed.append((stored, view))
        return viewed

    def _select(self, parent: Json, rule: RelatedRule, table: Table, resolved: Resolved) -> list[Stored]:
        selection, reader = resolved.selection, self._lookup.reader
        if not table.watched.covers(selection.namespace):
            raise DefinitionError(f"{rule.place}: namespace {selection.namespace[:63]} is not watched (--namespaces)")
        if rule.lens and rule.lens.needs_parent:
            selection = selection._replace(parent=encode(parent))
        selections = [selection]
        if resolved.namespaces is not None:
            namespaces = self._table(rule, NAMESPACES.at(rule.ref.cluster))
            if namespaces is None:
                return []
            matching = Selection(namespaces.resource.ref, labels=resolved.namespaces, interest=Interest.MEMBERSHIP)
            reader.follow(matching)
            selections = [selection._replace(namespace=namespace.name) for namespace in matching.find(namespaces)]
        objects = []
        for each in selections:
            reader.follow(each)
            objects += each.find(table)
        return self._lookup.listable(table.resource, selection.namespace, objects)

    def _table(self, rule: RelatedRule, ref: ResourceRef) -> Table | None:
        """None leaves the type out of the request, or ends the sync with a wait. It never stands for "empty"."""
        cluster, is_finalizing = ref.cluster, self._observed.phase is Phase.FINALIZING
        if cluster != HOME:
            if cluster not in self.clusters:
                raise DefinitionError(f"{rule.place}: no RemoteCluster {cluster[:253]} matches clusterSelector")
            self.used_clusters |= {cluster}
            if not self.clusters[cluster].ready:
                return None
        table = self._lookup.reader.table(ref)
        if isinstance(table, Table):
            return table
        if table.why is Why.LOADING:
            self._lookup.missing.waits.append(Wait(rule.place, table.message))
        elif table.why is Why.ABSENT:
            # A kind that has been uninstalled must not hold a parent that is being finalized.
            is_optional = self._observed.definition.clusters is not None
            is_gone = (is_optional or is_finalizing) and self._lookup.locate(ref) in (None, Absence.GONE)
            if not (is_gone or is_optional):
                raise DefinitionError(f"{rule.place}: {table.message}")
            if not is_gone:
                self.unseen = f"{rule.place}: {ref} may exist, but the cluster does not serve that version"
        elif cluster == HOME:
            raise ClusterError(f"{rule.place}: {table.message}")
        else:
            self.clusters[cluster] = self.clusters[cluster].without(table)
            self.problems.append(ClusterError(f"{rule.place}: {table.message}"))
        return None


def _missing(resolved: Iterable[Resolved | None], objects: list[Stored]) -> tuple[str, ...]:
    named = [each.selection for each in resolved if each and each.selection.names]
    if not named:
        return ()
    absent = {(selection.namespace, name) for selection in named for name in selection.names or ()}
    for stored in objects:
        absent -= {(stored.namespace, stored.name), ("", stored.name)}
    return tuple(starmap(full_name, sorted(absent))) if absent else ()


def _follow_value(parent: Json, source: Stored, view: View | None, expression: Expression) -> Any:
    if view and view.follow_values is not None:
        return view.follow_values[expression.text]
    return expression.evaluate(parent=parent, source=source.decoded())
