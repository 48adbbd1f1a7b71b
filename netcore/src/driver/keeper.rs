//! Keeps connections alive while the game does not poll, and lets them linger after it has gone.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::endpoint::{Activity, State};
use super::wires::Wires;
use super::{Endpoint, Machine, lingering};
use crate::Time;

/// The game counts as stalled after this long without a poll. The keeper looks as often.
pub(crate) const STALL: Duration = Duration::from_millis(200);
/// How often the keeper runs the I/O step once it has taken over.
pub(crate) const KEEPER_STEP: Duration = Duration::from_millis(5);

/// Owns an endpoint on the game's behalf: dropping it says goodbye to the peers.
pub(crate) struct Keeper<M: Machine> {
    endpoint: Arc<Endpoint<M>>,
    max_stall: Duration,
    thread: Option<JoinHandle<()>>,
}

impl<M: Machine> Keeper<M> {
    /// Without `threaded`, a simulation calls [`Self::step`] in the thread's place.
    pub fn start(endpoint: Arc<Endpoint<M>>, max_stall: Duration, threaded: bool) -> io::Result<Self> {
        let kept = endpoint.clone();
        let spawn =
            || thread::Builder::new().name("netcore keeper".into()).spawn(move || keep(&kept, max_stall));
        let thread = (threaded && !max_stall.is_zero()).then(spawn).transpose()?;
        Ok(Self { endpoint, max_stall, thread })
    }

    /// Returns whether the endpoint still needs keeping.
    pub fn step(&self) -> bool {
        self.endpoint.stop_waiting();
        step(&mut self.endpoint.state.lock(), self.endpoint.clock.now(), self.max_stall).is_some()
    }

    /// Tells the peers. What they have yet to acknowledge is left to the thread, so this never waits
    /// for them; with nothing left, the ports and the thread are released before it returns.
    pub fn release(&mut self) {
        let mut state = self.endpoint.state.lock();
        if std::mem::replace(&mut state.activity, Activity::Gone) == Activity::Gone {
            return;
        }
        let now = self.endpoint.clock.now();
        state.machine.abandon(now);
        state.flush(now);
        let finished = state.machine.is_finished();
        if finished || self.max_stall.is_zero() {
            state.wires = Wires::new();
        }
        drop(state);
        self.endpoint.gone.notify_one();
        match self.thread.take() {
            Some(thread) if finished => drop(thread.join()),
            Some(_) => lingering::add(&self.endpoint),
            None => {}
        }
    }

    /// Ends everything without a word, as a crash does.
    pub fn kill(&mut self) {
        self.endpoint.close_transports();
        self.release();
    }
}

impl<M: Machine> Drop for Keeper<M> {
    fn drop(&mut self) {
        self.release();
    }
}

fn keep<M: Machine>(endpoint: &Endpoint<M>, max_stall: Duration) {
    let mut state = endpoint.state.lock();
    while let Some(pause) = step(&mut state, endpoint.clock.now(), max_stall) {
        endpoint.gone.wait_for(&mut state, pause);
    }
}

/// Runs the I/O step if nobody else does, and returns when to look again, if ever.
fn step<M: Machine>(state: &mut State<M>, now: Time, max_stall: Duration) -> Option<Duration> {
    match state.activity {
        Activity::Gone if state.machine.is_finished() || state.wires.is_empty() => {
            state.wires = Wires::new();
            return None;
        }
        Activity::Gone => {}
        Activity::Away | Activity::InCallbacks if (STALL..max_stall).contains(&(now - state.polled_at)) => {}
        _ => return Some(STALL),
    }
    state.receive(now);
    if state.activity == Activity::Gone {
        state.machine.abandon(now);
    }
    state.flush(now);
    Some(KEEPER_STEP)
}
