"""A stand-in for an existing server: `stand_in.py commands|packs|arena`.

It prints its address on loopback, plays one fixed part, and fails if the client strays from its own.
A stream's server denies its first client, and sends each text of the second back in reverse.
"""

import socket
import struct
import sys
from collections.abc import Callable

import messages
from messages import Fields

# This only turns a hang into a failure.
socket.setdefaulttimeout(60)


def expect(got: object, wanted: object) -> None:
    if got != wanted:
        sys.exit(f"got {got!r} in place of {wanted!r}")


class Peer:
    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.connection = connection
        self.read = connection.makefile("rb").read

    def send(self, frame: bytes) -> None:
        """In pieces, as reads may end anywhere."""
        for piece in frame[:1], frame[1:5], frame[5:]:
            self.connection.sendall(piece)

    def send_command(self, number: int, name: str, **fields: int | str) -> None:
        body = messages.write_command(name, fields)
        self.send(struct.pack(">hh", 4 + len(body), number) + body)

    def command(self, number: int, name: str) -> Fields | None:
        if not (head := self.read(4)):
            return None
        length, command = struct.unpack(">hh", head)
        expect(command, number)
        return messages.read_command(name, self.read(length - 4))

    def send_pack(self, number: int, **fields: int | str | None) -> None:
        blank = {name: 0 if kind is int else None for name, kind in messages.pack_members(number).items()}
        body = messages.write_pack({**blank, **fields, "packType": number})
        self.send(struct.pack("<ii1016s", number, len(body), body))

    def pack(self, number: int) -> Fields | None:
        if not (pack := self.read(1024)):
            return None
        pack_type, length, body = struct.unpack("<ii1016s", pack)
        fields = messages.read_pack(number, body[:length])
        expect((pack_type, fields["packType"], any(body[length:])), (number, number, False))
        return fields


def serve_commands(peer: Peer, password: str) -> None:
    expect(peer.command(100, "LoginReq"), {"username": "Zoë", "password": password})
    if password == "right":
        peer.send_command(100, "LoginRsp", userid=7, username="Zoë", glod=-300)
    else:
        peer.send_command(100, "LoginRsp", result=1)
    while text := peer.command(101, "Text"):
        peer.send_command(-5, "Ack")
        peer.send_command(101, "Text", message_id=text["message_id"], content=text["content"][::-1])


def serve_packs(peer: Peer, password: str) -> None:
    peer.send_pack(1007)
    login = peer.pack(1) or {}
    expect((login["username"], login["password"]), ("Zoë", password))
    peer.send_pack(1001, messageId=login["messageId"], success=password == "right")
    while text := peer.pack(5):
        peer.send_pack(1004)
        peer.send_pack(5, messageId=text["messageId"], content=text["content"][::-1])


def serve_stream(serve: Callable[[Peer, str], None]) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(f"127.0.0.1:{listener.getsockname()[1]}", flush=True)
        for password in "wrong", "right":
            with listener.accept()[0] as connection:
                serve(Peer(connection), password)


def serve_arena() -> None:
    """Acts as if the first announce and the first ack were lost."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        print(f"127.0.0.1:{server.getsockname()[1]}", flush=True)
        announce, client = server.recvfrom(2048)
        expect((announce, server.recv(2048)), (b"\0Zo?", b"\0Zo?"))

        def receive(kind: int) -> bytes:
            while (datagram := server.recv(2048)) == announce:
                pass
            expect(datagram[0], kind)
            return datagram[1:]

        # 256 by 128 tiles: 300 of wall, and then floor and wall by turns.
        runs = bytes([255, 9, 45, 9, 0, 3]) + bytes([1, 0, 1, 1]) * 16_000 + bytes([255, 0, 213, 0])
        info = (
            struct.pack("<BIBBI", 1, 0xDEADBEEF, 255, 127, len(runs))
            + runs
            + struct.pack("<iff", -3, 1.5, 2.5)
        )
        for _ in range(2):
            server.sendto(info, client)
            expect(receive(2), struct.pack("<I", 0xDEADBEEF))
        server.sendto(struct.pack("<BII", 5, 1, 40), client)
        rotation, firing, vx, vy = struct.unpack("<f?ff", receive(3))
        server.sendto(struct.pack("<BII5fB", 4, 1, 41, rotation, 0, vx, vy, 0.25, firing), client)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["commands"]:
            serve_stream(serve_commands)
        case ["packs"]:
            serve_stream(serve_packs)
        case ["arena"]:
            serve_arena()
        case _:
            sys.exit(__doc__)
