//! A server's statistics, for whichever recorder of the `metrics` crate the program has installed.

use std::time::Duration;

use metrics::{Unit, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};

use crate::driver::worker::Worker;
use crate::transport::Waker;
use crate::{ServerConfig, ServerNet, Stats};

const PERIOD: Duration = Duration::from_secs(1);

impl ServerConfig {
    /// Reports the server's statistics to the `metrics` crate's global recorder once a second, with
    /// the label `server` set to `name`. It needs the feature `metrics`.
    pub fn metrics(mut self, name: impl Into<String>) -> Self {
        let name = name.into();
        self.attendants.starts.push(Box::new(move |net, _| {
            let mut exporter =
                Exporter { net: net.clone(), labels: [("server", name)], before: Stats::default() };
            Ok(Worker::spawn("metrics", Waker::new(), move |shift| {
                describe();
                exporter.export();
                while shift.rest(PERIOD) {
                    exporter.export();
                }
                exporter.export();
                gauge!("netcore_players", &exporter.labels).set(0);
            })?)
        }));
        self
    }
}

fn describe() {
    describe_gauge!("netcore_players", "Connected players");
    describe_gauge!("netcore_max_players", "The most players at once");
    describe_gauge!(
        "netcore_backlog_bytes",
        Unit::Bytes,
        "Reliable data that players have yet to acknowledge"
    );
    describe_gauge!("netcore_stall_seconds", Unit::Seconds, "How long the game has not polled");
    describe_counter!("netcore_sent_bytes_total", Unit::Bytes, "Sent on connections");
    describe_counter!("netcore_received_bytes_total", Unit::Bytes, "Received on connections");
    describe_counter!("netcore_sent_packets_total", "Sent on connections");
    describe_counter!("netcore_received_packets_total", "Received on connections");
    describe_counter!("netcore_drops_total", "Packets and calls that were dropped, by reason");
    describe_histogram!("netcore_rtt_seconds", Unit::Seconds, "Each player's round trip, once a second");
    describe_histogram!("netcore_loss_ratio", "Each player's share of lost packets, once a second");
}

struct Exporter {
    net: ServerNet,
    labels: [(&'static str, String); 1],
    /// Counters get differences, so that they go on rising when a server restarts in one process.
    before: Stats,
}

impl Exporter {
    fn export(&mut self) {
        let (mut total, players, max_players) = self.net.endpoint().read(|hub| {
            let roster = &hub.roster;
            let mut total = roster.links.past.clone();
            roster.links.iter().for_each(|(_, link, _)| total.add_traffic(&link.stats()));
            let players = roster.players.keys().filter_map(|&player| Some(roster.link(player)?.stats()));
            (total, players.collect::<Vec<_>>(), roster.admission.max_players)
        });
        total.drops = self.net.drops();

        let (labels, before) = (&self.labels, &self.before);
        gauge!("netcore_players", labels).set(players.len() as f64);
        gauge!("netcore_max_players", labels).set(max_players as f64);
        gauge!("netcore_backlog_bytes", labels)
            .set(players.iter().map(|stats| stats.backlog as f64).sum::<f64>());
        gauge!("netcore_stall_seconds", labels).set(self.net.endpoint().stalled_for());
        for (name, now, before) in [
            ("netcore_sent_bytes_total", total.bytes_sent, before.bytes_sent),
            ("netcore_received_bytes_total", total.bytes_received, before.bytes_received),
            ("netcore_sent_packets_total", total.packets_sent, before.packets_sent),
            ("netcore_received_packets_total", total.packets_received, before.packets_received),
        ] {
            counter!(name, labels).increment(now.saturating_sub(before));
        }
        for (reason, count) in total.drops.iter() {
            let labels = [labels[0].clone(), ("reason", format!("{reason:?}"))];
            counter!("netcore_drops_total", &labels)
                .increment(count.saturating_sub(before.drops.get(reason)));
        }
        let (rtt, loss) =
            (histogram!("netcore_rtt_seconds", labels), histogram!("netcore_loss_ratio", labels));
        for stats in &players {
            rtt.record(stats.rtt);
            loss.record(stats.loss);
        }
        self.before = total;
    }
}
