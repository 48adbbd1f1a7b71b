//! Every query.

use std::fs::File;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Params, Result, Row, params};

use super::file::{self, FileError};
use super::message::{Body, Message};
use super::tally::Tally;
use crate::name::Name;

const MAX_ACCOUNTS: i32 = 10_000_000;

/// An account.
#[derive(Clone)]
pub struct User {
    pub id: i32,
    pub name: Name,
}

pub struct Database {
    sqlite: Connection,
    tally: Tally,
    next_serial: i64,
    _lock: File,
}

impl Database {
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let (sqlite, _lock) = file::open(path)?;
        let next_serial = sqlite.query_row("SELECT next_serial FROM counter", [], |row| row.get(0))?;
        let mut database = Self { sqlite, tally: Tally::default(), next_serial, _lock };
        let counts = "SELECT recipient, sender, count(*) FROM messages GROUP BY 1, 2";
        for (recipient, sender, count) in database.all(counts, [], |row| row.try_into())? {
            database.tally.add(recipient, sender, count);
        }
        Ok(database)
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.sqlite.prepare_cached(sql)?.execute(params).map(drop)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.sqlite.prepare_cached(sql)?.query_row(params, read).optional()
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.sqlite.prepare_cached(sql)?.query_map(params, read)?.collect()
    }

    pub(super) fn begin(&self) -> Result<()> {
        self.run("BEGIN IMMEDIATE", [])
    }

    pub(super) fn commit(&self) -> Result<()> {
        self.run("UPDATE counter SET next_serial = ?1 WHERE next_serial != ?1", [self.next_serial])?;
        self.run("COMMIT", [])
    }

    /// `None` if the name is taken or there are too many accounts.
    pub fn add_account(&self, name: Name, password_hash: &str) -> Result<Option<User>> {
        let sql = "INSERT INTO accounts (name, password_hash)
                   SELECT ?, ? WHERE (SELECT ifnull(max(id), 0) FROM accounts) < ?
                   ON CONFLICT DO NOTHING RETURNING id";
        let id = self.one(sql, params![name.as_str(), password_hash, MAX_ACCOUNTS], |row| row.get(0))?;
        Ok(id.map(|id| User { id, name }))
    }

    /// The account, and the hash of its password.
    pub fn account(&self, name: Name) -> Result<Option<(User, String)>> {
        let found =
            self.one("SELECT id, password_hash FROM accounts WHERE name = ?", [name.as_str()], |row| {
                row.try_into()
            })?;
        Ok(found.map(|(id, hash)| (User { id, name }, hash)))
    }

    pub(super) fn user_id(&self, name: &Name) -> Result<Option<i32>> {
        self.one("SELECT id FROM accounts WHERE name = ?", [name.as_str()], |row| row.get(0))
    }

    /// Ids count up to the largest `i32`. They then start again, and pass over those still in use.
    pub(super) fn free_message_id(&mut self) -> Result<i32> {
        loop {
            let id = (self.next_serial % i64::from(i32::MAX)) as i32 + 1;
            if self.one("SELECT 1 FROM messages WHERE id = ?", [id], |_| Ok(()))?.is_none() {
                return Ok(id);
            }
            self.next_serial += 1;
        }
    }

    /// `false` if there is no room for it.
    pub(super) fn add_message(&mut self, recipient: i32, message: &Message) -> Result<bool> {
        let Body { sender, from_id, to_id, content } = &message.body;
        let sender = sender.as_ref().map(|sender| sender.id);
        if !self.tally.has_room(recipient, sender) {
            return Ok(false);
        }
        let row = params![message.id, self.next_serial, recipient, sender, from_id, to_id, content];
        self.run("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?)", row)?;
        self.tally.add(recipient, sender, 1);
        self.next_serial += 1;
        Ok(true)
    }

    /// Does nothing unless the message is waiting for `recipient`.
    pub fn remove_message(&mut self, recipient: i32, id: i32) -> Result<()> {
        let sql = "DELETE FROM messages WHERE id = ? AND recipient = ? RETURNING sender";
        if let Some(sender) = self.one(sql, [id, recipient], |row| row.get(0))? {
            self.tally.add(recipient, sender, -1);
        }
        Ok(())
    }

    /// Oldest first.
    pub(super) fn waiting(&self, user: &User) -> Result<Vec<Message>> {
        let sql = "SELECT messages.id, sender, name, from_id, to_id, content
                   FROM messages LEFT JOIN accounts ON accounts.id = sender WHERE recipient = ? ORDER BY serial";
        self.all(sql, [user.id], |row| {
            let (id, sender, name, from_id, to_id, content): (_, Option<i32>, Option<String>, _, _, _) =
                row.try_into()?;
            let sender = sender.zip(name.as_deref().and_then(Name::new)).map(|(id, name)| User { id, name });
            Ok(Message { id, to: Some(user.name.clone()), body: Body { sender, from_id, to_id, content } })
        })
    }

    pub(super) fn members(&self, room: &Name) -> Result<Vec<i32>> {
        self.all("SELECT account FROM members WHERE room = ?", [room.as_str()], |row| row.get(0))
    }

    pub(super) fn set_member(&self, room: &Name, account: i32, is_member: bool) -> Result<()> {
        let sql = match is_member {
            true => "INSERT OR IGNORE INTO members VALUES (?, ?)",
            false => "DELETE FROM members WHERE room = ? AND account = ?",
        };
        self.run(sql, params![room.as_str(), account])
    }
}
