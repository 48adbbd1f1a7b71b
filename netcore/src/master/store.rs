//! Shares a table with other masters through Valkey or Redis, on a thread of its own.
//!
//! The store holds one stream of changes. Every live listing is renewed within a lease, so the last
//! lease of the stream is the whole list: a new master reads that, and an emptied store fills again.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::{Connection, ErrorKind, RedisError, RedisResult};

use super::protocol::LEASE;
use super::record;
use super::table::Table;
use crate::driver::worker::{Shift, Worker};
use crate::transport::Waker;
use crate::{Error, Result, ServerNet, codec, printable};

/// The number is that of the records' format.
const STREAM: &str = "netcore:listings:1";
const SYNC: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(2);
/// Records in one round trip, and under one hold of the table's lock.
const BATCH: usize = 500;
/// Batches read in one round, so that a busy stream cannot keep a master from writing.
const READS: usize = 2000;

/// What `XRANGE` returns: ids, each with its one field and value.
type Entries = Vec<(String, Vec<Vec<u8>>)>;

pub(super) struct Store {
    client: redis::Client,
    worker: Option<Worker>,
}

impl Store {
    /// No message repeats the URL, which may hold a password.
    pub fn open(url: &str) -> Result<Self> {
        let client = redis::Client::open(url.trim()).map_err(|_| {
            let form = "redis://[user:password@]host[:port][/database]";
            Error::Store(format!(
                "write its URL as {form}, with % escapes in the password; TLS is not supported"
            ))
        })?;
        let probe = || redis::cmd("XLEN").arg(STREAM).exec(&mut connect(&client)?);
        match probe() {
            Err(error) if is_refusal(&error) => Err(Error::Store(describe(&client, &error))),
            _ => Ok(Self { client, worker: None }),
        }
    }

    /// Reads the list before the first client is heard, so that nobody is shown half of it.
    pub fn start(&mut self, net: &ServerNet, table: &Arc<Mutex<Table>>) {
        table.lock().unsaved = Some(Default::default());
        let (client, net, table) = (self.client.clone(), net.clone(), table.clone());
        let mut mirror =
            Mirror { client, net, table, connection: None, cursor: String::new(), is_down: false };
        mirror.round();
        let worker = Worker::spawn("store", Waker::new(), move |shift| mirror.run(shift));
        self.worker = worker.inspect_err(|error| log::error!("the store is not used: {error}")).ok();
    }

    pub fn stop(&mut self) {
        self.worker = None;
    }
}

struct Mirror {
    client: redis::Client,
    net: ServerNet,
    table: Arc<Mutex<Table>>,
    connection: Option<Connection>,
    /// Where the next read starts.
    cursor: String,
    is_down: bool,
}

impl Mirror {
    fn run(mut self, shift: &Shift) {
        while shift.rest(if self.is_down { RETRY } else { SYNC }) {
            self.round();
        }
        if !self.is_down {
            self.round();
        }
    }

    fn round(&mut self) {
        let outcome = self.sync();
        match (&outcome, std::mem::replace(&mut self.is_down, outcome.is_err())) {
            (Err(error), false) => {
                log::warn!(
                    "the store is down, so this master lists alone: {}",
                    describe(&self.client, error)
                );
            }
            (Ok(()), true) => log::info!("the store is back"),
            _ => {}
        }
    }

    /// After a failure it reads the stream from its start, as the store may be another.
    fn sync(&mut self) -> RedisResult<()> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => {
                self.cursor = "-".into();
                connect(&self.client)?
            }
        };
        self.write(&mut connection)?;
        for _ in 0..READS {
            if self.read(&mut connection)? < BATCH {
                break;
            }
        }
        self.connection = Some(connection);
        Ok(())
    }

    /// What a failure loses is put right by the next renewal, or by the end of its lease.
    fn write(&self, connection: &mut Connection) -> RedisResult<()> {
        let unsaved = self.table.lock().unsaved.as_mut().map(std::mem::take);
        let unsaved: Vec<_> = unsaved.into_iter().flatten().collect();
        for batch in unsaved.chunks(BATCH) {
            let oldest =
                millis(redis::cmd("TIME").query(connection)?).saturating_sub(LEASE.as_millis() as u64);
            let (mut pipe, now) = (redis::pipe(), self.net.time());
            for (id, (listing, until)) in batch {
                let mut record = Vec::new();
                if codec::encode_value(&(id, listing, (*until - now).as_millis() as u64), &mut record).is_ok()
                {
                    pipe.cmd("XADD").arg((STREAM, "MINID", "~", oldest, "*", "record")).arg(record);
                }
            }
            pipe.cmd("EXPIRE").arg((STREAM, 2 * LEASE.as_secs())).exec(connection)?;
        }
        Ok(())
    }

    /// Applies a batch, this master's own records too: all masters then agree on the stream's order.
    fn read(&mut self, connection: &mut Connection) -> RedisResult<usize> {
        let mut pipe = redis::pipe();
        pipe.cmd("XRANGE").arg((STREAM, &self.cursor, "+", "COUNT", BATCH)).cmd("TIME");
        let (entries, time): (Entries, _) = pipe.query(connection)?;
        let (store_time, now) = (millis(time), self.net.time());
        let changes = entries.iter().filter_map(|(stream_id, fields)| {
            let (id, listing, left) = record::read(stream_id, fields.get(1)?, store_time)?;
            Some((id, listing, now + left))
        });
        let changes: Vec<_> = changes.collect();
        let table = &mut *self.table.lock();
        for (id, listing, until) in changes {
            // What this master has yet to write is newer. What does not fit is left out, as it would be here.
            if table.unsaved.as_ref().is_none_or(|unsaved| !unsaved.contains_key(&id)) {
                _ = table.mirror(id, listing, until);
            }
        }
        if let Some((last, _)) = entries.last() {
            self.cursor = format!("({last}");
        }
        Ok(entries.len())
    }
}

fn connect(client: &redis::Client) -> RedisResult<Connection> {
    let connection = client.get_connection_with_timeout(TIMEOUT)?;
    connection.set_read_timeout(Some(TIMEOUT))?;
    connection.set_write_timeout(Some(TIMEOUT))?;
    Ok(connection)
}

/// Whether trying again would not help.
fn is_refusal(error: &RedisError) -> bool {
    error.kind() == ErrorKind::AuthenticationFailed
        || matches!(error.code(), Some("NOAUTH" | "NOPERM" | "WRONGPASS" | "WRONGTYPE" | "ERR"))
}

fn describe(client: &redis::Client, error: &RedisError) -> String {
    format!("{}: {}", client.get_connection_info().addr(), printable(&error.to_string()))
}

/// The store's own clock, so that the masters' clocks need not agree.
fn millis((seconds, micros): (u64, u64)) -> u64 {
    seconds.saturating_mul(1000).saturating_add(micros / 1000)
}
