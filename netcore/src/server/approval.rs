use std::any::Any;
use std::net::SocketAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ServerNet;
use super::net::Profile;
use crate::lifecycle::Applicant;
use crate::rpc::{Decode, read_tagged, tagged};
use crate::{ConnectFailure, Denial, Error, PlayerId, Result, Rpc, codec};

const APPROVAL_DATA: &str = "the approval data";
const NOT_THE_ANSWER: Error = Error::NotCarried {
    what: APPROVAL_DATA,
    problem: "a dialect takes only the answer to its login, through approve_with_message",
};

/// The game's word on one applicant.
pub(super) struct Decision {
    pub player: PlayerId,
    pub profile: Profile,
    /// The approval data, or why not.
    pub verdict: Result<Vec<u8>, Denial>,
}

impl Profile {
    fn approval_data(&self, net: &ServerNet, data: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
        match self.dialect {
            None => net.limits().encode_greeting(APPROVAL_DATA, data),
            Some(_) => Err(NOT_THE_ANSWER),
        }
    }

    fn approval_message<R: Rpc>(&self, net: &ServerNet, message: &R) -> Result<Vec<u8>> {
        let bytes = tagged(message)?;
        match &self.dialect {
            None => net.limits().check_greeting(APPROVAL_DATA, &bytes)?,
            Some(customs) => {
                let body = bytes.strip_prefix(&customs.answer_tag).ok_or(NOT_THE_ANSWER)?;
                customs.protocol.number(R::INFO, body.len())?;
            }
        }
        Ok(bytes)
    }
}

/// A client that asks to join.
pub struct Approval<'a> {
    net: &'a ServerNet,
    applicant: &'a Applicant,
    redirect_data: Option<&'a [u8]>,
    pub(super) decision: Decision,
    pub(super) waiting: bool,
}

impl<'a> Approval<'a> {
    pub(super) fn new(net: &'a ServerNet, applicant: &'a Applicant, redirect_data: Option<&'a [u8]>) -> Self {
        let &Applicant { player, address, game_version, is_local, .. } = applicant;
        let profile =
            Profile { address, game_version, is_local, dialect: applicant.dialect.clone(), data: None };
        Self {
            net,
            applicant,
            redirect_data,
            decision: Decision { player, profile, verdict: Ok(Vec::new()) },
            waiting: false,
        }
    }

    /// The id that it will have as a player.
    pub fn player(&self) -> PlayerId {
        self.applicant.player
    }

    /// Its address, which it has proved that it can receive at, unless it speaks a dialect of datagrams.
    pub fn address(&self) -> SocketAddr {
        self.applicant.address
    }

    /// The version of the game that it runs.
    pub fn game_version(&self) -> u32 {
        self.applicant.game_version
    }

    /// Whether it is a listen server's own player.
    pub fn is_local(&self) -> bool {
        self.applicant.is_local
    }

    /// Whether its connection is encrypted, as it is unless it speaks a dialect.
    pub fn is_secure(&self) -> bool {
        self.applicant.dialect.is_none()
    }

    /// Its login, if that is an `R`: a dialect's own, or what a native client gave to `login_message`.
    pub fn message<R: Decode<'a>>(&self) -> Option<R> {
        read_tagged(&self.applicant.login, self.net.limits().decode_depth)
            .filter(|_| self.is_secure() || !R::INFO.secure)
    }

    /// Its login data. The error, passed on with `?`, denies it for bad login data.
    /// A dialect's client has only a [`Self::message`].
    pub fn login<T: Deserialize<'a>>(&self) -> Result<T, Denial> {
        if !self.is_secure() {
            return Err(Denial::BAD_LOGIN_DATA);
        }
        codec::decode_value(&self.applicant.login, self.net.limits().decode_depth).map_err(|error| {
            log::debug!("bad login data from {}: {error}", self.applicant.address);
            Denial::BAD_LOGIN_DATA
        })
    }

    /// What another server gave to [`ServerNet::redirect_with`] for this client, if it did. The error,
    /// passed on with `?`, denies it for a bad redirect.
    pub fn redirect_data<T: Deserialize<'a>>(&self) -> Result<Option<T>, Denial> {
        let data = self.redirect_data.map(|bytes| codec::decode_value(bytes, self.net.limits().decode_depth));
        data.transpose().map_err(|error| {
            log::warn!("another server's redirect data does not decode: {error}");
            Denial(ConnectFailure::BadRedirect)
        })
    }

    /// Keeps the game's own data with the player, for [`ServerNet::data`].
    pub fn attach(&mut self, data: impl Any + Send + Sync) {
        self.decision.profile.data = Some(Arc::new(data));
    }

    /// Sets the data that the client gets in `on_connected_to_server`. Return the result.
    pub fn approve_with(&mut self, data: &(impl Serialize + ?Sized)) -> Result<(), Denial> {
        self.set_data(self.decision.profile.approval_data(self.net, data))
    }

    /// As [`Self::approve_with`], but with a message: for a dialect, the answer to its login.
    pub fn approve_with_message(&mut self, message: &impl Rpc) -> Result<(), Denial> {
        self.set_data(self.decision.profile.approval_message(self.net, message))
    }

    fn set_data(&mut self, data: Result<Vec<u8>>) -> Result<(), Denial> {
        self.decision.verdict = data.map_err(Denial::from);
        self.decision.verdict.as_ref().map(drop).map_err(Denial::clone)
    }

    /// Puts the decision off. The ticket keeps what has been attached or approved with so far.
    pub fn wait(&mut self) -> Ticket {
        self.waiting = true;
        let Decision { player, profile, verdict } = &self.decision;
        let decision = Decision { player: *player, profile: profile.clone(), verdict: verdict.clone() };
        Ticket { net: self.net.clone(), player: *player, decision: Some(decision) }
    }
}

/// Decides an approval later, from the loop or from any thread.
///
/// A ticket that is dropped denies, as does one that outlasts `Limits::approval_timeout`. If the
/// client has gone or the server has filled up meanwhile, approving it makes no player.
#[must_use = "a dropped ticket denies the player"]
pub struct Ticket {
    net: ServerNet,
    player: PlayerId,
    decision: Option<Decision>,
}

impl Ticket {
    /// The id that the client will have as a player.
    pub fn player(&self) -> PlayerId {
        self.player
    }

    /// Keeps the game's own data with the player, for [`ServerNet::data`].
    pub fn attach(&mut self, data: impl Any + Send + Sync) {
        if let Some(decision) = &mut self.decision {
            decision.profile.data = Some(Arc::new(data));
        }
    }

    /// Lets the client in.
    pub fn approve(mut self) {
        self.decide(None);
    }

    /// Lets the client in, with data for its `on_connected_to_server`. An error denies it.
    pub fn approve_with(self, data: &(impl Serialize + ?Sized)) -> Result<()> {
        self.approve_if(|profile, net| profile.approval_data(net, data))
    }

    /// As [`Self::approve_with`], but with a message: for a dialect, the answer to its login.
    pub fn approve_with_message(self, message: &impl Rpc) -> Result<()> {
        self.approve_if(|profile, net| profile.approval_message(net, message))
    }

    fn approve_if(mut self, data: impl FnOnce(&Profile, &ServerNet) -> Result<Vec<u8>>) -> Result<()> {
        let data = self.decision.as_ref().map(|decision| data(&decision.profile, &self.net)).transpose()?;
        self.decide(data.map(Ok));
        Ok(())
    }

    /// Turns the client away.
    pub fn deny(mut self, denial: Denial) {
        self.decide(Some(Err(denial)));
    }

    fn decide(&mut self, verdict: Option<Result<Vec<u8>, Denial>>) {
        if let Some(decision) = self.decision.take() {
            self.net.submit(Decision { verdict: verdict.unwrap_or(decision.verdict), ..decision });
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.decide(Some(Err(Denial::UNEXPLAINED)));
    }
}
