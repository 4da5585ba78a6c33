"""The `[plc]` table of a station."""

import ipaddress
from typing import Literal

from pydantic import Field, IPvAnyAddress, IPvAnyNetwork, field_validator

from inspection.records import Record

Order = Literal["high-first", "low-first"]


class PlcSettings(Record):
    host: IPvAnyAddress
    """The station's own address on the PLC's network."""
    port: int = Field(5020, ge=0, le=65535)
    peers: tuple[IPvAnyNetwork, ...] = Field(min_length=1)
    """Modbus has no passwords, so nobody else may connect."""
    word_order: Order = "high-first"
    """Of a 32-bit number's two registers."""
    text_order: Order = "high-first"
    """Of the two characters in one register."""
    heartbeat_s: float = Field(5, ge=0.1, le=3600)
    """The PLC counts as lost when its heartbeat has stood still for so long."""

    @field_validator("host", "peers", mode="before")
    @classmethod
    def _not_numbers(cls, given: object) -> object:
        # A port in the wrong place would pass for an address.
        if any(isinstance(each, int) for each in (given if isinstance(given, list) else [given])):
            raise ValueError('write an address as text, like "192.168.0.10"')
        return given

    def allows(self, peer: str) -> bool:
        return any(ipaddress.ip_address(peer) in network for network in self.peers)
