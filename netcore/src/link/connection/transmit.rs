use super::{Connection, QUIET};
use crate::Time;
use crate::link::outbound::Space;
use crate::link::packets::manifest::Cargo;
use crate::link::packets::seal::{Header, TAG_LEN};
use crate::link::{Route, frame};
use crate::transport::Frames;

/// A gap up to this size is padded when more packets follow, as GSO needs equal sizes.
const MAX_PADDING: usize = 96;
/// The server measures the round trip at least once in this many keep-alive intervals.
const MEASURE_EVERY: u64 = 4;

/// Where the packet being written lies in its buffer.
#[derive(Clone, Copy)]
struct Draft {
    start: usize,
    body: usize,
    /// Where its frames must end.
    limit: usize,
}

impl Connection {
    /// Writes packets until none is due, and returns `false` if `out` filled up first.
    #[inline]
    pub(in crate::link) fn transmit(&mut self, now: Time, out: &mut [Frames]) -> bool {
        while let Some((route, token)) = self.migration.take_challenge() {
            self.write_challenge(now, route, token, out);
        }
        let (path, frames) = (self.route.path, self.route.frames(out));
        while !frames.is_full() {
            if !frames.write(|out| self.write_packet(now, out).then_some(path)) {
                self.probes = 0;
                return true;
            }
        }
        false
    }

    /// Smaller than the packet that earned it, so that it amplifies nothing.
    fn write_challenge(&mut self, now: Time, route: Route, token: u64, out: &mut [Frames]) {
        route.frames(out).write(|out| {
            let draft = self.begin(out);
            out.push(frame::CHALLENGE);
            out.extend_from_slice(&token.to_le_bytes());
            self.finish(now, out, draft, false, false);
            Some(route.path)
        });
    }

    #[inline]
    fn write_packet(&mut self, now: Time, out: &mut Vec<u8>) -> bool {
        let spent = self.is_spent();
        let data = !spent && self.may_send_data(now);
        // A spent connection has no timer left, so its last acknowledgement cannot wait.
        let due = if spent {
            !self.is_finished()
        } else {
            data || self.received.ack_at() <= now || self.has_signals()
        };
        if !due {
            return false;
        }
        let draft = self.begin(out);
        self.received.write_ack(now, out, (draft.limit - draft.body) / 4);
        self.clock.write(now, out, out.len() > draft.body, self.sent.rtt.least.is_some());
        if spent {
            self.finish(now, out, draft, false, false);
            return true;
        }
        let unasking = out.len();
        if let Some(token) = self.migration.response.take() {
            out.push(frame::RESPONSE);
            out.extend_from_slice(&token.to_le_bytes());
        }
        if self.inbound.write_credit(out, draft.limit) {
            self.sent.manifest.add(Cargo::Credit);
        }
        if data {
            let (max_frame, number) = (self.route.carrier.max_frame.into(), self.sent.next_number());
            let space = Space { limit: draft.limit, max_frame, number, lossy: self.sent.is_lossy(now) };
            self.outbound.fill(out, &space, &mut self.sent.manifest);
            self.shrink_at = now.plus_micros(QUIET);
        }
        if self.write_close(now, out, draft.limit) {
            self.sent.manifest.add(Cargo::Close);
        }
        let unmeasured =
            now.micros_since(self.sent.last_sent_at()) / MEASURE_EVERY >= self.settings.keep_alive;
        let samples_clock = self.ping_due && self.clock.wanted;
        if (std::mem::take(&mut self.ping_due) || unmeasured) && out.len() == unasking {
            out.push(frame::PING);
        }
        let asks = out.len() > unasking;
        if data && draft.limit - out.len() <= MAX_PADDING && self.outbound.can_send() {
            out.resize(draft.limit, frame::PADDING);
        }
        let urgent = self.probes > 0 || self.outbound.has_control_backlog() || samples_clock;
        let ack_now = asks
            && (urgent || self.closing.is_some() || self.sent.fills_window(2, self.route.carrier.lossless));
        self.probes = self.probes.saturating_sub(1);
        self.finish(now, out, draft, asks, ack_now);
        true
    }

    #[inline]
    fn has_signals(&self) -> bool {
        self.ping_due || self.migration.response.is_some() || self.inbound.credit_due() || self.close_due()
    }

    /// Whether it is open and, until its next timer, has nothing to send.
    #[inline]
    pub(in crate::link) fn is_at_rest(&self) -> bool {
        self.is_open() && !self.outbound.can_send() && !self.has_signals() && !self.migration.is_probing()
    }

    /// Whether there is data, and the window and the pacer let it go.
    #[inline]
    fn may_send_data(&mut self, now: Time) -> bool {
        self.paced_until = Time::NEVER;
        if !self.outbound.can_send() {
            return false;
        }
        let lossless = self.route.carrier.lossless;
        if self.probes > 0 && !self.stalled {
            return true;
        }
        if !self.stalled && !self.sent.fills_window(1, lossless) {
            if lossless {
                return true;
            }
            let departure =
                self.sent.congestion.next_departure(now, self.sent.rtt.smoothed, self.poll_interval);
            if departure <= now {
                return true;
            }
            self.paced_until = departure;
        }
        let stale = self.outbound.unreliable.expire(now);
        self.shed(now, stale);
        false
    }

    #[inline]
    fn begin(&self, out: &mut Vec<u8>) -> Draft {
        let (start, max_frame) = (out.len(), usize::from(self.route.carrier.max_frame));
        out.reserve(max_frame);
        Header::write(out, (!self.settings.is_server).then_some(self.id), self.sent.next_number());
        Draft { start, body: out.len(), limit: start + max_frame - TAG_LEN }
    }

    #[inline]
    fn finish(&mut self, now: Time, out: &mut Vec<u8>, draft: Draft, wants_ack: bool, ack_now: bool) {
        if ack_now {
            Header::ask_for_ack(&mut out[draft.start..]);
        }
        self.seal.seal(self.sent.next_number(), out, draft.start, draft.body);
        let size = out.len() - draft.start;
        self.sent.on_sent(now, size, wants_ack, ack_now);
        self.bytes_sent += size as u64;
        self.last_sent = now;
    }
}
