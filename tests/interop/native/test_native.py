"""The Python client against a real server, whose program is named by NATIVE_SERVER."""

import os
import subprocess
import unittest

from client import Client, Closed
from session import AES, CHACHA, Pipe, WrongKey
from wire import Reader, integer, string, uint

PASSWORD = "sésame"
LOGIN = b"\x02" + string("Zoë") + integer(70_000)


class OverUdp(unittest.TestCase):
    place = 0

    def setUp(self) -> None:
        self.server = self.enterContext(
            subprocess.Popen([os.environ["NATIVE_SERVER"]], stdout=subprocess.PIPE)
        )
        self.addCleanup(self.server.kill)
        addresses, _, self.key = self.server_says().partition("#")
        self.address = addresses.split(",")[self.place]

    def server_says(self) -> str:
        assert self.server.stdout
        return self.server.stdout.readline().decode().strip()

    def connect(self, key: str, cipher: int = CHACHA) -> Client:
        pipe = Pipe(self.address)
        self.addCleanup(pipe.socket.close)
        self.assertEqual(pipe.is_stream, self.place == 1)
        return Client(pipe, key, cipher)

    def test_joins_asks_and_leaves(self) -> None:
        players = set()
        for cipher in CHACHA, AES:
            client = self.connect(self.key, cipher)
            player, approval = client.join(4, PASSWORD, LOGIN)
            players.add(player)
            self.assertEqual(approval, b"\0" + string("welcome, Zoë"))
            self.assertEqual(self.server_says(), "login Zoë 70000")
            repeat = client.declare("Repeat", ["text:str", "times:u32"], "str")
            # The large ones pass the first credit, and all together the first change of keys, in both directions.
            for text, times in [("né", 3), ("x" * 100_000, 2), ("ab", 300)] + [("again", 1)] * 64:
                status, value = client.request(repeat, string(text) + integer(times))
                self.assertEqual((status, value[0], Reader(value[1:]).string()), (0, 0, text * times))
            client.leave()
            self.assertEqual(self.server_says(), "Left")
        self.assertEqual(len(players), 2)

    def test_a_changed_type_has_no_handler(self) -> None:
        client = self.connect(self.key)
        client.join(4, PASSWORD, LOGIN)
        changed = client.declare("Repeat", ["text:str", "times:u64"], "str")
        self.assertEqual(client.request(changed, string("a") + integer(1)), (2, b""))

    def test_another_key_is_noticed(self) -> None:
        with self.assertRaises(WrongKey):
            self.connect("A" * len(self.key))

    def test_denials_give_their_reasons(self) -> None:
        versions = b"\x01" + uint(9, 4) + uint(3, 4) + uint(5, 4)
        for version, password, login, reason in [
            (9, PASSWORD, LOGIN, versions),
            (4, "sesame", LOGIN, b"\x08"),
            (4, PASSWORD, LOGIN[:3], b"\x0b"),
        ]:
            with self.assertRaises(Closed) as closed:
                self.connect(self.key).join(version, password, login)
            self.assertEqual(closed.exception.args, (reason,))


class OverTcp(OverUdp):
    place = 1
