use std::io::Write;
use std::net::Shutdown;

use netcore_examples::{commands, packs};

use crate::peer::{Frame, Heard, KINDS, Kind, contents};
use crate::server::Server;

/// Frames that must each cost only themselves.
fn useless_frames(kind: Kind) -> Vec<Frame> {
    let pack = |number, body: &[u8]| Frame(number, body.into());
    match kind {
        Kind::Packs => vec![
            pack(99, b"\xc1"),
            pack(-1, b""),
            pack(5, b""),
            pack(5, b"\x80"),
            pack(5, b"\x96\xa2hi\0\xc0\0\x05\0"),
            pack(5, b"\x97\xa2hi\0\xc0\0\x06\0\xa3bob"),
            pack(5, b"\x97\xa2\xff\xfe\0\xc0\0\x05\0\xa3bob"),
            pack(5, b"\x97\xa2hi\0\xc0\xce\xff\xff\xff\xff\x05\0\xa3bob"),
            pack(5, b"\x97\xa2hi\0\xc0\0\x05\0\xa9bob"),
            pack(5, &[0x91; 1016]),
            pack(1, b"\x96\x01\0\0\0\xa3ada\xa2pw"),
            Frame::of(&packs::Connected::default()),
            Frame::of(&packs::Push { to_user: Some("bob"), content: Some("forged"), ..Default::default() }),
        ],
        Kind::Commands => vec![
            pack(-2, b"\x08\x01"),
            pack(258, b""),
            pack(100, b"\x0a\x09ab"),
            pack(101, b"\x1a\x03bob\x22\x02\xff\xfe"),
            Frame::of(&commands::Push { message_id: 1, to_user: "bob".into(), content: "forged".into() }),
        ],
    }
}

#[test]
fn a_bad_or_unknown_frame_costs_only_itself() {
    let server = Server::with(&["ada", "bob"]);
    let mut bob = server.log_in(Kind::Packs, "bob");
    for kind in KINDS {
        let mut ada = server.connect(kind);
        ada.send_frames(&useless_frames(kind));
        assert!(ada.log_in("ada", "pw"));
        ada.send_frames(&useless_frames(kind));
        assert!(ada.tell("bob", "still here"));
        assert_eq!(contents(&bob.catch_up()), ["still here"]);
    }
}

#[test]
fn a_bad_length_or_a_cut_stream_closes_only_that_connection() {
    let server = Server::with(&["ada", "bob"]);
    let mut bob = server.log_in(Kind::Packs, "bob");
    let pack = |length: i32| [&5_i32.to_le_bytes()[..], &length.to_le_bytes(), &[0; 1016]].concat();
    let lengths = [
        (Kind::Packs, pack(1017)),
        (Kind::Packs, pack(-1)),
        (Kind::Commands, vec![0, 3, 0]),
        (Kind::Commands, vec![0x80, 0]),
    ];
    for (kind, bytes) in lengths {
        for mut peer in [server.connect(kind), server.log_in(kind, "ada")] {
            peer.socket.write_all(&bytes).unwrap();
            assert_eq!(peer.next_frame(), None);
        }
    }
    for kind in KINDS {
        let mut ada = server.log_in(kind, "ada");
        let bytes = ada.framed(&ada.text(1, "bob", "cut short"));
        ada.socket.write_all(&bytes[..bytes.len() - 1]).unwrap();
        ada.socket.shutdown(Shutdown::Write).unwrap();
        assert_eq!(ada.next_frame(), None);
    }
    assert_eq!(bob.catch_up(), []);
}

#[test]
fn frames_may_arrive_a_byte_at_a_time() {
    let server = Server::with(&["ada", "bob"]);
    for kind in KINDS {
        let mut ada = server.connect(kind);
        for byte in
            [ada.login("ada", "pw"), ada.text(7, "bob", "slow")].map(|frame| ada.framed(&frame)).concat()
        {
            ada.socket.write_all(&[byte]).unwrap();
        }
        assert!(ada.is_approved());
        assert_eq!(ada.hear(), Some(Heard::Stored(7)));
    }
}

#[test]
fn a_pack_may_have_no_length_other_forms_and_extra_items() {
    let server = Server::with(&["ada", "bob"]);
    let mut ada = server.log_in(Kind::Packs, "ada");
    let mut pack = b"\x05\0\0\0\0\0\0\0\x98\xc4\x02hi\0\xc0\xcd\x9c\x40\xcc\x05\0\xda\0\x03bob\xc3".to_vec();
    pack.resize(1024, 0xff);
    ada.socket.write_all(&pack).unwrap();
    assert_eq!(ada.hear(), Some(Heard::Stored(40_000)));
    assert_eq!(contents(&server.log_in(Kind::Commands, "bob").catch_up()), ["hi"]);
}

#[test]
fn a_recipient_that_never_reads_holds_up_nobody() {
    let server = Server::with(&["ada", "bob"]);
    let (_bob, mut ada) = (server.log_in(Kind::Packs, "bob"), server.log_in(Kind::Commands, "ada"));
    // More than the sockets' buffers hold.
    ada.send_frames(&(0..8000).map(|id| ada.text(id, "bob", "hello")).collect::<Vec<_>>());
    assert_eq!(ada.catch_up().len(), 8000);
}
