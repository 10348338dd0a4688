"""A child as the hook wrote it, in the forms in which it is recorded, compared and sent."""

from base64 import b64encode
from collections.abc import Collection, Iterable

from broker.model import names
from broker.util.jsontext import Json, decode, dig, without

SERVER_KEPT = (
    "selfLink", "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
    "deletionGracePeriodSeconds", "managedFields",
)  # fmt: skip
TIES = ("ownerReferences", "finalizers")  # they decide when an object goes
_NOT_THE_HOOKS = (*names.MARK_ANNOTATIONS, names.LAST_APPLIED, names.DECORATOR, names.APPLIED_DIGEST)
# Any other field of a Secret may be a misspelt place for its values.
HARMLESS_IN_SECRETS = ("apiVersion", "kind", "metadata", "type", "immutable")
HARMLESS_IN_METADATA = (
    "name",
    "generateName",
    "namespace",
    "labels",
    "annotations",
    "ownerReferences",
    "finalizers",
    *SERVER_KEPT,
)


def with_metadata(manifest: Json, **fields: object) -> Json:
    """A field that is empty is left out."""
    metadata = dict(manifest.get("metadata") or {})
    for field, value in fields.items():
        metadata.pop(field, None)
        if value:
            metadata[field] = value
    return {**manifest, "metadata": metadata}


def without_ours(manifest: Json, parent_uid: str) -> Json:
    """Less the marks, the annotation and the owner reference that the broker adds, which a hook may echo."""
    metadata = dict(manifest.get("metadata") or {})
    for field, ours in (("labels", names.MARK_LABELS), ("annotations", _NOT_THE_HOOKS)):
        present = metadata.get(field)
        if isinstance(present, dict) and not present.keys().isdisjoint(ours):
            metadata[field] = without(present, *ours)
            if not metadata[field]:
                del metadata[field]
    if isinstance(references := metadata.get("ownerReferences"), list) and references:
        metadata["ownerReferences"] = [item for item in references if dig(item, "uid") != parent_uid]
        if not metadata["ownerReferences"]:
            del metadata["ownerReferences"]
    return {**manifest, "metadata": metadata}


def without_parent_records(manifest: Json) -> Json:
    """Less the annotations that the broker keeps on parents, which a hook may copy from one."""
    annotations = dig(manifest, "metadata", "annotations")
    records = list(filter(names.is_stored_record, annotations)) if isinstance(annotations, dict) else []
    return with_metadata(manifest, annotations=without(annotations, *records)) if records else manifest


def without_parent_finalizers(manifest: Json, kept: Collection[str]) -> Json:
    finalizers = dig(manifest, "metadata", "finalizers")
    if not (finalizers and isinstance(finalizers, list)):
        return manifest
    left = [name for name in finalizers if name in kept or not names.is_parent_finalizer(str(name))]
    return with_metadata(manifest, finalizers=left)


def without_lost_ties(manifest: Json, live: Json) -> Json:
    """Less the owners and finalizers that `live` has lost. An owner may be gone, as may whoever set a finalizer."""
    had, has = manifest["metadata"], live["metadata"]
    uids = {owner["uid"] for owner in has.get("ownerReferences") or ()}
    return with_metadata(
        manifest,
        ownerReferences=[owner for owner in had.get("ownerReferences") or () if dig(owner, "uid") in uids],
        finalizers=[name for name in had.get("finalizers") or () if name in (has.get("finalizers") or ())],
    )


def unreserved(labels_or_annotations: Json | None) -> Json:
    return {key: value for key, value in (labels_or_annotations or {}).items() if not names.is_reserved(key)}


def comparable(manifest: Json, parent_uid: str) -> Json:
    """What an update may change, and so what counts as a difference."""
    content = without_ours(without(manifest, "status"), parent_uid)
    metadata = without(content["metadata"], *SERVER_KEPT)
    content["metadata"] = {key: value for key, value in metadata.items() if value not in (None, "", {}, [])}
    return content


def fold_string_data(secret: Json) -> Json:
    """As the server does. It never returns `stringData`, which so could not be compared."""
    plain, data = secret.get("stringData") or {}, secret.get("data") or {}
    if "stringData" not in secret or not (isinstance(plain, dict) and isinstance(data, dict)):
        return secret
    folded = {key: b64encode(str(value or "").encode()).decode() for key, value in plain.items()}
    return {**without(secret, "stringData"), "data": {**data, **folded}}


def without_values(secret: Json) -> Json:
    """Only the fields that are known to be harmless, and the keys, so that one that the hook drops can be removed."""
    folded = fold_string_data(secret)
    blank = {field: folded[field] for field in HARMLESS_IN_SECRETS if field in folded}
    blank["metadata"] = {field: value for field, value in folded["metadata"].items() if field in HARMLESS_IN_METADATA}
    if "data" in folded:
        blank["data"] = dict.fromkeys(folded["data"], "") if isinstance(folded["data"], dict) else None
    annotations = dig(blank, "metadata", "annotations")
    if isinstance(annotations, dict) and names.KUBECTL_LAST_APPLIED in annotations:  # copied from another Secret
        blank = with_metadata(blank, annotations={**annotations, names.KUBECTL_LAST_APPLIED: ""})
    return blank


def as_recorded(secret: Json, empty: Iterable[str]) -> Json:
    """Without its values. A null stands for one that was empty, which others may have filled in since."""
    blank = without_values(secret)
    if not blank.get("data"):
        return blank
    return {**blank, "data": blank["data"] | dict.fromkeys(blank["data"].keys() & set(empty))}


def recorded_as_empty(record: Json | None) -> set[str]:
    data = dig(record, "data")
    return {key for key, value in data.items() if value is None} if isinstance(data, dict) else set()


def with_live_values(record: Json, live: Json) -> Json:
    """A Secret's `data` as it was last asked for."""
    values, empty = live.get("data") or {}, recorded_as_empty(record)
    return {key: "" if key in empty else values[key] for key in record["data"] if key in values or key in empty}


def last_applied(live: Json) -> Json | None:
    """None when there is none, none that can be read, or only a copy, as a ReplicaSet has of its Deployment's."""
    try:
        recorded = decode(dig(live, "metadata", "annotations", names.LAST_APPLIED) or "null")
    except (ValueError, RecursionError):
        return None
    if not (isinstance(recorded, dict) and isinstance(recorded.get("metadata"), dict)):
        return None
    is_its_own = all(dig(recorded, *path) in (None, dig(live, *path)) for path in (["kind"], ["metadata", "name"]))
    return recorded if is_its_own else None
