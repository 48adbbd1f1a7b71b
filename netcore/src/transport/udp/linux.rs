//! Batched datagrams on Linux. The only `unsafe` code in netcore.

use std::mem::{self, MaybeUninit};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::os::fd::AsRawFd;
use std::{io, ptr};

use libc::{c_int, cmsghdr, iovec, mmsghdr, msghdr, sockaddr_in, sockaddr_in6};
use mio::net::UdpSocket;

use super::{BATCH, MAX_DATAGRAM, for_socket, from_socket};
use crate::transport::{Frames, Path};

const SEND_BATCH: usize = 64;

/// What one message header points to.
#[repr(C)]
struct Slot {
    /// Room for a segment size and packet info, aligned for `cmsghdr`.
    control: [u64; 8],
    /// Large enough for either family.
    address: sockaddr_in6,
    data: iovec,
}

/// The headers for `recvmmsg`, which point into the boxes beside them.
struct Inbox {
    headers: Box<[mmsghdr]>,
    slots: *mut [Slot],
    buffers: *mut [u8],
}

// SAFETY: the pointers lead only to allocations that the inbox owns, and `&Inbox` gives no access.
unsafe impl Send for Inbox {}

impl Inbox {
    fn new(max_datagram: usize) -> Self {
        // SAFETY: all zeros is a valid `Slot` and a valid `mmsghdr`: integers and null pointers.
        let (slots, headers): ([Slot; BATCH], [mmsghdr; BATCH]) = unsafe { mem::zeroed() };
        let (slots, headers) = (Box::new(slots), Box::new(headers));
        let buffers = vec![0; BATCH * max_datagram].into_boxed_slice();
        let mut inbox = Self { headers, slots: Box::into_raw(slots), buffers: Box::into_raw(buffers) };
        for (index, header) in inbox.headers.iter_mut().enumerate() {
            // SAFETY: `index` is below `BATCH`, so both offsets stay inside their allocations.
            unsafe {
                let slot = inbox.slots.cast::<Slot>().add(index);
                let buffer = inbox.buffers.cast::<u8>().add(index * max_datagram);
                (*slot).data = iovec { iov_base: buffer.cast(), iov_len: max_datagram };
                point_at(&mut header.msg_hdr, slot);
            }
        }
        inbox
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        // SAFETY: both came from `Box::into_raw` and are freed only here.
        unsafe { drop((Box::from_raw(self.slots), Box::from_raw(self.buffers))) }
    }
}

/// # Safety
/// `slot` must point to a `Slot` that outlives the use of `header`.
unsafe fn point_at(header: &mut msghdr, slot: *mut Slot) {
    // SAFETY: the caller vouches for `slot`; no reference to it is made.
    unsafe {
        header.msg_name = (&raw mut (*slot).address).cast();
        header.msg_iov = &raw mut (*slot).data;
        header.msg_control = (&raw mut (*slot).control).cast();
    }
    header.msg_iovlen = 1;
    reset_lengths(header);
}

fn reset_lengths(header: &mut msghdr) {
    header.msg_namelen = size_of::<sockaddr_in6>() as _;
    header.msg_controllen = size_of::<[u64; 8]>() as _;
}

pub(super) struct Batches {
    inbox: Inbox,
    gso: bool,
}

impl Batches {
    pub fn new(socket: &UdpSocket, address: SocketAddr) -> io::Result<Self> {
        // A wildcard socket must answer from the address that was written to.
        if address.ip().is_unspecified() {
            match address {
                SocketAddr::V4(_) => set_option(socket, libc::IPPROTO_IP, libc::IP_PKTINFO, 1)?,
                SocketAddr::V6(_) => set_option(socket, libc::IPPROTO_IPV6, libc::IPV6_RECVPKTINFO, 1)?,
            }
        }
        Ok(Self {
            inbox: Inbox::new(MAX_DATAGRAM),
            gso: set_option(socket, libc::SOL_UDP, libc::UDP_SEGMENT, 0).is_ok(),
        })
    }

    pub fn set_max_datagram(&mut self, bytes: usize) {
        self.inbox = Inbox::new(bytes);
    }

    pub fn receive(
        &mut self,
        socket: &UdpSocket,
        deliver: &mut dyn FnMut(Path, &mut [u8]),
    ) -> io::Result<bool> {
        let headers = &mut self.inbox.headers;
        // SAFETY: there are `BATCH` headers, each pointing at its own slot and buffer.
        let count = checked(unsafe {
            libc::recvmmsg(socket.as_raw_fd(), headers.as_mut_ptr(), BATCH as _, 0, ptr::null_mut())
        })?;
        for mmsghdr { msg_hdr: header, msg_len } in &mut headers[..count] {
            // SAFETY: the kernel has filled in this header's address, control messages and
            // `msg_len` bytes of its buffer, to which nothing else refers.
            let (path, frame) = unsafe {
                let path = Path { remote: from_socket(read_address(header)), local: read_local(header) };
                (path, std::slice::from_raw_parts_mut((*header.msg_iov).iov_base.cast(), *msg_len as usize))
            };
            reset_lengths(header);
            deliver(path, frame);
        }
        Ok(count == BATCH)
    }

    pub fn send(&mut self, socket: &UdpSocket, address: SocketAddr, frames: &mut Frames) -> io::Result<()> {
        while !frames.is_empty() {
            let segmented = frames.runs().next().is_some_and(|(_, bytes, size)| bytes.len() > size);
            if !segmented || self.gso {
                let runs = frames.runs().take_while(|(_, bytes, size)| self.gso || bytes.len() <= *size);
                match send_runs(socket, address, runs) {
                    Ok(count) => {
                        frames.pop_runs(count);
                        continue;
                    }
                    Err(error) if !segmented || error.kind() == io::ErrorKind::WouldBlock => {
                        return Err(error);
                    }
                    // EIO says that the device cannot segment. Other errors may concern one peer only.
                    Err(error) => self.gso = error.raw_os_error() != Some(libc::EIO),
                }
            }
            send_runs(
                socket,
                address,
                frames.front().map(|(path, frame)| (path, frame, frame.len())).into_iter(),
            )?;
            frames.pop_front();
        }
        Ok(())
    }
}

/// Sends a batch of runs in one system call, and returns how many went.
fn send_runs<'a>(
    socket: &UdpSocket,
    address: SocketAddr,
    runs: impl Iterator<Item = (Path, &'a [u8], usize)>,
) -> io::Result<usize> {
    let mut slots = [const { MaybeUninit::<Slot>::uninit() }; SEND_BATCH];
    let mut headers = [const { MaybeUninit::<mmsghdr>::uninit() }; SEND_BATCH];
    let mut count = 0;
    for ((slot, header), (path, bytes, size)) in slots.iter_mut().zip(&mut headers).zip(runs) {
        // SAFETY: zeros are valid for both types. The slot has room for either kind of address and
        // for both control messages, and it outlives the call below, as `bytes` does.
        unsafe {
            let slot: *mut Slot = slot.write(mem::zeroed());
            let header = &mut header.write(mem::zeroed()).msg_hdr;
            (*slot).data = iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
            point_at(header, slot);
            write_address(header, for_socket(address, path.remote));
            header.msg_controllen = 0;
            if bytes.len() > size {
                push_control(header, libc::SOL_UDP, libc::UDP_SEGMENT, size as u16);
            }
            match path.local {
                Some(IpAddr::V4(ip)) => {
                    let (ipi_spec_dst, ipi_addr) = (in_addr(ip), in_addr(Ipv4Addr::UNSPECIFIED));
                    let info = libc::in_pktinfo { ipi_ifindex: 0, ipi_spec_dst, ipi_addr };
                    push_control(header, libc::IPPROTO_IP, libc::IP_PKTINFO, info);
                }
                Some(IpAddr::V6(ip)) => {
                    let info = libc::in6_pktinfo {
                        ipi6_addr: libc::in6_addr { s6_addr: ip.octets() },
                        ipi6_ifindex: 0,
                    };
                    push_control(header, libc::IPPROTO_IPV6, libc::IPV6_PKTINFO, info);
                }
                None => {}
            }
        }
        count += 1;
    }
    // SAFETY: the first `count` headers are initialised, and the kernel only reads the data.
    checked(unsafe { libc::sendmmsg(socket.as_raw_fd(), headers.as_mut_ptr().cast(), count, 0) })
}

fn checked(result: c_int) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}

fn set_option(socket: &UdpSocket, level: c_int, name: c_int, value: c_int) -> io::Result<()> {
    let (value, len) = ((&raw const value).cast(), size_of::<c_int>() as _);
    // SAFETY: the pointer and the length describe one `c_int`.
    checked(unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, value, len) }).map(drop)
}

fn in_addr(ip: Ipv4Addr) -> libc::in_addr {
    libc::in_addr { s_addr: u32::from_ne_bytes(ip.octets()) }
}

/// # Safety
/// `header` must point at a [`Slot`].
unsafe fn write_address(header: &mut msghdr, address: SocketAddr) {
    let address = socket2::SockAddr::from(address);
    header.msg_namelen = address.len();
    // SAFETY: an IP address of either family fits the slot's `sockaddr_in6`.
    unsafe {
        ptr::copy_nonoverlapping(address.as_ptr().cast::<u8>(), header.msg_name.cast(), address.len() as _)
    }
}

/// # Safety
/// `header` must point at a [`Slot`].
unsafe fn read_address(header: &msghdr) -> SocketAddr {
    // SAFETY: the slot is initialised and fits both types, which any bytes are valid for.
    let (v4, v6) =
        unsafe { (&*header.msg_name.cast::<sockaddr_in>(), &*header.msg_name.cast::<sockaddr_in6>()) };
    if c_int::from(v4.sin_family) == libc::AF_INET {
        (v4.sin_addr.s_addr.to_ne_bytes(), u16::from_be(v4.sin_port)).into()
    } else {
        SocketAddrV6::new(v6.sin6_addr.s6_addr.into(), u16::from_be(v6.sin6_port), 0, v6.sin6_scope_id).into()
    }
}

/// # Safety
/// `header` must point at a [`Slot`] with room left for `value`.
unsafe fn push_control<T>(header: &mut msghdr, level: c_int, kind: c_int, value: T) {
    // SAFETY: the caller vouches for the room, and `CMSG_SPACE` keeps each message aligned.
    unsafe {
        let message = header.msg_control.byte_add(header.msg_controllen as _).cast::<cmsghdr>();
        (*message).cmsg_level = level;
        (*message).cmsg_type = kind;
        (*message).cmsg_len = libc::CMSG_LEN(size_of::<T>() as _) as _;
        libc::CMSG_DATA(message).cast::<T>().write_unaligned(value);
        header.msg_controllen = (header.msg_controllen as u32 + libc::CMSG_SPACE(size_of::<T>() as _)) as _;
    }
}

/// The address that a datagram was sent to. Packet info is the only control message asked for.
///
/// # Safety
/// The kernel must have filled in `header`.
unsafe fn read_local(header: &msghdr) -> Option<IpAddr> {
    // SAFETY: a control message from the kernel holds the type that its level and kind name.
    unsafe {
        let message = libc::CMSG_FIRSTHDR(header);
        let kind = message.as_ref().map(|message| (message.cmsg_level, message.cmsg_type))?;
        let data = libc::CMSG_DATA(message);
        match kind {
            (libc::IPPROTO_IP, libc::IP_PKTINFO) => Some(
                data.cast::<libc::in_pktinfo>().read_unaligned().ipi_spec_dst.s_addr.to_ne_bytes().into(),
            ),
            (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO) => Some(
                Ipv6Addr::from(data.cast::<libc::in6_pktinfo>().read_unaligned().ipi6_addr.s6_addr).into(),
            ),
            _ => None,
        }
    }
}
