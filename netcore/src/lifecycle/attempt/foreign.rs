//! An attempt on a foreign server, which has no handshake: a login goes out and an answer comes back.

use std::io::ErrorKind;
use std::sync::Arc;

use zeroize::Zeroizing;

use super::{Attempt, Milestone, Stage};
use crate::base::entropy::Entropy;
use crate::lifecycle::{ConnectFailure, Customs, Remark};
use crate::link::{Conversation, Dialer, Route};
use crate::{DropReason, Time};

pub(super) struct Calling {
    /// The server's other addresses, the next to try last.
    spare_routes: Vec<Route>,
    entropy: Entropy,
    pub deadline: Time,
}

impl Attempt {
    pub fn conversation(&mut self) -> Option<&mut Conversation> {
        self.link_mut()?.foreign_mut()
    }

    /// `login` is tagged, or empty if the game logs in later.
    pub(super) fn call(&mut self, now: Time, mut spare_routes: Vec<Route>, login: &[u8], entropy: Entropy) {
        let Some(customs) = &self.dialect else { return };
        if let Some(body) = login.strip_prefix(&customs.login_tag) {
            self.said.insert(0, (customs.protocol.login, body.to_vec().into()));
        }
        spare_routes.reverse();
        self.stage = Stage::Calling(Calling { spare_routes, entropy, deadline: Time::NEVER }.into());
        self.try_next_route(now);
    }

    fn try_next_route(&mut self, now: Time) -> Option<()> {
        let (Stage::Calling(calling), Some(customs)) = (&mut self.stage, &self.dialect) else { return None };
        let (route, protocol) = (calling.spare_routes.pop()?, customs.protocol.clone());
        self.dialer = Some(Dialer::foreign(now, route, protocol, &self.limits, calling.entropy.fork()));
        std::mem::take(&mut self.said).into_iter().for_each(|(number, body)| self.say(now, number, body));
        Some(())
    }

    /// Sends a message without waiting to be accepted.
    pub fn say(&mut self, now: Time, number: i32, body: Zeroizing<Vec<u8>>) {
        let is_login = self.dialect.as_ref().is_some_and(|customs| customs.protocol.login == number);
        if let (Stage::Calling(calling), true) = (&mut self.stage, is_login) {
            calling.deadline = now + self.limits.approval_timeout;
        }
        let conversation = self.conversation();
        // Until the server has been heard, it may have to be said again at another address.
        if !conversation.is_some_and(|conversation| {
            conversation.send(number, &body);
            conversation.has_heard()
        }) {
            self.said.push((number, body));
        }
    }

    pub(super) fn poll_call(&mut self, now: Time, customs: &Arc<Customs>) -> Option<Milestone> {
        let conversation = self.conversation()?;
        while let Some((number, body)) = conversation.read(|number, body| (number, body.to_vec())) {
            if number != customs.protocol.answer {
                return Some(Milestone::Remark(Remark {
                    format: customs.protocol.format,
                    number,
                    body: body.into(),
                }));
            }
            match (customs.verdict)(&body) {
                None => conversation.drops.count(DropReason::BadArguments),
                Some(Err(failure)) => {
                    self.fail(now, failure);
                    return None;
                }
                Some(Ok(())) => {
                    conversation.admit(None);
                    (self.stage, self.said) = (Stage::Connected, Vec::new());
                    let approval_data = [&customs.answer_tag[..], &body].concat();
                    return Some(Milestone::Connected { approval_data, security: None });
                }
            }
        }
        let is_bad_frame =
            |error: &ErrorKind| matches!(error, ErrorKind::InvalidData | ErrorKind::UnexpectedEof);
        if let Some(error) =
            conversation.error.filter(|error| !conversation.has_heard() && !is_bad_frame(error))
        {
            if self.try_next_route(now).is_none() {
                self.fail(now, ConnectFailure::Unreachable(error.to_string()));
            }
        } else if matches!(&self.stage, Stage::Calling(calling) if calling.deadline <= now) {
            self.fail(now, ConnectFailure::ApprovalTimeout);
        }
        None
    }
}
