"""A station's configuration. With no file, it is the simulated line."""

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
from service.recipes import load_recipe, recipe_book
from service.toml_files import load_toml

DATABASE = "panels.sqlite"
UPLOAD_PREFIX = "upload-in-progress-"
_USUAL_RING_ROWS = 24_576

Camera = Annotated[SimulatedLine | GenICamCamera, Field(discriminator="kind")]


class Config(Record):
    host: str = "127.0.0.1"
    port: int = Field(8470, ge=0, le=65535)
    data_dir: LocalPath = Field(Path("aoi-data"), validate_default=True)
    model: LocalPath | None = None
    """None is the bundled model."""
    backend: str = "auto"
    dense: bool = False
    recipe: str = "lgp-17"
    """The line's recipe: a name, or a TOML file."""
    recipe_dir: LocalPath | None = None
    budget_s: float = Field(12, gt=0, le=3600)
    ring_rows: int | None = Field(None, ge=8192, le=1 << 20)
    max_upload_mb: int = Field(2048, gt=0)
    camera: Camera | None = None
    """None gives a station that inspects only uploads."""

    @field_validator("camera", mode="before")
    @classmethod
    def _simulated_unless_told(cls, camera: object) -> object:
        return {"kind": "simulated"} | camera if isinstance(camera, dict) else camera

    @model_validator(mode="after")
    def _recipe_file_beside_the_file(self, info: ValidationInfo) -> Self:
        if self.recipe.lower().endswith(".toml"):
            object.__setattr__(self, "recipe", str(beside_the_file(Path(self.recipe), info)))
        return self

    @property
    def ring_height(self) -> int:
        """A camera can deliver a whole frame while the last is still being inspected."""
        rows = self.camera.rows * 3 // 2 if isinstance(self.camera, GenICamCamera) else 0
        return self.ring_rows or max(rows, _USUAL_RING_ROWS)

    def recipes(self) -> tuple[Recipe, dict[str, Recipe]]:
        """The line's recipe, and all that an upload may name."""
        book = recipe_book(self.recipe_dir)
        line = book.get(self.recipe) or load_recipe(self.recipe)
        if book.setdefault(line.name, line) != line:
            raise InputError(f"{self.recipe}: another recipe is already named {line.name!r}")
        return line, book

    def check_line(self, recipe: Recipe, model: Model) -> None:
        """Refuse a line whose recipe and model do not belong together."""
        if self.camera:
            model.check_recipe(recipe)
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
