"""What an inspection gives. Boxes are in pixels of the whole image."""

from enum import StrEnum

from pydantic import Field

from inspection.geometry import Box
from inspection.grounds import Ground
from inspection.records import Record


class Verdict(StrEnum):
    OK = "OK"
    NG = "NG"
    REVIEW = "REVIEW"
    ERROR = "ERROR"


class Defect(Record):
    """One physical defect, however many tiles saw it."""

    kind: str
    score: float
    box_xyxy: Box
    length_px: float
    width_px: float
    length_mm: float
    width_mm: float
    outlined: bool = Field(description="True if measured from its pixels, false if from its box.")


class Anomaly(Record):
    """Something that looks wrong but has no class."""

    kind: str
    box_xyxy: Box
    detail: str


class Coverage(Record):
    """The proof that a panel was inspected."""

    rows: int = Field(0, description="Rows of the region whose every tile was looked at.")
    tiles: int = Field(0, description="Tiles that the screen or the detector looked at.")
    tiles_to_detector: int = 0
    rows_expected: int = 0
    tiles_expected: int = 0
    tiles_overflowed: int = Field(0, description="Tiles with more candidates than can be listed.")
    region_xyxy: Box | None = Field(None, description="The part of the frame that was tiled.")
    healthy: bool = Field(False, description="Whether the image passed the appearance stage.")

    @property
    def complete(self) -> bool:
        return (
            0 < self.rows == self.rows_expected
            and 0 < self.tiles == self.tiles_expected
            and not self.tiles_overflowed
            and self.healthy
        )


class Fault(Record):
    """Why a panel could not be fully inspected."""

    code: str = Field(description="A short, fixed name that counters use.")
    message: str


class FaultCode(StrEnum):
    """The base of each part's own list of codes."""

    def fault(self, message: str) -> Fault:
        return Fault(code=self.value, message=message)


class Provenance(Record):
    """What judged a panel."""

    model: str
    model_sha256: str
    recipe: str
    recipe_sha256: str
    backend: str
    dense: bool = Field(description="Whether every tile went to the detector.")
    simulated_camera: bool
    simulated_model: bool = Field(description="Whether the model has seen only simulated plates.")


class Result(Record):
    verdict: Verdict
    reasons: tuple[str, ...]
    seconds: float
    defects: tuple[Defect, ...] = ()
    anomalies: tuple[Anomaly, ...] = ()
    faults: tuple[Fault, ...] = ()
    grounds: tuple[Ground, ...] = Field((), description="The reasons that are not faults, as data.")
    candidates: tuple[Defect, ...] = Field(
        (), description="Too weak to be listed, and measured by their boxes. Only replays use them."
    )
    candidates_from: float | None = Field(None, description="None from this score on is missing.")
    coverage: Coverage = Coverage()
    provenance: Provenance

    @property
    def inspected(self) -> bool:
        """If not, no recipe and no reviewer can make it OK."""
        return self.coverage.complete and not self.faults
