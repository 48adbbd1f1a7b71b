use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::Object;
use crate::ObjectId;
use crate::rpc::{Call, FromCall, Side};

/// Names an object whose state is a `T`, on the server and on every client alike.
///
/// It can be sent in calls and kept in states. Once the object is gone it names nothing, for good.
#[derive(Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Handle<T>(ObjectId, #[serde(skip)] PhantomData<fn() -> T>);

impl<T> Handle<T> {
    /// A handle for `id`. If that object is no `T`, there is no state to get or set through it.
    pub fn from_id(id: ObjectId) -> Self {
        Self(id, PhantomData)
    }

    /// The object, without its type.
    pub fn id(self) -> ObjectId {
        self.0
    }
}

impl<T> From<Handle<T>> for ObjectId {
    fn from(handle: Handle<T>) -> Self {
        handle.0
    }
}

impl<T: Object, N: Side> FromCall<N> for Handle<T> {
    fn from_call(call: &Call<'_, N>) -> Option<Self> {
        call.object_of_type(T::INFO.identity.id).map(Self::from_id)
    }
}

// Derives would ask the same of `T`.
impl<T> Copy for Handle<T> {}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Eq for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Ord for Handle<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<T> PartialOrd for Handle<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Hash for Handle<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.0.get()).finish()
    }
}
