//! The fixed packs of a message server.
//!
//! The members are those of the C# classes, where a string may be null. `from_id` and `to_id` are
//! the clients' own business.
#![allow(missing_docs, reason = "the members are those of the C# classes")]

use netcore::codec::{Flag, MsgPack, Number};
use netcore::{ConnectFailure, Denial, Rpc, dialect};
use serde::{Deserialize, Serialize};

/// The most bytes that a pack's body can have.
pub const MAX_BODY: usize = 1016;

/// Declares packs: each has the members of the C# base class, and then its own.
macro_rules! packs {
    ($($(#[$doc:meta])* $id:literal $name:ident $(<$a:lifetime>)? { $($members:tt)* })*) => {$(
        $(#[$doc])*
        #[derive(Rpc, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Eq)]
        #[rpc(id = $id, codec = MsgPack)]
        #[serde(rename_all = "camelCase")]
        pub struct $name $(<$a>)? {
            pub pack_type: Number<$id>,
            pub message_id: i32,
            pub from_id: i32,
            pub to_id: i32,
            $($members)*
        }
    )*};
}

packs! {
    /// Binds a user name to the connection.
    1 Login { pub username: Option<String>, pub password: Option<String> }
    /// Creates an account.
    2 Register<'a> { pub username: Option<&'a str>, pub password: Option<&'a str> }
    /// Asks for a [`PingAck`].
    3 Ping {}
    /// Asks for a [`PongAck`].
    4 Pong {}
    /// A direct message from one user to another.
    5 Text<'a> { pub from_user: Option<&'a str>, pub to_user: Option<&'a str>, pub content: Option<&'a str> }
    /// A message from the back end. One to a room has the id 0.
    6 Push<'a> { pub to_user: Option<&'a str>, pub content: Option<&'a str> }

    /// Answers a [`Login`].
    1001 LoginAck { pub success: Flag }
    /// Answers a [`Register`].
    1002 RegisterAck { pub success: Flag }
    /// Answers a [`Ping`].
    1003 PingAck { pub success: Flag }
    /// Answers a [`Pong`].
    1004 PongAck { pub success: Flag }
    /// From the server, says that a [`Text`] is stored. From a client, that a message has arrived.
    1005 TextAck { pub success: Flag }
    /// Says that a message has arrived.
    1006 PushAck { pub success: Flag }
    /// The server's first pack.
    1007 Connected { pub success: Flag }
}

impl Login {
    /// The answer to this login.
    pub fn ack(&self, success: bool) -> LoginAck {
        LoginAck { message_id: self.message_id, success: Flag(Some(success)), ..Default::default() }
    }
}

impl dialect::Login for Login {
    type Answer = LoginAck;

    fn answer(&self, verdict: Result<(), &ConnectFailure>) -> Option<LoginAck> {
        Some(self.ack(verdict.is_ok()))
    }

    /// An ack of four items has no way to say no.
    fn verdict(ack: &LoginAck) -> Result<(), Denial> {
        if ack.success.0 == Some(false) { Err(Denial::because("the login was refused")) } else { Ok(()) }
    }
}
