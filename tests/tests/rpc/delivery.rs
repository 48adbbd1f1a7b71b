use crate::fixture::*;

/// Sends from the server to a player, or the other way.
struct Wire {
    world: World,
    player: Player,
    downwards: bool,
}

impl Wire {
    fn both_ways(seed: u64) -> [Self; 2] {
        [true, false].map(|downwards| {
            let mut world = World::of(seed, unthrottled(), Peer::default());
            Self { player: world.join(), world, downwards }
        })
    }

    fn send(&self, call: &impl Rpc) {
        if self.downwards { self.world.net.rpc(Target::All, call) } else { self.player.net().rpc(call) }
            .unwrap();
    }

    fn receiver(&mut self) -> &mut Peer {
        if self.downwards { &mut self.world.sim[&self.player] } else { self.world.game() }
    }

    /// What arrives when the packet with `first` is lost and `second` follows at once.
    fn after_losing(&mut self, first: &impl Rpc, second: &impl Rpc) -> Vec<u32> {
        self.world.sim.set_conditions(&self.player, Conditions::new().latency(ms(50)));
        // The first call of a type also waits for the type's declaration.
        for _ in 0..20 {
            self.send(first);
            self.send(second);
            self.world.settle();
        }
        self.receiver().heard.clear();
        self.world.sim.cut(&self.player);
        self.send(first);
        self.world.sim.run_for(ms(2));
        self.world.sim.mend(&self.player);
        self.send(second);
        self.world.sim.run_for(secs(3));
        self.receiver().numbers()
    }
}

#[test]
fn the_first_call_of_each_delivery_arrives_on_a_good_network() {
    for mut wire in Wire::both_ways(1) {
        wire.send(&Blip(1));
        wire.send(&Aim(2));
        wire.send(&Loose(3));
        wire.send(&Note(4));
        wire.send(&Download(5, padding(0)));
        wire.world.settle();
        let mut numbers = wire.receiver().numbers();
        numbers.sort_unstable();
        assert_eq!(numbers, [1, 2, 3, 4, 5]);
    }
}

#[test]
fn an_ordered_call_waits_for_a_lost_one() {
    for mut wire in Wire::both_ways(1) {
        assert_eq!(wire.after_losing(&Note(1), &Line(2)), [1, 2]);
    }
}

#[test]
fn an_unordered_call_overtakes_a_lost_one() {
    for mut wire in Wire::both_ways(1) {
        assert_eq!(wire.after_losing(&Loose(1), &Loose(2)), [2, 1]);
    }
}

#[test]
fn a_loss_on_one_channel_does_not_hold_up_another() {
    for mut wire in Wire::both_ways(1) {
        assert_eq!(wire.after_losing(&Download(1, padding(500)), &Note(2)), [2, 1]);
    }
}

#[test]
fn a_lost_unreliable_call_is_not_sent_again() {
    for mut wire in Wire::both_ways(1) {
        assert_eq!(wire.after_losing(&Blip(1), &Blip(2)), [2]);
    }
}

#[test]
fn a_download_does_not_hold_up_play() {
    for mut wire in Wire::both_ways(1) {
        let slow = Conditions::new().latency(ms(20)).bandwidth(2_000_000, ms(50));
        wire.world.sim.set_conditions(&wire.player, slow);
        wire.send(&Download(99, padding(900_000)));
        for number in 0..8 {
            wire.send(&Note(number));
            wire.world.sim.run_for(ms(300));
            assert_eq!(wire.receiver().numbers().last(), Some(&number));
        }
        wire.world.sim.run_for(secs(20));
        assert_eq!(wire.receiver().numbers().last(), Some(&99));
    }
}

#[test]
fn every_delivery_keeps_its_promise_on_an_awful_network() {
    for mut wire in (0..3).flat_map(Wire::both_ways) {
        wire.world.sim.set_conditions(&wire.player, awful_network());
        for number in 0..400 {
            wire.send(&Note(number));
            wire.send(&Loose(number));
            wire.send(&Blip(number));
            wire.send(&Position(2 * number, padding(if number % 8 == 0 { 1500 } else { 0 })));
            wire.send(&Position(2 * number + 1, padding(0)));
            wire.world.sim.run_for(ms(15));
        }
        wire.world.sim.run_for(secs(20));

        let [notes, mut loose, mut blips, positions] =
            ["Note", "Loose", "Blip", "Position"].map(|name| wire.receiver().numbers_of(name));
        assert_eq!(notes, Vec::from_iter(0..400));
        assert!(!loose.is_sorted() && !blips.is_sorted());
        loose.sort_unstable();
        assert_eq!(loose, notes);
        blips.sort_unstable();
        assert!(blips.is_sorted_by(|a, b| a < b) && (100..400).contains(&blips.len()), "{blips:?}");
        assert!(positions.is_sorted_by(|a, b| a < b) && positions.len() > 100, "{positions:?}");
    }
}

#[test]
fn a_sequenced_call_is_superseded_only_by_its_own_type() {
    for mut wire in Wire::both_ways(1) {
        wire.send(&Aim(0));
        wire.send(&Position(0, padding(0)));
        wire.world.settle();
        wire.receiver().heard.clear();

        let late = std::rc::Rc::new(std::cell::RefCell::new(Vec::new()));
        let caught = late.clone();
        wire.world.sim.intercept(move |datagram| {
            caught.borrow_mut().push(datagram.clone());
            false
        });
        wire.send(&Aim(1));
        wire.send(&Position(2, padding(0)));
        wire.world.sim.run_for(ms(5));
        wire.world.sim.intercept(|_| true);
        wire.send(&Position(3, padding(0)));
        wire.world.sim.run_for(ms(5));
        late.take().into_iter().for_each(|datagram| wire.world.sim.inject(datagram));
        wire.world.settle();

        assert_eq!(wire.receiver().numbers(), [3, 1]);
        let drops = if wire.downwards { wire.player.net().stats().drops } else { wire.world.net.drops() };
        assert_eq!(drops.get(DropReason::Superseded), 1);
    }
}
