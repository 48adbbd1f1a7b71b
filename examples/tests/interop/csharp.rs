use std::process::Command;

use crate::{ROOT, Running, output};

#[test]
#[ignore = "needs mcs and mono"]
fn csharp_clients_talk_through_the_message_server_in_both_dialects() {
    let folder = tempfile::tempdir().unwrap();
    let (client, sources) = (folder.path().join("client.exe"), format!("{ROOT}/tests/interop/csharp"));
    let sources = std::fs::read_dir(sources).unwrap().map(|entry| entry.unwrap().path());
    output(Command::new("mcs").arg("-codepage:utf8").arg(format!("-out:{}", client.display())).args(sources));

    let mut server = Command::new(env!("CARGO_BIN_EXE_message-server"));
    server.arg("--db").arg(folder.path().join("messages.db"));
    let (_server, lines) =
        Running::start::<2>(server.args(["--packs", "127.0.0.1:0", "--commands", "127.0.0.1:0"]));
    let address =
        |label| lines.iter().find_map(|line| line.strip_prefix("listening on ")?.strip_suffix(label));
    let addresses = [" (packs)", " (commands)"].map(|label| address(label).unwrap());
    assert_eq!(
        output(Command::new("mono").arg(client).args(addresses)),
        "packs to packs\npacks to commands\ncommands to packs\ncommands to commands\n"
    );
}
