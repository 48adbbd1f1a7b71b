//! The callbacks: one set for all three kinds of client. None of them hashes or touches the disk.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Weak};

use netcore::codec::Flag;
use netcore::dialect::{GuestId, GuestMessage};
use netcore::prelude::*;
use netcore_examples::native::{CatchUp, Credentials};
use netcore_examples::{commands, packs};

use crate::accounts::{Accounts, Intent, Refusal};
use crate::name::Name;
use crate::post::{Body, Post, Undeliverable, User, send_receipt};

/// So that one source cannot fill the queue that logins wait in.
const REGISTRATIONS_PER_SOURCE: usize = 64;

/// A connection, before its login or after.
#[derive(Clone, Copy)]
enum Caller {
    Guest(GuestId),
    Player(PlayerId),
}

impl Caller {
    /// What its owner cannot vary: an IPv4 address or an IPv6 /64. On loopback, the connection.
    fn source(self, net: &ServerNet) -> Option<SocketAddr> {
        let address = match self {
            Self::Guest(guest) => net.guest_address(guest)?,
            Self::Player(player) => net.address(player)?,
        };
        Some(match address.ip().to_canonical() {
            ip if ip.is_loopback() => address,
            IpAddr::V6(ip) => (IpAddr::V6((ip.to_bits() >> 64 << 64).into()), 0).into(),
            ip => (ip, 0).into(),
        })
    }

    fn send(self, net: &ServerNet, message: &impl Rpc) {
        let sent = match self {
            Self::Guest(guest) => net.send_to_guest(guest, message),
            Self::Player(player) => net.rpc(player, message),
        };
        sent.unwrap_or_else(|error| log::debug!("cannot answer: {error}"));
    }
}

pub struct Lobby<F> {
    post: Post,
    accounts: Accounts,
    /// Each unanswered registration holds a strong reference.
    registering: HashMap<Option<SocketAddr>, Weak<()>>,
    on_listening: Option<F>,
}

impl<F: FnOnce(&ServerNet)> Lobby<F> {
    pub fn new(post: Post, on_listening: F) -> Self {
        let accounts = Accounts::start(&post);
        Self { post, accounts, registering: HashMap::new(), on_listening: Some(on_listening) }
    }

    /// `approve` sends the protocol's own answer.
    fn admit(
        &self,
        approval: &mut Approval<'_>,
        login: Credentials<'_>,
        approve: fn(Ticket, &User) -> netcore::Result<()>,
    ) {
        let (mut ticket, intent) =
            (approval.wait(), if login.register { Intent::Register } else { Intent::LogIn });
        self.accounts.submit(intent, login.username, login.password, move |outcome| match outcome {
            Ok(user) => {
                ticket.attach(user.clone());
                approve(ticket, &user).unwrap_or_else(|error| log::error!("cannot approve: {error}"));
            }
            Err(Refusal::Busy) => ticket.deny(Denial::SERVER_FULL),
            Err(refusal) => ticket.deny(Denial::because(refusal.to_string())),
        });
    }

    fn register(&mut self, net: &ServerNet, caller: Caller, pack: packs::Register<'_>) {
        let (source, net, message_id) = (caller.source(net), net.clone(), pack.message_id);
        let answer = move |success| {
            caller.send(
                &net,
                &packs::RegisterAck { message_id, success: Flag(Some(success)), ..Default::default() },
            );
        };
        // Sweeping only when the map would grow keeps the cost per registration constant.
        if self.registering.len() == self.registering.capacity() {
            self.registering.retain(|_, unanswered| unanswered.strong_count() > 0);
            self.registering.reserve(self.registering.len());
        }
        let unanswered = self.registering.entry(source).or_default();
        if unanswered.strong_count() >= REGISTRATIONS_PER_SOURCE {
            return answer(false);
        }
        let place = unanswered.upgrade().unwrap_or_default();
        *unanswered = Arc::downgrade(&place);
        let (name, password) = (pack.username.unwrap_or_default(), pack.password.unwrap_or_default());
        self.accounts.submit(Intent::Register, name, password, move |outcome| {
            drop(place);
            answer(outcome.is_ok());
        });
    }

    fn accept_text(&self, net: &ServerNet, from: PlayerId, text: packs::Text<'_>) {
        let packs::Text { message_id, from_id, to_id, content, .. } = text;
        let Some(sender) = net.data::<User>(from) else { return };
        let Some(to) = text.to_user.and_then(Name::new) else {
            return send_receipt(net, from, message_id, Err(Undeliverable::NoSuchUser));
        };
        // The exact check needs the message's id. This one keeps the queue's entries small.
        if content.is_some_and(|content| content.len() > packs::MAX_BODY) {
            return send_receipt(net, from, message_id, Err(Undeliverable::TooLong));
        }
        let body =
            Body { sender: Some(User::clone(&sender)), from_id, to_id, content: content.map(Into::into) };
        self.post.tell(move |office| {
            let stored = office.send(to, body)?.map(drop);
            office.after_commit(move |net| send_receipt(net, from, message_id, stored));
            Ok(())
        });
    }

    fn acknowledge(&self, net: &ServerNet, from: PlayerId, message_id: i32) {
        if let Some(user) = net.data::<User>(from) {
            self.post.tell(move |office| office.database.remove_message(user.id, message_id));
        }
    }
}

fn ping_ack(ping: packs::Ping) -> packs::PingAck {
    packs::PingAck { message_id: ping.message_id, ..Default::default() }
}

fn pong_ack(pong: packs::Pong) -> packs::PongAck {
    packs::PongAck { message_id: pong.message_id, ..Default::default() }
}

#[netcore::rpcs]
impl<F: FnOnce(&ServerNet)> ServerCallbacks for Lobby<F> {
    fn on_server_initialized(&mut self, net: &ServerNet) {
        if let Some(on_listening) = self.on_listening.take() {
            on_listening(net);
        }
    }

    fn on_guest_message(&mut self, net: &ServerNet, guest: GuestId, message: GuestMessage<'_>) {
        let guest = Caller::Guest(guest);
        if let Some(register) = message.read() {
            self.register(net, guest, register);
        } else if let Some(ping) = message.read() {
            guest.send(net, &ping_ack(ping));
        } else if let Some(pong) = message.read() {
            guest.send(net, &pong_ack(pong));
        }
    }

    fn on_player_approval(&mut self, _: &ServerNet, approval: &mut Approval<'_>) -> Result<(), Denial> {
        let plain = |ticket: Ticket, _: &User| {
            ticket.approve();
            Ok(())
        };
        if let Some(packs::Login { username, password, .. }) = approval.message() {
            let (username, password) = (&username.unwrap_or_default(), &password.unwrap_or_default());
            self.admit(approval, Credentials { username, password, register: false }, plain);
        } else if let Some(commands::LoginReq { username, password }) = &approval.message() {
            self.admit(approval, Credentials { username, password, register: false }, |ticket, user| {
                let (userid, username) = (user.id, user.name.as_str().into());
                ticket.approve_with_message(&commands::LoginRsp { userid, username, ..Default::default() })
            });
        } else {
            let credentials = approval.login()?;
            self.admit(approval, credentials, plain);
        }
        Ok(())
    }

    fn on_player_connected(&mut self, net: &ServerNet, player: PlayerId) {
        if let Some(user) = net.data::<User>(player) {
            self.post.tell(move |office| office.connect(&user, player));
        }
    }

    fn on_player_disconnected(&mut self, net: &ServerNet, player: PlayerId, _: DisconnectReason) {
        if let Some(user) = net.data::<User>(player) {
            self.post.tell(move |office| {
                office.disconnect(&user, player);
                Ok(())
            });
        }
    }

    /// A connection keeps the name that it has.
    #[rpc]
    fn second_login(&mut self, net: &ServerNet, from: PlayerId, login: packs::Login) -> netcore::Result<()> {
        net.rpc(from, &login.ack(false))
    }

    #[rpc]
    fn second_login_command(
        &mut self,
        net: &ServerNet,
        from: PlayerId,
        _: commands::LoginReq,
    ) -> netcore::Result<()> {
        net.rpc(from, &commands::LoginRsp::from(commands::LoginResult::LoggedInElsewhere))
    }

    #[rpc]
    fn late_register(&mut self, net: &ServerNet, from: PlayerId, register: packs::Register<'_>) {
        self.register(net, Caller::Player(from), register);
    }

    #[rpc]
    fn ping(&mut self, net: &ServerNet, from: PlayerId, ping: packs::Ping) -> netcore::Result<()> {
        net.rpc(from, &ping_ack(ping))
    }

    #[rpc]
    fn pong(&mut self, net: &ServerNet, from: PlayerId, pong: packs::Pong) -> netcore::Result<()> {
        net.rpc(from, &pong_ack(pong))
    }

    #[rpc]
    fn text(&mut self, net: &ServerNet, from: PlayerId, text: packs::Text<'_>) {
        self.accept_text(net, from, text);
    }

    #[rpc]
    fn text_command(&mut self, net: &ServerNet, from: PlayerId, text: commands::Text) {
        let (message_id, to_user, content) = (text.message_id, Some(&*text.to_user), Some(&*text.content));
        self.accept_text(net, from, packs::Text { message_id, to_user, content, ..Default::default() });
    }

    #[rpc]
    fn text_ack(&mut self, net: &ServerNet, from: PlayerId, ack: packs::TextAck) {
        self.acknowledge(net, from, ack.message_id);
    }

    #[rpc]
    fn push_ack(&mut self, net: &ServerNet, from: PlayerId, ack: packs::PushAck) {
        self.acknowledge(net, from, ack.message_id);
    }

    #[rpc]
    fn ack_command(&mut self, net: &ServerNet, from: PlayerId, ack: commands::Ack) {
        self.acknowledge(net, from, ack.message_id);
    }

    #[rpc]
    fn catch_up(&mut self, _: &ServerNet, from: PlayerId, _: CatchUp) {
        self.post.tell(move |office| {
            office.after_commit(move |net| Caller::Player(from).send(net, &CatchUp));
            Ok(())
        });
    }
}
