"""The base of every record that is stored, or read from a user's file."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Record(BaseModel):
    """Frozen and validated. An unknown key is an error, so a misspelt limit cannot go unnoticed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the cause."""


def explain(error: ValidationError) -> str:
    """One line that names each wrong key and what is wrong with it."""
    parts = []
    for problem in error.errors()[:10]:
        key = ".".join(str(step) for step in problem["loc"])
        message = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"]
        message = message.removeprefix("Value error, ")
        parts.append(f"{key}: {message}" if key else message)
    return "; ".join(parts)
