use std::io::{self, Write};
use std::process::{Command, Stdio};

use netcore_tests::Process;

use crate::peer::{KINDS, Kind, contents};
use crate::server::{Server, meddle};

fn command(server: &Server, mode: &str, options: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_message-client"));
    command.args([mode, &server.addresses["native"]]).args(options.split(' ')).env("MESSAGE_PASSWORD", "pw");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Runs `message-client`, and returns whether it succeeded, its output and its errors.
fn client(server: &Server, mode: &str, options: &str, input: &str) -> (bool, String, String) {
    let mut child = command(server, mode, options).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let (output, text) = (child.wait_with_output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
    (output.status.success(), text(output.stdout), text(output.stderr))
}

fn shown(lines: &str) -> (bool, String, String) {
    (true, lines.into(), String::new())
}

#[test]
fn a_native_client_shares_accounts_and_messages_with_both_dialects() {
    let server = Server::with(&["bob"]);
    assert_eq!(
        client(&server, "talk", "--name zoë --register", "\u{feff}bob: at 5:30\r\n\n bob :你好"),
        shown("")
    );
    for kind in KINDS {
        let mut bob = server.log_in(kind, "bob");
        assert_eq!(contents(&bob.catch_up()), ["at 5:30", "你好"]);
        assert!(bob.tell("zoë", &format!("{kind:?}\x1b[2J")));
    }
    assert_eq!(server.http("POST /users/zo%C3%AB/push", "{}"), 200);

    let waiting = "bob: Packs\\u{1b}[2J\nbob: Commands\\u{1b}[2J\n (push): {}\n";
    assert_eq!(client(&server, "talk", "--name zoë", ""), shown(waiting));
    assert_eq!(server.log_in(Kind::Commands, "zoë").catch_up(), []);
}

#[test]
fn a_native_client_is_told_why_not() {
    let server = Server::with(&["ada", "bob"]);
    let long = format!("bob: {}\nbob: {}\n", "x".repeat(1010), "x".repeat(9000));
    let cases = [
        ("--name ada --password no", "", "wrong name or password"),
        ("--name nobody", "", "wrong name or password"),
        ("--name ada --register", "", "taken"),
        ("--name ada", "bob: fine\nnobody: hi\n", "line 2: no user has that name"),
        ("--name ada", "hello\n", "line 1: write NAME: text"),
        ("--name ada", &long, "line 1: the message does not fit a pack"),
    ];
    for (options, input, reason) in cases {
        let (succeeded, _, errors) = client(&server, "talk", options, input);
        assert!(!succeeded && errors.contains(reason), "{options}: {errors}");
    }
    assert_eq!(contents(&server.log_in(Kind::Packs, "bob").catch_up()), ["fine"]);
}

#[test]
fn the_load_generator_ends_by_itself_with_everything_delivered() {
    let (succeeded, output, errors) = client(&Server::with(&[]), "load", "--clients 8 --seconds 1", "");
    assert!(succeeded && output.contains(" stored messages per second\n8 clients sent"), "{output}{errors}");
}

#[cfg(unix)]
#[track_caller]
fn assert_fails(process: &mut Process, reason: &str) {
    assert!(!process.succeeds());
    let errors = io::read_to_string(process.0.stderr.take().unwrap()).unwrap();
    assert!(process.0.wait().unwrap().code() == Some(1) && errors.contains(reason), "{errors}");
}

#[test]
fn a_message_that_cannot_be_printed_stays_and_the_client_fails() {
    let server = Server::with(&["ada", "bob"]);
    assert!(server.log_in(Kind::Packs, "ada").tell("bob", "kept"));
    let read_only = cfg!(unix).then(|| std::fs::File::open(server.db()).unwrap().into());
    let closed = Stdio::from(io::pipe().unwrap().1);
    for output in [closed].into_iter().chain(read_only) {
        let mut child = command(&server, "talk", "--name bob").stdout(output).spawn().unwrap();
        let (_unfinished, output) = (child.stdin.take(), child.wait_with_output().unwrap());
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(
            errors.contains("cannot write the output") && errors.contains("lines were not sent"),
            "{errors}"
        );
        assert_eq!(output.status.code(), Some(1));
    }
    assert_eq!(contents(&server.log_in(Kind::Packs, "bob").catch_up()), ["kept"]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_fails_only_if_a_line_has_no_ack() {
    let server = Server::with(&["ada", "bob"]);
    let mut ada = Process::spawn(&mut command(&server, "talk", "--name ada"));
    ada.tell("ada: hello");
    ada.hear("ada: hello");
    ada.signal("INT");
    assert!(ada.succeeds());

    let mut ada = Process::spawn(&mut command(&server, "talk", "--name ada"));
    let mut bob = server.log_in(Kind::Packs, "bob");
    ada.tell("bob: stored");
    assert_eq!(contents(&[bob.hear().unwrap()]), ["stored"]);
    let _stuck = meddle(&server, "BEGIN IMMEDIATE");
    // More than a pipe holds, so the text has been read when this returns.
    ada.tell(&format!("bob: stuck{}", "\n".repeat(200_000)));
    ada.signal("INT");
    assert_fails(&mut ada, "some lines were not sent");
}

#[test]
fn a_client_stays_until_acks_beyond_the_servers_rate_are_taken() {
    let mut server = Server::with(&["bob"]);
    let db = meddle(
        &server,
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 16000)
         INSERT INTO messages SELECT i, i, 1, NULL, 0, 0, '' FROM n; UPDATE counter SET next_serial = 16001",
    );
    server.restart();
    let (succeeded, output, _) = client(&server, "talk", "--name bob", "");
    let left: i32 = db.query_row("SELECT count(*) FROM messages", [], |row| row.get(0)).unwrap();
    assert_eq!((succeeded, output.lines().count(), left), (true, 16_000, 0));
}

#[test]
fn an_account_older_than_the_rule_for_names_misleads_nobody() {
    let server = Server::with(&["ada", "bob", "old"]);
    meddle(&server, "UPDATE accounts SET name = 'bob:smith' WHERE name = 'old'");
    let (succeeded, _, errors) = client(&server, "talk", "--name ada", "bob:smith: secret\n");
    assert!(!succeeded && errors.contains("line 1: write NAME: text"), "{errors}");
    assert!(server.log_in(Kind::Packs, "bob:smith").tell("bob", "hi"));
    assert_eq!(client(&server, "talk", "--name bob", ""), shown("\"bob:smith\": hi\n"));
}
