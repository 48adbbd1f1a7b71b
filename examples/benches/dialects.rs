//! Messages per second that one server thread echoes in each dialect, and in netcore's own protocol over TCP.
//!
//! `cargo bench -p netcore-examples --bench dialects [-- PROTOCOL]`

use std::error::Error;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::time::{Duration, Instant};

use netcore::Rate;
use netcore::dialect::Dialect;
use netcore::prelude::*;
use netcore::transport::{CommandFrames, FixedPacks, Framing, TypeByte};
use netcore_examples::{classic, commands, packs};
use serde::{Deserialize, Serialize};

const CLIENTS: usize = 64;
/// Messages in flight for each client. The datagrams of all clients must fit a socket's usual buffer.
const ON_A_STREAM: usize = 16;
const DATAGRAMS: usize = 2;
/// Bytes of content in a message.
const SIZES: [usize; 2] = [32, 960];
/// An unoptimised build only checks that it works.
const DURATION: Duration = Duration::from_millis(if cfg!(debug_assertions) { 200 } else { 2000 });
const PATIENCE: Option<Duration> = Some(Duration::from_secs(10));
const LOOPBACK: &str = "127.0.0.1:0";

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;
/// Gives each client a turn.
type Round = Box<dyn FnMut() -> Result<()>>;

#[derive(Rpc, Serialize, Deserialize)]
struct Native<'a>(&'a str);

/// Counts from its first message.
#[derive(Default)]
struct Mirror {
    echoed: u64,
    began: Option<(Instant, Option<u64>)>,
}

impl Mirror {
    fn echo(&mut self, net: &ServerNet, to: PlayerId, message: &impl Rpc) -> netcore::Result<()> {
        self.began.get_or_insert_with(|| (Instant::now(), cpu_nanos()));
        self.echoed += 1;
        net.rpc(to, message)
    }

    /// Once the time is up: the echoes in a second, and the nanoseconds of CPU for each.
    fn figures(&self) -> Option<(f64, f64)> {
        let (began, cpu) = self.began.filter(|(began, _)| began.elapsed() >= DURATION)?;
        let cpu = cpu_nanos().zip(cpu).map_or(f64::NAN, |(now, then)| (now - then) as f64);
        Some((self.echoed as f64 / began.elapsed().as_secs_f64(), cpu / self.echoed as f64))
    }
}

#[netcore::rpcs]
impl ServerCallbacks for Mirror {
    fn on_player_approval(&mut self, _: &ServerNet, approval: &mut Approval) -> Result<(), Denial> {
        let map = classic::Map::new(1, 1, vec![0]).expect("one tile is a map");
        let info = classic::ServerInfo { sequence: 0, map, player_id: 0, x: 0.0, y: 0.0 };
        approval.message().map_or(Ok(()), |_: classic::Announce| approval.approve_with_message(&info))
    }

    #[rpc]
    fn native(&mut self, net: &ServerNet, from: PlayerId, text: Native<'_>) -> netcore::Result<()> {
        self.echo(net, from, &text)
    }

    #[rpc]
    fn command(&mut self, net: &ServerNet, from: PlayerId, text: commands::Text) -> netcore::Result<()> {
        self.echo(net, from, &text)
    }

    #[rpc]
    fn pack(&mut self, net: &ServerNet, from: PlayerId, text: packs::Text<'_>) -> netcore::Result<()> {
        self.echo(net, from, &text)
    }

    #[rpc]
    fn datagram(
        &mut self,
        net: &ServerNet,
        from: PlayerId,
        ids: classic::RemoveBullets,
    ) -> netcore::Result<()> {
        self.echo(net, from, &ids)
    }
}

struct Rebound;

#[netcore::rpcs]
impl ClientCallbacks for Rebound {
    #[rpc]
    fn native(&mut self, net: &ClientNet, text: Native<'_>) -> netcore::Result<()> {
        net.rpc(&text)
    }
}

/// This thread's user and system time, where Linux tells it.
fn cpu_nanos() -> Option<u64> {
    std::fs::read_to_string("/proc/thread-self/schedstat").ok()?.split(' ').next()?.parse().ok()
}

fn frame<R: Rpc>(framing: impl Framing, message: &R) -> Result<Vec<u8>> {
    let (mut body, mut frame) = (Vec::new(), Vec::new());
    message.encode(&mut body)?;
    framing.write(R::INFO.foreign.ok_or("it has no number")?.1, &body, &mut frame);
    Ok(frame)
}

fn native_clients(server: SocketAddr, content: &str) -> Result<Round> {
    let connect = |_| Client::builder().connect(format!("tcp://{server}"), &mut Rebound);
    let mut clients = (0..CLIENTS).map(connect).collect::<netcore::Result<Vec<_>>>()?;
    while let Some(client) =
        clients.iter_mut().find(|client| client.is_running() && !client.net().is_connected())
    {
        client.poll(&mut Rebound, Duration::from_millis(1))?;
    }
    for client in &clients {
        (0..ON_A_STREAM).try_for_each(|_| client.net().rpc(&Native(content)))?;
    }
    Ok(Box::new(move || {
        Ok(clients.iter_mut().try_for_each(|client| client.poll(&mut Rebound, Duration::ZERO))?)
    }))
}

/// Each login's answer is as long as the login.
fn stream_clients(server: SocketAddr, login: Vec<u8>, message: Vec<u8>) -> Result<Round> {
    let (batch, mut sockets) = (message.repeat(ON_A_STREAM), Vec::new());
    for _ in 0..CLIENTS {
        let mut socket = TcpStream::connect(server)?;
        socket.set_nodelay(true).and(socket.set_read_timeout(PATIENCE))?;
        socket.write_all(&login)?;
        socket.read_exact(&mut login.clone())?;
        sockets.push(socket);
    }
    sockets.iter_mut().try_for_each(|socket| socket.write_all(&batch))?;
    let mut echo = batch.clone();
    Ok(Box::new(move || {
        for socket in &mut sockets {
            socket.read_exact(&mut echo)?;
            assert!(echo == batch, "the echo differs");
            socket.write_all(&batch)?;
        }
        Ok(())
    }))
}

fn datagram_clients(server: SocketAddr, message: Vec<u8>) -> Result<Round> {
    let (mut echo, mut sockets) = ([0; 2048], Vec::new());
    for _ in 0..CLIENTS {
        let socket = UdpSocket::bind(LOOPBACK)?;
        socket.connect(server).and(socket.set_read_timeout(PATIENCE))?;
        socket.send(&frame(TypeByte, &classic::Announce { name: Default::default() })?)?;
        socket.recv(&mut echo)?;
        socket.send(&frame(TypeByte, &classic::InfoAck { sequence: 0 })?)?;
        sockets.push(socket);
    }
    (0..DATAGRAMS).try_for_each(|_| sockets.iter().try_for_each(|socket| socket.send(&message).map(drop)))?;
    Ok(Box::new(move || {
        for socket in sockets.iter().flat_map(|socket| [socket; DATAGRAMS]) {
            let len = socket.recv(&mut echo).map_err(|error| format!("a datagram was lost: {error}"))?;
            // A late copy of the server's info may come between the echoes.
            if echo[..len] == message {
                socket.send(&message)?;
            }
        }
        Ok(())
    }))
}

fn clients(protocol: &str, server: SocketAddr, size: usize) -> Result<Round> {
    let content = &"x".repeat(size);
    match protocol {
        "commands" => {
            let text = commands::Text { content: content.clone(), ..Default::default() };
            stream_clients(
                server,
                frame(CommandFrames, &commands::LoginReq::default())?,
                frame(CommandFrames, &text)?,
            )
        }
        "packs" => {
            let text = packs::Text { content: Some(content), ..Default::default() };
            stream_clients(server, frame(FixedPacks, &packs::Login::default())?, frame(FixedPacks, &text)?)
        }
        "arena" => {
            datagram_clients(server, frame(TypeByte, &classic::RemoveBullets { ids: vec![7; size / 4] })?)
        }
        _ => native_clients(server, content),
    }
}

fn measure(protocol: &str, dialect: Option<Dialect>, size: usize) -> Result<()> {
    let mut config = match dialect {
        Some(dialect) => Server::builder().listen_dialect(dialect, LOOPBACK),
        None => Server::builder().listen(format!("tcp://{LOOPBACK}")),
    };
    (config.limits.inbound_calls, config.limits.inbound_bytes) = (Rate::UNLIMITED, Rate::UNLIMITED);
    let mut server = config.max_players(CLIENTS).start(&mut Mirror::default())?;
    let net = server.net().clone();
    let serving = std::thread::spawn(move || {
        let (mut mirror, mut figures) = (Mirror::default(), None);
        while server.is_running() {
            server.poll(&mut mirror, Duration::MAX)?;
            figures = figures.or_else(|| mirror.figures());
        }
        netcore::Result::<_>::Ok(figures)
    });
    let mut round = clients(protocol, net.local_addr(), size)?;
    let end = Instant::now() + DURATION + Duration::from_millis(200);
    while Instant::now() < end {
        round()?;
    }
    drop(round);
    net.disconnect();
    let figures = serving.join().map_err(|_| "the server panicked")??;
    let (per_second, cpu) = figures.ok_or("the echoes stopped")?;
    println!("| {protocol} | {size} B | {per_second:.0} | {cpu:.0} ns |");
    Ok(())
}

fn main() -> Result<()> {
    let chosen = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let protocols = [
        ("native over TCP", None),
        ("commands", Some(Dialect::command_stream::<commands::LoginReq>())),
        ("packs", Some(Dialect::fixed_packs::<packs::Login>())),
        ("arena", Some(classic::dialect())),
    ];
    println!("| Protocol | Content | Echoes a second | Server CPU for each |\n|---|--:|--:|--:|");
    for (protocol, dialect) in protocols.iter().filter(|(protocol, _)| protocol.contains(&chosen)) {
        SIZES.into_iter().try_for_each(|size| measure(protocol, dialect.clone(), size))?;
    }
    Ok(())
}
