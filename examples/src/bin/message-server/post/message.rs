//! A message, and the form that it takes for each kind of client.

use netcore::{PlayerId, Rpc, ServerNet};
use netcore_examples::native::Refused;
use netcore_examples::{commands, packs};

use super::User;
use crate::name::Name;

/// What a sender gives.
#[derive(Default)]
pub struct Body {
    /// `None` for the back end.
    pub sender: Option<User>,
    pub from_id: i32,
    pub to_id: i32,
    pub content: Option<String>,
}

/// One to a room has the id 0 and no recipient.
pub struct Message {
    pub id: i32,
    pub to: Option<Name>,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Undeliverable {
    #[error("no user has that name")]
    NoSuchUser,
    #[error("the message does not fit a pack: shorten it")]
    TooLong,
    #[error("too many messages are waiting: try again when the recipient has read some")]
    StoreFull,
}

impl Message {
    fn as_text(&self) -> packs::Text<'_> {
        let Body { sender, from_id, to_id, content } = &self.body;
        packs::Text {
            pack_type: Default::default(),
            message_id: self.id,
            from_id: *from_id,
            to_id: *to_id,
            from_user: sender.as_ref().map(|sender| sender.name.as_str()),
            to_user: self.to.as_ref().map(Name::as_str),
            content: content.as_deref(),
        }
    }

    fn as_push(&self) -> packs::Push<'_> {
        let packs::Text { message_id, to_user, content, .. } = self.as_text();
        packs::Push { message_id, to_user, content, ..Default::default() }
    }

    /// Every message must, since its recipient may log in with any client.
    pub fn fits_a_pack(&self) -> bool {
        let mut body = Vec::with_capacity(packs::MAX_BODY);
        let encoded = match self.body.sender {
            Some(_) => self.as_text().encode(&mut body),
            None => self.as_push().encode(&mut body),
        };
        encoded.is_ok() && body.len() <= packs::MAX_BODY
    }

    pub fn send(&self, net: &ServerNet, player: PlayerId) {
        let text = self.as_text();
        let (message_id, owned) = (self.id, |text: Option<&str>| text.unwrap_or_default().to_owned());
        report(match (takes_packs(net, player), text.from_user) {
            (true, Some(_)) => net.rpc(player, &text),
            (true, None) => net.rpc(player, &self.as_push()),
            (false, from_user) => {
                let (to_user, content) = (owned(text.to_user), owned(text.content));
                match from_user.map(Into::into) {
                    Some(from_user) => {
                        net.rpc(player, &commands::Text { message_id, from_user, to_user, content })
                    }
                    None => net.rpc(player, &commands::Push { message_id, to_user, content }),
                }
            }
        });
    }
}

/// Tells the sender of a text how it went. The dialects have no way to say no.
pub fn send_receipt(net: &ServerNet, player: PlayerId, message_id: i32, stored: Result<(), Undeliverable>) {
    report(match stored {
        Ok(()) if takes_packs(net, player) => {
            net.rpc(player, &packs::TextAck { message_id, ..Default::default() })
        }
        Ok(()) => net.rpc(player, &commands::Ack { message_id }),
        Err(reason) if net.can_send::<Refused>(player) => {
            net.rpc(player, &Refused { message_id, reason: &reason.to_string() })
        }
        Err(reason) => return log::info!("{player}: text {message_id} gets no ack: {reason}"),
    });
}

/// Native clients take them too.
fn takes_packs(net: &ServerNet, player: PlayerId) -> bool {
    net.can_send::<packs::Text>(player)
}

fn report(sent: netcore::Result<()>) {
    sent.unwrap_or_else(|error| log::error!("cannot send: {error}"));
}
