import pytest
from pydantic import ValidationError

from inspection.results import Verdict
from service.config import Config
from service.plc.registers import RESULT_WORDS, Answer, Codec, Error, Request, error_of

LINK = {"host": "127.0.0.1", "peers": ["127.0.0.1"]}


@pytest.mark.parametrize(
    ("orders", "words"),
    [
        (("high-first", "high-first"), [0x0001, 0x1171, 0x4131, 0x3200]),
        (("low-first", "high-first"), [0x1171, 0x0001, 0x4131, 0x3200]),
        (("high-first", "low-first"), [0x0001, 0x1171, 0x3141, 0x0032]),
    ],
)
def test_numbers_and_text_follow_the_configured_orders(orders, words):
    codec = Codec(*orders)
    assert codec.request([0, 0, 3, 0, *words] + [0] * 46) == Request(3, 70001, b"A12")
    answer = codec.answer_words(Answer(Verdict.NG, Error.TIME, 3, 70001, b"A12", 70001, 99_999, 2))
    assert answer[:11] == [2, 10, 3, *words[:2], *words[:2], 65535, 2, *words[2:]]


def test_registers_that_are_all_zero_hold_no_verdict():
    assert Codec("high-first", "high-first").answer([0] * RESULT_WORDS).verdict is None


def test_every_fault_has_an_error_code():
    codes = "store", "frame_gap", "no_plate", "gave_way", "stopped", "a new one"
    assert [error_of(code) for code in codes] == [7, 8, 9, 10, 6, 11]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"plc": LINK | {"peers": []}}, "at least 1 item"),
        ({"plc": {"peers": ["127.0.0.1"]}}, "host"),
        ({"plc": LINK | {"host": 502}}, "write an address as text"),
        ({"plc": LINK, "camera": None}, "needs a .camera."),
        ({"plc": LINK, "arrival_s": 7}, "at most half of budget_s"),
        ({"recipe_numbers": {"0": "lgp-17"}}, "greater than or equal to 1"),
        ({"camera": {}}, 'add kind = "simulated" or "genicam"'),
        ({"name": "a\nb"}, "control characters"),
    ],
)
def test_a_link_that_cannot_work_is_refused(keys, words):
    with pytest.raises(ValidationError, match=words):
        Config(**{"camera": {"kind": "simulated"}} | keys)
