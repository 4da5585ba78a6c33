"""The Modbus TCP server."""

import asyncio
import logging
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self, cast

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from inspection.records import InputError
from service.line.handshake import Handshake
from service.panels import Panel
from service.plc import registers
from service.plc.settings import PlcSettings
from service.plc.signals import Signals

if TYPE_CHECKING:
    from service.station import Station

_log = logging.getLogger(__name__)
_REGISTER_FUNCTIONS = (3, 4, 6, 16, 22, 23)
_SILENCE_S = 60
"""A PLC that lost power never closes its connections."""
MOST_CONNECTIONS = 32
_MOST_UNANSWERED = 64
_FAREWELL_S = 1.0


class PlcLink:
    """As a context, it serves the registers from a thread of its own."""

    def __init__(
        self,
        settings: PlcSettings,
        station: "Station",
        handshake: Handshake,
        interrupted: Sequence[Panel],
    ) -> None:
        self._settings, self._signals = settings, Signals(settings, station, handshake)
        self._signals.resume(interrupted)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="modbus", daemon=True)

    @property
    def problem(self) -> str | None:
        return "the PLC's heartbeat does not arrive" if self._signals.plc_lost else None

    def __enter__(self) -> Self:
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # It dumps each bad frame.
        with ExitStack() as running:
            running.callback(self._loop.close)
            self._thread.start()
            running.callback(self._thread.join)
            running.callback(self._loop.call_soon_threadsafe, self._loop.stop)
            self._server = asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._running:
            self._signals.close(_FAREWELL_S)
            asyncio.run_coroutine_threadsafe(self._server.shutdown(), self._loop).result()

    async def _listen(self) -> ModbusTcpServer:
        host, port = str(self._settings.host), self._settings.port
        block = SimData(0, count=registers.END, datatype=DataType.REGISTERS)
        server = _Server(
            SimDevice(0, block, action=self._access),  # ID 0 answers to every unit ID.
            address=(host, port),
            max_silence=max(_SILENCE_S, self._settings.heartbeat_s),
        )
        server.settings = self._settings
        if not await server.listen():
            raise InputError(
                f"plc: cannot listen on {host}, port {port}: the port is in use or needs "
                "privileges, or the address is not this machine's"
            )
        listener: Any = server.transport
        self.port: int = listener.sockets[0].getsockname()[1]
        return server

    async def _access(
        self,
        function: int,
        _start: int,
        address: int,
        count: int,
        block: list[int],
        values: list[int] | list[bool] | None,
    ) -> ExcCodes | None:
        if function not in _REGISTER_FUNCTIONS:
            return ExcCodes.ILLEGAL_FUNCTION
        if values is None:
            block[: registers.END] = self._signals.read()
            return None
        if address + count > registers.COMMAND_WORDS:
            return ExcCodes.ILLEGAL_ADDRESS
        return None if self._signals.write(address, values) else ExcCodes.DEVICE_BUSY


class _Server(ModbusTcpServer):
    settings: PlcSettings

    def callback_new_connection(self) -> ServerRequestHandler:
        return _Connection(self, None, None, None)


class _Connection(ServerRequestHandler):
    server: _Server
    _has_asked = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        peer = transport.get_extra_info("peername")
        if not (peer and self.server.settings.allows(peer[0])):
            _warn_of(peer[0] if peer else "a peer that has gone")
            transport.close()
            return
        others = [c for c in self.server.active_connections.values() if isinstance(c, _Connection)]
        if len(others) >= MOST_CONNECTIONS:
            min(others, key=lambda other: (other._has_asked, other.last_request))._drop()
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        if _is_modbus(self.recv_buffer + data):
            self._has_asked = True
            super().data_received(data)
        else:
            self._drop()

    def pause_writing(self) -> None:
        """A peer that asks without reading the answers would fill the station's memory."""
        self._drop()

    def _drop(self) -> None:
        """Closing alone would wait for the peer to read."""
        if transport := cast(asyncio.Transport | None, self.transport):
            self.close()
            transport.abort()
            self.callback_disconnected(None)


def _is_modbus(received: bytes) -> bool:
    """Whether each header lies where the frame before it ends, and they are not too many.

    pymodbus would complete a frame that was cut short with the start of the next, and obey it.
    """
    start = 0
    for _ in range(_MOST_UNANSWERED + 1):
        if len(header := received[start : start + 6]) < 6:
            return True
        length = int.from_bytes(header[4:])
        if any(header[2:4]) or not 2 <= length <= 254:
            return False
        start += 6 + length
    return False


@lru_cache(maxsize=1024)
def _warn_of(peer: str) -> None:
    """Once for each, however often it tries."""
    _log.warning("a Modbus connection from %s was refused: it is not in plc.peers", peer)
