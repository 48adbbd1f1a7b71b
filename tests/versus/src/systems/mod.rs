//! The libraries under test. To add one, implement the traits of [`api`] and list it in [`SYSTEMS`].

pub mod api;
mod enet;
mod floor;
mod framing;
mod message_io;
mod netcore;
mod quinn;
mod renet;

use anyhow::Result;

use crate::harness::child::{self, Job};
use api::{Client, Server, Wire};

/// The system that the others are compared with.
pub const SUBJECT: &str = "netcore";
/// The system that shows what the kernel and the cipher alone cost.
pub const FLOOR: &str = "floor";

pub static SYSTEMS: &[System] = &[
    System::new::<netcore::Dedicated, ::netcore::Client>(SUBJECT).over(&[Wire::Udp, Wire::Tcp]),
    System::new::<renet::RenetServer, renet::RenetClient>("renet"),
    System::new::<enet::Host, enet::Host>("enet").plaintext(),
    System::new::<quinn::Node, quinn::Node>("quinn"),
    System::new::<message_io::Node<true>, message_io::Node<true>>("message-io")
        .plaintext()
        .over(&[Wire::Tcp]),
    System::new::<message_io::Node<false>, message_io::Node<false>>("message-io-raw")
        .plaintext()
        .over(&[Wire::Tcp]),
    System::new::<floor::Node, floor::Node>(FLOOR),
];

pub struct System {
    pub name: &'static str,
    pub encrypted: bool,
    pub wires: &'static [Wire],
    /// The whole life of a child process, compiled for this system.
    pub run: fn(&Job) -> Result<()>,
}

impl System {
    const fn new<S: Server, C: Client>(name: &'static str) -> Self {
        Self { name, encrypted: true, wires: &[Wire::Udp], run: child::run::<S, C> }
    }

    const fn plaintext(self) -> Self {
        Self { encrypted: false, ..self }
    }

    const fn over(self, wires: &'static [Wire]) -> Self {
        Self { wires, ..self }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        SYSTEMS.iter().find(|system| system.name == name)
    }

    pub fn is_peer(&self) -> bool {
        ![SUBJECT, FLOOR].contains(&self.name)
    }
}
