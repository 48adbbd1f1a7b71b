//! bevy_replicon over renet, in an app that has only time and states, and runs on one thread.

use std::time::Duration;

use anyhow::Result;
use bevy::prelude::*;
use bevy::state::app::StatesPlugin;
use bevy::time::TimePlugin;
use bevy_replicon::prelude::*;
use bevy_replicon::server::visibility::client_visibility::ClientVisibility;
use bevy_replicon::server::visibility::filters_mask::FilterBit;
use bevy_replicon::server::visibility::registry::FilterRegistry;
use bevy_replicon::shared::replication::registry::ReplicationRegistry;
use serde::{Deserialize, Serialize};

use super::interest::Interest;
use super::{Authority, Replica};
use crate::systems::api::{Client, Delivery, Endpoint, Invitation, Server, Setup, Wire};
use crate::systems::renet::{RenetClient, RenetServer, channel};
use crate::workloads::sync::scene::{Scene, Unit};

/// What renet sends without slicing it.
const PACKET: usize = 1200;

/// A component travels whole, so what changes together is one.
#[derive(Component, Serialize, Deserialize)]
struct Motion {
    position: [f32; 2],
    heading: f32,
}

impl From<&Unit> for Motion {
    fn from(unit: &Unit) -> Self {
        Self { position: unit.position, heading: unit.heading }
    }
}

#[derive(Component, Serialize, Deserialize)]
struct Details {
    number: u32,
    health: u8,
}

/// Gives the moving units an archetype of their own, so that replicon can skip that of the others.
#[derive(Component)]
struct Moving;

/// An app, and renet's channels for replicon's: those of the server, then those of a client.
fn app(plugins: bevy::app::PluginGroupBuilder) -> (App, [Vec<u8>; 2]) {
    let mut app = App::new();
    app.add_plugins((
        TimePlugin,
        StatesPlugin,
        plugins.set(RepliconSharedPlugin { auth_method: AuthMethod::None }),
    ));
    app.replicate::<Motion>().replicate::<Details>().finish();
    let carrier = |kind: &Channel| match kind {
        Channel::Unreliable => channel(Delivery::Unreliable),
        Channel::Unordered | Channel::Ordered => channel(Delivery::Reliable),
    };
    let channels = app.world().resource::<RepliconChannels>();
    let channels = [channels.server_channels(), channels.client_channels()];
    let channels = channels.map(|kinds| kinds.iter().map(carrier).collect());
    (app, channels)
}

pub struct Host {
    app: App,
    link: RenetServer,
    channels: [Vec<u8>; 2],
    in_view: FilterBit,
    interest: Interest,
    units: Vec<Entity>,
    seats: Vec<Entity>,
}

#[derive(Component)]
struct Address(renet::ClientId);

impl Authority for Host {
    fn listen(scene: &Scene) -> Result<(Self, Invitation)> {
        let (mut app, channels) = app(RepliconPlugins
            .build()
            .disable::<ClientPlugin>()
            .disable::<ClientMessagePlugin>()
            .set(ServerPlugin::new(PostUpdate)));
        let world = app.world_mut();
        let in_view = world.resource_scope(|world, mut filters: Mut<FilterRegistry>| {
            world.resource_scope(|world, mut registry: Mut<ReplicationRegistry>| {
                filters.register_scope::<Entity>(world, &mut registry, ScopeLifetime::WhileVisible)
            })
        });
        let spawn = |unit: &Unit| {
            world
                .spawn((Replicated, Motion::from(unit), Details { number: unit.number, health: unit.health }))
                .id()
        };
        let units: Vec<_> = scene.units.iter().map(spawn).collect();
        for &number in &scene.moving {
            world.entity_mut(units[number]).insert(Moving);
        }
        world.resource_mut::<NextState<ServerState>>().set(ServerState::Running);
        app.update();

        let setup = Setup { clients: scene.viewpoints.len(), wire: Wire::Udp, lossy: false };
        let (link, invitation) = RenetServer::listen(&setup)?;
        let interest = Interest::new(scene);
        Ok((Self { app, link, channels, in_view, interest, units, seats: Vec::new() }, invitation))
    }

    fn receive(&mut self, scene: &Scene) {
        self.link.receive(Duration::ZERO);
        let world = self.app.world_mut();
        for (seat, &id) in self.link.players.iter().enumerate().skip(self.seats.len()) {
            let mut client = world.spawn((ConnectedClient { max_size: PACKET }, Address(id)));
            let mut visibility =
                client.get_mut::<ClientVisibility>().expect("a client is authorised at once");
            for (unit, &entity) in scene.units.iter().zip(&self.units) {
                visibility.set(entity, self.in_view, scene.sees(seat, unit.position));
            }
            self.seats.push(client.id());
        }
        let mut messages = world.resource_mut::<ServerMessages>();
        for (&client, &id) in self.seats.iter().zip(&self.link.players) {
            for (index, &channel) in self.channels[1].iter().enumerate() {
                while let Some(message) = self.link.server.receive_message(id, channel) {
                    messages.insert_received(client, index, message);
                }
            }
        }
    }

    fn apply_moves(&mut self, scene: &Scene) {
        let world = self.app.world_mut();
        for (number, unit) in scene.moved() {
            *world.get_mut::<Motion>(self.units[number]).unwrap() = unit.into();
        }
        self.interest.update(scene, |seat, number, seen| {
            world.get_mut::<ClientVisibility>(self.seats[seat]).unwrap().set(
                self.units[number],
                self.in_view,
                seen,
            );
        });
    }

    fn send(&mut self) {
        self.app.update();
        self.app.world_mut().resource_scope(|world, mut messages: Mut<ServerMessages>| {
            for (client, index, message) in messages.drain_sent() {
                let &Address(id) = world.get(client).unwrap();
                self.link.server.send_message(id, self.channels[0][index], message);
            }
        });
        self.link.flush();
    }
}

#[derive(Resource, Default)]
struct Updates(usize);

fn count_updates(mut updates: ResMut<Updates>, changed: Query<Ref<Motion>, Changed<Motion>>) {
    updates.0 += changed.iter().filter(|motion| !motion.is_added()).count();
}

pub struct Guest {
    app: App,
    link: RenetClient,
    channels: [Vec<u8>; 2],
}

impl Replica for Guest {
    fn connect(invitation: &Invitation) -> Result<Self> {
        let (mut app, channels) =
            app(RepliconPlugins.build().disable::<ServerPlugin>().disable::<ServerMessagePlugin>());
        app.init_resource::<Updates>().add_systems(Update, count_updates);
        app.world_mut().resource_mut::<NextState<ClientState>>().set(ClientState::Connected);
        app.update();
        Ok(Self { app, link: RenetClient::connect(invitation)?, channels })
    }

    fn is_connected(&self) -> bool {
        self.link.is_connected()
    }

    fn turn(&mut self) {
        self.link.receive(Duration::ZERO);
        let mut messages = self.app.world_mut().resource_mut::<ClientMessages>();
        for (index, &channel) in self.channels[0].iter().enumerate() {
            while let Some(message) = self.link.client.receive_message(channel) {
                messages.insert_received(index, message);
            }
        }
        self.app.update();
        for (index, message) in self.app.world_mut().resource_mut::<ClientMessages>().drain_sent() {
            self.link.client.send_message(self.channels[1][index], message);
        }
        self.link.flush();
    }

    fn updates(&self) -> usize {
        self.app.world().resource::<Updates>().0
    }

    fn units(&mut self) -> Vec<Unit> {
        let world = self.app.world_mut();
        let unit = |(&Motion { position, heading }, &Details { number, health })| Unit {
            number,
            position,
            heading,
            health,
        };
        world.query::<(&Motion, &Details)>().iter(world).map(unit).collect()
    }
}
