//! The server.

use netcore::prelude::*;
use netcore_examples::output::{announce, note};

use crate::messages::{Goodbye, Said, Say};

const MAX_NAME_CHARS: usize = 64;

pub struct Room;

struct Name(String);

#[netcore::rpcs]
impl ServerCallbacks for Room {
    fn on_server_initialized(&mut self, net: &ServerNet) {
        announce(net.join_address());
        note(format_args!("join string: {}", net.join_string()));
    }

    fn on_player_approval(&mut self, _: &ServerNet, approval: &mut Approval) -> Result<(), Denial> {
        let name = approval.login::<&str>()?.trim();
        if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) {
            return Err(Denial::because(format!("a name has 1 to {MAX_NAME_CHARS} characters")));
        }
        approval.attach(Name(name.into()));
        Ok(())
    }

    #[rpc]
    fn say(&mut self, net: &ServerNet, from: PlayerId, say: Say<'_>) -> netcore::Result<()> {
        let Some(name) = net.data::<Name>(from) else { return Ok(()) };
        net.rpc_from(from, Target::AllBuffered, &Said { name: &name.0, text: say.text })
    }

    #[rpc]
    fn goodbye(&mut self, _: &ServerNet, _: Goodbye) {}
}
