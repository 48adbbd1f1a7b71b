//! A server and a client that write down all that they are told.

use std::collections::BTreeMap;

use netcore::prelude::*;
use netcore::{RequestError, RpcErrorKind};
use serde::{Deserialize, Serialize};

#[derive(Object, Clone, Debug, Default, PartialEq)]
pub struct Ship {
    #[object(step = 0.5)]
    pub position: [f32; 2],
    pub health: u32,
    pub name: String,
    #[object(owner_only)]
    pub secret: String,
}

pub fn ship(health: u32) -> Ship {
    Ship { health, ..Ship::default() }
}

#[derive(Rpc, Serialize, Deserialize)]
pub struct Note(pub u32);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(channel = 1)]
pub struct Aside(pub u32);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unordered)]
pub struct Loose(pub u32);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unreliable)]
pub struct Blip(pub u32);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(anyone, reply = u32)]
pub struct Knock(pub u32);

#[derive(Rpc, Serialize, Deserialize)]
pub struct Ballast(pub Vec<u8>);

#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    Object(ObjectId, Change),
    Call(Option<ObjectId>, u32),
    Replay(Vec<(Option<ObjectId>, u32)>),
    Reply(Result<u32, RequestError>),
    Disconnected,
}

pub fn on(object: impl Into<ObjectId>, number: u32) -> Seen {
    Seen::Call(Some(object.into()), number)
}

pub fn event(object: impl Into<ObjectId>, change: Change) -> Seen {
    Seen::Object(object.into(), change)
}

#[derive(Default)]
pub struct Diary {
    pub seen: Vec<Seen>,
    pub events: Vec<ObjectEvent<Ship>>,
    pub ships: BTreeMap<Handle<Ship>, ObjectEvent<Ship>>,
    pub errors: Vec<String>,
}

impl Diary {
    fn note_event(&mut self, event: &ObjectEvent<Ship>) {
        let before = match event.change.is_gone() {
            true => self.ships.remove(&event.handle),
            false => self.ships.insert(event.handle, event.clone()),
        };
        assert_eq!(before.is_none(), event.change == Change::Appeared, "{before:?}, then {event:?}");
        self.seen.push(Seen::Object(event.handle.id(), event.change));
        self.events.push(event.clone());
    }

    fn note_call(&mut self, object: Option<ObjectId>, number: u32) {
        assert!(object.is_none_or(|id| self.ships.contains_key(&Handle::from_id(id))), "a call on nothing");
        self.seen.push(Seen::Call(object, number));
    }

    fn note_error(&mut self, kind: &RpcErrorKind) {
        self.errors.push(format!("{kind:?}"));
    }

    pub fn handles(&self) -> Vec<Handle<Ship>> {
        self.ships.keys().copied().collect()
    }

    pub fn calls(&self) -> Vec<u32> {
        self.seen
            .iter()
            .filter_map(|seen| if let Seen::Call(_, n) = seen { Some(*n) } else { None })
            .collect()
    }
}

type Hook<N, T> = Option<Box<dyn FnMut(&N, &T)>>;

#[derive(Default)]
pub struct Game {
    pub diary: Diary,
    pub on_event: Hook<ServerNet, ObjectEvent<Ship>>,
    pub on_call: Hook<ServerNet, (PlayerId, Option<ObjectId>, u32)>,
    pub on_leave: Hook<ServerNet, PlayerId>,
}

#[netcore::rpcs]
impl ServerCallbacks for Game {
    fn on_player_disconnected(&mut self, net: &ServerNet, player: PlayerId, _: DisconnectReason) {
        self.on_leave.iter_mut().for_each(|hook| hook(net, &player));
        self.diary.seen.push(Seen::Disconnected);
    }

    fn on_rpc_error(&mut self, _: &ServerNet, _: PlayerId, error: &RpcError) {
        self.diary.note_error(&error.kind);
    }

    #[object]
    fn ship(&mut self, net: &ServerNet, event: ObjectEvent<Ship>) {
        self.on_event.iter_mut().for_each(|hook| hook(net, &event));
        self.diary.note_event(&event);
    }

    #[rpc]
    fn note(&mut self, net: &ServerNet, from: PlayerId, object: Option<ObjectId>, call: Note) {
        self.on_call.iter_mut().for_each(|hook| hook(net, &(from, object, call.0)));
        self.diary.note_call(object, call.0);
    }

    #[rpc]
    fn knock(&mut self, _: &ServerNet, ship: Handle<Ship>, call: Knock) -> u32 {
        self.diary.note_call(Some(ship.id()), call.0);
        call.0 + 1
    }

    #[relay(buffered)]
    fn pass_on(&mut self, _: &ServerNet, _: Target<'_>, _: &Note) -> bool {
        true
    }
}

#[derive(Default)]
pub struct View {
    pub diary: Diary,
    pub ballast: usize,
    pub on_event: Hook<ClientNet, ObjectEvent<Ship>>,
    pub on_call: Hook<ClientNet, (Option<ObjectId>, u32)>,
    pub holds_at_replay: bool,
    pub runs_replay_at_once: bool,
}

impl View {
    fn call(&mut self, net: &ClientNet, object: Option<ObjectId>, number: u32) {
        self.on_call.iter_mut().for_each(|hook| hook(net, &(object, number)));
        self.diary.note_call(object, number);
    }
}

#[netcore::rpcs]
impl ClientCallbacks for View {
    fn on_pre_buffered_rpcs(&mut self, net: &ClientNet, _: Option<GroupId>, rpcs: &mut Vec<BufferedRpc>) {
        let notes = rpcs.iter().filter_map(|rpc| Some((rpc.object(), rpc.args::<Note>()?.0)));
        self.diary.seen.push(Seen::Replay(notes.collect()));
        if self.holds_at_replay {
            net.hold();
        }
        if self.runs_replay_at_once {
            rpcs.drain(..).for_each(|rpc| rpc.run(self, net));
        }
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, _: DisconnectReason) {
        self.diary.seen.push(Seen::Disconnected);
    }

    fn on_rpc_error(&mut self, _: &ClientNet, error: &RpcError) {
        self.diary.note_error(&error.kind);
    }

    #[object]
    fn ship(&mut self, net: &ClientNet, event: ObjectEvent<Ship>) {
        self.on_event.iter_mut().for_each(|hook| hook(net, &event));
        self.diary.note_event(&event);
    }

    #[rpc]
    fn note(&mut self, net: &ClientNet, object: Option<ObjectId>, call: Note) {
        self.call(net, object, call.0);
    }

    #[rpc]
    fn aside(&mut self, net: &ClientNet, ship: Handle<Ship>, call: Aside) {
        self.call(net, Some(ship.id()), call.0);
    }

    #[rpc]
    fn loose(&mut self, net: &ClientNet, object: ObjectId, call: Loose) {
        self.call(net, Some(object), call.0);
    }

    #[rpc]
    fn blip(&mut self, net: &ClientNet, object: ObjectId, call: Blip) {
        self.call(net, Some(object), call.0);
    }

    #[rpc]
    fn ballast(&mut self, _: &ClientNet, call: Ballast) {
        self.ballast += call.0.len();
    }

    #[reply]
    fn answered(&mut self, _: &ClientNet, reply: Reply<Knock>) {
        self.diary.seen.push(Seen::Reply(reply.result));
    }
}
