"""Tool schemas as the service wants them: valid JSON Schema 2020-12. One that is not fails every request."""

import json
from typing import Any

from lsp_agent.system.json import Json

ANY_ARGUMENTS = {"type": "object"}
_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not", "contains")
_MOST_DESCRIBED = 4000  # Characters.


def valid(tool: Json) -> Json:
    """The tool itself, or a copy whose schema is translated from an older draft, or else only described."""
    if _is_valid(tool["input_schema"]):
        return tool
    schema = _translated(tool["input_schema"])
    return {**tool, "input_schema": schema} if _is_valid(schema) else described(tool)


def described(tool: Json) -> Json:
    """With its schema moved into its description. The tool's own server still checks the arguments."""
    schema = json.dumps(tool["input_schema"], ensure_ascii=False)[:_MOST_DESCRIBED]
    return {**tool, "description": f"{tool['description']}\nInput: {schema}", "input_schema": ANY_ARGUMENTS}


def _is_valid(schema: Json) -> bool:
    from jsonschema import Draft202012Validator

    # Not `check_schema`, which would refuse a pattern that only Python cannot read.
    try:
        return bool(Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(schema))
    except RecursionError:
        return False


def _translated(schema: Any, depth: int = 50) -> Any:
    if isinstance(schema, list) and depth:
        return [_translated(each, depth - 1) for each in schema]
    if not (isinstance(schema, dict) and depth):
        return schema
    new = {key: value for key, value in schema.items() if key != "$schema"}
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(new.get(flag), bool) and new.pop(flag) and bound in new:
            new[flag] = new.pop(bound)
    if isinstance(new.get("items"), list):
        new["prefixItems"], new["items"] = new["items"], new.pop("additionalItems", True)
    if isinstance(new.get("required"), bool):
        del new["required"]
    if isinstance(properties := new.get("properties"), dict):
        marked = [
            key for key, own in properties.items() if isinstance(own, dict) and own.get("required") is True
        ]
        if marked:
            new.setdefault("required", marked)
    for key, value in new.items():
        if key in _SCHEMAS:
            new[key] = _translated(value, depth - 1)
        elif key in _MAPS and isinstance(value, dict):
            new[key] = {name: _translated(inner, depth - 1) for name, inner in value.items()}
    return new
