//! A game that writes down what happens to it, as a server or as a client.

use netcore::codec::{Codec, CodecError, Input};
use netcore::prelude::*;
use serde::{Deserialize, Serialize};

/// Sends bytes as they are, so that a call's arguments have exactly their size.
pub struct Verbatim;

impl<'de, T: AsRef<[u8]> + From<Vec<u8>>> Codec<'de, T> for Verbatim {
    fn encode(value: &T, out: &mut Vec<u8>) -> Result<(), CodecError> {
        out.extend_from_slice(value.as_ref());
        Ok(())
    }

    fn decode(input: Input<'de>) -> Result<T, CodecError> {
        Ok(input.bytes.to_vec().into())
    }
}

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = String)]
pub struct Shout {
    text: String,
}

#[derive(Rpc, Serialize, Deserialize)]
pub struct Tree {
    children: Vec<Tree>,
}

#[derive(Default)]
pub struct Game {
    pub calls: Vec<(Kind, Vec<u8>)>,
    pub trees: usize,
    pub logins: Vec<String>,
    pub connects: usize,
    pub failures: Vec<ConnectFailure>,
    pub disconnects: Vec<DisconnectReason>,
}

impl Game {
    pub fn got(&self, kind: Kind) -> Vec<&[u8]> {
        self.calls.iter().filter(|call| call.0 == kind).map(|call| &call.1[..]).collect()
    }
}

macro_rules! kinds {
    ($($kind:ident $handler:ident ($($option:tt)*),)*) => {
        /// A delivery and a channel.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind { $($kind),* }

        $(
            #[derive(Rpc)]
            #[rpc(codec = Verbatim, $($option)*)]
            struct $kind(Vec<u8>);

            impl AsRef<[u8]> for $kind {
                fn as_ref(&self) -> &[u8] {
                    &self.0
                }
            }

            impl From<Vec<u8>> for $kind {
                fn from(bytes: Vec<u8>) -> Self {
                    Self(bytes)
                }
            }
        )*

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$kind),*];

            pub fn to_server(self, net: &ClientNet, bytes: &[u8]) -> netcore::Result<()> {
                match self { $(Kind::$kind => net.rpc(&$kind(bytes.to_vec()))),* }
            }

            pub fn to_client(self, net: &ServerNet, player: PlayerId, bytes: &[u8]) -> netcore::Result<()> {
                match self { $(Kind::$kind => net.rpc(player, &$kind(bytes.to_vec()))),* }
            }
        }

        #[netcore::rpcs]
        impl ServerCallbacks for Game {
            fn on_player_approval(&mut self, _: &ServerNet, approval: &mut Approval) -> Result<(), Denial> {
                self.logins.extend(approval.login::<String>());
                Ok(())
            }

            fn on_player_connected(&mut self, _: &ServerNet, _: PlayerId) {
                self.connects += 1;
            }

            fn on_player_disconnected(&mut self, _: &ServerNet, _: PlayerId, reason: DisconnectReason) {
                self.disconnects.push(reason);
            }

            #[rpc]
            fn shout(&mut self, _: &ServerNet, _: PlayerId, shout: Shout) -> String {
                shout.text.to_uppercase()
            }

            #[rpc]
            fn tree(&mut self, _: &ServerNet, _: PlayerId, _tree: Tree) {
                self.trees += 1;
            }

            $(#[rpc]
            fn $handler(&mut self, _: &ServerNet, _: PlayerId, call: $kind) {
                self.calls.push((Kind::$kind, call.0));
            })*
        }

        /// The same, as a client.
        #[derive(Default)]
        pub struct View(pub Game);

        #[netcore::rpcs]
        impl ClientCallbacks for View {
            fn on_connected_to_server(&mut self, _: &ClientNet, _: ApprovalData<'_>) {
                self.0.connects += 1;
            }

            fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
                self.0.failures.push(reason);
            }

            fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
                self.0.disconnects.push(reason);
            }

            $(#[rpc]
            fn $handler(&mut self, _: &ClientNet, call: $kind) {
                self.0.calls.push((Kind::$kind, call.0));
            })*
        }
    };
}

kinds! {
    Ordered ordered (channel = 0),
    OrderedOn3 ordered_on_3 (channel = 3),
    Unordered unordered (unordered),
    UnorderedOn7 unordered_on_7 (unordered, channel = 7),
    Unreliable unreliable (unreliable),
    Sequenced sequenced (sequenced),
}

impl Kind {
    pub fn is_reliable(self) -> bool {
        !matches!(self, Kind::Unreliable | Kind::Sequenced)
    }
}

/// `len` bytes that differ for each seed.
pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
