//! The floods. Each runs as fast as one thread can, and the packets are those of docs/wire-format.md.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use netcore::prelude::*;

use super::hose::Hose;
use super::players::join;
use super::server::{Nag, Nudge, PASSWORD, Snapshot};
use crate::child::Door;

const SOCKETS: usize = 16;
/// As many frames as Linux sends in one go.
const BATCH: usize = 64;
const GUESSERS: usize = 64;

const HELLO: u8 = 1;
const COOKIE: u8 = 2;
const WELCOME: u8 = 3;
const SEALED: u8 = 0x10;

#[derive(Clone, Copy, PartialEq)]
pub enum Flood {
    /// Random bytes, of any size that a packet may have.
    Junk,
    /// The smallest packets that look sealed, each of which earns a reset.
    SealedJunk,
    /// A player's own sealed packets, from other sockets.
    Replays,
    /// Hellos that never return their cookie.
    Hellos,
    /// Hellos that return it, and so cost a key agreement, but never log in.
    Handshakes,
    Passwords,
    /// A player's requests and unreliable calls.
    Calls,
}

pub struct Flooder<'a> {
    pub door: &'a Door,
    pub overheard: &'a Mutex<Vec<Vec<u8>>>,
    /// Packets a second.
    pub limit: Option<u32>,
    /// Whether to go on, given how many answers have shown that the flood works.
    pub goes_on: &'a dyn Fn(u64) -> bool,
}

impl Flooder<'_> {
    /// Returns how many packets, attempts or calls it made.
    pub fn run(&self, flood: Flood) -> Result<u64> {
        let mut random = fastrand::Rng::new();
        let mut noise = vec![0; 1 << 16];
        random.fill(&mut noise);
        match flood {
            Flood::Junk => self.spray(None, |hose| {
                let len = random.usize(1..=1200);
                (0..BATCH).for_each(|_| hose.push(&noise[random.usize(..noise.len() - len)..][..len]));
            }),
            Flood::SealedJunk => self.spray(None, |hose| {
                let mut packet = [SEALED; 32];
                for _ in 0..BATCH {
                    random.fill(&mut packet[1..]);
                    hose.push(&packet);
                }
            }),
            Flood::Replays => self.spray(None, |hose| {
                let overheard = self.overheard.lock().expect("nobody panics with it");
                let sealed = overheard.iter().rev().filter(|packet| packet[0] != HELLO);
                let packet = random.choice(sealed.take(32).collect::<Vec<_>>()).expect("it has logged in");
                (0..BATCH).for_each(|_| hose.push(packet));
            }),
            Flood::Hellos | Flood::Handshakes => {
                let proof = if flood == Flood::Hellos { COOKIE } else { WELCOME };
                self.spray(Some(proof), |hose| {
                    (0..BATCH).for_each(|_| hose.push(&hello(&random.u128(..).to_le_bytes(), &[0; 16])));
                })
            }
            Flood::Passwords => self.guess(),
            Flood::Calls => self.call(),
        }
    }

    /// `fill` pushes a batch, and `proof` is the kind of answer that the flood is after.
    fn spray(&self, proof: Option<u8>, mut fill: impl FnMut(&mut Hose<'_>)) -> Result<u64> {
        let mut hoses = (0..SOCKETS).map(|_| Hose::open(self.door)).collect::<Result<Vec<_>, _>>()?;
        let (mut sent, mut proofs, mut rounds, mut returns) = (0, 0, 0, Vec::new());
        let start = Instant::now();
        // Without answers to go by, a few rounds are enough to have connected and written.
        while (self.goes_on)(if proof.is_some() { proofs } else { rounds / 8 }) {
            for hose in &mut hoses {
                if hose.has_room() {
                    fill(hose);
                    sent += BATCH;
                }
                hose.pump(&mut |answer| {
                    proofs += u64::from(answer.first() == proof.as_ref());
                    if let (Some(WELCOME), [COOKIE, rest @ ..]) = (proof, answer) {
                        returns.push(hello(&rest[..16], &rest[16..]));
                    }
                })?;
                sent += returns.len();
                returns.drain(..).for_each(|hello| hose.push(&hello));
            }
            rounds += 1;
            if let Some(limit) = self.limit {
                thread::sleep((Duration::from_secs(sent as u64) / limit).saturating_sub(start.elapsed()));
            }
        }
        Ok(sent as u64)
    }

    fn guess(&self) -> Result<u64> {
        let mut pest = Pest::default();
        let guessers = (0..GUESSERS).map(|_| join(self.door, "guess", &mut pest));
        let mut guessers = guessers.collect::<Result<Vec<_>, _>>()?;
        while (self.goes_on)(pest.refusals) {
            for guesser in &mut guessers {
                guesser.poll(&mut pest, Duration::ZERO)?;
                anyhow::ensure!(!guesser.net().is_connected(), "a wrong password was accepted");
                if !guesser.is_running() {
                    guesser.net().reconnect();
                }
            }
        }
        Ok(pest.refusals)
    }

    fn call(&self) -> Result<u64> {
        let (mut pest, mut sent) = (Pest::default(), 0);
        let mut client = join(self.door, PASSWORD, &mut pest)?;
        while (self.goes_on)(pest.replies) {
            let net = client.net();
            for _ in 0..if net.is_connected() { 256 } else { 0 } {
                // When too many requests are open, the reliable calls go on without asking for a reply.
                sent += u64::from(net.request(&Nag).is_ok() || net.rpc(&Nag).is_ok());
                sent += u64::from(net.rpc(&Nudge).is_ok());
            }
            client.poll(&mut pest, Duration::ZERO)?;
        }
        Ok(sent)
    }
}

/// The key is its first half twice, so that a cookie's echo is enough to make the hello again.
fn hello(echo: &[u8], cookie: &[u8]) -> [u8; 160] {
    let mut packet = [0; 160];
    let mut rest = &mut packet[..];
    for part in [&[HELLO][..], b"netcore", &1u16.to_le_bytes(), echo, echo, &[0], cookie] {
        rest.split_off_mut(..part.len()).expect("a hello has room").copy_from_slice(part);
    }
    packet
}

#[derive(Default)]
struct Pest {
    refusals: u64,
    replies: u64,
}

#[netcore::rpcs]
impl ClientCallbacks for Pest {
    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.refusals +=
            u64::from(matches!(reason, ConnectFailure::WrongPassword | ConnectFailure::TooManyAttempts));
    }

    #[reply]
    fn nagged(&mut self, _: &ClientNet, reply: Reply<Nag>) {
        self.replies += u64::from(reply.result.is_ok());
    }

    #[rpc]
    fn snapshot(&mut self, _: &ClientNet, _: Snapshot) {}
}
