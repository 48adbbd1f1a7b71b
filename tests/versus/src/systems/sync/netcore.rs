//! netcore's objects and its grid, with default settings but for the player limit.

use std::time::Duration;

use anyhow::Result;
use foldhash::HashMap;
use netcore::prelude::*;

use super::{Authority, Replica};
use crate::systems::api::Invitation;
use crate::workloads::sync::scene::{CELL, RADIUS, Scene, Unit};

#[derive(Object)]
struct State {
    number: u32,
    position: [f32; 2],
    heading: f32,
    health: u8,
}

impl From<&Unit> for State {
    fn from(&Unit { number, position, heading, health }: &Unit) -> Self {
        Self { number, position, heading, health }
    }
}

struct Seats<'a> {
    scene: &'a Scene,
    taken: &'a mut usize,
}

impl ServerCallbacks for Seats<'_> {
    fn on_player_connected(&mut self, net: &ServerNet, player: PlayerId) {
        net.set_viewpoint(player, self.scene.viewpoints[*self.taken], RADIUS);
        *self.taken += 1;
    }
}

pub struct Host {
    server: Server,
    handles: Vec<Handle<State>>,
    seated: usize,
}

impl Authority for Host {
    fn listen(scene: &Scene) -> Result<(Self, Invitation)> {
        let server =
            Server::builder().listen("127.0.0.1:0").max_players(scene.viewpoints.len()).start(&mut ())?;
        let net = server.net();
        net.set_grid(Grid::new(CELL));
        let spawn = |unit: &Unit| net.instantiate(&State::from(unit), Spawn::new().at(unit.position));
        let handles = scene.units.iter().map(spawn).collect::<netcore::Result<_>>()?;
        let invitation =
            Invitation { address: net.local_addr(), credentials: net.public_key().to_string().into() };
        Ok((Self { server, handles, seated: 0 }, invitation))
    }

    fn receive(&mut self, scene: &Scene) {
        self.server.poll(&mut Seats { scene, taken: &mut self.seated }, Duration::ZERO).unwrap();
    }

    fn apply_moves(&mut self, scene: &Scene) {
        let net = self.server.net();
        for (number, unit) in scene.moved() {
            net.set_state(self.handles[number], &State::from(unit)).unwrap();
            net.set_position(self.handles[number], unit.position).unwrap();
        }
    }

    fn send(&mut self) {
        self.server.net().flush();
    }
}

#[derive(Default)]
struct View {
    units: HashMap<Handle<State>, Unit>,
    updates: usize,
}

#[netcore::rpcs]
impl ClientCallbacks for View {
    #[object]
    fn unit(&mut self, _: &ClientNet, event: ObjectEvent<State>) {
        let State { number, position, heading, health } = event.state;
        self.updates += usize::from(event.change == Change::Updated);
        if event.change.is_gone() {
            self.units.remove(&event.handle);
        } else {
            self.units.insert(event.handle, Unit { number, position, heading, health });
        }
    }
}

pub struct Guest {
    client: Client,
    view: View,
}

impl Replica for Guest {
    fn connect(invitation: &Invitation) -> Result<Self> {
        let (mut config, mut view) = (Client::builder(), View::default());
        // One of up to thousands in its process, so it gets no keeper thread.
        config.limits.max_stall = Duration::ZERO;
        let key = str::from_utf8(&invitation.credentials)?;
        Ok(Self { client: config.connect(format!("{}#{key}", invitation.address), &mut view)?, view })
    }

    fn is_connected(&self) -> bool {
        self.client.net().is_connected()
    }

    fn turn(&mut self) {
        self.client.poll(&mut self.view, Duration::ZERO).unwrap();
    }

    fn updates(&self) -> usize {
        self.view.updates
    }

    fn units(&mut self) -> Vec<Unit> {
        self.view.units.values().copied().collect()
    }
}
