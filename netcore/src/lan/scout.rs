//! A finder's thread. It reads datagrams as they come, so that a ping does not include the game's frame.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::sync::Arc;
use std::time::Duration;

use mio::net::UdpSocket;
use parking_lot::{Condvar, Mutex};

use super::ROUND;
use super::interfaces::{self, Interface, Outlets};
use crate::Time;
use crate::base::entropy::Entropy;
use crate::discovery::{GameList, question_port};
use crate::driver::Clock;
use crate::driver::worker::{Shift, Worker};
use crate::transport::{Registry, Waker};

/// The first question is soon repeated, as broadcasts are often lost on Wi-Fi.
const REPEAT: Duration = Duration::from_millis(100);

/// What a scout shares with its finder.
pub(super) struct Findings {
    pub list: Mutex<GameList>,
    pub news: Condvar,
    pub clock: Clock,
}

pub(super) struct Scout {
    findings: Arc<Findings>,
    beacon_port: u16,
    registry: Registry,
    beacons: Option<UdpSocket>,
    outlets: Outlets,
    entropy: Entropy,
}

impl Scout {
    pub fn start(findings: Arc<Findings>, beacon_port: u16) -> io::Result<Worker> {
        let (waker, entropy) = (Waker::new(), Entropy::from_system()?);
        let (registry, outlets) = (Registry(waker.clone()), Outlets::default());
        let mut scout = Self { findings, beacon_port, registry, beacons: None, outlets, entropy };
        match scout.listen() {
            Ok(socket) => scout.beacons = Some(socket),
            Err(error) => log::warn!(
                "cannot hear beacons on port {beacon_port}, so only netcore's servers are found: {error}"
            ),
        }
        Worker::spawn("finder", waker, move |shift| scout.run(shift))
    }

    fn listen(&self) -> io::Result<UdpSocket> {
        interfaces::open(SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, self.beacon_port), Some(&self.registry))
    }

    fn run(mut self, shift: &Shift) {
        let (mut next_round, mut gap, mut pause) = (Time::ZERO, REPEAT, Duration::ZERO);
        while shift.rest(pause) {
            let now = self.findings.clock.now();
            if next_round <= now {
                next_round = now + std::mem::replace(&mut gap, ROUND);
                self.beacons = self.beacons.take().or_else(|| self.listen().ok());
                self.ask();
            }
            let mut more = false;
            for socket in self.outlets.0.values().chain(&self.beacons) {
                more |= interfaces::receive(socket, |source, datagram| self.hear(*source.ip(), datagram));
            }
            pause = if more { Duration::ZERO } else { next_round - self.findings.clock.now() };
        }
    }

    fn ask(&mut self) {
        self.outlets.update(Interface::all(), Some(&self.registry));
        let Findings { list, clock, .. } = &*self.findings;
        let question = list.lock().ask(clock.now(), self.beacon_port, self.entropy.u64());
        self.outlets.broadcast(question_port(self.beacon_port), |_| Some(question.clone()));
    }

    /// Only a neighbour is listed: another address may not work, and an entry is trusted for being near.
    fn hear(&self, source: Ipv4Addr, datagram: &[u8]) {
        if !self.outlets.0.keys().any(|interface| interface.is_neighbour(source)) {
            return;
        }
        let Findings { list, news, clock } = &*self.findings;
        match list.lock().handle_datagram(clock.now(), source.into(), datagram) {
            Ok(()) => _ = news.notify_one(),
            Err(error) => log::debug!("a datagram from {source} is dropped: {error}"),
        }
    }
}
