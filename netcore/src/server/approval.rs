use std::any::Any;
use std::net::SocketAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ServerNet;
use super::net::Profile;
use crate::lifecycle::Applicant;
use crate::{Denial, PlayerId, Result, codec};

/// The game's word on one applicant.
pub(super) struct Decision {
    pub player: PlayerId,
    pub profile: Profile,
    /// The approval data, or why not.
    pub verdict: Result<Vec<u8>, Denial>,
}

/// A client that asks to join.
pub struct Approval<'a> {
    net: &'a ServerNet,
    applicant: &'a Applicant,
    pub(super) decision: Decision,
    pub(super) waiting: bool,
}

impl<'a> Approval<'a> {
    pub(super) fn new(net: &'a ServerNet, applicant: &'a Applicant) -> Self {
        let &Applicant { player, address, game_version, is_local, .. } = applicant;
        let profile = Profile { address, game_version, is_local, data: None };
        Self {
            net,
            applicant,
            decision: Decision { player, profile, verdict: Ok(Vec::new()) },
            waiting: false,
        }
    }

    /// The id that it will have as a player.
    pub fn player(&self) -> PlayerId {
        self.applicant.player
    }

    /// Its address, which it has proved that it can receive at.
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

    /// Its login data. The error, passed on with `?`, denies it for bad login data.
    pub fn login<T: Deserialize<'a>>(&self) -> Result<T, Denial> {
        codec::decode_value(&self.applicant.login, self.net.limits().decode_depth).map_err(|error| {
            log::debug!("bad login data from {}: {error}", self.applicant.address);
            Denial::BAD_LOGIN_DATA
        })
    }

    /// Keeps the game's own data with the player, for [`ServerNet::data`].
    pub fn attach(&mut self, data: impl Any + Send + Sync) {
        self.decision.profile.data = Some(Arc::new(data));
    }

    /// Sets the data that the client gets in `on_connected_to_server`. Return the result.
    pub fn approve_with(&mut self, data: &(impl Serialize + ?Sized)) -> Result<(), Denial> {
        self.decision.verdict =
            self.net.limits().encode_greeting("the approval data", data).map_err(Denial::from);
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
    pub fn approve_with(mut self, data: &(impl Serialize + ?Sized)) -> Result<()> {
        let data = self.net.limits().encode_greeting("the approval data", data)?;
        self.decide(Some(Ok(data)));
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
