//! The lifecycle's bytes: the first message each way on the control lane, and close reasons.

use std::convert::Infallible;

use super::reasons::{ConnectFailure, DisconnectReason, MAX_TEXT, VersionMismatch};
use super::{PlayerId, Redirect};
use crate::base::wire::{Malformed, Parsed, Reader, put_counted};
use crate::link::{derive, put_message};

const LOGIN: u8 = 1;
const ACCEPT: u8 = 2;
/// Declares an RPC type.
pub(crate) const DECLARE: u8 = 3;
const REDIRECT: u8 = 16;
const LOGIN_WITH_PASS: u8 = 17;
const MAX_ADDRESS: usize = 2048;

fn message(parts: &[&[u8]]) -> Vec<u8> {
    let mut out = Vec::new();
    let Ok(()) = put_message::<Infallible>(&mut out, |out| {
        parts.iter().for_each(|part| out.extend_from_slice(part));
        Ok(())
    });
    out
}

fn body(message: &[u8], kind: u8) -> Parsed<Reader<'_>> {
    message.strip_prefix(&[kind]).map(Reader).ok_or(Malformed)
}

pub(super) struct Login<'a> {
    pub game_version: u32,
    pub proof: [u8; 32],
    pub data: &'a [u8],
    /// What another server has sealed for this one, or nothing.
    pub pass: &'a [u8],
}

impl<'a> Login<'a> {
    pub fn message(&self) -> Vec<u8> {
        let mut head = vec![if self.pass.is_empty() { LOGIN } else { LOGIN_WITH_PASS }];
        if !self.pass.is_empty() {
            put_counted(&mut head, self.pass);
        }
        message(&[&head, &self.game_version.to_le_bytes(), &self.proof, self.data])
    }

    pub fn read(message: &'a [u8]) -> Parsed<Self> {
        let mut reader = Reader(message);
        let pass = match reader.u8()? {
            LOGIN => &[],
            LOGIN_WITH_PASS => reader.bounded(message.len()).and_then(|len| reader.take(len))?,
            _ => return Err(Malformed),
        };
        Ok(Self { pass, game_version: reader.u32()?, proof: reader.array()?, data: reader.0 })
    }
}

pub(crate) fn is_redirect(message: &[u8]) -> bool {
    message.starts_with(&[REDIRECT])
}

impl Redirect {
    pub(super) fn message(&self) -> Option<Vec<u8>> {
        let mut head = vec![REDIRECT];
        put_counted(&mut head, self.address.as_bytes());
        (self.address.len() <= MAX_ADDRESS).then(|| message(&[&head, &self.pass]))
    }

    pub(super) fn read(message: &[u8]) -> Parsed<Self> {
        let mut reader = body(message, REDIRECT)?;
        Ok(Self { address: reader.text(MAX_ADDRESS)?.into(), pass: reader.0.into() })
    }
}

/// Shows that the password is known, on this connection to this server only.
pub(super) fn password_proof(password: &str, transcript: &[u8; 32]) -> [u8; 32] {
    *derive(transcript, password.as_bytes())
}

pub(super) fn accept_message(player: PlayerId, data: &[u8]) -> Vec<u8> {
    message(&[&[ACCEPT], &player.0.to_le_bytes(), data])
}

pub(super) fn read_accept(message: &[u8]) -> Parsed<(PlayerId, Vec<u8>)> {
    let mut reader = body(message, ACCEPT)?;
    Ok((PlayerId(reader.u64()?), reader.0.to_vec()))
}

const GAME_REASON: u8 = 0;
const GAME_VERSION: u8 = 1;

/// The reasons that need no detail: each one's number, and what it means after and before acceptance.
const PLAIN: [(u8, Option<DisconnectReason>, Option<ConnectFailure>); 13] = [
    (2, Some(DisconnectReason::Left), Some(ConnectFailure::Cancelled)),
    (3, Some(DisconnectReason::ServerShutDown), Some(ConnectFailure::ServerShutDown)),
    (4, Some(DisconnectReason::ProtocolViolation), Some(ConnectFailure::ProtocolViolation)),
    (5, Some(DisconnectReason::TooSlow), Some(ConnectFailure::Timeout)),
    (6, Some(DisconnectReason::ServerError), None),
    (7, None, Some(ConnectFailure::ServerFull)),
    (8, None, Some(ConnectFailure::WrongPassword)),
    (9, None, Some(ConnectFailure::TooManyAttempts)),
    (10, None, Some(ConnectFailure::Banned)),
    (11, None, Some(ConnectFailure::BadLoginData)),
    (12, None, Some(ConnectFailure::ApprovalTimeout)),
    // A client that is left with this reason has lost the message that says where to.
    (13, Some(DisconnectReason::Redirected), Some(ConnectFailure::Timeout)),
    (14, None, Some(ConnectFailure::BadRedirect)),
];

fn game_reason(code: u32, text: &str) -> Vec<u8> {
    [&[GAME_REASON], &code.to_le_bytes()[..], text.as_bytes()].concat()
}

fn read_game_reason(reason: &[u8]) -> Parsed<(u32, String)> {
    let mut reader = body(reason, GAME_REASON)?;
    let code = reader.u32()?;
    let text = str::from_utf8(reader.0).ok().filter(|text| text.len() <= MAX_TEXT).ok_or(Malformed)?;
    Ok((code, text.to_owned()))
}

fn read_game_version(reason: &[u8]) -> Parsed<VersionMismatch> {
    let mut reader = body(reason, GAME_VERSION)?;
    Ok(VersionMismatch::Game { client: reader.u32()?, oldest: reader.u32()?, newest: reader.u32()? })
}

impl DisconnectReason {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Kicked { code, text } => game_reason(*code, text),
            _ => PLAIN.iter().filter(|row| row.1.as_ref() == Some(self)).map(|row| row.0).collect(),
        }
    }

    pub(super) fn from_bytes(reason: &[u8]) -> Self {
        let plain = PLAIN.into_iter().find(|row| reason == [row.0]).and_then(|row| row.1);
        let kicked = read_game_reason(reason).ok().map(|(code, text)| Self::Kicked { code, text });
        plain.or(kicked).unwrap_or(Self::ConnectionLost)
    }
}

impl ConnectFailure {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Denied { code, text } => game_reason(*code, text),
            Self::IncompatibleVersion(VersionMismatch::Game { client, oldest, newest }) => {
                [&[GAME_VERSION], &client.to_le_bytes()[..], &oldest.to_le_bytes(), &newest.to_le_bytes()]
                    .concat()
            }
            _ => PLAIN.iter().filter(|row| row.2.as_ref() == Some(self)).map(|row| row.0).take(1).collect(),
        }
    }

    pub(super) fn from_bytes(reason: &[u8]) -> Self {
        let plain = PLAIN.into_iter().find(|row| reason == [row.0]).and_then(|row| row.2);
        plain.or(read_game_version(reason).ok().map(Self::IncompatibleVersion)).unwrap_or_else(|| {
            let (code, text) = read_game_reason(reason).unwrap_or_default();
            Self::Denied { code, text }
        })
    }
}
