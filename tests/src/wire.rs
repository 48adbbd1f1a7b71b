//! Everything that can carry a connection.

use std::fmt::Debug;
use std::io;
use std::net::SocketAddr;
use std::sync::LazyLock;

use netcore::prelude::*;
use netcore::transport::{
    CommandFrames, FixedPacks, Framing, LengthPrefix, MemoryNetwork, Tcp, Transport, Udp,
};

static MEMORY: LazyLock<MemoryNetwork> = LazyLock::new(MemoryNetwork::new);

/// The simulator, or a built-in transport.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Simulated,
    Udp,
    PortableUdp,
    Memory,
    Tcp,
    TcpCommands,
    TcpPacks,
}

impl Wire {
    /// One of each kind that runs on the real clock.
    pub const REAL: [Wire; 4] = [Wire::Udp, Wire::PortableUdp, Wire::Memory, Wire::Tcp];

    /// Whether it is TCP, with any framing.
    pub fn is_tcp(self) -> bool {
        matches!(self, Wire::Tcp | Wire::TcpCommands | Wire::TcpPacks)
    }

    /// Opens a client's transport towards a server, or else a server's. A TCP client's port is the
    /// system's choice.
    pub fn open(
        self,
        memory: &MemoryNetwork,
        address: SocketAddr,
        server: Option<SocketAddr>,
    ) -> io::Result<Box<dyn Transport>> {
        fn tcp(at: SocketAddr, server: Option<SocketAddr>, framing: impl Framing) -> io::Result<Tcp> {
            match server {
                Some(server) => Tcp::towards(server, framing),
                None => Tcp::listen(at, framing),
            }
        }
        Ok(match self {
            Wire::Udp => Box::new(Udp::bind(address)?),
            Wire::PortableUdp => Box::new(Udp::bind(address)?.portable()),
            Wire::Memory => Box::new(memory.bind(address)?),
            Wire::Tcp => Box::new(tcp(address, server, LengthPrefix)?),
            Wire::TcpCommands => Box::new(tcp(address, server, CommandFrames)?),
            Wire::TcpPacks => Box::new(tcp(address, server, FixedPacks)?),
            Wire::Simulated => unreachable!("the simulator has its own sockets"),
        })
    }

    /// A transport that listens on `address`.
    pub fn listen(self, address: &str) -> Box<dyn Transport> {
        self.open(&MEMORY, address.parse().unwrap(), None).unwrap()
    }

    /// A transport that reaches a server on this machine, from that server's own IP address.
    pub fn towards(self, server: SocketAddr) -> io::Result<Box<dyn Transport>> {
        self.open(&MEMORY, (server.ip(), 0).into(), Some(server))
    }

    /// A server on a free port of loopback.
    pub fn server(self) -> ServerConfig {
        Server::builder().transport(self.listen("127.0.0.1:0"))
    }

    /// A client for [`Self::server`].
    pub fn client(self) -> ClientConfig {
        Client::builder().transport(move |server| self.towards(server))
    }
}

/// Runs each case on a thread that is named after it.
pub fn side_by_side<T: Debug + Send>(cases: impl IntoIterator<Item = T>, run: impl Fn(T) + Sync) {
    let (run, test) = (&run, std::thread::current());
    std::thread::scope(|scope| {
        for case in cases {
            let name = format!("{} {case:?}", test.name().unwrap_or_default());
            std::thread::Builder::new().name(name).spawn_scoped(scope, move || run(case)).unwrap();
        }
    });
}
