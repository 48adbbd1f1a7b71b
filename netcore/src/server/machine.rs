use std::io::ErrorKind;

use crate::driver::Machine;
use crate::link::{Arrival, Route};
use crate::objects::Authority;
use crate::transport::{Frames, StreamCommand, StreamEvent};
use crate::{DropReason, Time};

impl Machine for Authority {
    #[inline]
    fn handle_frame(&mut self, arrival: Arrival, route: Route, frame: &mut [u8], out: &mut [Frames]) {
        self.roster.links.handle_frame(arrival, route, frame, out);
    }

    fn handle_send_error(&mut self, _: u16, _: ErrorKind) {
        self.roster.links.drops.count(DropReason::SendFailed);
    }

    fn handle_stream(&mut self, now: Time, route: Route, event: StreamEvent) {
        self.roster.links.handle_stream(now, route, event);
    }

    #[inline]
    fn next_command(&mut self) -> Option<(Route, StreamCommand)> {
        self.roster.links.next_command()
    }

    #[inline]
    fn handle_time(&mut self, now: Time) {
        self.roster.links.handle_time(now);
    }

    #[inline]
    fn transmit(&mut self, now: Time, out: &mut [Frames]) -> bool {
        self.spill(now);
        self.sync(now);
        // Those who play are sent to before any time goes on newcomers.
        let links = &mut self.roster.links;
        links.transmit(now, out) && links.admit(now, out)
    }

    #[inline]
    fn next_timer(&self) -> Time {
        if self.has_gathered() || self.roster.links.has_dirty() {
            Time::ZERO
        } else {
            self.roster.links.next_timer().min(self.next_sync())
        }
    }

    #[inline]
    fn next_event(&self) -> Time {
        if self.roster.is_stopped() || self.has_notices() { Time::ZERO } else { self.next_event_at() }
    }

    fn abandon(&mut self, now: Time) {
        self.stop(now);
    }

    fn is_finished(&self) -> bool {
        self.roster.is_stopped()
    }
}
