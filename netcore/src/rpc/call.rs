//! Routing: one incoming call meets the game's handlers.

use std::fmt::Display;

use super::envelope::Envelope;
use super::levels::Relation;
use super::requests::Replier;
use super::{
    Decode, Letter, ObjectId, Reply, ReplyAddress, ReplyStatus, Request, RequestError, Responder, Rpc,
    RpcErrorKind, RpcInfo, Standing, Target,
};
use crate::{DropReason, Error, PlayerId, Result, Time, codec};

/// [`ServerNet`](crate::ServerNet) or [`ClientNet`](crate::ClientNet).
#[diagnostic::on_unimplemented(
    message = "a handler's first argument is `&ServerNet` or `&ClientNet`, not `&{Self}`"
)]
pub trait Side: Replier + Clone + 'static {
    /// Who a call is from: a [`PlayerId`] on a server. On a client it is an `Option` of one,
    /// with `None` for the server itself.
    type Sender: Copy;
}

/// What a handler can ask for between the net and the message: the sender, the send [`Time`] and the object.
#[diagnostic::on_unimplemented(
    message = "a handler on this side cannot take `{Self}` before its message",
    note = "a server's can take `PlayerId`, a client's `Option<PlayerId>`, and both `Time`, `Handle<T>`, `ObjectId` and `Option<ObjectId>`"
)]
pub trait FromCall<N: Side>: Sized {
    /// Reads it from the call, or gives `None` if the call is not on such an object.
    fn from_call(call: &Call<'_, N>) -> Option<Self>;
}

impl<N: Side> FromCall<N> for Time {
    fn from_call(call: &Call<'_, N>) -> Option<Self> {
        Some(call.sent_at())
    }
}

/// What a handler may return to give a `T`: the `T` itself, or any `Result` of it.
#[diagnostic::on_unimplemented(
    message = "this handler must return `{T}` or a `Result` of it, not `{Self}`",
    note = "the error type of the `Result` must implement `Display`"
)]
pub trait Answer<T, Marker> {
    /// The value, or the error's text.
    fn into_result(self) -> Result<T, String>;
}

/// These keep the two implementations of [`Answer`] apart.
#[doc(hidden)]
pub mod marker {
    pub enum Plain {}
    pub enum Fallible {}
}

impl<T> Answer<T, marker::Plain> for T {
    #[inline]
    fn into_result(self) -> Result<T, String> {
        Ok(self)
    }
}

impl<T, E: Display> Answer<T, marker::Fallible> for Result<T, E> {
    #[inline]
    fn into_result(self) -> Result<T, String> {
        self.map_err(|error| error.to_string())
    }
}

/// Which kind of handler a [`Call`] looks for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[doc(hidden)]
pub enum Purpose {
    Handle,
    Relay,
    Reply,
    Object,
    /// None: it only notes each handler that it is offered, so that clashes show at start.
    Survey,
}

/// How routing a call ended.
pub(crate) enum Verdict {
    Handled,
    /// It is no mistake of anybody's: a relay hook said no, or the object has gone.
    Dropped(DropReason),
    Failed(Box<RpcErrorKind>),
}

/// An incoming call, offered to each handler in turn until one of its type takes it.
///
/// `#[netcore::rpcs]` writes this routing. By hand it is:
///
/// ```
/// # use netcore::{prelude::*, rpc::Call};
/// #[derive(Rpc, serde::Serialize, serde::Deserialize)]
/// struct Say<'a>(&'a str);
///
/// struct Lobby;
///
/// impl ServerCallbacks for Lobby {
///     fn route_rpc(&mut self, net: &ServerNet, call: &mut Call<'_, ServerNet>) {
///         let from = call.sender();
///         call.handle(|say: Say<'_>| net.rpc_from(from, Target::All, &say));
///     }
/// }
/// ```
///
/// Routing also runs once at start with a call that no handler takes, so do nothing else in it.
pub struct Call<'a, N: Side> {
    pub(crate) net: &'a N,
    pub(crate) letter: &'a Letter,
    sender: N::Sender,
    id: u64,
    purpose: Purpose,
    /// Until somebody takes on answering the request.
    reply_to: Option<ReplyAddress>,
    pub(crate) verdict: Option<Verdict>,
    pub(crate) surveyed: Vec<(Purpose, &'static RpcInfo)>,
}

impl<'a, N: Side> Call<'a, N> {
    /// `peer` is what the side needs to send a reply back.
    #[inline]
    pub(crate) fn new(net: &'a N, letter: &'a Letter, sender: N::Sender, peer: u64) -> Self {
        let (purpose, reply_to) = match letter.envelope {
            Envelope::Call(_) => (Purpose::Handle, None),
            Envelope::Request(id) => (Purpose::Handle, Some(ReplyAddress { peer, lane: letter.lane, id })),
            Envelope::Reply(..) => (Purpose::Reply, None),
            Envelope::Relay => (Purpose::Relay, None),
            Envelope::Notice => (Purpose::Object, None),
            Envelope::ReplayBegin(_) | Envelope::ReplayEnd | Envelope::Level | Envelope::Objects(_) => {
                (Purpose::Survey, None)
            }
        };
        let absent = letter.object.filter(|object| object.standing == Standing::Absent);
        let verdict = absent.map(|_| Verdict::Dropped(DropReason::NoSuchObject));
        Self { net, letter, sender, id: letter.id(), purpose, reply_to, verdict, surveyed: Vec::new() }
    }

    /// Who made the call. The server stamps this, so a client cannot forge it.
    #[inline]
    pub fn sender(&self) -> N::Sender {
        self.sender
    }

    /// When the call was made, to the millisecond, on the clock that `net.time()` shows.
    #[inline]
    pub fn sent_at(&self) -> Time {
        self.letter.sent_at
    }

    /// The object that the call is on.
    #[inline]
    pub fn object(&self) -> Option<ObjectId> {
        self.letter.object.map(|object| object.id)
    }

    #[inline]
    pub(crate) fn object_of_type(&self, type_id: u64) -> Option<ObjectId> {
        self.letter.object.filter(|object| object.type_id == type_id).map(|object| object.id)
    }

    /// Runs `handler` if the call is an `R`. For a request, what it returns is the reply.
    #[inline]
    pub fn handle<R: Decode<'a>, A: Answer<R::Reply, M>, M>(&mut self, handler: impl FnOnce(R) -> A) {
        self.run(R::INFO, Purpose::Handle, |call| {
            let reply = handler(call.letter.decode()?).into_result().map_err(RpcErrorKind::Handler)?;
            call.reply_to.take().map_or(Ok(()), |to| to.answer(call.net, &reply).map_err(RpcErrorKind::Send))
        });
    }

    /// Runs `handler` if the call is the request `R`, with a responder to answer later.
    pub fn handle_later<R, A, M>(&mut self, handler: impl FnOnce(R, Responder<R::Reply>) -> A)
    where
        R: Decode<'a> + Request,
        A: Answer<(), M>,
    {
        self.run(R::INFO, Purpose::Handle, |call| {
            let request = call.letter.decode()?;
            let route = call.reply_to.take().map(|to| (Box::new(call.net.clone()) as Box<dyn Replier>, to));
            handler(request, Responder::new(route)).into_result().map_err(RpcErrorKind::Handler)
        });
    }

    /// Runs `handler` if this is the outcome of a request `R` that this side made.
    pub fn handle_reply<R: Request, A: Answer<(), M>, M>(&mut self, handler: impl FnOnce(Reply<R>) -> A) {
        self.run(R::INFO, Purpose::Reply, |call| {
            let Some(outcome) = call.letter.outcome() else { return Ok(()) };
            let mut undecodable = None;
            let result = outcome.error.map_or(Ok(()), Err).and_then(|()| {
                codec::decode_value(&call.letter.bytes, call.letter.max_depth).map_err(|error| {
                    undecodable = Some(RpcErrorKind::BadArguments(error));
                    RequestError::Failed
                })
            });
            handler(Reply { id: outcome.id, result }).into_result().map_err(RpcErrorKind::Handler)?;
            undecodable.map_or(Ok(()), Err)
        });
    }

    /// Gives `relay` the target and arguments if this is a relay of an `R`.
    pub(crate) fn run_relay<R: Decode<'a>>(
        &mut self,
        relay: impl FnOnce(Target<'a>, R) -> Result<bool, RpcErrorKind>,
    ) {
        self.run(R::INFO, Purpose::Relay, |call| {
            let target = call.letter.extra.as_ref().and_then(|extra| extra.relay.get());
            if !relay(target.ok_or(RpcErrorKind::RelayRefused)?, call.letter.decode()?)? {
                call.verdict = Some(Verdict::Dropped(DropReason::Unauthorised));
            }
            Ok(())
        });
    }

    #[inline]
    pub(crate) fn run(
        &mut self,
        info: &'static RpcInfo,
        purpose: Purpose,
        handler: impl FnOnce(&mut Self) -> Result<(), RpcErrorKind>,
    ) {
        if self.purpose == Purpose::Survey {
            self.surveyed.push((purpose, info));
        } else if self.id == info.id && self.purpose == purpose && self.verdict.is_none() {
            if self.letter.relation == Relation::Stale && !info.any_level {
                return self.verdict = Some(Verdict::Dropped(DropReason::OtherLevel));
            }
            self.verdict = Some(Verdict::Handled);
            let refused =
                self.letter.object.is_some_and(|it| it.standing == Standing::NotOwner && !info.anyone);
            if let Err(error) = if refused { Err(RpcErrorKind::NotOwner) } else { handler(self) } {
                self.verdict = Some(Verdict::Failed(error.into()));
            }
        }
    }

    /// The handler's [`FromCall`] has found no object of its type.
    #[doc(hidden)]
    #[cold]
    pub fn refuse_object(&mut self) {
        self.verdict.get_or_insert_with(|| Verdict::Failed(RpcErrorKind::WrongObject.into()));
    }

    #[doc(hidden)]
    #[inline]
    pub fn key(&self) -> (Purpose, u64) {
        (self.purpose, self.id)
    }

    #[doc(hidden)]
    pub fn survey<R: Rpc>(&mut self, purpose: Purpose) {
        self.surveyed.push((purpose, R::INFO));
    }

    /// Ends the routing. A request that nobody has answered is declined.
    #[inline]
    pub(crate) fn finish(&mut self) -> Verdict {
        match self.verdict.take() {
            Some(Verdict::Handled) if self.reply_to.is_none() => Verdict::Handled,
            verdict => self.finish_badly(verdict),
        }
    }

    #[cold]
    fn finish_badly(&mut self, verdict: Option<Verdict>) -> Verdict {
        let unrouted =
            if self.purpose == Purpose::Relay { RpcErrorKind::RelayRefused } else { RpcErrorKind::Unknown };
        let verdict = verdict.unwrap_or(Verdict::Failed(unrouted.into()));
        if let Some(to) = self.reply_to.take() {
            let unsupported = matches!(&verdict, Verdict::Failed(kind) if matches!(**kind, RpcErrorKind::Unknown | RpcErrorKind::Changed));
            to.decline(self.net, if unsupported { ReplyStatus::Unsupported } else { ReplyStatus::Failed });
        }
        verdict
    }
}

impl<N: Side<Sender = PlayerId>> FromCall<N> for PlayerId {
    #[inline]
    fn from_call(call: &Call<'_, N>) -> Option<Self> {
        Some(call.sender())
    }
}

impl<N: Side<Sender = Option<PlayerId>>> FromCall<N> for Option<PlayerId> {
    #[inline]
    fn from_call(call: &Call<'_, N>) -> Option<Self> {
        Some(call.sender())
    }
}

/// Lists the handlers that `route` offers, and fails if two of them would compete for a call.
pub(crate) fn check_routes<N: Side>(
    net: &N,
    nobody: N::Sender,
    route: impl FnOnce(&mut Call<'_, N>),
) -> Result<()> {
    let letter = Letter::new(0);
    let mut call = Call::new(net, &letter, nobody, 0);
    route(&mut call);
    call.surveyed.sort_by_key(|(purpose, info)| (info.id, *purpose));
    for [(purpose, first), (next_purpose, second)] in call.surveyed.array_windows() {
        if first.id == second.id {
            first.check_same(second)?;
            if purpose == next_purpose {
                return Err(Error::Clash { first: first.path, second: second.path });
            }
        }
    }
    Ok(())
}
