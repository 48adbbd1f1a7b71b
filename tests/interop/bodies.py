"""Seeded random bodies, one JSON object to a line: a type, its fields, and the body in hex.

`bodies.py write SEED COUNT` prints COUNT of each type. `bodies.py check FILE` decodes those in FILE,
fails unless each has its fields, and prints how many there were.
"""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import messages
from messages import Fields

ALPHABETS = ["abc XYZ", '\0\t\r\n"\\\x7f', "äßøñ", "こんにちは世界", "🎲🚀a"]


def integer(rng: random.Random) -> int:
    """Often at the edge of an encoding."""
    edge = rng.choice([-1, 1]) * 2 ** rng.choice([0, 5, 7, 8, 14, 15, 16, 21, 28, 31]) + rng.randint(-1, 1)
    return max(-(2**31), min(2**31 - 1, rng.choice([edge, rng.randint(-(2**31), 2**31)])))


def text(rng: random.Random) -> str:
    length = rng.choice([0, 1, 31, 32, 127, 128, 255, 256, rng.randrange(300)])
    return "".join(rng.choices(rng.choice(ALPHABETS), k=length))


def values(rng: random.Random, members: dict[str, type], *, nullable: bool) -> Fields:
    def value(kind: type) -> int | str | None:
        if kind is int:
            return integer(rng)
        if nullable and rng.random() < 0.3:
            return None
        return text(rng) if kind is str else rng.random() < 0.5

    return {name: value(kind) for name, kind in members.items()}


def cases(rng: random.Random) -> Iterator[tuple[str, Fields, bytes]]:
    for name in messages.COMMANDS:
        fields = values(rng, messages.command_members(name), nullable=False)
        yield name, fields, messages.write_command(name, fields)
    for number in messages.PACKS:
        fields = values(rng, messages.pack_members(number), nullable=True) | {"packType": number}
        yield str(number), fields, messages.write_pack(fields, old_strings=rng.random() < 0.5)


def write(seed: int, count: int) -> None:
    rng = random.Random(seed)
    for _ in range(count):
        for name, fields, body in cases(rng):
            print(json.dumps({"type": name, "fields": fields, "body": body.hex()}))


def check(path: Path) -> None:
    lines = path.read_bytes().splitlines()
    for case in map(json.loads, lines):
        name, body = case["type"], bytes.fromhex(case["body"])
        fields = messages.read_pack(int(name), body) if name.isdigit() else messages.read_command(name, body)
        if fields != case["fields"]:
            sys.exit(f"{case} decodes to {fields}")
    print(len(lines))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", seed, count]:
            write(int(seed), int(count))
        case ["check", path]:
            check(Path(path))
        case _:
            sys.exit(__doc__)
