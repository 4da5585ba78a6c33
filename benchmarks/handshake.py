"""Parts through the simulated PLC, with random faults and restarts. An ERROR is scanned again."""

import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import typer

from benchmarks.command import target
from benchmarks.rig import Rig, is_bad
from inspection.results import Verdict
from service.plc.registers import Answer

FAULTS = {
    "kill -9": 5,
    "restart": 3,
    "camera killed": 8,
    "reload": 15,
    "cable pulled": 20,
    "noise": 20,
    "wrong recipe": 20,
    "result not taken": 20,
    "trigger too early": 20,
}
"""How many in 1000 parts."""
_MOST_ATTEMPTS = 5


def run_parts(rig: Rig, faults: list[str | None], seed: int) -> dict[str, Verdict | None]:
    """One part for each of `faults`. Gives each part's last verdict."""
    rng, verdicts = random.Random(seed), {}
    with ThreadPoolExecutor(1) as saboteur:
        for number, fault in enumerate(faults):
            part_id = f"P{seed}-{number}"
            blow = saboteur.submit(_strike, rig, fault, random.Random(rng.random()))
            answer = _first_attempt(rig, part_id, fault, blow)
            for _ in range(_MOST_ATTEMPTS):
                if answer is None or answer.verdict == Verdict.ERROR:
                    answer = rig.result(rig.trigger(part_id))
            verdicts[part_id] = answer.verdict if answer else None
    return verdicts


def _first_attempt(rig: Rig, part_id: str, fault: str | None, blow: Future[None]) -> Answer | None:
    if fault == "trigger too early":
        rig.trigger(f"{part_id}-ahead")
    recipe = 7 if fault == "wrong recipe" else 1
    request = rig.trigger(part_id, recipe, fault != "trigger too early", fault)
    if fault == "cable pulled":
        rig.plc.close()
    answer = rig.result(request, acknowledge=fault != "result not taken")
    blow.result()
    return answer


def _strike(rig: Rig, fault: str | None, rng: random.Random) -> None:
    if fault:
        time.sleep(rng.uniform(0, 0.08))
        rig.strike(fault, rng)


def main(parts: int = 1000, seed: int = 1) -> None:
    """Exits with 1 if a target is missed."""
    faults: list[str | None] = [
        fault for fault, share in FAULTS.items() for _ in range(-(-share * parts // 1000))
    ]
    faults += [None] * (parts - len(faults))
    random.Random(seed).shuffle(faults)
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        started_s = time.monotonic()
        verdicts = run_parts(rig, faults, seed)
        seconds, wrongs = time.monotonic() - started_s, rig.wrongs()
    print(f"{len(faults)} parts in {seconds:.0f} s; faults: {dict(Counter(filter(None, faults)))}")
    print("results:", dict(Counter(f"{a.verdict} {a.error.name}" for _, a in rig.heard)))
    print(f"{sum(map(is_bad, verdicts))} parts were bad", *wrongs, sep="\n")
    lost = sum(verdict in (None, Verdict.ERROR) for verdict in verdicts.values())
    met = [
        target("wrong, misplaced or unstored results", str(len(wrongs)), "none", not wrongs),
        target("parts with no verdict after rescans", str(lost), "none", not lost),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    typer.run(main)
