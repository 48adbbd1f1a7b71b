"""The bodies of both stream dialects, through Google's protobuf and the msgpack package."""

import re
from pathlib import Path
from typing import Any

import msgpack
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Fields = dict[str, Any]

PROTO = Path(__file__).parents[2] / "examples" / "message-server.proto"

CREDENTIALS = {"username": str, "password": str}
# Each pack's own members, and their kinds.
PACKS: dict[int, dict[str, type]] = {
    1: {**CREDENTIALS},
    2: {**CREDENTIALS},
    3: {},
    4: {},
    5: {"fromUser": str, "toUser": str, "content": str},
    6: {"toUser": str, "content": str},
    **{number: {"success": bool} for number in range(1001, 1008)},
}


def pack_members(number: int) -> dict[str, type]:
    """All the members of a pack, in the order of its array."""
    members = {"packType": int, "messageId": int, "fromId": int, "toId": int, **PACKS[number]}
    return dict(sorted(members.items()))


def write_pack(fields: Fields, *, old_strings: bool = False) -> bytes:
    """An ack whose success is None has four items. Old writers have no str8."""
    names = [
        name for name in pack_members(fields["packType"]) if name != "success" or fields[name] is not None
    ]
    body: bytes = msgpack.packb([fields[name] for name in names], use_bin_type=not old_strings)
    return body


def read_pack(number: int, body: bytes) -> Fields:
    items, names = msgpack.unpackb(body), list(pack_members(number))
    if "success" in names and len(items) == 4:
        items.insert(names.index("success"), None)
    return dict(zip(names, items, strict=True))


def load_commands() -> dict[str, Any]:
    """The classes that the .proto file declares. It is simple enough to read without protoc."""
    file = descriptor_pb2.FileDescriptorProto(name=PROTO.name, syntax="proto3")
    field = descriptor_pb2.FieldDescriptorProto
    for name, text in re.findall(r"^message (\w+) \{(.*?)^\}", PROTO.read_text(), re.DOTALL | re.MULTILINE):
        message = file.message_type.add(name=name)
        for enum_name, values in re.findall(r"enum (\w+) \{(.*?)\}", text, re.DOTALL):
            enum = message.enum_type.add(name=enum_name)
            for value, number in re.findall(r"(\w+) = (\d+);", values):
                enum.value.add(name=value, number=int(number))
        for kind, member, number in re.findall(r"(\w+) (\w+) = (\d+);", text):
            added = message.field.add(name=member, number=int(number), label=field.LABEL_OPTIONAL)
            added.type = {"string": field.TYPE_STRING, "int32": field.TYPE_INT32}.get(kind, field.TYPE_ENUM)
            if added.type == field.TYPE_ENUM:
                added.type_name = f".{name}.{kind}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    names = [message.name for message in file.message_type]
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in names}


COMMANDS = load_commands()


def command_members(name: str) -> dict[str, type]:
    return {field.name: type(field.default_value) for field in COMMANDS[name].DESCRIPTOR.fields}


def write_command(name: str, fields: Fields) -> bytes:
    return bytes(COMMANDS[name](**fields).SerializeToString())


def read_command(name: str, body: bytes) -> Fields:
    message = COMMANDS[name].FromString(body)
    return {member: getattr(message, member) for member in command_members(name)}
