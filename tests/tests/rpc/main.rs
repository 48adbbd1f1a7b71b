//! Calls: targets, deliveries, relays, requests, the buffer, identity, the codec and the macros.

mod backpressure;
mod buffer;
mod codec;
mod delivery;
mod fairness;
mod fixture;
mod handlers;
mod identity;
mod late_join;
mod macros;
mod models;
mod relay;
mod requests;
mod sockets;
mod targets;
