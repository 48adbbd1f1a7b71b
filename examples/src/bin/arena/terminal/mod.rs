//! The game in a terminal.

pub mod controls;
pub mod field;
pub mod panels;
pub mod picker;

use std::io::{self, IsTerminal};
use std::mem::ManuallyDrop;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use netcore::ClientNet;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{
    self, DisableMouseCapture, EnableMouseCapture, Event, KeyCode, KeyModifiers,
};
use ratatui::crossterm::{cursor, execute};

use self::controls::Controls;
use self::panels::Meter;
use crate::client::view::View;
use crate::{Outcome, Quit};

const FRAME: Duration = Duration::from_millis(20);

/// The whole terminal, which is given back as it was when this is dropped.
pub struct Screen {
    /// Its own `drop` would panic if the terminal has hung up.
    terminal: ManuallyDrop<DefaultTerminal>,
    events: Receiver<io::Result<Event>>,
    quit: Quit,
}

impl Screen {
    /// Worth asking before anything else is started.
    pub fn check() -> Outcome {
        let is_there = io::stdin().is_terminal() && io::stdout().is_terminal();
        is_there.then_some(()).ok_or("playing needs a terminal; `server` and `bots` run without one".into())
    }

    pub fn open() -> Outcome<Self> {
        let (quit, (sender, events)) = (Quit::on_signal()?, sync_channel(256));
        let terminal = ManuallyDrop::new(ratatui::try_init().inspect_err(|_| ratatui::restore())?);
        let screen = Self { terminal, events, quit };
        execute!(io::stdout(), EnableMouseCapture)?;
        // Once the terminal has hung up, crossterm's reads and polls never return.
        std::thread::spawn(move || while sender.send(event::read()).is_ok() {});
        Ok(screen)
    }

    /// What the player has done since the last frame, or `None` if that was to quit.
    fn events(&self) -> io::Result<Option<Vec<Event>>> {
        let events = self.events.try_iter().collect::<io::Result<Vec<_>>>()?;
        let quits = events.iter().filter_map(Event::as_key_press_event).any(|key| {
            key.code == KeyCode::Esc
                || (key.code, key.modifiers) == (KeyCode::Char('c'), KeyModifiers::CONTROL)
        });
        Ok((!quits && !self.quit.is_asked()).then_some(events))
    }

    /// Runs the game until the player quits. `poll` waits on the network, whether as a client or a host.
    pub fn play(
        mut self,
        net: &ClientNet,
        title: &str,
        view: &mut View,
        mut poll: impl FnMut(&mut View, Duration) -> netcore::Result<()>,
    ) -> Outcome {
        let (mut controls, mut meter, mut camera) = (Controls::default(), Meter::default(), None);
        while let Some(events) = self.events()? {
            let next_frame = Instant::now() + FRAME;
            view.advance(net);
            meter.read(net);
            events.iter().for_each(|event| controls.handle(event));
            let input = controls.input(view, camera);
            if net.is_connected() {
                net.rpc(&input)?;
                net.flush();
            }
            self.terminal.draw(|frame| camera = panels::draw(frame, title, view, &meter, input.rotation))?;
            loop {
                poll(view, next_frame.saturating_duration_since(Instant::now()))?;
                if let Some(ending) = view.ending.take() {
                    return Err(ending.into());
                } else if Instant::now() >= next_frame {
                    break;
                }
            }
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = execute!(io::stdout(), DisableMouseCapture, cursor::Show);
        // In a panic ratatui's hook has done this, before the message was printed.
        if !std::thread::panicking() {
            let _ = ratatui::try_restore();
        }
    }
}
