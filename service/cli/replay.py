"""`aoi replay`"""

from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError

from inspection.records import InputError, explain
from service.cli.running import DataDirOption
from service.cli.terminal import ConfigOption, JsonOption, printable

if TYPE_CHECKING:
    from service.replay import Replay

_Time = Annotated[str | None, typer.Option(metavar="TIME", help="ISO 8601; UTC with no zone.")]


def replay(
    recipe: Annotated[
        str, typer.Argument(metavar="NAME|FILE", help="The draft, as its file has it.")
    ],
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
    over: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Whose panels to judge.", show_default="the draft's"),
    ] = None,
    last: Annotated[int, typer.Option(metavar="N", help="How many of the newest.")] = 50_000,
    since: _Time = None,
    until: _Time = None,
    lot: Annotated[str | None, typer.Option(help="Only this lot.")] = None,
    origin: Annotated[str, typer.Option(metavar="line|upload", help="Which panels.")] = "line",
    listed: Annotated[int, typer.Option(metavar="N", help="Flips to list of each change.")] = 20,
    as_json: JsonOption = False,
) -> None:
    """List the stored panels that a draft recipe would judge otherwise. Exits with 1 if any."""
    from engines.model import load_model
    from service.config import DATABASE, load_config
    from service.recipes import load_recipe, recipe_book
    from service.replay import ReplayScope
    from service.replay import replay as run
    from service.store.database import reading_only

    settings = load_config(config)
    draft = recipe_book(settings.recipe_dir).get(recipe) or load_recipe(recipe)
    given = {"last": last, "since": since, "until": until, "lot": lot, "origin": origin}
    try:
        scope = ReplayScope.model_validate(given | {"listed": listed})
    except ValidationError as error:
        raise InputError(explain(error)) from error
    with reading_only((data_dir or settings.data_dir) / DATABASE) as engine:
        report = run(engine, load_model(settings.model), over or draft.name, draft, scope)
    if not (report.panels or report.left_out):
        raise InputError(
            f"no such panel was judged by a recipe named {over or draft.name!r}; "
            "name the recipe whose panels you mean with --over"
        )
    if as_json:
        print(report.model_dump_json())
    else:
        _print(report)
    raise typer.Exit(bool(report.changes))


def _print(report: "Replay") -> None:
    from service.replay import MEANINGS

    flipped = sum(change.panels for change in report.changes)
    print(f"{flipped} of {report.panels} panels would get another verdict.")
    for change in report.changes:
        print(
            f"\n{change.panels} go from {change.before} to {change.after}; reviewers confirmed "
            f"{change.reviewed_bad} of them bad and {change.reviewed_good} good."
        )
        for flip in change.flips:
            cells = flip.id, flip.part_id, flip.reviewed, flip.ground and flip.ground.message
            print(printable("  ".join(("", *(str(cell or "-") for cell in cells)))))
    for unknown, count in report.unknowns.items():
        print(f"Not certain for {count} panels: {MEANINGS[unknown]}.")
    for cause, count in report.left_out.items():
        print(f"Left out {count} panels: {MEANINGS[cause]}.")
