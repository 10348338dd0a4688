"""A pydantic model as the structural schema of a CRD."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, NoDefault
from pydantic_core import to_jsonable_python

from broker.model.errors import DefinitionError
from broker.sdk.models import COLUMN_KEYWORD, SECRET_MASK, revealed
from broker.util.jsontext import Json, without, without_nulls

OPEN = {"x-kubernetes-preserve-unknown-fields": True}
_INEXPRESSIBLE = "x-inexpressible"
_SAME_KEYWORDS = (
    "description", "type", "enum", "default", "minimum", "maximum", "multipleOf", "minLength", "maxLength", "pattern",
    "minItems", "maxItems", "minProperties", "maxProperties", "nullable",
)  # fmt: skip
_SAME_FORMATS = ("date", "date-time", "uuid", "email", "hostname", "ipv4", "ipv6", "uri", "password", "int32", "int64")
_SCALARS = ("string", "integer", "number", "boolean")


class _Generator(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Json:
        return {_INEXPRESSIBLE: True}

    def get_default_value(self, schema: Any) -> Any:
        """Other factories, such as a clock, have no one value."""
        factory = schema.get("default_factory")
        if isinstance(factory, type) and issubclass(factory, list | dict | set | BaseModel):
            default = factory()
        else:
            default = schema.get("default", NoDefault)
        has_secrets = SECRET_MASK in repr(default)
        return revealed(to_jsonable_python(default, by_alias=True), default) if has_secrets else default


def structural_schema(annotation: Any, path: str, columns: list[Json]) -> Json:
    """Adds to `columns` those of the fields that have one."""
    schema = TypeAdapter(annotation).json_schema(schema_generator=_Generator)
    return _Converter(schema.get("$defs", {}), columns).convert(schema, path, ())


class _Converter:
    def __init__(self, definitions: Json, columns: list[Json]) -> None:
        self._definitions = definitions
        self._columns = columns

    def convert(self, schema: Json, path: str, enclosing: tuple[str, ...]) -> Json:
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            if name in enclosing:
                raise DefinitionError(f"{path}: {name} contains itself, which no CRD can express")
            return self.convert(self._definitions[name] | without(schema, "$ref"), path, (*enclosing, name))
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return self.convert(_only_choice(choices, path) | without(schema, "anyOf", "oneOf"), path, enclosing)
        if problem := next(_problems(schema), None):
            raise DefinitionError(f"{path}: no CRD can express {problem}")

        result = _keywords(schema)
        if schema.get("type") == "array":
            result["items"] = self.convert(schema.get("items", {}), f"{path}[]", enclosing)
            if schema.get("uniqueItems") and result["items"].get("type") in _SCALARS:
                result["x-kubernetes-list-type"] = "set"
        elif schema.get("type") == "object":
            result |= self._object(schema, path, enclosing)
        elif "type" not in schema and "x-kubernetes-int-or-string" not in schema:
            result |= OPEN
        if name := schema.get(COLUMN_KEYWORD):
            scalar = result.get("type") if result.get("type") in _SCALARS else "string"
            shown_as = "date" if result.get("format") == "date-time" else scalar
            self._columns.append({"name": name, "type": shown_as, "jsonPath": "." + path.replace("[]", "[*]")})
        return result

    def _object(self, schema: Json, path: str, enclosing: tuple[str, ...]) -> Json:
        others = schema.get("additionalProperties", False)
        if "properties" not in schema and isinstance(others, dict) and others:
            return {"additionalProperties": self.convert(others, f"{path}.*", enclosing)}
        fields = schema.get("properties", {})
        # The API server drops a null, so a required field that may be None has to be declared nullable.
        nullable = [name for name in schema.get("required", ()) if {"type": "null"} in fields[name].get("anyOf", ())]
        properties = {
            name: self.convert(field, f"{path}.{name}", enclosing) | ({"nullable": True} if name in nullable else {})
            for name, field in fields.items()
        }
        listed = {"required": schema.get("required"), "properties": properties}
        return {key: value for key, value in listed.items() if value} | (OPEN if others is not False else {})


def _only_choice(choices: list[Json], path: str) -> Json:
    present = [choice for choice in choices if choice != {"type": "null"}]
    types = {choice.get("type") for choice in present}
    if len(present) == 1:
        return present[0]
    if types == {"integer", "string"}:
        return {"x-kubernetes-int-or-string": True}
    if types == {"integer", "number"}:
        return {"type": "number"}
    if types == {"string"} and all("enum" in choice or "const" in choice for choice in present):
        return {"type": "string", "enum": [value for choice in present for value in _keywords(choice)["enum"]]}
    raise DefinitionError(
        f"{path}: no CRD can express a union, except `int | str`; give each choice a field of its own"
    )


def _problems(schema: Json) -> Iterator[str]:
    if _INEXPRESSIBLE in schema or schema.get("type") == "null":
        yield "a value that JSON cannot hold"
    if "prefixItems" in schema:
        yield "a tuple with a type for each place; use a list or a model"
    if "patternProperties" in schema or "propertyNames" in schema:
        yield "a constraint on the keys of a dict; use a Check"
    if "enum" in schema and "type" not in schema:
        yield "a choice among values of different types"


def _keywords(schema: Json) -> Json:
    result = {key: value for key, value in schema.items() if key in _SAME_KEYWORDS or key.startswith("x-kubernetes-")}
    if "const" in schema:
        result["enum"] = [schema["const"]]
    if schema.get("format") in _SAME_FORMATS:
        result["format"] = schema["format"]
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if exclusive in schema:
            result |= {bound: schema[exclusive], exclusive: True}
    keywords: Json = without_nulls(result)
    return keywords
