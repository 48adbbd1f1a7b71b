//! The game's decision, at once or by ticket.

use std::sync::Arc;

use netcore::prelude::*;
use netcore::{Error, Limits};
use netcore_tests::{ms, secs};

use crate::games::*;
use crate::rig::*;

#[track_caller]
fn assert_denied(rig: &mut Rig, (server, client): (ServerPeer, ClientPeer), failure: &str) {
    rig.until(|| client.trace.len() > 1);
    client.trace.assert_is(&["pre_start"], &[&format!("failed: {failure}")]);
    server.trace.assert_is(&SERVED[..3], &[]);
    assert_eq!((server.player_count(), client.player_id()), (0, None));
}

#[test]
fn each_denial_reaches_the_client() {
    in_every_seat(|rig| {
        for (denial, failure) in [
            (Denial::because("no"), "denied: no"),
            (Denial::with_code(3, ""), "denied (code 3)"),
            (Denial::SERVER_FULL, "the server is full"),
            (Denial::WRONG_PASSWORD, "wrong password"),
            (Denial::BANNED, "banned from this server"),
            (Denial::BAD_LOGIN_DATA, "bad login data"),
            (Error::QueueFull.into(), "denied"),
        ] {
            let pair = rig.pair(Game::judging(move |_| Err(denial.clone())), View::default());
            pair.1.rpc(&Note(0)).unwrap();
            assert_denied(rig, pair, failure);
        }
    });
}

#[test]
fn login_data_that_does_not_decode_denies() {
    in_every_seat(|rig| {
        let pair = rig.pair(Game::judging(|approval| approval.login::<String>().map(drop)), View::default());
        assert_denied(rig, pair, "bad login data");
    });
}

#[test]
fn approval_data_over_the_limit_denies() {
    let mut rig = Rig::simulated(1);
    let pair =
        rig.pair(Game::judging(|approval| approval.approve_with(&"x".repeat(70_000))), View::default());
    assert_denied(&mut rig, pair, "denied");
}

#[test]
fn the_largest_login_and_approval_data_arrive() {
    in_every_seat(|rig| {
        // Three bytes go to the length.
        let text = "x".repeat(Limits::default().login_data - 3);
        let game = Game::judging(|approval| approval.approve_with(approval.login::<&str>()?));
        let (_server, client) =
            rig.pair_with(Server::builder(), game, Client::builder().login(&text), View::default());
        rig.until(|| client.trace.len() > 1);
        assert!(client.trace.all()[1] == format!("connected: {text}"));
    });
}

#[test]
fn a_panic_in_approval_denies_that_client_only() {
    in_every_seat(|rig| {
        let game =
            Game::judging(|approval| if approval.player().get() == 1 { panic!("private") } else { Ok(()) });
        let pair = rig.pair(game, View::default());
        let net = ServerNet::clone(&pair.0);
        assert_denied(rig, pair, "denied");
        assert_eq!(rig.join(&net).player_id().unwrap().get(), 2, "a denied client's id is not given again");
    });
}

fn waiting(rig: &mut Rig, limits: Limits) -> ((ServerPeer, ClientPeer), Ticket) {
    let (game, tickets) = Game::waiting();
    let pair = rig.pair_with(Server::builder().limits(limits), game, Client::builder(), View::default());
    rig.until(|| tickets.len() == 1);
    (pair, tickets.take().remove(0))
}

#[test]
fn a_ticket_approves_from_another_thread() {
    in_every_seat(|rig| {
        let ((server, client), mut ticket) = waiting(rig, Limits::default());
        ticket.attach(41_u8);
        std::thread::spawn(move || ticket.approve_with("later").unwrap()).join().unwrap();
        rig.until_seen(&client, "buffered");
        server.trace.assert_is(&SERVED, &[]);
        client.trace.assert_is(&["pre_start", "connected: later"], &JOINED[2..]);
        assert_eq!(server.data::<u8>(server.players()[0]).as_deref(), Some(&41));
    });
}

#[test]
fn a_ticket_that_is_denied_dropped_or_kicked_denies() {
    in_every_seat(|rig| {
        let (pair, ticket) = waiting(rig, Limits::default());
        ticket.deny(Denial::because("no"));
        assert_denied(rig, pair, "denied: no");

        let (pair, ticket) = waiting(rig, Limits::default());
        drop(ticket);
        assert_denied(rig, pair, "denied");

        let (pair, ticket) = waiting(rig, Limits::default());
        pair.0.close_connection(ticket.player(), (2, "out"));
        ticket.approve();
        assert_denied(rig, pair, "denied: out (code 2)");
    });
}

#[test]
fn an_expired_ticket_denies_and_cannot_approve() {
    in_every_seat(|rig| {
        let mut limits = Limits::default();
        limits.approval_timeout = ms(100);
        let (pair, ticket) = waiting(rig, limits);
        rig.until_seen(&pair.1, "failed");
        ticket.approve();
        rig.pass(ms(50));
        assert_denied(rig, pair, "timed out waiting for approval");
    });
}

#[test]
fn an_approval_may_outlast_the_connect_and_idle_timeouts() {
    let mut rig = Rig::simulated(1);
    let ((_server, client), ticket) = waiting(&mut rig, Limits::default());
    rig.pass(secs(59));
    ticket.approve();
    rig.pass(secs(60));
    client.trace.assert_is(&JOINED, &[]);
}

#[test]
fn approving_a_client_that_cancelled_makes_no_player() {
    in_every_seat(|rig| {
        let (pair, ticket) = waiting(rig, Limits::default());
        pair.1.disconnect();
        rig.until_seen(&pair.1, "failed");
        ticket.approve();
        rig.pass(ms(50));
        assert_denied(rig, pair, "cancelled");
    });
}

#[test]
fn approving_a_client_that_died_makes_no_player() {
    let mut rig = Rig::simulated(1);
    let ((server, client), ticket) = waiting(&mut rig, Limits::default());
    rig.kill(&client);
    rig.pass(secs(21));
    ticket.approve();
    rig.pass(secs(60));
    server.trace.assert_is(&SERVED[..3], &[]);
}

#[test]
fn attached_data_is_readable_until_the_disconnect_callback_returns() {
    in_every_seat(|rig| {
        let (seen, token) = (Log::default(), Arc::new(()));
        let (kept, attached) = (seen.clone(), Arc::downgrade(&token));
        let game = Game::judging(move |approval| {
            approval.attach(("ada", attached.upgrade()));
            Ok(())
        })
        .on("disconnected", move |net, player| {
            let player = player.unwrap();
            let name = net.data::<(&str, Option<Arc<()>>)>(player).map(|data| data.0);
            kept.push((
                name,
                net.address(player).is_some(),
                net.game_version(player),
                net.is_connected(player),
            ));
        });
        let (server, client) = rig.pair(game, View::default().on("buffered", ClientNet::disconnect));
        rig.until_seen(&server, "disconnected");
        assert_eq!(seen.all(), [(Some("ada"), true, Some(0), false)]);
        assert_eq!((server.address(client.player_id().unwrap()), Arc::strong_count(&token)), (None, 1));
    });
}

#[test]
fn a_request_made_while_connecting_waits_out_a_slow_approval() {
    #[derive(Rpc, serde::Serialize, serde::Deserialize)]
    #[rpc(reply = ())]
    struct Ask;

    #[derive(Default)]
    struct Asker(Vec<Result<(), netcore::RequestError>>);

    #[netcore::rpcs]
    impl ClientCallbacks for Asker {
        #[reply]
        fn answered(&mut self, _: &ClientNet, reply: Reply<Ask>) {
            self.0.push(reply.result);
        }
    }

    let (mut rig, (game, tickets)) = (Rig::simulated(1), Game::waiting());
    let server = rig.serve(Server::builder(), game);
    let client = rig.sim.add_client(Client::builder(), server.join_string(), Asker::default()).unwrap();
    client.net().request(&Ask).unwrap();
    rig.pass(secs(40));
    tickets.take().remove(0).approve();
    rig.pass(secs(60));
    assert_eq!(rig.sim[&client].0, [Err(netcore::RequestError::Unsupported)]);
}
