"""What a chart's templates can render, whatever its values are, and what in them cannot work in a hook."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from broker.helm.annotations import HOOK
from broker.helm.files import Files, mapping_in, with_subcharts
from broker.model.keys import ResourceRef
from broker.sdk import kinds as sdk_kinds
from broker.util.jsontext import Json, dig

_COMMENT = re.compile(r"\{\{-?\s*/\*.*?\*/\s*-?\}\}", re.DOTALL)
_ACTION = re.compile(r"\{\{.*?\}\}", re.DOTALL)
_DEFINE = re.compile(r'\{\{-?\s*define\s+"([^"]+)"')
_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
_TYPE_LINE = re.compile(r"""^(?P<indent>[ -]*)["']?(?P<key>kind|apiVersion)["']?:\s(?P<value>.*)""", re.MULTILINE)
_TEST = re.compile(rf"""{re.escape(HOOK)}["']?:(?!.*(install|upgrade|delete)).*\btest\b""")
_KIND = re.compile(r"[A-Z][A-Za-z0-9]*")
_VERSION = re.compile(r"(?:[a-z][-a-z0-9.]*/)?v(?P<major>\d+)(?:(?P<stage>alpha|beta)(?P<minor>\d+))?")
_WORKLOADS = {"Deployment", "StatefulSet", "DaemonSet"}
_CURRENT = {kind.kind: kind.api_version for kind in vars(sdk_kinds).values() if hasattr(kind, "api_version")}
_CANNOT_WORK = {
    r"\blookup\s": (
        "lookup finds nothing, as under `helm template`. A value that is generated in its place is kept, "
        "but one that an upgrade only looks up is lost"
    ),
    r"\b(htpasswd|bcrypt)\b": "a salted hash counts as generated, and is kept even when its password changes",
    r"\.Release\.Revision\b": ".Release.Revision is always 1",
    r"\bgetHostByName\b": "getHostByName gives an empty text",
    r"\.Capabilities\.KubeVersion\b": ".Capabilities.KubeVersion is Helm's default, unless Chart has a kube_version",
    r"\.APIVersions\.Has\b": ".Capabilities.APIVersions has only Kubernetes's own, and those of the listed child kinds",
}


@dataclass
class Survey:
    kinds: set[tuple[str, str]] = field(default_factory=set)  # apiVersion and kind
    notes: list[str] = field(default_factory=list)


def survey(chart: Files, rendered: Iterable[Json]) -> Survey:
    """`rendered` is what the default values give, which settles the version of a kind that has several."""
    charts = [(dict(_templates(files)), mapping_in(files, "values.yaml")) for files in with_subcharts(chart)]
    defined = {name: body for templates, _ in charts for text in templates.values() for name, body in _defines(text)}
    found: set[tuple[str, str]] = set()
    places: dict[str, dict[str, None]] = defaultdict(dict)  # by note
    for templates, values in charts:
        for name, text in templates.items():
            for document in re.split(r"^---", text, flags=re.MULTILINE):
                if _TEST.search(document):
                    continue
                for version_text, kind_text in _types(document):
                    versions, kinds = (_words(part, text, defined, values) for part in (version_text, kind_text))
                    found |= (pairs := set(_pairs(versions, kinds, is_chosen="{{" in kind_text)))
                    if not pairs:
                        places["a kind comes from the values; add it to `children` before you use it"][name] = None
                actions = " ".join(_ACTION.findall(document))
                for pattern, note in _CANNOT_WORK.items():
                    places[note] |= {name: None} if re.search(pattern, _STRING.sub("", actions)) else {}
    notes = [f"{note} ({_some(list(names))})" for note, names in places.items() if names]
    return Survey(_one_version_each(found, {(obj["apiVersion"], obj["kind"]) for obj in rendered}), notes)


def is_everywhere(api_version: str) -> bool:
    """Whether every cluster serves it."""
    return ResourceRef(api_version, "").built_in and _rank(api_version)[0] and not api_version.startswith("resource.")


def _templates(files: Files) -> Iterator[tuple[str, str]]:
    chart = mapping_in(files, "Chart.yaml").get("name")
    for name, content in files.items():
        if name.startswith("templates/") and not name.endswith("NOTES.txt"):
            yield f"{chart}/{name}", _COMMENT.sub("", content.decode("utf-8-sig", errors="replace"))


def _defines(text: str) -> Iterator[tuple[str, str]]:
    """A named template's body is taken to reach to the next one."""
    parts = _DEFINE.split(text)
    return ((name, "{{" + body) for name, body in zip(parts[1::2], parts[2::2], strict=True))


def _types(document: str) -> Iterator[tuple[str, str]]:
    """The text after `apiVersion:` and after `kind:`, for the outermost objects, or the items of a List."""
    lines: dict[int, dict[str, list[str]]] = defaultdict(lambda: {"apiVersion": [], "kind": []})
    for line in _TYPE_LINE.finditer(document) if "metadata" in document else ():
        lines[len(line["indent"])][line["key"]].append(line["value"].partition(" #")[0])
    for indent, level in sorted(lines.items()):
        kinds = [kind for kind in level["kind"] if kind.strip(" \r\"'") != "List"]
        # Deeper ones in a fragment, such as a scaleTargetRef, have no metadata beside them.
        if level["apiVersion"] and (indent == 0 or re.search(rf"^[ -]{{{indent}}}metadata:", document, re.MULTILINE)):
            yield from ((" ".join(level["apiVersion"]), kind) for kind in kinds)
            if kinds:
                return


def _words(text: str, file: str, defined: dict[str, str], values: Json) -> set[str]:
    """All that this text may come to: its own words, and those of the strings, templates and values that it names."""
    words: set[str] = set()
    pending, seen = [text], {text}
    while pending:
        words.update(re.findall(r"[-\w./]+", _ACTION.sub(" ", text := pending.pop())))
        reached = []
        for action in _ACTION.findall(text):
            if re.match(r"\{\{-?\s*(else\s+)?if\b", action):
                continue
            strings = _STRING.findall(action)
            reached += [defined.get(string, string) for string in strings]
            paths = (path.split(".") for path in re.findall(r"\.Values\.([\w.]+)", action))
            reached += [value for path in paths if isinstance(value := dig(values, *path), str)]
            for variable in re.findall(r"\$\w+", action):
                reached += re.findall(rf"\{{\{{-?\s*{re.escape(variable)}\s*:?=.*?\}}\}}", file)
        pending += set(reached) - seen
        seen.update(reached)
    return words


def _pairs(version_words: set[str], kind_words: set[str], *, is_chosen: bool) -> Iterator[tuple[str, str]]:
    versions, kinds = set(filter(_VERSION.fullmatch, version_words)), set(filter(_KIND.fullmatch, kind_words))
    kinds |= _WORKLOADS if is_chosen and kinds & _WORKLOADS else set()
    built_in = {version for version in versions if ResourceRef(version, "").built_in}
    for kind in kinds:
        if kind in _CURRENT:
            fitting = (built_in or versions) if len(kinds) == 1 else set()
            yield from ((version, kind) for version in fitting or [_CURRENT[kind]])
        else:
            yield from ((version, kind) for version in versions - built_in or versions)


def _one_version_each(found: set[tuple[str, str]], rendered: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """A controller names a resource once. Kubernetes's own kinds have also moved between groups."""
    best = {}
    for version, kind in sorted(found | rendered, key=lambda each: (each in rendered, _rank(each[0]), each)):
        ref = ResourceRef(version, "")
        best["" if ref.built_in else ref.group, kind] = version, kind
    return set(best.values())


def _rank(api_version: str) -> tuple[bool, int, str, int]:
    parts = _VERSION.fullmatch(api_version)
    return (
        (not parts["stage"], int(parts["major"]), parts["stage"] or "", int(parts["minor"] or 0))
        if parts
        else (False, 0, "", 0)
    )


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
