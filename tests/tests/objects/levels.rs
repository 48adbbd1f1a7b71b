//! Nothing crosses a change of level.

use std::collections::BTreeMap;
use std::time::Duration;

use netcore::prelude::*;
use netcore::sim::{Node, Simulator};
use netcore::{Conditions, DropReason, Error, RequestError};
use netcore_tests::{awful_network, join, ms, secs};
use serde::{Deserialize, Serialize};

#[derive(Rpc, Serialize, Deserialize)]
struct Load(u32);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(any_level)]
struct Chat(u32);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = u32)]
struct Ask;

#[derive(Object)]
struct Prop {
    level: u32,
    tick: u32,
}

/// What one side has been sent, each in the level that it names.
#[derive(Default)]
struct Side {
    level: u32,
    counts: BTreeMap<&'static str, u32>,
    chat: Vec<u32>,
    order: Vec<String>,
    holds: bool,
}

impl Side {
    fn got(&mut self, kind: &'static str, level: u32) {
        assert_eq!(level, self.level, "a {kind} has crossed a change of level");
        *self.counts.entry(kind).or_default() += 1;
    }
}

/// A type for each way to travel, with handlers on both sides and a way to send them all.
macro_rules! kinds {
    ($($name:ident $handler:ident ($($options:tt)*))*) => {
        $(#[derive(Rpc, Serialize, Deserialize)] #[rpc($($options)*)] struct $name(u32, Vec<u8>);)*

        #[netcore::rpcs(kinds)]
        impl Game {
            $(#[rpc] fn $handler(&mut self, _: &ServerNet, call: $name) { self.0.got(stringify!($name), call.0) })*
        }

        #[netcore::rpcs(kinds)]
        impl View {
            $(#[rpc] fn $handler(&mut self, _: &ClientNet, call: $name) { self.0.got(stringify!($name), call.0) })*
        }

        fn broadcast(net: &ServerNet, level: u32, size: usize) {
            $(net.rpc(Target::All, &$name(level, vec![0; size])).unwrap();)*
        }

        fn send(net: &ClientNet, level: u32, size: usize) {
            $(net.rpc(&$name(level, vec![0; size])).unwrap();)*
        }
    };
}

kinds! {
    Plain plain (channel = 0)
    Aside aside (channel = 3)
    Loose loose (unordered)
    LooseAside loose_aside (unordered, channel = 7)
    Blip blip (unreliable)
    Newest newest (sequenced)
}

#[derive(Default)]
struct Game(Side);

#[netcore::rpcs(kinds)]
impl ServerCallbacks for Game {
    #[rpc]
    fn chat(&mut self, _: &ServerNet, chat: Chat) {
        self.0.chat.push(chat.0);
    }

    #[rpc]
    fn ask(&mut self, _: &ServerNet, _: Ask) -> u32 {
        self.0.level
    }

    #[reply]
    fn answered(&mut self, _: &ServerNet, reply: Reply<Ask>) {
        self.0.order.push(format!("{:?}", reply.result));
    }

    #[object]
    fn prop(&mut self, _: &ServerNet, _: ObjectEvent<Prop>) {}
}

#[derive(Default)]
struct View(Side);

#[netcore::rpcs(kinds)]
impl ClientCallbacks for View {
    fn on_pre_buffered_rpcs(&mut self, _: &ClientNet, _: Option<GroupId>, rpcs: &mut Vec<BufferedRpc>) {
        self.0.order.push(format!("{:?}", rpcs.iter().map(BufferedRpc::name).collect::<Vec<_>>()));
    }

    #[rpc]
    fn load(&mut self, net: &ClientNet, load: Load) {
        self.0.level = load.0;
        self.0.order.push(format!("load {}", load.0));
        net.rpc(&Plain(load.0, Vec::new())).unwrap();
        if self.0.holds {
            net.hold();
        }
    }

    #[rpc]
    fn chat(&mut self, _: &ClientNet, chat: Chat) {
        self.0.chat.push(chat.0);
    }

    #[rpc]
    fn ask(&mut self, _: &ClientNet, _: Ask) -> u32 {
        self.0.level
    }

    #[reply]
    fn answered(&mut self, _: &ClientNet, reply: Reply<Ask>) {
        self.0.order.push(format!("{:?}", reply.result));
    }

    #[object]
    fn prop(&mut self, _: &ClientNet, event: ObjectEvent<Prop>) {
        self.0.got("Prop", event.state.level);
    }
}

struct World {
    sim: Simulator,
    server: Node<ServerNet, Game>,
    net: ServerNet,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut sim = Simulator::new(seed);
        let server = sim.add_server(Server::builder().tick_rate(0), Game::default()).unwrap();
        Self { sim, net: server.net().clone(), server }
    }

    fn join(&mut self, link: Conditions) -> Node<ClientNet, View> {
        let (client, _) = join(&mut self.sim, &self.server, Client::builder(), View::default());
        self.sim.run_for(ms(10));
        self.sim.set_conditions(&client, link);
        client
    }

    fn next_level(&mut self) -> u32 {
        let level = &mut self.sim[&self.server].0.level;
        *level += 1;
        self.net.change_level(&Load(*level)).unwrap();
        *level
    }

    fn after(&mut self, time: Duration, client: &Node<ClientNet, View>) -> &Side {
        self.sim.run_for(time);
        &self.sim[client].0
    }
}

#[test]
fn nothing_crosses_a_change_either_way_on_any_channel_and_nothing_reliable_to_a_client_is_lost() {
    const TICKS: u32 = 300;
    for seed in 0..20 {
        let (mut world, mut random) = (World::new(seed), fastrand::Rng::with_seed(seed));
        let clients = [world.join(awful_network()), world.join(awful_network())];
        world.sim[&clients[1]].0.holds = true;
        let (mut level, mut prop) = (0, None);
        for tick in 0..TICKS {
            while random.u8(..20) == 0 {
                (level, prop) = (world.next_level(), None);
            }
            let state = Prop { level, tick };
            let handle = *prop.get_or_insert_with(|| world.net.instantiate(&state, Spawn::new()).unwrap());
            world.net.set_state(handle, &state).unwrap();
            let size = if random.u8(..10) == 0 { 2000 } else { 3 };
            broadcast(&world.net, level, size);
            clients.iter().for_each(|client| send(client.net(), world.sim[client].0.level, size));
            clients[0].net().rpc(&Chat(tick)).unwrap();
            if random.u8(..5) == 0 {
                clients[1].net().release();
            }
            world.sim.run_for(ms(33));
        }
        world.sim[&clients[1]].0.holds = false;
        clients[1].net().release();
        for client in &clients {
            let view = world.after(secs(20), client);
            assert_eq!(view.level, level, "seed {seed}");
            assert_eq!(["Plain", "Aside", "Loose", "LooseAside"].map(|kind| view.counts[kind]), [TICKS; 4]);
            assert!(
                ["Blip", "Newest", "Prop"].iter().all(|kind| view.counts[kind] > 10),
                "{:?}",
                view.counts
            );
        }
        let game = &world.sim[&world.server].0;
        assert_eq!(game.chat, Vec::from_iter(0..TICKS));
        assert!(game.counts.len() == 6 && world.net.drops().get(DropReason::OtherLevel) > 0);
    }
}

#[test]
fn calls_on_an_object_come_before_the_change_destroys_it() {
    let mut world = World::new(1);
    let client = world.join(awful_network());
    let prop = world.net.instantiate(&Prop { level: 0, tick: 0 }, Spawn::new()).unwrap();
    (0..100).for_each(|_| world.net.rpc_on(prop, Target::All, &Aside(0, vec![0; 1000])).unwrap());
    world.next_level();
    let view = world.after(secs(20), &client);
    assert_eq!((view.level, view.counts["Aside"]), (1, 100));
}

#[test]
fn a_joiner_loads_the_level_first_and_gets_only_what_belongs_to_it() {
    let (mut world, room) = (World::new(1), GroupId(1));
    for level in 0..3 {
        world.net.instantiate(&Prop { level, tick: 0 }, Spawn::new()).unwrap();
        for target in [Target::AllBuffered, Target::GroupBuffer(room)] {
            world.net.rpc(target, &Plain(level, Vec::new())).unwrap();
        }
        world.net.rpc(Target::Buffer, &Chat(level)).unwrap();
        if level < 2 {
            world.next_level();
        }
    }
    let client = world.sim.add_client(Client::builder(), world.net.join_string(), View::default()).unwrap();
    client.net().rpc(&Aside(2, Vec::new())).unwrap();
    world.sim.run_for(secs(1));
    world.net.join_group(world.net.players()[0], room);
    let view = world.after(secs(1), &client);
    assert_eq!(view.order, ["load 2", r#"["Chat", "Chat", "Plain", "Chat"]"#, r#"["Plain"]"#]);
    assert_eq!((&view.chat[..], view.counts["Prop"]), (&[0, 1, 2][..], 1));
    assert_eq!(world.sim[&world.server].0.counts, [("Aside", 1), ("Plain", 1)].into());
}

#[test]
fn requests_that_meet_a_change_each_get_one_outcome() {
    let mut world = World::new(1);
    let client = world.join(Conditions::new().latency(ms(50)));
    client.net().request(&Ask).unwrap();
    world.net.request(world.net.players()[0], &Ask).unwrap();
    world.next_level();
    let failed = format!("{:?}", Err::<u32, _>(RequestError::Failed));
    assert_eq!(world.after(secs(1), &client).order[1..], ["load 1", &failed]);
    assert_eq!(world.sim[&world.server].0.order, ["Ok(0)"]);
    client.net().request(&Ask).unwrap();
    assert_eq!(world.after(secs(1), &client).order[3..], ["Ok(1)"]);
}

#[test]
fn levels_go_on_beyond_the_bits_that_count_them() {
    let mut world = World::new(1);
    let client = world.join(Conditions::new());
    for _ in 0..660 {
        for _ in 0..100 {
            let level = world.next_level();
            world.net.rpc(Target::All, &Aside(level, Vec::new())).unwrap();
        }
        world.sim.run_for(ms(100));
    }
    let view = world.after(secs(1), &client);
    assert_eq!((view.level, view.counts["Aside"]), (66_000, 66_000));
    assert_eq!(world.sim[&world.server].0.counts["Plain"], 660);
}

#[test]
fn a_call_that_cannot_start_a_level_changes_nothing() {
    let mut world = World::new(1);
    let client = world.join(Conditions::new());
    let prop = world.net.instantiate(&Prop { level: 0, tick: 0 }, Spawn::new()).unwrap();
    assert!(matches!(world.net.change_level(&Blip(0, Vec::new())), Err(Error::NotBufferable(_))));
    assert!(matches!(world.net.change_level(&Plain(0, vec![0; 17 << 20])), Err(Error::TooLarge { .. })));
    send(client.net(), 0, 0);
    world.sim.run_for(secs(1));
    assert!(client.net().state(prop).is_some() && world.sim[&world.server].0.counts.len() == 6);
}

/// Sets its prop in every frame, to the level that it is in.
struct Walker(u32);

#[netcore::rpcs]
impl ClientCallbacks for Walker {
    #[rpc]
    fn load(&mut self, _: &ClientNet, load: Load) {
        self.0 = load.0;
    }

    #[object]
    fn prop(&mut self, net: &ClientNet, event: ObjectEvent<Prop>) -> netcore::Result<()> {
        net.set_state(event.handle, &Prop { level: self.0, tick: u32::MAX })
    }
}

/// The level that it is in, and how many states it has taken.
struct Referee(u32, u32);

#[netcore::rpcs]
impl ServerCallbacks for Referee {
    #[object]
    fn prop(&mut self, _: &ServerNet, event: ObjectEvent<Prop>) {
        assert_eq!(event.state.level, self.0, "a state has crossed a change of level");
        self.1 += 1;
    }
}

#[test]
fn what_an_owner_sets_before_a_change_does_not_cross_it() {
    for seed in 0..10 {
        let mut sim = Simulator::new(seed);
        let server = sim.add_server(Server::builder(), Referee(0, 0)).unwrap();
        let (client, player) = join(&mut sim, &server, Client::builder(), Walker(0));
        let spawn = Spawn::new().owner(player).granted().outlives_level();
        let prop = server.net().instantiate(&Prop { level: 0, tick: 0 }, spawn).unwrap();
        sim.run_for(secs(1));
        sim.set_conditions(&client, Conditions::new().latency(ms(50)).loss(0.25));
        for tick in 1..400 {
            // It falls silent for a while after each change, so that only repeats can arrive.
            if sim[&client].0 == tick / 40 && tick % 40 > 30 || sim[&client].0 < tick / 40 {
                client.net().set_state(prop, &Prop { level: sim[&client].0, tick }).unwrap();
            }
            if tick % 40 == 0 {
                sim[&server].0 += 1;
                server.net().change_level(&Load(tick / 40)).unwrap();
            }
            sim.run_for(ms(33));
        }
        assert!(sim[&server].1 > 20);
    }
}

/// Notes each state of its prop that it is told, and sets one when it loads level 2.
#[derive(Default)]
struct Sitter(Vec<u32>);

#[netcore::rpcs]
impl ClientCallbacks for Sitter {
    #[rpc]
    fn load(&mut self, net: &ClientNet, load: Load) -> netcore::Result<()> {
        let mut props = net.objects().into_iter().filter(|_| load.0 == 2);
        props.try_for_each(|prop| net.set_state(prop, &Prop { level: 2, tick: 20 }))
    }

    #[object]
    fn prop(&mut self, _: &ClientNet, event: ObjectEvent<Prop>) {
        self.0.push(event.state.tick);
    }
}

#[test]
fn an_owner_is_told_that_a_state_came_too_late_unless_it_has_set_another() {
    let mut sim = Simulator::new(1);
    let server = sim.add_server(Server::builder(), Referee(0, 0)).unwrap();
    let (client, player) = join(&mut sim, &server, Client::builder(), Sitter::default());
    let spawn = Spawn::new().owner(player).granted().outlives_level();
    let prop = server.net().instantiate(&Prop { level: 0, tick: 7 }, spawn).unwrap();
    sim.run_for(secs(1));
    for (level, told, kept) in [(1, vec![7], 7), (2, vec![], 20)] {
        sim[&client].0.clear();
        client.net().hold();
        sim[&server].0 = level;
        server.net().change_level(&Load(level)).unwrap();
        sim.run_for(secs(1));
        client.net().set_state(prop, &Prop { level: level - 1, tick: 99 }).unwrap();
        client.net().release();
        sim.run_for(secs(1));
        assert_eq!(sim[&client].0, told);
        assert_eq!(
            [client.net().state(prop), server.net().state(prop)].map(|it| it.unwrap().tick),
            [kept; 2]
        );
    }
}
