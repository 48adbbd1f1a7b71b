//! The server's side: beacons, and answers to questions. It has a thread, so a stalled game stays listed.

use std::net::{IpAddr, Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use mio::net::UdpSocket;

use super::ROUND;
use super::interfaces::{self, Interface, LOOPBACK_BROADCAST, Outlets};
use crate::base::entropy::Entropy;
use crate::base::rate::{AddressBuckets, Bucket};
use crate::discovery::{BEACON_PORT, Beacon, Question, question_port};
use crate::driver::worker::{Shift, Worker};
use crate::server::attendants::Site;
use crate::transport::{Registry, Waker};
use crate::{Error, Rate, Result, ServerConfig, ServerNet, Time};

const ANSWERS_TO_ONE_ADDRESS: u64 = 20;
const ANSWERS: u64 = 1000;

impl ServerConfig {
    /// Announces the server as `name`, on each IPv4 interface that it listens on and no other.
    /// It needs the feature `discovery`.
    pub fn announce(self, name: impl Into<String>) -> Self {
        self.announce_on(BEACON_PORT, name)
    }

    /// As [`Self::announce`], for finders that use another beacon port than 8014.
    pub fn announce_on(mut self, beacon_port: u16, name: impl Into<String>) -> Self {
        self.attendants.advert.name = name.into();
        self.attendants.starts.push(Box::new(move |net, site| Announcer::start(net, site, beacon_port)));
        self
    }
}

struct Announcer {
    net: ServerNet,
    site: Site,
    id: u64,
    beacon_port: u16,
    outlets: Outlets,
    answers: Bucket,
    answers_by_address: AddressBuckets,
}

impl Announcer {
    fn start(net: &ServerNet, site: &Site, beacon_port: u16) -> Result<Worker> {
        if beacon_port == 0 {
            return Err(Error::Listing("the beacon port must be from 1 to 65,535"));
        }
        if !site.ips().any(|ip| ip.is_ipv4() || ip.is_unspecified()) {
            return Err(Error::Listing("beacons are IPv4, so listen on an IPv4 address or on [::]"));
        }
        let (mut entropy, waker) = (Entropy::from_system()?, Waker::new());
        let announcer = Self {
            net: net.clone(),
            site: site.clone(),
            id: entropy.u64(),
            beacon_port,
            outlets: Outlets::default(),
            answers: Bucket::default(),
            answers_by_address: AddressBuckets::new(entropy.u64()),
        };
        let registry = Registry(waker.clone());
        let questions = announcer.listen(&registry).inspect_err(|error| {
            let port = question_port(beacon_port);
            log::warn!("cannot hear finders on port {port}, who must wait for a beacon: {error}");
        });
        Ok(Worker::spawn("announcer", waker, move |shift| announcer.run(shift, &registry, questions.ok()))?)
    }

    /// A server for this machine only opens no port to others, where the system allows that.
    fn listen(&self, registry: &Registry) -> std::io::Result<UdpSocket> {
        let private = cfg!(target_os = "linux") && self.site.ips().all(|ip| ip.is_loopback());
        let ip = if private { LOOPBACK_BROADCAST } else { Ipv4Addr::UNSPECIFIED };
        interfaces::open(SocketAddrV4::new(ip, question_port(self.beacon_port)), Some(registry))
    }

    fn run(mut self, shift: &Shift, registry: &Registry, mut questions: Option<UdpSocket>) {
        let (mut next_round, mut pause) = (Time::ZERO, Duration::ZERO);
        while shift.rest(pause) {
            if next_round <= self.net.time() {
                next_round = self.net.time() + ROUND;
                questions = questions.or_else(|| self.listen(registry).ok());
                self.outlets.update(self.interfaces(), None);
                self.outlets.broadcast(self.beacon_port, |ip| self.beacon(ip, None));
            }
            let answer = |source, datagram: &[u8]| self.answer(source, datagram);
            let more = questions.as_ref().is_some_and(|socket| interfaces::receive(socket, answer));
            pause = if more { Duration::ZERO } else { next_round - self.net.time() };
        }
    }

    /// The interfaces on which the server can be reached.
    fn interfaces(&self) -> Vec<Interface> {
        let mut all = Interface::all();
        for ip in self.site.ips() {
            match ip {
                IpAddr::V4(ip) if ip.is_loopback() => all.push(Interface::loopback(ip)),
                _ => {}
            }
        }
        all.retain(|interface| self.site.ips().any(|ip| Site::covers(ip, interface.ip.into())));
        all.sort_unstable();
        all.dedup();
        all
    }

    fn beacon(&self, ip: Ipv4Addr, reply: Option<u64>) -> Option<Vec<u8>> {
        Beacon::of(&self.net.entry(&self.site, ip.into())?, self.id, self.net.time(), reply).encode().ok()
    }

    /// Only a neighbour is answered, and from the address that it shares a subnet with.
    fn answer(&mut self, source: SocketAddrV4, datagram: &[u8]) {
        let Ok(Question { beacon_port, token }) = Question::read(datagram) else { return };
        let (now, asker) = (self.net.time(), *source.ip());
        if beacon_port == self.beacon_port
            && let Some((interface, socket)) = self.outlets.0.iter().find(|(on, _)| on.is_neighbour(asker))
            && self
                .answers_by_address
                .of(asker.into())
                .try_spend(&Rate::per_second(ANSWERS_TO_ONE_ADDRESS), now)
            && self.answers.try_spend(&Rate::per_second(ANSWERS), now)
            && let Some(answer) = self.beacon(interface.ip, Some(token))
        {
            interfaces::send(socket, &answer, source);
        }
    }
}
