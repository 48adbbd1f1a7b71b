//! The client: it prints what is said, while a thread of its own sends the input.

use std::io::{self, BufRead, Read};

use netcore::prelude::*;
use netcore_examples::dialogue::{Dialogue, Pace};

use crate::messages::{Goodbye, MAX_LINE, Said, Say};

#[derive(Default)]
pub struct Window {
    /// A host's server, which ends with its window.
    pub own_server: Option<ServerNet>,
    pub dialogue: Dialogue,
}

impl Window {
    fn close(&mut self, failure: Option<String>) {
        failure.into_iter().for_each(|failure| self.dialogue.fail(failure));
        self.own_server.iter().for_each(ServerNet::disconnect);
    }
}

#[netcore::rpcs]
impl ClientCallbacks for Window {
    fn on_connected_to_server(&mut self, net: &ClientNet, _: ApprovalData) {
        let (speaker, leaver) = (net.clone(), net.clone());
        // If the goodbye fails the connection is gone, which its own callback reports.
        self.dialogue.read_input(move |pace| say_input(&speaker, pace), move || _ = leaver.request(&Goodbye));
    }

    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.close(Some(format!("cannot join: {reason}")));
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        let own_doing = reason == DisconnectReason::Left
            || (self.own_server.is_some() && reason == DisconnectReason::ServerShutDown);
        self.close((!own_doing).then(|| format!("disconnected: {reason}")));
    }

    #[rpc]
    fn said(&mut self, net: &ClientNet, from: Option<PlayerId>, said: Said<'_>) {
        if from == net.player_id() {
            self.dialogue.answered(true);
        }
        if !self.dialogue.show(said.name, said.text) {
            net.disconnect();
        }
    }

    #[reply]
    fn goodbye(&mut self, net: &ClientNet, _: Reply<Goodbye>) {
        net.disconnect();
    }
}

fn say_input(net: &ClientNet, pace: &Pace) -> io::Result<()> {
    let (mut input, mut bytes) = (io::stdin().lock(), Vec::new());
    while (&mut input).take(MAX_LINE as u64 + 2).read_until(b'\n', &mut bytes)? > 0 {
        let line = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if line.len() > MAX_LINE {
            pace.skip(format_args!("chat: a line of over {MAX_LINE} bytes was not sent"));
            if !bytes.ends_with(b"\n") {
                input.skip_until(b'\n')?;
            }
        } else {
            let text = String::from_utf8_lossy(line);
            if !pace.admit() || net.rpc(&Say { text: text.trim_start_matches('\u{feff}') }).is_err() {
                break;
            }
        }
        bytes.clear();
    }
    Ok(())
}
