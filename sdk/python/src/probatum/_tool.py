"""Makes a tool of a function."""

import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Generic, ParamSpec, TypeVar, get_args

from pydantic import ConfigDict, Field, create_model
from pydantic.json_schema import GenerateJsonSchema

from .options import EffectKind, ToolDeclaration
from .types import ToolRequest

P = ParamSpec("P")
R = TypeVar("R")


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _is_request(hint: object) -> bool:
    """Also where it is optional or annotated, or else the model could make one up."""
    return hint is ToolRequest or any(map(_is_request, get_args(hint)))


class Tool(Generic[P, R]):
    """What `tool` returns. Calling it calls the function."""

    name: str

    def __init__(self, function: Callable[P, R], declared: ToolDeclaration) -> None:
        self.name = name = declared["name"]
        self._function = function
        self._wants_request: list[str] = []
        fields: dict[str, Any] = {}
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"the tool {name} must return its result, and not yield it")
        for index, parameter in enumerate(inspect.signature(function, eval_str=True).parameters.values()):
            hint = parameter.annotation
            is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if not is_named or hint is parameter.empty:
                raise TypeError(f"the tool {name} cannot have `{parameter}`: an argument needs a name and a type hint")
            if _is_request(hint):
                self._wants_request.append(parameter.name)
                continue
            default = ... if parameter.default is parameter.empty else parameter.default
            # Under its own name, an argument such as `copy` or `_id` would clash with pydantic's.
            fields[f"field_{index}"] = (Annotated[hint, Field(alias=parameter.name)], default)
        self._arguments = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
        parameters = self._arguments.model_json_schema(schema_generator=_Untitled)
        parameters.pop("title", None)
        self._declared: ToolDeclaration = {**declared, "parameters": parameters}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def _answer(self, request: ToolRequest) -> object:
        parsed = self._arguments.model_validate(request.arguments)
        arguments = {str(field.alias): getattr(parsed, key) for key, field in self._arguments.model_fields.items()}
        function: Callable[..., object] = self._function
        return function(**arguments, **dict.fromkeys(self._wants_request, request))


def tool(
    *,
    effects: Sequence[EffectKind],
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
) -> Callable[[Callable[P, R]], Tool[P, R]]:
    """Makes a tool of a plain or an async function, with its schema from the type hints.

    The function runs in this process, outside the sandbox. Policy judges `effects`, and nothing holds the function
    to them. `timeout` is in seconds, 60 by default. A parameter of the type `ToolRequest` gets the call's details.
    """

    def decorate(function: Callable[P, R]) -> Tool[P, R]:
        if not name and not hasattr(function, "__name__"):
            raise TypeError(f"{function!r} has no name; give the tool one with name=")
        declared: ToolDeclaration = {
            "name": name or function.__name__,
            "description": description or inspect.getdoc(function) or "",
            "parameters": {},
            "effects": list(effects),
            "timeout": timeout,
        }
        return Tool(function, declared)

    return decorate
