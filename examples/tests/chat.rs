//! `chat` between separate processes.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

struct Chat {
    child: Child,
    output: BufReader<ChildStdout>,
}

/// How a process ended.
struct Exit {
    code: Option<i32>,
    lines: Vec<String>,
    errors: String,
}

impl Chat {
    fn start(arguments: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_chat"));
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    /// A server or a host, and its address.
    fn listen(mode: &str, options: &[&str]) -> (Self, String) {
        let mut server = Self::start(&[&[mode, "--listen", "127.0.0.1:0"], options].concat());
        let address = server.line().strip_prefix("listening on ").unwrap().to_owned();
        (server, address)
    }

    fn client(address: &str, name: &str, options: &[&str]) -> Self {
        Self::start(&[&["client", address, "--name", name], options].concat())
    }

    fn line(&mut self) -> String {
        (&mut self.output).lines().next().expect("the output ended").unwrap()
    }

    /// Says `text`, and returns the next line shown.
    fn say(&mut self, text: &str) -> String {
        writeln!(self.child.stdin.as_mut().unwrap(), "{text}").unwrap();
        self.line()
    }

    /// Gives it the rest of its input.
    fn finish(mut self, input: impl Into<Vec<u8>>) -> Exit {
        let (mut stdin, input) = (self.child.stdin.take().unwrap(), input.into());
        std::thread::spawn(move || stdin.write_all(&input));
        self.exit()
    }

    fn exit(mut self) -> Exit {
        let (lines, mut errors) = ((&mut self.output).lines().map(Result::unwrap).collect(), String::new());
        self.child.stderr.take().unwrap().read_to_string(&mut errors).unwrap();
        Exit { code: self.child.wait().unwrap().code(), lines, errors }
    }

    #[cfg(unix)]
    fn interrupt(self) -> Exit {
        let kill = format!("kill -INT {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self.exit()
    }
}

impl Drop for Chat {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

impl Exit {
    #[track_caller]
    fn assert_failed(&self, reason: &str) {
        assert!(self.code == Some(1) && self.errors.contains(reason), "{:?}: {}", self.code, self.errors);
    }
}

#[test]
fn everyone_sees_each_line_and_a_latecomer_the_last_fifty() {
    let (_server, address) = Chat::listen("server", &[]);
    let mut ada = Chat::client(&address, "ada", &[]);
    assert_eq!(ada.say("hello"), "ada: hello");

    let said: Vec<_> = (0..60).map(|number| format!("bo: {number}")).collect();
    let bo = Chat::client(&address, "bo", &[]).finish((0..60).map(|n| format!("{n}\n")).collect::<String>());
    assert_eq!((bo.code, &bo.lines[0][..], &bo.lines[1..]), (Some(0), "ada: hello", &said[..]));
    assert_eq!(ada.finish("").lines, said);
    assert_eq!(Chat::client(&address, "cy", &[]).finish("").lines, said[10..]);
}

#[test]
fn people_on_udp_and_tcp_share_a_room() {
    let mut server = Chat::start(&["server", "--listen", "udp://127.0.0.1:0,tcp://127.0.0.1:0"]);
    let addresses = server.line().strip_prefix("listening on ").unwrap().to_owned();
    let (udp, tcp) = addresses.split_once(',').unwrap();
    assert!(tcp.starts_with("tcp://"));
    let mut ada = Chat::client(udp, "ada", &[]);
    assert_eq!(ada.say("hello"), "ada: hello");
    let bo = Chat::client(tcp, "bo", &[]).finish("hi");
    assert_eq!((bo.code, bo.lines), (Some(0), vec!["ada: hello".into(), "bo: hi".into()]));
    assert_eq!(ada.line(), "bo: hi");

    let deaf = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let cy = Chat::client(&format!("udp://{},{tcp}", deaf.local_addr().unwrap()), "cy", &[]).finish("hey");
    assert_eq!(cy.lines, ["ada: hello", "bo: hi", "cy: hey"]);
}

#[test]
fn a_paste_beyond_the_servers_rate_arrives_whole() {
    let (_server, address) = Chat::listen("server", &[]);
    let length = |number: usize| if number.is_multiple_of(100) { 16 << 10 } else { 8 };
    let lines: Vec<_> =
        (0..11_000).map(|number| format!("{number:0width$}", width = length(number))).collect();
    let ada = Chat::client(&address, "ada", &[]).finish(lines.join("\n"));
    assert_eq!(ada.code, Some(0));
    assert!(ada.lines.iter().map(|line| &line["ada: ".len()..]).eq(&lines));
}

#[test]
fn any_input_is_shown_as_text() {
    let (_server, address) = Chat::listen("server", &[]);
    let too_long = "x".repeat((16 << 10) + 1);
    let input = [b"\xef\xbb\xbfone\r\n\xff\n\x1b[2Ja\rb\n", too_long.as_bytes(), "\n\nこんにちは".as_bytes()];
    let zoe = Chat::client(&format!(" udp://{address} "), " Zoë ", &[]).finish(input.concat());
    assert_eq!(zoe.lines, ["Zoë: one", "Zoë: \u{fffd}", r"Zoë: \u{1b}[2Ja\rb", "Zoë: ", "Zoë: こんにちは"]);
    zoe.assert_failed("was not sent");
}

#[test]
fn a_refused_client_says_why() {
    let (_server, address) = Chat::listen("server", &["--password", "sesame", "--max-players", "1"]);
    let password = ["--password", "sesame"];
    Chat::client(&address, "ada", &[]).exit().assert_failed("wrong password");
    Chat::client(&address, " ", &password).exit().assert_failed("a name has");
    Chat::client("nowhere", "ada", &[]).exit().assert_failed("host:port");
    Chat::start(&["server", "--listen", &address]).exit().assert_failed("choose another");
    let mut ada = Chat::client(&address, "ada", &password);
    assert_eq!(ada.say("in"), "ada: in");
    Chat::client(&address, "bo", &password).exit().assert_failed("full");
}

#[test]
fn a_key_file_keeps_the_key_that_clients_pin() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("chat.key");
    let options = ["--key-file", path.to_str().unwrap()];
    drop(Chat::listen("server", &options));
    let key = netcore::ServerKey::load_or_create(&path).unwrap().public();

    let (_kept, address) = Chat::listen("server", &options);
    assert_eq!(Chat::client(&format!("{address}#{key}"), "ada", &[]).finish("hi").lines, ["ada: hi"]);
    let (_other, address) = Chat::listen("server", &[]);
    Chat::client(&format!("{address}#{key}"), "ada", &[]).exit().assert_failed("key mismatch");
}

#[test]
fn a_host_chats_until_its_input_ends() {
    let (mut host, address) = Chat::listen("host", &["--name", "hal", "--password", "sesame"]);
    assert_eq!(host.say("welcome"), "hal: welcome");
    let mut ada = Chat::client(&address, "ada", &["--password", "sesame"]);
    assert_eq!([ada.say("thanks"), ada.line(), host.line()], ["hal: welcome", "ada: thanks", "ada: thanks"]);
    assert_eq!(host.finish("bye").code, Some(0));
    let ada = ada.exit();
    ada.assert_failed("the server shut down");
    assert_eq!(ada.lines, ["hal: bye"]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_on_the_server_tells_its_clients_why() {
    for (mode, options) in [("server", &[][..]), ("host", &["--name", "hal"])] {
        let (server, address) = Chat::listen(mode, options);
        let mut ada = Chat::client(&address, "ada", &[]);
        assert_eq!(ada.say("hello"), "ada: hello");
        assert_eq!(server.interrupt().code, Some(0));
        ada.exit().assert_failed("the server shut down");
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_on_a_client_frees_its_place() {
    let (_server, address) = Chat::listen("server", &["--max-players", "1"]);
    let mut ada = Chat::client(&address, "ada", &[]);
    assert_eq!(ada.say("hello"), "ada: hello");
    assert_eq!(ada.interrupt().code, Some(0));
    assert_eq!(Chat::client(&address, "bo", &[]).finish("").lines, ["ada: hello"]);
}

#[test]
fn a_client_that_cannot_print_says_so() {
    let (_server, address) = Chat::listen("server", &[]);
    assert_eq!(Chat::client(&address, "ada", &[]).finish("hello").code, Some(0));
    let mut command = Command::new(env!("CARGO_BIN_EXE_chat"));
    command.args(["client", &address, "--name", "bo"]).stdout(std::io::pipe().unwrap().1);
    assert!(netcore_tests::outcome(&mut command).unwrap_err().contains("cannot write the output"));
}
