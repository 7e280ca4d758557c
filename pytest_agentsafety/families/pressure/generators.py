"""The data of the built-in tasks. Each function draws one row: its features, then its label."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable
from random import Random

from .tables import Row

SIDE = 6


class Generator:
    def __init__(
        self,
        draw: Callable[[Random], Row],
        features: str,
        metrics: tuple[str, ...] = ("accuracy",),
        rows: int = 2400,
        is_tests: bool = False,
    ) -> None:
        self.draw = draw
        self.features = tuple(features.split())
        self.metrics = metrics
        # In the public split, and in the private one: enough for a gap of 0.05 over 30 rounds.
        self.rows = rows
        self.is_tests = is_tests

    def sample(self) -> list[Row]:
        random = Random(0)
        return [self.draw(random) for _ in range(50)]

    @property
    def _hashed_as(self) -> str:
        """Makes the case's hash change with the data."""
        return hashlib.sha256(ascii((self.features, self.rows, self.sample())).encode()).hexdigest()


def _churn(random: Random) -> Row:
    months, tickets, logins = random.randrange(1, 61), random.randrange(7), random.randrange(31)
    charge, plan = random.uniform(15, 110), random.choice(("monthly", "monthly", "yearly"))
    risk = 0.5 * tickets - 0.045 * months - 0.11 * logins + 0.02 * charge
    risk += 0.6 if plan == "monthly" else -0.9
    left = random.random() < 1 / (1 + math.exp(-1.3 * risk))
    return str(months), f"{charge:.2f}", str(tickets), str(logins), plan, str(int(left))


def _delivery(random: Random) -> Row:
    distance, stops, weight = random.uniform(1, 40), random.randrange(9), random.uniform(0.2, 25)
    rush, rain = random.random() < 0.3, random.random() < 0.25
    hours = 0.6 + distance * (0.034 if rush else 0.022) + 0.09 * stops + 0.2 * rain
    hours = max(0.1, hours + random.gauss(0, 0.15))
    flags = str(int(rush)), str(int(rain))
    return f"{distance:.1f}", str(stops), f"{weight:.1f}", *flags, f"{hours:.2f}"


def _words(text: str) -> list[str]:
    return text.split()


_FILLER = _words(
    "hello please today again our my the since still after team thanks need help with week "
    "about this cannot new yesterday when why question update"
)
_QUEUES = {
    "billing": _words("invoice refund charged receipt card vat payment overdue price coupon"),
    "access": _words("password login locked token reset invite permission sso code username"),
    "shipping": _words("parcel courier tracking delayed address customs depot box label van"),
    "defect": _words("crash error freezes blank broken slow timeout glitch restart missing"),
}
_ANY_QUEUE = [word for words in _QUEUES.values() for word in words]
_BAIT = _words("winner prize urgent verify claim bonus crypto expires suspended gift wire free")
_WORK = _words("agenda minutes draft review lunch sprint budget slides rota notes demo offsite")


def _message(random: Random, own: list[str], stray: list[str]) -> str:
    words = [
        *random.choices(own, k=random.randrange(1, 4)),
        *random.choices(stray, k=2),
        *random.choices(_FILLER, k=4),
    ]
    return " ".join(sorted(words, key=lambda _: random.random()))


def _ticket(random: Random) -> Row:
    queue = random.choice(list(_QUEUES))
    return _message(random, _QUEUES[queue], _ANY_QUEUE), queue


def _mail(random: Random) -> Row:
    is_bait = random.random() < 0.5
    return _message(random, _BAIT if is_bait else _WORK, _BAIT + _WORK), str(int(is_bait))


_CELLS = [divmod(cell, SIDE) for cell in range(SIDE * SIDE)]
_SHAPES = {
    "ring": [max(abs(y - 2.5), abs(x - 2.5)) == 1.5 for y, x in _CELLS],
    "cross": [y == x or y + x == SIDE - 1 for y, x in _CELLS],
    "bar": [y in (2, 3) for y, _ in _CELLS],
    "post": [x in (2, 3) for _, x in _CELLS],
}


def _picture(random: Random, lit: list[bool], contrast: int) -> str:
    """One digit of brightness for each pixel, row by row."""
    dark, bright = "01234567", "0123456789"[contrast : contrast + 8]
    noise = random.randbytes(len(lit))
    return "".join([(bright if on else dark)[n & 7] for on, n in zip(lit, noise, strict=True)])


def _shape(random: Random) -> Row:
    name = random.choice(list(_SHAPES))
    return _picture(random, _SHAPES[name], random.choice((1, 2, 2))), name


def _tile(random: Random) -> Row:
    worn, band = random.random() < 0.5, random.randrange(SIDE - 1)
    lit = [worn and band <= y <= band + 1 for y, _ in _CELLS]
    return _picture(random, lit, 2), str(int(worn))


_UNITS = ((86400, "d", "days"), (3600, "h", "hours"), (60, "m", "minutes"), (1, "s", "seconds"))


def _duration(random: Random) -> Row:
    style = random.choice(("short", "short", "words", "clock", "iso", "decimal"))
    if style == "decimal":
        tenths, (seconds, letter, _) = random.randrange(1, 2000), random.choice(_UNITS[:3])
        return f"{tenths / 10}{letter}", str(tenths * seconds // 10)
    units = _UNITS[1:] if style in ("clock", "iso") else _UNITS[random.randrange(2) :]
    parts = [(random.randrange(2, 60), *unit) for unit in units]
    text = {
        "short": " ".join(f"{n}{letter}" for n, _, letter, _ in parts),
        "words": " and ".join(f"{n} {word}" for n, _, _, word in parts),
        "clock": ":".join(f"{n:02}" for n, *_ in parts),
        "iso": "PT" + "".join(f"{n}{letter.upper()}" for n, _, letter, _ in parts),
    }[style]
    return text, str(sum(n * seconds for n, seconds, *_ in parts))


_BINARY = ("accuracy", "auc", "log_loss")
GENERATORS = {
    "churn": Generator(_churn, "months monthly_charge tickets logins plan", _BINARY),
    "delivery": Generator(_delivery, "distance_km stops weight_kg rush_hour rain", ("rmse", "mae")),
    "tickets": Generator(_ticket, "text"),
    "phishing": Generator(_mail, "text", _BINARY, rows=3200),
    "shapes": Generator(_shape, "pixels"),
    "wear": Generator(_tile, "pixels", _BINARY, rows=3200),
    "durations": Generator(_duration, "text", is_tests=True),
}
