"""A second client, written from docs/wire-format.md. It joins, makes requests on channel 0, and leaves.

It has one packet in flight, and treats as an error whatever a server has no cause to send it.
"""

import time
from collections import defaultdict
from collections.abc import Callable

from session import PATIENCE, Pipe, Session
from wire import Reader, Short, Violation, fnv, mac, uint, var

PADDING, PING, ACK, CREDIT, CLOCK, CLOSE, STREAM = 0, 1, 2, 3, 4, 7, 32
CONTROL, CALLS = 0, 1
FIRST_CREDIT = 65536
REQUEST, REPLY, REPLAY_START, REPLAY_END = 1, 2, 4, 5
LEFT = 2


class Closed(Exception):
    """The server has closed the connection. The argument is its reason."""


class Lane:
    def __init__(self) -> None:
        self.sent, self.credit = 0, FIRST_CREDIT
        self.received, self.unread = 0, b""
        self.early: dict[int, bytes] = {}
        self.messages: list[bytes] = []

    def insert(self, offset: int, data: bytes) -> None:
        self.early[offset] = max(data, self.early.get(offset, b""), key=len)
        for start in sorted(self.early):
            if start <= self.received:
                new = self.early.pop(start)[self.received - start :]
                self.received += len(new)
                self.unread += new
        items = Reader(self.unread)
        try:
            while True:
                if length := items.var():
                    self.messages.append(items.take(length))
                else:
                    items.var()  # a time mark
                self.unread = items.rest
        except Short:
            pass


class Client:
    def __init__(self, pipe: Pipe, key: str, cipher: int) -> None:
        self.pipe, self.session = pipe, Session(pipe, key, cipher)
        self.born = time.monotonic()
        self.next_number = 0
        self.seen: set[int] = set()
        self.acknowledged: set[int] = set()
        self.lanes: defaultdict[int, Lane] = defaultdict(Lane)
        self.close: tuple[int, bytes] | None = None
        self.declared = self.requests = 0

    def join(self, game_version: int, password: str, login: bytes) -> tuple[int, bytes]:
        """Returns the player's id and the approval data."""
        proof = mac(self.session.transcript, password.encode())
        self.write(CONTROL, b"\x01" + uint(game_version, 4) + proof + login)
        accept = Reader(self.read(CONTROL))
        replay = [self.read(CALLS), self.read(CALLS)]
        if accept.uint(1) != 2 or replay != [bytes([1, REPLAY_START, 0]), bytes([1, REPLAY_END])]:
            raise Violation("no accept and empty replay")
        return accept.uint(8), accept.rest

    def declare(self, name: str, fields: list[str], reply: str) -> int:
        """Returns the type's index."""
        identity = fnv(name) + fnv(reply)[:4] + var(len(name.encode())) + name.encode()
        self.write(
            CONTROL, b"\x03\0" + identity + var(len(fields)) + b"".join(fnv(field)[:4] for field in fields)
        )
        self.declared += 1
        return self.declared - 1

    def request(self, index: int, arguments: bytes) -> tuple[int, bytes]:
        """Returns the reply's status and value."""
        self.requests += 1
        self.write(CALLS, var(2 * index + 1) + bytes([REQUEST]) + var(self.requests) + arguments)
        reply = Reader(self.read(CALLS))
        if (reply.var(), reply.uint(1), reply.var()) != (1, REPLY, self.requests):
            raise Violation("not the reply")
        return reply.uint(1), reply.rest

    def leave(self) -> None:
        self.deliver(
            bytes([CLOSE]) + var(sum(lane.sent for lane in self.lanes.values())) + var(1) + bytes([LEFT])
        )

    def write(self, number: int, body: bytes) -> None:
        lane, data = self.lanes[number], var(len(body)) + body
        while data:
            self.wait(lambda: lane.sent < lane.credit)
            size = min(len(data), lane.credit - lane.sent, 1000)
            self.deliver(bytes([STREAM + number]) + var(lane.sent) + uint(size, 2) + data[:size])
            lane.sent, data = lane.sent + size, data[size:]

    def read(self, number: int) -> bytes:
        lane = self.lanes[number]
        self.wait(lambda: bool(lane.messages))
        return lane.messages.pop(0)

    def deliver(self, frame: bytes) -> None:
        """Repeats a frame in new packets until one of them is acknowledged."""
        numbers = {self.send(frame)}
        self.wait(lambda: bool(numbers & self.acknowledged), lambda: numbers.add(self.send(frame)))

    def wait(self, done: Callable[[], bool], on_silence: Callable[[], None] = lambda: None) -> None:
        deadline = time.monotonic() + PATIENCE
        while not done():
            if self.close and sum(lane.received for lane in self.lanes.values()) >= self.close[0]:
                raise Closed(self.close[1])
            if time.monotonic() > deadline:
                raise TimeoutError
            if (packet := self.pipe.receive()) is None:
                on_silence()
            elif packet[0] in (0x10, 0x11):
                self.receive(*self.session.open(packet))

    def send(self, frames: bytes) -> int:
        clock = bytes([CLOCK]) + var(int((time.monotonic() - self.born) * 1e6))
        self.pipe.send(self.session.seal(self.next_number, frames + clock))
        self.next_number += 1
        return self.next_number - 1

    def receive(self, number: int, payload: bytes) -> None:
        if number in self.seen:
            return
        self.seen.add(number)
        frames, kinds = Reader(payload), set()
        while frames.rest and (kind := frames.uint(1)) != PADDING:
            kinds.add(kind)
            self.take_frame(kind, frames)
        if kinds - {ACK, CLOCK}:
            self.acknowledge()

    def take_frame(self, kind: int, fields: Reader) -> None:
        if kind == ACK:
            top, _delay, _unseen = fields.var(), fields.var(), fields.var()
            for place in range(fields.uint(1)):
                top -= fields.var() if place else 0
                length = fields.var()
                self.acknowledged.update(range(top, top - length, -1))
                top -= length
        elif kind == CREDIT:
            lane = self.lanes[fields.uint(1)]
            lane.credit = max(lane.credit, fields.var())
        elif kind == CLOCK:
            fields.var()
        elif kind == CLOSE:
            self.close = fields.var(), fields.take(fields.var())
        elif kind in (STREAM + CONTROL, STREAM + CALLS):
            self.lanes[kind - STREAM].insert(fields.var(), fields.take(fields.uint(2)))
        elif kind != PING:
            raise Violation(f"frame {kind}")

    def acknowledge(self) -> None:
        """Acknowledges the newest run of packets, with credit that is repeated in case it was lost."""
        largest, run = max(self.seen), 1
        while largest - run in self.seen:
            run += 1
        credit = bytes([CREDIT, CALLS]) + var(self.lanes[CALLS].received + FIRST_CREDIT)
        self.send(bytes([ACK]) + var(largest) + var(0) + var(0) + b"\x01" + var(run) + credit)
