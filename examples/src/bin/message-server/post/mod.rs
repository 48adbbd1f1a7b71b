//! The thread that owns the database.
//!
//! It does all the jobs that are waiting in one transaction, and only then says anything about them.
//! So one sync of the disk serves many messages, and nothing is acknowledged that a crash could lose.

mod database;
mod file;
mod message;
mod office;
mod tally;

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use netcore::ServerNet;
use rusqlite::Result;
use tokio::sync::oneshot;

pub use self::database::{Database, User};
pub use self::message::{Body, Undeliverable, send_receipt};
pub use self::office::Office;

const QUEUE: usize = 32_768;
/// A transaction ends after this many jobs, or once this much waits to be sent.
const GROUP: usize = 4096;

type Job = Box<dyn FnOnce(&mut Office) -> Result<()> + Send>;

/// Gives the thread jobs, which it does in order. A job's error stops the server.
#[derive(Clone)]
pub struct Post(SyncSender<Job>);

/// The thread, before it has a net to answer through.
pub struct Clerk {
    office: Office,
    jobs: Receiver<Job>,
}

pub fn open(database: Database) -> (Post, Clerk) {
    let (post, jobs) = sync_channel(QUEUE);
    (Post(post), Clerk { office: Office::new(database), jobs })
}

impl Post {
    /// Waits only if the queue is full. That slows clients to the disk's pace, and drops nothing.
    pub fn tell(&self, job: impl FnOnce(&mut Office) -> Result<()> + Send + 'static) {
        // If the thread has ended, the server is stopping.
        let _ = self.0.send(Box::new(job));
    }

    /// Waits until what `job` did is durable. `None` if the server stops first.
    pub fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Office) -> Result<T> + Send + 'static,
    ) -> Option<T> {
        let (job, answer) = with_answer(job);
        self.0.send(job).ok()?;
        answer.blocking_recv().ok()
    }

    /// As [`Self::ask`], but blocks no thread, and is also `None` if the queue is full.
    pub async fn try_ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Office) -> Result<T> + Send + 'static,
    ) -> Option<T> {
        let (job, answer) = with_answer(job);
        self.0.try_send(job).ok()?;
        answer.await.ok()
    }

    /// Ends the thread, after the jobs before this one.
    pub fn close(&self) {
        self.tell(|office| {
            office.is_open = false;
            Ok(())
        });
    }
}

fn with_answer<T: Send + 'static>(
    job: impl FnOnce(&mut Office) -> Result<T> + Send + 'static,
) -> (Job, oneshot::Receiver<T>) {
    let (reply, answer) = oneshot::channel();
    let job = move |office: &mut Office| {
        let value = job(office)?;
        office.after_commit(move |_| drop(reply.send(value)));
        Ok(())
    };
    (Box::new(job), answer)
}

/// However the thread ends, the server must not go on without it.
struct StopOnDrop(ServerNet);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.disconnect();
    }
}

impl Clerk {
    pub fn start(self, net: ServerNet) -> JoinHandle<Result<()>> {
        thread::spawn(move || self.work(&StopOnDrop(net).0))
    }

    fn work(self, net: &ServerNet) -> Result<()> {
        let Self { mut office, jobs } = self;
        while office.is_open
            && let Ok(first) = jobs.recv()
        {
            office.database.begin()?;
            for job in std::iter::once(first).chain(jobs.try_iter()).take(GROUP) {
                job(&mut office)?;
                if office.outbox.len() >= GROUP {
                    break;
                }
            }
            office.database.commit()?;
            office.outbox.drain(..).for_each(|send| send(net));
        }
        Ok(())
    }
}
