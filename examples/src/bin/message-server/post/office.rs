use std::collections::HashMap;

use netcore::{PlayerId, ServerNet};
use rusqlite::Result;

use super::database::{Database, User};
use super::message::{Body, Message, Undeliverable};
use crate::name::Name;

const CONNECTIONS_PER_USER: usize = 100;

type Sending = Box<dyn FnOnce(&ServerNet) + Send>;

/// What jobs work on. Logins pass through here in turn with messages, so a new message never
/// overtakes those that were waiting.
pub struct Office {
    pub database: Database,
    /// The connections of each account, oldest first.
    online: HashMap<i32, Vec<PlayerId>>,
    pub(super) outbox: Vec<Sending>,
    pub(super) is_open: bool,
}

impl Office {
    pub(super) fn new(database: Database) -> Self {
        Self { database, online: HashMap::new(), outbox: Vec::new(), is_open: true }
    }

    pub fn after_commit(&mut self, send: impl FnOnce(&ServerNet) + Send + 'static) {
        self.outbox.push(Box::new(send));
    }

    fn deliver(&mut self, message: Message, players: Vec<PlayerId>) {
        self.after_commit(move |net| players.into_iter().for_each(|player| message.send(net, player)));
    }

    pub fn connect(&mut self, user: &User, player: PlayerId) -> Result<()> {
        let players = self.online.entry(user.id).or_default();
        players.push(player);
        if players.len() > CONNECTIONS_PER_USER {
            let oldest = players.remove(0);
            self.after_commit(move |net| net.close_connection(oldest, "logged in too many times elsewhere"));
        }
        for message in self.database.waiting(user)? {
            self.deliver(message, vec![player]);
        }
        Ok(())
    }

    pub fn disconnect(&mut self, user: &User, player: PlayerId) {
        let players = self.online.entry(user.id).or_default();
        players.retain(|&other| other != player);
        if players.is_empty() {
            self.online.remove(&user.id);
        }
    }

    /// Stores a direct message, sends it to its recipient's connections, and returns its id.
    pub fn send(&mut self, to: Name, body: Body) -> Result<Result<i32, Undeliverable>> {
        let Some(recipient) = self.database.user_id(&to)? else { return Ok(Err(Undeliverable::NoSuchUser)) };
        let message = Message { id: self.database.free_message_id()?, to: Some(to), body };
        if !message.fits_a_pack() {
            return Ok(Err(Undeliverable::TooLong));
        }
        if !self.database.add_message(recipient, &message)? {
            return Ok(Err(Undeliverable::StoreFull));
        }
        let id = message.id;
        if let Some(players) = self.online.get(&recipient) {
            self.deliver(message, players.clone());
        }
        Ok(Ok(id))
    }

    /// Sends to the room's members who are online, and returns to how many connections.
    pub fn send_to_room(&mut self, room: &Name, body: Body) -> Result<Result<usize, Undeliverable>> {
        let message = Message { id: 0, to: None, body };
        if !message.fits_a_pack() {
            return Ok(Err(Undeliverable::TooLong));
        }
        let members = self.database.members(room)?;
        let players: Vec<_> =
            members.iter().filter_map(|id| self.online.get(id)).flatten().copied().collect();
        let count = players.len();
        self.deliver(message, players);
        Ok(Ok(count))
    }

    pub fn set_member(
        &mut self,
        room: &Name,
        user: &Name,
        is_member: bool,
    ) -> Result<Result<(), Undeliverable>> {
        match self.database.user_id(user)? {
            Some(id) => self.database.set_member(room, id, is_member).map(Ok),
            None => Ok(Err(Undeliverable::NoSuchUser)),
        }
    }
}
