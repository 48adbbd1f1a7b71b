use std::time::Duration;

use super::error::{Error, Limit, Result};
use super::rate::Rate;

/// Where a server listens unless it is told otherwise.
pub(crate) const DEFAULT_PORT: u16 = 7100;
/// What every transport must carry in one frame, and the largest datagram that is read whole.
pub(crate) const MIN_FRAME: usize = 640;
pub(crate) const MAX_DATAGRAM: usize = 2048;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Every size, rate and time that a game can change. Memory is allocated on use.
///
/// Each side checks its own limits, so give a server and its clients the same ones.
///
/// ```
/// let mut limits = netcore::Limits::default();
/// limits.message_to_server = 8 << 20;
/// let server = netcore::Server::builder().limits(limits);
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The largest UDP payload that is sent, from 640 to 2,048 bytes.
    pub udp_payload: usize,
    /// Bytes of arguments in a reliable call to a client.
    pub message_to_client: usize,
    /// Bytes of arguments in a reliable call to the server.
    pub message_to_server: usize,
    /// Bytes of arguments in an unreliable call.
    pub unreliable_message: usize,
    /// Bytes of login data, of approval data, and of a redirect's data.
    pub login_data: usize,
    /// How deeply a received value may nest.
    pub decode_depth: usize,
    /// Unacknowledged reliable bytes for one peer.
    pub send_queue: usize,
    /// The send queues of all a server's players together.
    pub all_send_queues: usize,
    /// What all of a server's clients together have sent that is unread or unfinished.
    pub all_receive_buffers: usize,
    /// All of a server's buffered calls, each counted with 256 bytes of bookkeeping.
    pub buffer: usize,
    /// The part of the buffer that calls from one player may fill.
    pub buffer_per_player: usize,
    /// Calls that a client holds or has yet to replay, each counted with 128 bytes of bookkeeping.
    pub held_calls: usize,
    /// Bytes of one object's encoded state.
    pub object_state: usize,
    /// All of a server's objects, each counted with 160 bytes of bookkeeping. A client takes twice this.
    pub all_objects: usize,
    /// Calls that the server takes from one client.
    pub inbound_calls: Rate,
    /// Bytes that the server takes from one client.
    pub inbound_bytes: Rate,
    /// Requests to one peer that await their outcome.
    pub open_requests: usize,
    /// Connections that are not players: joining, awaiting approval or closing.
    pub pending_connections: usize,
    /// Handshakes from one address, loopback excepted.
    pub handshakes_per_address: Rate,
    /// Wrong passwords from one address.
    pub wrong_passwords_per_address: Rate,
    /// How long a client waits for the server's first answer.
    pub connect_timeout: Duration,
    /// How long an approval may wait.
    pub approval_timeout: Duration,
    /// How long the data of a redirect is good for. Two servers' clocks must agree well within it.
    pub redirect_lifetime: Duration,
    /// How long a request waits for its reply.
    pub request_timeout: Duration,
    /// How often a silent client pings; a server waits half as long again. At most a third of `interruption` and a quarter of
    /// `idle_timeout`.
    pub keep_alive: Duration,
    /// How long a peer is silent before the game is told of an interruption.
    pub interruption: Duration,
    /// How long a silent peer is kept, and so for how long it can resume.
    pub idle_timeout: Duration,
    /// How long a dialect's client that has not logged in may be silent.
    pub guest_timeout: Duration,
    /// How long connections are kept alive while the game does not poll. Zero starts no keeper thread.
    pub max_stall: Duration,
    /// How long a close waits for more of its data to arrive: up to ten times this on a slow path, and
    /// thirty times in all.
    pub linger: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self {
            udp_payload: 1200,
            message_to_client: 16 * MIB,
            message_to_server: MIB,
            unreliable_message: 16 * KIB,
            login_data: 64 * KIB,
            decode_depth: 64,
            send_queue: 64 * MIB,
            all_send_queues: 1024 * MIB,
            all_receive_buffers: 1024 * MIB,
            buffer: 64 * MIB,
            buffer_per_player: 4 * MIB,
            held_calls: 256 * MIB,
            object_state: 64 * KIB,
            all_objects: 192 * MIB,
            inbound_calls: Rate::per_second(2000),
            inbound_bytes: Rate::per_second(4 * MIB as u64),
            open_requests: 4096,
            pending_connections: 8192,
            handshakes_per_address: Rate::new(50, seconds(1), 500),
            wrong_passwords_per_address: Rate::new(30, seconds(60), 30),
            connect_timeout: seconds(10),
            approval_timeout: seconds(60),
            redirect_lifetime: seconds(60),
            request_timeout: seconds(30),
            keep_alive: seconds(1),
            interruption: seconds(3),
            idle_timeout: seconds(20),
            guest_timeout: seconds(300),
            max_stall: seconds(120),
            linger: seconds(2),
        }
    }
}

impl Limits {
    /// For the reliable messages that a server or a client sends.
    pub(crate) fn reliable_message(&self, is_server: bool) -> Limit {
        match is_server {
            true => Limit { bytes: self.message_to_client, setting: "message_to_client" },
            false => Limit { bytes: self.message_to_server, setting: "message_to_server" },
        }
    }

    pub(crate) fn unreliable(&self) -> Limit {
        Limit { bytes: self.unreliable_message, setting: "unreliable_message" }
    }

    /// Refuses combinations under which a legal call could never arrive.
    pub(crate) fn check(&self) -> Result<()> {
        let largest = self.message_to_client.max(self.message_to_server).max(self.login_data);
        let problem = if !(MIN_FRAME..=MAX_DATAGRAM).contains(&self.udp_payload) {
            "udp_payload must be from 640 to 2,048"
        } else if largest.max(self.unreliable_message) > 1024 * MIB {
            "no message limit may exceed 1 GiB"
        } else if self.send_queue <= largest {
            "send_queue must exceed message_to_client, message_to_server and login_data"
        } else if [self.keep_alive, self.interruption, self.idle_timeout].contains(&Duration::ZERO) {
            "keep_alive, interruption and idle_timeout must not be zero"
        } else {
            return Ok(());
        };
        Err(Error::Limits(problem))
    }
}
