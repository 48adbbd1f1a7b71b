use netcore::prelude::*;

#[derive(Rpc, serde::Serialize, serde::Deserialize)]
#[rpc(reply = u32)]
struct Ask;

struct Lobby;

#[netcore::rpcs]
impl ServerCallbacks for Lobby {
    #[rpc]
    fn no_self(_: &ServerNet, _: Ask) {}

    #[rpc]
    fn no_net(&mut self, _: PlayerId, _: Ask) {}

    #[relay]
    fn on_a_client(&mut self, _: &ClientNet, _: Target, _: &Ask) {}

    #[rpc]
    async fn later(&mut self, _: &ServerNet, _: Ask) {}

    #[rpc(unreliable)]
    fn with_options(&mut self, _: &ServerNet, _: Ask) {}

    #[rpc]
    fn wrong_mark(&mut self, _: &ServerNet, _: Reply<Ask>) {}

    #[relay]
    fn no_target(&mut self, _: &ServerNet, _: &Ask) {}

    #[rpc]
    fn sender_last(&mut self, _: &ServerNet, _: Ask, _: PlayerId) {}

    #[rpc]
    fn mutable_net(&mut self, _: &mut ServerNet, _: Ask) {}
}

#[netcore::rpcs]
impl Lobby {
    #[rpc]
    fn in_an_unnamed_block(&mut self, _: &ServerNet, _: Ask) {}
}

fn main() {}
