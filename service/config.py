"""A station's configuration. With no file, it is the simulated line."""

import re
import socket
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from camera.genicam.settings import GenICamCamera
from camera.genicam.source import source_for
from camera.local_path import LocalPath, beside_the_file
from camera.simulator.line import SimulatedLine
from camera.writer import Source
from engines.model import Model
from inspection.recipes import Recipe
from inspection.records import InputError, Record
from service.mqtt import MqttSettings
from service.plc.settings import PlcSettings
from service.proof.settings import ProofSettings
from service.recipes import load_recipe, recipe_book
from service.shifts import Shifts
from service.store.evidence import EvidenceSettings
from service.toml_files import load_toml

DATABASE = "panels.sqlite"
UPLOAD_PREFIX = "upload-in-progress-"
_USUAL_RING_ROWS = 24_576

Camera = Annotated[SimulatedLine | GenICamCamera, Field(discriminator="kind")]
RecipeNumber = Annotated[int, Field(ge=1, le=65535)]


def _host_name() -> str:
    return re.sub(r"[^\w.-]", "-", socket.gethostname())[:64] or "station"


class Config(Record):
    name: str = Field(default_factory=_host_name, min_length=1, max_length=64)
    """In topics and metrics, so that one broker and one dashboard serve many stations."""
    host: str = "127.0.0.1"
    port: int = Field(8470, ge=0, le=65535)
    allowed_hosts: tuple[str, ...] = ()
    """If any are given, the only names besides loopback that the web server answers to."""
    data_dir: LocalPath = Field(Path("aoi-data"), validate_default=True)
    model: LocalPath | None = None
    """None is the bundled model."""
    backend: str = "auto"
    dense: bool = False
    recipe: str = "lgp-17"
    """The line's recipe: a name, or a TOML file."""
    recipe_dir: LocalPath | None = None
    recipe_numbers: dict[RecipeNumber, str] = Field(default_factory=dict)
    """What a PLC may choose from: names, or TOML files."""
    budget_s: float = Field(12, gt=0, le=3600)
    arrival_s: float = Field(1, gt=0, le=1800)
    """Where the camera finds plates by itself: the longest from an announcement to its plate."""
    ring_rows: int | None = Field(None, ge=8192, le=1 << 20)
    max_upload_mb: int = Field(2048, gt=0)
    camera: Camera | None = None
    """None gives a station that inspects only uploads."""
    plc: PlcSettings | None = None
    mqtt: MqttSettings | None = None
    evidence: EvidenceSettings = EvidenceSettings()
    proof: ProofSettings = ProofSettings()
    shifts: Shifts = Shifts()

    @field_validator("name")
    @classmethod
    def _one_line(cls, name: str) -> str:
        if not name.isprintable():
            raise ValueError("must not hold control characters")
        return name

    @field_validator("camera", mode="before")
    @classmethod
    def _of_a_named_kind(cls, camera: object) -> object:
        if isinstance(camera, dict) and "kind" not in camera:
            raise ValueError('add kind = "simulated" or "genicam"')
        return camera

    @model_validator(mode="after")
    def _recipe_files_beside_the_file(self, info: ValidationInfo) -> Self:
        def placed(recipe: str) -> str:
            is_file = recipe.lower().endswith(".toml")
            return str(beside_the_file(Path(recipe), info)) if is_file else recipe

        numbered = {number: placed(recipe) for number, recipe in self.recipe_numbers.items()}
        object.__setattr__(self, "recipe", placed(self.recipe))
        object.__setattr__(self, "recipe_numbers", numbered)
        return self

    @model_validator(mode="after")
    def _handshake_possible(self) -> Self:
        if self.plc and not self.camera:
            raise ValueError("[plc] needs a [camera]")
        waits = (self.plc or "arrival_s" in self.model_fields_set) and not self.triggers_camera
        if waits and self.arrival_s > self.budget_s / 2:
            raise ValueError("arrival_s must be at most half of budget_s")
        return self

    @property
    def triggers_camera(self) -> bool:
        """Whether the station starts each scan. Otherwise the camera finds plates by itself."""
        if isinstance(self.camera, GenICamCamera):
            return self.camera.framing == "software"
        return bool(self.camera and self.camera.triggered)

    @property
    def ring_height(self) -> int:
        """A camera can deliver a whole frame while the last is still being inspected."""
        rows = self.camera.rows * 3 // 2 if isinstance(self.camera, GenICamCamera) else 0
        return self.ring_rows or max(rows, _USUAL_RING_ROWS)

    def recipes(self) -> tuple[dict[int, Recipe], dict[str, Recipe]]:
        """The line's recipes by number, with `recipe` as 0; and all that an upload may name."""
        book, found = recipe_book(self.recipe_dir), {}
        numbered = {0: self.recipe} | self.recipe_numbers
        for given in dict.fromkeys(numbered.values()):
            found[given] = recipe = book.get(given) or load_recipe(given)
            if book.setdefault(recipe.name, recipe) != recipe:
                raise InputError(f"{given}: another recipe is already named {recipe.name!r}")
        return {number: found[given] for number, given in numbered.items()}, book

    def check_line(self, recipe: Recipe, model: Model) -> None:
        """Refuse a line whose recipe and model do not belong together."""
        if self.camera:
            model.check_recipe(recipe)
            columns, rows, roi = self.camera.columns, self.camera.rows, recipe.roi
            if roi and (roi.box.right > columns or roi.box.bottom > rows):
                raise InputError(
                    f"the ROI of recipe {recipe.name} ends at ({roi.box.right}, {roi.box.bottom}), "
                    f"outside the camera's frame of {columns} columns and {rows} rows"
                )
            if not self.camera.simulated and recipe.model is None:
                raise InputError(
                    f"a real camera needs a recipe that names its model: add model = "
                    f'"{model.sha256[:12]}" to a copy of {recipe.name}'
                )

    def source(self, recipe: Recipe) -> Source | None:
        if isinstance(self.camera, GenICamCamera):
            return source_for(self.camera, recipe)
        return self.camera


def load_config(path: Path | None) -> Config:
    return load_toml(path, Config) if path else Config(camera=SimulatedLine())
