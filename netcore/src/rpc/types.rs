//! Each side declares a type once, before its first call, and from then on names it by a small index.
//! The indices are the sender's, so one encoding of a broadcast serves every build of the client.

use std::sync::Arc;

use super::info::{fingerprint, foreign_id};
use super::{Delivery, RpcErrorKind, RpcInfo};
use crate::base::Map;
use crate::base::wire::{Malformed, Parsed, Reader, put_counted, put_varint};
use crate::lifecycle::DECLARE;
use crate::link::put_message;
use crate::{Error, Result};

pub(super) const MAX_TYPES: usize = 4096;
const MAX_FOREIGN_TYPES: usize = 32;
const MAX_FIELDS: usize = 1024;
const MAX_NAME: usize = 128;
/// All the declarations of one side together.
const MAX_DECLARED_BYTES: usize = 512 << 10;

/// The types that this side has sent.
#[derive(Default)]
pub(super) struct OwnTypes {
    by_id: Map<u64, (usize, &'static RpcInfo)>,
    /// Calls of one type tend to come in runs.
    last: Option<(usize, &'static RpcInfo)>,
    /// By index.
    pub infos: Vec<&'static RpcInfo>,
    /// A control message for each, in the order of their indices.
    pub declarations: Vec<u8>,
}

impl OwnTypes {
    /// The type's index. A new type is added to `declarations`.
    #[inline]
    pub fn index(&mut self, info: &'static RpcInfo) -> Result<usize> {
        match self.last {
            Some((index, last)) if std::ptr::eq(last, info) => Ok(index),
            _ => self.look_up(info).inspect(|&index| self.last = Some((index, info))),
        }
    }

    fn look_up(&mut self, info: &'static RpcInfo) -> Result<usize> {
        match self.by_id.get(&info.id) {
            Some(&(index, known)) => known.check_same(info).map(|()| index),
            None => self.declare(info),
        }
    }

    #[cold]
    fn declare(&mut self, info: &'static RpcInfo) -> Result<usize> {
        let index = self.by_id.len();
        if index == MAX_TYPES {
            return Err(Error::TooMany { what: "RPC types: merge some into enums", limit: MAX_TYPES });
        }
        if info.fields.len() > MAX_FIELDS {
            return Err(Error::TooMany {
                what: "fields or variants in one RPC: split it",
                limit: MAX_FIELDS,
            });
        }
        put_message(&mut self.declarations, |out| {
            out.extend_from_slice(&[DECLARE, u8::from(info.delivery == Delivery::UnreliableSequenced)]);
            out.extend_from_slice(&info.id.to_le_bytes());
            out.extend_from_slice(&info.reply.to_le_bytes());
            put_counted(out, &info.name.as_bytes()[..info.name.floor_char_boundary(MAX_NAME)]);
            put_varint(out, info.fields.len() as u64);
            out.extend(info.fields.iter().flat_map(|field| field.to_le_bytes()));
            let too_many = Error::TooMany {
                what: "bytes of RPC declarations: use fewer types",
                limit: MAX_DECLARED_BYTES,
            };
            if out.len() > MAX_DECLARED_BYTES { Err(too_many) } else { Ok(()) }
        })?;
        self.by_id.insert(info.id, (index, info));
        self.infos.push(info);
        Ok(index)
    }
}

/// A type as the peer's build has it.
#[derive(Default)]
pub(crate) struct PeerType {
    pub id: u64,
    pub name: Box<str>,
    pub fingerprint: u64,
    fields: Box<[u32]>,
    reply: u32,
    pub sequenced: bool,
    /// It comes from a dialect, which tells nothing of its fields.
    plaintext: bool,
}

impl PeerType {
    /// One of this side's own.
    pub fn of(info: &RpcInfo) -> Self {
        let RpcInfo { id, name, fingerprint, fields, reply, .. } = *info;
        Self { id, name: name.into(), fingerprint, fields: fields.into(), reply, ..Self::default() }
    }

    #[inline]
    pub fn agrees_with(&self, ours: &RpcInfo) -> bool {
        self.id == ours.id
            && (self.fingerprint == ours.fingerprint || self.fields_if_compatible(ours).is_ok())
    }

    /// Its number of fields, if that is known. The builds may differ only by fields or variants added at the end.
    pub fn fields_if_compatible(&self, ours: &RpcInfo) -> Result<Option<usize>, RpcErrorKind> {
        if self.plaintext {
            return if ours.secure { Err(RpcErrorKind::Unknown) } else { Ok(None) };
        }
        let agree = self.reply == ours.reply && self.fields.iter().zip(ours.fields).all(|(a, b)| a == b);
        if agree { Ok(Some(self.fields.len())) } else { Err(RpcErrorKind::Changed) }
    }
}

/// The types that a peer has declared, each with the sequence number of its newest call.
#[derive(Default)]
pub(super) struct PeerTypes {
    types: Vec<(Arc<PeerType>, u64)>,
    declared_bytes: usize,
}

impl PeerTypes {
    #[inline]
    pub fn get(&mut self, index: usize) -> Option<&mut (Arc<PeerType>, u64)> {
        self.types.get_mut(index)
    }

    /// The type of a foreign message. The last few are remembered.
    pub fn foreign(&mut self, format: &str, number: i32) -> &Arc<PeerType> {
        let id = foreign_id(format, number);
        let index = self.types.iter().position(|(known, _)| known.id == id).unwrap_or_else(|| {
            let name = format!("{format} {number}").into();
            self.types.truncate(MAX_FOREIGN_TYPES - 1);
            self.types
                .insert(0, (Arc::new(PeerType { id, name, plaintext: true, ..PeerType::default() }), 0));
            0
        });
        &self.types[index].0
    }

    pub fn declare(&mut self, message: &[u8]) -> Parsed<()> {
        let mut reader = Reader(message);
        self.declared_bytes += message.len();
        if reader.u8()? != DECLARE
            || self.types.len() == MAX_TYPES
            || self.declared_bytes > MAX_DECLARED_BYTES
        {
            return Err(Malformed);
        }
        let (sequenced, id, reply) = (reader.u8()? & 1 == 1, reader.u64()?, reader.u32()?);
        let name = reader.text(MAX_NAME)?.into();
        let fields =
            (0..reader.bounded(MAX_FIELDS)?).map(|_| reader.u32()).collect::<Parsed<Box<[u32]>>>()?;
        let fingerprint = fingerprint(&fields, reply);
        self.types.push((
            Arc::new(PeerType { id, name, fingerprint, fields, reply, sequenced, plaintext: false }),
            0,
        ));
        Ok(())
    }
}
