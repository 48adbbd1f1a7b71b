//! Who sees what.

use netcore::prelude::*;

use crate::game::{Seen, event, ship};
use crate::world::World;

#[test]
fn objects_come_and_go_with_their_group() {
    let mut world = World::new(1);
    let (ada, [hall, cellar]) = (world.join(), [GroupId(1), GroupId(2)]);
    let handle = world.spawn(Spawn::new().group(hall));
    let [appeared, hidden] = [Change::Appeared, Change::Hidden].map(|change| event(handle, change));
    assert_eq!(world.take(&ada), []);
    world.net.join_group(ada.id, hall);
    world.net.set_group(handle, cellar).unwrap();
    world.net.set_group(handle, hall).unwrap();
    world.net.leave_group(ada.id, hall);
    world.net.set_group(handle, None).unwrap();
    let expected =
        [Seen::Replay(vec![]), appeared.clone(), hidden.clone(), appeared.clone(), hidden, appeared];
    assert_eq!(world.take(&ada), expected);
}

#[test]
fn an_override_beats_group_and_grid_and_ownership_beats_all() {
    let mut world = World::new(1);
    let ada = world.join();
    let far = world.spawn(Spawn::new().group(GroupId(1)).at([1e6, 0.0]).hidden());
    let sees_after = |world: &mut World, visible: Option<bool>| {
        world.net.set_visible(far, ada.id, visible).unwrap();
        world.settle();
        assert_eq!(world.net.sees(ada.id, far), ada.net.sees(far));
        ada.net.sees(far)
    };
    assert_eq!(
        [Some(true), None, Some(false)].map(|visible| sees_after(&mut world, visible)),
        [true, false, false]
    );
    world.net.set_owner(far, ada.id).unwrap();
    assert!(sees_after(&mut world, Some(false)));
    world.take(&ada);
    world.net.set_owner(far, None).unwrap();
    assert_eq!(world.take(&ada), [event(far, Change::Hidden)]);
}

#[test]
fn hysteresis_keeps_an_object_on_the_border_from_flickering() {
    let mut world = World::new(1);
    let ada = world.join();
    world.net.set_grid(Grid::new(10.0).hysteresis(1));
    world.net.set_viewpoint(ada.id, [5.0, 5.0], 20.0);
    let handle = world.spawn(Spawn::new().at([35.0, 0.0]));
    let moved = [31.0, 29.0, 31.0, 39.0, 41.0, 39.0].map(|x| {
        world.net.set_position(handle, [x, 0.0]).unwrap();
        world.net.sees(ada.id, handle)
    });
    assert_eq!(moved, [false, true, true, true, false, false]);
    let looked = [11.0, 9.0, 1.0, -1.0].map(|x| {
        world.net.set_viewpoint(ada.id, [x, 5.0], 20.0);
        world.net.sees(ada.id, handle)
    });
    assert_eq!(looked, [true, true, true, false]);
    world.net.set_grid(Grid::new(100.0));
    assert!(world.net.sees(ada.id, handle));
    world.net.clear_viewpoint(ada.id);
    assert_eq!(world.take(&ada).len(), 6);
}

#[test]
fn any_coordinates_and_radii_are_harmless() {
    let odd = [0.0, -1.0, 1e-40, 1e30, f32::MAX, f32::MIN, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    for cell_size in [1e-30, 1.0, f32::MAX] {
        let mut world = World::new(1);
        let ada = world.join();
        world.net.set_grid(Grid::new(cell_size).hysteresis(255));
        let handles = odd.map(|x| world.spawn(Spawn::new().at([x, -x])));
        for (at, radius) in odd.iter().flat_map(|&at| odd.map(|radius| (at, radius))) {
            world.net.clear_viewpoint(ada.id);
            world.net.set_viewpoint(ada.id, [at, -at], radius);
            for (x, handle) in odd.into_iter().zip(handles) {
                let sees = world.net.sees(ada.id, handle);
                if at.is_finite() && (f64::from(x) - f64::from(at)).abs() < f64::from(radius) {
                    assert!(sees, "{x} from {at} with {radius}");
                } else if x.is_nan() || at.is_nan() || radius.is_nan() || radius < 0.0 {
                    assert!(!sees, "{x} from {at} with {radius}");
                }
                // An object that arrives finds the same viewers.
                let newcomer = world.spawn(Spawn::new().at([x, -x]));
                assert_eq!(world.net.sees(ada.id, newcomer), sees);
                world.net.destroy(newcomer);
            }
        }
    }
}

#[test]
fn an_object_that_is_shown_again_has_its_newest_state() {
    let mut world = World::new(1);
    let ada = world.join();
    let handle = world.spawn(Spawn::new());
    world.net.set_visible(handle, ada.id, false).unwrap();
    world.net.set_state(handle, &ship(1)).unwrap();
    world.settle();
    world.net.set_state(handle, &ship(2)).unwrap();
    world.net.set_visible(handle, ada.id, None).unwrap();
    world.settle();
    assert!(world.diary(&ada).events.iter().map(|event| event.state.health).eq([0, 0, 2]));
}
