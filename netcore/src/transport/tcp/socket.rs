//! Sockets, with the options that a game wants.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use mio::net::{TcpListener, TcpStream};
use socket2::{SockRef, Socket, TcpKeepalive, Type};

use crate::transport::socket::bind;

/// The system lowers this to its own maximum.
const BACKLOG: i32 = 65_535;
/// A peer that has vanished is given up after this long.
const PATIENCE: Duration = Duration::from_secs(60);
/// What fits the 1,280 bytes that every IPv6 path carries.
#[cfg(target_os = "linux")]
const SAFE_SEGMENT: u32 = 1220;
/// Whether an accepted socket has its listener's options.
const INHERITS: bool = cfg!(target_os = "linux");

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = bind(address, Type::STREAM, |socket| {
        tune(socket);
        // Some paths drop larger packets without a word. Peers are told, so this holds both ways.
        #[cfg(target_os = "linux")]
        if !address.ip().is_loopback() {
            let _ = socket.set_tcp_mss(SAFE_SEGMENT);
        }
    })?;
    socket.listen(BACKLOG)?;
    Ok(TcpListener::from_std(socket.into()))
}

pub fn accept(listener: &TcpListener) -> io::Result<(TcpStream, SocketAddr)> {
    let (socket, mut peer) = listener.accept()?;
    if !INHERITS {
        tune(&SockRef::from(&socket));
    }
    peer.set_ip(peer.ip().to_canonical());
    Ok((socket, peer))
}

pub fn dial(source: Option<IpAddr>, server: SocketAddr) -> io::Result<TcpStream> {
    let Some(source) = source else {
        return TcpStream::connect(server).inspect(|socket| tune(&SockRef::from(socket)));
    };
    let socket = bind((source, 0).into(), Type::STREAM, tune)?;
    match socket.connect(&server.into()) {
        #[cfg(unix)]
        Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => {}
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
        connected => connected?,
    }
    Ok(TcpStream::from_std(socket.into()))
}

/// Whether a socket that was dialled has got through.
pub fn is_connected(socket: &TcpStream) -> io::Result<bool> {
    if let Some(error) = socket.take_error()? {
        return Err(error);
    }
    match socket.peer_addr() {
        // Dialling a free port of this machine can connect a socket to itself.
        Ok(peer) if peer == socket.local_addr()? => Err(io::ErrorKind::ConnectionRefused.into()),
        peer => Ok(peer.is_ok()),
    }
}

/// Closes with a reset, so that the system frees what the peer has not taken.
pub fn reset(socket: TcpStream) {
    let _ = SockRef::from(&socket).set_linger(Some(Duration::ZERO));
}

/// None of these is needed to work, and some systems refuse them.
fn tune(socket: &Socket) {
    let _ = socket.set_tcp_nodelay(true);
    let keepalive = TcpKeepalive::new().with_time(PATIENCE / 2);
    #[cfg(any(target_os = "linux", target_os = "android", target_os = "macos", target_os = "ios", windows))]
    let keepalive = keepalive.with_interval(PATIENCE / 20);
    let _ = socket.set_tcp_keepalive(&keepalive);
    // Keepalive rests while data is unacknowledged.
    #[cfg(target_os = "linux")]
    let _ = socket.set_tcp_user_timeout(Some(PATIENCE));
}
