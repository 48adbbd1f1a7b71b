//! A client's game, which does things at random and writes everything down.

use fastrand::Rng;
use netcore::prelude::*;
use netcore::rpc::Call;

use super::messages::*;
use super::network::SITES;
use crate::journal::{End, Event, Journal, Kind, Note, Process, Step};

pub struct ClientGame {
    journal: Journal,
    rng: Rng,
    client: usize,
    /// How many attempts have ended, and how many have been asked for.
    ended: u32,
    wanted: u32,
    /// A redirect is about to be followed, so `reconnect` does nothing.
    is_redirecting: bool,
    desk: Desk,
    is_calm: bool,
}

impl ClientGame {
    pub fn new(journal: Journal, rng: Rng, client: usize) -> Self {
        let desk = Desk::default();
        let mut game =
            Self { journal, rng, client, ended: 0, wanted: 0, is_redirecting: false, desk, is_calm: false };
        game.want();
        game
    }

    pub fn calm_down(&mut self, net: &ClientNet) {
        self.is_calm = true;
        self.hold(net, false);
    }

    pub fn act(&mut self, net: &ClientNet) {
        match self.rng.u8(..100) {
            ..50 if self.ended == self.wanted => self.rejoin(net, None),
            ..50 => (0..self.rng.u8(1..6)).for_each(|_| {
                let kind = any_kind(&mut self.rng);
                self.send(net, kind);
            }),
            50..60 => {
                let note = Note { id: self.journal.new_id(), kind: Kind::Request };
                if let Ok(request) = net.request(&Ask(note.id)) {
                    self.desk.asked.insert(request, (self.newest(), note.id));
                    self.did(Step::Sent(note));
                }
            }
            60..75 => self.set_states(net),
            75..79 => self.hold(net, true),
            79..82 => self.disconnect(net),
            82..85 => self.rejoin(net, None),
            _ => {
                self.hold(net, false);
                self.answer();
            }
        }
    }
    pub fn disconnect(&mut self, net: &ClientNet) {
        net.disconnect();
        self.leave();
    }

    /// Joins `address`, or the last one again.
    pub fn rejoin(&mut self, net: &ClientNet, address: Option<&str>) {
        match address {
            Some(address) => net.connect(address).expect("a join string is an address"),
            None => net.reconnect(),
        }
        if !self.is_redirecting {
            self.leave();
            self.want();
        }
    }

    fn leave(&mut self) {
        self.is_redirecting = false;
        self.did(Step::Closed(DisconnectReason::Left));
    }

    fn want(&mut self) {
        self.wanted += 1;
        self.did(Step::Wanted);
    }

    fn newest(&self) -> End {
        End::Attempt(self.client, self.wanted - 1)
    }

    /// What the game does is meant for its newest attempt.
    fn did(&self, step: Step) {
        self.journal.write(Event::At(self.newest(), step));
    }

    /// What it is told is about the oldest that has not ended.
    fn note(&self, step: Step) {
        self.journal.write(Event::At(End::Attempt(self.client, self.ended), step));
    }

    /// Any callback may do anything.
    fn react(&mut self, net: &ClientNet, odds: u8) {
        if !self.is_calm && self.rng.u8(..odds) == 0 {
            self.act(net);
        }
    }

    fn told(&mut self, net: &ClientNet, step: Step) {
        let odds = if matches!(step, Step::Received(_) | Step::Object(..)) { 16 } else { 4 };
        self.note(step);
        self.react(net, odds);
    }

    pub fn set_states(&self, net: &ClientNet) {
        for handle in net.objects::<Thing>() {
            let state = self.journal.new_id();
            if net.set_state(handle, &Thing::new(state)).is_ok() {
                self.note(Step::Wrote(handle.id(), state));
            }
        }
    }

    pub fn send(&self, net: &ClientNet, kind: Kind) {
        let note = Note { id: self.journal.new_id(), kind };
        if with_call!(note, |call| net.rpc(call)).is_ok() {
            self.did(Step::Sent(note));
        }
    }

    fn hold(&mut self, net: &ClientNet, holds: bool) {
        if holds {
            net.hold()
        } else {
            net.release()
        }
        self.did(Step::Holding(holds));
    }

    fn answer(&mut self) {
        if let Some((end, step)) = self.desk.answer(&mut self.rng) {
            self.journal.write(Event::At(end, step));
        }
    }
}

impl ClientCallbacks for ClientGame {
    fn on_pre_start_network(&mut self, _: Role, config: &mut ClientConfig) {
        let dial = self.journal.new_id();
        let site = SITES.iter().position(|site| config.address().starts_with(&site.to_string()));
        config.set_login(&dial);
        self.is_redirecting = false;
        self.note(Step::Dialled { dial, site: site.unwrap_or(0) });
    }

    fn on_connected_to_server(&mut self, net: &ClientNet, _: ApprovalData<'_>) {
        self.told(net, Step::Connected(net.player_id().expect("a player has an id")));
    }

    fn on_security_initialized(&mut self, net: &ClientNet, _: Security) {
        self.told(net, Step::Secured);
    }

    fn on_pre_buffered_rpcs(&mut self, net: &ClientNet, group: Option<GroupId>, rpcs: &mut Vec<BufferedRpc>) {
        let id = |rpc: &BufferedRpc| {
            let unkeyed = rpc.args().map(|Plain(id)| id).or(rpc.args().map(|LastTwo(id)| id));
            unkeyed.or(rpc.args().map(|Keyed { id, .. }| id)).expect("nothing else is buffered")
        };
        self.told(net, Step::Replay(group, rpcs.iter().map(id).collect()));
    }

    fn on_connection_interrupted(&mut self, net: &ClientNet) {
        self.told(net, Step::Interrupted);
    }

    fn on_connection_resumed(&mut self, net: &ClientNet) {
        self.told(net, Step::Resumed);
    }

    fn on_redirecting_to_server(&mut self, net: &ClientNet, _: &str) {
        self.is_redirecting = true;
        self.told(net, Step::Redirecting);
    }

    fn on_failed_to_connect(&mut self, net: &ClientNet, reason: ConnectFailure) {
        self.note(Step::Failed(reason));
        (self.ended, self.is_redirecting) = (self.ended + 1, false);
        self.react(net, 2);
    }

    fn on_disconnected_from_server(&mut self, net: &ClientNet, reason: DisconnectReason) {
        self.is_redirecting = reason == DisconnectReason::Redirected && self.ended + 1 == self.wanted;
        self.note(Step::Disconnected(reason));
        self.ended += 1;
        if self.is_redirecting {
            self.want();
        }
        self.react(net, 2);
    }

    fn on_rpc_error(&mut self, _: &ClientNet, error: &RpcError) {
        self.journal.write(Event::RpcError(Process::Client(self.client), error.to_string()));
    }

    fn route_rpc(&mut self, net: &ClientNet, call: &mut Call<'_, ClientNet>) {
        route_notes!(call, |kind, id| {
            self.told(net, Step::Received(Note { id, kind }));
            if kind == Kind::Load && !self.is_calm && self.rng.bool() {
                self.hold(net, true);
            }
        });
        call.handle_later(|Ask(id), responder| {
            self.note(Step::Received(Note { id, kind: Kind::Request }));
            self.desk.unanswered.push((End::Attempt(self.client, self.ended), id, responder));
            if self.rng.u8(..4) > 0 {
                self.answer();
            }
        });
        call.handle_reply(|reply| {
            let (end, step) = self.desk.outcome(reply);
            self.journal.write(Event::At(end, step));
        });
        call.handle_object(|event: ObjectEvent<Thing>| {
            self.told(net, Step::Object(event.handle.id(), event.change, event.state.replica(event.owner)));
        });
    }
}
