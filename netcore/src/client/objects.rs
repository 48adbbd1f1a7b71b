//! The part of [`ClientNet`] that concerns objects.

use super::ClientNet;
use crate::objects::Replicas;
use crate::rpc::Request;
use crate::{Error, Handle, Object, ObjectId, PlayerId, RequestId, Result, Rpc, Target};

impl ClientNet {
    fn replicas<T: Default>(&self, read: impl FnOnce(&Replicas) -> T) -> T {
        self.0.read(|sessions| sessions.replicas.as_deref().map(read).unwrap_or_default())
    }

    /// The newest state of an object that this client sees.
    pub fn state<T: Object>(&self, object: Handle<T>) -> Option<T> {
        self.replicas(|replicas| replicas.state(object.id()))
    }

    /// Sends the fields that differ from the last state, of an object whose state is granted to this client.
    pub fn set_state<T: Object>(&self, object: Handle<T>, state: &T) -> Result<()> {
        self.0.change_quickly(|sessions, now| {
            let is_stale = sessions.current.is_leaving_level();
            let link = sessions.current.attempt.connection().ok_or(Error::NotConnected)?;
            let replicas = sessions.replicas.as_mut().ok_or(Error::NoSuchObject)?;
            replicas.set_state(now, link, object.id(), state, is_stale)
        })
    }

    /// Whether this client sees an object.
    pub fn sees(&self, object: impl Into<ObjectId>) -> bool {
        let id = object.into();
        self.replicas(|replicas| replicas.exists(id))
    }

    /// The objects of type `T` that this client sees, oldest first.
    pub fn objects<T: Object>(&self) -> Vec<Handle<T>> {
        let mut ids = self.replicas(|replicas| replicas.of_type(T::INFO.identity.id));
        ids.sort_unstable();
        ids.into_iter().map(Handle::from_id).collect()
    }

    /// The player who owns an object that this client sees.
    pub fn owner(&self, object: impl Into<ObjectId>) -> Option<PlayerId> {
        let id = object.into();
        self.replicas(|replicas| replicas.owner(id))
    }

    /// Calls an object on the server, which takes that only from its owner unless the call's type
    /// is marked `#[rpc(anyone)]`.
    pub fn rpc_on(&self, object: impl Into<ObjectId>, call: &impl Rpc) -> Result<()> {
        let id = object.into();
        self.0.change_quickly(|sessions, now| sessions.seeing(id)?.call(now, Some(id), call))
    }

    /// As [`Self::relay`], for a call on an object.
    pub fn relay_on<'a>(
        &self,
        object: impl Into<ObjectId>,
        target: impl Into<Target<'a>>,
        call: &impl Rpc,
    ) -> Result<()> {
        let (id, target) = (object.into(), target.into());
        self.0.change_quickly(|sessions, now| sessions.seeing(id)?.relay(now, Some(id), target, call))
    }

    /// As [`Self::request`], for a call on an object. It fails if the object has gone meanwhile.
    pub fn request_on(&self, object: impl Into<ObjectId>, request: &impl Request) -> Result<RequestId> {
        let id = object.into();
        self.0.change(|sessions, now| sessions.seeing(id)?.request(now, Some(id), request))
    }
}
