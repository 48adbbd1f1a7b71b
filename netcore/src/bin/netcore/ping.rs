use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use clap::Args;
use netcore::diagnostics::Pinger;

use crate::{Outcome, in_millis, print, seconds};

const INTERVAL: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct Options {
    /// The server, as host:port. A key after it is not checked.
    #[arg(value_name = "ADDR")]
    server: String,
    /// How many pings to send.
    #[arg(long, value_name = "N", default_value = "4")]
    count: NonZeroU32,
    /// How many seconds to wait for each answer.
    #[arg(long, value_name = "S", default_value = "1", value_parser = seconds)]
    timeout: Duration,
}

impl Options {
    pub fn run(self) -> Outcome {
        let mut pinger = Pinger::new(&self.server)?;
        let (mut next, mut times) = (Instant::now(), Vec::new());
        for _ in 0..self.count.get() {
            std::thread::sleep(next.saturating_duration_since(Instant::now()));
            next = Instant::now() + INTERVAL;
            let answer = pinger.ping(self.timeout)?;
            let is_read = match answer {
                Some((address, time)) => {
                    print(format_args!("answer from {address} in {:.2} ms", in_millis(time)))?
                }
                None => print("no answer")?,
            };
            times.extend(answer.map(|(_, time)| time));
            // Without a reader only the exit code is left, and one answer settles that.
            if !is_read && !times.is_empty() {
                return Ok(());
            }
        }
        times.sort_unstable();
        let median =
            times.get(times.len() / 2).ok_or("no answer: check the address, and that the server runs")?;
        let [least, median, most] = [times[0], *median, times[times.len() - 1]].map(in_millis);
        let (answered, sent) = (times.len(), self.count);
        print(format_args!(
            "{answered} of {sent} answered: least {least:.2}, median {median:.2}, most {most:.2} ms"
        ))?;
        Ok(())
    }
}
