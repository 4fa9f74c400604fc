"""A JSON Schema of the monitor file, for editors. It comes from the models, widened by the short forms they take."""

import re
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from monitor_core.config.monitor import Monitor
from monitor_core.config.settings import MONTHS, WINDOWS

_VARIABLE = {"type": "string", "pattern": r"\$\{\w+\}"}
_NUMBER_AS_TEXT = {"type": "string", "pattern": r"^\s*[-+]?[\d._]+([eE][-+]?\d+)?\s*$"}
_TRUTH = ("true", "false", "yes", "no", "on", "off", "y", "n", "t", "f", "1", "0")
# What may stand in the place of a whole section.
_SHORT_SECTIONS: dict[str, JsonSchemaValue] = {
    "Segmentation": {"type": ["string", "integer", "array"]},
    "Expectation": {"type": "string"},
}


def _any_case(*words: str, then: str = "") -> JsonSchemaValue:
    """JSON Schema's patterns have no flag for letter case."""
    spelled = (
        "".join(f"[{letter}{letter.upper()}]" if letter.isalpha() else re.escape(letter) for letter in word)
        for word in words
    )
    return {"type": "string", "pattern": rf"^\s*({'|'.join(spelled)}){then}\s*$"}


def _or(*choices: JsonSchemaValue) -> JsonSchemaValue:
    return {"anyOf": list(choices)}


class _Widened(GenerateJsonSchema):
    def str_schema(self, schema: Any) -> JsonSchemaValue:
        text = super().str_schema(schema) | {"type": ["string", "number"]}
        return _or(text, _VARIABLE) if "pattern" in text else text

    def int_schema(self, schema: Any) -> JsonSchemaValue:
        return _or(super().int_schema(schema), _NUMBER_AS_TEXT, _VARIABLE)

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        return _or(super().float_schema(schema), _NUMBER_AS_TEXT, _VARIABLE)

    def bool_schema(self, schema: Any) -> JsonSchemaValue:
        return _or({"enum": [True, False, 0, 1]}, _any_case(*_TRUTH), _VARIABLE)

    def literal_schema(self, schema: Any) -> JsonSchemaValue:
        return _or(super().literal_schema(schema), _any_case(*map(str, schema["expected"])), _VARIABLE)

    def date_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": ["string", "integer"]}

    datetime_schema = date_schema

    def tuple_schema(self, schema: Any) -> JsonSchemaValue:
        listed = super().tuple_schema(schema)
        return _or(listed, listed["items"])

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        section = super().model_schema(schema)
        # A key that is left blank takes its default, and any but the name may come from the shared defaults.
        required = section.pop("required", []) if schema["cls"] is Monitor else section.get("required", [])
        for key, value in section["properties"].items():
            if key not in required:
                words = {name: value.pop(name) for name in ("description", "default") if name in value}
                section["properties"][key] = words | _or(value, {"type": "null"})
        short = _SHORT_SECTIONS.get(schema["cls"].__name__)
        return _or(section, short) if short else section

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> JsonSchemaValue:
    """It checks keys and kinds of value. Rules that span keys are left to `driftline check`."""
    schema = Monitor.model_json_schema(schema_generator=_Widened)
    keys = schema["properties"]
    keys["window"]["anyOf"].insert(0, {"enum": [*WINDOWS, "7 days"]})
    keys["fiscal_year_start"]["anyOf"].append(_any_case(*MONTHS, then=".*"))
    for direction in ("above", "below"):
        schema["$defs"]["Policy"]["properties"][direction] = {
            "description": f"The warning level, with `direction: {direction}`.",
            **_or({"type": ["number", "boolean", "null"]}, _NUMBER_AS_TEXT, _VARIABLE),
        }
    return {"$schema": _Widened.schema_dialect, **schema, "title": "Driftline monitor"}
