//! Plain types that every floor uses.

pub(crate) mod entropy;
pub(crate) mod error;
pub(crate) mod interpolation;
pub(crate) mod limits;
pub(crate) mod prefetch;
pub(crate) mod rate;
pub(crate) mod stats;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod wire;

/// A fast map for keys that no peer chooses.
pub(crate) type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;

/// As [`Map`], for when the order of iteration must be repeatable.
pub(crate) type OrderedMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::FixedState>;
