//! Two builds of a game: each module here stands for one.

use std::borrow::Cow;
use std::fmt::Debug;
use std::marker::PhantomData;

use netcore::rpc::{Call, Decode, Side};

use crate::fixture::*;

const CHANGED: &str = "Changed";
const BAD: &str = "BadArguments";

/// Has a handler for `R` only, and notes each call or error.
struct Reader<R>(Vec<String>, PhantomData<R>);

impl<R: for<'de> Decode<'de, Reply = ()> + Debug> Reader<R> {
    fn route<N: Side>(&mut self, call: &mut Call<'_, N>) {
        call.handle(|rpc: R| self.0.push(format!("{rpc:?}")));
    }

    fn complain(&mut self, error: &RpcError) {
        self.0.extend(format!("{:?}", error.kind).split('(').next().map(String::from));
    }
}

impl<R: for<'de> Decode<'de, Reply = ()> + Debug> ServerCallbacks for Reader<R> {
    fn route_rpc(&mut self, _: &ServerNet, call: &mut Call<'_, ServerNet>) {
        self.route(call);
    }

    fn on_rpc_error(&mut self, _: &ServerNet, _: PlayerId, error: &RpcError) {
        self.complain(error);
    }
}

impl<R: for<'de> Decode<'de, Reply = ()> + Debug> ClientCallbacks for Reader<R> {
    fn route_rpc(&mut self, _: &ClientNet, call: &mut Call<'_, ClientNet>) {
        self.route(call);
    }

    fn on_rpc_error(&mut self, _: &ClientNet, error: &RpcError) {
        self.complain(error);
    }
}

/// What a build that has `R` makes of `sent`, which is the same on either side and in a replay.
pub fn read_as<R: for<'de> Decode<'de, Reply = ()> + Debug + 'static>(sent: &impl Rpc) -> String {
    let mut world = World::of(1, Limits::default(), Reader::<R>(Vec::new(), PhantomData));
    world.net.rpc(Target::Buffer, sent).unwrap();
    let client = world.join_as(Reader::<R>(Vec::new(), PhantomData));
    world.net.rpc(Target::All, sent).unwrap();
    client.net().rpc(sent).unwrap();
    world.settle();
    let read = world.game().0.join(" and ");
    assert_eq!(world.sim[&client].0, [&*read, &*read]);
    assert!(client.net().is_connected());
    read
}

/// Declares types that all go by one name on the wire.
macro_rules! versions {
    ($($item:item)*) => {$(
        #[derive(Rpc, Serialize, Deserialize, Debug)]
        #[rpc(name = "Thing")]
        $item
    )*};
}

#[test]
fn identity_is_the_name_or_the_number_and_not_the_module() {
    #[derive(Rpc, Serialize, Deserialize, Debug)]
    struct Thing(u32);
    #[derive(Rpc, Serialize, Deserialize, Debug)]
    #[rpc(id = 7)]
    struct Seven(u32);
    #[derive(Rpc, Serialize, Deserialize, Debug)]
    #[rpc(id = 7)]
    struct Sept(u32);
    versions!(
        struct Renamed(u32);
    );

    assert_eq!(read_as::<Renamed>(&Thing(1)), "Renamed(1)");
    assert_eq!(read_as::<Sept>(&Seven(1)), "Sept(1)");
    assert_eq!(read_as::<Thing>(&Seven(1)), "Unknown");
}

#[test]
fn the_order_of_first_use_does_not_matter() {
    let mut world = World::new();
    let [a, b] = world.players();
    a.net().rpc(&Note(1)).and(a.net().rpc(&Line(2))).unwrap();
    world.settle();
    b.net().rpc(&Line(3)).and(b.net().rpc(&Note(4))).unwrap();
    world.settle();
    assert_eq!(["Note", "Line"].map(|name| world.game().numbers_of(name)), [[1, 4], [2, 3]]);
}

#[test]
fn an_unknown_call_is_skipped_and_reported_by_name() {
    #[derive(Rpc, Serialize, Deserialize)]
    #[rpc(id = 12)]
    struct Novelty(String);

    let mut world = World::new();
    let player = world.join();
    player.net().rpc(&Novelty("new".into())).and(player.net().rpc(&Note(1))).unwrap();
    world.net.rpc(Target::All, &Novelty("new".into())).and(world.net.rpc(Target::All, &Note(1))).unwrap();
    world.settle();
    for (peer, drops) in
        [(&world.sim[&world.server], world.net.drops()), (&world.sim[&player], player.net().stats().drops)]
    {
        assert!(matches!(&peer.errors[..], [error] if error.starts_with("RPC Novelty: no handler")));
        assert_eq!((peer.numbers(), drops.get(DropReason::UnknownRpc)), (vec![1], 1));
    }
}

#[test]
fn a_clash_is_an_error_at_start_or_at_the_first_send() {
    versions!(
        struct One;
        struct Other;
    );
    struct TwoTypes;
    #[netcore::rpcs]
    impl ServerCallbacks for TwoTypes {
        #[rpc]
        fn one(&mut self, _: &ServerNet, _: One) {}
        #[rpc]
        fn other(&mut self, _: &ServerNet, _: Other) {}
    }
    struct TwoHandlers;
    impl ClientCallbacks for TwoHandlers {
        fn route_rpc(&mut self, _: &ClientNet, call: &mut Call<'_, ClientNet>) {
            call.handle(|_: One| {});
            call.handle(|_: One| {});
        }
    }

    let mut world = World::new();
    let text =
        world.sim.add_server(Server::builder().listen("127.0.0.1:0"), TwoTypes).err().unwrap().to_string();
    assert!(text.contains("identity::One") && text.contains("identity::Other"), "{text}");
    let client = world.sim.add_client(Client::builder(), world.net.join_string(), TwoHandlers);
    assert!(matches!(client, Err(Error::Clash { .. })));
    world.net.rpc(Target::All, &One).unwrap();
    assert!(matches!(world.net.rpc(Target::All, &Other), Err(Error::Clash { .. })));
}

#[test]
fn appended_fields_take_their_defaults_or_are_skipped() {
    versions! {
        struct Unit;
        struct Old { #[serde(alias = "b")] a: u32 }
        struct New { a: u32, #[serde(default)] more: Vec<String> }
        struct Strict { a: u32, more: u8 }
        struct Single(#[serde(default)] u32);
        struct Double(u32, #[serde(default)] bool);
    }
    assert_eq!(read_as::<New>(&Old { a: 1 }), "New { a: 1, more: [] }");
    assert_eq!(read_as::<Old>(&New { a: 1, more: vec!["x".into()] }), "Old { a: 1 }");
    assert_eq!(read_as::<Double>(&Single(1)), "Double(1, false)");
    assert_eq!(read_as::<Single>(&Double(1, true)), "Single(1)");
    assert_eq!(read_as::<Single>(&Unit), "Single(0)");
    assert_eq!(read_as::<Unit>(&Old { a: 1 }), "Unit");
    assert_eq!(read_as::<Strict>(&Old { a: 1 }), BAD);
}

#[test]
fn other_changes_to_fields_are_reported() {
    versions! {
        struct Old { x: u32, y: u32 }
        struct Swapped { y: u32, x: u32 }
        struct Signed { x: i32, y: u32 }
        struct Inserted { x: u32, #[serde(default)] z: u32, y: u32 }
        struct Removed { y: u32 }
        struct Skipped { #[serde(skip)] _x: u32, y: u32 }
        enum NowAnEnum { X(u32), Y(u32) }
    }
    let readers = [read_as::<Swapped>, read_as::<Signed>, read_as::<Inserted>, read_as::<Removed>];
    for read in readers.into_iter().chain([read_as::<Skipped>, read_as::<NowAnEnum>]) {
        assert_eq!(read(&Old { x: 1, y: 2 }), CHANGED);
    }
}

#[test]
fn changes_that_keep_the_bytes_are_compatible() {
    versions! {
        struct Borrowed<'a> { text: &'a str, data: &'a [u8], tag: Cow<'a, str> }
        struct Owned { text: std::string::String, data: Vec<u8>, #[serde(rename = "tag")] label: Box<str>, #[serde(skip)] _seen: bool }
    }
    assert_eq!(
        read_as::<Owned>(&Borrowed { text: "a", data: &[255], tag: "b".into() }),
        r#"Owned { text: "a", data: [255], label: "b", _seen: false }"#
    );
}

#[test]
fn an_enum_can_gain_variants_at_its_end_only() {
    versions! {
        enum Old { Walk, Jump(u8) }
        enum New { Walk, Jump(u8), Fly }
        enum Inserted { Walk, Fly(u8), Jump(u8) }
        enum Numbered { Walk = 1, Run = 2 }
        enum Renumbered { Walk = 2, Run = 1 }
    }
    assert_eq!(read_as::<New>(&Old::Jump(1)), "Jump(1)");
    assert_eq!(read_as::<Old>(&New::Jump(1)), "Jump(1)");
    assert_eq!(read_as::<Old>(&New::Fly), BAD);
    assert_eq!(read_as::<Inserted>(&Old::Jump(1)), CHANGED);
    assert_eq!(read_as::<Renumbered>(&Numbered::Walk), CHANGED);
}

#[test]
fn serde_options_that_change_the_bytes_are_reported() {
    fn doubled<S: serde::Serializer>(value: &u32, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(value * 2)
    }
    #[derive(Serialize, Deserialize, Debug)]
    struct Pair(u32, #[serde(default)] u32);
    versions! {
        struct Plain { a: u32 }
        struct With { #[serde(serialize_with = "doubled")] a: u32 }
        #[derive(Clone)] #[serde(into = "i32")] struct Converted { a: u32 }
        #[serde(transparent)] struct Bare { pair: Pair }
        struct Grown { pair: Pair, #[serde(default)] more: u32 }
    }
    impl From<Converted> for i32 {
        fn from(converted: Converted) -> i32 {
            converted.a as i32
        }
    }
    assert_eq!(read_as::<Plain>(&With { a: 1 }), CHANGED);
    assert_eq!(read_as::<Plain>(&Converted { a: 1 }), CHANGED);
    assert_eq!(read_as::<Bare>(&Grown { pair: Pair(1, 2), more: 3 }), CHANGED);
    assert_eq!(read_as::<Bare>(&Bare { pair: Pair(1, 2) }), "Bare { pair: Pair(1, 2) }");
}

#[test]
fn a_request_with_another_reply_type_is_unsupported() {
    #[derive(Rpc, Serialize, Deserialize)]
    #[rpc(name = "Ponder", reply = u32)]
    struct Count;
    struct Asker(Vec<Result<u32, RequestError>>);
    #[netcore::rpcs]
    impl ClientCallbacks for Asker {
        #[reply]
        fn counted(&mut self, _: &ClientNet, reply: Reply<Count>) {
            self.0.push(reply.result);
        }
    }

    let mut world = World::new();
    let client = world.join_as(Asker(Vec::new()));
    client.net().request(&Count).unwrap();
    world.settle();
    assert_eq!(world.sim[&client].0, [Err(RequestError::Unsupported)]);
    assert_eq!(world.net.drops().get(DropReason::BadArguments), 1);
}

/// A build whose login data, approval data and reply are all `$data`. It notes each that it reads.
macro_rules! build {
    ($name:ident, $value:expr, $data:item) => {
        mod $name {
            use crate::fixture::*;

            #[derive(Serialize, Deserialize, Debug)]
            $data

            #[derive(Rpc, Serialize, Deserialize)]
            #[rpc(reply = Data)]
            pub struct Get;

            pub struct Lobby(pub Vec<String>);
            pub struct Window(pub Vec<String>);

            #[netcore::rpcs]
            impl ServerCallbacks for Lobby {
                fn on_player_approval(&mut self, _: &ServerNet, approval: &mut Approval<'_>) -> Result<(), Denial> {
                    self.0.push(format!("{:?}", approval.login::<Data>()?));
                    approval.approve_with(&$value)
                }

                #[rpc]
                fn get(&mut self, _: &ServerNet, _: Get) -> Data {
                    $value
                }
            }

            #[netcore::rpcs]
            impl ClientCallbacks for Window {
                fn on_pre_start_network(&mut self, _: Role, config: &mut ClientConfig) {
                    config.set_login(&$value);
                }

                fn on_connected_to_server(&mut self, net: &ClientNet, approval: ApprovalData<'_>) {
                    self.0.push(format!("{:?}", approval.read::<Data>().unwrap()));
                    net.request(&Get).unwrap();
                }

                #[reply]
                fn got(&mut self, _: &ClientNet, reply: Reply<Get>) {
                    self.0.push(format!("{:?}", reply.result.unwrap()));
                }
            }
        }
    };
}

build!(first, Data, pub struct Data;);
build!(
    second,
    Data { a: 1 },
    pub struct Data {
        #[serde(default)]
        a: u8,
    }
);
build!(
    third,
    Data { a: 2, b: 3 },
    pub struct Data {
        a: u8,
        #[serde(default)]
        b: u8,
    }
);

#[test]
fn login_data_approval_data_and_replies_can_gain_fields() {
    macro_rules! check {
        ($server:ident reads $login:literal, $client:ident reads $answer:literal) => {
            let mut world = World::of(1, Limits::default(), $server::Lobby(Vec::new()));
            let client = world.join_as($client::Window(Vec::new()));
            assert_eq!(world.game().0, [$login]);
            assert_eq!(world.sim[&client].0, [$answer; 2]);
        };
    }
    check!(first reads "Data", second reads "Data { a: 0 }");
    check!(second reads "Data { a: 0 }", first reads "Data");
    check!(second reads "Data { a: 2 }", third reads "Data { a: 1, b: 0 }");
    check!(third reads "Data { a: 1, b: 0 }", second reads "Data { a: 2 }");
}
