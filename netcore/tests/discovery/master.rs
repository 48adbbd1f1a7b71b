//! A master's rules, on a virtual clock and with public addresses.

use netcore::discovery::{Filter, GameEntry};
use netcore::master::protocol::{LEASE, ListingId, Page, Query, Refusal, Register, Withdraw};
use netcore::master::{Browser, ListError, Master};
use netcore::prelude::*;
use netcore::sim::{Node, Simulator};
use netcore_tests::{awful_network, ms, secs};

use crate::rig::{Witness, listing, names};

type Visitor = Node<ClientNet, Witness>;

struct World {
    sim: Simulator,
    master: String,
    port: u16,
}

impl World {
    fn new(master: impl ServerCallbacks + 'static) -> Self {
        let mut sim = Simulator::new(1);
        let master = sim.add_server(Server::builder().listen("203.0.113.1:7200"), master).unwrap();
        Self { sim, master: master.net().join_string(), port: 1000 }
    }

    fn add<G: ClientCallbacks + 'static>(&mut self, ip: &str, token: &str, game: G) -> Node<ClientNet, G> {
        let node = self.sim.add_client(Client::builder().login(token), &self.master, game).unwrap();
        self.port += 1;
        self.sim.rebind(&node, (ip.parse::<std::net::IpAddr>().unwrap(), self.port).into());
        node
    }

    fn visit(&mut self, ip: &str, token: &str) -> Visitor {
        let node = self.add(ip, token, Witness::default());
        assert!(
            self.sim.run_until(secs(30), |sim| node.net().is_connected() || sim[&node].failure.is_some())
        );
        node
    }

    fn register_all(&mut self, from: &Visitor, calls: Vec<Register>) -> Vec<Result<(), Refusal>> {
        for batch in calls.chunks(2000) {
            let expected = self.sim[from].verdicts.len() + batch.len();
            batch.iter().for_each(|call| _ = from.net().request(call).unwrap());
            assert!(self.sim.run_until(secs(30), |sim| sim[from].verdicts.len() == expected));
        }
        std::mem::take(&mut self.sim[from].verdicts)
    }

    fn register(&mut self, from: &Visitor, call: Register) -> Result<(), Refusal> {
        self.register_all(from, vec![call]).remove(0)
    }

    fn page(&mut self, from: &Visitor, filter: Filter, after: Option<ListingId>) -> Result<Page, Refusal> {
        from.net().request(&Query { filter, after }).unwrap();
        assert!(self.sim.run_until(secs(30), |sim| !sim[from].pages.is_empty()));
        self.sim[from].pages.remove(0)
    }

    fn list_from(&mut self, ip: &str, filter: Filter) -> Result<Vec<GameEntry>, ListError> {
        let browser = self.add(ip, "", Browser::new(filter));
        assert!(
            self.sim.run_until(secs(60), |_| !browser.net().is_connected()
                && browser.net().player_id().is_some())
        );
        self.sim.run_for(secs(1) / 100);
        self.sim[&browser].take_outcome().unwrap()
    }

    fn addresses(&mut self) -> Vec<String> {
        self.list_from("192.0.2.200", Filter::new())
            .unwrap()
            .iter()
            .map(|game| game.address.to_string())
            .collect()
    }
}

#[test]
fn without_the_token_a_server_lists_only_the_address_that_it_has() {
    let mut world = World::new(Master::new().token("sesame\r\n"));
    let (stranger, operator) = (world.visit("192.0.2.1", ""), world.visit("192.0.2.2", "sesame"));
    assert_eq!(world.register(&stranger, listing(1, "0.0.0.0:7100")), Ok(()));
    assert_eq!(world.register(&stranger, listing(2, "192.0.2.1:7101")), Ok(()));
    for other in ["198.51.100.7:7100", "127.0.0.1:7100", "[::ffff:198.51.100.7]:7100", "[2001:db8::1]:7100"] {
        let refusal = Refusal::NotYourAddress([192, 0, 2, 1].into());
        assert_eq!(world.register(&stranger, listing(3, other)), Err(refusal));
    }
    assert_eq!(world.register(&operator, listing(4, "198.51.100.7:7100")), Ok(()));
    assert_eq!(world.addresses(), ["192.0.2.1:7100", "192.0.2.1:7101", "198.51.100.7:7100"]);
}

#[test]
fn a_wrong_token_is_denied_and_cannot_be_guessed_at_for_long() {
    let mut world = World::new(Master::new().token("sesame"));
    let mut attempt = |ip, token| {
        let visitor = world.visit(ip, token);
        world.sim[&visitor].failure.as_ref().map(ToString::to_string)
    };
    (0..30).for_each(|_| assert_eq!(attempt("192.0.2.1", "sesam").unwrap(), "denied: wrong token"));
    assert!(attempt("192.0.2.1", "sesame").unwrap().contains("too many wrong tokens"));
    assert_eq!(attempt("192.0.2.2", "sesame"), None);

    let mut tokenless = World::new(Master::new().token(" "));
    let (guesser, blank) = (tokenless.visit("192.0.2.1", "any"), tokenless.visit("192.0.2.1", " "));
    assert!(tokenless.sim[&guesser].failure.is_some());
    assert!(tokenless.register(&blank, listing(1, "198.51.100.7:7100")).is_err());
}

#[test]
fn nobody_can_overwrite_or_withdraw_anothers_listing() {
    let mut world = World::new(Master::new());
    let [owner, neighbour, thief] = ["192.0.2.1", "192.0.2.1", "192.0.2.66"].map(|ip| world.visit(ip, ""));
    let original = listing(1, "192.0.2.1:7100");
    world.register(&owner, original.clone()).unwrap();

    // One has the address but not the secret, and the other the secret but not the address.
    world.register(&neighbour, listing(2, "192.0.2.1:7100")).unwrap();
    let withdraw =
        |n, address: &str| Withdraw { secret: listing(n, address).secret, address: address.parse().unwrap() };
    neighbour.net().rpc(&withdraw(2, "192.0.2.1:7100")).unwrap();
    world.register(&thief, listing(1, "0.0.0.0:7100")).unwrap();
    thief.net().rpc(&withdraw(1, "0.0.0.0:7100")).unwrap();
    thief.net().rpc(&withdraw(1, "192.0.2.1:7100")).unwrap();
    assert_eq!(world.list_from("192.0.2.200", Filter::new()).unwrap(), [original.entry]);

    owner.net().rpc(&withdraw(1, "0.0.0.0:7100")).unwrap();
    assert_eq!(world.addresses(), [""; 0]);
}

#[test]
fn a_listing_lasts_while_it_is_renewed_and_a_killed_servers_ends_within_30_seconds() {
    let mut world = World::new(Master::new().max_per_address(1));
    let server = world.visit("192.0.2.1", "");
    for _ in 0..5 {
        world.register(&server, listing(1, "0.0.0.0:7100")).unwrap();
        world.sim.run_for(LEASE - secs(1));
        assert_eq!(world.addresses().len(), 1);
    }
    world.register(&server, listing(1, "0.0.0.0:7100")).unwrap();
    world.sim.kill(&server);
    world.sim.run_for(secs(22));
    assert_eq!(world.addresses(), [""; 0]);
    let successor = world.visit("192.0.2.1", "");
    assert_eq!(world.register(&successor, listing(2, "0.0.0.0:7100")), Ok(()));
}

#[test]
fn listings_are_bounded_for_each_address_and_in_all_and_strangers_cannot_crowd_the_operator_out() {
    let mut world = World::new(Master::new().token("sesame").max_per_address(2).max_listings(3));
    let mut n = 0;
    let mut register = |ip, token| {
        let visitor = world.visit(ip, token);
        n += 1;
        world.register(&visitor, listing(n, "0.0.0.0:7100"))
    };
    let one_household = ["2001:db8::1", "2001:db8::2", "2001:db8::3"].map(|ip| register(ip, ""));
    assert_eq!(one_household, [Ok(()), Ok(()), Err(Refusal::AddressFull)]);
    assert_eq!(["192.0.2.1", "192.0.2.2"].map(|ip| register(ip, "")), [Ok(()), Err(Refusal::ListFull)]);
    let operators = [(); 4].map(|()| register("192.0.2.3", "sesame"));
    assert_eq!(operators, [Ok(()), Ok(()), Ok(()), Err(Refusal::ListFull)]);
    assert_eq!(world.addresses().len(), 6);
}

#[test]
fn an_entry_over_its_limits_is_refused() {
    let mut world = World::new(Master::new());
    let server = world.visit("192.0.2.1", "");
    let faults: [fn(&mut GameEntry); 5] = [
        |entry| entry.name = "n".repeat(129),
        |entry| entry.game_type = "t".repeat(129),
        |entry| entry.data.extend((0..17).map(|key| (key.to_string(), String::new()))),
        |entry| entry.data.extend([("k".into(), "\0".repeat(140))]),
        |entry| entry.address.set_port(0),
    ];
    for fault in faults {
        let mut call = listing(1, "0.0.0.0:7100");
        fault(&mut call.entry);
        assert_eq!(world.register(&server, call), Err(Refusal::BadEntry));
    }
}

#[test]
fn a_filter_over_its_limit_is_an_error_that_says_so() {
    let outcome = World::new(Master::new()).list_from("192.0.2.1", Filter::new().game_type("t".repeat(5000)));
    assert!(outcome.unwrap_err().to_string().contains("4096 bytes in a filter"));
}

#[test]
fn one_address_cannot_hog_requests_or_connections() {
    let mut world = World::new(Master::new().max_per_address(2));
    let greedy = world.visit("192.0.2.1", "");
    let verdicts = world.register_all(&greedy, vec![listing(1, "0.0.0.0:7100"); 100]);
    assert_eq!(verdicts.iter().filter(|verdict| **verdict == Err(Refusal::TooFast)).count(), 40);

    let query = Query { filter: Filter::new(), after: None };
    (0..300).for_each(|_| greedy.net().rpc(&query).unwrap());
    assert!(matches!(world.list_from("192.0.2.1", Filter::new()), Err(ListError::Refused(Refusal::TooFast))));
    assert_eq!(world.addresses().len(), 1);

    world.sim.run_for(secs(3));
    let crowd: Vec<_> = (0..260).map(|_| world.visit("192.0.2.1", "")).collect();
    assert_eq!(crowd.iter().filter(|node| node.net().is_connected()).count(), 257);
    crowd[0].net().disconnect();
    world.sim.run_for(secs(1));
    assert!(world.visit("192.0.2.1", "").net().is_connected());
}

#[test]
fn a_loopback_listing_is_shown_only_on_the_masters_machine() {
    let mut world = World::new(Master::new());
    let server = world.visit("127.0.0.1", "");
    world.register(&server, listing(1, "0.0.0.0:7100")).unwrap();
    assert_eq!(world.addresses(), [""; 0]);
    assert_eq!(world.list_from("127.0.0.1", Filter::new()).unwrap().len(), 1);
}

#[test]
fn a_long_list_comes_whole_in_pages_whatever_the_filter() {
    let mut world = World::new(Master::new().token("sesame"));
    let operator = world.visit("192.0.2.1", "sesame");
    let verdicts = world.register_all(&operator, (0..20_000).map(|n| listing(n, "0.0.0.0:7100")).collect());
    assert!(verdicts.iter().all(Result::is_ok));

    let mut everything = world.list_from("192.0.2.200", Filter::new()).unwrap();
    everything.dedup();
    assert_eq!(everything.len(), 20_000);
    let few = world.list_from("192.0.2.200", Filter::new().name_contains("GAME 1999")).unwrap();
    assert_eq!((few.len(), &*few[0].name, &*few[10].name), (11, "game 1999", "game 19999"));
}

#[test]
fn a_list_crosses_a_bad_network_with_names_that_are_safe_to_print() {
    let mut world = World::new(Master::new());
    let (server, mut call) = (world.visit("192.0.2.1", ""), listing(1, "0.0.0.0:7100"));
    call.entry.name = "den\n\u{1b}[2J".into();
    world.register(&server, call).unwrap();
    let browser = world.add("192.0.2.2", "", Browser::new(Filter::new()));
    world.sim.set_conditions(&browser, awful_network());
    world.sim.run_for(secs(15));
    assert_eq!(names(&world.sim[&browser].take_outcome().unwrap().unwrap()), [r"den\n\u{1b}[2J"]);
}

/// A master with so many pages left, all empty.
struct Pages(usize);

#[netcore::rpcs]
impl ServerCallbacks for Pages {
    #[rpc]
    fn query(&mut self, _: &ServerNet, _: Query) -> Result<Page, Refusal> {
        self.0 -= 1;
        let next = (self.0 > 0).then(|| serde_json::from_value(vec![0; 16].into()).unwrap());
        Ok(Page { games: Vec::new(), next })
    }
}

#[test]
fn a_server_that_is_no_master_or_never_ends_is_an_error() {
    let error = World::new(()).list_from("192.0.2.1", Filter::new()).unwrap_err();
    assert!(error.to_string().contains("may not be a master"), "{error}");
    assert!(matches!(
        World::new(Pages(usize::MAX)).list_from("192.0.2.1", Filter::new()),
        Err(ListError::TooLong)
    ));
}

#[test]
fn an_entry_and_a_filter_may_reach_their_limits() {
    let mut world = World::new(Master::new());
    let server = world.visit("192.0.2.1", "");
    let mut call = listing(1, "0.0.0.0:7100");
    (call.entry.name, call.entry.game_type) = ("n".repeat(128), "t".repeat(128));
    call.entry.data = (0..16).map(|key| (key.to_string(), String::new())).collect();
    assert_eq!(world.register(&server, call), Ok(()));
    for (len, fits) in [(4064, true), (4097, false)] {
        assert_eq!(world.list_from("192.0.2.1", Filter::new().game_type("t".repeat(len))).is_ok(), fits);
    }
}

#[test]
fn by_default_an_address_has_256_listings_and_250_pages_at_once() {
    let mut world = World::new(Master::new());
    let server = world.visit("192.0.2.1", "");
    let calls = (1..=257).map(|n| listing(n, &format!("0.0.0.0:{n}"))).collect();
    assert_eq!(
        world.register_all(&server, calls),
        [vec![Ok(()); 256], vec![Err(Refusal::AddressFull)]].concat()
    );
    for (ip, earlier, served) in [("192.0.2.2", 249, true), ("192.0.2.3", 250, false)] {
        let asker = world.visit(ip, "");
        (0..earlier).for_each(|_| {
            asker.net().rpc(&Query { filter: Filter::new().game_type("none"), after: None }).unwrap()
        });
        world.sim.run_for(ms(1));
        assert_eq!(world.list_from(ip, Filter::new()).is_ok(), served);
    }
}

#[test]
fn an_entry_has_800_bytes_of_json() {
    let mut world = World::new(Master::new());
    let server = world.visit("192.0.2.1", "");
    let game = world.sim.add_server(Server::builder().game_type("t"), ()).unwrap();
    game.net().set_listed_name("n").unwrap();
    for (size, fits) in [(800, true), (801, false)] {
        let value = "v".repeat(size - r#"["n","t",{"k":""}]"#.len());
        assert_eq!(game.net().set_listed_data("k", &value).is_ok(), fits);

        let mut call = listing(1, "0.0.0.0:7100");
        (call.entry.name, call.entry.game_type) = ("n".into(), "t".into());
        call.entry.data.insert("k".into(), value);
        assert_eq!(world.register(&server, call), if fits { Ok(()) } else { Err(Refusal::BadEntry) });
    }
}

#[test]
fn a_page_has_1000_games_out_of_16_384() {
    let mut world = World::new(Master::new().token("sesame"));
    let operator = world.visit("192.0.2.1", "sesame");
    // Names of one length, so that none contains another.
    world.register_all(&operator, (10_000..).take(16_385).map(|n| listing(n, "0.0.0.0:7100")).collect());
    let mut pages = vec![world.page(&operator, Filter::new(), None).unwrap()];
    while let after @ Some(_) = pages.last().unwrap().next {
        pages.push(world.page(&operator, Filter::new(), after).unwrap());
    }
    assert!(pages.iter().map(|page| page.games.len()).eq([1000; 16].into_iter().chain([385])));

    let games: Vec<_> = pages.into_iter().flat_map(|page| page.games).collect();
    for (place, expected) in [(16_384, [1, 0]), (16_385, [0, 1])] {
        let filter = Filter::new().name_contains(&games[place - 1].name);
        let first = world.page(&operator, filter.clone(), None).unwrap();
        let second = world.page(&operator, filter, first.next).unwrap();
        assert_eq!([first.games.len(), second.games.len()], expected);
    }
}

#[test]
fn a_list_has_250_pages() {
    let list = |pages| World::new(Pages(pages)).list_from("192.0.2.1", Filter::new());
    assert!(matches!([250, 251].map(list), [Ok(_), Err(ListError::TooLong)]));
}

#[test]
fn an_address_has_10_pages_a_second() {
    let mut world = World::new(Master::new());
    let asker = world.visit("192.0.2.1", "");
    let query = Query { filter: Filter::new(), after: None };
    for (questions, served) in [(251, 250), (11, 10)] {
        (0..questions).for_each(|_| _ = asker.net().request(&query).unwrap());
        world.sim.run_for(ms(1010));
        assert_eq!(world.sim[&asker].pages.drain(..).flatten().count(), served);
    }
}

#[test]
fn by_default_a_master_has_100_000_listings() {
    let mut world = World::new(Master::new().max_per_address(10_000));
    // No client reaches its limit on calls, so all are listed within one lease.
    for host in 1..=10 {
        let server = world.visit(&format!("192.0.2.{host}"), "");
        let calls = (0..10_000).map(|n| listing(n, "0.0.0.0:7100")).collect();
        assert!(world.register_all(&server, calls).iter().all(Result::is_ok));
    }
    let last = world.visit("192.0.2.11", "");
    assert_eq!(world.register(&last, listing(1, "0.0.0.0:7100")), Err(Refusal::ListFull));
}
