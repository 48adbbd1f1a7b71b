//! A server or a client with its game, as the simulator drives it.

use std::any::Any;
use std::marker::PhantomData;
use std::time::Duration;

use crate::driver::KEEPER_STEP;
use crate::transport::Waker;
use crate::{Client, ClientCallbacks, Server, ServerCallbacks, Time};

/// A server or client in a [`Simulator`](super::Simulator), whose side of the network is an `N` and
/// whose game is a `G`. Index the simulator with it to get the game.
pub struct Node<N, G> {
    pub(super) index: usize,
    pub(super) net: N,
    pub(super) game: PhantomData<fn() -> G>,
}

impl<N, G> Node<N, G> {
    /// Its side of the network, as its callbacks get it.
    pub fn net(&self) -> &N {
        &self.net
    }
}

impl<N: Clone, G> Clone for Node<N, G> {
    fn clone(&self) -> Self {
        Self { index: self.index, net: self.net.clone(), game: PhantomData }
    }
}

pub(super) trait Program {
    fn game(&self) -> &dyn Any;
    fn game_mut(&mut self) -> &mut dyn Any;
    /// Polls, and returns how long it could now sleep.
    fn poll(&mut self) -> Duration;
    /// Does what the keeper thread would, and returns whether it would go on.
    fn keep(&mut self) -> bool;
    fn end(&mut self, goodbye: bool);
}

macro_rules! program {
    ($side:ident, $callbacks:ident) => {
        impl<G: $callbacks + 'static> Program for ($side, G) {
            fn game(&self) -> &dyn Any {
                &self.1
            }

            fn game_mut(&mut self) -> &mut dyn Any {
                &mut self.1
            }

            fn poll(&mut self) -> Duration {
                self.0.step(&mut self.1);
                self.0.until_work().expect("a transport could not be registered")
            }

            fn keep(&mut self) -> bool {
                self.0.keeper.step()
            }

            fn end(&mut self, goodbye: bool) {
                if goodbye { self.0.keeper.release() } else { self.0.keeper.kill() }
            }
        }
    };
}

program!(Server, ServerCallbacks);
program!(Client, ClientCallbacks);

pub(super) struct Process {
    pub program: Box<dyn Program>,
    pub waker: Waker,
    pub due: Time,
    /// Until then the game does not poll. An ended one never does again.
    pub stalled_until: Time,
    /// With a frame time, it polls once a frame and at no other time.
    pub frame: Option<Duration>,
}

impl Process {
    pub fn next_run(&self, now: Time) -> Time {
        let wakes = self.frame.is_none() && self.stalled_until <= now && self.waker.is_woken();
        if wakes { now } else { self.due }
    }

    pub fn run(&mut self, now: Time) {
        if now < self.stalled_until {
            let next = if self.program.keep() { now + KEEPER_STEP } else { Time::NEVER };
            self.due = next.min(self.stalled_until);
            return;
        }
        self.waker.rearm();
        let sleep = self.program.poll();
        self.due = now + self.frame.unwrap_or(sleep);
        if self.frame.is_some() {
            // It does not sleep in a poll, so packets wait unseen for its next frame.
            self.program.keep();
        }
    }
}
