use std::collections::HashSet;

use netcore::RequestId;

use super::*;
use crate::ledger::{Stage, assert_printable};

#[derive(Default)]
pub struct View {
    stage: Stage,
    /// After a redirect at approval the attempt starts again, without having ended.
    is_detoured: bool,
    pub requests: HashSet<RequestId>,
    seen: HashSet<ObjectId>,
    pub echoes: usize,
    pub violations: usize,
}

impl View {
    pub fn is_idle(&self) -> bool {
        self.stage == Stage::Idle
    }

    #[track_caller]
    fn hear(&mut self) {
        self.stage.go(Stage::Connected, Stage::Connected);
    }

    /// An object's events start with its appearance, and end with its going.
    fn follow(&mut self, object: ObjectId, change: Change) {
        self.hear();
        let is_in_order = match change {
            Change::Appeared => self.seen.insert(object),
            _ if change.is_gone() => self.seen.remove(&object),
            _ => self.seen.contains(&object),
        };
        assert!(is_in_order, "{change:?} is out of order");
    }
}

#[netcore::rpcs]
impl ClientCallbacks for View {
    fn on_pre_start_network(&mut self, _: Role, _: &mut ClientConfig) {
        let from = if std::mem::take(&mut self.is_detoured) { Stage::Joining } else { Stage::Idle };
        self.stage.go(from, Stage::Joining);
    }

    fn on_connected_to_server(&mut self, _: &ClientNet, approval: ApprovalData<'_>) {
        self.stage.go(Stage::Joining, Stage::Connected);
        _ = approval.read::<Score>();
    }

    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.stage.go(Stage::Joining, Stage::Idle);
        self.is_detoured = false;
        self.violations += usize::from(reason == ConnectFailure::ProtocolViolation);
        assert_printable(reason);
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        self.stage.go(Stage::Connected, Stage::Idle);
        assert!(self.seen.is_empty(), "an object outlives the connection");
        self.violations += usize::from(reason == DisconnectReason::ProtocolViolation);
        assert_printable(reason);
    }

    fn on_redirecting_to_server(&mut self, _: &ClientNet, address: &str) {
        assert_printable(address);
        self.is_detoured = self.stage == Stage::Joining;
    }

    fn on_connection_interrupted(&mut self, _: &ClientNet) {
        self.hear();
    }

    fn on_connection_resumed(&mut self, _: &ClientNet) {
        self.hear();
    }

    fn on_pre_buffered_rpcs(&mut self, net: &ClientNet, _: Option<GroupId>, rpcs: &mut Vec<BufferedRpc>) {
        self.hear();
        if let Some(first) = rpcs.pop_if(|rpc| rpc.args::<Score>().is_some_and(|score| score.team == 2)) {
            first.run(self, net);
        }
    }

    fn on_rpc_error(&mut self, _: &ClientNet, error: &RpcError) {
        assert_printable(error);
    }

    #[rpc]
    fn echo(&mut self, _: &ClientNet, _: Echo) {
        self.echoes += 1;
    }

    #[rpc]
    fn say(&mut self, net: &ClientNet, _: Option<PlayerId>, sent_at: Time, _: Say) {
        self.hear();
        _ = net.time() - sent_at;
    }

    #[rpc]
    fn load(&mut self, _: &ClientNet, _: Load) {
        self.hear();
    }

    #[rpc]
    fn score(&mut self, _: &ClientNet, _: Score) {
        self.hear();
    }

    #[rpc]
    fn bulk(&mut self, _: &ClientNet, _: Bulk) {
        self.hear();
    }

    #[rpc]
    fn loose(&mut self, _: &ClientNet, _: Loose) {
        self.hear();
    }

    #[rpc]
    fn blip(&mut self, _: &ClientNet, _: Blip) {
        self.hear();
    }

    #[rpc]
    fn beat(&mut self, _: &ClientNet, _: Beat) {
        self.hear();
    }

    #[rpc]
    fn ask(&mut self, _: &ClientNet, ask: Ask) -> String {
        ask.0
    }

    #[reply]
    fn answered(&mut self, _: &ClientNet, reply: Reply<Ask>) {
        assert!(self.requests.remove(&reply.id), "a request has two outcomes");
    }

    #[rpc]
    fn fire(&mut self, net: &ClientNet, ship: Handle<Ship>, _: Fire) {
        // A ship of another build has no events.
        assert!(
            self.seen.contains(&ship.into()) || net.state(ship).is_none(),
            "a call runs on a ship that has not appeared"
        );
    }

    #[rpc]
    fn poke(&mut self, _: &ClientNet, _: Option<ObjectId>, _: Poke) {
        self.hear();
    }

    #[object]
    fn ship(&mut self, _: &ClientNet, event: ObjectEvent<Ship>) {
        self.follow(event.handle.into(), event.change);
    }

    #[object]
    fn rock(&mut self, _: &ClientNet, event: ObjectEvent<Rock>) {
        self.follow(event.handle.into(), event.change);
    }
}
