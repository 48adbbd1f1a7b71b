//! What the games did and were told, and what became of each packet. The model sees nothing else.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use netcore::prelude::*;
use netcore::{Limits, RequestError};

/// Calls, states, dials and reasons each get a number that nothing else in the game has.
pub type Id = u32;
/// One life of a server, from its start to its stop or crash.
pub type Run = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Process {
    Server(Run),
    Client(usize),
}

/// One end of a connection, or of an attempt at one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum End {
    Player(Run, PlayerId),
    /// A client, and how many of its attempts came before.
    Attempt(usize, u32),
}

impl End {
    pub fn process(self) -> Process {
        match self {
            Self::Player(run, _) => Process::Server(run),
            Self::Attempt(client, _) => Process::Client(client),
        }
    }
}

/// Up to `Request`, these are the calls of channel 0 that are in order with objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Plain,
    LastTwo,
    Keyed(u8),
    Request,
    Load,
    SecondChannel,
    Download,
    Unordered,
    Unreliable,
    Sequenced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Note {
    pub id: Id,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Audience {
    One(PlayerId),
    All,
    AllExcept(PlayerId),
    Group(GroupId),
    /// Everyone or a group, now and on joining.
    Buffered(Option<GroupId>),
    Seeing(ObjectId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Replica {
    pub owner: Option<PlayerId>,
    pub state: Id,
    /// The state again, in a field that only the owner gets.
    pub secret: Id,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    pub owner: Option<PlayerId>,
    pub group: Option<GroupId>,
    pub cell: Option<u8>,
    pub hidden: bool,
    pub granted: bool,
    pub outlives_owner: bool,
    pub outlives_level: bool,
}

/// What happens at one end.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    // What the game does.
    Wanted,
    Closed(DisconnectReason),
    Deferred,
    Approved,
    Denied(Id),
    Sent(Note),
    Answered(Id),
    Ignored(Id),
    Holding(bool),
    Wrote(ObjectId, Id),
    // What it is told.
    Dialled { dial: Id, site: usize },
    Applied { dial: Id },
    Connected(PlayerId),
    Secured,
    Replay(Option<GroupId>, Vec<Id>),
    Received(Note),
    Outcome(Result<Id, RequestError>, Id),
    Object(ObjectId, Change, Replica),
    Interrupted,
    Resumed,
    Redirecting,
    Failed(ConnectFailure),
    Disconnected(DisconnectReason),
}

/// What a server's game does to what its players share.
#[derive(Clone, Debug, PartialEq)]
pub enum Deed {
    Send(Audience, Note),
    ClearBuffer(Option<GroupId>),
    Join(PlayerId, GroupId),
    Leave(PlayerId, GroupId),
    Look {
        player: PlayerId,
        cell: u8,
        reach: u8,
    },
    Spawn(ObjectId, Id, Placement),
    Destroy(ObjectId),
    SetState(ObjectId, Id),
    SetOwner(ObjectId, Option<PlayerId>),
    SetGroup(ObjectId, Option<GroupId>),
    SetCell(ObjectId, u8),
    SetVisible(ObjectId, PlayerId, Option<bool>),
    ChangeLevel(Id),
    /// `on_player_disconnected` has returned.
    Forget(PlayerId),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    At(End, Step),
    Did(Run, Deed),
    Initialized {
        run: Run,
        site: usize,
        places: usize,
        is_host: bool,
        has_new_key: bool,
    },
    Uninitialized(Run),
    /// A client's link delays a packet by at most `delay`. A host's own player has no link.
    Linked {
        client: usize,
        delay: Option<Duration>,
    },
    Moved(usize),
    Stalled(Process, Duration),
    /// It was told to stop, or was dropped.
    Stopped(Process),
    /// Its game is never called again.
    Ended(Process),
    /// It sends nothing more.
    Killed(Process),
    RpcError(Process, String),
    /// The network has been good and the games idle for long enough. This is what each net then says.
    Settled {
        players: Vec<End>,
        objects: BTreeMap<Process, BTreeMap<ObjectId, Replica>>,
    },
}

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub at: Duration,
    pub event: Event,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Passed,
    Lost,
    /// It went to an address that the client has left.
    Misdirected,
}

#[derive(Debug, PartialEq)]
pub struct Packet {
    pub at: Duration,
    pub dial: Id,
    pub run: Run,
    pub to_server: bool,
    pub fate: Fate,
    pub bytes: Vec<u8>,
}

/// A whole game.
pub struct Record {
    pub limits: Limits,
    pub entries: Vec<Entry>,
    pub packets: Vec<Packet>,
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.entries == other.entries && self.packets == other.packets
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.entries.iter().map(|entry| (entry.at, format!("{:?}", entry.event)));
        let packets = self.packets.iter().map(|Packet { at, dial, run, to_server, fate, bytes }| {
            let arrow = if *to_server { "->" } else { "<-" };
            (*at, format!("    dial {dial} {arrow} run {run}: {} B {fate:?}", bytes.len()))
        });
        let mut lines: Vec<_> = entries.chain(packets).collect();
        lines.sort_by_key(|&(at, _)| at);
        writeln!(f, "idle timeout {:?}", self.limits.idle_timeout)?;
        lines.iter().try_for_each(|(at, line)| writeln!(f, "{:10.5} {line}", at.as_secs_f64()))
    }
}

/// Where all the games of one seed write, in the order that things happen.
#[derive(Clone, Default)]
pub struct Journal(Rc<RefCell<Pages>>);

#[derive(Default)]
struct Pages {
    undated: Vec<Event>,
    last_id: Id,
}

impl Journal {
    pub fn write(&self, event: Event) {
        self.0.borrow_mut().undated.push(event);
    }

    pub fn new_id(&self) -> Id {
        let pages = &mut *self.0.borrow_mut();
        pages.last_id += 1;
        pages.last_id
    }

    /// Moves what is new to `entries`. A callback cannot read the simulator's clock, so it is dated here.
    pub fn date(&self, at: Duration, entries: &mut Vec<Entry>) {
        entries.extend(self.0.borrow_mut().undated.drain(..).map(|event| Entry { at, event }));
    }
}
