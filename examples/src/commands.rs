//! The command stream of a message server. `examples/message-server.proto` declares the same messages.

use netcore::codec::Protobuf;
use netcore::dialect::Login;
use netcore::{ConnectFailure, Denial, Rpc};
use prost::{Enumeration, Message};

/// Binds a user name to the connection.
#[derive(Rpc, Message, Clone, PartialEq, Eq)]
#[rpc(id = 100, codec = Protobuf)]
pub struct LoginReq {
    /// The account's name.
    #[prost(string, tag = "1")]
    pub username: String,
    /// Its password.
    #[prost(string, tag = "2")]
    pub password: String,
}

/// Answers a [`LoginReq`].
#[derive(Rpc, Message, Clone, PartialEq, Eq)]
#[rpc(id = 100, codec = Protobuf)]
pub struct LoginRsp {
    /// A [`LoginResult`].
    #[prost(enumeration = "LoginResult", tag = "1")]
    pub result: i32,
    /// The account's number.
    #[prost(int32, tag = "2")]
    pub userid: i32,
    /// The account's name.
    #[prost(string, tag = "3")]
    pub username: String,
    /// The player's gold, as existing clients spell it.
    #[prost(int32, tag = "4")]
    pub glod: i32,
}

/// How a login went.
#[derive(Enumeration, Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum LoginResult {
    /// Logged in.
    Success = 0,
    /// The name or the password is wrong.
    WrongNameOrPassword = 1,
    /// The account is in use on another connection.
    LoggedInElsewhere = 2,
}

impl From<LoginResult> for LoginRsp {
    fn from(result: LoginResult) -> Self {
        Self { result: result.into(), ..Self::default() }
    }
}

/// A denial's code is its [`LoginResult`].
impl Login for LoginReq {
    type Answer = LoginRsp;

    fn answer(&self, verdict: Result<(), &ConnectFailure>) -> Option<LoginRsp> {
        use ConnectFailure::{BadLoginData, Denied, WrongPassword};
        match verdict {
            Ok(()) => Some(LoginRsp { username: self.username.clone(), ..LoginRsp::default() }),
            Err(Denied { code: 2, .. }) => Some(LoginResult::LoggedInElsewhere.into()),
            Err(Denied { .. } | WrongPassword | BadLoginData) => {
                Some(LoginResult::WrongNameOrPassword.into())
            }
            // No result says "full" or "banned", and a wrong one would mislead the player.
            Err(_) => None,
        }
    }

    fn verdict(answer: &LoginRsp) -> Result<(), Denial> {
        let text = match LoginResult::try_from(answer.result) {
            Ok(LoginResult::Success) => return Ok(()),
            Ok(LoginResult::WrongNameOrPassword) => "wrong name or password",
            Ok(LoginResult::LoggedInElsewhere) => "logged in elsewhere",
            Err(_) => "",
        };
        Err(Denial::with_code(answer.result as u32, text))
    }
}

/// A direct message from one user to another.
#[derive(Rpc, Message, Clone, PartialEq, Eq)]
#[rpc(id = 101, codec = Protobuf)]
pub struct Text {
    /// To the server, the sender's own number for it. From the server, the number to acknowledge.
    #[prost(int32, tag = "1")]
    pub message_id: i32,
    /// Set by the server.
    #[prost(string, tag = "2")]
    pub from_user: String,
    /// The recipient.
    #[prost(string, tag = "3")]
    pub to_user: String,
    /// What is said.
    #[prost(string, tag = "4")]
    pub content: String,
}

/// A message from the back end.
#[derive(Rpc, Message, Clone, PartialEq, Eq)]
#[rpc(id = 102, codec = Protobuf)]
pub struct Push {
    /// The number to acknowledge, or 0 for a message to a room.
    #[prost(int32, tag = "1")]
    pub message_id: i32,
    /// The recipient, or empty for a message to a room.
    #[prost(string, tag = "2")]
    pub to_user: String,
    /// Usually JSON.
    #[prost(string, tag = "3")]
    pub content: String,
}

/// From the server, says that a [`Text`] is stored. From a client, that a message has arrived.
#[derive(Rpc, Message, Clone, PartialEq, Eq)]
#[rpc(id = 103, codec = Protobuf)]
pub struct Ack {
    /// The number in that message.
    #[prost(int32, tag = "1")]
    pub message_id: i32,
}
