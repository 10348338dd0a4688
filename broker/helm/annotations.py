"""What Helm's annotations say of a rendered object."""

from collections.abc import Iterable

from broker.util.jsontext import Json, dig

HOOK = "helm.sh/hook"
_WEIGHT, _DELETE_POLICY, _RESOURCE_POLICY = f"{HOOK}-weight", f"{HOOK}-delete-policy", "helm.sh/resource-policy"


def events_of(obj: Json) -> list[str]:
    """Empty for an object that is no hook."""
    return _words(obj, HOOK)


def weight_of(obj: Json) -> int:
    try:
        return int("".join(_words(obj, _WEIGHT)))
    except ValueError:
        return 0


def goes_after_success(obj: Json) -> bool:
    return "hook-succeeded" in _words(obj, _DELETE_POLICY) and not _is_hook_crd(obj)


def is_only_a_test(obj: Json) -> bool:
    events = events_of(obj)
    is_test = any(event.startswith("test") for event in events)
    return is_test and not any(event.endswith(("-install", "-upgrade", "-delete")) for event in events)


def is_kept(obj: Json) -> bool:
    """Never one that runs once, since it must be replaced to run again."""
    says_keep = "keep" in _words(obj, _RESOURCE_POLICY) or _is_hook_crd(obj)
    return says_keep and not (expires(obj) or (runs(obj) and events_of(obj)))


def _is_hook_crd(obj: Json) -> bool:
    """Helm never deletes one, since that would delete all objects of its kind."""
    return obj["kind"] == "CustomResourceDefinition" and bool(events_of(obj))


def expires(obj: Json) -> bool:
    return runs(obj) and dig(obj, "spec", "ttlSecondsAfterFinished") is not None


def runs(obj: Json) -> bool:
    """Whether Helm waits for such a hook to end."""
    return (obj["apiVersion"], obj["kind"]) in (("batch/v1", "Job"), ("v1", "Pod"))


def hooks_for(event: str, objects: Iterable[Json]) -> list[Json]:
    return [obj for obj in objects if event in events_of(obj)]


def _words(obj: Json, key: str) -> list[str]:
    return str(dig(obj, "metadata", "annotations", key) or "").lower().replace(",", " ").split()
