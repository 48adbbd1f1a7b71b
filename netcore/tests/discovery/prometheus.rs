//! Statistics, as Prometheus would scrape them.

use std::net::UdpSocket;

use metrics_exporter_prometheus::PrometheusBuilder;
use netcore::prelude::*;

use crate::rig::*;

#[test]
fn statistics_are_exported_and_counters_keep_what_departed_players_sent() {
    let recorder = PrometheusBuilder::new().install_recorder().unwrap();
    let value = |series: &str| {
        let page = recorder.render();
        page.lines().find_map(|line| line.strip_prefix(series)?.trim().parse::<f64>().ok())
    };
    let server = Running::start(local().max_players(8).metrics("eu \"1\"\n"), ());
    let of = |name: &str| value(&format!(r#"netcore_{name}{{server="eu \"1\"\n"}}"#));

    let login = vec![0_u8; 50_000];
    let connect = || settle(Client::builder().login(&login).connect(server.net.join_string(), &mut ())).0;
    let mut player = connect();
    UdpSocket::bind("127.0.0.1:0").unwrap().send_to(b"\x01junk", server.net.local_addr()).unwrap();
    keep_looking(|| of("players") == Some(1.0) && of("rtt_seconds_count") >= Some(1.0));
    keep_looking(|| value(r#"netcore_drops_total{server="eu \"1\"\n",reason="Malformed"}"#) == Some(1.0));
    assert_eq!(of("max_players"), Some(8.0));
    for name in ["sent_bytes_total", "sent_packets_total", "received_packets_total", "loss_ratio_count"] {
        assert!(of(name) > Some(0.0), "{name}");
    }
    assert!(of("backlog_bytes").is_some() && of("stall_seconds").is_some());
    assert!(recorder.render().contains("# HELP netcore_players Connected players"));

    // This one comes and goes between two reports.
    connect().stop(&mut ()).unwrap();
    player.stop(&mut ()).unwrap();
    drop(server);
    assert_eq!(of("players"), Some(0.0));
    assert!((100_000.0..250_000.0).contains(&of("received_bytes_total").unwrap()));
}
