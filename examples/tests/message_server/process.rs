use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use rusqlite::Connection;

use crate::peer::{Kind, contents};
use crate::server::{Server, command};

#[track_caller]
fn assert_refuses_to_start(command: &mut Command, reason: &str) {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    if let Some(line) = BufReader::new(child.stdout.take().unwrap()).lines().next() {
        let _ = child.kill();
        panic!("it started: {line:?}");
    }
    let output = child.wait_with_output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && errors.contains(reason), "{}: {errors}", output.status);
}

#[cfg(unix)]
fn terminate(child: &mut std::process::Child) -> Option<i32> {
    let kill = format!("kill -TERM {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    child.wait().unwrap().code()
}

#[test]
fn http_needs_a_token() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = command(&folder.path().join("db"), &["--packs", "--http"]);
    assert_refuses_to_start(command.env_remove("PUSH_TOKEN"), "PUSH_TOKEN");
    assert_refuses_to_start(command.env("PUSH_TOKEN", " "), "PUSH_TOKEN");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn a_port_or_a_database_in_use_is_named() {
    let (server, folder) = (Server::with(&[]), tempfile::tempdir().unwrap());
    assert_refuses_to_start(&mut command(&server.db(), &["--packs"]), "another message server");
    assert_refuses_to_start(&mut command(&folder.path().join("no/such/db"), &["--packs"]), "no/such/db");
    for flag in ["--packs", "--http"] {
        let taken = &server.addresses["packs"];
        assert_refuses_to_start(command(&folder.path().join("db"), &["--listen"]).args([flag, taken]), taken);
    }
    assert!(server.connect(Kind::Packs).register("ada", "pw"));
}

#[test]
fn a_newer_or_foreign_file_is_refused_untouched() {
    let check = |reason: &str, make: &dyn Fn(&Path)| {
        let folder = tempfile::tempdir().unwrap();
        let db = folder.path().join("db");
        make(&db);
        let before = fs::read(&db).unwrap();
        assert_refuses_to_start(&mut command(&db, &["--packs"]), reason);
        assert!(fs::read(&db).unwrap() == before && fs::read_dir(&folder).unwrap().count() == 1);
    };
    let run = |db: &Path, sql| Connection::open(db).unwrap().execute_batch(sql).unwrap();
    check("newer build", &|db| {
        fs::write(db, include_bytes!("first-format.db")).unwrap();
        run(db, "PRAGMA user_version = 2");
    });
    for sql in ["CREATE TABLE notes (text)", "PRAGMA journal_mode = WAL; PRAGMA user_version = 1"] {
        check("not a message server's", &|db| run(db, sql));
    }
    for text in ["\n", "my shopping list"] {
        check("not a message server's", &|db| fs::write(db, text).unwrap());
    }
}

#[test]
fn a_failed_write_is_not_acknowledged_and_stops_the_server() {
    let mut server = Server::with(&["ada"]);
    let mut ada = server.log_in(Kind::Packs, "ada");
    let fail =
        "CREATE TRIGGER fail BEFORE UPDATE ON counter BEGIN SELECT raise(ABORT, 'the disk is full'); END";
    Connection::open(server.db()).unwrap().execute_batch(fail).unwrap();
    ada.send_frames(&[ada.text(1, "ada", "lost")]);
    assert_eq!(ada.hear(), None);
    assert_eq!(server.child.wait().unwrap().code(), Some(1));
}

#[cfg(unix)]
#[test]
fn only_what_is_asked_for_listens() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = command(&folder.path().join("db"), &["--commands"]);
    let mut child = command.env_remove("PUSH_TOKEN").stdout(Stdio::piped()).spawn().unwrap();
    let (mut output, mut lines) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    output.read_line(&mut lines).unwrap();
    assert_eq!(terminate(&mut child), Some(0));
    output.read_to_string(&mut lines).unwrap();
    assert!(lines.lines().count() == 1 && lines.ends_with(" (commands)\n"), "{lines}");
}

#[cfg(unix)]
#[test]
fn sigterm_closes_connections_and_leaves_one_private_file() {
    use std::os::unix::fs::PermissionsExt;

    let mut server = Server::with(&["ada", "bob"]);
    let (mut ada, _idle_back_end) = (server.log_in(Kind::Packs, "ada"), server.socket("http"));
    assert!(ada.tell("bob", "kept"));
    assert_eq!(terminate(&mut server.child), Some(0));
    assert_eq!(ada.next_frame(), None);
    assert_eq!(fs::metadata(server.db()).unwrap().permissions().mode() & 0o777, 0o600);

    let copy = Server::on(Some(&fs::read(server.db()).unwrap()));
    assert_eq!(contents(&copy.log_in(Kind::Packs, "bob").catch_up()), ["kept"]);
}

#[cfg(unix)]
#[test]
fn a_file_that_cannot_be_used_is_named_and_nothing_is_made_beside_it() {
    for file in ["db", "db-lock", "db-wal"] {
        let folder = tempfile::tempdir().unwrap();
        assert!(Command::new("mkfifo").arg(folder.path().join(file)).status().unwrap().success());
        let reason =
            format!("{file}{}: it is not a regular file", if file == "db" { "" } else { " beside it" });
        assert_refuses_to_start(&mut command(&folder.path().join("db"), &["--packs"]), &reason);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), if file == "db" { 1 } else { 2 });
    }
}

#[test]
fn each_address_of_a_list_has_its_own_label() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = command(&folder.path().join("db"), &["--commands", "--http"]);
    let mut server = netcore_tests::Process::spawn(command.args(["--packs", "127.0.0.1:0,127.0.0.1:0"]));
    for label in ["packs)", "packs)", "commands)", "http)"] {
        assert_eq!(server.hear(" ("), label);
    }
}
