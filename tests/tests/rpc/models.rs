//! Random scripts, run against the server and against a plain model of it.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::fixture::*;

struct Entry {
    group: Option<GroupId>,
    sender: Option<PlayerId>,
    name: &'static str,
    key: Option<u8>,
    number: u32,
}

#[derive(Default)]
struct Model {
    connected: BTreeSet<PlayerId>,
    members: BTreeSet<(GroupId, PlayerId)>,
    buffer: Vec<Entry>,
    expected: BTreeMap<PlayerId, Vec<(u32, Option<PlayerId>)>>,
}

impl Model {
    fn replay(&mut self, player: PlayerId, group: Option<GroupId>) {
        let entries = self.buffer.iter().filter(|entry| entry.group == group);
        self.expected.entry(player).or_default().extend(entries.map(|entry| (entry.number, entry.sender)));
    }

    fn remove(&mut self, which: impl Fn(&Entry) -> bool) -> usize {
        self.buffer.extract_if(.., |entry| which(entry)).count()
    }

    fn send(&mut self, target: Target<'_>, new: Entry) {
        use Target::*;
        for &player in &self.connected {
            let reached = match target {
                Player(one) => player == one,
                Players(list) | PlayersBuffered(list) => list.contains(&player),
                Others | OthersBuffered => Some(player) != new.sender,
                AllExcept(one) | GroupExceptBuffered(_, one) => player != one,
                Buffer | GroupBuffer(_) => false,
                _ => true,
            };
            if reached && new.group.is_none_or(|group| self.members.contains(&(group, player))) {
                self.expected.entry(player).or_default().push((new.number, new.sender));
            }
        }
        if target.is_buffered() {
            let alike = |entry: &Entry| (entry.group, entry.name) == (new.group, new.name);
            self.remove(|entry| alike(entry) && entry.key.is_some() && entry.key == new.key);
            if new.name == "Line" && self.buffer.iter().filter(|entry| alike(entry)).count() == 3 {
                self.buffer.remove(self.buffer.iter().position(alike).unwrap());
            }
            self.buffer.push(new);
        }
    }
}

/// A server that does random things in every callback, and tells its model of each.
struct Script {
    rng: Rng,
    model: Model,
    number: u32,
    steps_left: u32,
}

impl Script {
    fn act(&mut self, net: &ServerNet) {
        for _ in 0..self.rng.u32(..30).min(self.steps_left) {
            self.steps_left -= 1;
            let Some(&player) = self.rng.choice(self.model.expected.keys().collect::<Vec<_>>()) else {
                return;
            };
            let group = [ROOM, HALL][self.rng.usize(..2)];
            let (scope, key, model) = (self.rng.bool().then_some(group), self.rng.u8(..6), &mut self.model);
            match self.rng.u32(..1000) {
                0..60 => {
                    net.join_group(player, group);
                    if model.connected.contains(&player) && model.members.insert((group, player)) {
                        model.replay(player, Some(group));
                    }
                }
                60..100 => {
                    net.leave_group(player, group);
                    model.members.remove(&(group, player));
                }
                100..102 => {
                    net.close_connection(player, "by chance");
                    model.connected.remove(&player);
                }
                102..106 => assert_eq!(net.remove_rpcs(player), model.remove(|e| e.sender == Some(player))),
                106..110 => assert_eq!(
                    net.remove_rpcs_by_type::<Note>(scope),
                    model.remove(|e| (e.group, e.name) == (scope, "Note"))
                ),
                110..140 => assert_eq!(
                    net.remove_rpcs_by_key::<Door>(scope, &key),
                    model.remove(|e| (e.group, e.key) == (scope, Some(key)))
                ),
                140 => assert_eq!(net.remove_all_rpcs(scope), model.remove(|e| e.group == scope)),
                _ => self.send_something(net, player, group, key),
            }
        }
    }

    fn send_something(&mut self, net: &ServerNet, player: PlayerId, group: GroupId, key: u8) {
        use Target::*;
        let listed: Vec<_> = self.model.expected.keys().copied().filter(|_| self.rng.bool()).collect();
        let targets = [
            [All, AllBuffered, AllBuffered, Others, OthersBuffered],
            [
                Group(group),
                GroupBuffered(group),
                GroupExceptBuffered(group, player),
                GroupBuffer(group),
                Buffer,
            ],
            [Player(player), Players(&listed), PlayersBuffered(&listed), AllExcept(player), All],
        ];
        let target = *self.rng.choice(targets.as_flattened()).unwrap();
        let (sender, number) = (self.rng.bool().then_some(player), self.number);
        self.number += 1;
        let (name, key) = match self.rng.u32(..4) {
            0 => (send(net, sender, target, Note(number)), None),
            1 => (send(net, sender, target, Line(number)), None),
            2 => (send(net, sender, target, Door(number, key)), Some(key)),
            _ => (send(net, sender, target, Blob(number, padding(self.rng.usize(..400)))), None),
        };
        self.model.send(target, Entry { group: target.group(), sender, name, key, number });
    }
}

fn send<R: Rpc>(net: &ServerNet, sender: Option<PlayerId>, target: Target<'_>, call: R) -> &'static str {
    sender.map_or_else(|| net.rpc(target, &call), |sender| net.rpc_from(sender, target, &call)).unwrap();
    R::INFO.name
}

impl ServerCallbacks for Script {
    fn on_player_approval(&mut self, net: &ServerNet, _: &mut Approval<'_>) -> Result<(), Denial> {
        self.act(net);
        Ok(())
    }

    fn on_player_connected(&mut self, net: &ServerNet, player: PlayerId) {
        self.model.connected.insert(player);
        self.model.replay(player, None);
        self.act(net);
    }

    fn on_player_disconnected(&mut self, net: &ServerNet, _: PlayerId, _: DisconnectReason) {
        self.act(net);
    }

    fn on_tick(&mut self, net: &ServerNet, _: std::time::Duration) {
        self.act(net);
    }
}

fn check_against_the_model(seed: u64, conditions: Conditions) {
    let script = Script { rng: Rng::with_seed(seed), model: Model::default(), number: 0, steps_left: 2000 };
    // So that a kicked player gets all that it was sent, however bad its link.
    let mut world = World::of(seed, limits(|limits| limits.linger = secs(100)), script);
    let players = [(); 6].map(|()| {
        let player = world.dial(Peer::default());
        world.sim.set_conditions(&player, conditions);
        world.sim.run_for(ms(400));
        player
    });
    let server = world.server.clone();
    let caught_up = |sim: &netcore::sim::Simulator, player: &Player| {
        let expected = player.net().player_id().map(|id| sim[&server].model.expected[&id].len());
        expected.is_some_and(|expected| sim[player].heard.len() >= expected)
    };
    world.sim.run_until(secs(120), |sim| {
        sim[&server].steps_left == 0 && players.iter().all(|player| caught_up(sim, player))
    });
    world.settle();
    assert_eq!(world.game().steps_left, 0);
    for player in &players {
        let heard: Vec<_> = world.sim[player].heard.iter().map(|heard| (heard.number, heard.from)).collect();
        assert_eq!(heard, world.game().model.expected[&id(player)], "seed {seed}");
    }
}

#[test]
fn mixed_sends_keep_their_order_across_joins_leaves_and_kicks() {
    (0..25).for_each(|seed| check_against_the_model(seed, Conditions::new()));
}

#[test]
fn a_slow_lossy_join_has_no_gap_or_repeat_while_the_buffer_changes() {
    (25..50).for_each(|seed| check_against_the_model(seed, awful_network().bandwidth(1_000_000, ms(100))));
}
