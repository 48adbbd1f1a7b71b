use super::envelope::Envelope;
use super::types::OwnTypes;
use super::{Addressee, AnyRpc, ReplyStatus, RpcInfo, Target, WriteReply};
use crate::base::error::Limit;
use crate::codec::CodecError;
use crate::link::{Fence, Lane, Protocol, put_message};
use crate::{Error, Limits, Result};

/// Turns calls into messages, one at a time.
pub(super) struct Outbox {
    pub types: OwnTypes,
    /// The message last written, with its length in front.
    pub message: Vec<u8>,
    /// How many of its bytes are the game's.
    body_len: usize,
    /// How much of the declarations has been handed out.
    announced: usize,
    reliable: Limit,
    unreliable: Limit,
}

impl Outbox {
    pub fn new(limits: &Limits, is_server: bool) -> Self {
        let (reliable, unreliable) = (limits.reliable_message(is_server), limits.unreliable());
        Self {
            types: OwnTypes::default(),
            message: Vec::new(),
            body_len: 0,
            announced: 0,
            reliable,
            unreliable,
        }
    }

    pub fn set_limits(&mut self, limits: &Limits, is_server: bool) {
        (self.reliable, self.unreliable) = (limits.reliable_message(is_server), limits.unreliable());
    }

    #[inline]
    pub fn write_call(
        &mut self,
        envelope: Envelope,
        on: Option<Addressee>,
        relay: Option<&Target<'_>>,
        call: &dyn AnyRpc,
    ) -> Result<Lane> {
        let info = call.info();
        let (index, lane) = (self.types.index(info)?, info.lane());
        let limit = if lane == Lane::UNRELIABLE { self.unreliable } else { self.reliable };
        self.write(info.name, limit, |out| envelope.write(index, on, relay, out), |out| call.write(out))?;
        Ok(lane)
    }

    /// Checks that a dialect can carry the call last written.
    pub fn check_carried(&self, protocol: &Protocol, envelope: Envelope, info: &RpcInfo) -> Result<()> {
        let problem = "a dialect has no requests or relays; send a plain call";
        match envelope {
            Envelope::Call(_) => protocol.number(info, self.body_len).map(drop),
            _ => Err(Error::NotCarried { what: info.name, problem }),
        }
    }

    pub fn write_reply(&mut self, id: u64, status: ReplyStatus, value: WriteReply<'_>) -> Result<()> {
        // The byte that counts the fields is not the game's.
        let limit = Limit { bytes: self.reliable.bytes + 1, ..self.reliable };
        self.write("the reply", limit, |out| Envelope::Reply(id, status).write(0, None, None, out), value)
    }

    pub fn write_fence(&mut self, fence: &Fence) -> &[u8] {
        self.write_unbounded(Envelope::Level, |out| fence.write(out))
    }

    pub fn write_signal(&mut self, envelope: Envelope) -> &[u8] {
        self.write_unbounded(envelope, |_| {})
    }

    fn write_unbounded(&mut self, envelope: Envelope, details: impl FnOnce(&mut Vec<u8>)) -> &[u8] {
        let head = |out: &mut _| {
            envelope.write(0, None, None, out);
            details(out);
        };
        self.write("", self.reliable, head, |_| Ok(())).expect("an empty body fits any limit");
        &self.message
    }

    #[inline]
    fn write(
        &mut self,
        what: &'static str,
        limit: Limit,
        head: impl FnOnce(&mut Vec<u8>),
        body: impl FnOnce(&mut Vec<u8>) -> Result<(), CodecError>,
    ) -> Result<()> {
        self.message.clear();
        put_message(&mut self.message, |out| {
            head(out);
            let start = out.len();
            body(out)?;
            self.body_len = out.len() - start;
            Error::check_size(what, self.body_len, limit)
        })
    }

    /// The declarations that must be sent before the calls written so far, if there are new ones.
    #[inline]
    pub fn new_declarations(&mut self) -> Option<&[u8]> {
        let from = std::mem::replace(&mut self.announced, self.types.declarations.len());
        self.types.declarations.get(from..).filter(|new| !new.is_empty())
    }

    #[inline]
    pub fn shrink(&mut self) {
        super::shrink_scratch(&mut self.message);
    }
}
