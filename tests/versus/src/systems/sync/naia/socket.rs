//! Plain UDP for naia. Its own client socket binds to the address that leads to the internet, which a
//! private namespace lacks, and logs in over HTTP. Here logging in takes a datagram each way.

use std::collections::VecDeque;
use std::net::{SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use naia_client::transport as client;
use naia_server::transport as server;
use naia_shared::IdentityToken;

use crate::os::socket;

const LOGIN: &[u8] = b"log in";

#[derive(Clone)]
struct Port {
    socket: Arc<UdpSocket>,
    buffer: [u8; 1472],
    /// On the server, those who wait for a token.
    logins: Arc<Mutex<VecDeque<SocketAddr>>>,
}

impl Port {
    fn new(socket: UdpSocket) -> Box<Self> {
        Box::new(Self { socket: socket.into(), buffer: [0; _], logins: Arc::default() })
    }

    fn server(&self) -> client::ServerAddr {
        self.socket.peer_addr().map_or(client::ServerAddr::Finding, client::ServerAddr::Found)
    }
}

pub fn listen() -> Result<(Box<dyn server::Socket>, SocketAddr)> {
    let socket = socket::bind()?;
    let address = socket.local_addr()?;
    Ok((Port::new(socket), address))
}

pub fn dial(server: SocketAddr) -> Result<Box<dyn client::Socket>> {
    let socket = socket::bind()?;
    socket.connect(server)?;
    socket.send(LOGIN)?;
    Ok(Port::new(socket))
}

impl server::Socket for Port {
    fn listen(self: Box<Self>) -> server::ListenResult {
        (self.clone(), self.clone(), self.clone(), self)
    }
}

impl server::PacketSender for Port {
    fn send(&self, address: &SocketAddr, payload: &[u8]) -> Result<(), server::SendError> {
        self.socket.send_to(payload, address).map(drop).map_err(|_| server::SendError)
    }
}

impl server::PacketReceiver for Port {
    fn receive(&mut self) -> Result<Option<(SocketAddr, &[u8])>, server::RecvError> {
        while let Ok((length, from)) = self.socket.recv_from(&mut self.buffer) {
            if self.buffer[..length] != *LOGIN {
                return Ok(Some((from, &self.buffer[..length])));
            }
            self.logins.lock().unwrap().push_back(from);
        }
        Ok(None)
    }
}

impl server::AuthReceiver for Port {
    fn receive(&mut self) -> Result<Option<(SocketAddr, &[u8])>, server::RecvError> {
        Ok(self.logins.lock().unwrap().pop_front().map(|from| (from, &[][..])))
    }
}

impl server::AuthSender for Port {
    fn accept(&self, address: &SocketAddr, token: &IdentityToken) -> Result<(), server::SendError> {
        server::PacketSender::send(self, address, token.as_bytes())
    }

    fn reject(&self, address: &SocketAddr) -> Result<(), server::SendError> {
        panic!("naia gave up on {address}")
    }
}

type Halves =
    (Box<dyn client::IdentityReceiver>, Box<dyn client::PacketSender>, Box<dyn client::PacketReceiver>);

impl client::Socket for Port {
    fn connect(self: Box<Self>) -> Halves {
        (self.clone(), self.clone(), self)
    }

    fn connect_with_auth(self: Box<Self>, _: Vec<u8>) -> Halves {
        self.connect()
    }

    fn connect_with_auth_headers(self: Box<Self>, _: Vec<(String, String)>) -> Halves {
        self.connect()
    }

    fn connect_with_auth_and_headers(self: Box<Self>, _: Vec<u8>, _: Vec<(String, String)>) -> Halves {
        self.connect()
    }
}

impl client::IdentityReceiver for Port {
    fn receive(&mut self) -> client::IdentityReceiverResult {
        match client::PacketReceiver::receive(self) {
            Ok(Some(token)) => client::IdentityReceiverResult::Success(String::from_utf8_lossy(token).into()),
            _ => client::IdentityReceiverResult::Waiting,
        }
    }
}

impl client::PacketSender for Port {
    fn send(&self, payload: &[u8]) -> Result<(), client::SendError> {
        self.socket.send(payload).map(drop).map_err(|_| client::SendError)
    }

    fn server_addr(&self) -> client::ServerAddr {
        self.server()
    }
}

impl client::PacketReceiver for Port {
    fn receive(&mut self) -> Result<Option<&[u8]>, client::RecvError> {
        Ok(self.socket.recv(&mut self.buffer).ok().map(|length| &self.buffer[..length]))
    }

    fn server_addr(&self) -> client::ServerAddr {
        self.server()
    }
}
