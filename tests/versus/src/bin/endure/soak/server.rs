//! The soak's server: it talks to each player, moves its avatar, and reports its account when it has gone.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use netcore::prelude::*;
use serde::{Deserialize, Serialize};

use super::Plan;
use super::calls::*;
use crate::child::{self, Usage};

const TICK_RATE: u32 = 10;
const ROOMS: usize = 100;
/// With 1,000 players on a square of this side, each sees about four others.
const SIDE: f32 = 480.0;
const CELL: f32 = 10.0;

#[derive(Serialize, Deserialize)]
pub enum Report {
    Sample(Sample),
    Gone(u64, Box<Account>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sample {
    pub usage: Usage,
    pub players: usize,
    pub objects: usize,
}

struct Player {
    serial: u64,
    kick_at: Option<Time>,
    is_kicked: bool,
    room: usize,
    avatar: Handle<Avatar>,
    steps: u32,
    position: [f32; 2],
    account: Account,
}

impl Player {
    fn send(&mut self, net: &ServerNet, id: PlayerId, series: Series) {
        let number = self.account.send(series);
        self.account.expect_sent(match series {
            Series::Bulky => net.rpc(id, &Bulky(number, &filling(number))),
            Series::Unordered => net.rpc(id, &Unordered(number)),
            Series::Echo => net.request(id, &Echo(number)).map(drop),
            _ => net.rpc(id, &Ordered(number)),
        });
    }

    fn walk(&mut self, net: &ServerNet, id: PlayerId) {
        self.steps += 1;
        self.position = self.position.map(|axis| (axis + (fastrand::f32() - 0.5) * CELL).rem_euclid(SIDE));
        self.account.expect_sent(net.set_state(self.avatar, &Avatar { steps: self.steps }));
        self.account.expect_sent(net.set_position(self.avatar, self.position));
        net.set_viewpoint(id, self.position, CELL);
    }
}

struct World {
    pause: Duration,
    players: HashMap<PlayerId, Player>,
    news: u32,
    gossip: [u32; ROOMS],
}

pub fn serve(plan: &Plan) -> Result<()> {
    let mut world = World { pause: plan.pause, players: HashMap::new(), news: 0, gossip: [0; ROOMS] };
    let config = child::configure(plan.lifetime())?.max_players(2 * plan.clients).tick_rate(TICK_RATE);
    Ok(config.run(&mut world)?)
}

impl World {
    fn account(&mut self, player: PlayerId) -> &mut Account {
        &mut self.players.get_mut(&player).expect("callbacks are about connected players").account
    }
}

#[netcore::rpcs]
impl ServerCallbacks for World {
    fn on_server_initialized(&mut self, net: &ServerNet) {
        net.set_grid(Grid::new(CELL));
        net.set_interval(Duration::from_secs(1));
        child::announce(net);
    }

    fn on_timer(&mut self, net: &ServerNet, _: TimerId) {
        let (players, objects) = (net.player_count(), net.objects::<Avatar>().len());
        child::report(&Report::Sample(Sample { usage: Usage::now(), players, objects }));
    }

    fn on_player_approval(&mut self, _: &ServerNet, approval: &mut Approval<'_>) -> Result<(), Denial> {
        approval.attach(approval.login::<Login>()?);
        Ok(())
    }

    fn on_player_connected(&mut self, net: &ServerNet, id: PlayerId) {
        let login = net.data::<Login>(id).expect("approval attached it");
        let (room, position) = (fastrand::usize(..ROOMS), [(); 2].map(|()| fastrand::f32() * SIDE));
        net.join_group(id, GroupId(room as _));
        let avatar = net.instantiate(&Avatar { steps: 0 }, Spawn::new().owner(id).at(position));
        let mut account = Account::default();
        account.sent[Series::News as usize] = self.news.min(KEPT);
        account.sent[Series::Gossip as usize] = self.gossip[room].min(KEPT);
        let player = Player {
            serial: login.serial,
            kick_at: login.kick_after.map(|stay| net.time() + stay),
            is_kicked: false,
            room,
            avatar: avatar.expect("there is room for an avatar"),
            steps: 0,
            position,
            account,
        };
        self.players.insert(id, player);
    }

    fn on_tick(&mut self, net: &ServerNet, elapsed: Duration) {
        let once_in = |pauses| fastrand::f64() < elapsed.div_duration_f64(self.pause * pauses);
        let has_news = once_in(4);
        if has_news {
            net.rpc(Target::AllBuffered, &News(self.news)).expect("the buffer is bounded");
            self.news += 1;
        }
        let has_gossip = [(); ROOMS].map(|()| once_in(4));
        for (room, number) in self.gossip.iter_mut().enumerate().filter(|&(room, _)| has_gossip[room]) {
            net.rpc(Target::GroupBuffered(GroupId(room as _)), &Gossip(*number)).expect("it is bounded");
            *number += 1;
        }
        for (&id, player) in self.players.iter_mut().filter(|(_, player)| !player.is_kicked) {
            player.account.sent[Series::News as usize] += u32::from(has_news);
            player.account.sent[Series::Gossip as usize] += u32::from(has_gossip[player.room]);
            if once_in(4) {
                player.walk(net, id);
            }
            player.is_kicked = player.kick_at.is_some_and(|time| time <= net.time());
            if player.is_kicked || once_in(1) {
                Series::BOTH_WAYS.into_iter().for_each(|series| player.send(net, id, series));
            }
            if player.is_kicked {
                net.close_connection(id, "time is up");
            }
        }
    }

    fn on_player_interrupted(&mut self, _: &ServerNet, player: PlayerId) {
        self.account(player).interruptions += 1;
    }

    fn on_player_disconnected(&mut self, _: &ServerNet, id: PlayerId, reason: DisconnectReason) {
        let mut player = self.players.remove(&id).expect("a player leaves once");
        player.account.close(&reason);
        child::report(&Report::Gone(player.serial, Box::new(player.account)));
    }

    fn on_rpc_error(&mut self, _: &ServerNet, from: PlayerId, error: &RpcError) {
        self.account(from).faults.push(error.to_string());
    }

    #[rpc]
    fn ordered(&mut self, _: &ServerNet, from: PlayerId, call: Ordered) {
        self.account(from).receive(Series::Ordered, call.0);
    }

    #[rpc]
    fn bulky(&mut self, _: &ServerNet, from: PlayerId, call: Bulky<'_>) {
        self.account(from).receive_bulky(&call);
    }

    #[rpc]
    fn unordered(&mut self, _: &ServerNet, from: PlayerId, call: Unordered) {
        self.account(from).receive(Series::Unordered, call.0);
    }

    #[rpc]
    fn echo(&mut self, _: &ServerNet, from: PlayerId, call: Echo) -> u32 {
        self.account(from).receive(Series::Echo, call.0);
        call.0
    }

    #[reply]
    fn echoed(&mut self, _: &ServerNet, from: PlayerId, reply: Reply<Echo>) {
        self.account(from).receive_reply(reply);
    }
}
