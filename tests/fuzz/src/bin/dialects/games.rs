//! The same few messages in two codecs, and a server and a client that handle them.

use netcore::dialect::{GuestId, GuestMessage};
use netcore::prelude::*;
use netcore::rpc::Call;
use netcore_fuzz::ledger::{Roll, Stage, assert_printable};

macro_rules! messages {
    ($module:ident $codec:ident) => {
        pub mod $module {
            use netcore::codec::$codec;
            use netcore::dialect::Login;
            use netcore::prelude::*;
            use serde::{Deserialize, Serialize};

            /// Its number chooses the server's verdict.
            #[derive(Rpc, Serialize, Deserialize)]
            #[rpc(id = 1, codec = $codec)]
            pub struct Knock(pub u8);

            #[derive(Rpc, Serialize, Deserialize)]
            #[rpc(id = 2, codec = $codec)]
            pub struct Door(pub u8);

            #[derive(Rpc, Serialize, Deserialize)]
            #[rpc(id = 3, codec = $codec)]
            pub struct Thanks(pub u8);

            #[derive(Rpc, Serialize, Deserialize)]
            #[rpc(id = 4, codec = $codec)]
            pub struct Echo(pub u8);

            #[derive(Rpc, Serialize, Deserialize)]
            #[rpc(id = 5, codec = $codec, keep_last = 3)]
            pub struct Say(pub String);

            impl Login for Knock {
                type Answer = Door;

                fn answer(&self, verdict: Result<(), &ConnectFailure>) -> Option<Door> {
                    (self.0 < 64).then_some(Door(verdict.is_err().into()))
                }

                fn verdict(door: &Door) -> Result<(), Denial> {
                    if door.0 % 2 == 0 { Ok(()) } else { Err(Denial::because("shut")) }
                }
            }
        }
    };
}

messages!(packed Packed);
messages!(packs MsgPack);

/// Runs `$body` once with each module of messages as `$messages`.
macro_rules! in_each_codec {
    ($messages:ident => $body:block) => {{
        {
            use $crate::games::packed as $messages;
            $body
        }
        {
            use $crate::games::packs as $messages;
            $body
        }
    }};
}
pub(crate) use in_each_codec;

#[derive(Default)]
pub struct Lobby {
    pub roll: Roll,
    pub tickets: Vec<Ticket>,
    pub guests: Vec<GuestId>,
}

impl ServerCallbacks for Lobby {
    fn on_guest_message(&mut self, net: &ServerNet, guest: GuestId, message: GuestMessage<'_>) {
        self.guests.push(guest);
        in_each_codec!(m => { _ = message.read::<m::Say>().map(|say| net.send_to_guest(guest, &say)) });
    }

    fn on_player_approval(&mut self, _: &ServerNet, approval: &mut Approval<'_>) -> Result<(), Denial> {
        let knock = approval.message().map(|packed::Knock(number)| number);
        match knock.or(approval.message().map(|packs::Knock(number)| number)).expect("no login") % 8 {
            1 => return Err(Denial::because("no")),
            2 => self.tickets.push(approval.wait()),
            3 => approval.approve_with_message(&packed::Door(2))?,
            4 => approval.approve_with_message(&packs::Door(2))?,
            _ => {}
        }
        Ok(())
    }

    fn on_player_connected(&mut self, _: &ServerNet, player: PlayerId) {
        self.roll.enter(player);
    }

    fn on_player_disconnected(&mut self, _: &ServerNet, player: PlayerId, _: DisconnectReason) {
        self.roll.leave(player);
    }

    fn on_rpc_error(&mut self, _: &ServerNet, from: PlayerId, error: &RpcError) {
        self.roll.hear(from);
        assert_printable(error);
    }

    fn route_rpc(&mut self, net: &ServerNet, call: &mut Call<'_, ServerNet>) {
        let from = call.sender();
        in_each_codec!(m => {
            call.handle(|echo: m::Echo| {
                self.roll.hear(from);
                net.rpc(from, &echo)
            });
            call.handle(|say: m::Say| net.rpc_from(from, Target::AllBuffered, &say));
        });
    }
}

#[derive(Default)]
pub struct Window {
    pub stage: Stage,
    pub echoes: usize,
}

impl ClientCallbacks for Window {
    fn on_pre_start_network(&mut self, _: Role, _: &mut ClientConfig) {
        self.stage.go(Stage::Idle, Stage::Joining);
    }

    fn on_guest_message(&mut self, net: &ClientNet, message: GuestMessage<'_>) {
        self.stage.go(Stage::Joining, Stage::Joining);
        in_each_codec!(m => { _ = message.read::<m::Echo>().map(|echo| net.send_as_guest(&echo)) });
    }

    fn on_connected_to_server(&mut self, _: &ClientNet, approval: ApprovalData<'_>) {
        self.stage.go(Stage::Joining, Stage::Connected);
        assert!(approval.message::<packed::Door>().is_some() || approval.message::<packs::Door>().is_some());
    }

    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.stage.go(Stage::Joining, Stage::Idle);
        assert_printable(reason);
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, _: DisconnectReason) {
        self.stage.go(Stage::Connected, Stage::Idle);
    }

    fn on_rpc_error(&mut self, _: &ClientNet, error: &RpcError) {
        assert_printable(error);
    }

    fn route_rpc(&mut self, _: &ClientNet, call: &mut Call<'_, ClientNet>) {
        in_each_codec!(m => {
            call.handle(|_: m::Echo| {
                self.stage.go(Stage::Connected, Stage::Connected);
                self.echoes += 1;
            });
            call.handle(|_: m::Say| {});
        });
    }
}
