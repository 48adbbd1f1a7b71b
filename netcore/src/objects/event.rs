use super::notices::Notice;
use super::{Handle, Object};
use crate::codec::CodecError;
use crate::rpc::{Answer, Call, Purpose, RpcErrorKind, Side};
use crate::{PlayerId, Time};

/// Something has happened to an object of type `T`, as its `#[object]` handler is told.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ObjectEvent<T> {
    /// Which object.
    pub handle: Handle<T>,
    /// What has happened.
    pub change: Change,
    /// What this side is to the object.
    pub role: ObjectRole,
    /// The player who owns it.
    pub owner: Option<PlayerId>,
    /// Whether its owner may set its state.
    pub granted: bool,
    /// Its whole state; the last that was known, if it is gone.
    pub state: T,
    /// When that state was set, to the millisecond, on the clock that `net.time()` shows.
    pub at: Time,
}

/// What has happened to an object. Its events start with `Appeared`, and end with one that
/// [`is_gone`](Self::is_gone).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It was instantiated, or has come into this player's view.
    Appeared,
    /// The other side has changed its state. A side is not told of its own `set_state`.
    Updated,
    /// It has another owner, or its owner has gained or lost the grant. The state may be newer too.
    OwnerChanged {
        /// The owner until now.
        previous: Option<PlayerId>,
    },
    /// This player no longer sees it: it is out of view, or the connection has ended.
    Hidden,
    /// It was destroyed.
    Destroyed,
}

impl Change {
    /// Whether the object is no longer there for this side.
    pub fn is_gone(self) -> bool {
        matches!(self, Self::Hidden | Self::Destroyed)
    }
}

/// What a side is to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectRole {
    /// The server.
    Authority,
    /// The client that owns it.
    Owner,
    /// Any other client.
    Proxy,
}

impl<N: Side> Call<'_, N> {
    /// Runs `handler` if this is an event of an object of type `T`.
    #[inline]
    pub fn handle_object<T: Object, A: Answer<(), M>, M>(
        &mut self,
        handler: impl FnOnce(ObjectEvent<T>) -> A,
    ) {
        self.run(&T::INFO.identity, Purpose::Object, |call| {
            let letter = call.letter;
            letter.declared.agrees_with(&T::INFO.identity).then_some(()).ok_or(RpcErrorKind::Changed)?;
            let bad = RpcErrorKind::BadArguments;
            let (notice, record) = Notice::read(letter).map_err(|_| bad(CodecError::new("not an event")))?;
            let event = ObjectEvent {
                handle: Handle::from_id(notice.id),
                change: notice.change,
                role: notice.role,
                owner: notice.ownership.owner,
                granted: notice.ownership.granted,
                state: record.decode(letter.max_depth).map_err(bad)?,
                at: letter.sent_at,
            };
            handler(event).into_result().map_err(RpcErrorKind::Handler)
        });
    }

    #[doc(hidden)]
    pub fn survey_object<T: Object>(&mut self, purpose: Purpose) {
        self.surveyed.push((purpose, &T::INFO.identity));
    }
}
