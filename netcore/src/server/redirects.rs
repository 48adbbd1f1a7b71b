//! The part of [`ServerNet`] that sends players on to other servers.

use serde::Serialize;

use super::ServerNet;
use crate::driver::Address;
use crate::lifecycle::{Applicant, Redirect};
use crate::{ConnectFailure, Denial, DisconnectReason, Error, PlayerId, Result};

impl ServerNet {
    /// Sends a player, or a client that awaits approval, to the server with this join string, which must
    /// have its key. The client joins there with the same login data. What was sent to it before still arrives.
    pub fn redirect(&self, player: PlayerId, join_string: impl ToString) -> Result<()> {
        self.send_on(player, join_string.to_string(), None)
    }

    /// As [`Self::redirect`], with data for the other server's [`Approval::redirect_data`](super::Approval::redirect_data).
    /// The client can neither read it, change it nor use it twice. Both servers need the same
    /// [`redirect_secret`](super::ServerConfig::redirect_secret).
    pub fn redirect_with(
        &self,
        player: PlayerId,
        join_string: impl ToString,
        data: &(impl Serialize + ?Sized),
    ) -> Result<()> {
        self.send_on(
            player,
            join_string.to_string(),
            Some(self.limits().encode_greeting("the redirect data", data)?),
        )
    }

    fn send_on(&self, player: PlayerId, text: String, data: Option<Vec<u8>>) -> Result<()> {
        let Address { text: place, key: Some(key), .. } = Address::parse_server(&text)? else {
            return Err(Error::Address {
                text,
                problem: "a redirect needs the server's key, as in host:port#key",
            });
        };
        let is_here =
            self.endpoint().read(|hub| hub.roster.address(player)).is_none_or(|at| at.ip().is_loopback());
        if !is_here && Address::parse(&text)?.has_wildcard() {
            let problem =
                "a wildcard would send the player to its own machine; give the host that players reach";
            return Err(Error::Address { text, problem });
        }
        let seal = |data: Vec<u8>| {
            let problem = "data needs a redirect_secret on both servers' builders";
            let passes = self.passes().ok_or(Error::Redirect(problem))?;
            Ok::<_, Error>(passes.lock().seal(self.endpoint().clock.date(), key, &data))
        };
        let redirect = Redirect {
            address: format!("{place}#{key}"),
            pass: data.map(seal).transpose()?.unwrap_or_default(),
        };
        self.endpoint().change(|hub, now| {
            hub.spill(now);
            hub.roster.announce_redirect(now, player, &redirect).map_err(Error::Redirect)?;
            hub.close(now, player, DisconnectReason::Redirected);
            Ok(())
        })
    }

    /// The data that an applicant has brought from another server, if any.
    pub(super) fn open_pass(&self, applicant: &Applicant) -> Result<Option<Vec<u8>>, Denial> {
        if applicant.pass.is_empty() {
            return Ok(None);
        }
        let passes = self.passes().ok_or("this server has no redirect_secret");
        let opened =
            passes.and_then(|passes| passes.lock().open(self.endpoint().clock.date(), &applicant.pass));
        opened.map(Some).map_err(|problem| {
            log::debug!("refusing the redirect of {}: {problem}", applicant.address);
            Denial(ConnectFailure::BadRedirect)
        })
    }
}
