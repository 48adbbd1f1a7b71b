//! Prints what arrives, while a thread of its own sends the input.

use std::io::{self, BufRead, Read};
use std::sync::mpsc::channel;
use std::time::Duration;

use netcore::prelude::*;
use netcore::printable;
use netcore_examples::dialogue::{Dialogue, Pace};
use netcore_examples::names;
use netcore_examples::native::{CatchUp, Credentials, Refused};
use netcore_examples::output::note;
use netcore_examples::packs::{Push, PushAck, Text, TextAck};

use crate::Outcome;

/// Longer than any line that fits a pack.
const MAX_LINE: u64 = 4096;
/// How soon Ctrl-C and the end of the input are noticed.
const GLANCE: Duration = Duration::from_millis(50);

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
    let (interrupt, interrupts) = channel();
    ctrlc::set_handler(move || _ = interrupt.send(()))?;
    while client.is_running() {
        if interrupts.try_recv().is_ok() {
            console.interrupt(client.net());
        } else if console.stage == Stage::Talking && console.dialogue.has_input_ended() {
            console.enter(Stage::CatchingUp, client.net());
        }
        client.poll(&mut console, GLANCE)?;
    }
    console.dialogue.outcome()
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Talking,
    /// Waits for the outcome of each line, and for the messages that were waiting.
    CatchingUp,
    /// Waits until the server has taken the acks, which its inbound rate may hold up.
    Leaving,
}

#[derive(Default)]
struct Console {
    dialogue: Dialogue,
    stage: Stage,
    /// How many `CatchUp`s have not come back.
    awaited: u32,
    has_acknowledged: bool,
}

impl Console {
    /// The stage lasts until the server has dealt with all that was sent before it.
    fn enter(&mut self, stage: Stage, net: &ClientNet) {
        if stage == Stage::Leaving {
            self.dialogue.close();
        }
        (self.stage, self.awaited) = (stage, self.awaited + 1);
        if net.rpc(&CatchUp).is_err() {
            net.disconnect();
        }
    }

    fn interrupt(&mut self, net: &ClientNet) {
        if self.has_acknowledged {
            if self.stage != Stage::Leaving {
                return self.enter(Stage::Leaving, net);
            }
            self.dialogue.fail("some messages may come again");
        }
        self.dialogue.close();
        net.disconnect();
    }

    /// A message that is not shown is not acknowledged, and so comes again.
    fn show(
        &mut self,
        net: &ClientNet,
        from: &str,
        content: Option<&str>,
        ack: &impl Rpc,
    ) -> netcore::Result<()> {
        if self.dialogue.show(from, content.unwrap_or_default()) {
            self.has_acknowledged = true;
            return net.rpc(ack);
        }
        if self.stage != Stage::Leaving {
            self.enter(Stage::Leaving, net);
        }
        Ok(())
    }
}

#[netcore::rpcs]
impl ClientCallbacks for Console {
    fn on_connected_to_server(&mut self, net: &ClientNet, _: ApprovalData) {
        let net = net.clone();
        self.dialogue.read_input(move |pace| send_input(&net, pace), || ());
    }

    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.dialogue.fail(format!("cannot log in: {reason}"));
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        if reason != DisconnectReason::Left {
            self.dialogue.fail(format!("disconnected: {reason}"));
        }
    }

    #[rpc]
    fn text(&mut self, net: &ClientNet, text: Text<'_>) -> netcore::Result<()> {
        let ack = TextAck { message_id: text.message_id, ..Default::default() };
        match text.from_user.unwrap_or_default() {
            from if names::is_plain(from) => self.show(net, from, text.content, &ack),
            // An account that is older than the rule for names.
            from => self.show(net, &format!("\"{}\"", from.escape_default()), text.content, &ack),
        }
    }

    #[rpc]
    fn push(&mut self, net: &ClientNet, push: Push<'_>) -> netcore::Result<()> {
        let ack = PushAck { message_id: push.message_id, ..Default::default() };
        // No name starts with a space or anything invisible, so no user can pose as the back end.
        self.show(net, if push.message_id == 0 { " (room)" } else { " (push)" }, push.content, &ack)
    }

    #[rpc]
    fn stored(&mut self, _: &ClientNet, _: TextAck) {
        self.dialogue.answered(true);
    }

    #[rpc]
    fn refused(&mut self, _: &ClientNet, refused: Refused<'_>) {
        self.dialogue.answered(false);
        note(format_args!("line {}: {}", refused.message_id, printable(refused.reason)));
    }

    #[rpc]
    fn caught_up(&mut self, net: &ClientNet, _: CatchUp) {
        self.awaited = self.awaited.saturating_sub(1);
        if self.stage != Stage::Leaving {
            self.enter(Stage::Leaving, net);
        } else if self.awaited == 0 {
            net.disconnect();
        }
    }
}

/// The recipient and the content. `bob:smith: hi` has neither, as it could be meant for two users.
fn split(line: &str) -> Option<(&str, &str)> {
    let (to, content) = line.split_once(':')?;
    (content.starts_with(char::is_whitespace) || !content.contains(':')).then(|| (to, content.trim_start()))
}

/// Each text's id is the number of its line.
fn send_input(net: &ClientNet, pace: &Pace) -> io::Result<()> {
    let mut input = io::stdin().lock();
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
        if let Some((to, content)) = split(line).filter(|_| !is_cut) {
            let text = Text { message_id, to_user: Some(to), content: Some(content), ..Default::default() };
            if !pace.admit() || net.rpc(&text).is_err() {
                break;
            }
        } else if !line.is_empty() {
            pace.skip(format_args!(
                "line {message_id}: write NAME: text, with a space after the colon, in under 1,000 bytes"
            ));
        }
    }
    Ok(())
}
