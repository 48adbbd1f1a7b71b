//! A client that takes a redirect's data apart gains nothing.

use netcore::ServerKey;
use netcore::prelude::*;

use crate::raw::*;
use crate::world::{World, stranger};

const BAD_REDIRECT: &[u8] = &[14];

fn world() -> World {
    World::with(1, Server::builder().redirect_secret("a secret of both servers"), Client::builder())
}

/// Has a player redirected to `join_string`, and returns the pass that it is given.
fn pass_for(world: &mut World, join_string: &str) -> Vec<u8> {
    let mut raw = Raw::join(world, stranger(1, 1));
    let net = world.server.net();
    net.redirect_with(*net.players().last().unwrap(), join_string, "admin rights").unwrap();
    raw.send(world, &[]);
    assert_eq!(raw.closed.as_deref(), Some(&[13][..]));
    let head = [&[16], &message(join_string.as_bytes())[..]].concat();
    raw.messages(0).pop().unwrap().strip_prefix(&head[..]).expect("a redirect").to_vec()
}

/// The reason that a client with this pass is turned away for, if it is.
fn refusal(world: &mut World, port: u16, pass: &[u8]) -> Option<Vec<u8>> {
    let mut raw = Raw::handshake(world, stranger(2, port), AES);
    raw.write(world, 0, &[&[17], &message(pass)[..], &[0; 4 + 32]].concat());
    assert_eq!(raw.closed.is_some(), raw.messages(0).is_empty());
    raw.closed
}

#[test]
fn a_pass_cannot_be_read_changed_or_used_twice() {
    let mut world = world();
    let here = world.server.net().join_string();
    let pass = pass_for(&mut world, &here);
    assert!(!pass.windows(5).any(|bytes| bytes == b"admin"));
    for index in 0..pass.len() {
        let mut changed = pass.clone();
        changed[index] ^= 1;
        let port = 2 * index as u16 + 10;
        assert_eq!(refusal(&mut world, port, &changed).as_deref(), Some(BAD_REDIRECT));
        if index > 0 {
            assert_eq!(refusal(&mut world, port + 1, &pass[..index]).as_deref(), Some(BAD_REDIRECT));
        }
    }
    assert_eq!(refusal(&mut world, 1, &pass), None);
    assert_eq!(refusal(&mut world, 2, &pass).as_deref(), Some(BAD_REDIRECT));
}

#[test]
fn a_pass_is_good_only_at_the_server_that_it_was_made_for() {
    let mut world = world();
    let elsewhere = format!("10.5.5.5:7100#{}", ServerKey::generate().unwrap().public());
    let pass = pass_for(&mut world, &elsewhere);
    assert_eq!(refusal(&mut world, 1, &pass).as_deref(), Some(BAD_REDIRECT));
}
