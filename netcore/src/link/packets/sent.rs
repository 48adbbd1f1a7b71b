//! The packets that are on their way, and what becomes of them.

use std::collections::VecDeque;

use super::acks::{Ack, ack_delay};
use super::congestion::Congestion;
use super::manifest::{Cargo, Fate, Manifest, Packet};
use super::rtt::Rtt;
use crate::Time;
use crate::base::prefetch;
use crate::base::wire::{Malformed, Parsed};
use crate::link::Arrival;

/// No more data is sent while this many packets await their fate.
const MAX_TRACKED: usize = 8192;
/// A packet that this many later ones have overtaken is lost whatever the time. That also bounds the
/// settled packets that an acknowledgement can make us walk over.
const MAX_OVERTAKEN: u64 = 1024;
/// Probes slow down to this interval, unless the round trip is longer still.
const MAX_PROBE_INTERVAL: u64 = 1_000_000;
/// After a longer pause than this, the peer's keeper answers for it.
const MAX_PEER_PAUSE: u64 = 400_000;
/// How long after a loss the path still counts as lossy.
const LOSS_MEMORY: u64 = 10_000_000;

pub(in crate::link) struct Sent {
    /// From the oldest unsettled packet to the newest.
    log: VecDeque<Packet>,
    pub manifest: Manifest,
    next: u64,
    /// One more than the largest acknowledged.
    acked_below: u64,
    in_flight: usize,
    last_sent_at: Time,
    last_asked_now: bool,
    loss_check_at: Time,
    unanswered_probes: u32,
    /// How long the peer has lately gone between polls, in microseconds.
    peer_pause: u64,
    lossy_until: Time,
    pub loss: f32,
    pub rtt: Rtt,
    pub congestion: Congestion,
}

impl Sent {
    pub fn new(now: Time) -> Self {
        Self {
            log: VecDeque::new(),
            manifest: Manifest::default(),
            next: 0,
            acked_below: 0,
            in_flight: 0,
            last_sent_at: now,
            last_asked_now: false,
            loss_check_at: Time::NEVER,
            unanswered_probes: 0,
            peer_pause: 0,
            lossy_until: Time::ZERO,
            loss: 0.0,
            rtt: Rtt::new(),
            congestion: Congestion::new(),
        }
    }

    #[inline]
    pub fn next_number(&self) -> u64 {
        self.next
    }

    /// When a packet that asks for an acknowledgement last left.
    pub fn last_sent_at(&self) -> Time {
        self.last_sent_at
    }

    /// Whether in-flight data fills at least `1 / part` of the window.
    #[inline]
    pub fn fills_window(&self, part: usize, lossless: bool) -> bool {
        self.in_flight * part >= self.congestion.window(lossless) || self.log.len() * part >= MAX_TRACKED
    }

    #[inline]
    pub fn is_lossy(&self, now: Time) -> bool {
        now < self.lossy_until
    }

    #[inline]
    pub fn on_sent(&mut self, now: Time, size: usize, wants_ack: bool, ack_now: bool) {
        self.next += 1;
        if wants_ack {
            self.log.push_back(self.manifest.claim(now, size));
            self.in_flight += size;
            (self.last_sent_at, self.last_asked_now) = (now, ack_now);
            self.congestion.on_sent(size, self.in_flight);
        } else if !self.log.is_empty() {
            self.log.push_back(self.manifest.claim(now, 0));
        }
        if self.log.len() >= 2 * MAX_TRACKED {
            self.loss_check_at = now;
        }
    }

    /// Returns when the newest packet that it acknowledges left, plus the time that the peer held it.
    #[inline]
    pub fn on_ack(
        &mut self,
        ack: &Ack<'_>,
        arrival: Arrival,
        mut settle: impl FnMut(Cargo, Fate),
    ) -> Parsed<Option<Time>> {
        if ack.largest >= self.next {
            return Err(Malformed);
        }
        let (first, mut echoed) = (self.first_number(), None);
        if ack.largest >= self.acked_below.max(first) {
            let sent_at = self.log[(ack.largest - first) as usize].sent_at;
            let elapsed = arrival.now.micros_since(sent_at);
            echoed = Some(sent_at.plus_micros(ack.delay));
            let (sample, unseen) = (elapsed.saturating_sub(ack.delay), ack.unseen + arrival.unseen_micros);
            self.peer_pause = ack.unseen.min(MAX_PEER_PAUSE).max(self.peer_pause / 4 * 3);
            self.rtt.update(sample, unseen);
            self.congestion.on_rtt(sample, unseen);
        }
        self.acked_below = self.acked_below.max(ack.largest + 1);
        let (mut packets, mut bytes) = (0, 0);
        ack.for_each_range(|range| {
            let place = |number: u64| number.saturating_sub(first) as usize;
            for packet in
                self.log.range_mut(place(range.start)..place(range.end)).filter(|packet| packet.size > 0)
            {
                packets += 1;
                bytes += usize::from(std::mem::take(&mut packet.size));
                self.loss *= 1.0 - 1.0 / 128.0;
                self.manifest.settle(packet, Fate::Arrived, &mut settle);
            }
        })?;
        if self.loss < 1e-6 {
            self.loss = 0.0;
        }
        self.in_flight -= bytes;
        self.unanswered_probes = 0;
        self.detect_losses(arrival.now, settle);
        self.congestion.on_acked(packets, bytes, ack.largest, self.next);
        Ok(echoed)
    }

    #[inline]
    pub fn next_timer(&self, lossless: bool) -> Time {
        self.loss_check_at.min(self.probe_at(lossless))
    }

    /// Returns whether silence calls for a probe, to which the oldest cargo is handed back.
    pub fn handle_time(&mut self, now: Time, lossless: bool, mut settle: impl FnMut(Cargo, Fate)) -> bool {
        if self.loss_check_at <= now {
            self.detect_losses(now, &mut settle);
        }
        let probe = self.probe_at(lossless) <= now;
        if probe {
            self.unanswered_probes += 1;
            // They stay in the log, as a late acknowledgement would still measure the round trip.
            let oldest = self.log.iter().filter(|packet| packet.size > 0).take(2);
            oldest.for_each(|packet| self.manifest.settle(packet, Fate::Lost, &mut settle));
        }
        probe
    }

    /// Starts afresh on a path about which nothing is known.
    pub fn forget_path(&mut self) {
        (self.rtt, self.congestion) = (Rtt::new(), Congestion::new());
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch::ends(&self.log);
        self.manifest.prefetch();
    }

    pub fn shrink(&mut self) {
        self.log.shrink_to(4);
        self.manifest.shrink();
    }

    fn first_number(&self) -> u64 {
        self.next - self.log.len() as u64
    }

    #[inline]
    fn probe_at(&self, lossless: bool) -> Time {
        if self.in_flight == 0 {
            return Time::NEVER;
        }
        // Only the first probe is quick: a peer that stays silent is more often busy than unlucky.
        let quick = self.last_asked_now && self.unanswered_probes == 0;
        let held = if quick { 0 } else { ack_delay(self.last_asked_now || !self.manifest.is_empty()) };
        let wait = self.rtt.patience() + self.peer_pause + held;
        let slowed = if lossless { u64::MAX } else { wait << (self.unanswered_probes / 2).min(8) };
        self.last_sent_at.plus_micros(slowed.min(MAX_PROBE_INTERVAL).max(wait))
    }

    #[inline]
    fn detect_losses(&mut self, now: Time, mut settle: impl FnMut(Cargo, Fate)) {
        self.loss_check_at = Time::NEVER;
        while let Some(packet) = self.log.front() {
            if packet.size > 0 {
                // Nothing is given up before a later packet is acknowledged, unless the log overflows.
                if self.log.len() < 2 * MAX_TRACKED {
                    if self.first_number() >= self.acked_below {
                        return;
                    }
                    let lost_at = packet.sent_at.plus_micros(self.rtt.loss_delay());
                    if lost_at > now && self.acked_below - self.first_number() <= MAX_OVERTAKEN {
                        return self.loss_check_at = lost_at;
                    }
                }
                self.in_flight -= usize::from(packet.size);
                self.loss += (1.0 - self.loss) / 128.0;
                self.lossy_until = now.plus_micros(LOSS_MEMORY);
                self.congestion.on_lost();
                self.manifest.settle(packet, Fate::Lost, &mut settle);
            }
            self.manifest.release(packet);
            self.log.pop_front();
        }
    }
}
