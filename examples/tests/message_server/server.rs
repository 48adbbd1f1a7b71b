//! A server's process, and HTTP requests to it.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use netcore_tests::StoppedClock;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::peer::{Kind, Peer, SINK};

pub const TOKEN: &str = "s3cret";
const ANY_PORT: &str = "127.0.0.1:0";

pub struct Server {
    pub child: Child,
    pub addresses: HashMap<String, String>,
    folder: TempDir,
}

/// The server on `db`, with these flags each given a free port.
pub fn command(db: &Path, flags: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_message-server"));
    command.arg("--db").arg(db).args(flags.iter().flat_map(|&flag| [flag, ANY_PORT]));
    command.env("PUSH_TOKEN", TOKEN);
    command
}

fn launch(db: &Path, prepare: impl FnOnce(&mut Command)) -> (Child, HashMap<String, String>) {
    let mut command = command(db, &["--listen", "--packs", "--commands", "--http"]);
    prepare(&mut command);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().take(4).map(|line| {
        let line = line.unwrap();
        let (address, label) = line.strip_prefix("listening on ").unwrap().split_once(" (").unwrap();
        (label.strip_suffix(')').unwrap().to_owned(), address.to_owned())
    });
    let addresses = lines.collect();
    (child, addresses)
}

impl Server {
    /// A new server with these accounts, each with the password `pw`.
    pub fn with(users: &[&str]) -> Self {
        let server = Self::on(None);
        let mut guest = server.connect(Kind::Packs);
        users.iter().chain([&SINK]).for_each(|user| assert!(guest.register(user, "pw")));
        server
    }

    /// A server whose database starts as these bytes.
    pub fn on(contents: Option<&[u8]>) -> Self {
        Self::start(contents, |_| ())
    }

    /// A new server with only the sink's account, whose time passes only as the test says.
    pub fn with_stopped_clock() -> (StoppedClock, Self) {
        let mut clock = None;
        let server = Self::start(None, |command| clock = Some(StoppedClock::of(command)));
        assert!(server.connect(Kind::Packs).register(SINK, "pw"));
        (clock.unwrap(), server)
    }

    /// As [`Self::on`], after `prepare` has changed its command.
    pub fn start(contents: Option<&[u8]>, prepare: impl FnOnce(&mut Command)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let db = folder.path().join("messages.db");
        contents.iter().for_each(|contents| std::fs::write(&db, contents).unwrap());
        let (child, addresses) = launch(&db, prepare);
        Self { child, addresses, folder }
    }

    pub fn db(&self) -> PathBuf {
        self.folder.path().join("messages.db")
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }

    pub fn restart(&mut self) {
        self.kill();
        (self.child, self.addresses) = launch(&self.db(), |_| ());
    }

    pub fn socket(&self, label: &str) -> TcpStream {
        socket(&self.addresses[label]).unwrap()
    }

    pub fn connect(&self, kind: Kind) -> Peer {
        Peer::new(kind, self.socket(if kind == Kind::Packs { "packs" } else { "commands" }))
    }

    pub fn log_in(&self, kind: Kind, user: &str) -> Peer {
        let mut peer = self.connect(kind);
        assert!(peer.log_in(user, "pw"), "{user} was denied");
        peer
    }

    /// Sends a request with the token, and returns the status.
    pub fn http(&self, line: &str, body: impl AsRef<[u8]>) -> u16 {
        status(&self.exchange(&request(line, body.as_ref())))
    }

    pub fn exchange(&self, request: &[u8]) -> String {
        exchange(&self.addresses["http"], request).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The timeout only turns a hang into a failure.
fn socket(address: &str) -> io::Result<TcpStream> {
    let socket = TcpStream::connect(address)?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(Duration::from_secs(60)))?;
    Ok(socket)
}

pub fn head(line: &str, header: &str) -> String {
    format!(
        "{line} HTTP/1.1\r\nHost: test\r\nConnection: close\r\nAuthorization: Bearer {TOKEN}\r\n{header}\r\n\r\n"
    )
}

pub fn request(line: &str, body: &[u8]) -> Vec<u8> {
    [head(line, &format!("Content-Length: {}", body.len())).as_bytes(), body].concat()
}

pub fn exchange(address: &str, request: &[u8]) -> io::Result<String> {
    let (mut socket, mut response) = (socket(address)?, String::new());
    socket.write_all(request)?;
    socket.read_to_string(&mut response).map(|_| response)
}

/// 0 if there is no response.
pub fn status(response: &str) -> u16 {
    response.split(' ').nth(1).map_or(0, |status| status.parse().unwrap())
}

/// Runs `sql` on the server's file. While the connection holds a transaction, the server's disk is stuck.
pub fn meddle(server: &Server, sql: &str) -> Connection {
    let db = Connection::open(server.db()).unwrap();
    db.execute_batch(sql).unwrap();
    db
}
