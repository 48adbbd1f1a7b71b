//! An attempt on a foreign server, which has no handshake: a login goes out and an answer comes back.

use zeroize::Zeroizing;

use super::{Attempt, Milestone, Stage};
use crate::base::entropy::Entropy;
use crate::lifecycle::{ConnectFailure, Customs, Remark};
use crate::link::{Conversation, Dialer, Route};
use crate::{DropReason, Time};

impl Attempt {
    pub fn conversation(&mut self) -> Option<&mut Conversation> {
        self.link_mut()?.foreign_mut()
    }

    /// `login` is tagged, or empty if the game logs in later.
    pub(super) fn call(&mut self, now: Time, routes: Vec<Route>, login: &[u8], entropy: Entropy) {
        let Some(customs) = self.dialect.clone() else { return };
        self.dialer = Some(Dialer::foreign(now, routes, customs.protocol.clone(), &self.limits, entropy));
        self.stage = Stage::Calling { deadline: Time::NEVER };
        if let Some(body) = login.strip_prefix(&customs.login_tag) {
            self.say(now, customs.protocol.login, body.to_vec().into());
        }
        std::mem::take(&mut self.unsaid).into_iter().for_each(|(number, body)| self.say(now, number, body));
    }

    /// Sends a message without waiting to be accepted.
    pub fn say(&mut self, now: Time, number: i32, body: Zeroizing<Vec<u8>>) {
        let is_login = self.dialect.as_ref().is_some_and(|customs| customs.protocol.login == number);
        if let (Stage::Calling { deadline }, true) = (&mut self.stage, is_login) {
            // The server's own timeout comes first; this one is for a server that never says.
            *deadline = now + self.limits.approval_timeout + self.limits.connect_timeout;
        }
        match self.conversation() {
            Some(conversation) => conversation.send(number, &body),
            None => self.unsaid.push((number, body)),
        }
    }

    pub(super) fn poll_call(&mut self, now: Time, deadline: Time, customs: &Customs) -> Option<Milestone> {
        let conversation = self.conversation()?;
        while let Some((number, body)) = conversation.read(|number, body| (number, body.to_vec())) {
            if number != customs.protocol.answer {
                let format = customs.protocol.format;
                return Some(Milestone::Remark(Remark { format, number, body: body.into() }));
            }
            match (customs.verdict)(&body) {
                None => conversation.drops.count(DropReason::BadArguments),
                Some(Err(failure)) => {
                    self.fail(now, failure);
                    return None;
                }
                Some(Ok(())) => {
                    conversation.admit(now, None);
                    self.stage = Stage::Connected;
                    let approval_data = [&customs.answer_tag[..], &body].concat();
                    return Some(Milestone::Connected { approval_data, security: None });
                }
            }
        }
        if let Some(error) = conversation.unreachable {
            self.fail(now, ConnectFailure::Unreachable(error.to_string()));
        } else if deadline <= now {
            self.fail(now, ConnectFailure::ApprovalTimeout);
        }
        None
    }
}
