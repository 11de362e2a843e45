"""Checks a user's JSON Schema, and values against it. A `$ref` is never fetched. Slow to import."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from jsonschema import Draft7Validator, Draft202012Validator, SchemaError
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from lsp_agent.system.json import Json

_MOST_FAULTS = 10


def schema_fault(schema: Json) -> str | None:
    try:
        kind = _validator_for(schema)
        kind.check_schema(schema)
        root = specification_with(kind.META_SCHEMA["$schema"]).create_resource(schema)
        return next(_broken_references(root, Registry().resolver_with_root(root)), None)
    except SchemaError as error:
        return f"{error.json_path}: {error.message[:300]}"
    except RecursionError:
        return "it is nested too deeply"


def value_faults(value: Any, schema: Json) -> list[str]:
    errors = _validator_for(schema)(schema, registry=Registry()).iter_errors(value)
    return [f"{error.json_path}: {error.message[:300]}" for error in islice(errors, _MOST_FAULTS)]


def _validator_for(schema: Json) -> type[Validator]:
    """Without `$schema`, the newest draft, unless the schema is valid only in draft 7."""
    is_new = Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(schema)
    default = Draft202012Validator if is_new else Draft7Validator
    return validator_for(schema, default) if isinstance(schema.get("$schema"), str) else default


def _broken_references(resource: Resource[Any], resolver: Any) -> Iterator[str]:
    if isinstance(resource.contents, dict) and isinstance(target := resource.contents.get("$ref"), str):
        try:
            resolver.lookup(target)
        except (Unresolvable, ValueError):
            yield f"the $ref {target[:200]} does not point inside the schema"
    for inner in resource.subresources():
        yield from _broken_references(inner, resolver.in_subresource(inner))
