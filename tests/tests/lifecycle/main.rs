//! Joining and leaving, and the loops that drive them.

mod cable;
mod games;
mod rig;

mod addresses;
mod admission;
mod approval;
mod bad_input;
mod bursts;
mod joining;
mod key_files;
mod leaving;
mod loops;
mod processes;
mod reasons;
mod redirects;
mod reentry;
mod restarts;
mod resume;
mod simulator;
mod stalls;
