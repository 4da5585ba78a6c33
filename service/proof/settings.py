"""The `[proof]` table of a station's configuration."""

from pydantic import Field

from inspection.records import Record


class ProofSettings(Record):
    probes: bool = True
    """False switches off the probes and the audit of the screen. Golden plates still work."""
    learning_plates: int = Field(30, ge=10, le=1000)
    tolerated_loss: float = Field(0.02, ge=0.02, le=1)
    """By what share blur may raise the contrast that a limit-size defect needs to be found."""
    drop_withholds_ready: bool = False
