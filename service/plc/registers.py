"""The register map, for both ends of the link. docs/plc.md describes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, IntFlag

from camera.feed import FAULT_CODES as FEED_FAULTS
from camera.genicam.source import GenICamSource
from inspection.appearance import FAULT_CODES as IMAGE_FAULTS
from inspection.results import Verdict
from service.line.faults import Code
from service.plc.settings import Order

PART_ID_WORDS, LOT_WORDS = 32, 16

CONTROL, PLC_HEARTBEAT, RECIPE, SEQUENCE, PART_ID = 0, 1, 2, 4, 6
LOT = PART_ID + PART_ID_WORDS
COMMAND_WORDS = LOT + LOT_WORDS

STATUS, HEARTBEAT, ACTIVE_RECIPE, RESULT = 100, 101, 102, 103
RESULT_WORDS = 9 + PART_ID_WORDS
END = RESULT + RESULT_WORDS

VERDICTS = (None, Verdict.OK, Verdict.NG, Verdict.REVIEW, Verdict.ERROR)
"""By their numbers. Registers that nobody has written hold no verdict."""


class Control(IntFlag):
    TRIGGER = 1
    RESULT_ACK = 2
    CLEAR_FLAGS = 4
    PATH_CLEAR = 8


class Status(IntFlag):
    READY = 1
    TRIGGER_ACK = 2
    BUSY = 4
    RESULT_VALID = 8
    MISSED_TRIGGER = 16
    OVERRUN = 32
    PLC_LOST = 64
    RECIPE_REFUSED = 128
    SIMULATED = 256
    OUT_OF_STEP = 512


class Error(IntEnum):
    NONE = 0
    NOT_READY = 1
    BAD_REQUEST = 2
    BAD_RECIPE = 3
    NO_PANEL = 4
    OUT_OF_STEP = 5
    INTERRUPTED = 6
    STORE = 7
    CAMERA = 8
    IMAGE = 9
    TIME = 10
    INSPECTION = 11


_ERRORS = (
    dict.fromkeys((*FEED_FAULTS, *GenICamSource.fault_codes), Error.CAMERA)
    | dict.fromkeys(IMAGE_FAULTS, Error.IMAGE)
    | dict.fromkeys(("deadline", "gave_way", "overflow", "ring_overrun"), Error.TIME)
    | {"stopped": Error.INTERRUPTED}
    | {code.value: Error[code.name] for code in Code}
)


def error_of(fault_code: str) -> Error:
    return _ERRORS.get(fault_code, Error.INSPECTION)


@dataclass(frozen=True)
class Request:
    """What the PLC says about a part. Its texts are bytes, to be echoed as they came."""

    recipe: int
    sequence: int
    part_id: bytes
    lot: bytes = b""


@dataclass(frozen=True)
class Answer:
    verdict: Verdict | None
    error: Error
    recipe: int
    sequence: int
    part_id: bytes
    panel_id: int = 0
    defects: int = 0
    attempt: int = 0


@dataclass(frozen=True)
class Codec:
    word_order: Order
    text_order: Order

    def request_words(self, request: Request) -> list[int]:
        """From `RECIPE` on."""
        return [
            *(request.recipe, 0, *self._long_words(request.sequence)),
            *self._text_words(request.part_id, PART_ID_WORDS),
            *self._text_words(request.lot, LOT_WORDS),
        ]

    def request(self, words: Sequence[int]) -> Request:
        """Of the registers from 0 on."""
        texts = self._text(words[PART_ID:LOT]), self._text(words[LOT:COMMAND_WORDS])
        return Request(words[RECIPE], self._long(words[SEQUENCE:PART_ID]), *texts)

    def answer_words(self, answer: Answer) -> list[int]:
        """From `RESULT` on."""
        return [
            *(VERDICTS.index(answer.verdict), int(answer.error), answer.recipe),
            *self._long_words(answer.sequence),
            *self._long_words(answer.panel_id),
            *(min(answer.defects, 0xFFFF), min(answer.attempt, 0xFFFF)),
            *self._text_words(answer.part_id, PART_ID_WORDS),
        ]

    def answer(self, words: Sequence[int]) -> Answer:
        """Of the registers from `RESULT` on."""
        sequence, panel_id = self._long(words[3:5]), self._long(words[5:7])
        head = VERDICTS[words[0]], Error(words[1]), words[2]
        return Answer(*head, sequence, self._text(words[9:]), panel_id, words[7], words[8])

    def _long_words(self, value: int) -> list[int]:
        return [value >> 16 & 0xFFFF, value & 0xFFFF][:: _step(self.word_order)]

    def _long(self, words: Sequence[int]) -> int:
        high, low = words[:: _step(self.word_order)]
        return high << 16 | low

    def _text_words(self, text: bytes, count: int) -> list[int]:
        padded, step = text.ljust(2 * count, b"\0"), _step(self.text_order)
        return [int.from_bytes(padded[at : at + 2][::step]) for at in range(0, 2 * count, 2)]

    def _text(self, words: Sequence[int]) -> bytes:
        return b"".join(word.to_bytes(2)[:: _step(self.text_order)] for word in words).rstrip(b"\0")


def _step(order: Order) -> int:
    return 1 if order == "high-first" else -1
