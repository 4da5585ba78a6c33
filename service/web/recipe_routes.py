"""Recipes: their versions, a draft's preview, saving and rolling back."""

from typing import Annotated

from fastapi import Depends, HTTPException, Query, Response
from pydantic import Field

from engines.card import ClassCard
from inspection.recipes import Recipe, Thresholds
from inspection.records import Record
from service.config import DATABASE
from service.line.changeover import OutdatedError
from service.replay import Replay, ReplayScope
from service.replay_process import Job, replay_apart
from service.station import Station
from service.store import recipe_versions
from service.store.recipe_versions import RecipeVersion, Source
from service.store.signatures import Author, Remark
from service.store.tables import microseconds
from service.web.access import TheStation
from service.web.json_bodies import changing, json_router
from service.web.limits import at_most
from service.web.panel_routes import ThePanel
from service.web.refusals import refusals, refusing

MOST_VERSIONS = 200

router = json_router()
_Version = Annotated[int, Field(ge=1, lt=1 << 31)]


class Listed(RecipeVersion):
    on_line: bool = Field(description="Whether the line runs it now.")
    numbers: tuple[int, ...] = Field(description="By which a PLC chooses it.")


class Recipes(Record):
    items: tuple[Listed, ...] = Field(description="The version in force of each.")
    thresholds: Thresholds = Field(description="The model's own.")
    classes: tuple[ClassCard, ...]


class Versions(Record):
    items: tuple[RecipeVersion, ...] = Field(description=f"The last {MOST_VERSIONS}, newest first.")


class Named(Record):
    name: str = Field(max_length=100)


class Numbered(Named):
    version: _Version


class _Signed(Record):
    replaces: _Version = Field(description="The version in force. If it is not, the answer is 409.")
    author: Author
    note: Remark = ""


class Edit(_Signed):
    recipe: Recipe


class Rollback(Numbered, _Signed):
    pass


class _Toml(Response):
    media_type = "application/toml"


@router.get("/recipes")
def list_recipes(station: TheStation) -> Recipes:
    changeover, card = station.changeover, station.inspector.model.card
    with station.database.reading() as connection:
        versions = [recipe_versions.in_force(connection, name) for name in station.recipes]
    running = changeover.current.recipe.name if station.config.camera else None
    items = (
        Listed(**dict(v), on_line=v.recipe.name == running, numbers=changeover.numbers(v.recipe))
        for v in versions
        if v
    )
    return Recipes(items=tuple(items), thresholds=card.thresholds, classes=card.classes)


@router.get("/recipes/versions", responses=refusals(404))
def list_versions(station: TheStation, given: Annotated[Named, Query()]) -> Versions:
    with station.database.reading() as connection:
        if items := recipe_versions.history(connection, given.name, MOST_VERSIONS):
            return Versions(items=tuple(items))
    raise HTTPException(404, f"there is no recipe {given.name!r}")


@router.get("/recipes/file", response_class=_Toml, responses=refusals(404))
def get_file(station: TheStation, given: Annotated[Numbered, Query()]) -> _Toml:
    """One version as a recipe file."""
    return _Toml(_numbered(station, given).as_toml())


@router.get("/panels/{id}/recipe", responses=refusals(404))
def get_recipe_of_panel(station: TheStation, panel: ThePanel) -> RecipeVersion:
    """The version that judged a panel."""
    used = panel.provenance.recipe, panel.provenance.recipe_sha256
    with station.database.reading() as connection:
        if version := recipe_versions.hashed(connection, *used, microseconds(panel.started_at)):
            return version
    raise HTTPException(404, f"the recipe of panel {panel.id} was not kept")


@router.post(
    "/recipes/replay",
    dependencies=[*changing, Depends(at_most(2, "replays"))],
    responses=refusals(400, 413, 429, 503),
)
async def preview(
    station: TheStation, draft: Recipe, scope: Annotated[ReplayScope, Query()]
) -> Replay:
    """Judge stored panels by a draft of the recipe with its name. Nothing is changed."""
    database, card = station.config.data_dir / DATABASE, station.inspector.model.card
    with refusing():
        station.changeover.check(draft)
        job = Job(database=database, card=card, name=draft.name, draft=draft, scope=scope)
        return await replay_apart(job)


@router.post("/recipes/versions", dependencies=changing, responses=refusals(400, 409, 413, 503))
def save(station: TheStation, edit: Edit) -> RecipeVersion:
    """Put a new version in force, from the next panel on."""
    return _save(station, edit.recipe, "edit", edit)


@router.post(
    "/recipes/rollback", dependencies=changing, responses=refusals(400, 404, 409, 413, 503)
)
def roll_back(station: TheStation, given: Rollback) -> RecipeVersion:
    """Put an earlier version's values in force again, as a new version."""
    return _save(station, _numbered(station, given).recipe, "rollback", given)


def _numbered(station: Station, given: Numbered) -> RecipeVersion:
    with station.database.reading() as connection:
        if version := recipe_versions.numbered(connection, given.name, given.version):
            return version
    raise HTTPException(404, f"there is no version {given.version} of {given.name!r}")


def _save(station: Station, recipe: Recipe, source: Source, signed: _Signed) -> RecipeVersion:
    with refusing():
        try:
            return station.changeover.save(
                recipe, signed.replaces, source, signed.author, signed.note
            )
        except OutdatedError as error:
            raise HTTPException(409, str(error)) from error
