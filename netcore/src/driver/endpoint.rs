//! The one lock, behind which a machine and its transports sit. Callbacks never hold it.

use std::io;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::wires::Wires;
use super::{Clock, Machine};
use crate::Time;
use crate::link::{Arrival, Carrier};
use crate::transport::{Transport, Waker};

/// What the game's thread is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    /// Running its own code between polls.
    Away,
    /// Waiting in a poll, since this time.
    Asleep(Time),
    InCallbacks,
    /// It has dropped the endpoint, or stopped it.
    Gone,
}

pub(super) struct State<M> {
    pub machine: M,
    pub wires: Wires,
    pub activity: Activity,
    /// When the transports were last read.
    pub looked_at: Time,
    /// When the game last polled.
    pub polled_at: Time,
    /// The latest time that the machine was given.
    now: Time,
}

impl<M: Machine> State<M> {
    #[inline]
    pub fn receive(&mut self, now: Time) {
        let listening_since = if let Activity::Asleep(since) = self.activity { since } else { now };
        let arrival = Arrival { now, unseen_micros: listening_since.micros_since(self.looked_at) };
        (self.looked_at, self.now) = (now, now);
        self.wires.receive(&mut self.machine, arrival);
        self.machine.handle_time(now);
    }

    #[inline]
    pub fn flush(&mut self, now: Time) {
        self.now = now;
        if !self.wires.is_empty() {
            self.wires.flush(&mut self.machine, now);
        }
    }
}

pub(crate) struct Endpoint<M> {
    pub(super) state: Mutex<State<M>>,
    /// Tells the keeper that the game is gone.
    pub(super) gone: Condvar,
    pub clock: Clock,
    pub waker: Waker,
}

impl<M: Machine> Endpoint<M> {
    pub fn new(machine: M, clock: Clock, waker: Waker) -> Self {
        let now = clock.now();
        let state = State {
            machine,
            wires: Wires::new(),
            activity: Activity::Away,
            looked_at: now,
            polled_at: now,
            now,
        };
        Self { state: Mutex::new(state), gone: Condvar::new(), clock, waker }
    }

    pub fn add_transport(&self, transport: Box<dyn Transport>, udp_payload: usize) -> io::Result<Carrier> {
        self.state.lock().wires.add(transport, udp_payload)
    }

    pub fn close_transports(&self) {
        self.state.lock().wires = Wires::new();
    }

    #[inline]
    pub fn read<T>(&self, read: impl FnOnce(&M) -> T) -> T {
        read(&self.state.lock().machine)
    }

    /// Changes the machine, and wakes a sleeping loop to act on that.
    pub fn change<T>(&self, change: impl FnOnce(&mut M, Time) -> T) -> T {
        self.change_at(false, change)
    }

    /// As [`Self::change`], but callbacks share their poll's reading of the clock, which would
    /// otherwise cost more than sending a small call.
    #[inline]
    pub fn change_quickly<T>(&self, change: impl FnOnce(&mut M, Time) -> T) -> T {
        self.change_at(true, change)
    }

    #[inline]
    fn change_at<T>(&self, quickly: bool, change: impl FnOnce(&mut M, Time) -> T) -> T {
        let state = &mut *self.state.lock();
        if !quickly || state.activity != Activity::InCallbacks {
            state.now = self.clock.now();
        }
        if matches!(state.activity, Activity::Asleep(_)) {
            self.waker.wake();
        }
        change(&mut state.machine, state.now)
    }

    /// Says that the game's thread will sleep, and returns for how long it may.
    /// `game_timer` is the next thing that the machine does not know of.
    #[inline]
    pub fn until_work(&self, game_timer: Time) -> io::Result<Duration> {
        let state = &mut *self.state.lock();
        if state.activity == Activity::Gone {
            return Ok(Duration::MAX);
        }
        state.wires.register(&self.waker)?;
        let now = self.clock.now();
        state.activity = Activity::Asleep(now);
        // While a transport would block, the machine's wish to send must not spin the loop.
        let machine = if state.wires.is_blocked() { Time::NEVER } else { state.machine.next_timer() };
        Ok(game_timer.min(machine).min(state.machine.next_event()).min(state.wires.next_timer()) - now)
    }

    /// Takes back [`Self::until_work`] where no poll follows at once, so that the keeper may step in.
    pub fn stop_waiting(&self) {
        let state = &mut *self.state.lock();
        if let Activity::Asleep(_) = state.activity {
            (state.activity, state.polled_at) = (Activity::Away, self.clock.now());
        }
    }

    /// How long the game has been away from its polls, or held up in one's callbacks.
    #[cfg(any(feature = "discovery", feature = "metrics"))]
    pub fn stalled_for(&self) -> Duration {
        let state = self.state.lock();
        if let Activity::Asleep(_) = state.activity {
            Duration::ZERO
        } else {
            self.clock.now() - state.polled_at
        }
    }

    /// The first phase of a poll. Returns the time.
    #[inline]
    pub fn begin_poll(&self) -> Time {
        let state = &mut *self.state.lock();
        let now = self.clock.now();
        state.receive(now);
        (state.activity, state.polled_at) = (Activity::InCallbacks, now);
        now
    }

    /// The last phase of a poll, and then `conclude`.
    #[inline]
    pub fn end_poll<T>(&self, conclude: impl FnOnce(&mut M) -> T) -> T {
        let state = &mut *self.state.lock();
        state.activity = Activity::Away;
        state.flush(self.clock.now());
        conclude(&mut state.machine)
    }

    pub fn flush(&self) {
        let state = &mut *self.state.lock();
        state.flush(self.clock.now());
        if matches!(state.activity, Activity::Asleep(_)) {
            self.waker.wake();
        }
    }
}
