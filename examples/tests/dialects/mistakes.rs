//! A game's own mistakes are errors at the start.

use netcore::codec::Protobuf;
use netcore::dialect::{Dialect, Login};
use netcore::prelude::*;
use netcore_examples::{classic, commands, packs};

use crate::game::{Lowest, NativeOnly};
use crate::own::{Note, Thanks};
use crate::rig::{LOOPBACK, Rig};
use crate::wire::Kind::{Commands, Own, Packs};
use crate::wire::{pack_login, pack_text};

#[derive(Rpc, prost::Message)]
#[rpc(id = 1, codec = Protobuf, secure)]
struct SecretLogin {}

impl Login for SecretLogin {
    type Answer = Lowest;

    fn answer(&self, _: Result<(), &ConnectFailure>) -> Option<Lowest> {
        None
    }

    fn verdict(_: &Lowest) -> Result<(), Denial> {
        Ok(())
    }
}

#[track_caller]
fn assert_refused<T>(result: netcore::Result<T>, cause: &str) {
    let error = result.err().expect("it started").to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn a_server_refuses_a_dialect_that_cannot_work() {
    let serve = |dialect| Server::builder().listen_dialect(dialect, LOOPBACK);
    for (config, cause) in [
        (serve(Packs.dialect()).password("sesame"), "password"),
        (serve(classic::dialect()).password("sesame"), "password"),
        (serve(Dialect::command_stream::<SecretLogin>()), "secure"),
        (serve(Dialect::datagrams::<packs::Login>()), "does not fit"),
        (serve(Packs.dialect().greeting(&NativeOnly)), "NativeOnly"),
        (serve(Packs.dialect().greeting(&pack_text(&"x".repeat(2000)))), "too large"),
        (serve(Own.dialect().confirmed_by(|_: &Thanks| Note { text: "" })), "confirmed_by"),
        (Server::builder().listen_dialect(Packs.dialect(), "udp://127.0.0.1:0"), "scheme"),
    ] {
        assert_refused(config.start(&mut ()), cause);
    }
}

#[test]
fn a_dialect_is_served_only_where_it_is_named() {
    let rig = Rig::start(Server::builder().listen_dialect(Packs.dialect(), "tcp://127.0.0.1:0"));
    assert_eq!((rig.net().local_addrs().len(), rig.net().dialect_addrs().len()), (0, 1));
}

#[test]
fn a_client_refuses_what_plaintext_cannot_do() {
    let rig = Rig::new(Packs);
    let wrong_login = commands::LoginReq::default();
    for (config, cause) in [
        (Packs.client("ada").password("sesame"), "plaintext"),
        (Packs.client("ada").pin_key(rig.net().public_key()), "plaintext"),
        (Packs.client("ada").login_message(&wrong_login), "login_message"),
        (Commands.client("ada").login(&"ada"), "login_message"),
        (Packs.client("ada").login_message(&pack_login(&"x".repeat(2000))), "too large"),
    ] {
        assert_refused(config.connect(rig.address(), &mut ()), cause);
    }
}
