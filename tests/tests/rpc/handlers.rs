//! What a handler learns, and what its failure costs.

use crate::fixture::*;

#[track_caller]
fn assert_close(a: Time, b: Time) {
    assert!((a - b).max(b - a) <= ms(3), "{a:?} is not {b:?}");
}

#[test]
fn handlers_learn_the_sender_and_the_send_time_on_the_servers_clock() {
    let mut world = World::new();
    world.sim.run_for(secs(100));
    let player = world.dial(Peer::default());
    world.sim.set_conditions(&player, Conditions::new().latency(ms(80)));
    let dialled = world.net.time();
    player.net().rpc(&Note(0)).unwrap();
    world.sim.run_for(secs(5));

    let now = world.net.time();
    assert_close(player.net().time(), now);
    // The calls are sent again later, which must not change their time.
    world.sim.cut(&player);
    player.net().rpc(&Note(1)).unwrap();
    world.net.rpc(Target::All, &Note(2)).unwrap();
    world.settle();
    world.sim.mend(&player);
    world.sim.run_for(secs(5));

    let ([early, up], [down]) = (&world.sim[&world.server].heard[..], &world.sim[&player].heard[..]) else {
        panic!("calls are missing");
    };
    assert_eq!((up.from, down.from), (Some(id(&player)), None));
    assert_close(early.sent_at, dialled);
    assert_close(up.sent_at, now);
    assert_close(down.sent_at, now);
}

#[test]
fn replayed_calls_keep_their_sender_and_time() {
    let mut world = World::new();
    let sender = id(&world.join());
    let first = world.net.time();
    world.net.rpc_from(sender, Target::Buffer, &Note(1)).unwrap();
    world.sim.run_for(secs(7));
    let second = world.net.time();
    world.net.rpc(Target::Buffer, &Note(2)).unwrap();
    world.sim.run_for(secs(7));
    let late = world.join();
    let third = world.net.time();
    world.net.rpc(Target::All, &Note(3)).unwrap();
    world.settle();

    let heard = &world.sim[&late].heard;
    assert_eq!(heard.iter().map(|heard| heard.from).collect::<Vec<_>>(), [Some(sender), None, None]);
    heard.iter().zip([first, second, third]).for_each(|(heard, time)| assert_close(heard.sent_at, time));
}

#[test]
fn a_clients_view_of_the_clock_never_runs_backwards() {
    let mut world = World::new();
    let player = world.join();
    world.sim.set_conditions(&player, awful_network());
    let times = [(); 500].map(|()| {
        player.net().rpc(&Note(0)).unwrap();
        world.sim.run_for(ms(20));
        player.net().time()
    });
    assert!(times.is_sorted());
    assert!((times[499] - world.net.time()).max(world.net.time() - times[499]) < ms(50));
}

#[test]
fn a_handlers_error_is_reported_on_its_own_side_only() {
    let mut world = World::new();
    let player = world.join();
    player.net().rpc(&Ask::Fail).unwrap();
    let request = player.net().request(&Ask::Fail).unwrap();
    world.settle();
    let report = format!("RPC Ask: the handler failed: {SECRET}");
    assert_eq!(std::mem::take(&mut world.game().errors), [report.clone(), report.clone()]);
    assert_eq!(world.sim[&player].outcomes, [(request, Err(RequestError::Failed))]);
    assert!(world.sim[&player].errors.is_empty());

    let request = world.net.request(id(&player), &Ask::Fail).unwrap();
    world.settle();
    assert_eq!(world.game().outcomes, [(request, Err(RequestError::Failed))]);
    assert_eq!(world.sim[&player].errors, [report]);
    assert!(world.game().errors.is_empty() && player.net().is_connected());
}

#[test]
fn the_text_of_a_handlers_error_is_never_sent() {
    let mut world = World::new();
    let player = world.join();
    player.net().request(&Ask::Rant).and(world.net.request(id(&player), &Ask::Rant)).unwrap();
    world.settle();
    assert_eq!((world.game().outcomes.len(), world.sim[&player].outcomes.len()), (1, 1));
    assert!(player.net().stats().bytes_sent + player.net().stats().bytes_received < 5000);
}

#[test]
fn a_panic_in_a_servers_handler_costs_only_its_sender() {
    let mut world = World::new();
    let [culprit, bystander] = world.players();
    culprit.net().rpc(&Note(1)).unwrap();
    let request = culprit.net().request(&Ask::Panic).unwrap();
    culprit.net().rpc(&Note(2)).unwrap();
    world.settle();
    bystander.net().rpc(&Note(3)).unwrap();
    world.settle();

    assert_eq!(world.game().numbers(), [1, 3]);
    assert_eq!(world.game().errors, ["RPC Ask: the handler panicked"]);
    assert_eq!(world.sim[&culprit].outcomes, [(request, Err(RequestError::Disconnected))]);
    assert_eq!(world.sim[&culprit].reasons(), [DisconnectReason::ServerError]);
    assert_eq!(world.net.players(), [id(&bystander)]);
}
