//! The workloads, with their sizes and netcore's targets.

use super::tick::{Inputs, Tick};
use super::{Logic, Metric, Params, Rival, Workload};
use crate::systems::api::Wire;

const BASE: Params =
    Params { clients: 1, messages: 1, in_flight: 1, size: 32, objects: 0, warm_up: 0.3, seconds: 1.5 };
const TICK: Params = Params { clients: 500, messages: 20, size: 40, ..BASE };
const ECHO: Params = Params { clients: 64, in_flight: 32, warm_up: 0.2, ..BASE };
const SYNC: Params = Params { clients: 200, objects: 10_000, warm_up: 1.0, seconds: 3.0, ..BASE };
const PER_TICK: &str = "µs per client per tick";

/// A cost, in which netcore should beat the best peer by `target` times.
const fn cost(name: &'static str, unit: &'static str, target: f64) -> Metric {
    Metric {
        name,
        unit,
        wire: Wire::Udp,
        objects: false,
        more_is_better: false,
        rival: Rival::Best,
        target: Some(target),
    }
}

/// A cost over TCP, in which netcore should be ahead of message-io.
const fn tcp_cost(name: &'static str, unit: &'static str) -> Metric {
    Metric { wire: Wire::Tcp, rival: Rival::Named("message-io"), ..cost(name, unit, 1.0) }
}

pub static WORKLOADS: &[Workload] = &[
    Workload {
        metric: cost("tick", PER_TICK, 2.0),
        logic: Logic::Tick(Tick { reliable: 2, inputs: Inputs::Together }),
        params: TICK,
    },
    Workload {
        metric: cost("spread", PER_TICK, 2.0),
        logic: Logic::Tick(Tick { reliable: 2, inputs: Inputs::Spread }),
        params: TICK,
    },
    Workload {
        metric: Metric { target: None, ..cost("spread-naps", PER_TICK, 0.0) },
        logic: Logic::Tick(Tick { reliable: 2, inputs: Inputs::Napping }),
        params: TICK,
    },
    Workload {
        metric: cost("crowd", PER_TICK, 2.5),
        logic: Logic::Tick(Tick { reliable: 0, inputs: Inputs::Together }),
        params: Params { clients: 200, messages: 200, ..BASE },
    },
    Workload { metric: cost("echo", "ns per message", 1.6), logic: Logic::Echo, params: ECHO },
    Workload {
        metric: cost("ping", "µs round trip", 0.95),
        logic: Logic::Ping,
        params: Params { warm_up: 0.1, seconds: 0.5, ..BASE },
    },
    Workload {
        metric: Metric { more_is_better: true, ..cost("bulk", "MB/s", 1.25) },
        logic: Logic::Bulk,
        params: Params { messages: 8192, in_flight: 16, size: 64 << 10, ..BASE },
    },
    Workload {
        metric: Metric { rival: Rival::BestEncrypted, ..cost("idle", "KiB per connection", 2.5) },
        logic: Logic::Idle,
        params: Params { clients: 1000, warm_up: 0.0, seconds: 0.2, ..BASE },
    },
    Workload {
        metric: cost("loss", "ms p99 delivery", 2.5),
        logic: Logic::Loss,
        params: Params { clients: 32, warm_up: 1.0, seconds: 6.0, ..BASE },
    },
    Workload {
        metric: tcp_cost("tick-tcp", PER_TICK),
        logic: Logic::Tick(Tick { reliable: 2, inputs: Inputs::Together }),
        params: TICK,
    },
    Workload { metric: tcp_cost("echo-tcp", "ns per message"), logic: Logic::Echo, params: ECHO },
    Workload {
        metric: Metric { objects: true, ..cost("sync", PER_TICK, 2.0) },
        logic: Logic::Sync,
        params: SYNC,
    },
    Workload {
        metric: Metric { objects: true, ..cost("sync-bytes", "wire bytes per client per tick", 1.0) },
        logic: Logic::SyncBytes,
        params: SYNC,
    },
];

/// The second figure of `loss`, where netcore may spend twice quinn's bytes.
pub static LOSS_BYTES: Metric =
    Metric { rival: Rival::Named("quinn"), ..cost("loss-bytes", "wire bytes per message", 0.5) };
