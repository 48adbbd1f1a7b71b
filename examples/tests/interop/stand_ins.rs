use netcore::dialect::{Dialect, GuestMessage};
use netcore::prelude::*;
use netcore_examples::classic::{
    self, Announce, Bullet, Name, NewBullets, RemoveBullets, ServerInfo, Update,
};
use netcore_examples::{commands, packs};
use netcore_tests::{ms, poll_until};

use crate::{Running, python};

#[derive(Default)]
struct View {
    failure: Option<ConnectFailure>,
    greeted: bool,
    account: Option<commands::LoginRsp>,
    info: Option<ServerInfo>,
    texts: Vec<(i32, String)>,
    bullets: Vec<Bullet>,
    errors: usize,
}

#[netcore::rpcs]
impl ClientCallbacks for View {
    fn on_guest_message(&mut self, _: &ClientNet, message: GuestMessage<'_>) {
        self.greeted |= message.read::<packs::Connected>().is_some();
    }

    fn on_connected_to_server(&mut self, _: &ClientNet, approval: ApprovalData<'_>) {
        (self.account, self.info) = (approval.message(), approval.message());
    }

    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.failure = Some(reason);
    }

    fn on_rpc_error(&mut self, _: &ClientNet, _: &RpcError) {
        self.errors += 1;
    }

    #[rpc]
    fn command(&mut self, _: &ClientNet, text: commands::Text) {
        self.texts.push((text.message_id, text.content));
    }

    #[rpc]
    fn pack(&mut self, _: &ClientNet, text: packs::Text<'_>) {
        self.texts.push((text.message_id, text.content.unwrap().into()));
    }

    #[rpc]
    fn removed(&mut self, net: &ClientNet, removed: RemoveBullets) -> netcore::Result<()> {
        assert_eq!(removed.ids, [40]);
        net.rpc(&Update { rotation: 90.5, firing: true, vx: 0.5, vy: -1.0 })
    }

    #[rpc]
    fn fired(&mut self, _: &ClientNet, fired: NewBullets) {
        self.bullets.extend(fired.bullets);
    }
}

/// Plays until `done` holds or the attempt ends.
fn play(
    config: ClientConfig,
    address: &str,
    begin: impl Fn(&ClientNet),
    done: impl Fn(&View) -> bool,
) -> View {
    let mut view = View::default();
    let mut client = config.connect(address, &mut view).unwrap();
    begin(client.net());
    poll_until(|| {
        client.poll(&mut view, ms(10)).unwrap();
        done(&view) || !client.is_running()
    });
    client.stop(&mut view).unwrap();
    view
}

/// Is denied, logs in, and has texts sent back in reverse, each after a message that it does not know.
fn converse(
    name: &str,
    config: fn(&str) -> ClientConfig,
    say: fn(&ClientNet, i32, &str),
    longest: usize,
) -> View {
    let (mut stand_in, [address]) = Running::start(python("stand_in.py").arg(name));
    let denied = play(config("wrong"), &address, |_| {}, |_| false);
    assert!(matches!(denied.failure, Some(ConnectFailure::Denied { text, .. }) if !text.is_empty()));

    let texts = [(200, "héllo 🎲".into()), (0, "?".into()), (i32::MIN, "ab".repeat(longest / 2))];
    let begin = |net: &ClientNet| texts.iter().for_each(|(id, text): &(_, String)| say(net, *id, text));
    let view = play(config("right"), &address, begin, |view| view.texts.len() == 3);
    assert_eq!(view.texts, texts.map(|(id, text)| (id, text.chars().rev().collect())));
    assert_eq!(view.errors, 3);
    assert!(stand_in.0.wait().unwrap().success());
    view
}

#[test]
#[ignore = "needs protobuf and msgpack from PyPI"]
fn a_client_talks_to_a_command_server() {
    let config = |password: &str| {
        let login = commands::LoginReq { username: "Zoë".into(), password: password.into() };
        Client::builder().dialect(Dialect::command_stream::<commands::LoginReq>()).login_message(&login)
    };
    let say = |net: &ClientNet, message_id, text: &str| {
        net.rpc(&commands::Text { message_id, content: text.into(), ..Default::default() }).unwrap();
    };
    let account = commands::LoginRsp { result: 0, userid: 7, username: "Zoë".into(), glod: -300 };
    assert_eq!(converse("commands", config, say, 32_748).account, Some(account));
}

#[test]
#[ignore = "needs protobuf and msgpack from PyPI"]
fn a_client_talks_to_a_pack_server() {
    let config = |password: &str| {
        let login = packs::Login {
            username: Some("Zoë".into()),
            password: Some(password.into()),
            ..Default::default()
        };
        Client::builder().dialect(Dialect::fixed_packs::<packs::Login>()).login_message(&login)
    };
    let say = |net: &ClientNet, message_id, text: &str| {
        net.rpc(&packs::Text { message_id, content: Some(text), ..Default::default() }).unwrap();
    };
    assert!(converse("packs", config, say, 1002).greeted);
}

#[test]
#[ignore = "needs protobuf and msgpack from PyPI"]
fn a_client_plays_on_an_arena_server() {
    let (mut stand_in, [address]) = Running::start(python("stand_in.py").arg("arena"));
    let config =
        Client::builder().dialect(classic::dialect()).login_message(&Announce { name: Name::new("Zoë") });
    let view = play(config, &address, |_| {}, |view| !view.bullets.is_empty());

    let map =
        classic::Map::new(256, 128, [vec![9; 300], [0, 1].repeat(16_000), vec![0; 468]].concat()).unwrap();
    assert!(view.info == Some(ServerInfo { sequence: 0xdead_beef, map, player_id: -3, x: 1.5, y: 2.5 }));
    assert_eq!(
        view.bullets,
        [Bullet { id: 41, x: 90.5, y: 0.0, vx: 0.5, vy: -1.0, radius: 0.25, weapon: 1 }]
    );
    assert_eq!(view.errors, 0);
    assert!(stand_in.0.wait().unwrap().success());
}
