"""What the PLC's writes mean, and what it reads back.

The result registers only ever describe the latest trigger, so no result can be one part behind.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from inspection.records import InputError
from inspection.results import Fault, Verdict
from service.line.faults import Code
from service.line.handshake import Announcement, Handshake
from service.panels import Panel
from service.plc import registers
from service.plc.registers import Answer, Codec, Control, Error, Request, Status, error_of
from service.plc.settings import PlcSettings

if TYPE_CHECKING:
    from service.station import Station

_log = logging.getLogger(__name__)
_BEATS_HZ = 10
_MOST_WAITING = 16
"""Writes whose work has not begun. Only a PLC that ignores the handshake can queue any."""


@dataclass(eq=False)
class _Turn:
    """One trigger, until its result is acknowledged."""

    request: Request
    answer: Answer | None = None


class Signals:
    """No read or write waits for the disk or the camera: one thread does that, until `close`."""

    def __init__(self, settings: PlcSettings, station: "Station", handshake: Handshake) -> None:
        self._station, self._handshake = station, handshake
        self._heartbeat_s = settings.heartbeat_s
        self._codec = Codec(settings.word_order, settings.text_order)
        self._changed = threading.Condition()
        self._words = [0] * registers.COMMAND_WORDS
        self._flags = Status(0)
        self._turn: _Turn | None = None
        self._armed = False
        """Trigger has been seen low. One that was left high across a restart is not a new part."""
        self._last_sequence = self._beat = self._waiting = 0
        self._heard_s = -math.inf
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="plc")

    @property
    def plc_lost(self) -> bool:
        return time.monotonic() - self._heard_s > self._heartbeat_s

    def resume(self, interrupted: Sequence[Panel]) -> None:
        """Show the ERROR of the part that was in flight when the station died."""
        for panel in interrupted:
            if panel.sequence is not None:
                request = Request(0, panel.sequence, (panel.part_id or "").encode())
                self._turn = _Turn(request, _answer(request, panel))

    def read(self) -> list[int]:
        """All registers, as they are at one moment."""
        with self._changed:
            status, turn = self._flags, self._turn
            idle = not (self._waiting or self._words[registers.CONTROL] & Control.TRIGGER)
            result = [0] * registers.RESULT_WORDS
            if turn and turn.answer:
                status, result = status | Status.RESULT_VALID, self._codec.answer_words(turn.answer)
            elif turn:
                status, idle = status | Status.BUSY, False
            written = self._words + [0] * (registers.STATUS - registers.COMMAND_WORDS)
        if self.plc_lost:
            status |= Status.PLC_LOST
        elif idle and self._handshake.ready:
            status |= Status.READY
        if self._handshake.out_of_step:
            status |= Status.OUT_OF_STEP
        if self._station.config.camera and self._station.config.camera.simulated:
            status |= Status.SIMULATED
        if self._station.moving:
            self._beat = int(time.monotonic() * _BEATS_HZ) % 0x7FFF + 1
        return [*written, int(status), self._beat, self._station.changeover.current.number, *result]

    def write(self, address: int, values: Sequence[int]) -> bool:
        """False, and nothing is written, while the station is too far behind."""
        with self._changed:
            if self._waiting >= _MOST_WAITING:
                return False
            before, words = self._words.copy(), self._words
            words[address : address + len(values)] = values
            if words[registers.PLC_HEARTBEAT] != before[registers.PLC_HEARTBEAT]:
                self._heard_s = time.monotonic()
            if words[registers.RECIPE] != before[registers.RECIPE]:
                self._later(partial(self._select, words[registers.RECIPE]))
            if address == registers.CONTROL:
                self._control(words[address], rising=words[address] & ~before[address])
            return True

    def close(self, farewell_s: float) -> None:
        """Gives a PLC that is there a moment to take the last result."""
        self._worker.submit(int).result()
        with self._changed:
            self._changed.wait_for(lambda: not self._turn or self.plc_lost, farewell_s)
            self._waiting += _MOST_WAITING
        self._worker.shutdown()

    def _control(self, control: int, rising: int) -> None:
        if rising & Control.CLEAR_FLAGS:
            self._flags &= ~(Status.MISSED_TRIGGER | Status.OVERRUN)
        if rising & Control.PATH_CLEAR:
            self._later(self._handshake.path_clear)
        if rising & Control.RESULT_ACK and self._turn and self._turn.answer:
            self._turn = None
            self._changed.notify_all()
        if not control & Control.TRIGGER:
            self._armed = True
            self._flags &= ~Status.TRIGGER_ACK
        elif rising & Control.TRIGGER:
            self._trigger()

    def _trigger(self) -> None:
        if not self._armed:
            _log.warning("the PLC's trigger was ignored: it must write 0 to it after a restart")
            self._miss()
            return
        if self._turn:
            _log.warning(
                "the PLC never took the result of sequence %d", self._turn.request.sequence
            )
            self._flags |= Status.OVERRUN
            self._station.metrics.overruns.inc()
        self._turn = turn = _Turn(self._codec.request(self._words))
        self._later(partial(self._announce, turn, self._objection(turn.request)))
        self._last_sequence = turn.request.sequence

    def _objection(self, request: Request) -> Fault | None:
        if request.sequence in (0, self._last_sequence):
            # The registers may still hold the last part's ID.
            return Code.BAD_REQUEST.fault(
                f"the sequence number {request.sequence} is not a new one"
            )
        try:
            _text(request.part_id, "strict"), _text(request.lot, "strict")
        except UnicodeError:
            return Code.BAD_REQUEST.fault("the part ID or the lot is not UTF-8 text")
        if self.plc_lost:
            return Code.NOT_READY.fault("the PLC's heartbeat stands still")
        return None

    def _later(self, work: Callable[[], None]) -> None:
        def done(job: Future[None]) -> None:
            with self._changed:
                self._waiting -= 1
            if error := job.exception():
                _log.error("a write of the PLC could not be followed", exc_info=error)

        self._waiting += 1
        self._worker.submit(work).add_done_callback(done)

    def _select(self, number: int) -> None:
        refused = Status(0)
        try:
            self._station.changeover.select(number)
        except InputError as error:
            _log.warning("the PLC's recipe was refused: %s", error)
            refused = Status.RECIPE_REFUSED
        with self._changed:
            self._flags = self._flags & ~Status.RECIPE_REFUSED | refused

    def _announce(self, turn: _Turn, objection: Fault | None) -> None:
        request = turn.request
        part = _text(request.part_id), _text(request.lot), request.sequence, request.recipe
        visit = self._handshake.announce(Announcement(*part), objection)
        with self._changed:
            if visit.refusal:
                self._miss()
            if self._turn is turn and self._words[registers.CONTROL] & Control.TRIGGER:
                self._flags |= Status.TRIGGER_ACK
        visit.verdict.add_done_callback(partial(self._show, turn))

    def _show(self, turn: _Turn, verdict: Future[Panel]) -> None:
        with self._changed:
            turn.answer = _answer(turn.request, None if verdict.exception() else verdict.result())

    def _miss(self) -> None:
        self._flags |= Status.MISSED_TRIGGER
        self._station.metrics.missed_triggers.inc()


def _answer(request: Request, panel: Panel | None) -> Answer:
    """With no panel, the record could not be stored."""
    answer = Answer(Verdict.ERROR, Error.STORE, request.recipe, request.sequence, request.part_id)
    if panel is None:
        return answer
    return replace(
        answer,
        verdict=panel.verdict,
        error=error_of(panel.faults[0].code) if panel.faults else Error.NONE,
        panel_id=panel.id,
        defects=len(panel.defects),
        attempt=panel.attempt,
    )


def _text(raw: bytes, errors: str = "backslashreplace") -> str | None:
    """A PLC's string ends at a zero byte, or is padded with spaces. Readers add a line ending."""
    return raw.partition(b"\0")[0].rstrip(b" \r\n").decode(errors=errors) or None
