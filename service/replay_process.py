"""Runs a replay in a process of its own, so that it takes neither the line's GIL nor its cores."""

import os
import sys
from pathlib import Path

import anyio

from engines.card import ModelCard
from engines.model import Model
from inspection.recipes import Recipe
from inspection.records import Record
from service.replay import Replay, ReplayScope, replay
from service.store.database import reading_only


class Job(Record):
    database: Path
    card: ModelCard
    """The one that the station runs, whatever has happened to its folder since."""
    name: str
    draft: Recipe
    scope: ReplayScope


async def replay_apart(job: Job) -> Replay:
    """Cancelling it ends the process. Raises ChildProcessError."""
    command = [sys.executable, "-P", "-m", __name__]
    done = await anyio.run_process(command, input=job.model_dump_json().encode(), check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ChildProcessError(f"the replay failed: {cause or done.returncode}")
    return await anyio.to_thread.run_sync(Replay.model_validate_json, done.stdout)


def _main() -> None:
    os.nice(10)  # Enough to yield to the line, but not to starve while it is busy.
    job = Job.model_validate_json(sys.stdin.buffer.read())
    with reading_only(job.database) as engine:
        report = replay(engine, Model(Path(), job.card), job.name, job.draft, job.scope)
    sys.stdout.buffer.write(report.model_dump_json().encode())


if __name__ == "__main__":
    _main()
