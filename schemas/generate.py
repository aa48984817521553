"""Write the JSON Schemas of our own formats: python schemas/generate.py"""

import json
from pathlib import Path

from optimizer.core.limits import MAX_QUERIES, MAX_QUERY_CHARS
from optimizer.core.result import Result
from optimizer.core.spec import RunSpec

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def queries():
    text = {"type": "string", "minLength": 1, "maxLength": MAX_QUERY_CHARS}
    names = {"type": ["array", "null"], "items": {"type": "string"}}
    fields = {
        "query": (text, "What a user would type."),
        "prompt": (text, "Another name for query."),
        "should_trigger": ({"type": "boolean"}, "Whether the skill should load."),
        "skill": ({"type": "string"}, "The skill that should_trigger speaks of."),
        "expected_skills": (names, "All of these should load. With both lists empty, none should."),
        "expected_any": (names, "At least one of these should load."),
        "forbidden_skills": (names, "None of these should load."),
        "split": ({"enum": ["train", "validation", "test", None]}, "Left out, it is assigned."),
        "labelled_by": ({"type": "string"}, "Drafts say model, and are reported so."),
        "situation": ({"type": "string"}, "The kind of request that the query stands for."),
    }
    labels = ("should_trigger", "expected_skills", "expected_any", "forbidden_skills")
    needs = (("query", "prompt"), labels)
    return {
        "title": "Labelled queries",
        "type": "array",
        "minItems": 1,
        "maxItems": MAX_QUERIES,
        "items": {
            "type": "object",
            "properties": {key: kind | {"description": why} for key, (kind, why) in fields.items()},
            "allOf": [{"anyOf": [{"required": [key]} for key in keys]} for keys in needs],
        },
    }


def run_config():
    schema = RunSpec.model_json_schema()
    del schema["required"]  # PATH may come from the command line
    properties = schema["properties"]
    properties |= {switch: {"type": "boolean", "default": False} for switch in ("json", "yes")}
    properties["queries"] = {"anyOf": [properties["queries"], {"type": "string"}]}
    properties["prices"] = {"anyOf": [properties["prices"], {"type": "array"}]}
    return schema | {"title": "Run config", "description": "The keys of a --config file."}


def result():
    return Result.model_json_schema(mode="serialization") | {"title": "result.json"}


def files():
    schemas = {"queries": queries(), "run-config": run_config(), "result": result()}
    return {
        Path(__file__).with_name(f"{name}.schema.json"): json.dumps(DIALECT | schema, indent=2)
        + "\n"
        for name, schema in schemas.items()
    }


if __name__ == "__main__":
    for file, text in files().items():
        file.write_text(text, encoding="utf-8", newline="\n")
