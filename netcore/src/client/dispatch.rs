//! The middle phase of a poll: events become callbacks, one at a time and without the lock.

use super::machine::Sessions;
use super::{ApprovalData, BufferedRpc, Client, ClientCallbacks, ClientNet};
use crate::driver::Complaints;
use crate::lifecycle::Milestone;
use crate::rpc::{Call, GuestMessage, Letter, RpcErrorKind, SessionEvent, Verdict};
use crate::{DropReason, Role};

/// Calls handled in one poll. Without a bound, a slow game could be kept in it for good by what the
/// keeper goes on receiving.
const EVENTS_PER_POLL: usize = 1 << 18;

impl Client {
    /// A poll without its wait.
    pub(crate) fn step(&mut self, game: &mut (impl ClientCallbacks + ?Sized)) {
        let now = self.net.0.begin_poll();
        self.finish_lookup(now);
        for _ in 0..EVENTS_PER_POLL {
            let (number, event) = self.net.0.change_quickly(|sessions, now| {
                (sessions.current.number, sessions.next_for_game(now, &mut self.letter))
            });
            match event {
                None => break,
                Some(SessionEvent::Letter) => {
                    route(game, &self.net, &self.letter, number, &mut self.complaints)
                }
                Some(SessionEvent::Replay(group, letters)) => {
                    let mut rpcs = letters.into_iter().map(BufferedRpc).collect();
                    game.on_pre_buffered_rpcs(&self.net, group, &mut rpcs);
                    self.net.0.change_quickly(|sessions, _| {
                        sessions.current.run_first(rpcs.into_iter().map(|rpc| rpc.0))
                    });
                }
                Some(SessionEvent::Milestone(milestone)) => self.report(game, milestone),
            }
        }
        self.letter.shrink();
        // After the flush, which acknowledges the old server's close; and only one for each poll,
        // so that a game that always tries again cannot keep the poll from returning.
        if let Some(destination) = self.net.0.end_poll(Sessions::advance) {
            self.restart(game, destination);
            self.net.flush();
        }
    }

    fn report(&mut self, game: &mut (impl ClientCallbacks + ?Sized), milestone: Milestone) {
        self.lookup = None;
        match milestone {
            Milestone::Connected { approval_data, security } => {
                self.net.0.change_quickly(|sessions, _| {
                    sessions.current.attempt.connection().map(|link| link.times_out = self.role != Role::Host)
                });
                self.journey.connected_at = self.runtime.clock.now();
                let approval =
                    ApprovalData { bytes: &approval_data, max_depth: self.config.limits.decode_depth };
                game.on_connected_to_server(&self.net, approval);
                if let Some(security) = security {
                    game.on_security_initialized(&self.net, security);
                }
            }
            Milestone::Remark(remark) => {
                let max_depth = self.config.limits.decode_depth;
                game.on_guest_message(&self.net, GuestMessage { remark: &remark, max_depth });
            }
            Milestone::Redirected { redirect, was_connected } => self.follow(game, redirect, was_connected),
            Milestone::Interrupted => game.on_connection_interrupted(&self.net),
            Milestone::Resumed => game.on_connection_resumed(&self.net),
            Milestone::Failed(reason) => game.on_failed_to_connect(&self.net, reason),
            Milestone::Disconnected(reason) => game.on_disconnected_from_server(&self.net, reason),
        }
    }
}

#[inline]
pub(super) fn route(
    game: &mut (impl ClientCallbacks + ?Sized),
    net: &ClientNet,
    letter: &Letter,
    session: u64,
    complaints: &mut Complaints,
) {
    let mut call = Call::new(net, letter, letter.sender(), session);
    game.route_rpc(net, &mut call);
    let kind = match call.finish() {
        Verdict::Handled => return,
        Verdict::Dropped(reason) => {
            return net.0.change_quickly(|sessions, _| count_drop(sessions, Some(reason)));
        }
        Verdict::Failed(kind) => *kind,
    };
    let error = net.0.change_quickly(|sessions, now| {
        // A game may poll for its objects and have no handler, so it is told only once for each type.
        let is_unreadable =
            letter.is_notice() && matches!(kind, RpcErrorKind::Unknown | RpcErrorKind::Changed);
        if is_unreadable && !sessions.replicas.as_mut()?.is_first_complaint(letter.id()) {
            return None;
        }
        if letter.is_notice() && matches!(kind, RpcErrorKind::BadArguments(_)) {
            sessions.replicas.as_mut()?.withhold(letter);
        }
        count_drop(sessions, kind.drop_reason());
        Some(complaints.file(now, letter, kind))
    });
    if let Some(error) = error {
        game.on_rpc_error(net, &error);
    }
}

fn count_drop(sessions: &mut Sessions, reason: Option<DropReason>) {
    if let Some((link, reason)) = sessions.current.attempt.link_mut().zip(reason) {
        link.drops_mut().count(reason);
    }
}
