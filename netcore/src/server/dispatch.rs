//! The middle phase of a poll: events become callbacks, one at a time and without the lock.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::approval::{Approval, Decision};
use super::net::Desk;
use super::{Server, ServerCallbacks};
use crate::driver::STALL;
use crate::lifecycle::Applicant;
use crate::objects::{Authority, AuthorityEvent};
use crate::rpc::{Call, GuestMessage, Hub, HubEvent, Letter, RpcErrorKind, Verdict};
use crate::{Denial, DisconnectReason, DropReason, PlayerId, Time};

/// Calls handled in one poll, so that ticks and timers come round however busy the players are.
const EVENTS_PER_POLL: usize = 32_768;

impl Server {
    /// A poll without its wait.
    pub(crate) fn step(&mut self, game: &mut (impl ServerCallbacks + ?Sized)) {
        if !self.running {
            return;
        }
        let now = self.net.endpoint().begin_poll();
        // Events share the poll's time, so that a throttled player does not earn credit as fast as it is
        // heard. But what arrives while a callback stalls must not get deadlines that are already past.
        let mut heard_at = now;
        self.run_events(game, |hub, latest, letter| {
            if latest - heard_at >= STALL {
                heard_at = latest;
            }
            hub.next_event(heard_at, letter)
        });
        self.run_desk(game, now);
        self.run_events(game, |hub, latest, letter| hub.next_timeout(now, latest, letter));
        self.letter.shrink();
        let stopped = self.net.endpoint().end_poll(|hub| {
            self.gather = hub.roster.links.gathering_time();
            hub.roster.is_stopped() && hub.roster.departures.is_empty() && !hub.has_notices()
        });
        if stopped {
            self.running = false;
            self.keeper.release();
            self.clear_desk();
            game.on_server_uninitialized(&self.net);
        }
    }

    #[inline]
    fn run_events<G: ServerCallbacks + ?Sized>(
        &mut self,
        game: &mut G,
        mut next: impl FnMut(&mut Hub, Time, &mut Letter) -> Option<HubEvent>,
    ) {
        for _ in 0..EVENTS_PER_POLL {
            let take = |authority: &mut Authority, latest| {
                authority.next_for_game(latest, &mut self.letter, |hub, letter| next(hub, latest, letter))
            };
            match self.net.endpoint().change_quickly(take) {
                None => return,
                Some(AuthorityEvent::Notice(Some(player))) => self.route(game, player),
                Some(AuthorityEvent::Notice(None)) => self.route_own_notice(game),
                Some(AuthorityEvent::Hub(event)) => self.run_event(game, event),
            }
        }
    }

    #[inline]
    fn run_event(&mut self, game: &mut (impl ServerCallbacks + ?Sized), event: HubEvent) {
        match event {
            HubEvent::Letter(player) => self.route(game, player),
            HubEvent::Approval(applicant) => self.ask(game, &applicant),
            HubEvent::Guest(guest, remark) => {
                let message = GuestMessage { remark: &remark, max_depth: self.net.limits().decode_depth };
                if catch_unwind(AssertUnwindSafe(|| game.on_guest_message(&self.net, guest, message)))
                    .is_err()
                {
                    self.net.close_guest(guest);
                }
            }
            HubEvent::Interrupted(player, true) => game.on_player_interrupted(&self.net, player),
            HubEvent::Interrupted(player, false) => game.on_player_resumed(&self.net, player),
            HubEvent::Disconnected(player, reason) => {
                game.on_player_disconnected(&self.net, player, *reason);
                self.net.endpoint().change_quickly(|authority, now| authority.forget(now, player));
                let profile = self.net.desk().profiles.remove(&player);
                drop(profile);
            }
        }
    }

    /// No player has caused it, so there is nobody to pay for a panic or to name in `on_rpc_error`.
    fn route_own_notice(&mut self, game: &mut (impl ServerCallbacks + ?Sized)) {
        let mut call = Call::new(&self.net, &self.letter, PlayerId(0), 0);
        game.route_rpc(&self.net, &mut call);
        if let Some(Verdict::Failed(kind)) = call.verdict {
            let error = self.complaints.file(self.net.time(), &self.letter, *kind);
            log::log!(error.level, "{error}");
        }
    }

    #[inline]
    fn route(&mut self, game: &mut (impl ServerCallbacks + ?Sized), player: PlayerId) {
        let mut call = Call::new(&self.net, &self.letter, player, player.0);
        if catch_unwind(AssertUnwindSafe(|| game.route_rpc(&self.net, &mut call))).is_err() {
            self.net.endpoint().change(|hub, now| hub.close(now, player, DisconnectReason::ServerError));
            call.verdict = Some(Verdict::Failed(RpcErrorKind::Panicked.into()));
        }
        match call.finish() {
            Verdict::Handled => {}
            Verdict::Dropped(reason) => self.count_drop(player, Some(reason)),
            // A server need not care what its players' objects do.
            Verdict::Failed(kind) if self.letter.is_notice() && matches!(*kind, RpcErrorKind::Unknown) => {}
            Verdict::Failed(kind) => {
                self.count_drop(player, kind.drop_reason());
                game.on_rpc_error(
                    &self.net,
                    player,
                    &self.complaints.file(self.net.time(), &self.letter, *kind),
                );
            }
        }
    }

    fn count_drop(&self, player: PlayerId, reason: Option<DropReason>) {
        if let Some(reason) = reason {
            self.net.endpoint().change_quickly(|hub, _| hub.roster.drops_of(player).count(reason));
        }
    }

    fn ask(&mut self, game: &mut (impl ServerCallbacks + ?Sized), applicant: &Applicant) {
        let pass = self.net.open_pass(applicant);
        let mut approval = Approval::new(&self.net, applicant, pass.as_ref().ok().and_then(Option::as_deref));
        let answer = match &pass {
            Ok(_) => catch_unwind(AssertUnwindSafe(|| game.on_player_approval(&self.net, &mut approval))),
            Err(denial) => Ok(Err(denial.clone())),
        };
        let Approval { decision, waiting, .. } = approval;
        match answer.unwrap_or(Err(Denial::UNEXPLAINED)) {
            Ok(()) if waiting => {}
            Ok(()) => self.carry_out(game, decision),
            Err(denial) => self.carry_out(game, Decision { verdict: Err(denial), ..decision }),
        }
    }

    fn carry_out(&mut self, game: &mut (impl ServerCallbacks + ?Sized), decision: Decision) {
        let Decision { player, profile, verdict } = decision;
        let accepted = self.net.endpoint().change(|hub, now| match &verdict {
            Ok(approval_data) => hub.accept(now, player, approval_data),
            Err(Denial(failure)) => {
                hub.roster.deny(now, player, failure);
                false
            }
        });
        if accepted {
            let is_secure = profile.dialect.is_none();
            self.net.desk().profiles.insert(player, profile);
            game.on_player_connected(&self.net, player);
            if is_secure {
                game.on_security_initialized(&self.net, player);
            }
        }
    }

    /// Tickets, wake-ups, timers and the tick. A stopping server has no more of the last two.
    #[inline]
    fn run_desk(&mut self, game: &mut (impl ServerCallbacks + ?Sized), now: Time) {
        if self.net.desk().next_work() <= now {
            let decisions = std::mem::take(&mut self.net.desk().decisions);
            decisions.into_iter().for_each(|decision| self.carry_out(game, decision));
            if std::mem::take(&mut self.net.desk().woken) {
                game.on_wake(&self.net);
            }
            let next_due = |server: &Self| server.net.desk().timers.pop_due(now);
            while let Some(timer) = next_due(self) {
                if !self.is_stopping() {
                    game.on_timer(&self.net, timer);
                }
            }
        }
        if let Some(elapsed) = self.ticker.take_due(now).filter(|_| !self.is_stopping()) {
            game.on_tick(&self.net, elapsed);
        }
    }

    /// The game's data may hold a clone of the net, which would otherwise keep both alive.
    fn clear_desk(&self) {
        let old = std::mem::replace(&mut *self.net.desk(), Desk { closed: true, ..Desk::default() });
        drop(old);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.clear_desk();
    }
}
