//! The client's side of the lifecycle: one attempt, from its first packet to its one ending.

mod foreign;

use std::sync::Arc;

use zeroize::Zeroizing;

use super::control::{Login, is_redirect, password_proof, read_accept};
use super::{ConnectFailure, Customs, DisconnectReason, PlayerId, Redirect, Remark, VersionMismatch};
use crate::base::entropy::Entropy;
use crate::link::{
    Arrival, Connection, DialError, Dialer, Ending, Lane, Link, Payload, Refusal, Route, WIRE_VERSION,
};
use crate::{Cipher, Limits, PublicKey, Time};

/// How a client's connection is secured. It is always encrypted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Security {
    /// Whether the server proved that it holds a pinned key.
    pub verified: bool,
    /// The key that it proved, which a client may store and pin next time.
    pub server_key: PublicKey,
    /// What seals the packets.
    pub cipher: Cipher,
}

/// What a client presents, and whom it believes.
pub(crate) struct Credentials {
    pub game_version: u32,
    pub password: Zeroizing<String>,
    pub login: Zeroizing<Vec<u8>>,
    /// With none, any server will do.
    pub keys: Vec<PublicKey>,
    /// They are not if an unverified server gave them.
    pub keys_are_trusted: bool,
    pub pass: Vec<u8>,
}

pub(crate) enum Milestone {
    /// A foreign server has said something before its answer.
    Remark(Remark),
    Connected {
        approval_data: Vec<u8>,
        security: Option<Security>,
    },
    /// Unless it was connected, the attempt waits to be dialled again.
    Redirected {
        redirect: Redirect,
        was_connected: bool,
    },
    Interrupted,
    Resumed,
    Failed(ConnectFailure),
    Disconnected(DisconnectReason),
}

enum Stage {
    Waiting,
    Dialing(Credentials),
    LoggingIn {
        security: Security,
        deadline: Time,
    },
    Calling {
        deadline: Time,
    },
    Connected,
    /// The outcome is reported once the close has got through, so that the game may then exit.
    Closing(Milestone),
    /// The outcome is reported at once.
    Decided(Milestone),
    Over,
}

pub(crate) struct Attempt {
    stage: Stage,
    pub dialer: Option<Dialer>,
    pub limits: Limits,
    pub player: Option<PlayerId>,
    pub is_verified: bool,
    pub dialect: Option<Arc<Customs>>,
    /// What a guest has to say once the server's name has been looked up.
    unsaid: Vec<(i32, Zeroizing<Vec<u8>>)>,
}

impl Attempt {
    pub fn new(limits: Limits) -> Self {
        Self {
            stage: Stage::Waiting,
            dialer: None,
            limits,
            player: None,
            is_verified: false,
            dialect: None,
            unsaid: Vec::new(),
        }
    }

    pub fn dial(&mut self, now: Time, routes: Vec<(u8, Route)>, credentials: Credentials, entropy: Entropy) {
        if self.is_waiting() && self.dialect.is_some() {
            self.call(now, routes.into_iter().map(|(_, route)| route).collect(), &credentials.login, entropy);
        } else if self.is_waiting() {
            self.dialer = Some(Dialer::new(now, routes, &self.limits, entropy));
            self.stage = Stage::Dialing(credentials);
        }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Waiting)
    }

    #[inline]
    pub fn is_connected(&self) -> bool {
        matches!(self.stage, Stage::Connected)
    }

    /// Whether it is connected, or still may be.
    pub fn is_alive(&self) -> bool {
        !matches!(self.stage, Stage::Closing(_) | Stage::Decided(_) | Stage::Over)
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Over)
    }

    #[inline]
    pub fn link(&self) -> Option<&Link> {
        self.dialer.as_ref()?.link()
    }

    #[inline]
    pub fn link_mut(&mut self) -> Option<&mut Link> {
        self.dialer.as_mut()?.link_mut()
    }

    #[inline]
    pub fn connection(&mut self) -> Option<&mut Connection> {
        self.link_mut()?.native_mut()
    }

    #[inline]
    pub fn handle_frame(&mut self, arrival: Arrival, route: Route, frame: &mut [u8]) {
        let Some(dialer) = self.dialer.as_mut().filter(|dialer| !dialer.link().is_some_and(is_given_up))
        else {
            return;
        };
        dialer.handle_frame(arrival, route, frame);
        let (Stage::Dialing(credentials), Some((link, server))) = (&self.stage, dialer.proven()) else {
            return;
        };
        let verified = credentials.keys.contains(&server.key);
        if !verified && !credentials.keys.is_empty() {
            link.close(arrival.now, &ConnectFailure::Cancelled.to_bytes());
            return self.stage =
                Stage::Decided(Milestone::Failed(ConnectFailure::ServerKeyMismatch(server.key)));
        }
        let proof = password_proof(&credentials.password, &server.transcript);
        let login = Login {
            game_version: credentials.game_version,
            proof,
            data: &credentials.login,
            pass: &credentials.pass,
        };
        link.send(Lane::CONTROL, arrival.now, Payload::Copied(&login.message()));
        self.is_verified = verified && credentials.keys_are_trusted;
        let security = Security { verified: self.is_verified, server_key: server.key, cipher: link.cipher() };
        // The server's own timeout comes first; this one is for a server that never says.
        let deadline =
            arrival.now + self.limits.approval_timeout + self.limits.max_stall + self.limits.connect_timeout;
        self.stage = Stage::LoggingIn { security, deadline };
    }

    /// Ends an attempt that has not connected.
    pub fn fail(&mut self, now: Time, failure: ConnectFailure) {
        if self.is_alive() {
            self.close_link(now, &failure.to_bytes(), Milestone::Failed(failure));
        }
    }

    /// Ends it from this side, whatever stage it is in.
    pub fn close(&mut self, now: Time, reason: DisconnectReason) {
        if self.is_connected() {
            self.close_link(now, &reason.to_bytes(), Milestone::Disconnected(reason));
        } else {
            self.fail(now, ConnectFailure::from_bytes(&reason.to_bytes()));
        }
    }

    fn close_link(&mut self, now: Time, reason: &[u8], outcome: Milestone) {
        match self.link_mut() {
            Some(link) => link.close(now, reason),
            None => self.dialer = None,
        }
        self.stage = Stage::Closing(outcome);
    }

    /// When [`Self::poll`] next has something to do.
    pub fn next_event(&self) -> Time {
        let link = self.link();
        let (due, otherwise) = match &self.stage {
            Stage::Waiting | Stage::Over => (false, Time::NEVER),
            Stage::Dialing(_) => {
                (self.dialer.as_ref().is_some_and(|dialer| dialer.error().is_some()), Time::NEVER)
            }
            Stage::Calling { deadline } => {
                (link.is_some_and(|link| link.ending().is_some() || link.readable() != 0), *deadline)
            }
            Stage::LoggingIn { deadline, .. } => (
                link.is_some_and(|link| {
                    link.ending().is_some() || link.readable() & Lane::CONTROL.bit() != 0
                }),
                *deadline,
            ),
            Stage::Connected => {
                (link.is_some_and(|link| link.ending().is_some() || link.has_news()), Time::NEVER)
            }
            Stage::Closing(_) => (link.is_none_or(Link::is_finished), Time::NEVER),
            Stage::Decided(_) => (true, Time::NEVER),
        };
        if due { Time::ZERO } else { otherwise }
    }

    /// While connected, call this before reading.
    #[inline]
    pub fn take_news(&mut self) -> Option<Milestone> {
        Some(if self.link_mut()?.take_news()? { Milestone::Interrupted } else { Milestone::Resumed })
    }

    /// While connected, call this only when everything that arrived has been read.
    pub fn poll(&mut self, now: Time) -> Option<Milestone> {
        if let Stage::LoggingIn { security, deadline } = self.stage {
            match self.connection()?.read(Lane::CONTROL.bit(), |_, message| {
                (!is_redirect(message.bytes)).then(|| read_accept(message.bytes))
            }) {
                Ok(Some(Ok((player, approval_data)))) => {
                    (self.stage, self.player) = (Stage::Connected, Some(player));
                    return Some(Milestone::Connected { approval_data, security: Some(security) });
                }
                Ok(None) if deadline <= now => self.fail(now, ConnectFailure::ApprovalTimeout),
                Ok(None) => {}
                _ => self.fail(now, ConnectFailure::ProtocolViolation),
            }
        }
        if let (&Stage::Calling { deadline }, Some(customs)) = (&self.stage, &self.dialect)
            && let Some(milestone) = self.poll_call(now, deadline, &customs.clone())
        {
            return Some(milestone);
        }
        if self.is_alive() && !self.is_waiting() {
            if let Some(redirect) = self.final_redirect() {
                let was_connected = self.is_connected();
                self.stage = if was_connected { Stage::Over } else { Stage::Waiting };
                return Some(Milestone::Redirected { redirect, was_connected });
            }
            self.notice_ending(now);
        }
        if self.next_event() > Time::ZERO || self.is_alive() {
            return None;
        }
        match std::mem::replace(&mut self.stage, Stage::Over) {
            Stage::Closing(outcome) | Stage::Decided(outcome) => Some(outcome),
            _ => None,
        }
    }

    /// A redirect is the last thing that a server says before its close.
    fn final_redirect(&mut self) -> Option<Redirect> {
        let link = self
            .connection()
            .filter(|link| matches!(link.ending(), Some(Ending::Closed(_) | Ending::Lost)))?;
        link.recheck();
        let next =
            || link.read(Lane::CONTROL.bit(), |_, message| Some(Redirect::read(message.bytes).ok())).ok()?;
        std::iter::from_fn(next).flatten().next()
    }

    fn notice_ending(&mut self, now: Time) {
        let Some(dialer) = &self.dialer else { return };
        let outcome = match (dialer.link().and_then(Link::ending), dialer.error(), self.is_connected()) {
            (Some(Ending::Violation), ..) => return self.close(now, DisconnectReason::ProtocolViolation),
            (Some(Ending::Closed(reason)), _, true) => {
                Milestone::Disconnected(match DisconnectReason::from_bytes(reason) {
                    // Where to was lost.
                    DisconnectReason::Redirected => DisconnectReason::ConnectionLost,
                    reason => reason,
                })
            }
            (Some(Ending::Closed(reason)), _, false) => Milestone::Failed(ConnectFailure::from_bytes(reason)),
            (Some(Ending::Lost), _, true) => Milestone::Disconnected(DisconnectReason::ConnectionLost),
            (Some(Ending::Lost), _, false) => Milestone::Failed(ConnectFailure::Timeout),
            (None, Some(error), _) => Milestone::Failed(error.into()),
            (None, None, _) => return,
        };
        if let Some(conversation) = self.conversation() {
            conversation.close(now, &[]);
        }
        self.stage = Stage::Decided(outcome);
    }
}

/// Whether this side has ended the link, perhaps without the server's knowing. To acknowledge the
/// server's pings then would keep a ghost of the player there for good.
#[inline]
fn is_given_up(link: &Link) -> bool {
    link.is_finished() && !matches!(link.ending(), Some(Ending::Closed(_)))
}

impl From<DialError> for ConnectFailure {
    fn from(error: DialError) -> Self {
        match error {
            DialError::Timeout => Self::Timeout,
            DialError::Unreachable(kind) => Self::Unreachable(kind.to_string()),
            DialError::Refused(Refusal::Busy) => Self::ServerFull,
            DialError::Refused(Refusal::ShuttingDown) => Self::ServerShutDown,
            DialError::Refused(Refusal::WireVersion(server)) => {
                Self::IncompatibleVersion(VersionMismatch::Wire { client: WIRE_VERSION, server })
            }
        }
    }
}
