//! One set of callbacks for every protocol. The name in a login says what to do with it.

use netcore::codec::Protobuf;
use netcore::dialect::{GuestId, GuestMessage};
use netcore::prelude::*;
use netcore_examples::classic::{self, Map, ServerInfo};
use netcore_examples::{commands, packs};
use serde::{Deserialize, Serialize};

use crate::own::{Knock, Note};

/// What an arena client must echo.
pub const SEQUENCE: u32 = 0x0a0b_0c0d;

#[derive(Rpc, Serialize, Deserialize)]
pub struct NativeOnly;

#[derive(Rpc, prost::Message)]
#[rpc(id = 200, codec = Protobuf, secure)]
pub struct Secret {
    #[prost(string, tag = "4")]
    pub text: String,
}

/// The number of a pack's text, and the layout of a command's.
#[derive(Rpc, prost::Message)]
#[rpc(id = 5, codec = Protobuf)]
pub struct Five {
    #[prost(string, tag = "4")]
    pub text: String,
}

#[derive(Rpc, prost::Message)]
#[rpc(id = -32768, codec = Protobuf)]
pub struct Lowest {}

pub fn denied(code: u32, text: &str) -> ConnectFailure {
    ConnectFailure::Denied { code, text: text.into() }
}

#[derive(Default)]
pub struct Game {
    pub logins: Vec<String>,
    pub tickets: Vec<Ticket>,
    pub joined: Vec<PlayerId>,
    pub secured: Vec<PlayerId>,
    pub left: Vec<(PlayerId, DisconnectReason)>,
    pub guests: Vec<(GuestId, i32)>,
    pub heard: Vec<String>,
    pub updates: Vec<(PlayerId, classic::Update)>,
    pub errors: usize,
    pub map: Option<Map>,
    pub is_mute: bool,
}

impl Game {
    pub fn reasons(&self) -> Vec<DisconnectReason> {
        self.left.iter().map(|(_, reason)| reason.clone()).collect()
    }

    pub fn info(&self) -> ServerInfo {
        let map = self.map.clone().unwrap_or_else(|| Map::new(2, 2, vec![0, 0, 0, 1]).unwrap());
        ServerInfo { sequence: SEQUENCE, map, player_id: self.logins.len() as i32, x: 1.0, y: -2.0 }
    }

    fn echo(&mut self, net: &ServerNet, from: PlayerId, text: &str, call: &impl Rpc) -> netcore::Result<()> {
        assert_ne!(text, "panic");
        self.heard.push(text.into());
        if self.is_mute { Ok(()) } else { net.rpc(from, call) }
    }
}

#[netcore::rpcs]
impl ServerCallbacks for Game {
    fn on_guest_message(&mut self, net: &ServerNet, guest: GuestId, message: GuestMessage<'_>) {
        self.guests.push((guest, message.number()));
        self.heard.extend(message.read().map(|Secret { text }| text));
        if let Some(packs::Ping { message_id, .. }) = message.read() {
            assert_ne!(message_id, 99);
            net.send_to_guest(guest, &packs::PingAck { message_id, ..Default::default() }).unwrap();
        }
    }

    fn on_player_approval(&mut self, _: &ServerNet, approval: &mut Approval<'_>) -> Result<(), Denial> {
        let announced = approval.message().map(|classic::Announce { name }| name.as_str().to_owned());
        let name = (announced.clone())
            .or(approval.message().map(|login: commands::LoginReq| login.username))
            .or(approval.message().and_then(|login: packs::Login| login.username))
            .or(approval.message().map(|Knock { name }| name))
            .unwrap_or_default();
        self.logins.push(name.clone());
        match &*name {
            "later" => self.tickets.push(approval.wait()),
            "denied" => return Err(Denial::because("no")),
            "elsewhere" => return Err(Denial::with_code(2, "")),
            "dropped" => drop(approval.wait()),
            "panic" => panic!("as asked"),
            "plain login" => drop(approval.login::<String>()?),
            "plain data" => approval.approve_with(&7)?,
            "wrong answer" => approval.approve_with_message(&Note { text: "" })?,
            "rich" => {
                approval.approve_with_message(&commands::LoginRsp { glod: 300, ..Default::default() })?
            }
            _ if announced.is_some() => approval.approve_with_message(&self.info())?,
            _ => {}
        }
        Ok(())
    }

    fn on_player_connected(&mut self, _: &ServerNet, player: PlayerId) {
        self.joined.push(player);
    }

    fn on_security_initialized(&mut self, _: &ServerNet, player: PlayerId) {
        self.secured.push(player);
    }

    fn on_player_disconnected(&mut self, _: &ServerNet, player: PlayerId, reason: DisconnectReason) {
        self.left.push((player, reason));
    }

    fn on_rpc_error(&mut self, _: &ServerNet, _: PlayerId, _: &RpcError) {
        self.errors += 1;
    }

    #[rpc]
    fn command(&mut self, net: &ServerNet, from: PlayerId, text: commands::Text) -> netcore::Result<()> {
        self.echo(net, from, &text.content, &text)
    }

    #[rpc]
    fn pack(&mut self, net: &ServerNet, from: PlayerId, text: packs::Text<'_>) -> netcore::Result<()> {
        self.echo(net, from, text.content.unwrap_or_default(), &text)
    }

    #[rpc]
    fn note(&mut self, net: &ServerNet, from: PlayerId, note: Note<'_>) -> netcore::Result<()> {
        self.echo(net, from, note.text, &note)
    }

    #[rpc]
    fn five(&mut self, net: &ServerNet, from: PlayerId, five: Five) -> netcore::Result<()> {
        self.echo(net, from, "five", &five)
    }

    #[rpc]
    fn lowest(&mut self, net: &ServerNet, from: PlayerId, lowest: Lowest) -> netcore::Result<()> {
        self.echo(net, from, "lowest", &lowest)
    }

    #[rpc]
    fn secret(&mut self, _: &ServerNet, _: PlayerId, secret: Secret) {
        self.heard.push(secret.text);
    }

    #[rpc]
    fn update(&mut self, _: &ServerNet, from: PlayerId, update: classic::Update) {
        self.updates.push((from, update));
    }
}

/// A netcore client's game.
#[derive(Default)]
pub struct View {
    pub connections: usize,
    pub secured: bool,
    pub failures: Vec<ConnectFailure>,
    pub left: Vec<DisconnectReason>,
    pub remarks: Vec<i32>,
    pub heard: Vec<String>,
    pub gold: Option<i32>,
    pub info: Option<ServerInfo>,
    pub errors: usize,
}

#[netcore::rpcs]
impl ClientCallbacks for View {
    fn on_guest_message(&mut self, _: &ClientNet, message: GuestMessage<'_>) {
        self.remarks.push(message.number());
    }

    fn on_connected_to_server(&mut self, _: &ClientNet, approval: ApprovalData<'_>) {
        self.connections += 1;
        self.gold = approval.message().map(|answer: commands::LoginRsp| answer.glod);
        self.info = approval.message();
    }

    fn on_security_initialized(&mut self, _: &ClientNet, _: Security) {
        self.secured = true;
    }

    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.failures.push(reason);
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        self.left.push(reason);
    }

    fn on_rpc_error(&mut self, _: &ClientNet, _: &RpcError) {
        self.errors += 1;
    }

    #[rpc]
    fn command(&mut self, _: &ClientNet, text: commands::Text) {
        self.heard.push(text.content);
    }

    #[rpc]
    fn pack(&mut self, _: &ClientNet, text: packs::Text<'_>) {
        self.heard.extend(text.content.map(Into::into));
    }

    #[rpc]
    fn note(&mut self, _: &ClientNet, note: Note<'_>) {
        self.heard.push(note.text.into());
    }

    #[rpc]
    fn secret(&mut self, _: &ClientNet, secret: Secret) {
        self.heard.push(secret.text);
    }

    #[rpc]
    fn removed(&mut self, _: &ClientNet, removed: classic::RemoveBullets) {
        self.heard.push(format!("{:?}", removed.ids));
    }
}
