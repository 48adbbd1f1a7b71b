//! The tour's server and clients, which print each callback.

use std::fmt::Display;

use netcore::prelude::*;
use netcore::printable;
use serde::{Deserialize, Serialize};

#[derive(Rpc, Serialize, Deserialize)]
pub struct Say<'a> {
    pub text: &'a str,
}

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = usize)]
pub struct CountGuests;

fn show(who: &str, callback: &str, detail: impl Display) {
    println!("{}", format!("{who:>8}  {callback:<28} {}", printable(&detail.to_string())).trim_end());
}

pub struct Harbour;

#[netcore::rpcs]
impl ServerCallbacks for Harbour {
    fn on_pre_start_network(&mut self, role: Role, _: &mut ServerConfig) {
        show("server", "on_pre_start_network", format_args!("{role:?}"));
    }

    fn on_server_initialized(&mut self, net: &ServerNet) {
        show("server", "on_server_initialized", "");
        println!("listening on {}", net.local_addr());
    }

    fn on_player_approval(&mut self, _: &ServerNet, approval: &mut Approval) -> Result<(), Denial> {
        let name: &str = approval.login()?;
        show("server", "on_player_approval", name);
        if name == "mallory" {
            return Err(Denial::because("no pirates"));
        }
        approval.approve_with("the harbour")
    }

    fn on_player_connected(&mut self, _: &ServerNet, player: PlayerId) {
        show("server", "on_player_connected", player);
    }

    fn on_security_initialized(&mut self, _: &ServerNet, player: PlayerId) {
        show("server", "on_security_initialized", player);
    }

    fn on_player_disconnected(&mut self, net: &ServerNet, player: PlayerId, reason: DisconnectReason) {
        show("server", "on_player_disconnected", format_args!("{player}: {reason}"));
        net.remove_rpcs(player);
    }

    fn on_server_uninitialized(&mut self, _: &ServerNet) {
        show("server", "on_server_uninitialized", "");
    }

    #[rpc]
    fn say(&mut self, net: &ServerNet, from: PlayerId, say: Say<'_>) -> netcore::Result<()> {
        show("server", "rpc Say", format_args!("{from}: {}", say.text));
        net.rpc_from(from, Target::AllBuffered, &say)
    }

    #[rpc]
    fn count_guests(&mut self, net: &ServerNet, from: PlayerId, _: CountGuests) -> usize {
        show("server", "rpc CountGuests", from);
        net.player_count()
    }
}

pub struct Guest {
    name: &'static str,
    pub heard: usize,
    pub answered: bool,
}

impl Guest {
    pub fn new(name: &'static str) -> Self {
        Self { name, heard: 0, answered: false }
    }
}

#[netcore::rpcs]
impl ClientCallbacks for Guest {
    fn on_pre_start_network(&mut self, role: Role, _: &mut ClientConfig) {
        show(self.name, "on_pre_start_network", format_args!("{role:?}"));
    }

    fn on_connected_to_server(&mut self, _: &ClientNet, approval: ApprovalData) {
        show(self.name, "on_connected_to_server", approval.read().unwrap_or("nowhere"));
    }

    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        show(self.name, "on_failed_to_connect", reason);
    }

    fn on_security_initialized(&mut self, _: &ClientNet, security: Security) {
        show(
            self.name,
            "on_security_initialized",
            format_args!("{:?}, verified: {}", security.cipher, security.verified),
        );
    }

    fn on_pre_buffered_rpcs(&mut self, _: &ClientNet, _: Option<GroupId>, rpcs: &mut Vec<BufferedRpc>) {
        let names: Vec<_> = rpcs.iter().map(BufferedRpc::name).collect();
        show(self.name, "on_pre_buffered_rpcs", format_args!("{names:?}"));
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        show(self.name, "on_disconnected_from_server", reason);
    }

    #[rpc]
    fn say(&mut self, _: &ClientNet, say: Say<'_>) {
        show(self.name, "rpc Say", say.text);
        self.heard += 1;
    }

    #[reply]
    fn counted(&mut self, _: &ClientNet, reply: Reply<CountGuests>) {
        show(self.name, "reply CountGuests", format_args!("{:?}", reply.result));
        self.answered = true;
    }
}
