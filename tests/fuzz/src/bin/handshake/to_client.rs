use std::net::SocketAddr;
use std::time::Duration;

use netcore::prelude::*;
use netcore::sim::Datagram;
use netcore_fuzz::Script;
use netcore_fuzz::game::{self, Game, View};
use netcore_fuzz::raw::{Raw, message};
use netcore_fuzz::speaker::{Message, Speaker};
use netcore_fuzz::world::{MOMENT, World, stranger};

use crate::spoil;

/// Enough for a loop of redirects.
const MAX_WELCOMES: usize = 10;

/// Mostly one that leads back to the fuzzer.
fn join_string(script: &mut Script<'_>) -> Vec<u8> {
    let known =
        ["192.168.0.1:1", "192.0.2.3:1,192.168.0.2:2", "tcp://192.168.0.1:1", "name.test:1", "[::1]:1"];
    let place = match known.get(script.below(6)) {
        Some(place) => place.as_bytes(),
        None => script.bytes(),
    };
    spoil(script, [place, format!("#{}", game::key().public()).as_bytes()].concat())
}

fn resolve(name: &str, port: u16) -> std::io::Result<Vec<SocketAddr>> {
    Ok((0..name.len() % 4).map(|host| stranger(host as u8, port)).collect())
}

/// Answers to hellos, and then accepts, redirects and closes. Each attempt must come to its end.
pub fn run(mut script: Script<'_>) {
    let mut world = World::new(game::server_config(), Game::default());
    let config = Client::builder().resolver(resolve).login("ada");
    let config = if script.flag() { config.allow_unverified_server() } else { config };
    let address = String::from_utf8_lossy(&join_string(&mut script)).into_owned();
    let Ok(client) = world.sim.add_client(config, address, View::default()) else { return };
    let (mut hello, mut speaker, mut welcomes) = (None::<Datagram>, None::<Speaker>, 0);
    while !script.is_over() {
        world.run(MOMENT);
        hello =
            world.take(|_| true).into_iter().rfind(|datagram| datagram.bytes.first() == Some(&1)).or(hello);
        let Some(Datagram { from, to, bytes: hello }) = &hello else { break };
        let mut answer = |script: &mut Script<'_>, packet| world.inject(*to, *from, spoil(script, packet));
        match (script.below(16), &mut speaker) {
            (0, _) => world.run(script.pause()),
            (1, _) => world.inject(*to, *from, script.long_bytes(2100)),
            (2, _) => answer(&mut script, [&[2], &hello[10..42]].concat()),
            (3, _) => {
                let refusal = [&[4], &hello[10..26], script.take(3)].concat();
                answer(&mut script, refusal);
            }
            (4 | 5, _) | (_, None) if welcomes < MAX_WELCOMES => {
                let payload = vec![script.pick(&[0, 1, 0, 1, 0, 1, 2]); 25];
                let (raw, welcome) = Raw::welcome(*to, hello, &spoil(&mut script, payload));
                answer(&mut script, welcome);
                (speaker, welcomes) = ((raw.cipher < 2).then(|| Speaker::new(raw, *from)), welcomes + 1);
            }
            (6, _) if script.flag() => client.net().reconnect(),
            (action, Some(speaker)) => say(action, &mut script, speaker, &mut world),
            _ => {}
        }
    }
    assert!(
        world.sim.run_until(Duration::from_secs(300), |sim| sim[&client].is_idle()),
        "the client waits for ever"
    );
}

fn say(action: usize, script: &mut Script<'_>, speaker: &mut Speaker, world: &mut World) {
    let (lane, body) = match action {
        7 | 8 => (0, [&[2, 1, 0, 0, 0, 0, 0, 0, 0][..], &script.long_bytes(70_000)].concat()),
        9 | 10 => (0, [vec![16], message(&join_string(script)), script.long_bytes(70_000)].concat()),
        11 => (1, script.pick(&[vec![1, 4, 0], vec![1, 5]])),
        12 => (0, script.bytes().to_vec()),
        13 => return speaker.send_frames(world, script),
        14 => return speaker.inject(world, spoil(script, [&[5], &speaker.raw.reset_token[..]].concat())),
        _ => return speaker.close(world, &[&[script.below(16) as u8][..], &script.long_bytes(600)].concat()),
    };
    speaker.say(world, &Message { lane, level: 0, body: spoil(script, body) });
    speaker.flush(world);
}
