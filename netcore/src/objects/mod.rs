//! Networked objects: spawning, ownership, state sync and interest.
//!
//! The game owns its state, and the library keeps only the encoded fields. A game meets this module
//! through `#[derive(Object)]`, [`ServerNet::instantiate`](crate::ServerNet::instantiate) and
//! handlers marked `#[object]`.

mod authority;
mod event;
mod fields;
mod handle;
mod ledger;
mod notices;
mod quantise;
mod replicas;
mod spawn;
mod state;
mod statement;
mod sync;
mod world;

pub(crate) use authority::{Authority, AuthorityEvent};
pub use event::{Change, ObjectEvent, ObjectRole};
pub use fields::{FieldReader, FieldWriter};
pub use handle::Handle;
pub use quantise::Quantise;
pub(crate) use replicas::Replicas;
pub use spawn::Spawn;
pub use world::Grid;
pub(crate) use world::Scene;

use crate::codec::CodecError;
use crate::rpc::RpcInfo;

/// The state of a networked object. Derive it.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an object", note = "add #[derive(Object)] to it")]
pub trait Object: Sized + 'static {
    #[doc(hidden)]
    const INFO: &'static ObjectInfo;

    #[doc(hidden)]
    fn write_fields(&self, fields: &mut FieldWriter<'_>) -> Result<(), CodecError>;

    #[doc(hidden)]
    fn read_fields(fields: &mut FieldReader<'_>) -> Result<Self, CodecError>;
}

/// What `#[derive(Object)]` knows about a type.
#[doc(hidden)]
#[derive(Debug)]
pub struct ObjectInfo {
    /// A type of object is declared, and compared between builds, as a type of call is.
    pub identity: RpcInfo,
    /// A bit for each field that only the owner gets.
    pub owner_only: u64,
    /// The microseconds in which at most one change is sent.
    pub interval: u32,
    pub priority: f32,
}

impl ObjectInfo {
    /// Makes a field's step a part of its hash.
    pub const fn stepped(hash: u32, step: f64) -> u32 {
        assert!(step.is_finite() && step > 0.0, "a step must be finite and above zero");
        hash ^ step.to_bits() as u32 ^ (step.to_bits() >> 32) as u32
    }
}
