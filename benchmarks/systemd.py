"""Runs the shipped unit, sandbox and all, under a real systemd: restarts, a hang and a reload.

It needs root. systemd gets a cgroup, and network, mount and PID namespaces, of its own, so the
machine's own services and users are not touched.
"""

import argparse
import fcntl
import os
import pwd
import shutil
import signal
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from benchmarks.command import AOI, target
from benchmarks.serving import stored_panels

CHECKOUT = Path(__file__).resolve().parents[1]
NAME = "linescan-aoi"
ROOT = Path("/run/station")
"""Stands in for `/`: systemd as a user's manager makes no folders under the real /var."""
CONFIG = ROOT / "etc" / NAME / "station.toml"
LOG = ROOT / "log"
_UNIT = CHECKOUT / "deploy" / "systemd" / f"{NAME}.service"
_WATCHDOG_S = 5
_TARGET_S = 5
_CHANGES = f"""
[Unit]
DefaultDependencies=no
[Service]
WatchdogSec={_WATCHDOG_S}
StandardOutput=append:{LOG}
# The checkout and its Python may lie in a home folder.
ProtectHome=tmpfs
BindReadOnlyPaths="{CHECKOUT}" "{sys.prefix}" "{sys.base_prefix}"
"""


def main() -> None:
    """Exits with 1 if a target is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--restarts", type=int, default=10)
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        with _systemd(arguments.inside):
            sys.exit(not all(list(_checks(arguments.restarts))))
    if os.geteuid() or not shutil.which("systemctl"):
        sys.exit("Not run: this needs root, and systemd's programs.")
    with tempfile.TemporaryDirectory() as folder, _child_cgroup() as cgroup:
        enter = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', cgroup / "cgroup.procs"]
        unshare = "unshare --net --mount --pid --ipc --cgroup --fork --kill-child --mount-proc"
        again = [sys.executable, "-m", "benchmarks.systemd", *sys.argv[1:], "--inside", folder]
        sys.exit(subprocess.run([*enter, *unshare.split(), *again], cwd=CHECKOUT).returncode)


def _checks(restarts: int) -> Iterator[bool]:
    mistakes = (("no configuration", "", "No such file"), ("no camera kind", "[camera]", "kind"))
    for case, text, cause in mistakes:
        if text:
            CONFIG.write_text(text)
        started = _systemctl("start", check=False).returncode == 0
        _systemctl("stop")
        said = "".join(LOG.read_text().splitlines()[-8:])
        refused = not started and cause in said
        yield target(case, "refused" if refused else said, "refused, with the cause", refused)

    CONFIG.write_text('[camera]\nkind = "simulated"\n')
    _systemctl("start")
    with httpx.Client(base_url="http://127.0.0.1:8470", timeout=60, trust_env=False) as web:
        _wait(lambda: stored_panels(web))
        yield _is_confined(stored_panels(web)[0]["verdict"])
        yield from _restarts(web, restarts)
        yield _reload(web)
        yield _hang(web)
    _systemctl("stop")
    yield target("stop", _show("Result"), "success", _show("Result") == "success")


def _is_confined(verdict: str) -> bool:
    """A verdict takes OpenVINO's compiled kernels, the camera's process and the shared ring."""
    process = Path("/proc", _show("MainPID"))
    status = dict(line.split(":\t", 1) for line in (process / "status").read_text().splitlines())
    found = {
        "user": pwd.getpwuid(int(status["Uid"].split()[0])).pw_name,
        "no capabilities": not int(status["CapBnd"], 16),
        "system call filter": status["Seccomp"] == "2",
        "read-only system": bool(os.statvfs(process / "root/usr").f_flag & os.ST_RDONLY),
        "shared ring": "/memfd:ring" in (process / "maps").read_text(),
    }
    met = verdict != "ERROR" and found["user"] == NAME and all(found.values())
    return target("a plate in the sandbox", f"{verdict}, {found}", "judged, and confined", met)


def _restarts(web: httpx.Client, count: int) -> Iterator[bool]:
    times_s = []
    for number in range(count):
        time.sleep(0.3 + 0.4 * (number % 5))  # The first plate takes 1.25 s to pass.
        started_s = time.monotonic()
        _systemctl("restart")
        _wait(lambda: web.get("/readyz").is_success)
        times_s.append(time.monotonic() - started_s)
    measured = f"median {statistics.median(times_s):.2f} s, most {max(times_s):.2f} s, of {count}"
    yield target("restart to ready", measured, f"under {_TARGET_S} s", max(times_s) < _TARGET_S)
    # Each start simulates plates from a new seed, which is in the part's ID.
    parts = {panel["part_id"].rpartition("-")[0] for panel in stored_panels(web)}
    yield target("stopped runs with a record", str(len(parts)), str(count), len(parts) >= count)


def _reload(web: httpx.Client) -> bool:
    before, count = _show("MainPID"), len(stored_panels(web))
    _systemctl("reload")
    _wait(lambda: len(stored_panels(web)) > count + 1)
    same = _show("MainPID") == before
    return target("reload", "same process" if same else "new process", "same process", same)


def _hang(web: httpx.Client) -> bool:
    """Frozen, the station cannot even die of the watchdog's signal until systemd thaws it."""
    before = _show("MainPID")
    os.kill(int(before), signal.SIGSTOP)
    _wait(lambda: (_show("SubState"), _show("MainPID")) != ("running", before))
    struck_s = time.monotonic()
    _wait(lambda: _show("SubState") == "running" and web.get("/readyz").is_success)
    seconds = time.monotonic() - struck_s
    traced = "Fatal Python error: Aborted" in LOG.read_text()
    measured = f"ready {seconds:.2f} s after the watchdog struck, stacks logged: {traced}"
    met = traced and seconds < _TARGET_S
    return target("a hung station", measured, f"under {_TARGET_S} s, True", met)


@contextmanager
def _child_cgroup() -> Iterator[Path]:
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    top = next(path for _, path, kind, *_ in mounts if kind == "cgroup2")
    ours = Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
    (cgroup := Path(top, ours, f"aoi-benchmark-{os.getpid()}")).mkdir()
    try:
        yield cgroup
    finally:
        for folder, _, _ in os.walk(cgroup, topdown=False):
            Path(folder).rmdir()


@contextmanager
def _systemd(folder: Path) -> Iterator[None]:
    """Call only within the namespaces. Whatever is left ends with them."""
    if os.getpid() != 1:
        sys.exit("--inside is for the benchmark's own use")
    _mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    _mount("-t", "cgroup2", "cgroup2", "/sys/fs/cgroup")
    for path in (ROOT, "/run/systemd/system"):
        Path(path).mkdir(parents=True)
    folder.chmod(0o755)
    _mount("--bind", folder, ROOT)
    with socket.socket() as any_socket:  # SIOCSIFFLAGS, IFF_UP
        fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 1))
    _install()
    os.environ["XDG_RUNTIME_DIR"] = "/run"  # The sandbox looks there for the manager's files.
    environment = {
        "XDG_RUNTIME_DIR": "/run",
        "SYSTEMD_UNIT_PATH": f"{ROOT}/units",
        "XDG_CONFIG_HOME": f"{ROOT}/var/lib",  # The state folder's place until systemd 254.
        "XDG_STATE_HOME": f"{ROOT}/var/lib",
        "XDG_CACHE_HOME": f"{ROOT}/var/cache",
    }
    # Its own log would go to the machine's console. The mask lets the unit's user notify it.
    command = ["/lib/systemd/systemd", "--user", "--log-target=null"]
    subprocess.Popen(command, env=environment, umask=0)
    try:
        _wait(lambda: _systemctl("show", check=False).returncode == 0)
        yield
    except BaseException as error:
        if not (isinstance(error, SystemExit) and not error.code):
            status = _systemctl("status", check=False)
            print(status.stdout, status.stderr, LOG.read_text()[-6000:], file=sys.stderr)
        raise


def _install() -> None:
    CONFIG.parent.mkdir(parents=True)
    LOG.touch()
    for name in ("passwd", "group"):
        shutil.copy(f"/etc/{name}", ROOT / "etc")
    users = _UNIT.with_suffix(".sysusers").read_bytes()
    subprocess.run(["systemd-sysusers", f"--root={ROOT}", "-"], input=users, check=True)
    for name in ("passwd", "group"):
        _mount("--bind", ROOT / "etc" / name, f"/etc/{name}")
    for place in ("var/lib", "var/cache"):  # Only the system's manager hands these over.
        (ROOT / place / NAME).mkdir(parents=True)
        shutil.chown(ROOT / place / NAME, NAME, NAME)

    unit = _UNIT.read_text().replace(f"/opt/{NAME}/bin/aoi", str(AOI))
    for place in (f"/etc/{NAME}", f"/var/lib/{NAME}"):
        unit = unit.replace(place, f"{ROOT}{place}")
    (ROOT / "units").mkdir()
    (ROOT / "units" / _UNIT.name).write_text(unit + _CHANGES)
    (ROOT / "units" / "default.target").write_text("[Unit]\nDefaultDependencies=no\n")


def _mount(*words: object) -> None:
    subprocess.run(["mount", *map(str, words)], check=True)


def _systemctl(*words: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    command = ["systemctl", "--user", *words, NAME]
    return subprocess.run(command, check=check, capture_output=True, text=True, timeout=180)


def _show(name: str) -> str:
    return _systemctl("show", "--value", f"--property={name}").stdout.strip()


def _wait(condition: Callable[[], object]) -> None:
    give_up_s = time.monotonic() + 120
    while not condition():
        if time.monotonic() > give_up_s:
            raise TimeoutError
        time.sleep(0.05)


if __name__ == "__main__":
    main()
