//! A download in large reliable messages.
//!
//! The libraries share no way to report a backlog, so the client returns a receipt for each message,
//! and the server stays a fixed number of messages ahead of the receipts.

use super::message::{Checker, HEADER, Pattern, Writer};
use super::run::{BLOCK, Figure, Run, complete, outlast_clients, sleep_until, turn};
use crate::systems::api::{Client, Delivery, Handler, Server};

pub fn serve(server: &mut impl Server, run: &Run) -> Figure {
    let params = run.params;
    let mut writer = Writer::new(&Pattern::new(params.size), Delivery::Reliable);
    let mut receipts = Checker::new(&Pattern::new(HEADER), 1);
    sleep_until(run.start);
    complete(|| {
        while writer.written < params.messages.min(receipts.received + params.in_flight) {
            server.send(0, Delivery::Reliable, writer.next());
        }
        server.flush();
        server.poll(&mut receipts, BLOCK);
        params.messages - receipts.received
    })?;
    outlast_clients(server, &mut receipts);
    Ok(None)
}

struct Download {
    checker: Checker,
    receipts: Writer,
}

impl Handler for Download {
    fn on_message(&mut self, from: usize, message: &[u8], mut reply: impl FnMut(&[u8])) {
        self.checker.check(from, message);
        reply(self.receipts.next());
    }
}

/// Measures megabytes (10^6) a second.
pub fn load(client: &mut impl Client, run: &Run) -> Figure {
    let params = run.params;
    let mut download = Download {
        checker: Checker::new(&Pattern::new(params.size), 1),
        receipts: Writer::new(&Pattern::new(HEADER), Delivery::Reliable),
    };
    complete(|| {
        turn(client, &mut download, BLOCK);
        params.messages - download.checker.received
    })?;
    Ok(Some((params.messages * params.size) as f64 / 1e6 / run.start.elapsed().as_secs_f64()))
}
