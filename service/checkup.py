"""Checks what a station needs, part by part. Nothing is contacted but the configured camera."""

import ctypes
import logging
import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from camera.feed import Feed
from camera.genicam.source import OPENING_S
from engines.backends.protocol import BackendError
from engines.model import load_model
from engines.pipeline import Inspector
from inspection.recipes import Recipe
from inspection.records import InputError
from service.config import DATABASE, Config, load_config
from service.plc.settings import PlcSettings
from service.proof.prover import Prover
from service.recipes import built_in_names
from service.store.database import EarlierFormatError, reading_only
from service.store.recipe_versions import RecipeVersion, standing

_FULL_GB, _LOW_GB = 1, 10
_TIME_ERROR = 5
"""What the kernel's adjtimex gives for a clock that nothing keeps right."""
_CLOCK_SLACK_S = 60


class State(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"


class Check(NamedTuple):
    name: str
    state: State
    finding: str
    remedy: str = ""


class DoubtError(Exception):
    """A station would run, but someone should know. The arguments are a finding and a remedy."""


def check_station(path: Path | None) -> Iterator[Check]:
    """A check whose subject needs a part that has failed fails with the same finding."""
    try:
        config = load_config(path)
        recipes, book = config.recipes()
    except InputError as error:
        yield Check(
            "configuration", State.FAIL, str(error), "correct the file; see docs/cameras.md"
        )
        return
    where = path or "the simulated line"
    yield Check("configuration", State.OK, f"{where}, recipe {recipes[0].name}")
    saved = cache(lambda: _saved_versions(config, book))
    model, loaded = cache(lambda: load_model(config.model)), ExitStack()
    inspector = cache(lambda: loaded.enter_context(Inspector(model(), config.backend)))

    def in_force(file: Recipe) -> Recipe:
        return saved()[file.name].recipe if file.name in saved() else file

    def check_recipes() -> str:
        said = (f"{name}: version {v.version}, saved by {v.author}" for name, v in saved().items())
        return "; ".join(said) or "each runs as its file has it"

    def check_model() -> str:
        for each in recipes.values():
            config.check_line(each, model())  # A start checks both.
            config.check_line(in_force(each), model())
        card = model().card
        if card.trained_on.simulated_only and config.camera and not config.camera.simulated:
            raise DoubtError(
                f"{card.name} has seen only simulated plates",
                "train on labelled scans from this camera with `aoi train`",
            )
        return f"{card.name} ({model().sha256[:12]})"

    def check_backend() -> str:
        return f"{inspector().backend.name} gave the model's known answer"

    def check_proof() -> str:
        if notices := Prover(config, inspector()).notices:
            raise DoubtError("; ".join(each.message for each in notices), "see docs/runbook.md")
        return "no alarm and no failed golden plate is on record"

    def check_camera() -> str:
        source = config.source(in_force(recipes[0]))
        if source is None:
            raise DoubtError("there is none, so only uploads are inspected", "add a [camera] table")
        if problem := _first_problem(Feed(source, config.ring_height, config.budget_s)):
            raise InputError(problem)
        return f"{source.columns} columns, started{' (simulated)' * source.simulated}"

    yield _check("recipes", check_recipes, "run this as the station's user, or restore a backup")
    yield _check(
        "model", check_model, "name an intact model folder, and the same model in the recipe"
    )
    with loaded:
        yield _check("back end", check_backend, 'mend the model first; then try backend = "auto"')
        yield _check("proof", check_proof, "mend the back end first; then restore the named file")
    yield _check(
        "camera",
        check_camera,
        "stop any station or viewer that holds it, then compare [camera] with what "
        "`aoi cameras --cti FILE --features` lists",
    )
    yield _check(
        "disk", lambda: _disk(config), "free space, or set data_dir to a folder this user can write"
    )
    if plc := config.plc:
        yield _check(
            "PLC link",
            lambda: _can_listen(plc),
            "stop the station first; plc.host must be an address of this machine",
        )
    yield _check("clock", lambda: _clock(config), "set the system's date and time")


def _check(name: str, look: Callable[[], str], remedy: str) -> Check:
    try:
        return Check(name, State.OK, look())
    except DoubtError as doubt:
        return Check(name, State.WARN, *doubt.args)
    except (InputError, BackendError, OSError) as error:
        return Check(name, State.FAIL, str(error), remedy)


def _saved_versions(config: Config, files: dict[str, Recipe]) -> dict[str, RecipeVersion]:
    """Those that a start would run in place of their files."""
    if (database := config.data_dir / DATABASE).is_file():
        with suppress(EarlierFormatError), reading_only(database) as engine, engine.connect() as db:
            kept = standing(db, files, built_in_names())
            return {name: version for name, version in kept.items() if version.source != "file"}
    return {}


def _first_problem(feed: Feed) -> str | None:
    log = logging.getLogger(Feed.__module__)
    log.disabled = True  # It would say what the check is about to.
    feed.start()
    try:
        return feed.first_report(OPENING_S)
    finally:
        feed.stop()
        log.disabled = False


def _disk(config: Config) -> str:
    wanted = config.data_dir.absolute()
    folder = next(path for path in (wanted, *wanted.parents) if path.exists())
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"\0")
    except OSError as error:
        raise InputError(f"{folder} cannot be written to: {error.strerror}") from error
    free_gb = shutil.disk_usage(folder).free / 1e9
    finding = f"{free_gb:.1f} GB free for {wanted}"
    if free_gb < _FULL_GB:
        raise InputError(f"only {finding}")
    if free_gb < _LOW_GB:
        raise DoubtError(f"only {finding}", "free space; a verdict that cannot be stored is not OK")
    return finding


def _can_listen(plc: PlcSettings) -> str:
    family = socket.AF_INET6 if plc.host.version == 6 else socket.AF_INET
    socket.create_server((str(plc.host), plc.port), family=family).close()
    return f"{plc.host}, port {plc.port}, for {', '.join(map(str, plc.peers))}"


def _clock(config: Config) -> str:
    now, database = time.strftime("%Y-%m-%d %H:%M:%S %Z"), config.data_dir / DATABASE
    if database.is_file() and database.stat().st_mtime > time.time() + _CLOCK_SLACK_S:
        raise InputError(f"it is {now}, which is before {database} was last written")
    # A zeroed `struct timex` only asks; it changes nothing.
    adjtimex = getattr(ctypes.CDLL(None), "adjtimex", None)
    if adjtimex is None or adjtimex(ctypes.create_string_buffer(512)) in (-1, _TIME_ERROR):
        raise DoubtError(
            f"it is {now}, but no time service is known to keep it right",
            "point chrony or systemd-timesyncd at the factory's time server",
        )
    return f"{now}, synchronised"
