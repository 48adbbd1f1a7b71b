//! A TCP relay that overhears, breaks and stalls its streams.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use crate::end::{ANY_PORT, connect_from};

#[derive(Default)]
pub struct State {
    /// What went to the server, and what came from it.
    pub heard: [Vec<u8>; 2],
    pub accepted: usize,
    /// How many streams the server has ended.
    pub ended_by_server: usize,
    /// A stream is broken once this many bytes have gone one way.
    pub break_after: Option<usize>,
    /// So many of the first streams lose everything without a word, as after a change of address.
    pub dead: usize,
    /// Where the next streams reach the server from, if not from where the system likes.
    pub source: Option<SocketAddr>,
    /// How long a new stream takes to carry anything.
    pub latency: Duration,
    /// The server is not read.
    stalled: bool,
    stopped: bool,
}

pub struct Relay {
    pub address: SocketAddr,
    shared: Arc<(Mutex<State>, Condvar)>,
}

impl Relay {
    pub fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind(ANY_PORT).unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        let shared = relay.shared.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.0.lock().unwrap().stopped) {
                let source = shared.0.lock().unwrap().source.unwrap_or(ANY_PORT.parse().unwrap());
                let Ok(server) = connect_from(source, server).map(TcpStream::from) else { continue };
                let index = shared.0.lock().unwrap().accepted;
                shared.0.lock().unwrap().accepted += 1;
                let ends = Arc::new([client, server]);
                for way in 0..2 {
                    let (ends, shared) = (ends.clone(), shared.clone());
                    thread::spawn(move || carry(&ends, index, way, &shared));
                }
            }
        });
        relay
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().unwrap()
    }

    pub fn set_stalled(&self, stalled: bool) {
        self.state().stalled = stalled;
        self.shared.1.notify_all();
    }
}

fn carry(ends: &[TcpStream; 2], index: usize, way: usize, (state, changed): &(Mutex<State>, Condvar)) {
    let (mut from, mut to, mut buffer, mut carried) = (&ends[way], &ends[1 - way], [0; 16 << 10], 0);
    let _ = to.set_nodelay(true);
    let latency = state.lock().unwrap().latency;
    thread::sleep(latency);
    while let Ok(len @ 1..) = from.read(&mut buffer) {
        let mut state = changed.wait_while(state.lock().unwrap(), |state| way == 1 && state.stalled).unwrap();
        if index < state.dead {
            continue;
        }
        let allowed = state.break_after.map_or(len, |most| len.min(most.saturating_sub(carried)));
        state.heard[way].extend(&buffer[..allowed]);
        drop(state);
        carried += allowed;
        let _ = to.write_all(&buffer[..allowed]);
        if allowed < len {
            return ends.iter().for_each(|end| drop(end.shutdown(Shutdown::Both)));
        }
    }
    let mut state = state.lock().unwrap();
    state.ended_by_server += way;
    if index >= state.dead {
        let _ = to.shutdown(Shutdown::Write);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state().stopped = true;
        self.set_stalled(false);
        // Ends the wait for a client.
        let _ = TcpStream::connect(self.address);
    }
}
