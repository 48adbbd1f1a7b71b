use std::collections::HashSet;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::control::{Login, password_proof};
use super::reasons::{ConnectFailure, VersionMismatch};
use crate::base::rate::{AddressBuckets, household};
use crate::link::Link;
use crate::{Rate, Time};

/// The checks that come before the game is asked.
pub(crate) struct Admission {
    pub game_versions: RangeInclusive<u32>,
    pub password: Zeroizing<String>,
    pub max_players: usize,
    /// The transport of a listen server's own player, for whom a place is kept.
    pub local_carrier: Option<u16>,
    pub bans: HashSet<IpAddr>,
    pub wrong_passwords: (AddressBuckets, Rate),
}

impl Admission {
    pub fn set_banned(&mut self, address: IpAddr, banned: bool) {
        if banned {
            self.bans.insert(household(address));
        } else {
            self.bans.remove(&household(address));
        }
    }

    pub(super) fn is_local(&self, link: &Link) -> bool {
        self.local_carrier == Some(link.route().carrier.index)
    }

    pub fn is_banned(&self, address: IpAddr) -> bool {
        self.bans.contains(&household(address))
    }

    pub(super) fn check(
        &mut self,
        now: Time,
        address: IpAddr,
        login: &Login<'_>,
        transcript: &[u8; 32],
    ) -> Result<(), ConnectFailure> {
        if !self.game_versions.contains(&login.game_version) {
            let (client, (oldest, newest)) = (login.game_version, self.game_versions.clone().into_inner());
            return Err(ConnectFailure::IncompatibleVersion(VersionMismatch::Game {
                client,
                oldest,
                newest,
            }));
        }
        // Before the password, so that a banned address cannot go on guessing.
        if self.is_banned(address) {
            return Err(ConnectFailure::Banned);
        }
        if self.password.is_empty() {
            return Ok(());
        }
        let (buckets, rate) = &mut self.wrong_passwords;
        let bucket = buckets.of(address);
        if !bucket.is_open(rate, now) {
            Err(ConnectFailure::TooManyAttempts)
        } else if password_proof(&self.password, transcript).ct_eq(&login.proof).into() {
            Ok(())
        } else {
            bucket.spend(rate, now, 1);
            Err(ConnectFailure::WrongPassword)
        }
    }
}
