//! TCP on real sockets: the transport alone, and games on top of it.

mod end;
#[path = "../memory/meter.rs"]
mod meter;
mod relay;
mod world;

mod addresses;
mod conditions;
mod faults;
mod framings;
mod listeners;
mod playing;
mod streams;
