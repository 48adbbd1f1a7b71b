//! Prints what arrives, while a thread of its own sends the input.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use netcore::prelude::*;
use netcore::printable;
use netcore_examples::native::{CatchUp, Credentials, Refused};
use netcore_examples::packs::{Push, PushAck, Text, TextAck};

use crate::Outcome;

/// Longer than any line that fits a pack.
const MAX_LINE: u64 = 4096;
/// Input is read only this many lines ahead of its outcome, so that a paste of any size fits the queue.
const LINES_AHEAD: usize = 512;

#[derive(clap::Args)]
pub struct Options {
    /// The server, as host:port or host:port#key.
    address: String,
    /// Your account.
    #[arg(long)]
    name: String,
    /// Its password. Other users of this machine can see an argument, but not the variable.
    #[arg(long, env = "MESSAGE_PASSWORD", hide_env_values = true)]
    password: String,
    /// Create the account first.
    #[arg(long)]
    register: bool,
}

pub fn run(Options { address, name, password, register }: Options) -> Outcome {
    let mut console = Console::default();
    let credentials = Credentials { username: &name, password: &password, register };
    let mut client = Client::builder().login(&credentials).connect(address, &mut console)?;
    let net = client.net().clone();
    ctrlc::set_handler(move || net.disconnect())?;
    while client.is_running() {
        client.poll(&mut console, Duration::MAX)?;
    }
    console.failure.map_or(Ok(()), |failure| Err(failure.into()))
}

#[derive(Default)]
struct Console {
    /// Says at the end whether every line was sent.
    input: Option<JoinHandle<io::Result<bool>>>,
    /// Holds one item for each line that has no outcome yet.
    unanswered: Option<Receiver<()>>,
    failure: Option<String>,
}

impl Console {
    /// A message that could not be shown is not acknowledged, and so comes again.
    fn show(
        &mut self,
        net: &ClientNet,
        from: &str,
        content: Option<&str>,
        ack: &impl Rpc,
    ) -> netcore::Result<()> {
        if writeln!(io::stdout(), "{}: {}", printable(from), printable(content.unwrap_or_default())).is_ok() {
            return net.rpc(ack);
        }
        net.disconnect();
        Ok(())
    }

    fn answered(&self) {
        self.unanswered.iter().for_each(|lines| _ = lines.try_recv());
    }
}

const SOME_UNSENT: &str = "some lines were not sent";

#[netcore::rpcs]
impl ClientCallbacks for Console {
    fn on_connected_to_server(&mut self, net: &ClientNet, _: ApprovalData) {
        let (net, (sent, unanswered)) = (net.clone(), sync_channel(LINES_AHEAD));
        self.unanswered = Some(unanswered);
        self.input = Some(thread::spawn(move || {
            let all_sent = send_input(&net, &sent);
            // If this fails the connection is gone, which its own callback reports.
            let _ = net.rpc(&CatchUp);
            all_sent
        }));
    }

    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.failure = Some(format!("cannot log in: {reason}"));
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        if reason != DisconnectReason::Left {
            self.failure = Some(format!("disconnected: {reason}"));
        }
    }

    #[rpc]
    fn text(&mut self, net: &ClientNet, text: Text<'_>) -> netcore::Result<()> {
        let ack = TextAck { message_id: text.message_id, ..Default::default() };
        self.show(net, text.from_user.unwrap_or_default(), text.content, &ack)
    }

    #[rpc]
    fn push(&mut self, net: &ClientNet, push: Push<'_>) -> netcore::Result<()> {
        let ack = PushAck { message_id: push.message_id, ..Default::default() };
        // No name starts with a space, so no user can pose as the back end.
        self.show(net, if push.message_id == 0 { " (room)" } else { " (push)" }, push.content, &ack)
    }

    #[rpc]
    fn stored(&mut self, _: &ClientNet, _: TextAck) {
        self.answered();
    }

    #[rpc]
    fn refused(&mut self, _: &ClientNet, refused: Refused<'_>) {
        self.answered();
        eprintln!("line {}: {}", refused.message_id, printable(refused.reason));
        self.failure = Some(SOME_UNSENT.into());
    }

    #[rpc]
    fn caught_up(&mut self, net: &ClientNet, _: CatchUp) {
        match self.input.take().map(JoinHandle::join) {
            Some(Ok(Ok(true))) => {}
            Some(Ok(Err(error))) => self.failure = Some(format!("cannot read the input: {error}")),
            _ => self.failure = Some(SOME_UNSENT.into()),
        }
        net.disconnect();
    }
}

/// Each text's id is the number of its line.
fn send_input(net: &ClientNet, sent: &SyncSender<()>) -> io::Result<bool> {
    let (mut input, mut all_sent) = (io::stdin().lock(), true);
    for message_id in 1..=i32::MAX {
        let mut bytes = Vec::new();
        if (&mut input).take(MAX_LINE).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        let is_cut = bytes.len() as u64 == MAX_LINE && !bytes.ends_with(b"\n");
        if is_cut {
            input.skip_until(b'\n')?;
        }
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}').trim();
        if let Some((to, content)) = line.split_once(':').filter(|_| !is_cut) {
            let text = Text {
                message_id,
                to_user: Some(to),
                content: Some(content.trim_start()),
                ..Default::default()
            };
            if sent.send(()).is_err() || net.rpc(&text).is_err() {
                return Ok(false);
            }
        } else if !line.is_empty() {
            eprintln!("line {message_id}: write NAME: text, in under 1,000 bytes");
            all_sent = false;
        }
    }
    Ok(all_sent)
}
