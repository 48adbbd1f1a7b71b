//! Each setting of `Conditions`, measured on a clock of the test's own.

use std::time::Duration;

use netcore::transport::{Frames, MemoryNetwork, Transport};
use netcore::{Conditions, Time};
use netcore_tests::{awful_network, ms};

const COUNT: u32 = 10_000;

/// Sends a frame of 972 bytes each millisecond, and returns each arrival's number and delay.
fn arrivals(conditions: Conditions, outbound: bool) -> Vec<(u32, Duration)> {
    let network = MemoryNetwork::new();
    let mut ends: [Box<dyn Transport>; 2] =
        [Box::new(network.open().unwrap()), conditions.wrap(Box::new(network.open().unwrap()))];
    if outbound {
        ends.reverse();
    }
    let [sender, receiver] = &mut ends;
    let (mut frames, mut arrivals, mut next) = (Frames::default(), Vec::new(), 0);
    let sent_at = |number: u32| Time::ZERO + ms(number.into());
    loop {
        let due = if next < COUNT { sent_at(next) } else { Time::NEVER };
        let now = due.min(sender.next_timer()).min(receiver.next_timer());
        if now == Time::NEVER {
            return arrivals;
        }
        if now == due {
            frames.push(receiver.local_addr().into(), &[&next.to_le_bytes()[..], &[0; 968]].concat());
            sender.send(now, &mut frames).unwrap();
            next += 1;
        }
        sender.receive(now, &mut |_, _| unreachable!()).unwrap();
        let mut note = |_, frame: &mut [u8]| {
            let number = u32::from_le_bytes(*frame.first_chunk().unwrap());
            arrivals.push((number, now - sent_at(number)));
        };
        receiver.receive(now, &mut note).unwrap();
    }
}

fn in_both_directions(conditions: Conditions, check: impl Fn(&[(u32, Duration)])) {
    [false, true].into_iter().for_each(|outbound| check(&arrivals(conditions, outbound)));
}

#[track_caller]
fn assert_near(count: usize, expected: f64) {
    assert!((count as f64 / expected - 1.0).abs() < 0.1, "{count} is not near {expected}");
}

#[test]
fn latency_delays_every_frame_alike() {
    for latency in [ms(0), ms(35)] {
        in_both_directions(Conditions::new().latency(latency), |got| {
            assert!(got.iter().copied().eq((0..COUNT).map(|number| (number, latency))));
        });
    }
}

#[test]
fn jitter_adds_up_to_its_delay_and_keeps_the_order() {
    in_both_directions(Conditions::new().latency(ms(10)).jitter(ms(1)), |got| {
        assert!(got.iter().all(|(_, delay)| (ms(10)..=ms(11)).contains(delay)));
        assert_near(got.iter().filter(|(_, delay)| *delay < ms(10) + ms(1) / 4).count(), 2500.0);
    });
    in_both_directions(Conditions::new().jitter(ms(20)), |got| {
        assert!(got.iter().map(|arrival| arrival.0).eq(0..COUNT));
    });
}

#[test]
fn loss_takes_its_share_in_runs_of_the_length_asked_for() {
    let lossy = Conditions::new().loss(0.3);
    for (conditions, mean_run) in [(lossy, 1.0 / 0.7), (lossy.bursts(4.0), 4.0)] {
        in_both_directions(conditions, |got| {
            assert_near(COUNT as usize - got.len(), 3000.0);
            assert_near(got.windows(2).filter(|pair| pair[1].0 != pair[0].0 + 1).count(), 3000.0 / mean_run);
        });
    }
    in_both_directions(lossy.loss(1.0).bursts(4.0), |got| assert!(got.is_empty()));
}

#[test]
fn short_bursts_do_not_lower_a_high_loss() {
    in_both_directions(Conditions::new().loss(0.9).bursts(2.0), |got| assert_near(got.len(), 1000.0));
}

#[test]
fn duplicates_repeat_their_share() {
    in_both_directions(Conditions::new().duplicates(0.2), |got| {
        assert_near(got.windows(2).filter(|pair| pair[0] == pair[1]).count(), 2000.0);
    });
}

#[test]
fn reordering_holds_its_share_back_and_loses_nothing() {
    in_both_directions(Conditions::new().reordering(0.2, ms(30)), |got| {
        assert_near(got.iter().filter(|(_, delay)| !delay.is_zero()).count(), 2000.0);
        assert!(got.len() == COUNT as usize && !got.is_sorted());
        assert!((ms(29)..=ms(30)).contains(&got.iter().map(|arrival| arrival.1).max().unwrap()));
    });
}

#[test]
fn a_bottleneck_passes_its_rate_and_queues_for_its_time() {
    // With its IP and UDP headers a frame has 8,000 bits, and so takes 4 ms.
    in_both_directions(Conditions::new().bandwidth(2_000_000, ms(100)), |got| {
        assert!((2524..=2526).contains(&got.len()), "{}", got.len());
        assert_eq!((got[0].1, got.iter().map(|arrival| arrival.1).max()), (ms(4), Some(ms(104))));
    });
}

#[test]
fn a_seed_repeats_its_run_and_the_directions_are_independent() {
    let run = |seed, outbound| arrivals(awful_network().seed(seed), outbound);
    let first = run(1, true);
    assert!(first == run(1, true) && first != run(2, true) && first != run(1, false));
}
