//! One established connection: keys and lane state, on whatever route the peer has proved.

mod clock;
mod closing;
mod fence;
mod gauge;
mod migration;
mod receive;
mod silence;
mod transmit;

use std::sync::Arc;
use std::time::Duration;

use self::clock::PeerClock;
use self::closing::Closing;
pub(crate) use self::fence::Fence;
pub(crate) use self::gauge::Gauge;
use self::migration::Migration;
use self::silence::Silence;
use super::handshake::Session;
use super::inbound::Inbound;
use super::message::Mark;
use super::outbound::Outbound;
use super::packets::acks::Received;
use super::packets::manifest::{Cargo, Fate};
use super::packets::seal::Keys;
use super::packets::sent::Sent;
use super::{Cipher, Lane, Level, Message, Payload, Route, Settings};
use crate::base::wire::Parsed;
use crate::transport::StreamEvent;
use crate::{DropReason, Drops, Stats, Time};

/// A connection that has had no data for this long gives back its spare memory.
const QUIET: u64 = 2_000_000;
/// How long after dropping an unreliable message it still counts as doing so.
const SHEDDING: u64 = 1_000_000;

/// Why a connection ended without this side closing it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// The peer closed it, for the reason in these bytes.
    Closed(Box<[u8]>),
    /// The peer fell silent, or no longer knows the connection.
    Lost,
    /// The peer broke the protocol. The owner should close the connection.
    Violation,
}

pub(crate) struct Connection {
    settings: Arc<Settings>,
    id: u64,
    route: Route,
    seal: Keys,
    open: Keys,
    received: Received,
    sent: Sent,
    inbound: Inbound,
    outbound: Outbound,
    clock: PeerClock,
    migration: Migration,
    silence: Silence,
    closing: Option<Box<Closing>>,
    /// The peer's close, which takes effect once this many bytes have arrived.
    peer_close: Option<(u64, Box<[u8]>)>,
    ending: Option<Ending>,
    /// A server takes data on no other lane than control until it has accepted the client.
    lanes_open: bool,
    /// Packets that may leave whatever the window says, to break a silence.
    probes: u8,
    ping_due: bool,
    /// The route is a stream that is full or broken.
    stalled: bool,
    paced_until: Time,
    poll_interval: u64,
    last_heard: Time,
    last_sent: Time,
    shrink_at: Time,
    shedding_until: Time,
    bytes_sent: u64,
    bytes_received: u64,
    packets_received: u64,
    pub drops: Drops,
    /// What is sent from now on is marked with this.
    pub level: Level,
    /// False between the halves of one process, where silence can only mean a pause.
    pub times_out: bool,
}

impl Connection {
    pub(super) fn new(now: Time, settings: Arc<Settings>, route: Route, session: Session) -> Self {
        Self {
            id: session.connection,
            route,
            seal: Keys::new(session.cipher, session.seal),
            open: Keys::new(session.cipher, session.open),
            received: Received::new(),
            sent: Sent::new(now),
            inbound: Inbound::new(),
            outbound: Outbound::new(),
            clock: PeerClock::default(),
            migration: Migration::default(),
            silence: Silence::default(),
            closing: None,
            peer_close: None,
            ending: None,
            lanes_open: !settings.is_server,
            probes: 0,
            ping_due: false,
            stalled: false,
            paced_until: Time::NEVER,
            poll_interval: 0,
            last_heard: now,
            last_sent: now,
            shrink_at: Time::NEVER,
            shedding_until: Time::ZERO,
            bytes_sent: 0,
            bytes_received: 0,
            packets_received: 0,
            drops: Drops::default(),
            level: Level::default(),
            times_out: true,
            settings,
        }
    }

    pub(super) fn id(&self) -> u64 {
        self.id
    }

    pub fn route(&self) -> Route {
        self.route
    }

    pub fn cipher(&self) -> Cipher {
        self.seal.cipher()
    }

    pub(super) fn handle_stream(&mut self, event: StreamEvent) {
        // A client's transport dials again when it is next given a frame.
        let redials = event == StreamEvent::Closed && !self.settings.is_server;
        self.stalled = !redials && !matches!(event, StreamEvent::Opened | StreamEvent::Drained);
        self.ping_due |= redials;
    }

    #[inline]
    pub fn is_stalled(&self) -> bool {
        self.stalled
    }

    pub fn open_lanes(&mut self) {
        self.lanes_open = true;
    }

    /// Whether a sealed packet has shown that the peer has the keys.
    pub fn is_confirmed(&self) -> bool {
        self.packets_received > 0
    }

    #[inline]
    pub fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    #[inline]
    fn is_open(&self) -> bool {
        self.closing.is_none() && self.ending.is_none()
    }

    /// Queues whole messages. Nothing is queued once the connection is closing.
    #[inline]
    pub fn send(&mut self, lane: Lane, sent_at: Time, payload: Payload<'_>) {
        if !self.is_open() {
            return;
        }
        if lane == Lane::UNRELIABLE {
            let dropped = self.outbound.unreliable.push(Mark::new(sent_at, self.level), payload);
            self.shed(sent_at, dropped);
        } else {
            self.outbound.push_reliable(lane, Some(Mark::new(sent_at, self.level)), payload);
        }
    }

    #[inline]
    fn shed(&mut self, now: Time, dropped: u64) {
        if dropped > 0 {
            self.drops.add(DropReason::Congested, dropped);
            self.shedding_until = now.plus_micros(SHEDDING);
        }
    }

    /// Whether unreliable messages have just been dropped for want of bandwidth.
    #[inline]
    pub fn is_shedding(&self, now: Time) -> bool {
        now < self.shedding_until
    }

    /// Queues messages that bring their own time marks, on the default lane.
    pub fn send_marked(&mut self, payload: Payload<'_>) {
        if self.is_open() {
            self.outbound.push_reliable(Lane::DEFAULT, None, payload);
        }
    }

    /// Offers messages of `lanes` to `take` until it returns something. A message that it refuses
    /// stays, and its lane rests until more arrives or [`Self::recheck`] is called.
    #[inline]
    pub fn read<T>(
        &mut self,
        lanes: u32,
        take: impl FnMut(Lane, Message<'_>) -> Option<T>,
    ) -> Parsed<Option<T>> {
        self.inbound.read(lanes, &self.settings, take)
    }

    /// Drops the unreliable messages that are waiting, and counts them.
    #[inline]
    pub fn discard_unreliable(&mut self, reason: DropReason) -> Parsed<()> {
        while self.read(Lane::UNRELIABLE.bit(), |_, _| Some(()))?.is_some() {
            self.drops.count(reason);
        }
        Ok(())
    }

    /// The lanes on which a message may be waiting.
    #[inline]
    pub fn readable(&self) -> u32 {
        self.inbound.readable()
    }

    pub fn recheck(&mut self) {
        self.inbound.recheck();
    }

    #[inline]
    pub fn backlog(&self) -> usize {
        self.outbound.backlog()
    }

    /// Queued bytes that no other connection shares.
    pub fn queue_memory(&self) -> usize {
        self.outbound.memory()
    }

    /// What to add to our clock to get the peer's, in microseconds.
    #[inline]
    pub fn clock_offset(&self) -> i64 {
        self.clock.offset(self.sent.rtt.least.unwrap_or(0))
    }

    /// Has the estimate of the peer's clock kept sharp, at the cost of some pings.
    pub fn want_clock(&mut self) {
        self.clock.wanted = true;
    }

    #[inline]
    fn sample_interval(&self) -> Option<u64> {
        self.clock.sample_interval(self.sent.last_sent_at(), self.sent.rtt.deviation)
    }

    /// How long after it was sent nearly every packet from the peer has arrived, in microseconds.
    pub fn transit(&self) -> u64 {
        self.sent.rtt.smoothed / 2 + self.sent.rtt.deviation
    }

    #[inline]
    pub(super) fn prefetch_buffers(&self) {
        self.received.prefetch();
        self.sent.prefetch();
        self.inbound.prefetch();
        self.outbound.prefetch();
    }

    pub fn stats(&self) -> Stats {
        Stats {
            rtt: Duration::from_micros(self.sent.rtt.smoothed),
            jitter: Duration::from_micros(self.sent.rtt.deviation),
            loss: self.sent.loss,
            bytes_sent: self.bytes_sent,
            bytes_received: self.bytes_received,
            packets_sent: self.sent.next_number(),
            packets_received: self.packets_received,
            backlog: self.backlog(),
            drops: self.drops.clone(),
        }
    }

    /// When [`Self::handle_time`] and a transmission are next needed.
    #[inline]
    pub fn next_timer(&self) -> Time {
        if self.is_spent() {
            return Time::NEVER;
        }
        let closing = self.closing.as_ref().map_or(Time::NEVER, |closing| closing.next_timer());
        let recovery = self.sent.next_timer(self.route.carrier.lossless);
        let own = self.paced_until.min(self.shrink_at).min(self.idle_at()).min(self.keep_alive_at());
        own.min(self.silence_timer()).min(closing).min(recovery).min(self.received.ack_at())
    }

    pub fn handle_time(&mut self, now: Time) {
        if self.idle_at() <= now {
            return self.lose();
        }
        self.advance_close(now);
        self.judge_silence(now);
        let (inbound, outbound, closing) = (&mut self.inbound, &mut self.outbound, &mut self.closing);
        let settle = |cargo: Cargo, fate| settle(inbound, outbound, closing, cargo, fate);
        if self.sent.handle_time(now, self.route.carrier.lossless, settle) {
            self.probes = 2;
            self.ping_due = true;
        }
        self.ping_due |= self.keep_alive_at() <= now;
        if self.shrink_at <= now {
            self.shrink_at = Time::NEVER;
            self.inbound.shrink();
            self.outbound.shrink();
            self.sent.shrink();
        }
    }

    #[inline]
    fn idle_at(&self) -> Time {
        if !self.times_out {
            return Time::NEVER;
        }
        let unproven = self.settings.is_server && !self.is_confirmed();
        self.last_heard.plus_micros(if unproven {
            self.settings.connect_timeout
        } else {
            self.settings.idle_timeout
        })
    }

    /// The server waits longer, so that a quiet connection costs one ping and its acknowledgement.
    /// Now and then it pings all the same, to keep its round trip measured.
    #[inline]
    fn keep_alive_at(&self) -> Time {
        let interval = self.settings.keep_alive;
        match self.settings.is_server {
            false => {
                self.sent.last_sent_at().plus_micros(self.sample_interval().unwrap_or(interval).min(interval))
            }
            true if self.is_confirmed() => self.last_sent.plus_micros(interval.saturating_add(interval / 2)),
            true => Time::NEVER,
        }
    }
}

/// Passes on the fate of what a packet carried.
#[inline]
fn settle(
    inbound: &mut Inbound,
    outbound: &mut Outbound,
    closing: &mut Option<Box<Closing>>,
    cargo: Cargo,
    fate: Fate,
) {
    match (cargo, fate, closing) {
        (Cargo::Stream(span), ..) => outbound.settle(span, fate),
        (Cargo::Credit, Fate::Lost, _) => inbound.repeat_credit(),
        (Cargo::Close, Fate::Arrived, Some(closing)) => closing.acknowledged = true,
        _ => {}
    }
}
