//! Registering and logging in, on a few threads that do nothing but hash.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use netcore_examples::names;

use crate::name::Name;
use crate::password::Hasher;
use crate::post::{Post, User};

/// Each holds 19 MiB.
const MAX_THREADS: usize = 4;
const QUEUE_PER_THREAD: usize = 4096;
/// By then the client has been told that its approval timed out.
const MAX_WAIT: Duration = Duration::from_secs(60);
const MAX_PASSWORD: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Register,
    LogIn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("wrong name or password")]
    WrongLogin,
    #[error("{}", Name::RULE)]
    BadName,
    #[error("a user's name has no colon, and no invisible characters that its script does not need")]
    MisleadingName,
    #[error("a password has 1 to 1,024 bytes")]
    BadPassword,
    #[error("the name is taken, or the server has no room for accounts")]
    Taken,
    #[error("the server is busy")]
    Busy,
}

struct Attempt {
    intent: Intent,
    name: Name,
    password: String,
    since: Instant,
    answer: Box<dyn FnOnce(Result<User, Refusal>) + Send>,
}

pub struct Accounts {
    /// A name always goes to the same queue, so a login cannot overtake its registration.
    queues: Vec<SyncSender<Attempt>>,
    spread: RandomState,
}

impl Accounts {
    pub fn start(post: &Post) -> Self {
        let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MAX_THREADS);
        let queues = (0..threads).map(|_| {
            let ((queue, attempts), post) = (sync_channel(QUEUE_PER_THREAD), post.clone());
            thread::spawn(move || work(attempts, &post));
            queue
        });
        Self { queues: queues.collect(), spread: RandomState::new() }
    }

    /// Never waits. `answer` runs once, on this thread or another.
    pub fn submit(
        &self,
        intent: Intent,
        name: &str,
        password: &str,
        answer: impl FnOnce(Result<User, Refusal>) + Send + 'static,
    ) {
        let name = match (Name::new(name), (1..=MAX_PASSWORD).contains(&password.len())) {
            // Only a new name must be plain, so that no account is locked out.
            (Some(name), true) if intent == Intent::Register && !names::is_plain(name.as_str()) => {
                return answer(Err(Refusal::MisleadingName));
            }
            (Some(name), true) => name,
            _ if intent == Intent::LogIn => return answer(Err(Refusal::WrongLogin)),
            (None, _) => return answer(Err(Refusal::BadName)),
            (_, false) => return answer(Err(Refusal::BadPassword)),
        };
        let queue = &self.queues[self.spread.hash_one(&name) as usize % self.queues.len()];
        let attempt = Attempt {
            intent,
            name,
            password: password.into(),
            since: Instant::now(),
            answer: Box::new(answer),
        };
        if let Err(TrySendError::Full(attempt) | TrySendError::Disconnected(attempt)) =
            queue.try_send(attempt)
        {
            (attempt.answer)(Err(Refusal::Busy));
        }
    }
}

fn work(attempts: Receiver<Attempt>, post: &Post) {
    let mut hasher = Hasher::default();
    for Attempt { intent, name, password, since, answer } in attempts {
        answer(match intent {
            _ if since.elapsed() > MAX_WAIT => Err(Refusal::Busy),
            Intent::Register => register(post, &mut hasher, name, &password),
            Intent::LogIn => log_in(post, &mut hasher, name, &password),
        });
    }
}

fn cannot_hash(error: argon2::password_hash::Error) -> Refusal {
    log::error!("cannot hash a password: {error}");
    Refusal::Busy
}

fn register(post: &Post, hasher: &mut Hasher, name: Name, password: &str) -> Result<User, Refusal> {
    let hash = hasher.hash(password).map_err(cannot_hash)?;
    post.ask(move |office| office.database.add_account(name, &hash))
        .ok_or(Refusal::Busy)?
        .ok_or(Refusal::Taken)
}

fn log_in(post: &Post, hasher: &mut Hasher, name: Name, password: &str) -> Result<User, Refusal> {
    let user = match post.ask(move |office| office.database.account(name)).ok_or(Refusal::Busy)? {
        Some((user, hash)) => hasher.verify(password, &hash).map(|matches| matches.then_some(user)),
        // The same work, so that the time does not tell which names exist.
        None => hasher.hash(password).map(|_| None),
    };
    user.map_err(cannot_hash)?.ok_or(Refusal::WrongLogin)
}
