use crate::Time;
use crate::base::wire::put_varint;
use crate::link::frame;

const INTERVAL: u64 = 1_000_000;
/// Two clocks drift apart by less than one part in this many.
const DRIFT: u64 = 5000;

/// Tells the peer our time now and then, and estimates the peer's.
#[derive(Default)]
pub(super) struct PeerClock {
    /// The peer's clock less ours in the reading that travelled fastest, and when that was judged.
    lead: Option<(i64, Time)>,
    tell_at: Time,
}

impl PeerClock {
    /// Until the peer is known to have heard from us, every packet tells the time.
    #[inline]
    pub fn write(&mut self, now: Time, out: &mut Vec<u8>, heard: bool) {
        if now >= self.tell_at || !heard {
            out.push(frame::CLOCK);
            put_varint(out, now.0);
            self.tell_at = now.plus_micros(INTERVAL);
        }
    }

    pub fn observe(&mut self, now: Time, theirs: Time) {
        let aged = self.lead.map_or(i64::MIN, |(lead, at)| lead - (now.micros_since(at) / DRIFT) as i64);
        self.lead = Some((aged.max(theirs.0 as i64 - now.0 as i64), now));
    }

    #[inline]
    pub fn offset(&self, least_rtt: u64) -> i64 {
        self.lead.map_or(0, |(lead, _)| lead + (least_rtt / 2) as i64)
    }
}
