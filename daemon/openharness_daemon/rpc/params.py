"""The bases of every method's models, and the types that several methods share."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from openharness_agents import find_agent
from openharness_client.wire.paths import as_on_disk
from openharness_daemon.errors import InvalidParams
from openharness_daemon.rpc.paths import RootPath

LARGEST_COUNT = 2**31 - 1
MOST_ERRORS_SHOWN = 5


class Params(BaseModel):
    """snake_case here, camelCase on the socket. A field's docstring is its description."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        strict=True,
        defer_build=True,
        use_attribute_docstrings=True,
    )

    @classmethod
    def from_request(cls, given: dict[str, Any]) -> Self:
        """Validate a request's parameters. A null stands for one that was left out."""
        allowed = [field.alias or to_camel(name) for name, field in cls.model_fields.items()]
        for name in given:
            if name not in allowed:
                choices = ", ".join(allowed) or "none"
                raise InvalidParams(f"unknown parameter {name[:80]!r}; allowed: {choices}")
        try:
            return cls.model_validate({k: v for k, v in given.items() if v is not None})
        except ValidationError as error:
            raise InvalidParams(_describe(error)) from None


class Result(BaseModel):
    """snake_case here, camelCase on the socket."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,
        use_attribute_docstrings=True,
    )


def _describe(error: ValidationError) -> str:
    problems = []
    for problem in error.errors(include_url=False, include_input=False)[:MOST_ERRORS_SHOWN]:
        location = ".".join(str(step)[:80] for step in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{location}: {message}" if location else message)
    return "; ".join(problems)


AbsolutePath = Annotated[RootPath, AfterValidator(as_on_disk)]
AgentName = Annotated[str, AfterValidator(lambda name: find_agent(name).name)]
Count = Annotated[int, Field(ge=0, le=LARGEST_COUNT)]
