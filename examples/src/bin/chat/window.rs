//! The client: it prints what is said, while a thread of its own sends the input.

use std::error::Error;
use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use netcore::prelude::*;
use netcore::printable;

use crate::messages::{Goodbye, MAX_LINE, Said, Say};

/// Input is read only this many lines ahead of its echo, so that a paste of any size fits the queue.
const LINES_AHEAD: usize = 512;

pub struct Window {
    /// A host's server, which ends with its window.
    pub own_server: Option<ServerNet>,
    /// Holds one item for each line that has not come back yet.
    unechoed: Option<Receiver<()>>,
    failure: Option<Box<dyn Error>>,
}

impl Window {
    pub fn new() -> Self {
        Self { own_server: None, unechoed: None, failure: None }
    }

    pub fn outcome(self) -> Result<(), Box<dyn Error>> {
        self.failure.map_or(Ok(()), Err)
    }

    fn close(&mut self, failure: Option<Box<dyn Error>>) {
        self.failure = self.failure.take().or(failure);
        self.own_server.iter().for_each(ServerNet::disconnect);
    }
}

#[netcore::rpcs]
impl ClientCallbacks for Window {
    fn on_connected_to_server(&mut self, net: &ClientNet, _: ApprovalData) {
        let (net, (sent, unechoed)) = (net.clone(), sync_channel(LINES_AHEAD));
        self.unechoed = Some(unechoed);
        std::thread::spawn(move || {
            if let Err(error) = say_input(&net, &sent) {
                eprintln!("chat: cannot read the input: {error}");
            }
            // If this fails the connection is gone, which its own callback reports.
            let _ = net.request(&Goodbye);
        });
    }

    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.close(Some(format!("cannot join: {reason}").into()));
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        let own_doing = reason == DisconnectReason::Left
            || (self.own_server.is_some() && reason == DisconnectReason::ServerShutDown);
        self.close((!own_doing).then(|| format!("disconnected: {reason}").into()));
    }

    #[rpc]
    fn said(&mut self, net: &ClientNet, from: Option<PlayerId>, said: Said<'_>) {
        if let Some(unechoed) = self.unechoed.as_ref().filter(|_| from == net.player_id()) {
            let _ = unechoed.try_recv();
        }
        // Nobody is reading any more, as after `| head`.
        if writeln!(io::stdout(), "{}: {}", printable(said.name), printable(said.text)).is_err() {
            net.disconnect();
        }
    }

    #[reply]
    fn goodbye(&mut self, net: &ClientNet, _: Reply<Goodbye>) {
        net.disconnect();
    }
}

fn say_input(net: &ClientNet, sent: &SyncSender<()>) -> io::Result<()> {
    let (mut input, mut bytes) = (io::stdin().lock(), Vec::new());
    while (&mut input).take(MAX_LINE as u64 + 2).read_until(b'\n', &mut bytes)? > 0 {
        let line = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if line.len() > MAX_LINE {
            eprintln!("chat: a line of over {MAX_LINE} bytes was not sent");
            if !bytes.ends_with(b"\n") {
                input.skip_until(b'\n')?;
            }
        } else {
            let text = String::from_utf8_lossy(line);
            if sent.send(()).is_err() || net.rpc(&Say { text: text.trim_start_matches('\u{feff}') }).is_err()
            {
                break;
            }
        }
        bytes.clear();
    }
    Ok(())
}
