//! What a server does with packets that belong to no connection.

use std::collections::{HashMap, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use ring::hmac;
use subtle::ConstantTimeEq;

use super::keys::ServerKey;
use super::ration::Ration;
use super::{Ephemeral, Hello, Refusal, Session, Token, WIRE_VERSION, reset_packet};
use crate::base::entropy::Entropy;
use crate::base::rate::{AddressBuckets, Bucket};
use crate::link::Route;
use crate::link::packets::seal::derive;
use crate::{DropReason, Drops, Limits, Rate, Time};

/// A cookie holds for the period in which it was made, and the next.
const COOKIE_PERIOD: u64 = 10_000_000;
/// Key agreements are spread out so that they never take the processor from those who play.
const AGREEMENTS_PER_SECOND: u64 = 4000;
const AGREEMENTS_AT_ONCE: u64 = 96;
/// During a flood each counts as this many, as reading the socket needs the time.
const AGREEMENT_IN_FLOOD: u64 = 8;

/// One attempt of one client.
pub(in crate::link) type Attempt = (SocketAddr, Ephemeral);

pub(in crate::link) struct Gate {
    key: ServerKey,
    cookies: hmac::Key,
    resets: hmac::Key,
    /// Hellos from proven addresses that wait for their key agreement.
    queue: VecDeque<(Route, Hello)>,
    /// Attempts in the queue or not yet confirmed, with the answer to repeat once there is one.
    attempts: HashMap<Attempt, Option<Vec<u8>>>,
    agreements: (Bucket, Rate),
    per_address: (AddressBuckets, Rate),
    /// One each, so that a flood of one kind leaves the others their answers.
    first_hellos: Ration,
    second_hellos: Ration,
    strays: Ration,
    /// Why nobody is let in at present.
    pub refusing: Option<Refusal>,
}

impl Gate {
    pub fn new(key: ServerKey, limits: &Limits, entropy: &mut Entropy) -> Self {
        let rate = Rate::new(AGREEMENTS_PER_SECOND, Duration::from_secs(1), AGREEMENTS_AT_ONCE);
        Self {
            cookies: hmac::Key::new(hmac::HMAC_SHA256, &entropy.bytes::<32>()),
            resets: hmac::Key::new(hmac::HMAC_SHA256, &derive(&key.secret, b"netcore reset")[..]),
            key,
            queue: VecDeque::new(),
            attempts: HashMap::new(),
            agreements: (Bucket::default(), rate),
            per_address: (AddressBuckets::new(entropy.u64()), limits.handshakes_per_address),
            first_hellos: Ration::new(),
            second_hellos: Ration::new(),
            strays: Ration::new(),
            refusing: None,
        }
    }

    /// Returns the packet to answer with, if any. `room` is how many attempts may wait.
    pub fn handle_hello(
        &mut self,
        now: Time,
        route: Route,
        hello: Hello,
        room: usize,
        drops: &mut Drops,
    ) -> Option<Vec<u8>> {
        let ration = if hello.cookie == [0; 16] { &mut self.first_hellos } else { &mut self.second_hellos };
        if !ration.take(now) {
            drops.count(DropReason::RateLimited);
            return None;
        }
        let mut refuse = |refusal| {
            drops.count(DropReason::HandshakeRefused);
            Some(hello.refusal_packet(refusal))
        };
        if hello.version != WIRE_VERSION {
            return refuse(Refusal::WireVersion(WIRE_VERSION));
        }
        let (address, period) = (route.path.remote, now.0 / COOKIE_PERIOD);
        let cookie = self.cookie(address, &hello, period);
        let matches = |cookie: Token| bool::from(cookie.ct_eq(&hello.cookie));
        if !matches(cookie)
            && (hello.cookie == [0; 16] || !matches(self.cookie(address, &hello, period.wrapping_sub(1))))
        {
            return Some(hello.cookie_packet(&cookie));
        }
        if let Some(answer) = self.attempts.get(&(address, hello.ephemeral)) {
            // The cookie again tells a client in the queue that the server is still there.
            return Some(answer.clone().unwrap_or_else(|| hello.cookie_packet(&hello.cookie)));
        }
        if let Some(refusal) = self.refusing.or((self.queue.len() >= room).then_some(Refusal::Busy)) {
            return refuse(refusal);
        }
        if !self.may_shake_hands(now, address.ip()) {
            drops.count(DropReason::RateLimited);
            return None;
        }
        self.attempts.insert((address, hello.ephemeral), None);
        self.queue.push_back((route, hello));
        None
    }

    pub fn may_shake_hands(&mut self, now: Time, address: IpAddr) -> bool {
        let (buckets, rate) = &mut self.per_address;
        address.is_loopback() || buckets.of(address).try_spend(rate, now)
    }

    pub fn next_timer(&self) -> Time {
        if self.queue.is_empty() { Time::NEVER } else { self.agreements.0.open_at(&self.agreements.1) }
    }

    /// The next hello whose turn has come.
    pub fn next_hello(&mut self, now: Time) -> Option<(Route, Hello)> {
        let (bucket, rate) = &mut self.agreements;
        let next = self.queue.pop_front_if(|_| self.refusing.is_some() || bucket.is_open(rate, now))?;
        if self.refusing.is_none() {
            let rations = [&self.first_hellos, &self.second_hellos, &self.strays];
            let is_flooded = rations.iter().any(|ration| ration.is_flooded(now));
            bucket.spend(rate, now, if is_flooded { AGREEMENT_IN_FLOOD } else { 1 });
        }
        Some(next)
    }

    /// Agrees on keys, and returns the session with the packet that answers.
    pub fn welcome(
        &mut self,
        attempt: Attempt,
        hello: &Hello,
        id: u64,
        entropy: &mut Entropy,
    ) -> Option<(Session, Vec<u8>)> {
        let (session, packet) = hello.welcome(&self.key, id, &self.reset_token(id), entropy).ok()?;
        self.attempts.insert(attempt, Some(packet.clone()));
        Some((session, packet))
    }

    pub fn forget(&mut self, attempt: &Attempt) {
        self.attempts.remove(attempt);
        if self.attempts.is_empty() {
            self.attempts.shrink_to(16);
            self.queue.shrink_to(16);
        }
    }

    /// The packet that tells a client that its connection is gone. A restart with the same key can make it.
    pub fn reset(&mut self, now: Time, connection: u64) -> Option<Vec<u8>> {
        self.strays.take(now).then(|| reset_packet(&self.reset_token(connection)))
    }

    fn reset_token(&self, connection: u64) -> Token {
        token(&self.resets, &[&connection.to_le_bytes()])
    }

    fn cookie(&self, address: SocketAddr, hello: &Hello, period: u64) -> Token {
        let ip = match address {
            SocketAddr::V4(v4) => v4.ip().to_ipv6_mapped(),
            SocketAddr::V6(v6) => *v6.ip(),
        };
        token(
            &self.cookies,
            &[&ip.octets(), &address.port().to_le_bytes(), &hello.ephemeral, &period.to_le_bytes()],
        )
    }
}

fn token(key: &hmac::Key, parts: &[&[u8]]) -> Token {
    let mut context = hmac::Context::with_key(key);
    parts.iter().for_each(|part| context.update(part));
    *context.sign().as_ref().first_chunk().expect("SHA-256 gives 32 bytes")
}
