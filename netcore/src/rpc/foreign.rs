//! Calls as foreign peers know them: a number and a body, with no envelope and no declaration.

use super::envelope::Envelope;
use super::{AnyRpc, Decode, RpcInfo};
use crate::base::wire::Reader;
use crate::codec::{CodecError, Input};
use crate::lifecycle::{Remark, Tag};
use crate::link::{Conversation, Protocol, messages};
use crate::{DropReason, Error, Result};

impl Protocol {
    /// The number under which a call of `size` bytes travels, if this dialect can carry it.
    pub fn number(&self, info: &RpcInfo, size: usize) -> Result<i32> {
        let problem = match info.foreign.filter(|&(format, _)| format == self.format) {
            _ if info.secure => "it is marked #[rpc(secure)], and the peer's dialect is plaintext",
            None => "a dialect carries only the types that have an id and the codec of its login",
            Some((_, number)) if !self.framing.numbers().contains(&number) => {
                "its id does not fit the dialect's frames"
            }
            Some(_) if size > self.max_body() => "it is too large for one of the dialect's frames; send less",
            Some((_, number)) => return Ok(number),
        };
        Err(Error::NotCarried { what: info.name, problem })
    }

    pub fn encode(&self, call: &dyn AnyRpc) -> Result<(i32, Vec<u8>)> {
        let mut body = Vec::new();
        call.write(&mut body)?;
        Ok((self.number(call.info(), body.len())?, body))
    }
}

/// Queues the calls among native `bytes` that a dialect carries, and counts the others. `infos` has the
/// type of each index.
pub(super) fn forward(conversation: &mut Conversation, infos: &[&RpcInfo], bytes: &[u8]) {
    for mut reader in messages(bytes).map(Reader) {
        let Ok((Envelope::Call(_), index, None)) = Envelope::read(&mut reader) else { continue };
        match conversation.protocol().number(infos[index], reader.0.len()) {
            Ok(number) => conversation.send(number, reader.0),
            Err(_) => conversation.drops.count(DropReason::NotCarried),
        }
    }
}

pub(crate) fn tag(info: &RpcInfo) -> Tag {
    let mut tag = Tag::default();
    tag[1..].copy_from_slice(&info.id.to_le_bytes());
    tag
}

/// A message as login or approval data.
pub(crate) fn tagged(message: &dyn AnyRpc) -> Result<Vec<u8>, CodecError> {
    let mut bytes = tag(message.info()).to_vec();
    message.write(&mut bytes).map(|()| bytes)
}

pub(crate) fn read_tagged<'a, R: Decode<'a>>(bytes: &'a [u8], max_depth: usize) -> Option<R> {
    R::decode(Input { bytes: bytes.strip_prefix(&tag(R::INFO))?, sender_fields: None, max_depth }).ok()
}

/// What a dialect's peer says before the login has been approved.
#[derive(Clone, Copy)]
pub struct GuestMessage<'a> {
    pub(crate) remark: &'a Remark,
    pub(crate) max_depth: usize,
}

impl<'a> GuestMessage<'a> {
    /// Its number in the dialect.
    pub fn number(&self) -> i32 {
        self.remark.number
    }

    /// The message, if it is an `R` and decodes.
    pub fn read<R: Decode<'a>>(&self) -> Option<R> {
        let Remark { format, number, body } = self.remark;
        let input = Input { bytes: body, sender_fields: None, max_depth: self.max_depth };
        (R::INFO.foreign == Some((format, *number)) && !R::INFO.secure).then(|| R::decode(input).ok())?
    }
}

/// Leaves the body out, as it may hold a password.
impl std::fmt::Debug for GuestMessage<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("GuestMessage").field("number", &self.number()).finish_non_exhaustive()
    }
}
