//! `run`, blocking polls, ticks, timers and other threads.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use netcore::Limits;
use netcore::prelude::*;
use netcore_tests::{ms, poll_until, secs};

use crate::games::*;
use crate::rig::*;

const HOUR: Duration = secs(3600);

#[test]
fn endpoints_and_handles_cross_threads() {
    // The check is the compiler's.
    fn shareable<T: Send + Sync + 'static>(value: T) -> T {
        thread::spawn(|| value).join().unwrap()
    }
    let mut server = shareable(Server::builder().listen(ANY_PORT).start(&mut ()).unwrap());
    let mut client = shareable(Client::builder().connect(server.net().join_string(), &mut ()).unwrap());
    let mut host =
        shareable(Server::builder().listen(ANY_PORT).host(Client::builder(), &mut (), &mut ()).unwrap());
    let (net, _) = shareable((client.net().clone(), (server.net().clone(), None::<Ticket>)));
    poll_until(|| {
        server
            .poll(&mut (), ms(0))
            .and(client.poll(&mut (), ms(1)))
            .and(host.poll(&mut (), &mut (), ms(0)))
            .unwrap();
        net.is_connected() && host.client().is_connected()
    });
    assert_eq!((server.net().player_count(), host.server().player_count()), (1, 1));
}

#[test]
fn run_ticks_and_times_while_another_thread_sends_wakes_and_stops() {
    let ((handle, handles), ticks) = (mpsc::channel(), Log::default());
    let ticked = ticks.clone();
    let mut game = Game::default()
        .on("tick", move |_, _| ticked.push(()))
        .on("initialized", move |net, _| handle.send(net.clone()).unwrap());
    let trace = game.trace.clone();
    let running =
        thread::spawn(move || Server::builder().listen(ANY_PORT).handle_signals(false).run(&mut game));
    let (net, mut rig) = (handles.recv().unwrap(), Rig::new(Wire::Udp));
    let client = rig.join(&net);
    net.rpc(Target::All, &Note(0)).unwrap();
    rig.until(|| client.trace.has("note") && ticks.len() > 2);
    net.set_timer(ms(5));
    rig.until(|| trace.has("timer"));
    net.wake();
    rig.until(|| trace.has("wake"));
    net.disconnect();
    rig.until(|| running.is_finished());
    running.join().unwrap().unwrap();
    trace.assert_is(&SERVED, &["timer", "wake", "disconnected 1: the server shut down", "uninitialized"]);

    net.rpc(Target::All, &Note(1)).unwrap();
    net.wake();
    assert_eq!((net.player_count(), trace.last()), (0, "uninitialized".into()));
}

/// Nothing happens on its own for an hour.
fn silent() -> (ServerConfig, ClientConfig) {
    let mut limits = Limits::default();
    (limits.keep_alive, limits.idle_timeout, limits.approval_timeout) = (HOUR, HOUR * 4, HOUR);
    (Server::builder().listen(ANY_PORT).tick_rate(0).limits(limits.clone()), Client::builder().limits(limits))
}

#[test]
fn a_blocking_poll_wakes_for_each_kind_of_work() {
    side_by_side([Role::Client, Role::Host], |seat| {
        let ((config, player), (mut game, tickets), mut view) = (silent(), Game::waiting(), View::default());
        let (served, seen) = (game.trace.clone(), view.trace.clone());
        let (server, client) = if seat == Role::Host {
            let mut host = config.host(player, &mut game, &mut view).unwrap();
            let nets = (host.server().clone(), host.client().clone());
            thread::spawn(
                move || while host.poll(&mut game, &mut view, HOUR).is_ok() && host.is_running() {},
            );
            nets
        } else {
            let mut server = config.start(&mut game).unwrap();
            let mut client = player.connect(server.net().join_string(), &mut view).unwrap();
            let nets = (server.net().clone(), client.net().clone());
            thread::spawn(move || while server.poll(&mut game, HOUR).is_ok() && server.is_running() {});
            thread::spawn(move || while client.poll(&mut view, HOUR).is_ok() && client.is_running() {});
            nets
        };
        let mut rig = Rig::new(Wire::Udp);
        rig.until(|| tickets.len() == 1);
        let acts: [(&dyn Fn(), _, _); 7] = [
            (&|| tickets.take().remove(0).approve(), &seen, IN),
            (&|| server.rpc(Target::All, &Note(0)).unwrap(), &seen, "note"),
            (&|| client.rpc(&Note(0)).unwrap(), &served, "note"),
            (&|| server.wake(), &served, "wake"),
            (&|| _ = server.set_timer(ms(5)), &served, "timer"),
            (&|| client.disconnect(), &seen, "disconnected"),
            (&|| server.disconnect(), &served, "uninitialized"),
        ];
        for (act, trace, expected) in acts {
            // Time to fall asleep, without which this would pass too easily.
            rig.pass(ms(60));
            act();
            rig.until(|| trace.has(expected));
        }
    });
}

fn polls_in(duration: Duration, mut poll: impl FnMut(Duration) -> netcore::Result<()>) -> usize {
    let end = Instant::now() + duration;
    std::iter::from_fn(|| end.checked_duration_since(Instant::now())).map(|left| poll(left).unwrap()).count()
}

#[test]
fn a_blocking_poll_does_not_spin_in_any_stage() {
    let ((config, player), (mut game, tickets), mut view) = (silent(), Game::waiting(), View::default());
    let mut host = config.host(player.clone(), &mut game, &mut view).unwrap();
    let mut client = player.connect(host.server().join_string(), &mut ()).unwrap();
    let (server, remote, seen) = (host.server().clone(), client.net().clone(), view.trace.clone());
    let mut rest_after = |stage: &str, done: &dyn Fn(&Host, &Client) -> bool| {
        poll_until(|| {
            host.poll(&mut game, &mut view, ms(0))
                .and(client.poll(&mut (), ms(1)))
                .map(|()| done(&host, &client))
                .unwrap()
        });
        let polls = [
            polls_in(ms(100), |left| host.poll(&mut game, &mut view, left)),
            polls_in(ms(100), |left| client.poll(&mut (), left)),
        ];
        assert!(polls.iter().all(|&polls| polls < 30), "{stage}: {polls:?}");
    };
    rest_after("handshaking", &|_, _| true);
    rest_after("awaiting approval", &|_, _| tickets.len() == 2);
    tickets.take().into_iter().for_each(Ticket::approve);
    rest_after("playing", &|_, _| remote.is_connected() && seen.has(IN));
    remote.hold();
    server.rpc(Target::All, &Note(0)).unwrap();
    rest_after("holding", &|_, _| seen.has("note"));
    server.disconnect();
    rest_after("stopped", &|host, client| !host.is_running() && !client.is_running());
}

#[test]
fn polling_a_stopped_server_waits_like_any_idle_poll() {
    let mut server = silent().0.start(&mut ()).unwrap();
    server.stop(&mut ()).unwrap();
    assert!(polls_in(ms(50), |left| server.poll(&mut (), left)) < 30);
}

#[derive(Default)]
struct Clockwork {
    ticks: Vec<Duration>,
    timers: Vec<(TimerId, u128)>,
}

impl ServerCallbacks for Clockwork {
    fn on_tick(&mut self, _: &ServerNet, elapsed: Duration) {
        self.ticks.push(elapsed);
    }

    fn on_timer(&mut self, net: &ServerNet, timer: TimerId) {
        self.timers.push((timer, net.time().since_start().as_millis()));
    }
}

#[test]
fn ticks_keep_their_rate_and_a_late_one_covers_those_it_skipped() {
    let mut sim = Rig::simulated(1).sim;
    let server = sim.add_server(Server::builder().tick_rate(60), Clockwork::default()).unwrap();
    sim.run_for(secs(100));
    assert_eq!(std::mem::take(&mut sim[&server].ticks), [secs(1) / 60; 6000]);
    sim.stall(&server, secs(2));
    sim.run_for(secs(2) + ms(20));
    assert_eq!(sim[&server].ticks, [secs(2), secs(1) / 60]);
}

#[test]
fn timers_fire_in_order_repeat_and_can_be_cancelled() {
    let mut sim = Rig::simulated(1).sim;
    let server = sim.add_server(Server::builder().tick_rate(0), Clockwork::default()).unwrap();
    let net = server.net();
    let (late, repeating, early) = (net.set_timer(ms(250)), net.set_interval(ms(100)), net.set_timer(ms(0)));
    net.cancel_timer(net.set_timer(ms(50)));
    net.set_interval(Duration::MAX);
    sim.run_for(ms(350));
    net.cancel_timer(repeating);
    sim.run_for(secs(10));
    assert_eq!(
        sim[&server].timers,
        [(early, 0), (repeating, 100), (repeating, 200), (late, 250), (repeating, 300)]
    );
    assert!(sim[&server].ticks.is_empty());
}
