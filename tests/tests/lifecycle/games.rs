//! A server and a client that write down each callback, and do what a test tells them to.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use netcore::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Rpc, Serialize, Deserialize)]
pub struct Note(pub u32);

/// A server's trace once its first player is in.
pub const SERVED: [&str; 5] = ["pre_start", "initialized", "approval 1", "connected 1", "secured 1"];
/// A client's trace once it is in.
pub const JOINED: [&str; 4] = ["pre_start", "connected", "secured", "buffered 0"];

/// A list that a test shares with its games.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Log<T> {
    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    pub fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    pub fn all(&self) -> Vec<T>
    where
        T: Clone,
    {
        self.0.lock().unwrap().clone()
    }
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

pub type Trace = Log<String>;

impl Trace {
    pub fn starting(&self, prefix: &str) -> Vec<String> {
        self.all().into_iter().filter(|line| line.starts_with(prefix)).collect()
    }

    pub fn has(&self, prefix: &str) -> bool {
        !self.starting(prefix).is_empty()
    }

    pub fn last(&self) -> String {
        self.all().pop().unwrap()
    }

    #[track_caller]
    pub fn assert_is(&self, start: &[&str], rest: &[&str]) {
        assert_eq!(self.all(), [start, rest].concat());
    }
}

type Hook = Box<dyn FnMut(&ServerNet, Option<PlayerId>) + Send>;
type Judge = Box<dyn FnMut(&mut Approval) -> Result<(), Denial> + Send>;

#[derive(Default)]
pub struct Game {
    pub trace: Trace,
    pub roles: Log<Role>,
    hooks: Vec<(&'static str, Hook)>,
    judge: Option<Judge>,
    minds_silence: bool,
}

impl Game {
    /// Runs `hook` in each callback whose line has `event` as its first word.
    pub fn on(
        mut self,
        event: &'static str,
        hook: impl FnMut(&ServerNet, Option<PlayerId>) + Send + 'static,
    ) -> Self {
        self.hooks.push((event, Box::new(hook)));
        self
    }

    /// Also writes down interruptions.
    pub fn minding_silence(self) -> Self {
        Self { minds_silence: true, ..self }
    }

    pub fn judging(judge: impl FnMut(&mut Approval) -> Result<(), Denial> + Send + 'static) -> Self {
        Self { judge: Some(Box::new(judge)), ..Self::default() }
    }

    /// A game that puts every approval off, and the tickets for them.
    pub fn waiting() -> (Self, Log<Ticket>) {
        let tickets = Log::default();
        let kept = tickets.clone();
        let judge = move |approval: &mut Approval| {
            kept.push(approval.wait());
            Ok(())
        };
        (Self::judging(judge), tickets)
    }

    fn record(&mut self, net: &ServerNet, event: &str, player: Option<PlayerId>, detail: &str) {
        let number = player.map(|player| format!(" {}", player.get())).unwrap_or_default();
        self.trace.push(format!("{event}{number}{detail}"));
        self.react(net, event, player);
    }

    fn react(&mut self, net: &ServerNet, event: &str, player: Option<PlayerId>) {
        self.hooks.iter_mut().filter(|(on, _)| *on == event).for_each(|(_, hook)| hook(net, player));
    }
}

#[netcore::rpcs]
impl ServerCallbacks for Game {
    fn on_pre_start_network(&mut self, role: Role, _: &mut ServerConfig) {
        self.roles.push(role);
        self.trace.push("pre_start".into());
    }

    fn on_server_initialized(&mut self, net: &ServerNet) {
        self.record(net, "initialized", None, "");
    }

    fn on_player_approval(&mut self, net: &ServerNet, approval: &mut Approval) -> Result<(), Denial> {
        self.record(net, "approval", Some(approval.player()), "");
        self.judge.as_mut().map_or(Ok(()), |judge| judge(approval))
    }

    fn on_player_connected(&mut self, net: &ServerNet, player: PlayerId) {
        self.record(net, "connected", Some(player), "");
    }

    fn on_security_initialized(&mut self, net: &ServerNet, player: PlayerId) {
        self.record(net, "secured", Some(player), "");
    }

    fn on_player_disconnected(&mut self, net: &ServerNet, player: PlayerId, reason: DisconnectReason) {
        self.record(net, "disconnected", Some(player), &format!(": {reason}"));
    }

    fn on_player_interrupted(&mut self, net: &ServerNet, player: PlayerId) {
        if self.minds_silence {
            self.record(net, "interrupted", Some(player), "");
        }
    }

    fn on_player_resumed(&mut self, net: &ServerNet, player: PlayerId) {
        if self.minds_silence {
            self.record(net, "resumed", Some(player), "");
        }
    }

    fn on_server_uninitialized(&mut self, net: &ServerNet) {
        self.record(net, "uninitialized", None, "");
    }

    fn on_tick(&mut self, net: &ServerNet, _: Duration) {
        self.react(net, "tick", None);
    }

    fn on_timer(&mut self, net: &ServerNet, _: TimerId) {
        self.record(net, "timer", None, "");
    }

    fn on_wake(&mut self, net: &ServerNet) {
        self.record(net, "wake", None, "");
    }

    fn on_rpc_error(&mut self, net: &ServerNet, from: PlayerId, _: &RpcError) {
        self.record(net, "error", Some(from), "");
    }

    #[rpc]
    fn note(&mut self, net: &ServerNet, from: PlayerId, note: Note) {
        self.record(net, "note", Some(from), &format!(": {}", note.0));
    }
}

type ViewHook = Box<dyn FnMut(&ClientNet) + Send>;

#[derive(Default)]
pub struct View {
    pub trace: Trace,
    pub roles: Log<Role>,
    pub security: Log<Security>,
    hooks: Vec<(&'static str, ViewHook)>,
    minds_silence: bool,
}

impl View {
    /// Runs `hook` in each callback whose line starts with `event`.
    pub fn on(mut self, event: &'static str, hook: impl FnMut(&ClientNet) + Send + 'static) -> Self {
        self.hooks.push((event, Box::new(hook)));
        self
    }

    /// Also writes down interruptions.
    pub fn minding_silence(self) -> Self {
        Self { minds_silence: true, ..self }
    }

    fn record(&mut self, net: &ClientNet, line: String) {
        self.trace.push(line.clone());
        self.hooks.iter_mut().filter(|(on, _)| line.starts_with(on)).for_each(|(_, hook)| hook(net));
    }
}

#[netcore::rpcs]
impl ClientCallbacks for View {
    fn on_pre_start_network(&mut self, role: Role, _: &mut ClientConfig) {
        self.roles.push(role);
        self.trace.push("pre_start".into());
    }

    fn on_connected_to_server(&mut self, net: &ClientNet, approval: ApprovalData) {
        let data = approval.read::<&str>().map(|text| format!(": {text}")).unwrap_or_default();
        assert_eq!(data.is_empty(), approval.is_empty());
        self.record(net, format!("connected{data}"));
    }

    fn on_failed_to_connect(&mut self, net: &ClientNet, reason: ConnectFailure) {
        self.record(net, format!("failed: {reason}"));
    }

    fn on_security_initialized(&mut self, net: &ClientNet, security: Security) {
        self.security.push(security);
        self.record(net, "secured".into());
    }

    fn on_pre_buffered_rpcs(&mut self, net: &ClientNet, _: Option<GroupId>, rpcs: &mut Vec<BufferedRpc>) {
        self.record(net, format!("buffered {}", rpcs.len()));
    }

    fn on_connection_interrupted(&mut self, net: &ClientNet) {
        if self.minds_silence {
            self.record(net, "interrupted".into());
        }
    }

    fn on_connection_resumed(&mut self, net: &ClientNet) {
        if self.minds_silence {
            self.record(net, "resumed".into());
        }
    }

    fn on_disconnected_from_server(&mut self, net: &ClientNet, reason: DisconnectReason) {
        self.record(net, format!("disconnected: {reason}"));
    }

    fn on_rpc_error(&mut self, net: &ClientNet, _: &RpcError) {
        self.record(net, "error".into());
    }

    #[rpc]
    fn note(&mut self, net: &ClientNet, note: Note) {
        self.record(net, format!("note: {}", note.0));
    }
}

/// The lines that notes 0 to `count` leave, each starting with `prefix`.
pub fn notes(prefix: &str, count: u32) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}: {number}")).collect()
}
