//! How far a login has come, and the copies and confirmations that get it across.

use zeroize::Zeroizing;

use super::Conversation;
use crate::Time;

/// A datagram that must arrive is repeated after this many microseconds.
const REPEAT_AFTER: u64 = 250_000;
const ANSWER_COPIES: u64 = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Guest,
    /// A login has been read and not answered.
    Deciding,
    /// The answer has been sent and not confirmed. Nothing else is sent meanwhile.
    Unconfirmed,
    Playing,
}

/// A login or its answer, for as long as it may have to be sent again.
pub(super) struct Repeated {
    number: i32,
    body: Zeroizing<Vec<u8>>,
    /// The body of the confirmation that ends the copies.
    awaited: Option<Vec<u8>>,
    copies_left: u64,
    due: Time,
}

impl Repeated {
    fn new(number: i32, body: &[u8], awaited: Option<Vec<u8>>, copies_left: u64) -> Self {
        Self { number, body: body.to_vec().into(), awaited, copies_left, due: Time::ZERO }
    }
}

impl Conversation {
    /// Says that a login has been read, and awaits its answer.
    pub fn begin_deciding(&mut self) {
        self.phase = Phase::Deciding;
    }

    pub fn is_deciding(&self) -> bool {
        self.phase == Phase::Deciding
    }

    /// Makes a guest of the client again. Its wait for the answer does not count as silence.
    pub fn deny(&mut self, now: Time, answer: Option<&[u8]>) {
        (self.phase, self.last_heard) = (Phase::Guest, now);
        answer.inspect(|answer| self.send(self.protocol.answer, answer));
    }

    /// Ends the login. A server gives the answer to send, if there is one.
    pub fn admit(&mut self, now: Time, answer: Option<&[u8]>) {
        (self.phase, self.repeated, self.last_heard) = (Phase::Playing, None, now);
        let (number, datagrams) = (self.protocol.answer, self.protocol.datagrams);
        if datagrams && !self.settings.is_server {
            self.inbox.remove_all(number);
        }
        let Some(answer) = answer else { return };
        let awaited = self.protocol.confirmation.as_ref().and_then(|(_, confirm)| confirm(answer));
        if awaited.is_some() {
            self.phase = Phase::Unconfirmed;
        }
        if datagrams || awaited.is_some() {
            self.repeated = Some(Repeated::new(number, answer, awaited, self.answer_copies()));
            self.queue_copy(now);
        } else {
            self.outbox.push(number, answer);
        }
    }

    fn answer_copies(&self) -> u64 {
        if self.protocol.datagrams && self.protocol.confirmation.is_some() { ANSWER_COPIES } else { 1 }
    }

    /// Takes a client's message if that is a login over datagrams.
    pub(super) fn repeats_login(&mut self, number: i32, body: &[u8]) -> bool {
        let repeats = self.protocol.datagrams
            && !self.settings.is_server
            && self.phase == Phase::Guest
            && number == self.protocol.login;
        if repeats {
            let copies = self.settings.connect_timeout.div_ceil(REPEAT_AFTER);
            self.repeated = Some(Repeated::new(number, body, None, copies));
        }
        repeats
    }

    /// Takes a message that is a confirmation or a copy, and so none of the game's business.
    pub(super) fn takes_for_login(&mut self, number: i32, body: &[u8]) -> bool {
        if self.settings.is_server {
            return self.takes_confirmation(number, body) || self.takes_copy_of_login(number);
        }
        let (is_answer, is_playing) = (number == self.protocol.answer, self.phase == Phase::Playing);
        if let Some((confirming, confirm)) = &self.protocol.confirmation
            && is_answer
            && (self.protocol.datagrams || !is_playing)
        {
            confirm(body).inspect(|body| self.outbox.push(*confirming, body));
        }
        is_answer && is_playing && self.protocol.datagrams
    }

    fn takes_confirmation(&mut self, number: i32, body: &[u8]) -> bool {
        let takes = self.protocol.confirmation.as_ref().is_some_and(|(confirming, _)| number == *confirming);
        if let Some(Repeated { awaited: Some(awaited), due, .. }) = &mut self.repeated
            && takes
            && body.starts_with(awaited)
        {
            (*due, self.phase) = (Time::NEVER, Phase::Playing);
            while self.withheld.pop(|number, body| self.outbox.push(number, body)).is_some() {}
        }
        takes
    }

    /// A player that logs in again has lost the answer, or has started again on the same port.
    fn takes_copy_of_login(&mut self, number: i32) -> bool {
        let is_first = self.phase == Phase::Guest && !self.is_readable();
        let (takes, copies) =
            (self.protocol.datagrams && number == self.protocol.login && !is_first, self.answer_copies());
        if let Some(repeated) = self.repeated.as_mut().filter(|repeated| takes && repeated.due == Time::NEVER)
        {
            (repeated.copies_left, repeated.due) = (copies, Time::ZERO);
        }
        takes
    }

    pub(super) fn repeat_at(&self) -> Time {
        self.repeated.as_ref().map_or(Time::NEVER, |repeated| repeated.due)
    }

    pub(super) fn queue_copy(&mut self, now: Time) {
        let Some(repeated) = self.repeated.as_mut().filter(|it| it.due <= now && it.copies_left > 0) else {
            return;
        };
        let patience = if self.protocol.datagrams { REPEAT_AFTER } else { self.settings.connect_timeout };
        repeated.copies_left -= 1;
        let is_last = repeated.copies_left == 0 && self.phase == Phase::Playing;
        repeated.due = if is_last { Time::NEVER } else { now.plus_micros(patience) };
        self.outbox.push(repeated.number, &repeated.body);
    }

    /// Whether the last copy has had its time.
    pub(super) fn goes_unanswered(&self, now: Time) -> bool {
        self.repeated.as_ref().is_some_and(|repeated| repeated.copies_left == 0 && repeated.due <= now)
    }
}
