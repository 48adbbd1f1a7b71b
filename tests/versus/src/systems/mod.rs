//! The libraries under test. To add one, implement the traits of [`api`] or [`sync`] and list it in [`SYSTEMS`].

pub mod api;
mod enet;
mod floor;
mod framing;
mod message_io;
mod netcore;
mod quinn;
mod renet;
pub mod sync;

use anyhow::Result;

use crate::harness::child::{self, Job};
use crate::workloads::{self, Metric};
use api::{Client, Server, Wire};
use sync::{Authority, Replica};

/// The system that the others are compared with.
pub const SUBJECT: &str = "netcore";
/// The system that shows what the kernel and the cipher alone cost.
pub const FLOOR: &str = "floor";

pub static SYSTEMS: &[System] = &[
    System::new::<netcore::Dedicated, ::netcore::Client>(SUBJECT)
        .over(&[Wire::Udp, Wire::Tcp])
        .syncing::<sync::netcore::Host, sync::netcore::Guest>(),
    System::new::<renet::RenetServer, renet::RenetClient>("renet"),
    System::new::<enet::Host, enet::Host>("enet").plaintext(),
    System::new::<quinn::Node, quinn::Node>("quinn"),
    System::new::<message_io::Node<true>, message_io::Node<true>>("message-io")
        .plaintext()
        .over(&[Wire::Tcp]),
    System::new::<message_io::Node<false>, message_io::Node<false>>("message-io-raw")
        .plaintext()
        .over(&[Wire::Tcp]),
    #[cfg(feature = "replicon")]
    System::called("replicon").syncing::<sync::replicon::Host, sync::replicon::Guest>(),
    #[cfg(feature = "naia")]
    System::called("naia").plaintext().syncing::<sync::naia::Host, sync::naia::Guest>(),
    System::new::<floor::Node, floor::Node>(FLOOR),
];

/// The whole life of a child process, compiled for one system.
type Life = fn(&Job) -> Result<()>;

pub struct System {
    pub name: &'static str,
    pub encrypted: bool,
    wires: &'static [Wire],
    messages: Option<Life>,
    objects: Option<Life>,
}

impl System {
    const fn called(name: &'static str) -> Self {
        Self { name, encrypted: true, wires: &[Wire::Udp], messages: None, objects: None }
    }

    const fn new<S: Server, C: Client>(name: &'static str) -> Self {
        Self { messages: Some(child::run::<S, C>), ..Self::called(name) }
    }

    const fn syncing<A: Authority, R: Replica>(self) -> Self {
        Self { objects: Some(workloads::sync::run::<A, R>), ..self }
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

    /// `None` if this system takes no part in that row.
    pub fn life(&self, metric: &Metric) -> Option<Life> {
        if metric.objects { self.objects } else { self.messages }
            .filter(|_| self.wires.contains(&metric.wire))
    }

    pub fn is_peer(&self) -> bool {
        ![SUBJECT, FLOOR].contains(&self.name)
    }
}
