using System;
using System.IO;
using System.Net.Sockets;

/// A direct message, whichever dialect brought it.
sealed class Letter
{
    public int Id;
    public string From, To, Content;
}

/// A client of the message server, written as a Unity game would.
abstract class Connection : IDisposable
{
    readonly TcpClient socket;
    readonly BinaryReader reader;

    protected Connection(string address)
    {
        var parts = address.Split(':');
        // The timeout only turns a hang into a failure.
        socket = new TcpClient(parts[0], int.Parse(parts[1])) { NoDelay = true, ReceiveTimeout = 60000 };
        reader = new BinaryReader(socket.GetStream());
    }

    public abstract bool LogIn(string name, string password);

    /// Returns once the server has stored it.
    public abstract void Send(int id, string to, string content);

    public abstract Letter Receive();

    public abstract void Acknowledge(int id);

    public void Dispose() => socket.Close();

    protected void Write(byte[] frame) => socket.GetStream().Write(frame, 0, frame.Length);

    protected byte[] Read(int count)
    {
        var bytes = reader.ReadBytes(count);
        Check.Equal(bytes.Length, count, "bytes before the end of the stream");
        return bytes;
    }
}

static class Check
{
    public static void Equal<T>(T got, T wanted, string what)
    {
        if (!Equals(got, wanted)) throw new InvalidDataException($"{what}: {got} in place of {wanted}");
    }
}
