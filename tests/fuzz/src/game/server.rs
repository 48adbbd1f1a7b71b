use std::collections::HashSet;

use netcore::RequestId;

use super::*;
use crate::ledger::{Roll, assert_printable};

#[derive(Default)]
pub struct Game {
    pub roll: Roll,
    pub requests: HashSet<RequestId>,
    pub tickets: Vec<Ticket>,
    pub responders: Vec<Responder<Vec<String>>>,
    /// Whether the next approvals wait.
    pub hesitates: bool,
    pub passes_taken: usize,
    pub violations: usize,
}

#[netcore::rpcs]
impl ServerCallbacks for Game {
    fn on_player_approval(&mut self, _: &ServerNet, approval: &mut Approval<'_>) -> Result<(), Denial> {
        self.passes_taken += usize::from(approval.redirect_data::<Score>()?.is_some());
        match approval.login::<Score>() {
            Ok(Score { team: 1, .. }) => return Err(Denial::because("no")),
            Ok(score) => approval.approve_with(&score)?,
            Err(_) => {}
        }
        self.tickets.extend(self.hesitates.then(|| approval.wait()));
        Ok(())
    }

    fn on_player_connected(&mut self, _: &ServerNet, player: PlayerId) {
        self.roll.enter(player);
    }

    fn on_player_interrupted(&mut self, _: &ServerNet, player: PlayerId) {
        self.roll.hear(player);
    }

    fn on_player_resumed(&mut self, _: &ServerNet, player: PlayerId) {
        self.roll.hear(player);
    }

    fn on_player_disconnected(&mut self, _: &ServerNet, player: PlayerId, reason: DisconnectReason) {
        self.roll.leave(player);
        self.violations += usize::from(reason == DisconnectReason::ProtocolViolation);
        assert_printable(reason);
    }

    fn on_rpc_error(&mut self, _: &ServerNet, from: PlayerId, error: &RpcError) {
        self.roll.hear(from);
        assert_printable(error);
    }

    #[rpc]
    fn echo(&mut self, net: &ServerNet, from: PlayerId, echo: Echo) -> netcore::Result<()> {
        net.rpc(from, &echo)
    }

    #[rpc]
    fn say(&mut self, net: &ServerNet, from: PlayerId, sent_at: Time, say: Say) -> netcore::Result<()> {
        self.roll.hear(from);
        assert!(sent_at <= net.time(), "a call is dated in the future");
        net.rpc_from(from, Target::AllBuffered, &say)
    }

    #[rpc]
    fn bulk(&mut self, net: &ServerNet, from: PlayerId, bulk: Bulk) -> netcore::Result<()> {
        net.rpc(from, &bulk)
    }

    #[rpc]
    fn loose(&mut self, _: &ServerNet, from: PlayerId, _: Loose) {
        self.roll.hear(from);
    }

    #[rpc]
    fn blip(&mut self, net: &ServerNet, from: PlayerId, blip: Blip) -> netcore::Result<()> {
        net.rpc_from(from, Target::Others, &blip)
    }

    #[rpc]
    fn beat(&mut self, _: &ServerNet, from: PlayerId, _: Beat) {
        self.roll.hear(from);
    }

    #[rpc]
    fn ask(&mut self, _: &ServerNet, ask: Ask) -> String {
        ask.0
    }

    #[rpc]
    fn ask_later(&mut self, _: &ServerNet, _: AskLater, responder: Responder<Vec<String>>) {
        self.responders.push(responder);
    }

    #[reply]
    fn answered(&mut self, _: &ServerNet, reply: Reply<Ask>) {
        assert!(self.requests.remove(&reply.id), "a request has two outcomes");
    }

    #[relay(buffered)]
    fn relay_score(&mut self, _: &ServerNet, _: Target<'_>, score: &Score) -> bool {
        score.team != 9
    }

    #[relay(buffered)]
    fn relay_poke(&mut self, _: &ServerNet, _: Target<'_>, _: &Poke) -> bool {
        true
    }

    #[relay]
    fn relay_blip(&mut self, _: &ServerNet, _: Target<'_>, _: &Blip) -> bool {
        true
    }

    #[rpc]
    fn fire(
        &mut self,
        net: &ServerNet,
        from: PlayerId,
        ship: Handle<Ship>,
        fire: Fire,
    ) -> netcore::Result<()> {
        assert_eq!(net.owner(ship), Some(from), "a stranger calls a ship");
        net.rpc_on(ship, Target::AllExceptOwner, &fire)
    }

    #[rpc]
    fn poke(&mut self, net: &ServerNet, from: PlayerId, object: ObjectId, poke: Poke) -> netcore::Result<()> {
        assert!(net.sees(from, object), "a player calls what it does not see");
        net.rpc_from_on(from, object, Target::AllBuffered, &poke)
    }

    #[object]
    fn ship(&mut self, net: &ServerNet, event: ObjectEvent<Ship>) -> netcore::Result<()> {
        match event.change {
            Change::Updated if event.state.health == 9 => net.set_state(event.handle, &Ship::default()),
            _ => Ok(()),
        }
    }
}
