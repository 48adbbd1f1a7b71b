//! Messages of every kind, a game that records them on either side, and a simulation that runs it.

use bytes::Bytes;
pub use netcore::prelude::*;
use netcore::rpc::{Call, Side};
use netcore::sim::{Node, Simulator};
pub use netcore::{Conditions, DropReason, Error, Limits, RequestError, RequestId};
pub use netcore_tests::{awful_network, ms, secs, unthrottled};
pub use serde::{Deserialize, Serialize};

pub const ROOM: GroupId = GroupId(1);
pub const HALL: GroupId = GroupId(u32::MAX);
pub const NOTHING: [u32; 0] = [];
/// What the handlers' errors say.
pub const SECRET: &str = "the database password is hunter2";

#[derive(Rpc, Serialize, Deserialize)]
pub struct Note(pub u32);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unordered)]
pub struct Loose(pub u32);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unreliable)]
pub struct Blip(pub u32);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(sequenced)]
pub struct Position(pub u32, pub Bytes);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(sequenced)]
pub struct Aim(pub u32);

#[derive(Rpc, Serialize, Deserialize)]
pub struct Blob(pub u32, pub Bytes);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(channel = 7)]
pub struct Download(pub u32, pub Bytes);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(keep_last = 3)]
pub struct Line(pub u32);

#[derive(Rpc, Serialize, Deserialize)]
pub struct Door(pub u32, #[rpc(key)] pub u8);

/// A request, which says how it is to be answered.
#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = String)]
pub enum Ask {
    Repeat(usize),
    Fail,
    /// Fails with a text of 100 kB.
    Rant,
    Panic,
}

/// A request whose responder the handler keeps.
#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = String)]
pub struct Ponder;

/// A request that has no handler.
#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = String)]
pub struct Riddle;

pub fn padding(len: usize) -> Bytes {
    vec![7; len].into()
}

pub fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Heard {
    pub name: &'static str,
    pub number: u32,
    pub from: Option<PlayerId>,
    pub sent_at: Time,
}

pub type OnReplay = fn(&mut Peer, &ClientNet, &mut Vec<BufferedRpc>);

/// Records all that happens to it, as a server or as a client.
#[derive(Default)]
pub struct Peer {
    pub heard: Vec<Heard>,
    pub outcomes: Vec<(RequestId, Result<String, RequestError>)>,
    pub responders: Vec<Responder<String>>,
    pub errors: Vec<String>,
    /// Each replay's group and length, and how many calls had run before it.
    pub replays: Vec<(Option<GroupId>, usize, usize)>,
    pub on_replay: Option<OnReplay>,
    pub kept: Vec<BufferedRpc>,
    /// Each disconnect, and how many outcomes had come before it.
    pub ends: Vec<(DisconnectReason, usize)>,
}

impl Peer {
    pub fn numbers(&self) -> Vec<u32> {
        self.heard.iter().map(|heard| heard.number).collect()
    }

    pub fn numbers_of(&self, name: &str) -> Vec<u32> {
        self.heard.iter().filter(|heard| heard.name == name).map(|heard| heard.number).collect()
    }

    pub fn reasons(&self) -> Vec<DisconnectReason> {
        self.ends.iter().map(|(reason, _)| reason.clone()).collect()
    }

    fn route<N: Side<Sender: Into<Option<PlayerId>>>>(&mut self, call: &mut Call<'_, N>) {
        let (from, sent_at) = (call.sender().into(), call.sent_at());
        macro_rules! record {
            ($($type:ident)*) => {$(
                call.handle(|rpc: $type| self.heard.push(Heard { name: $type::INFO.name, number: rpc.0, from, sent_at }));
            )*};
        }
        record!(Note Loose Blip Position Aim Blob Download Line Door);
        call.handle(|ask: Ask| match ask {
            Ask::Repeat(times) => Ok("a".repeat(times)),
            Ask::Fail => Err(SECRET.into()),
            Ask::Rant => Err("!".repeat(100_000)),
            Ask::Panic => panic!("a handler's bug"),
        });
        call.handle_later(|_: Ponder, responder| self.responders.push(responder));
        call.handle_reply(|reply: Reply<Ask>| self.outcomes.push((reply.id, reply.result)));
        call.handle_reply(|reply: Reply<Ponder>| self.outcomes.push((reply.id, reply.result)));
        call.handle_reply(|reply: Reply<Riddle>| self.outcomes.push((reply.id, reply.result)));
    }
}

impl ServerCallbacks for Peer {
    fn on_player_disconnected(&mut self, _: &ServerNet, _: PlayerId, reason: DisconnectReason) {
        self.ends.push((reason, self.outcomes.len()));
    }

    fn on_rpc_error(&mut self, _: &ServerNet, _: PlayerId, error: &RpcError) {
        self.errors.push(error.to_string());
    }

    fn route_rpc(&mut self, _: &ServerNet, call: &mut Call<'_, ServerNet>) {
        self.route(call);
        call.handle_buffered_relay(|_, _: &mut Note| true);
        call.handle_relay(|_, _: &mut Blip| true);
        call.handle_relay(|_, _: &mut Position| true);
        call.handle_buffered_relay(|_, _: &mut Blob| true);
    }
}

impl ClientCallbacks for Peer {
    fn on_pre_buffered_rpcs(&mut self, net: &ClientNet, group: Option<GroupId>, rpcs: &mut Vec<BufferedRpc>) {
        self.replays.push((group, rpcs.len(), self.heard.len()));
        if let Some(on_replay) = self.on_replay {
            on_replay(self, net, rpcs);
        }
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        self.ends.push((reason, self.outcomes.len()));
    }

    fn on_rpc_error(&mut self, _: &ClientNet, error: &RpcError) {
        self.errors.push(error.to_string());
    }

    fn route_rpc(&mut self, _: &ClientNet, call: &mut Call<'_, ClientNet>) {
        self.route(call);
    }
}

pub type Player = Node<ClientNet, Peer>;

pub fn id(player: &Player) -> PlayerId {
    player.net().player_id().unwrap()
}

pub struct World<G = Peer> {
    pub sim: Simulator,
    pub server: Node<ServerNet, G>,
    pub net: ServerNet,
    limits: Limits,
}

impl World {
    pub fn new() -> Self {
        Self::limited(Limits::default())
    }

    pub fn limited(limits: Limits) -> Self {
        Self::of(1, limits, Peer::default())
    }
}

impl<G: ServerCallbacks + 'static> World<G> {
    pub fn of(seed: u64, limits: Limits, game: G) -> Self {
        let mut sim = Simulator::new(seed);
        let server = sim.add_server(Server::builder().limits(limits.clone()), game).unwrap();
        Self { sim, net: server.net().clone(), server, limits }
    }

    pub fn game(&mut self) -> &mut G {
        &mut self.sim[&self.server]
    }

    /// Starts a client, without letting any time pass.
    pub fn dial<C: ClientCallbacks + 'static>(&mut self, game: C) -> Node<ClientNet, C> {
        let config = Client::builder().limits(self.limits.clone());
        self.sim.add_client(config, self.net.join_string(), game).unwrap()
    }

    pub fn join_as<C: ClientCallbacks + 'static>(&mut self, game: C) -> Node<ClientNet, C> {
        let client = self.dial(game);
        self.settle();
        assert!(client.net().is_connected());
        client
    }

    pub fn join(&mut self) -> Player {
        self.join_as(Peer::default())
    }

    pub fn players<const N: usize>(&mut self) -> [Player; N] {
        std::array::from_fn(|_| self.join())
    }

    /// What the server's buffer holds, as a new player finds it.
    pub fn buffered(&mut self) -> Vec<u32> {
        let player = self.join();
        self.sim[&player].numbers()
    }

    /// What a group's buffer holds, as a new member finds it.
    pub fn buffered_in(&mut self, group: GroupId) -> Vec<u32> {
        let player = self.join();
        self.sim[&player].heard.clear();
        self.net.join_group(id(&player), group);
        self.settle();
        self.sim[&player].numbers()
    }

    /// Long enough for anything small to arrive over a good network.
    pub fn settle(&mut self) {
        self.sim.run_for(secs(1));
    }

    #[track_caller]
    pub fn until(&mut self, done: impl FnMut(&Simulator) -> bool) {
        assert!(self.sim.run_until(secs(300), done), "it never happened");
    }
}
