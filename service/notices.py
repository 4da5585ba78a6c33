"""What a station says about its own state, in a form that a console can put in any language."""

from pydantic import Field

from inspection.records import Record


class Notice(Record):
    code: str = Field(description="A short, fixed name.")
    message: str
    blocks: bool = Field(description="True for a problem, which withholds Ready; else an alarm.")
    values: dict[str, float] = Field(default_factory=dict, description="The message's numbers.")
