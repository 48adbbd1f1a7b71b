//! What the test suites share.

mod child;
mod clock;
#[cfg(target_os = "linux")]
mod namespaces;
mod process;
mod sidecar;
mod wire;

use std::time::{Duration, Instant};

use netcore::prelude::*;
use netcore::sim::{Node, Simulator};
use netcore::{Conditions, Limits, Rate};

pub use self::child::in_child;
pub use self::clock::StoppedClock;
#[cfg(target_os = "linux")]
pub use self::namespaces::{Machine, Switch};
pub use self::process::{Process, keep_looking, outcome};
pub use self::sidecar::Sidecar;
pub use self::wire::{Wire, side_by_side};

/// So many milliseconds.
pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// So many seconds.
pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// A quarter of the packets lost, and others duplicated or overtaken.
pub fn awful_network() -> Conditions {
    Conditions::new().latency(ms(30)).jitter(ms(10)).loss(0.25).duplicates(0.1).reordering(0.2, ms(40))
}

/// The default limits, but a client may call as fast as it likes.
pub fn unthrottled() -> Limits {
    let mut limits = Limits::default();
    (limits.inbound_calls, limits.inbound_bytes) = (Rate::UNLIMITED, Rate::UNLIMITED);
    limits
}

/// Adds a client to a simulation, and runs until it is connected.
pub fn join<S, C: ClientCallbacks + 'static>(
    sim: &mut Simulator,
    server: &Node<ServerNet, S>,
    config: ClientConfig,
    game: C,
) -> (Node<ClientNet, C>, PlayerId) {
    let client = sim.add_client(config, server.net().join_string(), game).unwrap();
    assert!(sim.run_until(secs(30), |_| client.net().is_connected()), "the client did not connect");
    let player = client.net().player_id().unwrap();
    (client, player)
}

/// Repeats `step`, which should poll real sockets, until it returns `true`.
///
/// The deadline only turns a hang into a failure.
#[track_caller]
pub fn poll_until(mut step: impl FnMut() -> bool) {
    let deadline = Instant::now() + secs(60);
    while !step() {
        assert!(Instant::now() < deadline, "it did not happen within a minute");
    }
}

/// Compiles the examples on each page of the manual.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($module:ident $path:literal)*) => {$(
            #[doc = include_str!(concat!("../../", $path))]
            mod $module {}
        )*};
    }

    pages! {
        buffer "docs/buffer.md"
        dialects "docs/dialects.md"
        discovery "docs/discovery.md"
        endurance "docs/endurance.md"
        getting_started "docs/getting-started.md"
        hosting "docs/hosting.md"
        interest "docs/interest.md"
        lifecycle "docs/lifecycle.md"
        limits "docs/limits.md"
        objects "docs/objects.md"
        levels "docs/levels.md"
        redirects "docs/redirects.md"
        resume "docs/resume.md"
        time "docs/time.md"
        master "docs/master.md"
        rpc_types "docs/rpc-types.md"
        rpcs "docs/rpcs.md"
        security "docs/security.md"
        testing "docs/testing.md"
        transports "docs/transports.md"
    }
}
