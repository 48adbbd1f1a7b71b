//! The ways that people write handlers. Each must compile without a warning, and run.

use std::error::Error as StdError;
use std::fmt::Write;

use netcore_tests::poll_until;

use crate::fixture::*;

#[derive(Rpc, Serialize, Deserialize)]
struct Say<'a, 'b> {
    #[rpc(key)]
    who: &'a str,
    #[serde(borrow)]
    words: Vec<&'b str>,
}

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = Result<u32, String>)]
struct Parse<'a>(&'a str);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = ())]
struct Ping;

#[derive(Default)]
struct Game(Vec<String>);

mod chat {
    use super::*;

    #[netcore::rpcs(chat)]
    impl Game {
        /// A helper beside the handlers.
        pub fn log(&mut self, line: impl ToString) {
            self.0.push(line.to_string());
        }

        #[rpc]
        fn say<'a>(&mut self, _: &ServerNet, _: Time, from: PlayerId, Say { who, words }: Say<'a, 'a>) {
            self.log(format!("{from} {who} {words:?}"));
        }
    }
}

mod sums {
    use super::*;

    #[netcore::rpcs(sums)]
    impl super::Game {
        /// The `Result` is the reply itself.
        #[rpc]
        pub fn parse(&self, _: &netcore::ServerNet, parse: &Parse) -> Result<u32, String> {
            parse.0.parse().map_err(|_| "not a number".into())
        }

        #[rpc]
        fn ping(
            &mut self,
            _: &ServerNet,
            _: &Ping,
            responder: netcore::Responder<()>,
        ) -> netcore::Result<()> {
            responder.reply(&())
        }
    }
}

#[netcore::rpcs(chat, sums)]
impl ServerCallbacks for Game {
    #[cfg(not(test))]
    #[rpc]
    fn note(&mut self, _: &ServerNet, _: NoSuchType) {}

    #[rpc]
    #[cfg(test)]
    #[inline]
    fn note(&mut self, _: &ServerNet, mut note: Note) -> Result<(), Box<dyn StdError>> {
        note.0 += "1".parse::<u32>()?;
        self.log(note.0);
        Ok(())
    }

    #[relay]
    fn relay_note(&self, _: &ServerNet, _: Target, _: &Note) -> bool {
        true
    }
}

#[derive(Default)]
struct View(Vec<String>);

#[netcore::rpcs]
impl netcore::ClientCallbacks for View {
    #[reply]
    fn parsed(&mut self, _: &ClientNet, reply: Reply<Parse<'_>>) -> Result<(), RequestError> {
        self.0.push(format!("{:?}", reply.result?));
        Ok(())
    }

    #[reply]
    fn pinged(&mut self, _: &ClientNet, _: Time, Reply { result, .. }: Reply<Ping>) {
        self.0.push(format!("{result:?}"));
    }

    #[rpc]
    fn note(&mut self, _: &ClientNet, from: Option<PlayerId>, Note(number): Note) {
        self.0.push(format!("{number} {}", from.unwrap()));
    }
}

#[test]
fn handlers_of_every_form_run_from_every_module() {
    let mut world = World::of(1, Limits::default(), Game::default());
    let client = world.join_as(View::default());
    let (net, player) = (client.net(), client.net().player_id().unwrap());
    net.rpc(&Say { who: "ada", words: vec!["hi"] }).unwrap();
    net.rpc(&Note(1)).unwrap();
    net.request(&Parse("7")).and(net.request(&Parse("x"))).and(net.request(&Ping)).unwrap();
    net.relay(Target::All, &Note(5)).unwrap();
    world.settle();
    assert_eq!(world.game().0, [&format!(r#"{player} ada ["hi"]"#), "2"]);
    assert_eq!(world.sim[&client].0, ["Ok(7)", r#"Err("not a number")"#, "Ok(())", &format!("5 {player}")]);

    world.net.rpc(Target::Buffer, &Say { who: "ada", words: vec![] }).unwrap();
    assert_eq!(world.net.remove_rpcs_by_key::<Say>(None, &"ada"), 1);
}

/// Borrows the frame's state, and is both sides of a host.
struct Frame<'a, W: ?Sized, const STEP: u32>(&'a mut W);

#[netcore::rpcs]
impl<W: Write + ?Sized, const STEP: u32> ServerCallbacks for Frame<'_, W, STEP> {
    #[rpc]
    fn echo(&mut self, net: &ServerNet, note: Note) -> netcore::Result<()> {
        net.rpc(Target::All, &Note(note.0 + STEP))
    }
}

#[netcore::rpcs]
impl<'a, W, const STEP: u32> ClientCallbacks for Frame<'a, W, STEP>
where
    W: Write + ?Sized + 'a,
{
    #[rpc]
    fn show(&mut self, _: &ClientNet, note: Note) -> std::fmt::Result {
        write!(self.0, "{}", note.0)
    }
}

#[test]
fn a_game_can_be_generic_and_borrow() {
    let (mut unused, mut screen) = (String::new(), String::new());
    let game: &mut dyn ServerCallbacks = &mut Frame::<_, 2>(&mut unused);
    let config = Server::builder().listen("127.0.0.1:0");
    let mut host = config.host(Client::builder(), game, &mut Frame::<_, 0>(&mut screen)).unwrap();
    host.client().rpc(&Note(40)).unwrap();
    poll_until(|| {
        host.poll(game, &mut Frame::<_, 0>(&mut screen), ms(1)).unwrap();
        !screen.is_empty()
    });
    assert_eq!(screen, "42");
}

/// No prelude, and every name that the macros might lean on means something else.
#[no_implicit_prelude]
#[allow(dead_code)]
mod hostile {
    struct Result;
    struct Option;
    struct Some;
    struct Ok;
    struct Vec;
    struct Call;
    struct Rpc;
    mod core {}
    mod std {}
    mod netcore {}

    #[derive(::netcore::Rpc, ::serde::Serialize, ::serde::Deserialize)]
    #[rpc(keep_last = 1)]
    pub struct Shadow {
        #[rpc(key)]
        pub r#type: u32,
    }

    pub struct Game(pub u32);

    use ::netcore::ServerCallbacks as Renamed;

    /// Handlers that a macro writes have wrapped types, and names from two places.
    macro_rules! handle {
        ($name:ident, $net:ty, $message:ty) => {
            #[::netcore::rpcs]
            impl Renamed for Game {
                #[rpc]
                fn $name(&mut self, _: $net, first: ::netcore::PlayerId, net: $message) {
                    let _ = first;
                    self.0 = net.r#type;
                }
            }
        };
    }
    handle!(call, &::netcore::ServerNet, Shadow);
}

#[test]
fn the_macros_depend_on_no_name_in_scope() {
    let mut world = World::of(1, Limits::default(), hostile::Game(0));
    world.join().net().rpc(&hostile::Shadow { r#type: 9 }).unwrap();
    world.settle();
    assert_eq!(world.game().0, 9);
}
