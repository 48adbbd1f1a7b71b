//! What concerns whole packets, whatever they carry.

pub(super) mod acks;
pub(super) mod congestion;
pub(super) mod manifest;
pub(super) mod rtt;
pub(super) mod seal;
pub(super) mod sent;
