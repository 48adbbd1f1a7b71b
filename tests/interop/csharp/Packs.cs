using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Text;

public class Pack
{
    public int packType, messageId, fromId, toId;
}

public class LoginPack : Pack
{
    public string username, password;
}

public class TextPack : Pack
{
    public string fromUser, toUser, content;
}

public class VerdictPack : Pack
{
    public bool success;
}

/// An array of a class's members, sorted by name. Like MsgPack-Cli, it throws if their count differs.
static class PackSerializer
{
    public static byte[] Write(Pack pack)
    {
        var members = Members(pack);
        var items = members.SelectMany(member => Item(member.GetValue(pack)));
        return items.Prepend((byte)(0x90 | members.Length)).ToArray();
    }

    public static T Read<T>(byte[] body) where T : Pack, new()
    {
        var pack = new T();
        var reader = new BinaryReader(new MemoryStream(body));
        Check.Equal(reader.ReadByte() - 0x90, Members(pack).Length, $"the items of a {typeof(T)}");
        foreach (var member in Members(pack)) member.SetValue(pack, ReadItem(reader));
        Check.Equal(reader.BaseStream.Position, body.Length, "the body's length");
        return pack;
    }

    static FieldInfo[] Members(Pack pack) =>
        pack.GetType().GetFields().OrderBy(member => member.Name, StringComparer.InvariantCulture).ToArray();

    static IEnumerable<byte> Item(object value)
    {
        if (value == null) return Head(0xc0);
        if (value is bool) return Head((bool)value ? 0xc3 : 0xc2);
        if (value is string)
        {
            var text = Encoding.UTF8.GetBytes((string)value);
            var length = text.Length;
            return (length < 32 ? Head(0xa0 | length) : length < 256 ? Head(0xd9, length, 1) : Head(0xda, length, 2))
                .Concat(text);
        }
        var number = (int)value;
        if (number >= -32 && number < 128) return Head(number);
        return number == (sbyte)number ? Head(0xd0, number, 1)
            : number == (short)number ? Head(0xd1, number, 2)
            : Head(0xd2, number, 4);
    }

    static IEnumerable<byte> Head(int marker, int number = 0, int width = 0) =>
        Enumerable.Range(0, width).Reverse().Select(index => (byte)(number >> 8 * index)).Prepend((byte)marker);

    /// Takes only the forms that MsgPack-Cli itself writes.
    static object ReadItem(BinaryReader reader)
    {
        Func<int, int> number = width => reader.ReadBytes(width).Aggregate(0, (high, low) => high << 8 | low);
        Func<int, string> text = length => Encoding.UTF8.GetString(reader.ReadBytes(length));
        var marker = reader.ReadByte();
        if (marker < 0x80 || marker >= 0xe0) return (int)(sbyte)marker;
        if (marker >> 5 == 5) return text(marker & 31);
        switch (marker)
        {
            case 0xc0: return null;
            case 0xc2: return false;
            case 0xc3: return true;
            case 0xd0: return (int)(sbyte)number(1);
            case 0xd1: return (int)(short)number(2);
            case 0xd2: return number(4);
            case 0xd9: return text(number(1));
            case 0xda: return text(number(2));
            default: throw new InvalidDataException($"the marker {marker:x}");
        }
    }
}

sealed class PackClient : Connection
{
    const int Login = 1, Registration = 2, Ping = 3, Text = 5, AckOf = 1000, Connected = 1007;

    public PackClient(string address) : base(address) => Expect<Pack>(Connected);

    public bool Register(string name, string password) => Present(Registration, name, password);

    public override bool LogIn(string name, string password) => Present(Login, name, password);

    public void Greet() => Ask<Pack>(new Pack { packType = Ping, messageId = 200 });

    public override void Send(int id, string to, string content) =>
        Ask<Pack>(new TextPack { packType = Text, messageId = id, fromUser = "forged", toUser = to, content = content });

    public override Letter Receive()
    {
        var text = Expect<TextPack>(Text);
        return new Letter { Id = text.messageId, From = text.fromUser, To = text.toUser, Content = text.content };
    }

    public override void Acknowledge(int id) => Write(new Pack { packType = AckOf + Text, messageId = id });

    bool Present(int type, string name, string password) =>
        Ask<VerdictPack>(new LoginPack { packType = type, messageId = -70000, username = name, password = password })
            .success;

    T Ask<T>(Pack question) where T : Pack, new()
    {
        Write(question);
        var answer = Expect<T>(AckOf + question.packType);
        Check.Equal(answer.messageId, question.messageId, "the ack's id");
        return answer;
    }

    void Write(Pack pack)
    {
        var body = PackSerializer.Write(pack);
        var frame = new byte[1024];
        var writer = new BinaryWriter(new MemoryStream(frame));
        writer.Write(pack.packType);
        writer.Write(body.Length);
        writer.Write(body);
        Write(frame);
    }

    T Expect<T>(int type) where T : Pack, new()
    {
        var reader = new BinaryReader(new MemoryStream(Read(1024)));
        Check.Equal(reader.ReadInt32(), type, "the pack's type");
        var pack = PackSerializer.Read<T>(reader.ReadBytes(reader.ReadInt32()));
        Check.Equal((pack.packType, reader.ReadBytes(1024).Max()), (type, (byte)0), "packType and the padding");
        return pack;
    }
}
