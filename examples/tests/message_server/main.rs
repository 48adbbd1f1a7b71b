//! `message-server` as its users meet it: a process, and sockets to it.

mod accounts;
mod back_end;
mod bad_input;
mod delivery;
mod limits;
mod native;
mod peer;
mod process;
mod restarts;
mod server;
