"""The notation, values and hashes of docs/wire-format.md."""

import hmac


class Violation(Exception):
    """The server has broken the wire format."""


class Short(Violation):
    """The bytes end before the field does."""


class Reader:
    def __init__(self, data: bytes) -> None:
        self.rest = data

    def take(self, count: int) -> bytes:
        if count > len(self.rest):
            raise Short
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def uint(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def var(self) -> int:
        number = 0
        for place in range(8):
            byte = self.uint(1)
            number |= (byte & 0x7F) << (7 * place)
            if byte < 0x80:
                return number
        raise Violation("a var of more than 8 bytes")

    def string(self) -> str:
        first = self.uint(1)
        return self.take(first if first < 251 else self.uint(2 << (first - 251))).decode()


def uint(number: int, size: int) -> bytes:
    return number.to_bytes(size, "little")


def var(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + var(number >> 7)


def integer(number: int) -> bytes:
    """An unsigned integer in a value."""
    if number < 251:
        return bytes([number])
    tag = next(tag for tag in range(4) if number < 256 ** (2 << tag))
    return bytes([251 + tag]) + uint(number, 2 << tag)


def string(text: str) -> bytes:
    return integer(len(text.encode())) + text.encode()


def mac(key: bytes, text: bytes) -> bytes:
    return hmac.digest(key, text, "sha256")


def fnv(text: str) -> bytes:
    """All 64 bits, of which a 32-bit hash is the first four bytes."""
    state = 0xCBF29CE484222325
    for byte in text.encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return uint(state, 8)
