//! Other protocols, spoken through the same callbacks and handlers.
//!
//! A [`Dialect`] is a framing and a login. The messages are the game's own: it carries every type
//! that has `#[rpc(id = ..., codec = ...)]` with the codec of its login. Dialects are plaintext.
//!
//! ```
//! use netcore::codec::Packed;
//! use netcore::dialect::{Dialect, Login};
//! use netcore::prelude::*;
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Rpc, Serialize, Deserialize)]
//! #[rpc(id = 1, codec = Packed)]
//! struct Knock { account: u32 }
//!
//! #[derive(Rpc, Serialize, Deserialize)]
//! #[rpc(id = 2, codec = Packed)]
//! struct Door { open: bool }
//!
//! impl Login for Knock {
//!     type Answer = Door;
//!
//!     fn answer(&self, verdict: Result<(), &ConnectFailure>) -> Option<Door> {
//!         Some(Door { open: verdict.is_ok() })
//!     }
//!
//!     fn verdict(door: &Door) -> Result<(), Denial> {
//!         if door.open { Ok(()) } else { Err(Denial::because("shut")) }
//!     }
//! }
//!
//! let server = Server::builder().listen_dialect(Dialect::command_stream::<Knock>(), "127.0.0.1:0").start(&mut ())?;
//! # Ok::<(), netcore::Error>(())
//! ```

use std::sync::Arc;

use crate::codec::Input;
use crate::lifecycle::Customs;
pub use crate::lifecycle::GuestId;
use crate::link::Protocol;
#[doc(inline)]
pub use crate::rpc::GuestMessage;
use crate::rpc::{Decode, RpcInfo, tag};
use crate::transport::{CommandFrames, FixedPacks, Framing, TypeByte};
use crate::{ConnectFailure, Denial, Error, Result, Rpc};

/// A dialect's login message. Its methods may not call netcore.
pub trait Login: for<'de> Decode<'de> + 'static {
    /// What a server says to it.
    type Answer: for<'de> Decode<'de>;

    /// On a server: the answer to a denial, whether the game's or netcore's own, and to an approval
    /// that gave none. With `None` nothing is said, and a denied client is hung up on.
    fn answer(&self, verdict: Result<(), &ConnectFailure>) -> Option<Self::Answer>;

    /// On a client: whether an answer lets it in.
    fn verdict(answer: &Self::Answer) -> Result<(), Denial>;
}

/// A foreign protocol, for [`ServerConfig::listen_dialect`](crate::ServerConfig::listen_dialect) and
/// [`ClientConfig::dialect`](crate::ClientConfig::dialect). Mistakes in it are reported at the start.
#[derive(Clone)]
#[must_use]
pub struct Dialect {
    customs: Customs,
    /// The types that it must be able to carry, each with the size of a body.
    needs: Vec<(&'static RpcInfo, usize)>,
    problem: Option<&'static str>,
}

impl Dialect {
    /// TCP frames of a length and a command: [`CommandFrames`].
    pub fn command_stream<L: Login>() -> Self {
        Self::over_tcp::<L>(CommandFrames)
    }

    /// TCP packs of 1,024 bytes: [`FixedPacks`].
    pub fn fixed_packs<L: Login>() -> Self {
        Self::over_tcp::<L>(FixedPacks)
    }

    /// Datagrams that start with a type byte: [`TypeByte`].
    pub fn datagrams<L: Login>() -> Self {
        Self::over_udp::<L>(TypeByte)
    }

    /// A stream in a framing of the game's own. Bodies are of 65,535 bytes at most.
    pub fn over_tcp<L: Login>(framing: impl Framing) -> Self {
        Self::new::<L>(Arc::new(framing), false)
    }

    /// One frame to a datagram, in a framing of the game's own. A client is its address and port, and
    /// repeats its login until it is answered. Nothing else is sent twice.
    pub fn over_udp<L: Login>(framing: impl Framing) -> Self {
        Self::new::<L>(Arc::new(framing), true)
    }

    fn new<L: Login>(framing: Arc<dyn Framing>, datagrams: bool) -> Self {
        let (login, answer) = (L::INFO, <L::Answer>::INFO);
        let protocol = Protocol {
            framing,
            format: login.foreign.unwrap_or_default().0,
            datagrams,
            simulates_streams: false,
            serves_public: false,
            login: number(login),
            answer: number(answer),
            greeting: None,
            confirmation: None,
        };
        let customs = Customs {
            protocol: Arc::new(protocol),
            login_tag: tag(login),
            answer_tag: tag(answer),
            is_login: |body| decode::<L>(body).is_some(),
            answer: |body, verdict| encode(&decode::<L>(body)?.answer(verdict)?),
            verdict: |body| Some(L::verdict(&decode(body)?).map_err(|Denial(failure)| failure)),
        };
        Self { customs, needs: vec![(login, 0), (answer, 0)], problem: None }
    }

    /// Has a server say this to each client that connects.
    pub fn greeting<R: Rpc>(mut self, greeting: &R) -> Self {
        let Some(body) = encode(greeting) else {
            return Self { problem: Some("its greeting does not encode"), ..self };
        };
        self.needs.push((R::INFO, body.len()));
        self.protocol().greeting = Some((number(R::INFO), body));
        self
    }

    /// Has a client confirm each answer with the message that `confirm` makes of it. Until that
    /// comes, a server sends it nothing else; over datagrams it sends the answer every 250 ms, 20 times at most.
    pub fn confirmed_by<A: for<'de> Decode<'de> + 'static, C: Rpc + 'static>(
        mut self,
        confirm: fn(&A) -> C,
    ) -> Self {
        if tag(A::INFO) != self.customs.answer_tag {
            self.problem = Some("confirmed_by must take the answer to its login");
        }
        self.needs.push((C::INFO, 0));
        let confirm = move |answer: &[u8]| encode(&confirm(&decode(answer)?));
        self.protocol().confirmation = Some((number(C::INFO), Arc::new(confirm)));
        self
    }

    /// Serves datagrams from any address, and not only from loopback and private ones. Whoever can
    /// forge a source address can then aim the server's answers at someone else.
    pub fn serve_public_addresses(mut self) -> Self {
        self.protocol().serves_public = true;
        self
    }

    fn protocol(&mut self) -> &mut Protocol {
        Arc::make_mut(&mut self.customs.protocol)
    }

    pub(crate) fn check(mut self, simulated: bool) -> Result<Arc<Customs>> {
        self.problem.map_or(Ok(()), |problem| Err(Error::Dialect(problem)))?;
        self.needs.iter().try_for_each(|&(info, size)| self.customs.protocol.number(info, size).map(drop))?;
        self.protocol().simulates_streams = simulated && !self.customs.protocol.datagrams;
        Ok(Arc::new(self.customs))
    }
}

fn number(info: &RpcInfo) -> i32 {
    info.foreign.unwrap_or_default().1
}

fn encode(message: &impl Rpc) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    message.encode(&mut body).ok().map(|()| body)
}

fn decode<R: for<'de> Decode<'de>>(body: &[u8]) -> Option<R> {
    R::decode(Input::new(body)).ok()
}
