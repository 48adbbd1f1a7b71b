use std::time::Duration;

use clap::Args;
use netcore::Conditions;
use netcore::diagnostics::Proxy;

use crate::{Outcome, amount, announce, seconds};

#[derive(Args)]
pub struct Options {
    /// The address that clients use in place of the server's; port 0 picks a free one.
    #[arg(long, value_name = "ADDR")]
    listen: String,
    /// The server.
    #[arg(long, value_name = "ADDR")]
    to: String,
    /// Delay every datagram by this many milliseconds.
    #[arg(long, value_name = "MS", default_value = "0", value_parser = millis)]
    latency: Duration,
    /// Delay each datagram by up to this many milliseconds more, keeping their order.
    #[arg(long, value_name = "MS", default_value = "0", value_parser = millis)]
    jitter: Duration,
    /// Lose this percentage of datagrams.
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = |text: &str| amount(text, "%", 100.0))]
    loss: f64,
    /// Chooses which datagrams are affected.
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// The most clients at once. Others are ignored until one has been idle.
    #[arg(long, value_name = "N", default_value = "1000")]
    max_clients: usize,
    /// Forget a client after this many seconds without traffic.
    #[arg(long, value_name = "S", default_value = "60", value_parser = seconds)]
    idle: Duration,
}

fn millis(text: &str) -> Result<Duration, String> {
    amount(text, "ms", 60_000.0).map(|millis| Duration::from_secs_f64(millis / 1000.0))
}

impl Options {
    pub fn run(self) -> Outcome {
        let delays = Conditions::new().seed(self.seed).latency(self.latency).jitter(self.jitter);
        let proxy = Proxy::new(&self.listen, &self.to, delays.loss(self.loss / 100.0))?;
        let mut proxy = proxy.max_clients(self.max_clients).idle_timeout(self.idle);
        announce(proxy.local_addr()?);
        loop {
            proxy.poll(Duration::from_secs(60))?;
        }
    }
}
