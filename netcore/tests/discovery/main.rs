//! Finding games, running a fleet, and the command. These live here, where the command is built.

mod rig;

mod beacon;
mod list;

#[cfg(target_os = "linux")]
mod answers;
#[cfg(target_os = "linux")]
mod lan;

mod master;
mod registration;
mod store;

#[cfg(unix)]
mod agones;
mod prometheus;

mod command;
mod proxy;
