"""Objects and answers with their Secrets' values taken out."""

from typing import Any

from broker.model import names
from broker.plan.manifests import HARMLESS_IN_METADATA, HARMLESS_IN_SECRETS
from broker.plan.secret_values import MASK
from broker.util.jsontext import Json, dig

# They repeat the whole object as text, where no Secret inside it would be recognised.


def masked(value: Any, counterpart: Any = None, changed: str = MASK) -> Any:
    """A copy, with every Secret at any depth masked. A value that `counterpart` has otherwise reads `changed`."""
    if isinstance(value, list):
        others = dict(enumerate(counterpart)) if isinstance(counterpart, list) else {}
        return [masked(item, others.get(position), changed) for position, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    shown = {key: item for key, item in value.items() if key not in names.APPLIED_COPIES}
    if not _may_be_secret(value):
        return {key: masked(item, dig(counterpart, key), changed) for key, item in shown.items()}
    # Of what is surely a Secret, any field that is not known to be harmless may be a misspelt place for its values.
    is_secret = str(value.get("kind")).lower() in ("secret", "secrets") or any(
        _is_value_field(key) for key in shown if key.lower() != "data"
    )
    hidden = [key for key in shown if _is_value_field(key) or (is_secret and key not in HARMLESS_IN_SECRETS)]
    result = {
        key: (_masked_values if key in hidden else masked)(item, dig(counterpart, key), changed)
        for key, item in shown.items()
    }
    if is_secret and isinstance(metadata := result.get("metadata"), dict):
        result["metadata"] = {key: item if key in HARMLESS_IN_METADATA else MASK for key, item in metadata.items()}
    return result


def _is_value_field(key: str) -> bool:
    return key.lower().replace("_", "").replace("-", "") in ("data", "stringdata")


def _may_be_secret(value: Json) -> bool:
    """A hook's answer is shown when it is wrong too, as when a Secret's kind is missing or misspelt."""
    if any(_is_value_field(key) and key.lower() != "data" for key in value):
        return True
    kind = value.get("kind")
    if not kind or not isinstance(kind, str):
        return "metadata" in value or "apiVersion" in value
    return kind.lower() in ("secret", "secrets") or (value.get("apiVersion") == "v1" and kind != "ConfigMap")


def _masked_values(values: Any, others: Any, changed: str) -> Any:
    if not isinstance(values, dict):
        return values and MASK
    return {key: MASK if dig(others, key) in (None, value) else changed for key, value in values.items()}
