//! The frames inside a sealed packet.

use super::Lane;
use super::packets::acks::Ack;
use crate::Time;
use crate::base::wire::{Malformed, Parsed, Reader};

pub(super) const PADDING: u8 = 0;
pub(super) const PING: u8 = 1;
pub(super) const ACK: u8 = 2;
pub(super) const CREDIT: u8 = 3;
pub(super) const CLOCK: u8 = 4;
pub(super) const CHALLENGE: u8 = 5;
pub(super) const RESPONSE: u8 = 6;
pub(super) const CLOSE: u8 = 7;
pub(super) const MESSAGES: u8 = 8;
pub(super) const FRAGMENT: u8 = 9;
/// Plus the lane.
pub(super) const STREAM: u8 = 32;

/// A close reason is one byte of kind, a code and up to 512 bytes of text.
pub(super) const MAX_REASON: usize = 528;

pub(super) enum Frame<'a> {
    Ping,
    Ack(Ack<'a>),
    Credit { lane: Lane, limit: u64 },
    Clock(Time),
    Challenge(u64),
    Response(u64),
    Close { total: u64, reason: &'a [u8] },
    Messages(&'a [u8]),
    Fragment(Fragment<'a>),
    Stream(Stream<'a>),
}

pub(super) struct Fragment<'a> {
    /// How many packets ago the message's first fragment was sent.
    pub back: u64,
    pub total: u64,
    pub offset: u64,
    pub data: &'a [u8],
}

pub(super) struct Stream<'a> {
    pub lane: Lane,
    pub offset: u64,
    /// On an unordered lane, the stream offset of the first time mark in `data`.
    pub first_mark: Option<u64>,
    pub data: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The next frame, or `None` at the end of the packet or the start of its padding.
    #[inline]
    pub fn read(reader: &mut Reader<'a>) -> Parsed<Option<Self>> {
        Ok(Some(match reader.u8().unwrap_or(PADDING) {
            PADDING => return Ok(None),
            PING => Frame::Ping,
            ACK => Frame::Ack(Ack::read(reader)?),
            CREDIT => Frame::Credit { lane: reliable_lane(reader.u8()?)?, limit: reader.varint()? },
            CLOCK => Frame::Clock(Time(reader.varint()?)),
            CHALLENGE => Frame::Challenge(reader.u64()?),
            RESPONSE => Frame::Response(reader.u64()?),
            CLOSE => {
                let (total, len) = (reader.varint()?, reader.bounded(MAX_REASON)?);
                Frame::Close { total, reason: reader.take(len)? }
            }
            MESSAGES => Frame::Messages(data(reader)?),
            FRAGMENT => {
                let (back, total, offset) = (reader.varint()?, reader.varint()?, reader.varint()?);
                Frame::Fragment(Fragment { back, total, offset, data: data(reader)? })
            }
            kind => {
                let (lane, offset) = (reliable_lane(kind.wrapping_sub(STREAM))?, reader.varint()?);
                let mark = if lane.is_unordered() { reader.u16()?.checked_sub(1) } else { None };
                let first_mark = mark.map(|mark| offset + u64::from(mark));
                Frame::Stream(Stream { lane, offset, first_mark, data: data(reader)? })
            }
        }))
    }
}

pub(super) fn reliable_lane(number: u8) -> Parsed<Lane> {
    if number < Lane::UNRELIABLE.0 { Ok(Lane(number)) } else { Err(Malformed) }
}

#[inline]
fn data<'a>(reader: &mut Reader<'a>) -> Parsed<&'a [u8]> {
    let len = reader.u16()?;
    reader.take(len.into())
}

/// Writes a length or a position within a frame.
#[inline]
pub(super) fn put_u16(out: &mut Vec<u8>, value: usize) {
    out.extend_from_slice(&(value as u16).to_le_bytes());
}
