//! A client moves to a new route only by answering a challenge that was sent there.

use crate::Time;
use crate::base::entropy::Entropy;
use crate::link::Route;

/// Routes being tried at once, so that an attacker's copies cannot crowd out the real one.
const MAX_CANDIDATES: usize = 4;
const CHALLENGE_INTERVAL: u64 = 100_000;

struct Candidate {
    route: Route,
    token: u64,
    due: bool,
    quiet_until: Time,
}

#[derive(Default)]
pub(super) struct Migration {
    candidates: Vec<Candidate>,
    /// The token that this side was challenged with and has yet to return.
    pub response: Option<u64>,
}

impl Migration {
    /// An authentic, new packet came over `route`. Each such packet earns at most one challenge.
    pub fn consider(&mut self, now: Time, route: Route, entropy: &mut Entropy) {
        let quiet_until = now.plus_micros(CHALLENGE_INTERVAL);
        match self.candidates.iter_mut().find(|candidate| candidate.route == route) {
            Some(candidate) if candidate.quiet_until > now => {}
            Some(candidate) => (candidate.due, candidate.quiet_until) = (true, quiet_until),
            None => {
                if self.candidates.len() == MAX_CANDIDATES {
                    self.candidates.remove(0);
                }
                self.candidates.push(Candidate { route, token: entropy.u64(), due: true, quiet_until });
            }
        }
    }

    #[inline]
    pub fn is_probing(&self) -> bool {
        !self.candidates.is_empty()
    }

    #[inline]
    pub fn take_challenge(&mut self) -> Option<(Route, u64)> {
        let candidate = self.candidates.iter_mut().find(|candidate| candidate.due)?;
        candidate.due = false;
        Some((candidate.route, candidate.token))
    }

    /// Whether `token` proves `route`.
    pub fn accept(&mut self, route: Route, token: u64) -> bool {
        let proved =
            self.candidates.iter().any(|candidate| candidate.route == route && candidate.token == token);
        if proved {
            self.candidates = Vec::new();
        }
        proved
    }
}
