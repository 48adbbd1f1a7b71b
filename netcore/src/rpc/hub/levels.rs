use super::Hub;
use super::fanout::Audience;
use crate::lifecycle::Roster;
use crate::link::{Lane, Link, Payload};
use crate::rpc::AnyRpc;
use crate::rpc::envelope::Envelope;
use crate::{Result, Time};

impl Hub {
    /// The message for [`Self::start_level`]. This is all that can fail, so it comes first.
    pub fn write_level_call(&mut self, now: Time, call: &dyn AnyRpc) -> Result<Vec<u8>> {
        call.info().check_bufferable()?;
        self.outbox.write_call(Envelope::Call(None), None, None, call)?;
        self.announce_types(now);
        Ok(self.outbox.message.clone())
    }

    /// The level's objects are destroyed after this, so that the calls on them come first.
    pub fn end_level(&mut self, now: Time) {
        self.spill(now);
        self.buffer.clear_level();
        for &slot in self.roster.players.values() {
            if let Some((_, Link::Native(link), _)) = Roster::player_at(&mut self.roster.links, slot) {
                link.send(Lane::DEFAULT, now, Payload::Copied(self.outbox.write_fence(&link.fence())));
                link.level = link.level.next();
            }
        }
    }

    pub fn start_level(&mut self, now: Time, message: Vec<u8>) {
        let everyone = Audience::Everyone { group: None, except: None };
        self.fanout.send(&mut self.roster, &self.groups, everyone, Lane::DEFAULT, now, &message);
        self.level_call = message;
    }
}
