//! Where the state machines meet clocks, sockets and threads, for servers and clients alike.

mod address;
mod endpoint;
mod keeper;
mod lingering;
mod runtime;
mod signals;
mod wires;
#[cfg_attr(not(feature = "discovery"), allow(dead_code))]
pub(crate) mod worker;

use std::io::{self, ErrorKind};
use std::time::Duration;

pub(crate) use address::{Address, Host as HostName, Scheme};
pub(crate) use endpoint::Endpoint;
pub(crate) use keeper::{KEEPER_STEP, Keeper, STALL};
pub(crate) use runtime::{Binder, Clock, Medium, Runtime};
pub(crate) use signals::Signals;

use crate::base::rate::Bucket;
use crate::link::{Arrival, Route};
use crate::rpc::{Letter, RpcError, RpcErrorKind};
use crate::transport::{Frames, StreamCommand, StreamEvent, Waker};
use crate::{Rate, Result, Time};

/// The part of a server or client that needs no game: it is fed frames and time.
pub(crate) trait Machine: Send + 'static {
    fn handle_frame(&mut self, arrival: Arrival, route: Route, frame: &mut [u8], out: &mut [Frames]);

    fn handle_send_error(&mut self, carrier: u16, error: ErrorKind);

    fn handle_stream(&mut self, now: Time, route: Route, event: StreamEvent);

    fn next_command(&mut self) -> Option<(Route, StreamCommand)>;

    fn handle_time(&mut self, now: Time);

    /// Writes what is due, and returns `false` if it should be called again once `out` is sent.
    fn transmit(&mut self, now: Time, out: &mut [Frames]) -> bool;

    /// When [`Self::handle_time`] or [`Self::transmit`] next has work.
    fn next_timer(&self) -> Time;

    /// When a callback is next due.
    fn next_event(&self) -> Time;

    /// Says goodbye to every peer, as no callback will run again.
    fn abandon(&mut self, now: Time);

    /// Whether it owes its peers nothing more.
    fn is_finished(&self) -> bool;
}

/// Sleeps for at most `timeout`, and no longer than `until_work` says that there is nothing to do.
/// With `gather` it sleeps for that long, whatever arrives.
#[inline]
pub(crate) fn wait(
    waker: &Waker,
    timeout: Duration,
    gather: Option<Duration>,
    until_work: impl FnOnce() -> io::Result<Duration>,
) -> Result<()> {
    if timeout.is_zero() {
        return Ok(());
    }
    match until_work()? {
        Duration::ZERO => {}
        _ if let Some(nap) = gather.filter(|_| !waker.is_woken()) => std::thread::sleep(timeout.min(nap)),
        idle => waker.wait(timeout.min(idle))?,
    }
    // Not before the wait, which would forget a frame that has come since the last poll looked.
    waker.rearm();
    Ok(())
}

/// Describes failed calls, and keeps a peer from flooding the log with them.
#[derive(Default)]
pub(crate) struct Complaints(Bucket);

impl Complaints {
    pub fn file(&mut self, now: Time, letter: &Letter, kind: RpcErrorKind) -> RpcError {
        let loud = self.0.try_spend(&Rate::new(1, Duration::from_secs(1), 20), now);
        RpcError {
            name: letter.name().into(),
            kind,
            level: if loud { log::Level::Warn } else { log::Level::Debug },
        }
    }
}
