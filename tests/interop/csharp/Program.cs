using System;

/// Takes the addresses of a new message server's packs and commands, and talks in each pair of dialects.
static class Program
{
    const string Password = "pässwörd";
    static readonly string[] Contents = { "hello", "", "你好, 🎲\r\n\0", new string('x', 200), new string('é', 470) };
    static readonly int[] Ids = { 1, -1, 200, 70000, int.MinValue };

    static void Main(string[] addresses)
    {
        Func<string, Connection> connect = dialect =>
            dialect == "packs" ? (Connection)new PackClient(addresses[0]) : new CommandClient(addresses[1]);
        var dialects = new[] { "packs", "commands" };
        foreach (var from in dialects)
        {
            foreach (var to in dialects)
            {
                string sender = $"Zoë {from} {to}", recipient = $"明 {from} {to}";
                Register(addresses[0], sender, recipient);
                Talk(() => LogIn(connect(from), sender), sender, () => LogIn(connect(to), recipient), recipient);
                Console.WriteLine($"{from} to {to}");
            }
        }
    }

    static void Register(string address, params string[] names)
    {
        using (var guest = new PackClient(address))
        {
            guest.Greet();
            foreach (var name in names) Check.Equal(guest.Register(name, Password), true, "registering");
            Check.Equal(guest.Register(names[0], "another"), false, "registering a taken name");
        }
    }

    static Connection LogIn(Connection connection, string name)
    {
        Check.Equal(connection.LogIn(name, "another"), false, "a wrong password");
        Check.Equal(connection.LogIn(name, Password), true, "the second try");
        return connection;
    }

    static void Talk(Func<Connection> joinSender, string sender, Func<Connection> joinRecipient, string recipient)
    {
        using (var first = joinSender())
        {
            // These wait for the recipient, who acknowledges all but the last.
            for (var index = 0; index < Contents.Length; index++) first.Send(Ids[index], recipient, Contents[index]);
            var last = Contents[Contents.Length - 1];
            using (var second = joinRecipient())
            {
                foreach (var content in Contents)
                {
                    var id = Expect(second, sender, recipient, content);
                    if (content != last) second.Acknowledge(id);
                }
                second.Send(1, sender, "thanks");
                first.Acknowledge(Expect(first, recipient, sender, "thanks"));
            }
            using (var again = joinRecipient())
            {
                Expect(again, sender, recipient, last);
                first.Send(2, recipient, "live");
                Expect(again, sender, recipient, "live");
            }
        }
    }

    static int Expect(Connection connection, string from, string to, string content)
    {
        var letter = connection.Receive();
        Check.Equal((letter.Id > 0, letter.From, letter.To, letter.Content), (true, from, to, content), "the text");
        return letter.Id;
    }
}
