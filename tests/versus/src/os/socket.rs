//! Loopback sockets, set up alike for every system.

use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::Result;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::socket::{getsockopt, setsockopt, sockopt};

/// The size asked for each socket's send and receive buffers.
pub const BUFFER_BYTES: usize = 4 << 20;

/// A non-blocking socket on a free loopback port, with raised buffers.
pub fn bind() -> Result<UdpSocket> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    socket.set_nonblocking(true)?;
    raise_buffers(&socket)?;
    Ok(socket)
}

pub fn raise_buffers(socket: &impl AsFd) -> Result<()> {
    setsockopt(socket, sockopt::RcvBuf, &BUFFER_BYTES)?;
    Ok(setsockopt(socket, sockopt::SndBuf, &BUFFER_BYTES)?)
}

/// Whether the host grants less than [`BUFFER_BYTES`].
pub fn buffers_are_capped() -> Result<bool> {
    Ok(getsockopt(&bind()?, sockopt::RcvBuf)? < BUFFER_BYTES)
}

/// Whether there is something to read within `timeout`.
pub fn readable(source: &impl AsFd, timeout: Duration) -> bool {
    let mut sources = [PollFd::new(source.as_fd(), PollFlags::POLLIN)];
    ppoll(&mut sources, Some(timeout.into()), None).is_ok_and(|ready| ready > 0)
}

/// Waits for a datagram. A zero timeout costs no system call.
pub fn wait(socket: &impl AsFd, timeout: Duration) {
    if !timeout.is_zero() {
        readable(socket, timeout);
    }
}
