//! What makes a socket behave alike on every system.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use socket2::{Domain, Socket, Type};

/// Opens a socket that does not block, lets `prepare` set options, and binds it so that no other can
/// take its port. `[::]` serves IPv4 as well, or only IPv4 on a system without IPv6.
pub fn bind(address: SocketAddr, kind: Type, prepare: impl Fn(&Socket)) -> io::Result<Socket> {
    let socket = match Socket::new(Domain::for_address(address), kind, None) {
        Err(_) if address.is_ipv6() && address.ip().is_unspecified() => {
            return bind((Ipv4Addr::UNSPECIFIED, address.port()).into(), kind, prepare);
        }
        socket => socket?,
    };
    socket.set_nonblocking(true)?;
    if address.is_ipv6() {
        // Windows and the BSDs default to IPv6 only, and OpenBSD insists on it.
        let _ = socket.set_only_v6(false);
    }
    // Without this, another program could bind the port again and take its traffic.
    #[cfg(windows)]
    socket.set_exclusive_address(true)?;
    // Without this, a listener could not start while its predecessor's streams wind down.
    #[cfg(unix)]
    if kind == Type::STREAM {
        socket.set_reuse_address(true)?;
    }
    prepare(&socket);
    socket.bind(&address.into())?;
    Ok(socket)
}

/// Asks for a buffer of `bytes`, or the most that is granted. Linux lowers a size that is too large,
/// but macOS refuses it and keeps its default, which is 9 KiB for sending.
pub fn grow_buffer(bytes: usize, set: impl Fn(usize) -> io::Result<()>) {
    (0..8).any(|halvings| set(bytes >> halvings).is_ok());
}

/// Whether a failed receive concerns one datagram, so that the next can be read at once. Windows
/// reports in this way that an earlier one met a closed port or expired, and that this one was too large.
pub fn is_one_datagrams_error(error: &io::Error) -> bool {
    const WSAEMSGSIZE: i32 = 10_040;
    const WSAENETRESET: i32 = 10_052;
    error.kind() == io::ErrorKind::ConnectionReset
        || cfg!(windows) && matches!(error.raw_os_error(), Some(WSAEMSGSIZE | WSAENETRESET))
}

/// Whether a send failed only because the interface's queue is full. Linux drops such a datagram silently.
pub fn is_congestion(error: &io::Error) -> bool {
    #[cfg(unix)]
    use libc::ENOBUFS;
    #[cfg(not(unix))]
    const ENOBUFS: i32 = 10_055;
    error.raw_os_error() == Some(ENOBUFS)
}
