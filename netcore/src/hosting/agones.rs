//! `run` under Agones: ready, health and shutdown go to the sidecar's REST interface, and SIGTERM drains.

use std::num::NonZeroU16;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::driver::Signals;
use crate::driver::worker::{Shift, Worker};
use crate::server::run_loop;
use crate::transport::Waker;
use crate::{Error, Result, ServerConfig, ServerNet};

const PORT_VARIABLE: &str = "AGONES_SDK_HTTP_PORT";
/// Well inside Agones's default health period of 5 seconds.
const PERIOD: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(2);
const SHUTDOWN_TRIES: usize = 3;

impl ServerConfig {
    /// Has [`Self::run`] report to Agones, and drain on SIGTERM. Without `AGONES_SDK_HTTP_PORT` in
    /// the environment it changes nothing, so one build runs anywhere. It needs the feature `agones`.
    pub fn agones(mut self) -> Self {
        self.attendants.run_loop = Some(run_under_agones);
        self
    }
}

fn run_under_agones(
    net: &ServerNet,
    signals: Option<Signals>,
    poll: &mut dyn FnMut(Duration) -> Result<bool>,
) -> Result<()> {
    let Some(port) = std::env::var_os(PORT_VARIABLE).filter(|port| !port.is_empty()) else {
        return run_loop(net, signals, poll);
    };
    let polled = Arc::new(AtomicBool::new(false));
    // It is dropped after the last callback, as Agones deletes the pod when it hears of the shutdown.
    let reporter = Sidecar::at(&port.to_string_lossy()).and_then(|sidecar| {
        let polled = polled.clone();
        Ok(Worker::spawn("agones", Waker::new(), move |shift| sidecar.report(shift, &polled))?)
    });
    if reporter.is_err() {
        net.disconnect();
    }
    let mut draining = false;
    run_loop(net, None, |timeout| {
        let running = poll(timeout)?;
        polled.store(true, Relaxed);
        match signals.as_ref().filter(|signals| signals.has_arrived()) {
            Some(signals) if !draining && signals.excuse_termination() => {
                log::info!("draining: the server stops when its last player leaves");
                draining = true;
                net.drain();
            }
            Some(_) => net.disconnect(),
            None if draining && net.player_count() == 0 => net.disconnect(),
            None => {}
        }
        Ok(running)
    })?;
    reporter.map(drop)
}

struct Sidecar {
    port: NonZeroU16,
    agent: ureq::Agent,
    is_failing: bool,
}

impl Sidecar {
    fn at(port: &str) -> Result<Self> {
        let problem = "AGONES_SDK_HTTP_PORT must be a port from 1 to 65535";
        let port = port.trim().parse().map_err(|_| Error::Address { text: port.into(), problem })?;
        // The sidecar is in this pod, whatever proxy the environment names.
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).timeout_global(Some(TIMEOUT));
        Ok(Self { port, agent: config.build().into(), is_failing: false })
    }

    /// The sidecar may start after the game, so ready is repeated until it is heard.
    fn report(mut self, shift: &Shift, polled: &AtomicBool) {
        let mut is_ready = false;
        while shift.rest(if is_ready { PERIOD } else { PERIOD / 4 }) {
            if polled.swap(false, Relaxed) {
                is_ready = is_ready || self.post("ready");
                if is_ready {
                    self.post("health");
                }
            }
        }
        for _ in 0..SHUTDOWN_TRIES {
            if self.post("shutdown") {
                return;
            }
            std::thread::sleep(PERIOD / 4);
        }
    }

    fn post(&mut self, call: &str) -> bool {
        let request = self.agent.post(format!("http://localhost:{}/{call}", self.port));
        let response = request.content_type("application/json").send("{}");
        let outcome = response.and_then(|mut response| response.body_mut().read_to_vec());
        if let (Err(error), false) = (&outcome, std::mem::replace(&mut self.is_failing, outcome.is_err())) {
            log::warn!("cannot report {call} to the Agones sidecar on port {}: {error}", self.port);
        }
        outcome.is_ok()
    }
}
