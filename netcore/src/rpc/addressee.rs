//! What calls need to know of objects. The floor above keeps the objects themselves.

use std::fmt;

use super::{Call, FromCall, Side};

/// One object, of any type. A server never gives the same id twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct ObjectId(pub(crate) u64);

impl ObjectId {
    /// The id as a number, counting from 1.
    pub fn get(self) -> u64 {
        self.0
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "object {}", self.0)
    }
}

/// The object that a call is on.
#[derive(Clone, Copy)]
pub(crate) struct Addressee {
    pub id: ObjectId,
    /// How many events of objects come before a call that is not in order with them, or 0.
    pub after: u64,
    /// These two are filled in once the object has been found.
    pub type_id: u64,
    pub standing: Standing,
}

impl Addressee {
    pub fn new(id: ObjectId, after: u64) -> Self {
        Self { id, after, type_id: 0, standing: Standing::Absent }
    }
}

/// Whether a call may reach its object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    /// The object is gone, or the player does not see it.
    Absent,
    NotOwner,
    Free,
}

impl<N: Side> FromCall<N> for ObjectId {
    fn from_call(call: &Call<'_, N>) -> Option<Self> {
        call.object()
    }
}

impl<N: Side> FromCall<N> for Option<ObjectId> {
    fn from_call(call: &Call<'_, N>) -> Option<Self> {
        Some(call.object())
    }
}
