//! What a master allows each address. Loopback and holders of the token are exempt.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use ring::digest::{Digest, SHA256, digest};
use subtle::ConstantTimeEq;

use super::protocol::Refusal;
use crate::base::rate::{Bucket, household};
use crate::{Denial, Rate, Time};

/// Beyond one for each listing that it may have.
const SPARE_CONNECTIONS: usize = 256;

/// Who a client is.
#[derive(Clone, Copy)]
pub(super) struct Visitor {
    /// Where it joined from.
    pub ip: IpAddr,
    pub has_token: bool,
}

impl Visitor {
    fn limited_as(self) -> Option<IpAddr> {
        (!self.has_token && !self.ip.is_loopback()).then(|| household(self.ip))
    }
}

#[derive(Default)]
struct Allowance {
    connections: usize,
    queries: Bucket,
    changes: Bucket,
    wrong_tokens: Bucket,
}

#[derive(Default)]
pub(super) struct Guard {
    /// Hashes are compared, so that not even the length shows in the time taken.
    token: Option<Digest>,
    allowances: HashMap<IpAddr, Allowance>,
}

impl Guard {
    pub fn set_token(&mut self, token: &str) {
        self.token = (!token.is_empty()).then(|| digest(&SHA256, token.as_bytes()));
    }

    pub fn admit(&mut self, now: Time, ip: IpAddr, token: &str, listings: usize) -> Result<Visitor, Denial> {
        let allowance = self.allowances.entry(household(ip)).or_default();
        if token.is_empty() {
            let has_room = allowance.connections < listings.saturating_add(SPARE_CONNECTIONS);
            return has_room.then_some(Visitor { ip, has_token: false }).ok_or(Denial::SERVER_FULL);
        }
        let (offered, guesses) =
            (digest(&SHA256, token.as_bytes()), Rate::new(30, Duration::from_secs(60), 30));
        if !allowance.wrong_tokens.is_open(&guesses, now) {
            Err(Denial::because("too many wrong tokens; try again in a minute"))
        } else if self.token.is_some_and(|token| token.as_ref().ct_eq(offered.as_ref()).into()) {
            Ok(Visitor { ip, has_token: true })
        } else {
            allowance.wrong_tokens.spend(&guesses, now, 1);
            Err(Denial::because("wrong token"))
        }
    }

    pub fn enter(&mut self, visitor: Visitor) {
        self.allowance(visitor).into_iter().for_each(|allowance| allowance.connections += 1);
    }

    pub fn leave(&mut self, visitor: Visitor) {
        self.allowance(visitor).into_iter().for_each(|allowance| allowance.connections -= 1);
    }

    pub fn allow_query(&mut self, now: Time, visitor: Visitor) -> Result<(), Refusal> {
        let rate = Rate::new(10, Duration::from_secs(1), 250);
        spend(self.allowance(visitor).map(|allowance| &mut allowance.queries), &rate, now)
    }

    /// A server changes its listing at most once a second.
    pub fn allow_change(&mut self, now: Time, visitor: Visitor, listings: usize) -> Result<(), Refusal> {
        let rate = Rate::per_second((listings as u64).saturating_add(10));
        spend(self.allowance(visitor).map(|allowance| &mut allowance.changes), &rate, now)
    }

    /// Forgets the addresses that are as if they had never come.
    pub fn tidy(&mut self, now: Time) {
        self.allowances.retain(|_, allowance| {
            let busiest = allowance.queries.max(allowance.changes).max(allowance.wrong_tokens);
            allowance.connections > 0 || busiest.full_at() > now
        });
    }

    fn allowance(&mut self, visitor: Visitor) -> Option<&mut Allowance> {
        Some(self.allowances.entry(visitor.limited_as()?).or_default())
    }
}

fn spend(bucket: Option<&mut Bucket>, rate: &Rate, now: Time) -> Result<(), Refusal> {
    if bucket.is_none_or(|bucket| bucket.try_spend(rate, now)) { Ok(()) } else { Err(Refusal::TooFast) }
}
