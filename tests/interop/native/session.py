"""Packets over UDP and TCP, the handshake, and sealing."""

import socket
import time

from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from noise.connection import NoiseConnection  # type: ignore[import-untyped]
from wire import Reader, Violation, mac, uint

PROLOGUE = b"netcore" + uint(1, 2)
CHACHA, AES = 0, 1
PATIENCE = 60.0
RESEND = 0.2


class WrongKey(Exception):
    """The server does not hold the key of the join string."""


class Pipe:
    """Carries whole packets to one address of a join string."""

    def __init__(self, address: str) -> None:
        scheme, _, rest = address.rpartition("://")
        host, _, port = rest.rpartition(":")
        self.is_stream = scheme == "tcp"
        self.socket = socket.socket(type=socket.SOCK_STREAM if self.is_stream else socket.SOCK_DGRAM)
        self.socket.connect((host, int(port)))
        self.socket.settimeout(RESEND)
        self.unread = b""

    def send(self, packet: bytes) -> None:
        self.socket.sendall(len(packet).to_bytes(4, "big") + packet if self.is_stream else packet)

    def receive(self) -> bytes | None:
        """The next packet, or None when it is time to repeat what is unanswered."""
        try:
            if not self.is_stream:
                return self.socket.recv(2048)
            while len(self.unread) < (end := 4 + int.from_bytes(self.unread[:4], "big")):
                if not (more := self.socket.recv(65536)):
                    raise ConnectionResetError
                self.unread += more
        except TimeoutError:
            return None
        packet, self.unread = self.unread[4:end], self.unread[end:]
        return packet


class Keys:
    """The keys of one direction."""

    def __init__(self, secret: bytes, cipher: int) -> None:
        self.secret, self.cipher = secret, cipher

    def of(self, number: int) -> tuple[AESGCM | ChaCha20Poly1305, bytes]:
        """The cipher and nonce of a packet."""
        secret = self.secret
        for _ in range(0 if number < 64 else 1 + (number >> 22)):
            secret = mac(secret, b"netcore next")
        key = mac(secret, b"netcore key")
        return AESGCM(key[:16]) if self.cipher == AES else ChaCha20Poly1305(key), bytes(4) + uint(number, 8)


class Session:
    """A finished handshake. It lives for fewer than 2^32 packets, so headers hold whole numbers."""

    def __init__(self, pipe: Pipe, key: str, offer: int) -> None:
        noise = NoiseConnection.from_name(b"Noise_NX_25519_ChaChaPoly_SHA256")
        noise.set_as_initiator()
        noise.set_prologue(PROLOGUE)
        noise.start_handshake()
        state = noise.noise_protocol.handshake_state  # the library lets go of it when it finishes
        welcome = greet(pipe, bytes(noise.write_message(bytes([offer]))))
        payload = Reader(bytes(noise.read_message(welcome)))
        if state.rs.public_bytes != bytes.fromhex(key):
            raise WrongKey
        self.cipher, self.id = payload.uint(1), payload.take(8)
        if self.cipher > offer:
            raise Violation("a cipher that was not offered")
        self.transcript: bytes = noise.get_handshake_hash()
        self.outgoing = Keys(noise.noise_protocol.cipher_state_encrypt.k, self.cipher)
        self.incoming = Keys(noise.noise_protocol.cipher_state_decrypt.k, self.cipher)

    def seal(self, number: int, frames: bytes) -> bytes:
        header = b"\x11" + self.id + uint(number, 4)
        cipher, nonce = self.outgoing.of(number)
        return header + cipher.encrypt(nonce, frames, header)

    def open(self, packet: bytes) -> tuple[int, bytes]:
        number = Reader(packet[1:]).uint(4)
        cipher, nonce = self.incoming.of(number)
        return number, cipher.decrypt(nonce, packet[5:], packet[:5])


def greet(pipe: Pipe, first_message: bytes) -> bytes:
    """Says hello until it is welcomed, and returns the second Noise message."""
    cookie, deadline = bytes(16), time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        pipe.send((b"\x01" + PROLOGUE + first_message + cookie).ljust(160, b"\0"))
        answer = pipe.receive() or b"\0"
        if answer[0] == 3:
            return answer[1:]
        if answer[1:17] == first_message[:16]:
            if answer[0] == 4:
                raise ConnectionRefusedError(f"refusal {answer[17]}")
            cookie = answer[17:33]
    raise TimeoutError
