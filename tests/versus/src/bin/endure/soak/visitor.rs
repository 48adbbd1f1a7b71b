//! One client of the soak, from its first hello to its end.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use netcore::Conditions;
use netcore::prelude::*;

use super::Plan;
use super::calls::*;
use super::server::Report;
use crate::child::ServerProcess;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    Udp,
    BadUdp,
    Tcp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Leaves,
    Kicked,
    Dropped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind(pub Link, pub Exit);

impl Kind {
    /// In ninety visitors, each link meets each exit.
    fn of(serial: u64) -> Self {
        let link = match serial % 9 {
            0 => Link::BadUdp,
            1 => Link::Tcp,
            _ => Link::Udp,
        };
        Self(
            link,
            [Exit::Leaves, Exit::Kicked, Exit::Leaves, Exit::Kicked, Exit::Dropped][serial as usize % 5],
        )
    }
}

pub struct Visitor {
    pub serial: u64,
    pub kind: Kind,
    client: Client,
    game: Game,
    stay: Duration,
    speak_at: Instant,
    has_left: bool,
}

impl Visitor {
    pub fn arrive(serial: u64, plan: &Plan, server: &ServerProcess<Report>) -> Result<Self> {
        let (kind, stay) = (Kind::of(serial), plan.longest_stay.mul_f64(fastrand::f64()));
        let login = Login { serial, kick_after: (kind.1 == Exit::Kicked).then_some(stay) };
        let mut config = Client::builder().login(&login);
        if kind.0 == Link::BadUdp {
            config.conditions =
                Some(Conditions::new().loss(0.25).duplicates(0.25).latency(plan.latency).seed(serial));
        }
        if kind.1 != Exit::Dropped {
            // Only a client that is dropped needs its keeper thread.
            config.limits.max_stall = Duration::ZERO;
        }
        let mut game = Game::default();
        let client = config.connect(&server.door(kind.0 == Link::Tcp).join_string, &mut game)?;
        Ok(Self { serial, kind, client, game, stay, speak_at: Instant::now(), has_left: false })
    }

    /// Returns whether it is still there.
    pub fn turn(&mut self, now: Instant, plan: &Plan) -> Result<bool> {
        let net = self.client.net();
        if let Some(since) = self.game.connected_at.filter(|_| !self.has_left && net.is_connected()) {
            self.has_left = self.kind.1 != Exit::Kicked && since + self.stay <= now;
            if self.has_left || self.speak_at <= now {
                self.speak_at = now + plan.pause.mul_f64(2.0 * fastrand::f64());
                Series::BOTH_WAYS.into_iter().for_each(|series| self.game.send(net, series));
            }
            match self.kind.1 {
                Exit::Dropped if self.has_left => return Ok(false),
                Exit::Leaves if self.has_left => net.disconnect(),
                _ => {}
            }
        }
        self.client.poll(&mut self.game, Duration::ZERO)?;
        Ok(self.client.is_running())
    }

    /// Drops the client.
    pub fn into_account(self) -> Account {
        self.game.account
    }
}

#[derive(Default)]
struct Game {
    connected_at: Option<Instant>,
    account: Account,
    in_view: HashMap<Handle<Avatar>, u32>,
    has_seen_itself: bool,
}

impl Game {
    fn send(&mut self, net: &ClientNet, series: Series) {
        let number = self.account.send(series);
        self.account.expect_sent(match series {
            Series::Bulky => net.rpc(&Bulky(number, &filling(number))),
            Series::Unordered => net.rpc(&Unordered(number)),
            Series::Echo => net.request(&Echo(number)).map(drop),
            _ => net.rpc(&Ordered(number)),
        });
    }
}

#[netcore::rpcs]
impl ClientCallbacks for Game {
    fn on_connected_to_server(&mut self, _: &ClientNet, _: ApprovalData<'_>) {
        self.connected_at = Some(Instant::now());
    }

    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.account.faults.push(format!("cannot connect: {reason:?}"));
    }

    fn on_connection_interrupted(&mut self, _: &ClientNet) {
        self.account.interruptions += 1;
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        self.account.expect(self.in_view.is_empty(), "an object outlived the connection");
        self.account.close(&reason);
    }

    fn on_rpc_error(&mut self, _: &ClientNet, error: &RpcError) {
        self.account.faults.push(error.to_string());
    }

    #[object]
    fn avatar(&mut self, _: &ClientNet, event: ObjectEvent<Avatar>) {
        self.has_seen_itself |= event.role == ObjectRole::Owner;
        let before = if event.change.is_gone() {
            self.in_view.remove(&event.handle)
        } else {
            self.in_view.insert(event.handle, event.state.steps)
        };
        let is_new = event.change == Change::Appeared;
        self.account.expect(before.is_none() == is_new, "an object appeared twice, or never");
        self.account.expect(before <= Some(event.state.steps), "an object's state went back");
    }

    #[rpc]
    fn ordered(&mut self, _: &ClientNet, call: Ordered) {
        self.account.expect(self.has_seen_itself, "a call overtook an object's appearance");
        self.account.receive(Series::Ordered, call.0);
    }

    #[rpc]
    fn bulky(&mut self, _: &ClientNet, call: Bulky<'_>) {
        self.account.receive_bulky(&call);
    }

    #[rpc]
    fn unordered(&mut self, _: &ClientNet, call: Unordered) {
        self.account.receive(Series::Unordered, call.0);
    }

    #[rpc]
    fn news(&mut self, _: &ClientNet, call: News) {
        self.account.receive(Series::News, call.0);
    }

    #[rpc]
    fn gossip(&mut self, _: &ClientNet, call: Gossip) {
        self.account.receive(Series::Gossip, call.0);
    }

    #[rpc]
    fn echo(&mut self, _: &ClientNet, call: Echo) -> u32 {
        self.account.receive(Series::Echo, call.0);
        call.0
    }

    #[reply]
    fn echoed(&mut self, _: &ClientNet, reply: Reply<Echo>) {
        self.account.receive_reply(reply);
    }
}
