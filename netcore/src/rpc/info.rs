use crate::link::{CHANNELS, Lane};
use crate::{Error, Result};

/// What a call's sender can count on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// Arrives once, in the order of its channel. The default.
    ReliableOrdered,
    /// Arrives once, without waiting for earlier calls that were lost.
    ReliableUnordered,
    /// Arrives at most once.
    Unreliable,
    /// Arrives at most once, and never after a newer call of its type.
    UnreliableSequenced,
}

/// What `#[derive(Rpc)]` knows about a type.
#[derive(Debug)]
pub struct RpcInfo {
    /// The type's name, or the one given with `#[rpc(name = ...)]`.
    pub name: &'static str,
    /// Its identity: the hash of its name, or the number given with `#[rpc(id = ...)]`.
    pub id: u64,
    /// How it travels.
    pub delivery: Delivery,
    /// From 0 to 7. Reliable calls on one channel never wait for those on another.
    pub channel: u8,
    /// How many of its calls each buffer keeps.
    pub keep_last: Option<usize>,
    /// Whether it may never travel in plaintext.
    pub secure: bool,
    /// Whether a client may call it on an object that it sees but does not own.
    pub anyone: bool,
    /// Whether it outlasts a change of level, as chat should.
    pub any_level: bool,
    /// Its codec's format and its number, by which a dialect carries it.
    pub foreign: Option<(&'static str, i32)>,
    #[doc(hidden)]
    pub keyed: bool,
    #[doc(hidden)]
    pub path: &'static str,
    /// A hash of each field's name and type, or of each variant.
    #[doc(hidden)]
    pub fields: &'static [u32],
    /// A hash of the reply's type, or 0.
    #[doc(hidden)]
    pub reply: u32,
    #[doc(hidden)]
    pub fingerprint: u64,
}

const FNV_BASIS: u64 = 0xcbf2_9ce4_8422_2325;

/// FNV-1a, continued from `hash`.
const fn fnv(mut hash: u64, mut bytes: &[u8]) -> u64 {
    while let [byte, rest @ ..] = bytes {
        hash = (hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
        bytes = rest;
    }
    hash
}

pub(super) const fn foreign_id(format: &str, number: i32) -> u64 {
    fnv(fnv(FNV_BASIS, format.as_bytes()), &number.to_le_bytes())
}

/// Stands for all the fields at once, so that equal builds need one comparison.
pub(super) const fn fingerprint(mut fields: &[u32], reply: u32) -> u64 {
    let mut hash = fnv(FNV_BASIS, &reply.to_le_bytes());
    while let [field, rest @ ..] = fields {
        hash = fnv(hash, &field.to_le_bytes());
        fields = rest;
    }
    hash
}

impl RpcInfo {
    #[doc(hidden)]
    pub const fn new(path: &'static str, name: &'static str, fields: &'static [u32], reply: u32) -> Self {
        let (id, fingerprint) = (fnv(FNV_BASIS, name.as_bytes()), fingerprint(fields, reply));
        let delivery = Delivery::ReliableOrdered;
        Self {
            name,
            id,
            delivery,
            channel: 0,
            keep_last: None,
            secure: false,
            anyone: false,
            any_level: false,
            foreign: None,
            keyed: false,
            path,
            fields,
            reply,
            fingerprint,
        }
    }

    /// Each format numbers its types for itself, so that a game can speak several dialects.
    #[doc(hidden)]
    pub const fn numbered(self, number: i128, format: Option<&'static str>) -> Self {
        let Some(format) = format else { return Self { id: number as u64, ..self } };
        assert!(number as i32 as i128 == number, "with this codec an id must fit an i32");
        Self { id: foreign_id(format, number as i32), foreign: Some((format, number as i32)), ..self }
    }

    #[doc(hidden)]
    pub const fn hash(text: &str) -> u32 {
        fnv(FNV_BASIS, text.as_bytes()) as u32
    }

    #[inline]
    pub(super) fn lane(&self) -> Lane {
        match self.delivery {
            Delivery::ReliableOrdered => Lane::ordered(self.channel % CHANNELS),
            Delivery::ReliableUnordered => Lane::unordered(self.channel % CHANNELS),
            Delivery::Unreliable | Delivery::UnreliableSequenced => Lane::UNRELIABLE,
        }
    }

    /// Replays travel on the default lane, and only there do they keep their order with live calls.
    pub(super) fn check_bufferable(&self) -> Result<()> {
        if self.lane() == Lane::DEFAULT { Ok(()) } else { Err(Error::NotBufferable(self.name)) }
    }

    /// Given two descriptions with one id, checks that they are of one type.
    #[inline]
    pub(crate) fn check_same(&self, other: &RpcInfo) -> Result<()> {
        let same =
            std::ptr::eq(self, other) || (self.fingerprint == other.fingerprint && self.path == other.path);
        if same { Ok(()) } else { Err(Error::Clash { first: self.path, second: other.path }) }
    }
}
