"""Holds each request on standard input, one a line, to the official SDK's types for the format in the argument."""

import json
import sys
import warnings

from pydantic import ConfigDict, TypeAdapter
from pydantic_core import SchemaValidator


def closed(schema):
    """The SDKs' types let unknown keys through, and look into an iterable only when it is read."""
    if isinstance(schema, (list, tuple)):
        return type(schema)(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    kind, name = schema.get("type"), {key: schema[key] for key in ["ref"] if key in schema}
    if kind == "model":
        return {"type": "is-instance", "cls": schema["cls"], **name}
    schema = {key: closed(value) for key, value in schema.items()}
    if kind == "tagged-union":
        return {"type": "union", "choices": list(schema["choices"].values()), **name}
    if kind == "generator":
        schema["type"] = "list"
    if kind == "typed-dict" and schema.get("extra_behavior") != "allow":
        schema["extra_behavior"] = "forbid"
    return schema


def validator_of(params):
    adapter = TypeAdapter(list[params], config=ConfigDict(arbitrary_types_allowed=True))
    validator = SchemaValidator(closed(adapter.core_schema))
    return lambda body: validator.validate_python([body], strict=True)


def validate_gemini(body):
    """Google's SDK has a type for each field of the body, and none for the whole."""
    from google.genai import types

    kinds = {
        "contents": types.Content,
        "systemInstruction": types.Content,
        "tools": types.Tool,
        "generationConfig": types.GenerationConfig,
    }
    for field, value in body.items():
        for part in value if isinstance(value, list) else [value]:
            kinds[field].model_validate_json(json.dumps(part))


match sys.argv[1]:
    case "anthropic":
        from anthropic.types.message_create_params import MessageCreateParamsStreaming

        validate = validator_of(MessageCreateParamsStreaming)
    case "openai-responses":
        from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

        validate = validator_of(ResponseCreateParamsStreaming)
    case "openai-completions":
        from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

        validate = validator_of(CompletionCreateParamsStreaming)
    case _:
        validate = validate_gemini

# Google's types only warn of an unknown value.
warnings.simplefilter("error", UserWarning)
for line in sys.stdin:
    validate(json.loads(line))
    print("valid")
