//! A server's game, which does things at random and writes everything down.

use fastrand::Rng;
use netcore::prelude::*;
use netcore::rpc::Call;

use super::messages::*;
use crate::journal::{Audience, Deed, End, Event, Id, Journal, Kind, Note, Placement, Process, Run, Step};

const CELL: f32 = 10.0;

pub struct ServerGame {
    journal: Journal,
    rng: Rng,
    run: Run,
    /// Written when the server says that it has started.
    start: Event,
    players: Vec<PlayerId>,
    tickets: Vec<Ticket>,
    desk: Desk,
    /// The join string of the other server.
    pub neighbour: Option<String>,
    /// It approves everyone, and does nothing of its own accord.
    is_calm: bool,
}

fn centre(cell: u8) -> [f32; 2] {
    [(f32::from(cell) + 0.5) * CELL, CELL / 2.0]
}

impl ServerGame {
    pub fn new(journal: Journal, rng: Rng, run: Run, start: Event) -> Self {
        let (players, tickets, desk, neighbour) = Default::default();
        Self { journal, rng, run, start, players, tickets, desk, neighbour, is_calm: false }
    }

    pub fn calm_down(&mut self) {
        self.is_calm = true;
        while !self.tickets.is_empty() {
            self.decide();
        }
    }

    pub fn act(&mut self, net: &ServerNet) {
        let player = self.rng.choice(&self.players).copied();
        match (self.rng.u8(..100), player) {
            (..30, _) => (0..self.rng.u8(1..5)).for_each(|_| self.send(net, player)),
            (30..70, _) => (0..self.rng.u8(1..4)).for_each(|_| self.change_world(net, player)),
            (70..77, Some(player)) => self.ask(net, player),
            (77..86, Some(player)) => self.regroup(net, player),
            (86..88, _) => self.kick_someone(net),
            (88..90, Some(player)) => _ = self.redirect(net, player),
            (90..92, _) => self.change_level(net),
            (92, _) => {
                let group = self.maybe_group();
                net.remove_all_rpcs(group);
                self.did(Ok(()), Deed::ClearBuffer(group));
            }
            _ => {
                self.decide();
                self.answer();
            }
        }
    }
    pub fn kick_someone(&mut self, net: &ServerNet) {
        if let Some(&player) = self.rng.choice(&self.players) {
            let code = self.journal.new_id();
            net.close_connection(player, (code, "out"));
            self.note(player, Step::Closed(DisconnectReason::Kicked { code, text: "out".into() }));
        }
    }

    pub fn change_level(&self, net: &ServerNet) {
        let level = self.journal.new_id();
        self.did(net.change_level(&Load(level)), Deed::ChangeLevel(level));
    }

    pub fn broadcast(&self, net: &ServerNet, kind: Kind) {
        let note = Note { id: self.journal.new_id(), kind };
        self.did(with_call!(note, |call| net.rpc(Target::All, call)), Deed::Send(Audience::All, note));
    }

    pub fn set_a_state(&mut self, net: &ServerNet) {
        if let Some(handle) = self.rng.choice(net.objects()) {
            let state = self.journal.new_id();
            self.did(net.set_state(handle, &Thing::new(state)), Deed::SetState(handle.id(), state));
        }
    }

    fn note(&self, player: PlayerId, step: Step) {
        self.journal.write(Event::At(End::Player(self.run, player), step));
    }

    fn did(&self, result: netcore::Result<()>, deed: Deed) {
        self.journal.write(match result {
            Ok(()) => Event::Did(self.run, deed),
            Err(error) => Event::RpcError(Process::Server(self.run), format!("{deed:?}: {error}")),
        });
    }

    /// Any callback may do anything.
    fn told(&mut self, net: &ServerNet, player: PlayerId, step: Step) {
        let odds = if matches!(step, Step::Received(_)) { 12 } else { 3 };
        self.note(player, step);
        if !self.is_calm && self.rng.u8(..odds) == 0 {
            self.act(net);
        }
    }

    fn maybe_group(&mut self) -> Option<GroupId> {
        [None, None, Some(GroupId(0)), Some(GroupId(1))][self.rng.usize(..4)]
    }

    fn send(&mut self, net: &ServerNet, player: Option<PlayerId>) {
        let object = self.rng.choice(net.objects::<Thing>());
        let mut kind = any_kind(&mut self.rng);
        let (audience, target) = match (self.rng.u8(..8), player, self.maybe_group(), object) {
            (0, Some(player), ..) => (Audience::One(player), Target::Player(player)),
            (1, Some(player), ..) => (Audience::AllExcept(player), Target::AllExcept(player)),
            (2, _, Some(group), _) => (Audience::Group(group), Target::Group(group)),
            (3 | 4, _, group, _) => {
                kind = bufferable_kind(&mut self.rng);
                (Audience::Buffered(group), group.map_or(Target::AllBuffered, Target::GroupBuffered))
            }
            (5, .., Some(object)) => {
                let note = Note { id: self.journal.new_id(), kind: Kind::Plain };
                let sent = net.rpc_on(object, Target::All, &Plain(note.id));
                return self.did(sent, Deed::Send(Audience::Seeing(object.id()), note));
            }
            _ => (Audience::All, Target::All),
        };
        let note = Note { id: self.journal.new_id(), kind };
        self.did(with_call!(note, |call| net.rpc(target, call)), Deed::Send(audience, note));
    }

    fn ask(&mut self, net: &ServerNet, player: PlayerId) {
        let note = Note { id: self.journal.new_id(), kind: Kind::Request };
        if net.is_connected(player) {
            let asked = net.request(player, &Ask(note.id));
            let end = End::Player(self.run, player);
            let asked = asked.map(|request| _ = self.desk.asked.insert(request, (end, note.id)));
            self.did(asked, Deed::Send(Audience::One(player), note));
        }
    }

    fn answer(&mut self) {
        if let Some((end, step)) = self.desk.answer(&mut self.rng) {
            self.journal.write(Event::At(end, step));
        }
    }

    fn regroup(&mut self, net: &ServerNet, player: PlayerId) {
        let group = GroupId(self.rng.u32(..2));
        if self.rng.u8(..3) == 0 {
            net.leave_group(player, group);
            self.did(Ok(()), Deed::Leave(player, group));
        } else {
            net.join_group(player, group);
            self.did(Ok(()), Deed::Join(player, group));
        }
    }

    fn change_world(&mut self, net: &ServerNet, player: Option<PlayerId>) {
        let (state, cell, group) = (self.journal.new_id(), self.rng.u8(..4), self.maybe_group());
        let owner = player.filter(|&player| net.is_connected(player) && self.rng.u8(..4) > 0);
        let Some(handle) = self.rng.choice(net.objects::<Thing>()).filter(|_| self.rng.u8(..5) > 0) else {
            let mut one_in = |odds| self.rng.u8(..odds) == 0;
            let placement = Placement {
                owner,
                group,
                cell: one_in(3).then_some(cell),
                hidden: one_in(6),
                granted: one_in(3),
                outlives_owner: one_in(2),
                outlives_level: one_in(2),
            };
            return self.spawn(net, state, placement);
        };
        let id = handle.id();
        let (result, deed) = match (self.rng.u8(..14), player) {
            (0, _) => (Ok(_ = net.destroy(id)), Deed::Destroy(id)),
            (1 | 2, _) => (net.set_owner(id, owner), Deed::SetOwner(id, owner)),
            (3, _) => (net.set_group(id, group), Deed::SetGroup(id, group)),
            (4, _) => (net.set_position(id, centre(cell)), Deed::SetCell(id, cell)),
            (5, Some(player)) => {
                let visible = [None, Some(false), Some(true)][self.rng.usize(..3)];
                (net.set_visible(id, player, visible), Deed::SetVisible(id, player, visible))
            }
            (6 | 7, Some(player)) => {
                let reach = self.rng.u8(..3);
                net.set_viewpoint(player, centre(cell), f32::from(reach) * CELL);
                (Ok(()), Deed::Look { player, cell, reach })
            }
            _ => return self.set_a_state(net),
        };
        self.did(result, deed);
    }

    fn spawn(&mut self, net: &ServerNet, state: Id, placement: Placement) {
        let mut spawn = placement.owner.into_iter().fold(Spawn::new(), Spawn::owner);
        spawn = placement.group.into_iter().fold(spawn, Spawn::group);
        spawn = placement.cell.map(centre).into_iter().fold(spawn, Spawn::at);
        for (wanted, option) in [
            (placement.hidden, Spawn::hidden as fn(Spawn) -> Spawn),
            (placement.granted, Spawn::granted),
            (placement.outlives_owner, Spawn::outlives_owner),
            (placement.outlives_level, Spawn::outlives_level),
        ] {
            spawn = if wanted { option(spawn) } else { spawn };
        }
        match net.instantiate(&Thing::new(state), spawn) {
            Ok(handle) => self.did(Ok(()), Deed::Spawn(handle.id(), state, placement)),
            Err(error) => self.journal.write(Event::RpcError(Process::Server(self.run), error.to_string())),
        }
    }

    /// A host's own player cannot be redirected.
    fn redirect(&mut self, net: &ServerNet, player: PlayerId) -> bool {
        let is_sent = self.neighbour.as_ref().is_some_and(|address| net.redirect(player, address).is_ok());
        if is_sent {
            self.note(player, Step::Closed(DisconnectReason::Redirected));
        }
        is_sent
    }

    fn decide(&mut self) {
        let Some(ticket) = self.tickets.pop() else { return };
        let (player, code) = (ticket.player(), self.journal.new_id());
        match self.rng.u8(..6) {
            0 => self.note(player, Step::Denied(0)),
            1 => {
                ticket.deny(Denial::with_code(code, "no"));
                self.note(player, Step::Denied(code));
            }
            _ => {
                ticket.approve();
                self.note(player, Step::Approved);
            }
        }
    }
}

impl ServerCallbacks for ServerGame {
    fn on_server_initialized(&mut self, net: &ServerNet) {
        net.set_grid(Grid::new(CELL).hysteresis(0));
        self.journal.write(self.start.clone());
    }

    fn on_player_approval(&mut self, net: &ServerNet, approval: &mut Approval) -> Result<(), Denial> {
        let player = approval.player();
        self.note(player, Step::Applied { dial: approval.login()? });
        match if self.is_calm { u8::MAX } else { self.rng.u8(..16) } {
            0 => {
                let code = self.journal.new_id();
                self.note(player, Step::Denied(code));
                return Err(Denial::with_code(code, "no"));
            }
            1 | 2 => {
                self.tickets.push(approval.wait());
                self.note(player, Step::Deferred);
            }
            3 if self.redirect(net, player) => {}
            _ => self.note(player, Step::Approved),
        }
        Ok(())
    }

    fn on_player_connected(&mut self, net: &ServerNet, player: PlayerId) {
        self.players.push(player);
        self.told(net, player, Step::Connected(player));
    }

    fn on_security_initialized(&mut self, net: &ServerNet, player: PlayerId) {
        self.told(net, player, Step::Secured);
    }

    fn on_player_interrupted(&mut self, net: &ServerNet, player: PlayerId) {
        self.told(net, player, Step::Interrupted);
    }

    fn on_player_resumed(&mut self, net: &ServerNet, player: PlayerId) {
        self.told(net, player, Step::Resumed);
    }

    fn on_player_disconnected(&mut self, net: &ServerNet, player: PlayerId, reason: DisconnectReason) {
        self.players.retain(|&other| other != player);
        self.told(net, player, Step::Disconnected(reason));
        self.did(Ok(()), Deed::Forget(player));
    }

    fn on_server_uninitialized(&mut self, _: &ServerNet) {
        self.journal.write(Event::Uninitialized(self.run));
    }

    fn on_rpc_error(&mut self, _: &ServerNet, from: PlayerId, error: &RpcError) {
        self.journal.write(Event::RpcError(Process::Server(self.run), format!("{from}: {error}")));
    }

    fn route_rpc(&mut self, net: &ServerNet, call: &mut Call<'_, ServerNet>) {
        let from = call.sender();
        route_notes!(call, |kind, id| self.told(net, from, Step::Received(Note { id, kind })));
        call.handle_later(|Ask(id), responder| {
            self.note(from, Step::Received(Note { id, kind: Kind::Request }));
            self.desk.unanswered.push((End::Player(self.run, from), id, responder));
            if self.rng.u8(..4) > 0 {
                self.answer();
            }
        });
        call.handle_reply(|reply| {
            let (end, step) = self.desk.outcome(reply);
            self.journal.write(Event::At(end, step));
        });
        call.handle_object(|event: ObjectEvent<Thing>| {
            if event.change == Change::Updated {
                self.did(Ok(()), Deed::SetState(event.handle.id(), event.state.replica(None).state));
            }
        });
    }
}
