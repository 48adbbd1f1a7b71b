use std::collections::HashMap;

/// A sender has only a share of a user's store, so that it cannot shut the others out.
const PER_SENDER_AND_RECIPIENT: u32 = 10_000;
const PER_RECIPIENT: u32 = 30_000;
const IN_ALL: u32 = 10_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Share {
    Pair { recipient: i32, sender: Option<i32> },
    Recipient(i32),
    All,
}

fn shares(recipient: i32, sender: Option<i32>) -> [(Share, u32); 3] {
    let pair = Share::Pair { recipient, sender };
    [(pair, PER_SENDER_AND_RECIPIENT), (Share::Recipient(recipient), PER_RECIPIENT), (Share::All, IN_ALL)]
}

/// How many messages are waiting, so that the limits cost no query.
#[derive(Default)]
pub struct Tally(HashMap<Share, u32>);

impl Tally {
    pub fn has_room(&self, recipient: i32, sender: Option<i32>) -> bool {
        shares(recipient, sender)
            .iter()
            .all(|(share, limit)| self.0.get(share).is_none_or(|count| count < limit))
    }

    pub fn add(&mut self, recipient: i32, sender: Option<i32>, messages: i32) {
        for (share, _) in shares(recipient, sender) {
            let count = self.0.entry(share).or_default();
            *count = count.saturating_add_signed(messages);
            if *count == 0 {
                self.0.remove(&share);
            }
        }
    }
}

/// A file of so many messages would take minutes to write.
#[test]
fn the_store_has_10_000_000_messages() {
    let mut tally = Tally::default();
    (1..=1000).for_each(|recipient| tally.add(recipient, None, 10_000));
    assert!(!tally.has_room(0, None));
    tally.add(1, None, -1);
    assert!(tally.has_room(0, None));
}
