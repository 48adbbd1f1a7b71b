//! naia without an engine, with explicit scopes. It does not encrypt.

mod socket;
mod world;

use std::time::Duration;

use anyhow::Result;
use naia_client::{ClientConfig, JitterBufferType, UpdateComponentEvent};
use naia_server::{ConnectEvent, ServerConfig, UserKey};
use naia_shared::{ConnectionConfig, Instant, Property, Protocol, Replicate};

use super::interest::Interest;
use super::{Authority, Replica};
use crate::systems::api::Invitation;
use crate::workloads::sync::scene::{Scene, Unit};
use world::{Entity, World};

#[derive(Replicate)]
pub struct State {
    number: Property<u32>,
    position: Property<[f32; 2]>,
    heading: Property<f32>,
    health: Property<u8>,
}

fn protocol() -> Protocol {
    Protocol::builder().tick_interval(Duration::from_secs(1) / 30).add_component::<State>().build()
}

fn connection() -> ConnectionConfig {
    let mut config = ConnectionConfig::default();
    config.bandwidth.target_bytes_per_sec = u32::MAX;
    config
}

pub struct Host {
    server: naia_server::Server<Entity>,
    /// A unit's entity is its number.
    world: World,
    interest: Interest,
    seats: Vec<UserKey>,
}

impl Authority for Host {
    fn listen(scene: &Scene) -> Result<(Self, Invitation)> {
        let config =
            ServerConfig { require_auth: false, connection: connection(), ..ServerConfig::default() };
        let (mut server, mut world) = (naia_server::Server::new(config, protocol()), World::default());
        let (listener, address) = socket::listen()?;
        server.listen(listener);
        // Only an entity in a room can be in scope. Leaving a room scans every pair of a user and
        // an entity, so one room without users is cheaper than a room for each cell.
        let room = server.create_room().key();
        for unit in &scene.units {
            let state = State::new_complete(unit.number, unit.position, unit.heading, unit.health);
            let entity = server.spawn_entity(&mut world).insert_component(state).id();
            server.room_mut(&room).add_entity(&entity);
        }
        let host = Self { server, world, interest: Interest::new(scene), seats: Vec::new() };
        Ok((host, Invitation { address, credentials: Vec::new() }))
    }

    fn receive(&mut self, scene: &Scene) {
        let now = Instant::now();
        self.server.receive_all_packets();
        self.server.process_all_packets(&mut self.world, &now);
        for user in self.server.take_world_events().read::<ConnectEvent>() {
            let mut scope = self.server.user_scope_mut(&user);
            for unit in scene.view(self.seats.len()) {
                scope.include(&(unit.number as Entity));
            }
            self.seats.push(user);
        }
        self.server.take_tick_events(&now);
    }

    fn apply_moves(&mut self, scene: &Scene) {
        for (number, unit) in scene.moved() {
            let state = self.world.state_mut(number).unwrap();
            (*state.position, *state.heading) = (unit.position, unit.heading);
        }
        self.interest.update(scene, |seat, number, seen| {
            let mut scope = self.server.user_scope_mut(&self.seats[seat]);
            if seen {
                scope.include(&number)
            } else {
                scope.exclude(&number)
            };
        });
    }

    fn send(&mut self) {
        self.server.send_all_packets(&mut self.world);
    }
}

pub struct Guest {
    client: naia_client::Client<Entity>,
    world: World,
    updates: usize,
}

impl Replica for Guest {
    fn connect(invitation: &Invitation) -> Result<Self> {
        let config = ClientConfig {
            connection: connection(),
            send_handshake_interval: Duration::from_millis(50),
            jitter_buffer: JitterBufferType::Bypass,
            ..ClientConfig::default()
        };
        let mut client = naia_client::Client::new(config, protocol());
        client.connect(socket::dial(invitation.address)?);
        Ok(Self { client, world: World::default(), updates: 0 })
    }

    fn is_connected(&self) -> bool {
        self.client.connection_status().is_connected()
    }

    fn turn(&mut self) {
        let now = Instant::now();
        self.client.receive_all_packets();
        self.client.take_tick_events(&now);
        self.client.process_all_packets(&mut self.world, &now);
        self.updates += self.client.take_world_events().read::<UpdateComponentEvent<State>>().count();
        self.client.send_all_packets(&mut self.world);
    }

    fn updates(&self) -> usize {
        self.updates
    }

    fn units(&mut self) -> Vec<Unit> {
        let unit = |state: &State| Unit {
            number: *state.number,
            position: *state.position,
            heading: *state.heading,
            health: *state.health,
        };
        self.world.states().map(unit).collect()
    }
}
