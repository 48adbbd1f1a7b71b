//! Any number of bots, each with a connection of its own.

use std::fmt;
use std::time::{Duration, Instant};

use netcore::prelude::*;

use super::bot::{Bot, Tally};
use crate::game::TICK;
use crate::{Outcome, Quit};

const NAMES: [&str; 8] = ["Bolt", "Cog", "Dynamo", "Flux", "Gizmo", "Piston", "Rivet", "Servo"];

pub struct Squad {
    bots: Vec<(Client, Bot)>,
    next_thought: Instant,
}

impl Squad {
    pub fn connect(config: &ClientConfig, address: &str, count: u16) -> netcore::Result<Self> {
        let bots = (0..usize::from(count)).map(|index| {
            let name = match (NAMES[index % NAMES.len()], index / NAMES.len()) {
                (name, 0) => name.into(),
                (name, round) => format!("{name} {}", round + 1),
            };
            let mut bot = Bot::new(fastrand::u64(..));
            Ok((config.clone().login(&name).connect(address, &mut bot)?, bot))
        });
        Ok(Self { bots: bots.collect::<netcore::Result<_>>()?, next_thought: Instant::now() })
    }

    /// Gives each bot a turn, if a tick has passed since the last.
    pub fn poll(&mut self) -> netcore::Result<()> {
        if Instant::now() >= self.next_thought {
            self.next_thought = Instant::now() + TICK;
            for (client, bot) in &mut self.bots {
                if let Some(input) = bot.think(client.net()).filter(|_| client.net().is_connected()) {
                    client.net().rpc(&input)?;
                }
                client.poll(bot, Duration::ZERO)?;
            }
        }
        Ok(())
    }

    /// Plays for `duration` from when all have joined, or until one of them is out.
    pub fn play(&mut self, duration: Duration, quit: &Quit) -> Outcome {
        let mut start = Instant::now();
        while !quit.is_asked() {
            self.poll()?;
            if let Some(ending) = self.bots.iter_mut().find_map(|(_, bot)| bot.ending.take()) {
                return Err(ending.into());
            } else if self.joined() < self.bots.len() {
                start = Instant::now();
            } else if start.elapsed() >= duration {
                break;
            }
            std::thread::sleep(self.next_thought.saturating_duration_since(Instant::now()));
        }
        Ok(())
    }

    pub fn stop(&mut self) -> netcore::Result<()> {
        // All say goodbye at once, and only then wait for the answers.
        for (client, _) in &self.bots {
            client.net().disconnect();
            client.net().flush();
        }
        self.bots.iter_mut().try_for_each(|(client, bot)| client.stop(bot))
    }

    fn joined(&self) -> usize {
        self.bots.iter().filter(|(_, bot)| bot.has_joined()).count()
    }
}

/// The summary of what they did.
impl fmt::Display for Squad {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = |figure: fn(Tally) -> usize| self.bots.iter().map(move |(_, bot)| figure(bot.tally));
        write!(
            f,
            "{} of {} bots joined: {} tiles run, {} bullets seen, {} hits, {} kills",
            self.joined(),
            self.bots.len(),
            each(|tally| tally.tiles_run as usize).sum::<usize>(),
            each(|tally| tally.bullets_seen).max().unwrap_or(0),
            each(|tally| tally.hits).sum::<usize>(),
            each(|tally| tally.kills).sum::<usize>(),
        )
    }
}
