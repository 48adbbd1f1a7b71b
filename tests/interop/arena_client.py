"""A classic arena client, on the standard library alone: arena_client.py HOST:PORT LEVEL.txt

It joins a match in which others are shooting, and fails unless each step goes as the protocol says.
"""

import math
import socket
import struct
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ANNOUNCE, SERVER_INFO, INFO_ACK, UPDATE, NEW_BULLETS, REMOVE_BULLETS = range(6)
# Nobody else shoots at exactly this angle, so it tells our bullets from theirs.
ROTATION = 33.125
PATIENCE = 60


class Info(NamedTuple):
    sequence: int
    walls: set[tuple[int, int]]
    player: int
    x: float
    y: float


class Bullet(NamedTuple):
    id: int
    x: float
    y: float
    vx: float
    vy: float
    radius: float
    weapon: int

    def is_ours(self) -> bool:
        return abs(math.degrees(math.atan2(self.vy, self.vx)) - ROTATION) < 1e-4


def read_info(datagram: bytes) -> Info:
    kind, sequence, last_x, last_y, size = struct.unpack_from("<BIBBI", datagram)
    assert kind == SERVER_INFO, f"type {kind} came before the ack"
    width, height, runs = last_x + 1, last_y + 1, datagram[11 : 11 + size]
    tiles = [tile for count, tile in struct.iter_unpack("BB", runs) for _ in range(count)]
    assert (width, height, len(tiles)) == (32, 32, 1024)
    # Where the existing client draws each tile.
    walls = {(index // width, index % height) for index, tile in enumerate(tiles) if tile}
    return Info(sequence, walls, *struct.unpack("<iff", datagram[11 + size :]))


class Match:
    def __init__(self, link: socket.socket) -> None:
        self.link = link
        self.bullets: dict[int, Bullet] = {}
        self.removed: set[int] = set()

    def ours(self) -> list[Bullet]:
        return [bullet for bullet in self.bullets.values() if bullet.is_ours()]

    def play(self, what: str, firing: bool, vx: float, vy: float, done: Callable[[], object]) -> None:
        """Keeps sending one update until `done`."""
        deadline = time.monotonic() + PATIENCE
        self.link.settimeout(0.05)
        while not done():
            assert time.monotonic() < deadline, f"never: {what}"
            self.link.send(struct.pack("<BfBff", UPDATE, ROTATION, firing, vx, vy))
            try:
                self.read(self.link.recv(65536))
            except TimeoutError:
                continue
        print(what)

    def read(self, datagram: bytes) -> None:
        if datagram[0] == SERVER_INFO:
            return  # A copy that crossed the ack.
        kind, count = struct.unpack_from("<BI", datagram)
        assert kind in (NEW_BULLETS, REMOVE_BULLETS) and len(datagram) <= 1200
        items = list(struct.iter_unpack("<IfffffB" if kind == NEW_BULLETS else "<I", datagram[5:]))
        assert len(items) == count > 0
        for item in items:
            if kind == NEW_BULLETS:
                assert item[0] not in self.bullets, "a bullet was announced twice"
                self.bullets[item[0]] = Bullet(*item)
            else:
                assert item[0] in self.bullets.keys() - self.removed, "an unknown bullet was removed"
                self.removed.add(item[0])


def main(address: str, level: str) -> None:
    host, port = address.rsplit(":", 1)
    link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    link.settimeout(PATIENCE)
    link.connect((host, int(port)))
    link.send(bytes([ANNOUNCE]) + b"python")
    info = read_info(link.recv(65536))
    rows = Path(level).read_text().splitlines()
    assert info.walls == {(x, y) for y, row in enumerate(rows) for x, tile in enumerate(row) if tile == "#"}
    assert (int(info.x), int(info.y)) not in info.walls and info.sequence != info.player
    print("got the map")
    link.send(struct.pack("<BI", INFO_ACK, info.sequence))

    match = Match(link)
    match.play("fired", True, 0, 0, match.ours)
    assert (match.ours()[0].x, match.ours()[0].y) == (info.x, info.y)

    # No message tells a client where it is, but its bullets start there.
    ways = [(1, 0), (-1, 0), (0, 1), (0, -1)]
    dx, dy = next((dx, dy) for dx, dy in ways if (int(info.x) + dx, int(info.y) + dy) not in info.walls)

    def has_moved() -> bool:
        return any((shot.x - info.x) * dx + (shot.y - info.y) * dy > 0.1 for shot in match.ours())

    match.play("moved", True, 1000 * dx, 1000 * dy, has_moved)
    last = match.ours()[-1]
    assert (last.x - info.x) * dy == (last.y - info.y) * dx == 0, "it moved sideways"

    match.play(
        "its bullets went", False, 0, 0, lambda: all(shot.id in match.removed for shot in match.ours())
    )
    match.play("so did others'", False, 0, 0, lambda: match.removed - {shot.id for shot in match.ours()})


if __name__ == "__main__":
    main(*sys.argv[1:])
