//! A server or a client of each dialect, given any frames at any time. The first byte chooses which.

#![no_main]

mod games;

use std::time::Duration;

use netcore::dialect::Dialect;
use netcore::prelude::*;
use netcore::transport::{CommandFrames, FixedPacks, Framing, TypeByte};
use netcore::{Limits, Rate, ServerKey};
use netcore_fuzz::Script;
use netcore_fuzz::ledger::Stage;
use netcore_fuzz::world::{MOMENT, World, stranger};

use self::games::{Lobby, Window, in_each_codec, packed, packs};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut script = Script(bytes);
    let choice = script.byte();
    let (setup, is_server) = (Setup::new(choice >> 1), choice & 1 == 0);
    if is_server { server(&setup, script) } else { client(&setup, script) }
});

struct Setup {
    dialect: Dialect,
    framing: &'static dyn Framing,
    client: ClientConfig,
    limits: Limits,
}

impl Setup {
    fn new(choice: u8) -> Self {
        let [greets, confirms, is_tight] = [1, 2, 4].map(|bit| choice & bit != 0);
        let (mut limits, client) = (Limits::default(), Client::builder());
        limits.guest_timeout = Duration::from_secs(20);
        // Over datagrams a silent player is dropped, and only the fuzzer's are to be.
        limits.idle_timeout = Duration::from_secs(25);
        if is_tight {
            (limits.pending_connections, limits.approval_timeout) = (4, Duration::from_secs(3));
            (limits.inbound_calls, limits.handshakes_per_address) =
                (Rate::per_second(20), Rate::per_second(2));
        }
        macro_rules! setup {
            ($messages:ident, $make:ident, $framing:ident) => {{
                let mut dialect = Dialect::$make::<$messages::Knock>();
                if greets {
                    dialect = dialect.greeting(&$messages::Say("hello".into()));
                }
                if confirms {
                    dialect = dialect.confirmed_by(|door: &$messages::Door| $messages::Thanks(door.0));
                }
                let client = client.dialect(dialect.clone()).login_message(&$messages::Knock(0));
                Self { dialect, framing: &$framing, client: client.limits(limits.clone()), limits }
            }};
        }
        match (choice >> 3) % 3 {
            0 => setup!(packed, command_stream, CommandFrames),
            1 => setup!(packs, fixed_packs, FixedPacks),
            _ => setup!(packed, datagrams, TypeByte),
        }
    }

    fn world(&self) -> World<Lobby> {
        let config = Server::builder().key(ServerKey::from_secret([1; 32])).tick_rate(0).max_players(4);
        let config = config.limits(self.limits.clone()).listen_dialect(self.dialect.clone(), "0.0.0.0:7200");
        World::new(config, Lobby::default())
    }

    /// Mostly a frame of a known number. An empty one opens or ends a simulated stream.
    fn frames(&self, script: &mut Script<'_>) -> impl Iterator<Item = Vec<u8>> + use<> {
        let (kind, mut frame) = (script.byte(), Vec::new());
        match kind % 16 {
            0 | 1 => {}
            2 => frame = script.long_bytes(1100),
            3 | 4 => self.framing.write(script.below(7) as i32, &script.long_bytes(1016), &mut frame),
            _ => self.framing.write(script.below(7) as i32, script.take(1), &mut frame),
        }
        std::iter::repeat_n(frame, if kind >= 240 { 100 } else { 1 })
    }
}

fn echo(net: &ClientNet) {
    in_each_codec!(m => { _ = net.rpc(&m::Echo(1)) });
}

fn server(setup: &Setup, mut script: Script<'_>) {
    let mut world = setup.world();
    let (server, net) = (world.server.clone(), world.server.net().clone());
    let address = net.dialect_addrs()[0];
    let honest = world.sim.add_client(setup.client.clone(), address, Window::default()).unwrap();
    world.run(MOMENT);
    let (player, mut echoes) = (net.players()[0], 0);
    let mut pass = |world: &mut World<Lobby>, pause| {
        echo(honest.net());
        world.run(pause);
        // Never cut short, as it keeps the player within the tight rate.
        world.sim.run_for(51 * MOMENT);
        world.take(|_| true);
        echoes += 1;
        assert_eq!(world.sim[&honest].echoes, echoes, "the honest player has lost its echo");
    };
    while !script.is_over() {
        let (action, lobby) = (script.byte(), &mut world.sim[&server]);
        let from = stranger(action >> 6, u16::from(action >> 5 & 1) + 1);
        let other = lobby.roll.present.iter().rev().copied().find(|&other| other != player);
        match action % 16 {
            0 => pass(&mut world, script.pause()),
            1 | 2 => world.run(MOMENT / 10),
            3 => _ = lobby.tickets.pop().map(Ticket::approve),
            4 => _ = lobby.tickets.pop().map(|ticket| ticket.deny(Denial::SERVER_FULL)),
            5 => _ = other.map(|other| net.close_connection(other, "go")),
            6 => _ = lobby.guests.pop().map(|guest| net.close_guest(guest)),
            7 if script.flag() => net.ban(from.ip()),
            7 => net.unban(from.ip()),
            8 => {
                let text = "x".repeat(script.number() as usize % 2000);
                in_each_codec!(m => { _ = net.rpc(Target::All, &m::Say(text.clone())) });
            }
            _ => setup.frames(&mut script).for_each(|frame| world.inject(from, address, frame)),
        }
    }
    pass(&mut world, Duration::ZERO);
    net.disconnect();
    world.sim.run_for(Duration::from_secs(30));
    assert!(world.sim[&server].roll.present.is_empty(), "a player outlives the server");
}

fn client(setup: &Setup, mut script: Script<'_>) {
    let (mut world, servers) = (setup.world(), [stranger(1, 1), stranger(2, 1)]);
    let address =
        if script.flag() { format!("{},{}", servers[0], servers[1]) } else { servers[0].to_string() };
    let client = world.sim.add_client(setup.client.clone(), address, Window::default()).unwrap();
    let (net, mut to) = (client.net(), stranger(0, 0));
    while !script.is_over() {
        let action = script.byte();
        let from = servers[usize::from(action >= 192)];
        match action % 16 {
            0 => world.run(script.pause()),
            1 | 2 => world.run(MOMENT / 10),
            3 => echo(net),
            4 if script.flag() => net.hold(),
            4 => net.release(),
            5 if script.flag() => net.disconnect(),
            5 => net.reconnect(),
            6 => world.sim.stall(&client, script.pause()),
            _ => {
                to = world.take(|to| to == from).last().map_or(to, |datagram| datagram.from);
                setup.frames(&mut script).for_each(|frame| world.inject(from, to, frame));
            }
        }
    }
    world.run(MOMENT);
    net.disconnect();
    world.sim.run_for(Duration::from_secs(60));
    assert_eq!(world.sim[&client].stage, Stage::Idle);
}
