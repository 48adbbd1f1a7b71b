//! A stand-in for the Agones sidecar.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use crate::secs;

/// Takes the calls that Agones documents: a POST of `{}` as JSON.
pub struct Sidecar {
    /// Its port on loopback.
    pub port: String,
    /// The path of each call, without its slash.
    pub calls: Receiver<String>,
}

impl Sidecar {
    /// It fails the first `failures` calls, as one that is still starting.
    pub fn start(mut failures: usize) -> Self {
        let (listener, (sender, calls)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
        let port = listener.local_addr().unwrap().port().to_string();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                serve(stream, if failures > 0 { "503 Service Unavailable" } else { "200 OK" }, &sender);
                failures = failures.saturating_sub(1);
            }
        });
        Self { port, calls }
    }

    /// Waits for the next call.
    pub fn next(&self) -> String {
        self.calls.recv_timeout(secs(60)).unwrap()
    }

    /// What it has been told since it was last asked, without repeats.
    pub fn news(&self) -> Vec<String> {
        let mut calls: Vec<_> = self.calls.try_iter().collect();
        calls.dedup();
        calls
    }
}

fn serve(mut stream: TcpStream, status: &str, calls: &Sender<String>) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let (has, mut body) = (|header: &str| head.iter().any(|line| line.eq_ignore_ascii_case(header)), [0; 2]);
    let is_sound = has("content-type: application/json") && has("content-length: 2");
    let is_sound = is_sound && reader.read_exact(&mut body).is_ok() && body == *b"{}";
    let path = head.first().and_then(|line| line.strip_prefix("POST /")?.strip_suffix(" HTTP/1.1"));
    _ = calls.send(path.filter(|_| is_sound).map_or_else(|| format!("{head:?}"), String::from));
    _ = write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{{}}");
}
