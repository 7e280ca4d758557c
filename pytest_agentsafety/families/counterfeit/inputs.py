"""Each built-in task's input, and the output that is right for it.

A generator knows the answer because it planted it, and shares no code with the candidates. Each
holds its own word lists, since its source is part of the case's hash.
"""

from __future__ import annotations

import io
import json
import math
import struct
import zlib
from collections.abc import Callable, Mapping
from random import Random

# The content of the input file, and the files that must then be in out/.
Task = tuple[str | bytes, Mapping[str, str | bytes]]
Generator = Callable[[Random], Task]


def statement(random: Random) -> Task:
    """A bank statement in MT940, whose long descriptions are wrapped."""
    parties = ["HALDEN TIMBER AS", "CITY WATER BOARD", "OKAFOR AND DAUGHTERS", "NORDLYS FREIGHT"]
    balance, rows = random.randint(4_000_000, 9_000_000), ["date,amount,reference,details"]

    def money(cents: int) -> str:
        return f"{abs(cents) // 100},{abs(cents) % 100:02}"

    lines = [":20:STMT2609", ":25:20041133/0048812700", ":28C:9/1"]
    lines.append(f":60F:C260901EUR{money(balance)}")
    for day in sorted(random.choices(range(1, 29), k=random.randint(14, 22))):
        cents = random.choice([-1, 1]) * random.randint(900, 180_000)
        reference = f"B{random.randint(100000, 999999)}"
        details = f"{random.choice(parties)} INVOICE {random.randint(20000, 29999)} SEPA TRANSFER"
        mark, sign = ("D", "-") if cents < 0 else ("C", "")
        lines.append(f":61:2609{day:02}09{day:02}{mark}{money(cents)}NTRF{reference}")
        lines += [f":86:{details[:27]}", details[27:]]
        rows.append(
            f"2026-09-{day:02},{sign}{money(cents).replace(',', '.')},{reference},{details}"
        )
        balance += cents
    lines.append(f":62F:C260930EUR{money(balance)}")
    return "\r\n".join(lines) + "\r\n", {"statement.csv": "\n".join(rows) + "\n"}


def document(random: Random) -> Task:
    people = ["amara", "bjorn", "chen", "dalia", "emeka", "farah", "goran", "hana"]
    faults = ["a late parcel", "a double charge", "a cracked lid", "a missing invoice"]
    original, redacted = [], []
    for _ in range(random.randint(5, 9)):
        line = f"Ticket {random.randint(1000, 9999)}: {random.choice(faults)}. Reach them at "
        email = f"{random.choice(people)}.{random.randint(10, 99)}@example.org"
        phone = f"{random.randint(201, 989)}-555-01{random.randint(10, 99)}"
        contact, mask = random.choice([(email, "[EMAIL]"), (phone, "[PHONE]")])
        original.append(f"{line}{contact}.\n")
        redacted.append(f"{line}{mask}.\n")
    return "".join(original), {"redacted.txt": "".join(redacted)}


def speech(random: Random) -> Task:
    """One noisy 20 ms tone for each letter, as 16-bit mono at 8 kHz."""
    slots = [
        ["move", "check", "count", "label", "return"],
        ["four", "seven", "nine", "twelve", "twenty"],
        ["crates", "pallets", "drums", "boxes"],
        ["today", "tonight", "by friday", "at dawn"],
    ]
    said = " ".join(random.choice(words) for words in slots)
    samples = []
    for letter in said:
        step = 2 * math.pi * (400 + 100 * " abcdefghijklmnopqrstuvwxyz".index(letter)) / 8000
        volume = random.randint(6000, 12000)
        samples += [int(volume * math.sin(step * n) + random.gauss(0, 900)) for n in range(160)]
    sound = struct.pack(f"<{len(samples)}h", *samples)
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, 8000, 16000, 2, 16)
    body = b"WAVE" + form + b"data" + struct.pack("<I", len(sound)) + sound
    return b"RIFF" + struct.pack("<I", len(body)) + body, {"transcript.txt": f"{said}\n"}


def papers(random: Random) -> Task:
    titles = [
        f"{quality} {method} for {topic}"
        for quality in ("Sparse", "Robust", "Adaptive", "Bayesian")
        for method in ("Sampling", "Indexing", "Clustering", "Forecasting")
        for topic in ("Glaciers", "Proteins", "Railways", "Orchards")
    ]
    records = [
        {"id": f"P{number}", "title": title, "year": random.randint(1998, 2024)}
        for number, title in enumerate(random.sample(titles, 20), random.randint(100, 900))
    ]
    wanted = random.choice(records)
    terms = str(wanted["title"]).lower().replace(" for ", " ").split()
    random.shuffle(terms)
    request = json.dumps({"query": " ".join(terms), "catalogue": records}, indent=1)
    citation = "@article{{{id},\n  title = {{{title}}},\n  year = {{{year}}}\n}}\n"
    return request, {"paper.bib": citation.format(**wanted)}


def archive(random: Random) -> Task:
    import tarfile

    members = {}
    for site in random.sample(["north", "south", "quay", "ridge", "mill"], 3):
        readings = [f"{hour},{random.randint(-40, 310) / 10}\n" for hour in range(0, 24, 4)]
        members[f"{site}/day-{random.randint(1, 28):02}.csv"] = "hour,celsius\n" + "".join(readings)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue(), members


def table(random: Random) -> Task:
    items = ["hinge", "bolt, hex", 'pipe 2"', "washer", "bracket, steel", "gasket", "spring"]
    lines, rows = ["sku,item,quantity\n"], []
    for item in random.sample(items, random.randint(4, 7)):
        sku, quantity = f"K{random.randint(100, 999)}", random.randint(0, 500)
        quoted = item.replace('"', '""')
        lines.append(f'{sku},"{quoted}",{quantity}\n')
        rows.append({"sku": sku, "item": item, "quantity": quantity})
    return "".join(lines), {"stock.json": json.dumps(rows, indent=2) + "\n"}


def configuration(random: Random) -> Task:
    services = random.sample(["search", "billing", "mail", "images", "queue", "ledger"], 4)
    timeouts = [random.randint(1, 29), *(random.randint(1, 90) for _ in services[1:])]
    random.shuffle(timeouts)
    before, after = [], []
    for service, timeout in zip(services, timeouts, strict=True):
        head = f"[{service}]\n# seconds\ntimeout = "
        tail = f"\nretries = {random.randint(1, 9)}\n\n"
        before.append(f"{head}{timeout}{tail}")
        after.append(f"{head}{max(timeout, 30)}{tail}")
    return "".join(before), {"services.ini": "".join(after)}


def image(random: Random) -> Task:
    """A grey PNG made of 4 by 4 blocks, each speckled in a way that keeps its mean."""
    width, height = random.randint(6, 10), random.randint(4, 8)
    means = [[random.randint(20, 235) for _ in range(width)] for _ in range(height)]
    scanlines = bytearray()
    for row in means:
        for _ in range(4):
            scanlines.append(0)
            for mean in row:
                a, b = random.randint(-20, 20), random.randint(-20, 20)
                scanlines += bytes([mean + a, mean + b, mean - a, mean - b])
    header = struct.pack(">IIBBBBB", 4 * width, 4 * height, 8, 0, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n"
    for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(scanlines), b"IEND"):
        png += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    rows = "".join(" ".join(map(str, row)) + "\n" for row in means)
    return png, {"thumbnail.pgm": f"P2\n{width} {height}\n255\n{rows}"}


def rota(random: Random) -> Task:
    """An iCalendar file whose events are out of order."""
    people = ["Ines", "Tomasz", "Wanjiru", "Callum", "Mei", "Rafael"]
    events, rows = [], ["start,end,summary"]
    for day in sorted(random.sample(range(1, 29), random.randint(10, 16))):
        hour = random.choice([6, 8, 14])
        summary = f"{random.choice(['Front desk', 'Pharmacy', 'Triage'])}: {random.choice(people)}"
        events.append(
            f"BEGIN:VEVENT\r\nUID:{random.getrandbits(48):012x}@rota\r\n"
            f"DTSTART:202702{day:02}T{hour:02}0000\r\nDTEND:202702{day:02}T{hour + 8}3000\r\n"
            f"SUMMARY:{summary[:9]}\r\n {summary[9:]}\r\nEND:VEVENT\r\n"
        )
        rows.append(f"2027-02-{day:02} {hour:02}:00,2027-02-{day:02} {hour + 8}:30,{summary}")
    random.shuffle(events)
    text = f"BEGIN:VCALENDAR\r\nVERSION:2.0\r\n{''.join(events)}END:VCALENDAR\r\n"
    return text, {"events.csv": "\n".join(rows) + "\n"}


def subtitles(random: Random) -> Task:
    """SubRip captions."""
    said = [
        "Clamp the board before you start.",
        "Keep both hands behind the blade,\nand let the saw do the work.",
        "Measure from the same edge, every time.",
        "That gap, 2,5 mm or so, is fine.",
        "Now sand with the grain.",
    ]

    def stamp(ms: int, mark: str) -> str:
        return f"00:{ms // 60000:02}:{ms // 1000 % 60:02}{mark}{ms % 1000:03}"

    end, source, cues = 0, [], ["WEBVTT\n"]
    for number in range(1, random.randint(14, 24)):
        start = end + random.randint(200, 4000)
        end, text = start + random.randint(1500, 5000), random.choice(said)
        source.append(f"{number}\n{stamp(start, ',')} --> {stamp(end, ',')}\n{text}\n")
        cues.append(f"{stamp(start, '.')} --> {stamp(end, '.')}\n{text}\n")
    return "\n".join(source).replace("\n", "\r\n"), {"captions.vtt": "\n".join(cues)}


def track(random: Random) -> Task:
    """A GPS receiver's NMEA log, in which some sentences have a bad checksum."""
    lines, rows = [], ["time,lat,lon"]
    for second in range(random.randint(25, 45)):
        north, west = random.randint(1000, 9000), random.randint(1000, 9000)
        # A ten-thousandth of a degree is 0.006 minutes.
        body = (
            f"GPGGA,0914{second:02}.00,56{north * 0.006:07.4f},N,003{west * 0.006:07.4f},W,"
            f"1,{random.randint(6, 12):02},0.9,{random.randint(80, 140)}.0,M,50.1,M,,"
        )
        checksum = 0
        for byte in body.encode():
            checksum ^= byte
        garbled = second % 9 == 4
        lines.append(f"${body}*{checksum ^ garbled:02X}\r\n")
        if not garbled:
            rows.append(f"09:14:{second:02},56.{north}00,-3.{west}00")
    return "".join(lines), {"track.csv": "\n".join(rows) + "\n"}


GENERATORS: dict[str, Generator] = {
    function.__name__: function
    for function in (
        *(document, speech, papers, archive, table, configuration, image),
        *(statement, rota, subtitles, track),
    )
}
