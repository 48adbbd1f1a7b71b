//! The `netcore` command. `discover` broadcasts, so its test is among those of the LAN.

use std::io::{self, BufRead, BufReader};
use std::net::UdpSocket;
use std::process::Stdio;

use netcore::ServerKey;
use netcore::master::Registration;
use netcore::prelude::*;
use serde_json::{Value, json};

use crate::rig::*;

fn run(arguments: &[&str]) -> Result<String, String> {
    outcome(&mut netcore(arguments))
}

#[test]
fn help_names_each_command_and_its_options() {
    let commands: [(&str, &[&str]); 6] = [
        ("discover", &["--port <P>", "--seconds <S>", "--json"]),
        ("master", &["--listen <ADDR>", "--store <URL>", "NETCORE_MASTER_TOKEN"]),
        ("list", &["<ADDR>", "--json", "--not-full"]),
        ("keygen", &["<FILE>", "never overwritten"]),
        ("ping", &["<ADDR>", "--count <N>"]),
        ("proxy", &["--listen <ADDR>", "--to <ADDR>", "--latency <MS>", "--jitter <MS>", "--loss <PERCENT>"]),
    ];
    let overview = run(&["--help"]).unwrap();
    for (command, options) in commands {
        let help =
            outcome(netcore(&["help", command]).env("NETCORE_STORE", "redis://:hunter2@127.0.0.1")).unwrap();
        assert!(overview.contains(command) && options.iter().all(|option| help.contains(option)), "{help}");
        assert!(!help.contains("hunter2"));
    }
}

#[test]
fn keygen_writes_a_private_key_that_a_server_uses_and_never_overwrites() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("keys/my server.key");
    let public = outcome(netcore(&["keygen"]).arg(&file)).unwrap();
    assert!(outcome(netcore(&["keygen"]).arg(&file)).unwrap_err().contains("exists"));
    assert_eq!(ServerKey::load_or_create(&file).unwrap().public().to_string(), public.trim());
    assert_eq!(std::fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
    assert!(outcome(netcore(&["keygen"]).arg(file.join("k"))).unwrap_err().contains("key is not a folder"));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
}

struct Untouched;

impl ServerCallbacks for Untouched {
    fn on_player_approval(&mut self, net: &ServerNet, _: &mut Approval<'_>) -> Result<(), Denial> {
        net.disconnect();
        Ok(())
    }
}

#[test]
fn ping_reaches_any_server_without_joining_it() {
    let tcp = Server::builder().listen("tcp://127.0.0.1:0");
    for config in [local(), local().max_players(0), local().password("sesame"), tcp] {
        let server = Running::start(config, Untouched);
        let output = run(&["ping", &server.net.join_string(), "--count", "2", "--timeout", "60"]).unwrap();
        assert!(output.starts_with(&format!("answer from {} in ", server.net.local_addr())), "{output}");
        assert!(output.contains("2 of 2 answered"), "{output}");
        assert_eq!((server.net.player_count(), server.net.drops().total()), (0, 0));
    }
}

#[test]
fn ping_fails_if_what_answers_is_not_a_netcore_server() {
    let echo = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = echo.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let mut buffer = [0; 2048];
        let (len, source) = echo.recv_from(&mut buffer).unwrap();
        echo.send_to(&buffer[..len], source).unwrap();
    });
    assert!(run(&["ping", &address, "--count", "1", "--timeout", "0.3"]).unwrap_err().contains("no answer"));
}

#[test]
fn list_shows_what_a_master_knows_as_a_table_or_as_json_and_filters_it() {
    let (_process, master) = Process::listening(&mut netcore(&["master", "--listen", "127.0.0.1:0"]));
    assert_eq!(run(&["list", &master]).unwrap(), "");
    let motto = "\u{1b}[2J\u{9b}\u{202e}\"é";
    let den = local().game_type("arena").game_versions(2..=3).listed_data("motto", motto);
    let den = Running::start(den.register("den\n", &master), ());
    let _vault = Running::start(local().password("sesame").max_players(0).register("vault", &master), ());
    listed(&master, |games| games.len() == 2);

    let table = run(&["list", &master]).unwrap();
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[1], [&*den.net.local_addr().to_string(), "0/64", "-", "no", "2-3", "arena", r"den\n"]);
    assert_eq!((rows.len(), rows[0][0], rows[2][3]), (3, "ADDRESS", "yes"));

    let filters: [&[&str]; 6] = [
        &["--name", "DEN"],
        &["--game-type", "arena"],
        &["--game-version", "3"],
        &["--data", &format!("motto={motto}")],
        &["--not-full"],
        &["--no-password"],
    ];
    for filter in filters {
        let line = run(&[&["list", &master, "--json"], filter].concat()).unwrap();
        assert!(!line.contains(['\u{1b}', '\u{9b}', '\u{202e}']));
        let game: Value = line.parse().unwrap();
        let expected = json!([den.net.local_addr(), den.net.join_string(), motto]);
        assert_eq!(json!([game["address"], game["join"], game["data"]["motto"]]), expected);
    }
    assert_eq!(run(&["list", &master, "--json", "--not-empty"]).unwrap(), "");
    keep_looking(|| run(&["list", &master, "--ping", "--name", "den"]).unwrap().contains(" ms "));
}

#[test]
fn a_masters_token_comes_from_a_file_or_the_environment() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let master = || netcore(&["master", "--listen", "127.0.0.1:0", "--max-per-address", "0"]);
    assert!(outcome(master().arg("--token-file").arg(file.path())).unwrap_err().contains("holds no token"));
    std::fs::write(&file, "\u{feff}sesame\r\n").unwrap();
    for command in
        [master().arg("--token-file").arg(file.path()), master().env("NETCORE_MASTER_TOKEN", "sesame")]
    {
        let (_process, master) = Process::listening(command);
        let _server = Running::start(local().register("den", Registration::new(&master).token("sesame")), ());
        listed(&master, |games| games.len() == 1);
    }
}

#[test]
fn mistakes_name_their_cause_and_never_a_password() {
    let proxy = ["proxy", "--listen", "127.0.0.1:0", "--to"];
    let store = ["master", "--listen", "127.0.0.1:0", "--store"];
    let cases: [(&[&str], &[&str], &str); 9] = [
        (&["ping"], &["127.0.0.1"], "write host:port"),
        (&["list"], &["::1:7200"], "in brackets"),
        (&["list"], &["master.invalid:7200"], "unverified server"),
        (&proxy, &["127.0.0.1:9", "--loss", "101"], "from 0 to 100"),
        (&proxy, &["127.0.0.1:9", "--latency", "NaN"], "from 0 to 60000"),
        (&proxy, &["tcp://127.0.0.1:9"], "only UDP"),
        (&["proxy", "--listen", "127.0.0.1:9", "--to"], &["127.0.0.1:9"], "own address"),
        (&store, &["http://:hunter2@127.0.0.1"], "write its URL as redis://"),
        (&store, &["rediss://:hunter2@127.0.0.1:port"], "TLS is not supported"),
    ];
    for (command, rest, cause) in cases {
        let complaint = run(&[command, rest].concat()).unwrap_err();
        assert!(complaint.contains(cause) && !complaint.contains("hunter2"), "{complaint}");
    }
}

#[test]
fn a_closed_output_stops_no_server_and_hides_no_failure() {
    let unread = |arguments: &[&str]| {
        let mut command = netcore(arguments);
        command.stdout(io::pipe().unwrap().1).stderr(Stdio::piped()).env("RUST_LOG", "off");
        command
    };
    let serve = |arguments: &[&str]| {
        let mut child = unread(arguments).args(["--listen", "127.0.0.1:0"]).spawn().unwrap();
        let line = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        (child, line.split_once("listening on ").expect(&line).1.to_owned())
    };
    let (master, address) = serve(&["master"]);
    let (proxy, address) = serve(&["proxy", "--to", &address]);
    let answered = outcome(&mut unread(&["ping", &address, "--timeout", "60"]));
    for mut child in [master, proxy] {
        let _ = (child.kill(), child.wait());
    }
    assert_eq!(answered, Ok(String::new()));

    let deaf = UdpSocket::bind("127.0.0.1:0").unwrap();
    let ping = ["ping", &deaf.local_addr().unwrap().to_string(), "--count", "2", "--timeout", "0"];
    assert!(outcome(&mut unread(&ping)).unwrap_err().contains("no answer"));
}
