//! The native link and the transports under it.

mod bad_input;
mod conditions;
mod custom_transport;
mod delivery;
mod floods;
mod flow;
mod game;
mod handshake;
mod impostor;
mod migration;
mod network_time;
mod passes;
mod random_frames;
mod raw;
mod raw_server;
mod sealing;
mod sockets;
mod stats;
#[cfg(target_os = "linux")]
mod surroundings;
mod wire_format;
mod world;
