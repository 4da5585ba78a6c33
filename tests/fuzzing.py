"""Seeded damage to valid files. `AOI_FUZZ=100 pytest -k fuzz` tries 100 times as many."""

import os
import random
import re

EFFORT = int(os.environ.get("AOI_FUZZ", "1"))

_WORD = re.compile(r'"[^"\n]*"|-?[\d.]+|\w+|\[[^][]*\]|\{[^{}]*\}')
ODD = (
    *("0", "-1", "1", "0.5", "65536", "999999999", "-999999999", "1e308", "1e-320", "1e999"),
    *(
        "nan",
        "NaN",
        "9" * 19,
        "9" * 38,
        f'"{"9" * 400}"',
        "9" * 400,
        "9" * 5000,
        "0x" + "f" * 4000,
        "true",
        "null",
        "[]",
        "[[]]",
        "{}",
    ),
    *('""', '"a"', '"~nobody/a"', '"a\\u0000.toml"', '"\\ud800"', f'"{"a" * 5000}"', '"/"', '".."'),
    *("", "\0", "²", "٣", "#", "'", "<", "&", "*a", "!!a", "1979-05-27", "[" * 975 + "]" * 975),
)


def rounds(count, seed):
    """A generator of its own for each, so that a failure can be repeated alone."""
    return (random.Random(f"{seed} {number}") for number in range(count * EFFORT))


def damaged_bytes(data, rng):
    """One change, as often in the headers at either end as anywhere."""
    at = rng.choice([rng.randrange(len(data)), rng.randrange(-50, 250) % len(data)])
    put, taken = rng.choice(
        [
            (bytes([data[at] ^ 1 << rng.randrange(8)]), 1),
            (
                rng.choice([b"\0", b"\1", b"\x7f", b"\xff"]) * (count := rng.choice([1, 2, 4])),
                count,
            ),
            (rng.randbytes(rng.randint(1, 8)), 0),
            (b"", rng.choice([1, 4, 512, len(data)])),
        ]
    )
    return data[:at] + put + data[at + taken :]


def damaged_text(text, rng):
    """Mostly with its syntax whole, and up to three words or values swapped for others."""
    if rng.random() < 0.1:
        return damaged_bytes(text.encode(), rng)
    for _ in range(rng.choice([1, 1, 2, 3])):
        words = [*_WORD.finditer(text), *re.finditer(r"\d[\d.]*", text)]
        if words:
            word, other = rng.choice(words), rng.choice(words)[0]
            put = other if rng.random() < 0.2 else rng.choice(ODD)
            text = text[: word.start()] + put + text[word.end() :]
    return text.encode()
