use std::collections::HashMap;
use std::time::Duration;

use netcore::prelude::*;
use netcore::{Limits, Rate};
use netcore_fuzz::Script;
use netcore_fuzz::game::{self, Game, REDIRECT_SECRET};
use netcore_fuzz::raw::{Raw, mac, message};
use netcore_fuzz::speaker::{Message, Speaker};
use netcore_fuzz::world::{MOMENT, Reach, World, stranger};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};

use crate::spoil;

const PASSWORD: &str = "sesame";

/// Hellos and junk. No answer to an unproven address is larger than its question, and nobody gets in.
pub fn unsealed(mut script: Script<'_>) {
    let mut limits = Limits::default();
    if script.flag() {
        (limits.pending_connections, limits.handshakes_per_address) = (2, Rate::per_second(1));
    }
    let mut world = World::new(game::server_config().limits(limits), Game::default());
    let (mut cookies, mut welcomes) = (HashMap::new(), Vec::new());
    while !script.is_over() && welcomes.len() < 6 {
        let action = script.byte();
        let (from, key) = (stranger(action >> 7, u16::from(action >> 6 & 1) + 1), action >> 4 & 3);
        let packet = match action % 16 {
            0 => script.long_bytes(2100),
            1 => [&[0x10 | key][..], &script.long_bytes(2100)].concat(),
            2 => {
                world.run(script.pause());
                continue;
            }
            3 if key == 3 => {
                world.server.net().disconnect();
                continue;
            }
            _ => {
                // The keys 0 and 1 force a known secret.
                let cookie = cookies.get(&(from, key)).map_or(&[0; 16][..], Vec::as_slice);
                let mut hello =
                    [b"\x01netcore\x01\x00", &[key][..], &[0; 31], &[action % 4], cookie].concat();
                hello.resize(160, 0);
                spoil(&mut script, hello)
            }
        };
        for answer in world.exchange(from, &packet) {
            assert!(
                answer.len() <= packet.len() || welcomes.contains(&from),
                "{answer:?} amplifies {packet:?}"
            );
            welcomes.extend((answer[0] == 3).then_some(from));
            cookies.extend((answer[0] == 2).then(|| ((from, key), answer[17..].to_vec())));
        }
    }
    assert_eq!(world.server.net().player_count(), 0);
}

/// As another server with the secret would seal it.
fn seal_pass(salt: u8, millis: u64, data: &[u8]) -> Vec<u8> {
    let key = mac(&mac(b"netcore secret for all redirects", REDIRECT_SECRET.as_bytes()), &[salt; 16]);
    let key = LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, &key).unwrap());
    let digits = game::key().public().to_string();
    let target: Vec<_> = (0..32).map(|at| u8::from_str_radix(&digits[2 * at..][..2], 16).unwrap()).collect();
    let mut sealed = [&millis.to_le_bytes(), data].concat();
    key.seal_in_place_append_tag(Nonce::assume_unique_for_key([0; 12]), Aad::from(target), &mut sealed)
        .unwrap();
    [&[salt; 16][..], &sealed].concat()
}

/// Logins after real handshakes. None gets in without the password, and no pass is taken twice.
pub fn logins(mut script: Script<'_>) {
    let mut limits = game::tight_limits();
    (limits.wrong_passwords_per_address, limits.approval_timeout) =
        (Rate::per_second(1), Duration::from_secs(3));
    let config = game::server_config().limits(limits).password(PASSWORD).game_versions(0..=9).max_players(2);
    let mut world = World::new(config.ban(stranger(7, 0).ip()), Game::default());
    let (server, mut passes) = (world.server.clone(), Vec::new());
    for port in 1..=3 {
        let raw =
            Raw::handshake(&mut world, stranger(script.pick(&[1, 1, 2, 7]), port), script.flag().into());
        let mut speaker = Speaker::new(raw, server.net().local_addr());
        let proof = mac(&speaker.raw.transcript, PASSWORD.as_bytes());
        let mut head = vec![1];
        if script.flag() {
            let pass = seal_pass(script.below(2) as u8, script.number(), script.bytes());
            head = [vec![17], message(&spoil(&mut script, pass.clone()))].concat();
            passes.extend((!passes.contains(&pass)).then_some(pass));
        }
        let login = [&head, &[script.below(11) as u8, 0, 0, 0][..], &proof, &script.long_bytes(200)].concat();
        let body = spoil(&mut script, login);
        let has_proof = body.windows(32).any(|window| window == proof);
        let mut login = Some(Message { lane: 0, level: 0, body });
        world.sim[&server].hesitates = script.flag();
        loop {
            match script.below(12) {
                0 => break,
                1..5 => _ = login.take().map(|login| speaker.say(&mut world, &login)),
                5 => speaker.send_frames(&mut world, &mut script),
                6 => speaker.say(
                    &mut world,
                    &Message { lane: script.below(18) as u8, level: 0, body: script.long_bytes(3000) },
                ),
                7 => world.run(script.pause()),
                8 => _ = world.sim[&server].tickets.pop().map(Ticket::approve),
                9 => speaker.piece = 1 + script.below(60),
                10 => speaker.to_delay = 1,
                _ => _ = speaker.late.pop().map(|packet| speaker.inject(&mut world, packet)),
            }
            speaker.flush(&mut world);
            world.run(MOMENT);
            world
                .take(|to| to == speaker.raw.address)
                .iter()
                .for_each(|datagram| speaker.raw.read(&datagram.bytes));
            speaker.answer(&mut world);
        }
        let is_in = |player| server.net().address(player) == Some(speaker.raw.address);
        assert!(
            has_proof || !server.net().players().into_iter().any(is_in),
            "it got in without the password"
        );
        assert!(world.sim[&server].passes_taken <= passes.len(), "a pass was taken twice");
        if script.is_over() {
            break;
        }
    }
}
