use std::io::Write;
use std::process::{Command, Stdio};

use crate::peer::{KINDS, Kind, contents};
use crate::server::Server;

/// Runs `message-client`, and returns whether it succeeded, its output and its errors.
fn client(server: &Server, mode: &str, options: &str, input: &str) -> (bool, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_message-client"));
    command.args([mode, &server.addresses["native"]]).args(options.split(' ')).env("MESSAGE_PASSWORD", "pw");
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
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
