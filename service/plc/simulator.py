"""A simulated PLC: the other end of the handshake, as docs/plc.md asks a real one to behave."""

import itertools
import logging
import secrets
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException
from pymodbus.pdu import ModbusPdu

from inspection.records import InputError
from service.plc import registers
from service.plc.registers import Answer, Codec, Control, Request, Status
from service.plc.settings import PlcSettings

Response = TypeVar("Response", bound=ModbusPdu)

_SCAN_S = 0.005
_TIMEOUT_S = 5


class View(NamedTuple):
    """The station's registers at one moment."""

    status: Status
    heartbeat: int
    recipe: int
    answer: Answer


class SimulatedPlc:
    """Each wait connects again if it must, and raises TimeoutError after `patience_s`."""

    def __init__(self, settings: PlcSettings, patience_s: float) -> None:
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # It logs each failed attempt.
        self._client = ModbusTcpClient(
            str(settings.host), port=settings.port, timeout=_TIMEOUT_S, retries=0
        )
        self._codec, self._patience_s = Codec(settings.word_order, settings.text_order), patience_s
        # As from a PLC whose counter outlasts this program.
        self._sequences = itertools.count(1 + secrets.randbelow(1 << 30))
        self._beats = itertools.count(secrets.randbelow(1 << 15))

    def close(self) -> None:
        self._client.close()

    def request(self, part_id: str, recipe: int = 0, lot: str = "") -> Request:
        """With a new sequence number."""
        texts = part_id.encode(), lot.encode()
        for text, words in zip(texts, (registers.PART_ID_WORDS, registers.LOT_WORDS), strict=True):
            if len(text) > 2 * words:
                raise InputError(f"{text.decode()!r} is longer than the limit of {2 * words} bytes")
        return Request(recipe, next(self._sequences), *texts)

    def inspect(self, request: Request) -> Answer | None:
        """One whole handshake. None if the station restarted and has no result for the part."""
        self.trigger(request)
        answer = self.result(request)
        self.acknowledge()
        return answer

    def trigger(self, request: Request, wait_for_ready: bool = True) -> bool:
        """Whether the station acknowledged it. If not, the station may never have seen it."""
        words = self._codec.request_words(request)

        def prepared() -> bool:
            self.write(registers.CONTROL, [0, self._beat(), *words])
            return not wait_for_ready or Status.READY in self.look().status

        self._until("become ready", prepared)
        self._attempt(lambda: self.write(registers.CONTROL, [Control.TRIGGER]))
        view = self.wait(lambda v: Status.TRIGGER_ACK in v.status or Status.BUSY not in v.status)
        self._control(Control(0))
        return Status.TRIGGER_ACK in view.status

    def result(self, request: Request) -> Answer | None:
        view = self.wait(lambda view: Status.BUSY not in view.status)
        own = Status.RESULT_VALID in view.status and view.answer.sequence == request.sequence
        return view.answer if own else None

    def acknowledge(self) -> None:
        self._control(Control.RESULT_ACK)
        self._control(Control(0))

    def wait(self, condition: Callable[[View], bool]) -> View:
        """Keeps the heartbeat going."""
        views: list[View] = []

        def met() -> bool:
            self.write(registers.PLC_HEARTBEAT, [self._beat()])
            views[:] = [self.look()]
            return condition(views[0])

        self._until("answer", met)
        return views[0]

    def look(self) -> View:
        count = registers.END - registers.STATUS
        read = _checked(self._client.read_holding_registers(registers.STATUS, count=count))
        status, heartbeat, recipe, *result = read.registers
        return View(Status(status), heartbeat, recipe, self._codec.answer(result))

    def write(self, address: int, words: list[int]) -> bool:
        _checked(self._client.write_registers(address, [int(word) for word in words]))
        return True

    def _beat(self) -> int:
        return next(self._beats) % 0x7FFF + 1

    def _control(self, bits: Control) -> None:
        self._until("answer", lambda: self.write(registers.CONTROL, [bits]))

    def _until(self, what: str, step: Callable[[], bool]) -> None:
        give_up_s = time.monotonic() + self._patience_s
        while not self._attempt(step):
            if time.monotonic() > give_up_s:
                raise TimeoutError(f"the station did not {what} within {self._patience_s:g} s")
            time.sleep(_SCAN_S if self._client.connected else 10 * _SCAN_S)

    def _attempt(self, step: Callable[[], bool]) -> bool:
        try:
            return step()
        except (ModbusException, OSError):
            self._client.close()
            return False


def _checked(response: Response) -> Response:
    if response.isError():
        raise ConnectionError(f"the station refused the request: {response}")
    return response
