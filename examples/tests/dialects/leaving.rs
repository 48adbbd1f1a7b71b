//! Each way for a foreign player to go. The client itself only ever sees the end of its stream.

use netcore::DisconnectReason::*;
use netcore::prelude::*;

use crate::rig::{Peer, Polled, Rig};
use crate::wire::{KINDS, Kind};

/// Queues more than the sockets hold, and returns it as bytes.
fn send_plenty(rig: &Rig, kind: Kind, player: PlayerId) -> Vec<u8> {
    let text = "x".repeat(kind.longest_text());
    let count = (12 << 20) / text.len();
    (0..count).for_each(|_| kind.send(rig.net(), player, &text).unwrap());
    kind.text(&text).repeat(count)
}

#[test]
fn a_client_that_closes_has_left_once_its_last_words_are_heard() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        rig.game.is_mute = true;
        let (peer, player) = rig.join(kind);
        rig.send(&peer, &kind.text("bye"));
        drop(peer);
        rig.expect_departure(player, Left);
        assert_eq!(rig.game.heard, ["bye"]);
    }
}

#[test]
fn a_reset_is_a_lost_connection() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        let (peer, player) = rig.join(kind);
        kind.send(rig.net(), player, "unread").unwrap();
        rig.until(|_| peer.0.peek(&mut [0]).is_ok());
        drop(peer);
        rig.expect_departure(player, ConnectionLost);
    }
}

#[test]
fn a_kicked_client_gets_all_that_was_sent_before() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        let (peer, player) = rig.join(kind);
        let plenty = send_plenty(&rig, kind, player);
        rig.net().close_connection(player, (7, "out"));
        rig.send(&peer, &kind.text("unheard"));
        rig.expect_last(&peer, &plenty);
        rig.expect_departure(player, Kicked { code: 7, text: "out".into() });
        assert!(rig.game.heard.is_empty());
    }
}

#[test]
fn a_ban_kicks_and_a_panic_costs_only_its_sender() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        let [(peer, player), (other, second)] = [(); 2].map(|()| rig.join(kind));
        rig.send(&peer, &kind.text("panic"));
        rig.expect_last(&peer, &[]);
        rig.expect_departure(player, ServerError);
        rig.echo(kind, &other);

        rig.net().ban(rig.address().ip());
        rig.expect_last(&other, &[]);
        rig.expect_departure(second, Kicked { code: 0, text: "banned".into() });
    }
}

#[test]
fn a_server_that_stops_first_delivers_what_was_sent() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        let (guest, (peer, player)) = (rig.connect(), rig.join(kind));
        let plenty = send_plenty(&rig, kind, player);
        rig.net().disconnect();
        rig.expect_last(&peer, &plenty);
        rig.expect_last(&guest, &[]);
        // Neither client closes, and the server still ends.
        rig.until(|rig| !rig.server.is_running());
        assert_eq!(rig.game.reasons(), [ServerShutDown]);
    }
}

#[test]
fn a_server_that_is_dropped_does_so_too() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        let (Peer(mut socket), player) = rig.join(kind);
        let (plenty, mut got) = (send_plenty(&rig, kind, player), Vec::new());
        drop(rig);
        socket.set_nonblocking(false).and(socket.set_read_timeout(Some(netcore_tests::secs(60)))).unwrap();
        std::io::Read::read_to_end(&mut socket, &mut got).unwrap();
        assert!(got == plenty, "{} of {} bytes", got.len(), plenty.len());
    }
}
