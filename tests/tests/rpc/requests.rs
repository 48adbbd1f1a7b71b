use RequestError::*;

use crate::fixture::*;

/// A server and a player, of which one asks and the other answers.
struct Pair {
    world: World,
    player: Player,
    server_asks: bool,
}

impl Pair {
    fn both_ways(limits: Limits) -> [Self; 2] {
        [true, false].map(|server_asks| {
            let mut world = World::limited(limits.clone());
            Self { player: world.join(), world, server_asks }
        })
    }

    fn try_ask(&self, request: &impl netcore::rpc::Request) -> netcore::Result<RequestId> {
        match self.server_asks {
            true => self.world.net.request(id(&self.player), request),
            false => self.player.net().request(request),
        }
    }

    fn ask(&mut self, request: &impl netcore::rpc::Request) -> RequestId {
        let id = self.try_ask(request).unwrap();
        self.world.settle();
        id
    }

    fn side(&mut self, server: bool) -> &mut Peer {
        if server { self.world.game() } else { &mut self.world.sim[&self.player] }
    }

    fn responder(&mut self) -> Responder<String> {
        self.side(!self.server_asks).responders.remove(0)
    }

    /// All the outcomes, once any timeout would have fired too.
    fn outcomes(&mut self) -> Vec<(RequestId, Result<String, RequestError>)> {
        self.world.sim.run_for(secs(70));
        self.side(self.server_asks).outcomes.clone()
    }
}

#[test]
fn each_request_has_exactly_one_outcome() {
    for mut pair in Pair::both_ways(Limits::default()) {
        let answered = pair.ask(&Ask::Repeat(3));
        let failed = pair.ask(&Ask::Fail);
        let unsupported = pair.ask(&Riddle);
        let dropped = pair.ask(&Ponder);
        drop(pair.responder());
        let ignored = pair.ask(&Ponder);
        let expected = [
            (answered, Ok("aaa".into())),
            (failed, Err(Failed)),
            (unsupported, Err(Unsupported)),
            (dropped, Err(Failed)),
            (ignored, Err(Timeout)),
        ];
        assert_eq!(pair.outcomes(), expected);
    }
}

#[test]
fn responders_answer_from_other_threads_in_any_order() {
    for mut pair in Pair::both_ways(Limits::default()) {
        let (first, second) = (pair.ask(&Ponder), pair.ask(&Ponder));
        for (responder, text) in [(pair.responder(), "one"), (pair.responder(), "two")].into_iter().rev() {
            std::thread::spawn(move || responder.reply(&text.into())).join().unwrap().unwrap();
        }
        assert_eq!(pair.outcomes(), [(second, Ok("two".into())), (first, Ok("one".into()))]);
    }
}

#[test]
fn a_reply_after_the_timeout_is_ignored() {
    for mut pair in Pair::both_ways(limits(|limits| limits.request_timeout = secs(3))) {
        let request = pair.ask(&Ponder);
        pair.world.sim.run_for(ms(1900));
        assert_eq!(pair.side(pair.server_asks).outcomes, []);
        pair.world.sim.run_for(ms(200));
        pair.responder().reply(&"late".into()).unwrap();
        assert_eq!(pair.outcomes(), [(request, Err(Timeout))]);
        assert!(pair.player.net().is_connected());
    }
}

#[test]
fn open_requests_fail_before_the_disconnect_callback() {
    let endings: [fn(&mut Pair); 4] = [
        |pair| pair.player.net().disconnect(),
        |pair| pair.world.net.close_connection(id(&pair.player), "out"),
        |pair| pair.world.net.disconnect(),
        |pair| pair.world.sim.cut(&pair.player),
    ];
    for end in endings {
        for mut pair in Pair::both_ways(Limits::default()) {
            let requests = [pair.ask(&Ponder), pair.ask(&Ponder)];
            end(&mut pair);
            assert_eq!(pair.outcomes(), requests.map(|request| (request, Err(Disconnected))));
            assert!(matches!(pair.side(pair.server_asks).ends[..], [(_, 2)]));
            pair.responder().reply(&"to nobody".into()).unwrap();
            assert!(matches!(pair.try_ask(&Ponder), Err(Error::PlayerLeft | Error::NotConnected)));
        }
    }
}

#[test]
fn a_request_made_while_connecting_fails_with_the_attempt() {
    let mut world = World::new();
    let player = world.dial(Peer::default());
    world.sim.cut(&player);
    let request = player.net().request(&Ponder).unwrap();
    world.sim.run_for(secs(60));
    assert_eq!(world.sim[&player].outcomes, [(request, Err(Disconnected))]);
}

#[test]
fn a_responder_from_before_a_reconnect_answers_nothing() {
    for mut pair in Pair::both_ways(Limits::default()) {
        let old = pair.ask(&Ponder);
        pair.player.net().reconnect();
        pair.world.sim.run_for(secs(3));
        let new = pair.ask(&Ponder);
        pair.responder().reply(&"old".into()).unwrap();
        pair.responder().reply(&"new".into()).unwrap();
        assert_ne!(old, new);
        assert_eq!(pair.outcomes(), [(old, Err(Disconnected)), (new, Ok("new".into()))]);
    }
}

#[test]
fn open_requests_are_limited_until_they_have_outcomes() {
    for mut pair in Pair::both_ways(limits(|limits| limits.open_requests = 2)) {
        pair.ask(&Ponder);
        pair.ask(&Ponder);
        assert!(matches!(pair.try_ask(&Ponder), Err(Error::TooMany { limit: 2, .. })));
        drop(pair.responder());
        pair.world.settle();
        pair.ask(&Ponder);
        assert_eq!(pair.outcomes().len(), 3);
    }
}

#[test]
fn a_reply_that_is_too_large_fails_the_request() {
    let small = limits(|limits| (limits.message_to_client, limits.message_to_server) = (100, 100));
    for mut pair in Pair::both_ways(small) {
        // The text's length takes one byte.
        let (fits, too_large) = (pair.ask(&Ask::Repeat(99)), pair.ask(&Ask::Repeat(100)));
        assert_eq!(pair.outcomes(), [(fits, Ok("a".repeat(99))), (too_large, Err(Failed))]);
        assert!(pair.side(!pair.server_asks).errors[0].contains("raise Limits::message_to_"));
    }
}

#[test]
fn a_hold_keeps_a_reply_beyond_the_timeout() {
    let [_, mut pair] = Pair::both_ways(Limits::default());
    pair.player.net().hold();
    let (answered, ignored) = (pair.ask(&Ask::Repeat(1)), pair.ask(&Ponder));
    assert_eq!(pair.outcomes(), []);
    pair.player.net().release();
    assert_eq!(pair.outcomes(), [(answered, Ok("a".into())), (ignored, Err(Timeout))]);
}

#[test]
fn a_held_client_answers_on_release() {
    let [mut pair, _] = Pair::both_ways(Limits::default());
    pair.player.net().hold();
    let request = pair.ask(&Ask::Repeat(1));
    assert_eq!(pair.world.game().outcomes, []);
    pair.player.net().release();
    assert_eq!(pair.outcomes(), [(request, Ok("a".into()))]);
}

#[test]
fn a_reply_that_arrived_during_a_stall_beats_its_timeout() {
    for mut pair in Pair::both_ways(Limits::default()) {
        let request = pair.ask(&Ponder);
        match pair.server_asks {
            true => pair.world.sim.stall(&pair.world.server, secs(40)),
            false => pair.world.sim.stall(&pair.player, secs(40)),
        }
        pair.responder().reply(&"in time".into()).unwrap();
        assert_eq!(pair.outcomes(), [(request, Ok("in time".into()))]);
    }
}

#[test]
fn replies_match_their_requests_on_an_awful_network() {
    for mut pair in Pair::both_ways(Limits::default()) {
        pair.world.sim.set_conditions(&pair.player, awful_network());
        let ask = |times| (pair.try_ask(&Ask::Repeat(times)).unwrap(), Ok("a".repeat(times)));
        let expected: Vec<_> = (0..200).map(ask).collect();
        assert_eq!(pair.outcomes(), expected);
    }
}

#[test]
fn an_outcome_without_a_handler_is_reported_by_the_requests_name() {
    #[derive(Rpc, Serialize, Deserialize)]
    #[rpc(reply = u8, unordered, channel = 3)]
    struct Forgotten;

    for mut pair in Pair::both_ways(Limits::default()) {
        pair.ask(&Forgotten);
        assert_eq!(pair.outcomes(), []);
        let errors = &pair.side(pair.server_asks).errors;
        assert!(matches!(&errors[..], [error] if error.starts_with("RPC Forgotten: no handler")));
    }
}

#[test]
fn a_reply_that_does_not_decode_fails_the_request_and_is_reported() {
    /// Another build's idea of what the name means.
    type String = [u8; 2];
    #[derive(Rpc, Serialize, Deserialize)]
    #[rpc(reply = String)]
    struct Ponder;
    struct Oracle;
    impl ServerCallbacks for Oracle {
        fn route_rpc(&mut self, _: &ServerNet, call: &mut netcore::rpc::Call<'_, ServerNet>) {
            call.handle(|_: Ponder| [9, 9]);
        }
    }

    let mut world = World::of(1, Limits::default(), Oracle);
    let player = world.join();
    let request = player.net().request(&crate::fixture::Ponder).unwrap();
    world.sim.run_for(secs(70));
    assert_eq!(world.sim[&player].outcomes, [(request, Err(Failed))]);
    assert!(matches!(&world.sim[&player].errors[..], [error] if error.contains("bad arguments")));
}
