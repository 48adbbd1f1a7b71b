//! Games that stop polling, as they do while a level loads.

use std::time::Duration;

use netcore::Limits;
use netcore::prelude::*;
use netcore_tests::{ms, poll_until, secs};

use crate::games::*;
use crate::rig::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    Server,
    Client,
}

const SIDES: [Side; 2] = [Side::Server, Side::Client];
const CALLS: u32 = 300;

fn stall(rig: &mut Rig, side: Side, (server, client): &(ServerPeer, ClientPeer), duration: Duration) {
    match side {
        Side::Server => rig.sim.stall(server.node(), duration),
        Side::Client => rig.sim.stall(client.node(), duration),
    }
}

#[track_caller]
fn assert_nothing_was_lost(served: &Trace, seen: &Trace) {
    assert_eq!(served.all()[SERVED.len()..], notes("note 1", CALLS));
    assert_eq!(seen.all()[JOINED.len()..], notes("note", CALLS));
}

#[test]
fn half_a_minute_without_polling_loses_nothing() {
    for side in SIDES {
        let mut rig = Rig::simulated(1);
        let pair @ (server, client) = &rig.playing();
        stall(&mut rig, side, pair, secs(30));
        for number in 0..CALLS {
            assert!(!(if side == Side::Server { &server.trace } else { &client.trace }).has("note"));
            server.rpc(Target::All, &Note(number)).unwrap();
            client.rpc(&Note(number)).unwrap();
            rig.pass(ms(100));
        }
        rig.pass(secs(60));
        assert_nothing_was_lost(&server.trace, &client.trace);
    }
}

#[test]
fn a_join_survives_a_stall_of_either_side() {
    for (side, moment) in SIDES.into_iter().flat_map(|side| (0..8).map(move |moment| (side, moment))) {
        let mut rig = Rig::simulated(1);
        let pair @ (server, client) = &rig.pair(Game::default(), View::default());
        rig.sim.set_conditions(client.node(), netcore::Conditions::new().latency(ms(10)));
        rig.pass(ms(10 * moment));
        stall(&mut rig, side, pair, secs(30));
        rig.pass(secs(90));
        server.trace.assert_is(&SERVED, &[]);
        client.trace.assert_is(&JOINED, &[]);
    }
}

#[test]
fn a_peer_that_dies_during_a_stall_is_reported_when_polling_resumes() {
    let mut rig = Rig::simulated(1);
    let [(server, dead_client), (dead_server, client)] = [(); 2].map(|()| rig.playing());
    rig.sim.stall(server.node(), secs(30));
    rig.sim.stall(client.node(), secs(30));
    rig.kill(&dead_client);
    rig.kill(&dead_server);
    rig.pass(secs(30) + ms(1));
    server.trace.assert_is(&SERVED, &["disconnected 1: connection lost"]);
    client.trace.assert_is(&JOINED, &["disconnected: connection lost"]);
}

#[test]
fn a_game_that_hangs_for_good_is_given_up_after_the_longest_stall() {
    let Limits { max_stall, idle_timeout, .. } = Limits::default();
    for side in SIDES {
        let mut rig = Rig::simulated(1);
        let pair @ (server, client) = &rig.playing();
        stall(&mut rig, side, pair, secs(200));
        let other = if side == Side::Server { &client.trace } else { &server.trace };
        rig.pass(max_stall + idle_timeout - secs(2));
        assert!(!other.has("disconnected"));
        rig.pass(secs(3));
        assert!(other.last().ends_with("connection lost"));
        rig.pass(secs(100));
        server.trace.assert_is(&SERVED, &["disconnected 1: connection lost"]);
        client.trace.assert_is(&JOINED, &["disconnected: connection lost"]);
    }
}

/// Stalls one side for two idle timeouts while the other, on its own thread, goes on.
fn stall_for_real(wire: Wire, side: Side, in_callback: bool, limits: Limits) -> (Trace, Trace) {
    let load = move |who, inside| {
        if (who, inside) == (side, in_callback) {
            std::thread::sleep(TIMEOUT * 2);
        }
    };
    let mut game = Game::default().on("secured", move |net, _| {
        (0..CALLS).for_each(|number| net.rpc(Target::All, &Note(number)).unwrap());
        net.flush();
        load(Side::Server, true);
    });
    let mut view = View::default().on("buffered", move |net| {
        (0..CALLS).for_each(|number| net.rpc(&Note(number)).unwrap());
        load(Side::Client, true);
    });
    let (served, seen) = (game.trace.clone(), view.trace.clone());
    let is_over = |trace: &Trace| trace.starting("note").len() == CALLS as usize || trace.has("disconnected");
    let mut server = wire.server().limits(limits.clone()).start(&mut game).unwrap();
    let mut client = wire.client().limits(limits).connect(server.net().join_string(), &mut view).unwrap();
    let finished = Log::default();
    let live = |who, trace: &Trace, poll: &mut dyn FnMut() -> netcore::Result<()>| {
        poll_until(|| poll().map(|()| trace.has("secured")).unwrap());
        load(who, false);
        // Whatever the stall did to the connection comes out in the next poll.
        poll_until(|| poll().map(|()| is_over(trace)).unwrap());
        finished.push(());
        poll_until(|| poll().map(|()| finished.len() == 2).unwrap());
    };
    std::thread::scope(|scope| {
        scope.spawn(|| live(Side::Server, &served, &mut || server.poll(&mut game, ms(10))));
        live(Side::Client, &seen, &mut || client.poll(&mut view, ms(10)));
    });
    (served, seen)
}

#[test]
fn the_keeper_thread_carries_a_stall_between_polls_or_inside_a_callback() {
    let stalls = SIDES.into_iter().flat_map(|side| [(side, false), (side, true)]);
    let cases =
        Wire::REAL.map(|wire| (wire, secs(60))).into_iter().chain([(Wire::Udp, ms(0)), (Wire::Udp, ms(300))]);
    side_by_side(
        stalls.flat_map(|stall| cases.clone().map(move |case| (stall, case))),
        |((side, inside), (wire, max_stall))| {
            let mut limits = impatient();
            limits.max_stall = max_stall;
            let (served, seen) = stall_for_real(wire, side, inside, limits);
            if max_stall > TIMEOUT {
                assert_nothing_was_lost(&served, &seen);
            } else {
                let other = if side == Side::Server { seen } else { served };
                assert!(other.last().ends_with("connection lost"), "{}", other.last());
            }
        },
    );
}

#[test]
fn a_stall_inside_a_callback_is_not_charged_to_those_who_joined_meanwhile() {
    let (mut rig, (game, tickets), mut limits) = (Rig::new(Wire::Udp), Game::waiting(), Limits::default());
    limits.approval_timeout = TIMEOUT;
    let (joiners, trace) = (Log::default(), game.trace.clone());
    let mut game = game.on("approval", move |net, player| {
        if player.unwrap().get() == 1 {
            joiners.push(Client::builder().connect(net.join_string(), &mut ()).unwrap());
            std::thread::sleep(TIMEOUT * 2);
        }
    });
    let mut server = Server::builder().listen(ANY_PORT).limits(limits).start(&mut game).unwrap();
    rig.connect(Client::builder(), server.net().join_string(), View::default());
    rig.until(|| server.poll(&mut game, ms(0)).map(|()| tickets.len() == 2).unwrap());
    server.poll(&mut game, ms(0)).unwrap();
    tickets.take().remove(1).approve();
    server.poll(&mut game, ms(0)).unwrap();
    assert_eq!(trace.last(), "secured 2");
}

#[test]
fn a_hosts_own_player_outlasts_any_pause_of_its_server() {
    side_by_side([secs(60), ms(0)], |max_stall| {
        let mut limits = impatient();
        limits.max_stall = max_stall;
        let mut view = View::default();
        let mut game = Game::default().on("secured", |net, _| {
            std::thread::sleep(TIMEOUT * 2);
            net.rpc(Target::All, &Note(0)).unwrap();
        });
        let (server, player) = (Server::builder().listen(ANY_PORT), Client::builder().limits(limits.clone()));
        let mut host = server.limits(limits).host(player, &mut game, &mut view).unwrap();
        poll_until(|| {
            host.poll(&mut game, &mut view, ms(10)).unwrap();
            view.trace.has("note") || view.trace.has("disconnected") || view.trace.has("failed")
        });
        view.trace.assert_is(&JOINED, &["note: 0"]);
    });
}
