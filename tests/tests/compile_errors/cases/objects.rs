use netcore::prelude::*;

#[derive(Object)]
enum Door {
    Open,
}

#[derive(Object)]
struct Label<'a>(&'a str);

#[derive(Object)]
#[object(rate = 0)]
struct Frozen(u8);

#[derive(Object)]
#[object(priority = 2, priority = 3)]
struct Twice(u8);

#[derive(Object)]
#[object(owner_only)]
struct Private(u8);

#[derive(Object)]
struct Typo(#[object(owneronly)] u8);

#[derive(Object, serde::Serialize)]
struct Leak(#[serde(skip)] u8);

#[derive(Object)]
struct Ship(u8);

struct Window;

#[netcore::rpcs]
impl ClientCallbacks for Window {
    #[object]
    fn bare(&mut self, _: &ClientNet, _: Ship) {}

    #[rpc]
    fn mismarked(&mut self, _: &ClientNet, _: ObjectEvent<Ship>) {}

    #[rpc]
    fn backwards(&mut self, _: &ClientNet, _: u8, _: Handle<Ship>) {}
}

fn main() {}
