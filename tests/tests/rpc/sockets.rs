use netcore_tests::poll_until;

use crate::fixture::*;

#[test]
fn replays_relays_and_threaded_replies_work_over_real_sockets() {
    let (mut game, mut view) = (Peer::default(), Peer::default());
    let mut server = Server::builder().listen("127.0.0.1:0").start(&mut game).unwrap();
    (0..20).for_each(|number| server.net().rpc(Target::Buffer, &Blob(number, padding(50_000))).unwrap());
    let mut client = Client::builder().connect(server.net().join_string(), &mut view).unwrap();
    client.net().relay(Target::All, &Note(20)).unwrap();
    let request = client.net().request(&Ponder).unwrap();

    std::thread::scope(|scope| {
        poll_until(|| {
            server.poll(&mut game, ms(1)).unwrap();
            client.poll(&mut view, ms(1)).unwrap();
            if let Some(responder) = game.responders.pop() {
                scope.spawn(|| responder.reply(&"from afar".into()).unwrap());
            }
            !view.outcomes.is_empty()
        })
    });
    assert_eq!(view.numbers(), Vec::from_iter(0..=20));
    assert_eq!(view.outcomes, [(request, Ok("from afar".into()))]);
}
