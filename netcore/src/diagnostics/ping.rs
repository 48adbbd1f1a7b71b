use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use super::resolve;
use crate::Result;
use crate::driver::{Address, Medium, Runtime, Scheme};
use crate::link::probe::Probe;
use crate::transport::{Frames, Registry, Transport, Waker};

/// How soon a transport that would block is tried again.
const RETRY: Duration = Duration::from_millis(1);

/// Measures the round trip to a netcore server without joining it, so also to one that is full or
/// has a password. The time includes the wait for the server's next poll.
pub struct Pinger {
    runtime: Runtime,
    targets: Vec<(SocketAddr, Box<dyn Transport>)>,
}

impl Pinger {
    /// For the server at `host:port` or `tcp://host:port`. A key after it is allowed, and not checked.
    pub fn new(server: &str) -> Result<Self> {
        let (mut pinger, addresses) = (Self::empty()?, resolve(Address::parse_server(server)?)?);
        let opened = addresses.into_iter().take(8).map(|(scheme, address)| pinger.add(scheme, address));
        opened.reduce(io::Result::or).transpose()?;
        Ok(pinger)
    }

    /// Sends one ping, and returns who answered it and how soon, unless nobody did within `timeout`.
    pub fn ping(&mut self, timeout: Duration) -> Result<Option<(SocketAddr, Duration)>> {
        let times = self.round(timeout, 1)?;
        Ok(self.targets.iter().zip(times).find_map(|((address, _), time)| Some((*address, time?))))
    }

    fn empty() -> io::Result<Self> {
        Ok(Self { runtime: Runtime::real(Waker::new())?, targets: Vec::new() })
    }

    fn add(&mut self, scheme: Scheme, address: SocketAddr) -> io::Result<()> {
        let mut transport = self.runtime.open_towards(address, Medium::Native(scheme))?;
        transport.register(&Registry(self.runtime.waker.clone()))?;
        self.targets.push((address, transport));
        Ok(())
    }

    /// Pings every target, and waits until `enough` have answered.
    fn round(&mut self, timeout: Duration, enough: usize) -> io::Result<Vec<Option<Duration>>> {
        let Runtime { clock, entropy, waker, .. } = &mut self.runtime;
        let mut flights: Vec<_> = (self.targets.iter())
            .map(|(address, _)| {
                let (probe, mut unsent) = (Probe::new(entropy), Frames::default());
                unsent.push((*address).into(), &probe.packet());
                (probe, unsent, clock.now())
            })
            .collect();
        let (deadline, mut times) = (clock.now() + timeout, vec![None; flights.len()]);
        loop {
            waker.rearm();
            let mut pause = deadline - clock.now();
            for (((_, transport), (probe, unsent, sent)), time) in
                self.targets.iter_mut().zip(&mut flights).zip(&mut times)
            {
                if !unsent.is_empty() {
                    *sent = clock.now();
                    match transport.send(*sent, unsent) {
                        Err(error) if error.kind() == io::ErrorKind::WouldBlock => pause = pause.min(RETRY),
                        // A ping that cannot be sent is one that is not answered.
                        _ => *unsent = Frames::default(),
                    }
                }
                let more = transport.receive(clock.now(), &mut |_, packet| {
                    if probe.is_answered_by(packet) {
                        time.get_or_insert(clock.now() - *sent);
                    }
                });
                // A stream that has closed is dialled again by the next ping.
                while transport.next_stream_event().is_some() {}
                let idle =
                    if let Ok(true) = more { Duration::ZERO } else { transport.next_timer() - clock.now() };
                pause = pause.min(idle);
            }
            if times.iter().flatten().count() >= enough || deadline <= clock.now() {
                return Ok(times);
            }
            waker.wait(pause)?;
        }
    }
}

/// Sets the `ping` of each game that answers within `timeout`, as a master's entries have none.
/// It blocks, for up to `timeout` for each 64 games.
#[cfg(feature = "discovery")]
pub fn measure_pings(games: &mut [crate::discovery::GameEntry], timeout: Duration) -> Result<()> {
    for batch in games.chunks_mut(64) {
        let (mut pinger, mut asked) = (Pinger::empty()?, Vec::new());
        for game in batch {
            if pinger.add(if game.has_udp { Scheme::Udp } else { Scheme::Tcp }, game.address).is_ok() {
                asked.push(game);
            }
        }
        let times = pinger.round(timeout, asked.len())?;
        asked.into_iter().zip(times).for_each(|(game, time)| game.ping = time);
    }
    Ok(())
}
