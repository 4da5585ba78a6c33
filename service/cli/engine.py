"""`aoi engine`"""

from pathlib import Path
from typing import Annotated

import typer

from inspection.records import InputError
from service.cli.terminal import ModelOption, printable

app = typer.Typer(help="Work with TensorRT engines.", no_args_is_help=True)


@app.command()
def build(
    backend: Annotated[str, typer.Option(metavar="B", help="tensorrt or tensorrt-rtx.")],
    out: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="The engine's file.")],
    model: ModelOption = None,
) -> None:
    """Build the detector's FP16 engine. On a GPU, a station's first start then finds it cached."""
    from engines.cache import write_whole
    from engines.gpu.setups import build_engine
    from engines.model import load_model

    if not out.parent.is_dir():
        raise InputError(f"--out {out}: there is no folder {out.parent}")
    plan = build_engine(backend, load_model(model))
    write_whole(out, plan)
    typer.echo(printable(f"Wrote {out} ({len(plan) / 1e6:.1f} MB)"), err=True)
