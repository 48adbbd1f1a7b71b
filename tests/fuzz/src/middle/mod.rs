//! The `server` and `client` targets. A real client plays on a real server through a relay that lies
//! to one of them, so that each lie starts from a true message in a true state.

mod lies;
mod relay;

use std::time::Duration;

use netcore::prelude::*;
use netcore::sim::Node;
use netcore::{Conditions, Limits};

use self::relay::Relay;
pub use self::relay::Victim;
use crate::Script;
use crate::game::{self, Echo, Game, Load, Score, Ship, View, moves};
use crate::speaker::Message;
use crate::world::{MOMENT, World};

/// The relay answers at least this often, unless the script silences it.
const PATIENCE: Duration = Duration::from_millis(1500);

pub fn run(victim: Victim, bytes: &[u8]) {
    let mut script = Script(bytes);
    let mut play = Play::new(victim, script.byte());
    while !script.is_over() {
        play.step(&mut script);
    }
    play.finish();
}

struct Play {
    world: World,
    relay: Relay,
    client: Node<ClientNet, View>,
    /// A player beside the relay's, when the server is the victim.
    honest: Option<Node<ClientNet, View>>,
    /// What the victim has been told, to tell it again.
    history: Vec<Message>,
    has_lied: bool,
    is_tight: bool,
}

impl Play {
    fn new(victim: Victim, choice: u8) -> Self {
        let [uses_aes, is_tight, starts_early, hesitates] = [1, 2, 4, 8].map(|bit| choice & bit != 0);
        let limits = if is_tight { game::tight_limits() } else { Limits::default() };
        let mut world = World::new(game::server_config().limits(limits.clone()), Game::default());
        let (server, config) = (world.server.clone(), Client::builder().login(&Score { team: 0, points: 0 }));
        moves::furnish(server.net()).unwrap();
        let honest = (victim == Victim::Server).then(|| {
            world.sim.add_client(config.clone(), server.net().join_string(), View::default()).unwrap()
        });
        world.run(MOMENT);
        world.sim[&server].hesitates = hesitates;
        let client = world.sim.add_client(config.limits(limits), join_string(), View::default()).unwrap();
        let (relay, history) = (Relay::new(victim, uses_aes.into()), Vec::new());
        let mut play = Self { world, relay, client, honest, history, has_lied: false, is_tight };
        play.rounds(if starts_early { 1 } else { 4 });
        if let Some(player) = play.player() {
            server.net().instantiate(&Ship::default(), Spawn::new().owner(player).granted()).unwrap();
            play.rounds(2);
        }
        play
    }

    /// The newest one that has come through the relay.
    fn player(&self) -> Option<PlayerId> {
        let honest = self.honest.as_ref().and_then(|honest| honest.net().player_id());
        self.world.sim[&self.world.server]
            .roll
            .present
            .last()
            .copied()
            .filter(|&player| Some(player) != honest)
    }

    fn listen(&mut self, pause: Duration) {
        self.world.run(pause);
        self.relay.listen(&mut self.world);
    }

    fn speak(&mut self) {
        self.history.extend(self.relay.speak(&mut self.world));
    }

    fn rounds(&mut self, count: usize) {
        for _ in 0..count {
            self.listen(MOMENT);
            self.speak();
        }
    }

    /// The low bits choose an action, and the high bits the fate of the messages that it causes: to pass
    /// (0, 1), to have their first packet delayed (2), to be edited (3 to 5) or to wait (6, 7).
    fn step(&mut self, script: &mut Script<'_>) {
        let choice = script.byte();
        self.act(choice % 32, script);
        let (fate, edits) = (choice >> 5, [0, 0, 0, 1, 1, 2, 0, 0][usize::from(choice >> 5)]);
        if fate < 7 {
            self.listen(MOMENT);
        }
        (0..edits).for_each(|_| lies::edit(script, &mut self.relay));
        self.has_lied |= edits > 0;
        if let Some(liar) = self.relay.liar().filter(|_| fate == 2) {
            liar.to_delay = 1;
        }
        if fate < 6 {
            self.speak();
        }
    }

    fn act(&mut self, action: u8, script: &mut Script<'_>) {
        let (server, client, player) = (self.world.server.clone(), self.client.clone(), self.player());
        let sim = &mut self.world.sim;
        self.has_lied |= action >= 22;
        match (action, player) {
            (0..4, Some(player)) => moves::of_server(script, server.net(), &mut sim[&server], player),
            (4..8, Some(player)) => moves::of_server_on_object(script, server.net(), player),
            (8..12, _) => moves::of_client(script, client.net(), &mut sim[&client]),
            (12..15, _) => moves::of_client_on_object(script, client.net(), &mut sim[&client]),
            (15, _) => self.change_scene(script),
            (16, _) => self.wait(script.pause()),
            (17, _) => self.world.run(script.pause()),
            (..22, _) => self.rounds(1),
            (22..25, _) => lies::with_packets(script, &mut self.relay, &mut self.world),
            (25..28, _) => _ = self.relay.liar().map(|liar| liar.send_frames(&mut self.world, script)),
            (28 | 29, _) => self.relay.queue.push_back(lies::invent(script)),
            _ => self.relay.queue.extend(self.history.iter().rev().nth(script.below(32)).cloned()),
        }
    }

    fn wait(&mut self, mut pause: Duration) {
        while !pause.is_zero() {
            self.listen(pause.min(PATIENCE));
            self.speak();
            pause = pause.saturating_sub(PATIENCE);
        }
    }

    /// The rarer events of a connection's life.
    fn change_scene(&mut self, script: &mut Script<'_>) {
        let (server, client, player) = (self.world.server.clone(), self.client.clone(), self.player());
        let (net, sim) = (server.net(), &mut self.world.sim);
        let applicant = sim[&server].tickets.last().map(Ticket::player);
        match (script.below(13), applicant.or(player)) {
            (0 | 1, _) => _ = sim[&server].tickets.pop().map(Ticket::approve),
            (2, Some(player)) => net.close_connection(player, "go"),
            (3, Some(player)) => _ = net.redirect(player, join_string()),
            (4, Some(player)) => _ = net.redirect_with(player, join_string(), &Score { team: 0, points: 0 }),
            (5, _) => client.net().disconnect(),
            (6, _) => client.net().reconnect(),
            (7, _) => sim.stall(&client, script.pause()),
            (8, _) => {
                sim.set_conditions(&client, Conditions::new().latency(script.pause().min(PATIENCE / 8)))
            }
            _ => _ = net.change_level(&Load(String::new())),
        }
    }

    fn finish(mut self) {
        self.rounds(2);
        let (server, client) = (self.world.server.clone(), self.client.clone());
        if !self.has_lied && !self.is_tight {
            let sim = &self.world.sim;
            assert_eq!(
                (sim[&server].violations, sim[&client].violations),
                (0, 0),
                "the truth is a violation"
            );
        }
        match self.honest.take() {
            Some(honest) => self.check_server(&honest),
            None => self.check_client(),
        }
    }

    /// The honest player is served and sees the true world, and a stop ends everything.
    fn check_server(mut self, honest: &Node<ClientNet, View>) {
        let (server, sim) = (self.world.server.clone(), &mut self.world.sim);
        sim.kill(&self.client);
        honest.net().rpc(&Echo).expect("the honest player has been dropped");
        let public = |ship: Option<Ship>| format!("{:?}", ship.map(|ship| Ship { ammo: 0, ..ship }));
        let (net, player) = (server.net(), honest.net().player_id().unwrap());
        let sees_truly = || {
            let ships = net.objects::<Ship>().into_iter().filter(|&ship| net.sees(player, ship));
            let seen =
                honest.net().objects().into_iter().map(|ship| (ship, public(honest.net().state(ship))));
            ships.map(|ship| (ship, public(net.state(ship)))).eq(seen)
        };
        assert!(sim.run_until(PATIENCE, |sim| sim[honest].echoes > 0), "the honest player gets no echo");
        assert!(sim.run_until(PATIENCE, |_| sees_truly()), "the honest player sees another world");
        net.disconnect();
        let is_over = |game: &Game| game.roll.present.is_empty() && game.requests.is_empty();
        assert!(sim.run_until(20 * PATIENCE, |sim| is_over(&sim[&server])), "something outlives the server");
    }

    /// Once the relay falls silent, the attempt ends and every request has its outcome.
    fn check_client(mut self) {
        let (client, sim) = (&self.client, &mut self.world.sim);
        sim.kill(&self.world.server);
        client.net().release();
        let is_over = |view: &View| view.is_idle() && view.requests.is_empty();
        assert!(sim.run_until(200 * PATIENCE, |sim| is_over(&sim[client])), "the client waits for ever");
    }
}

fn join_string() -> String {
    format!("{}#{}", relay::front(), game::key().public())
}
