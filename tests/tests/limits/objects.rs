//! How much state there may be.

use crate::fixture::*;
use crate::{KIB, MIB, capped, edge, succeeds};

#[derive(Object, Clone, Default, PartialEq)]
struct Sign {
    text: String,
}

/// The text's length and the state's layout take a few bytes more.
fn spawn(world: &World, len: usize) -> netcore::Result<()> {
    world.net.instantiate(&Sign { text: "a".repeat(len) }, Spawn::new()).map(drop)
}

#[test]
fn an_objects_state_has_64_kib() {
    capped(16, || {
        edge(64 * KIB - 8, 64 * KIB - 2, |len| succeeds!(spawn(&World::new(), len), Error::TooLarge { .. }))
    });
}

#[test]
fn all_objects_have_192_mib() {
    capped(512, || {
        let (world, len) = (World::new(), 32 * KIB - 160 - 8);
        let spawned = (0..7000).take_while(|_| succeeds!(spawn(&world, len), Error::TooMany { .. })).count();
        assert_eq!(spawned, 192 * MIB / (32 * KIB));
    });
}
