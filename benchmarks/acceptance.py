"""Every long run, one after another. Exits with 1 if any misses a target."""

import subprocess
import sys

RUNS = (
    *("accuracy", "appearance", "speed", "live", "camera", "installation"),
    *("handshake", "durability", "filthy", "connections", "systemd", "records"),
    *("console", "defocus", "interfaces", "bad_input", "soak", "real_input"),
)


def main() -> None:
    missed = []
    for name in RUNS:
        print(f"\n== python -m benchmarks.{name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            missed.append(name)
    sys.exit(f"Missed or not run: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
