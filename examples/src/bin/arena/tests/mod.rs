//! Whole matches on the simulator.

mod drawing;
mod rules;

use netcore::prelude::*;
use netcore::sim::{Node, Simulator};
use netcore_examples::classic;
use netcore_tests::{join, ms};

use crate::client::view::View;
use crate::game::{Fighter, Input, Level, TICK, Vec2};
use crate::server::Referee;

const CLASSIC: &str = "10.0.0.1:1300";

type Player = Node<ClientNet, View>;

struct Match {
    sim: Simulator,
    server: Node<ServerNet, Referee>,
}

impl Match {
    fn new() -> Self {
        let mut sim = Simulator::new(1);
        let config = Server::builder().listen("10.0.0.1:7100").listen_dialect(classic::dialect(), CLASSIC);
        let server = sim.add_server(config, Referee::new(Level::standard(), 1)).unwrap();
        Self { sim, server }
    }

    fn join(&mut self, name: &str, position: [f32; 2]) -> Player {
        let (player, _) = join(&mut self.sim, &self.server, Client::builder().login(name), View::default());
        self.sim.run_for(ms(1));
        self.fighter(&player).position = position;
        player
    }

    /// As the server has it.
    fn fighter(&mut self, player: &Player) -> &mut Fighter {
        &mut self.sim[&self.server].bodies.get_mut(&player.net().player_id().unwrap()).unwrap().fighter
    }

    fn hold(&mut self, player: &Player, input: Input, ticks: u32) {
        for _ in 0..ticks {
            player.net().rpc(&input).unwrap();
            self.sim.run_for(TICK);
        }
    }

    /// What the player would draw now.
    fn view(&mut self, player: &Player) -> &View {
        self.sim[player].advance(player.net());
        &self.sim[player]
    }
}

fn running(x: f32, y: f32) -> Input {
    Input { direction: Vec2::new(x, y), ..Input::default() }
}

fn firing(rotation: f32) -> Input {
    Input { rotation, firing: true, ..Input::default() }
}
