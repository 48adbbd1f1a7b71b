//! A server sends a client on to another.

use std::net::SocketAddr;

use netcore::prelude::*;
use netcore::sim::{Node, Simulator};
use netcore::{Error, Limits, ServerKey};
use netcore_tests::{awful_network, ms, secs};
use serde::{Deserialize, Serialize};

use crate::games::{Note, Trace};
use crate::rig::ANY_PORT;

const SECRET: &str = "a secret of both servers";

#[derive(Debug, Serialize, Deserialize)]
struct Purse {
    coins: u32,
    words: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum When {
    #[default]
    Never,
    Approval,
    Ticket,
    Connected,
}

#[derive(Default)]
struct Zone {
    when: When,
    next: String,
    purse: Option<Purse>,
    trace: Trace,
}

impl Zone {
    fn sending(when: When, next: &ServerNet, coins: impl Into<Option<u32>>) -> Self {
        let purse = coins.into().map(|coins| Purse { coins, words: "open sesame".into() });
        Self { when, next: next.join_string(), purse, ..Self::default() }
    }

    fn send_on(&self, net: &ServerNet, player: PlayerId) {
        match &self.purse {
            Some(purse) => net.redirect_with(player, &self.next, purse).unwrap(),
            None => net.redirect(player, &self.next).unwrap(),
        }
    }
}

#[netcore::rpcs]
impl ServerCallbacks for Zone {
    fn on_player_approval(&mut self, net: &ServerNet, approval: &mut Approval<'_>) -> Result<(), Denial> {
        let coins = approval.redirect_data::<Purse>()?.map(|purse| purse.coins);
        self.trace.push(format!("approval {} {coins:?}", approval.login::<&str>()?));
        match self.when {
            When::Approval => self.send_on(net, approval.player()),
            When::Ticket => self.send_on(net, approval.wait().player()),
            _ => {}
        }
        Ok(())
    }

    fn on_player_connected(&mut self, net: &ServerNet, player: PlayerId) {
        self.trace.push("connected".into());
        if self.when == When::Connected {
            net.rpc(player, &Note(9)).unwrap();
            self.send_on(net, player);
        }
    }

    fn on_player_disconnected(&mut self, _: &ServerNet, _: PlayerId, reason: DisconnectReason) {
        self.trace.push(format!("{reason:?}"));
    }

    #[rpc]
    fn note(&mut self, _: &ServerNet, note: Note) {
        self.trace.push(format!("note {}", note.0));
    }
}

#[derive(Default)]
struct Traveller {
    trace: Trace,
    always_reconnects: bool,
    refuses: bool,
    sent_to: Vec<String>,
}

#[netcore::rpcs]
impl ClientCallbacks for Traveller {
    fn on_security_initialized(&mut self, _: &ClientNet, security: Security) {
        self.trace.push(format!("connected, verified {}", security.verified));
    }

    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.trace.push(format!("failed {reason:?}"));
    }

    fn on_disconnected_from_server(&mut self, net: &ClientNet, reason: DisconnectReason) {
        self.trace.push(format!("{reason:?}"));
        if self.always_reconnects {
            net.reconnect();
        }
    }

    fn on_redirecting_to_server(&mut self, net: &ClientNet, address: &str) {
        self.trace.push("redirecting".into());
        self.sent_to.push(address.into());
        if self.refuses {
            net.disconnect();
        }
    }

    #[rpc]
    fn note(&mut self, _: &ClientNet, note: Note) {
        self.trace.push(format!("note {}", note.0));
    }
}

const IN: &str = "connected, verified true";

fn fleet() -> ServerConfig {
    Server::builder().listen(ANY_PORT).redirect_secret(SECRET)
}

fn ada() -> ClientConfig {
    Client::builder().login("ada")
}

struct World {
    sim: Simulator,
    first: Node<ServerNet, Zone>,
    second: Node<ServerNet, Zone>,
}

impl World {
    fn new(seed: u64, when: When, second: ServerConfig) -> Self {
        let mut sim = Simulator::new(seed);
        let second = sim.add_server(second, Zone::default()).unwrap();
        let first = sim.add_server(fleet(), Zone::sending(when, second.net(), 5)).unwrap();
        Self { sim, first, second }
    }

    fn start(&mut self, traveller: Traveller) -> Node<ClientNet, Traveller> {
        self.sim.add_client(ada(), self.first.net().join_string(), traveller).unwrap()
    }

    fn journey(&mut self, traveller: Traveller) -> Vec<String> {
        let client = self.start(traveller);
        self.sim.run_for(secs(15));
        self.sim[&client].trace.all()
    }

    /// A client that has been redirected, and whose packets to the second server are lost until it is mended.
    fn stranded(&mut self) -> Node<ClientNet, Traveller> {
        let client = self.start(Traveller::default());
        self.sim.cut(&self.second);
        assert!(self.sim.run_until(secs(5), |sim| sim[&client].trace.has("redirecting")));
        client
    }
}

#[test]
fn a_redirect_at_approval_is_one_attempt_and_keeps_its_early_calls() {
    for (seed, when) in (0..10).zip([When::Approval, When::Ticket].into_iter().cycle()) {
        let mut world = World::new(seed, when, fleet());
        let client = world.start(Traveller::default());
        world.sim.set_conditions(&client, awful_network());
        client.net().rpc(&Note(1)).unwrap();
        world.sim.run_for(secs(15));
        let World { sim, first, second } = &world;
        assert_eq!(sim[&client].trace.all(), ["redirecting", IN]);
        assert_eq!(sim[&client].sent_to, [second.net().local_addr().to_string()]);
        assert_eq!(sim[first].trace.all(), ["approval ada None"]);
        assert_eq!(sim[second].trace.all(), ["approval ada Some(5)", "connected", "note 1"]);
    }
}

#[test]
fn a_later_redirect_ends_one_connection_and_starts_another() {
    for seed in 0..10 {
        let mut world = World::new(seed, When::Connected, fleet());
        world.sim.set_conditions(&world.first, awful_network());
        let seen = world.journey(Traveller { always_reconnects: seed % 2 == 0, ..Traveller::default() });
        assert_eq!(seen, [IN, "note 9", "Redirected", "redirecting", IN], "seed {seed}");
        assert_eq!(world.sim[&world.first].trace.all(), ["approval ada None", "connected", "Redirected"]);
        assert_eq!(world.sim[&world.second].trace.all(), ["approval ada Some(5)", "connected"]);
    }
}

#[test]
fn redirects_work_on_real_sockets_from_udp_to_tcp() {
    let (mut last, mut traveller) = (Zone::default(), Traveller::default());
    let config = Server::builder().listen("tcp://127.0.0.1:0").redirect_secret(format!(" {SECRET}\r\n"));
    let mut second = config.start(&mut last).unwrap();
    let mut lobby = Zone::sending(When::Connected, second.net(), 7);
    let mut first = fleet().start(&mut lobby).unwrap();
    let mut client = ada().connect(first.net().join_string(), &mut traveller).unwrap();
    netcore_tests::poll_until(|| {
        first.poll(&mut lobby, ms(0)).unwrap();
        second.poll(&mut last, ms(0)).unwrap();
        client.poll(&mut traveller, ms(1)).unwrap();
        traveller.trace.len() == 5
    });
    assert_eq!(traveller.trace.all(), [IN, "note 9", "Redirected", "redirecting", IN]);
    assert_eq!(last.trace.all(), ["approval ada Some(7)", "connected"]);
}

#[test]
fn a_game_can_refuse_a_redirect() {
    for (when, before) in [(When::Approval, &[][..]), (When::Connected, &[IN, "note 9", "Redirected"])] {
        let mut world = World::new(1, when, fleet());
        let seen = world.journey(Traveller { refuses: true, ..Traveller::default() });
        assert_eq!(seen, [before, &["redirecting", "failed Cancelled"]].concat());
        assert_eq!(world.sim[&world.second].trace.len(), 0);
    }
}

#[test]
fn reconnecting_after_a_redirect_starts_from_the_first_server() {
    let mut world = World::new(1, When::Approval, fleet());
    let client = world.start(Traveller::default());
    for _ in 0..20 {
        world.sim.run_for(ms(100));
        client.net().reconnect();
    }
    world.sim.run_for(secs(1));
    assert_eq!(world.sim[&world.second].trace.starting("approval ada Some(5)").len(), 21);
}

#[test]
fn a_loop_ends_in_an_error() {
    for when in [When::Approval, When::Connected] {
        let mut world = World::new(1, when, fleet());
        world.sim[&world.second] = Zone::sending(when, world.first.net(), None);
        let seen = world.journey(Traveller::default());
        assert_eq!(seen.last().unwrap(), "failed TooManyRedirects");
        assert_eq!(seen.iter().filter(|line| *line == "redirecting").count(), 8);
    }
}

#[test]
fn a_player_who_stays_a_while_may_be_redirected_for_ever() {
    let mut world = World::new(1, When::Never, fleet());
    let client = world.start(Traveller::default());
    for hop in 0..20 {
        world.sim.run_for(secs(3));
        let (from, to) =
            if hop % 2 == 0 { (&world.first, &world.second) } else { (&world.second, &world.first) };
        from.net().redirect(from.net().players()[0], to.net().join_string()).unwrap();
    }
    world.sim.run_for(secs(1));
    assert!(client.net().is_connected());
}

#[test]
fn data_sealed_with_another_secret_or_with_none_to_open_it_is_refused() {
    for secret in ["the secret of another fleet", ""] {
        let mut world = World::new(1, When::Approval, fleet().redirect_secret(secret));
        assert_eq!(world.journey(Traveller::default()), ["redirecting", "failed BadRedirect"]);
        assert_eq!(world.sim[&world.second].trace.len(), 0);
    }
}

#[test]
fn data_expires() {
    let mut limits = Limits::default();
    limits.redirect_lifetime = secs(4);
    for (delay, last) in [(3, IN), (5, "failed BadRedirect")] {
        let mut world = World::new(1, When::Approval, fleet().limits(limits.clone()));
        let client = world.stranded();
        world.sim.run_for(secs(delay));
        world.sim.mend(&world.second);
        world.sim.run_for(secs(2));
        assert_eq!(world.sim[&client].trace.all(), ["redirecting", last]);
    }
}

#[test]
fn a_restarted_server_refuses_data_that_its_old_self_may_have_opened() {
    let key = ServerKey::generate().unwrap();
    let config = || Server::builder().listen("10.9.9.9:7100").redirect_secret(SECRET).key(key.clone());
    let mut world = World::new(1, When::Approval, config());
    let client = world.stranded();
    world.sim.kill(&world.second);
    world.sim.run_for(secs(1));
    world.sim.add_server(config(), Zone::default()).unwrap();
    world.sim.run_for(secs(2));
    assert_eq!(world.sim[&client].trace.all(), ["redirecting", "failed BadRedirect"]);
    assert_eq!(world.journey(Traveller::default()), ["redirecting", IN]);
}

#[test]
fn the_second_server_must_hold_the_key_and_is_as_verified_as_the_first() {
    let mut world = World::new(1, When::Approval, fleet());
    let unverified =
        world.sim.add_client(ada(), world.first.net().local_addr(), Traveller::default()).unwrap();
    world.sim.run_for(secs(1));
    assert_eq!(world.sim[&unverified].trace.all(), ["redirecting", "connected, verified false"]);

    world.sim[&world.first].next =
        format!("{}#{}", world.second.net().local_addr(), world.first.net().public_key());
    assert!(world.journey(Traveller::default())[1].starts_with("failed ServerKeyMismatch"));
}

#[test]
fn a_public_address_is_joined_by_the_key_in_the_redirect() {
    let address: SocketAddr = "203.0.113.5:7100".parse().unwrap();
    let mut world = World::new(1, When::Approval, Server::builder().listen(address).redirect_secret(SECRET));
    assert_eq!(world.journey(Traveller::default()), ["redirecting", IN]);
}

#[test]
fn the_largest_data_arrives_beside_the_largest_login() {
    let (mut world, most) = (World::new(1, When::Approval, fleet()), Limits::default().login_data);
    world.sim[&world.first].purse = Some(Purse { coins: 5, words: "w".repeat(most - 4) });
    let config = Client::builder().login(&"a".repeat(most - 3));
    let client = world.sim.add_client(config, world.first.net().join_string(), Traveller::default()).unwrap();
    world.sim.run_for(secs(5));
    assert_eq!(world.sim[&client].trace.all(), ["redirecting", IN]);

    let (net, too_much) = (world.second.net(), Purse { coins: 5, words: "w".repeat(most - 3) });
    let refused = net.redirect_with(net.players()[0], world.first.net().join_string(), &too_much);
    assert!(matches!(refused, Err(Error::TooLarge { .. })), "{refused:?}");
}

#[test]
fn mistakes_are_errors_and_leave_the_player_where_it_is() {
    let mut sim = Simulator::new(1);
    let short = sim.add_server(fleet().redirect_secret("hunter2"), ());
    assert!(short.err().unwrap().to_string().contains("at least 16 bytes"));

    let (host, own) = sim.add_host(Server::builder(), Client::builder(), (), ()).unwrap();
    let (_guest, player) = netcore_tests::join(&mut sim, &host, Client::builder(), ());
    let (net, elsewhere) = (host.net(), host.net().join_string());
    for (result, advice) in [
        (net.redirect(player, "10.1.1.1:7100"), "needs the server's key"),
        (net.redirect(player, format!("0.0.0.0:7100#{}", net.public_key())), "its own machine"),
        (net.redirect_with(player, &elsewhere, &1), "redirect_secret"),
        (net.redirect(own.net().player_id().unwrap(), &elsewhere), "own player"),
    ] {
        assert!(result.unwrap_err().to_string().contains(advice), "{advice}");
    }
    sim.run_for(secs(1));
    assert_eq!(net.player_count(), 2);
}

#[test]
fn a_redirect_that_is_lost_before_the_accept_is_a_timeout_and_no_denial() {
    for when in [When::Approval, When::Connected] {
        let mut world = World::new(1, when, fleet());
        let (first, mut long_ones) = (world.first.net().local_addr(), 0);
        // Of the long packets only the handshake's passes, so the close arrives alone.
        world.sim.intercept(move |datagram| {
            let is_long = datagram.from == first && datagram.bytes.len() > 80;
            long_ones += u32::from(is_long);
            !is_long || long_ones == 1
        });
        let client = world.start(Traveller::default());
        world.sim.run_for(secs(15));
        assert_eq!(world.sim[&client].trace.all(), ["failed Timeout"], "{when:?}");
    }
}
