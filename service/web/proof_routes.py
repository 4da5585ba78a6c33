"""The proof of sensitivity, and golden plates."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException

from camera.feed import SourceDownError
from inspection.records import InputError, Record
from service.proof.golden import Listing, UnknownPlateError
from service.proof.plates import GoldenPlate, Registration
from service.proof.report import ProofReport, report_of
from service.proof.sensitivity import Clearable
from service.web.access import TheStation
from service.web.json_bodies import changing, json_router
from service.web.refusals import refusals, refusing

router = json_router()


class Clearing(Record):
    what: Clearable


@contextmanager
def _known() -> Iterator[None]:
    try:
        yield
    except UnknownPlateError as error:
        raise HTTPException(404, str(error)) from error


@router.get("/proof")
def proof(station: TheStation) -> ProofReport:
    """How well painted defects are found under the line's recipe, and the screen's audit."""
    return report_of(station.prover.sensitivity, station.changeover.current.recipe)


@router.post("/proof/clear", dependencies=changing, responses=refusals(400, 413, 503))
def clear(station: TheStation, clearing: Clearing) -> ProofReport:
    """Trust the screen again, end the alarm, or learn anew what is usual."""
    with refusing():
        station.prover.sensitivity.clear(clearing.what, station.changeover.current.recipe)
    station.prover.changed()
    return proof(station)


@router.get("/golden")
def golden_plates(station: TheStation) -> Listing:
    return station.prover.golden.listing()


@router.post("/golden", status_code=201, dependencies=changing, responses=refusals(400, 413, 503))
def register(station: TheStation, given: Registration) -> GoldenPlate:
    """Make the plate of a stored panel a golden one."""
    with refusing():
        if not (panel := station.database.get(given.panel_id)):
            raise InputError(f"there is no panel {given.panel_id}")
        recipe = station.recipes.get(panel.provenance.recipe)
        if not recipe or recipe.sha256 != panel.provenance.recipe_sha256:
            raise InputError(f"the recipe of panel {panel.id} has changed; scan the plate again")
        thresholds = recipe.thresholds or station.inspector.model.card.thresholds
        plate = GoldenPlate.registered(given, panel, recipe, thresholds)
        station.prover.golden.add(plate)
    return plate


@router.delete(
    "/golden/{name}", status_code=204, dependencies=changing, responses=refusals(404, 503)
)
def remove(station: TheStation, name: str) -> None:
    """Its failed check, if any, no longer withholds Ready."""
    with _known(), refusing():
        station.prover.golden.remove(name)


@router.post(
    "/golden/{name}/check",
    status_code=202,
    dependencies=changing,
    responses=refusals(404, 409, 503),
)
def check(station: TheStation, name: str, scan: bool = False) -> Listing:
    """Take the next plate on the line for this one. With `scan`, trigger the camera too."""
    golden = station.prover.golden
    with _known():
        plate = golden.plate(name)
        if not station.feed:
            raise HTTPException(409, "this station has no camera")
        golden.arm(name)
    if scan:
        first = station.database.get(plate.panel_id)
        first_id = first.part_id if first else None  # By it, the simulator draws the same plate.
        try:
            status, refusal = 409, station.trigger(plate.part_id or first_id)
        except SourceDownError as error:
            status, refusal = 503, str(error)
        if refusal:
            golden.disarm(name)
            raise HTTPException(status, refusal)
    return golden.listing()


@router.delete(
    "/golden/{name}/check", status_code=204, dependencies=changing, responses=refusals(404)
)
def cancel(station: TheStation, name: str) -> None:
    with _known():
        station.prover.golden.disarm(station.prover.golden.plate(name).name)
