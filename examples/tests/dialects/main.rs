//! Foreign protocols, on servers and clients. The peer is a raw socket wherever it can be, and its
//! bytes are written by hand.

mod bad_input;
mod calls;
mod clients;
mod datagrams;
mod edges;
mod flow;
mod game;
mod guests;
mod leaving;
mod logins;
mod mistakes;
mod own;
mod rig;
mod simulated;
mod wire;
