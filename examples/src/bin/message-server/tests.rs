//! What a test cannot afford to reach in a running program.

use netcore::prelude::*;
use netcore_examples::native::Credentials;
use netcore_tests::{ms, poll_until};

use crate::lobby::Lobby;
use crate::post::{self, Database};

struct Visitor(Option<ConnectFailure>);

impl ClientCallbacks for Visitor {
    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.0 = Some(reason);
    }
}

/// Lowered, as 20,000 take more open files than many systems allow.
#[test]
fn a_login_past_the_last_place_is_denied() {
    assert_eq!(crate::config().max_players, 20_000);
    let folder = tempfile::tempdir().unwrap();
    let (post, clerk) = post::open(Database::open(&folder.path().join("db")).unwrap());
    let mut lobby = Lobby::new(post, |net| drop(clerk.start(net.clone())));
    let mut server = crate::config().max_players(2).listen("127.0.0.1:0").start(&mut lobby).unwrap();
    let visits = ["ada", "bob", "cy"].map(|username| {
        let config = Client::builder().login(&Credentials { username, password: "pw", register: true });
        let mut visitor = Visitor(None);
        let mut client = config.connect(server.net().join_string(), &mut visitor).unwrap();
        poll_until(|| {
            server.poll(&mut lobby, ms(1)).and(client.poll(&mut visitor, ms(1))).unwrap();
            client.net().is_connected() || visitor.0.is_some()
        });
        (client, visitor.0)
    });
    assert_eq!(visits.map(|(_, failure)| failure), [None, None, Some(ConnectFailure::ServerFull)]);
}
