//! A server and its clients, polled in turn.

use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use netcore::prelude::*;
use netcore_tests::{ms, poll_until, unthrottled};
use serde::{Deserialize, Serialize};

pub const TCP: &str = "tcp://127.0.0.1:0";

#[derive(Rpc, Serialize, Deserialize)]
pub struct Note<'a>(pub u32, pub &'a [u8]);

/// What either side has seen.
#[derive(Default)]
pub struct Game {
    pub notes: Vec<u32>,
    /// Why each attempt or connection ended.
    pub endings: Vec<String>,
    pub ticks: usize,
}

#[netcore::rpcs]
impl ServerCallbacks for Game {
    fn on_player_disconnected(&mut self, _: &ServerNet, _: PlayerId, reason: DisconnectReason) {
        self.endings.push(reason.to_string());
    }

    fn on_tick(&mut self, _: &ServerNet, _: Duration) {
        self.ticks += 1;
    }

    #[rpc]
    fn note(&mut self, _: &ServerNet, note: Note<'_>) {
        self.notes.push(note.0);
    }
}

#[derive(Default)]
pub struct View(pub Game);

#[netcore::rpcs]
impl ClientCallbacks for View {
    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.0.endings.push(reason.to_string());
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        self.0.endings.push(reason.to_string());
    }

    #[rpc]
    fn note(&mut self, _: &ClientNet, note: Note<'_>) {
        self.0.notes.push(note.0);
    }
}

pub struct World {
    pub server: Server,
    pub net: ServerNet,
    pub game: Game,
    clients: Vec<(Client, View)>,
}

/// A client that is in.
pub struct Player {
    pub index: usize,
    pub id: PlayerId,
    pub net: ClientNet,
}

impl World {
    pub fn new(config: ServerConfig) -> Self {
        let server = config.start(&mut ()).unwrap();
        Self { net: server.net().clone(), server, game: Game::default(), clients: Vec::new() }
    }

    pub fn tcp() -> Self {
        Self::new(Server::builder().listen(TCP).limits(unthrottled()))
    }

    pub fn connect(&mut self, config: ClientConfig, address: impl ToString) -> usize {
        self.clients.push((config.connect(address, &mut ()).unwrap(), View::default()));
        self.clients.len() - 1
    }

    #[track_caller]
    pub fn join_with(&mut self, config: ClientConfig, address: impl ToString) -> Player {
        let index = self.connect(config, address);
        let net = self.clients[index].0.net().clone();
        self.until(|world| net.is_connected() || !world.seen(index).endings.is_empty());
        assert_eq!(self.seen(index).endings, [""; 0]);
        Player { index, id: net.player_id().unwrap(), net }
    }

    #[track_caller]
    pub fn join_at(&mut self, address: SocketAddr) -> Player {
        self.join_with(Client::builder(), format!("tcp://{address}"))
    }

    #[track_caller]
    pub fn join(&mut self) -> Player {
        self.join_at(self.net.local_addr())
    }

    pub fn stranger(&self) -> TcpStream {
        TcpStream::connect(self.net.local_addr()).unwrap()
    }

    pub fn seen(&self, index: usize) -> &Game {
        &self.clients[index].1.0
    }

    /// Sends a note each way, and waits for both.
    #[track_caller]
    pub fn exchange(&mut self, player: &Player) {
        let before = (self.game.notes.len(), self.seen(player.index).notes.len());
        player.net.rpc(&Note(0, b"")).unwrap();
        self.net.rpc(player.id, &Note(0, b"")).unwrap();
        self.until(|world| {
            world.game.notes.len() > before.0 && world.seen(player.index).notes.len() > before.1
        });
    }

    #[track_caller]
    pub fn until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        poll_until(|| {
            done(self) || {
                self.clients.iter_mut().for_each(|(client, view)| client.poll(view, ms(0)).unwrap());
                self.server.poll(&mut self.game, ms(1)).unwrap();
                false
            }
        });
    }
}
