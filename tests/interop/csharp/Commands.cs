using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Net;
using System.Text;

/// A proto3 message of int32 and string fields.
sealed class Proto
{
    readonly SortedDictionary<int, object> fields = new SortedDictionary<int, object>();

    public object this[int tag] { set { fields[tag] = value; } }

    public int Number(int tag) => fields.ContainsKey(tag) ? (int)fields[tag] : 0;

    public string Text(int tag) => fields.ContainsKey(tag) ? (string)fields[tag] : "";

    public byte[] ToBytes()
    {
        var bytes = new List<byte>();
        foreach (var field in fields.Where(field => !Equals(field.Value, 0) && !Equals(field.Value, "")))
        {
            var text = field.Value is string ? Encoding.UTF8.GetBytes((string)field.Value) : null;
            WriteVarint(bytes, field.Key << 3 | (text == null ? 0 : 2));
            WriteVarint(bytes, text?.Length ?? (int)field.Value);
            bytes.AddRange(text ?? new byte[0]);
        }
        return bytes.ToArray();
    }

    public static Proto Parse(byte[] body)
    {
        var message = new Proto();
        var reader = new BinaryReader(new MemoryStream(body));
        while (reader.BaseStream.Position < body.Length)
        {
            int key = ReadVarint(reader), value = ReadVarint(reader);
            message[key >> 3] = (key & 7) == 0 ? (object)value : Encoding.UTF8.GetString(reader.ReadBytes(value));
        }
        return message;
    }

    static void WriteVarint(List<byte> bytes, long value)
    {
        var rest = (ulong)value;
        for (; rest >= 0x80; rest >>= 7) bytes.Add((byte)(rest | 0x80));
        bytes.Add((byte)rest);
    }

    static int ReadVarint(BinaryReader reader)
    {
        long value = 0;
        for (var shift = 0; ; shift += 7)
        {
            long next = reader.ReadByte();
            value |= (next & 0x7f) << shift;
            if (next < 0x80) return (int)value;
        }
    }
}

sealed class CommandClient : Connection
{
    const short Login = 100, Text = 101, Ack = 103;

    public CommandClient(string address) : base(address) { }

    public override bool LogIn(string name, string password)
    {
        Write(Login, new Proto { [1] = name, [2] = password });
        var reply = Expect(Login);
        if (reply.Number(1) == 1) return false;
        Check.Equal((reply.Number(1), reply.Number(2) > 0, reply.Text(3)), (0, true, name), "the login's reply");
        return true;
    }

    public override void Send(int id, string to, string content)
    {
        Write(Text, new Proto { [1] = id, [2] = "forged", [3] = to, [4] = content });
        Check.Equal(Expect(Ack).Number(1), id, "the ack's id");
    }

    public override Letter Receive()
    {
        var text = Expect(Text);
        return new Letter { Id = text.Number(1), From = text.Text(2), To = text.Text(3), Content = text.Text(4) };
    }

    public override void Acknowledge(int id) => Write(Ack, new Proto { [1] = id });

    void Write(short command, Proto message)
    {
        var body = message.ToBytes();
        var head = new[] { (short)(4 + body.Length), command }.Select(IPAddress.HostToNetworkOrder);
        Write(head.SelectMany(BitConverter.GetBytes).Concat(body).ToArray());
    }

    Proto Expect(short command)
    {
        var length = ReadShort();
        Check.Equal(ReadShort(), command, "the command");
        return Proto.Parse(Read(length - 4));
    }

    short ReadShort() => IPAddress.NetworkToHostOrder(BitConverter.ToInt16(Read(2), 0));
}
