//! What an operator's tools are told about a server.

#[cfg(feature = "agones")]
mod agones;
#[cfg(feature = "metrics")]
mod metrics;
