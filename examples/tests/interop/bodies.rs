use std::fmt::Debug;

use netcore::codec::Input;
use netcore::rpc::Decode;
use netcore_examples::{commands, packs};
use serde::Deserialize;
use serde_json::Value;

use crate::{output, python};

/// Of each of the 5 commands and 13 packs.
const COUNT: usize = 300;

/// Checks that `body` decodes to `wanted`, and encodes that.
fn exchange<'a, R: Decode<'a> + PartialEq + Debug>(wanted: R, body: &'a [u8]) -> Vec<u8> {
    assert_eq!(R::decode(Input::new(body)).unwrap(), wanted);
    let mut ours = Vec::new();
    wanted.encode(&mut ours).unwrap();
    ours
}

fn our_body(name: &str, fields: &Value, body: &[u8]) -> Vec<u8> {
    macro_rules! command {
        ($name:ident: $($field:ident)*) => {{
            let wanted = commands::$name { $($field: Deserialize::deserialize(&fields[stringify!($field)]).unwrap()),* };
            let ours = exchange(wanted, body);
            assert_eq!(ours, body, "{fields}");
            ours
        }};
    }
    macro_rules! pack {
        ($name:ident) => {
            exchange(packs::$name::deserialize(fields).unwrap(), body)
        };
    }
    match name {
        "LoginReq" => command!(LoginReq: username password),
        "LoginRsp" => command!(LoginRsp: result userid username glod),
        "Text" => command!(Text: message_id from_user to_user content),
        "Push" => command!(Push: message_id to_user content),
        "Ack" => command!(Ack: message_id),
        "1" => pack!(Login),
        "2" => pack!(Register),
        "3" => pack!(Ping),
        "4" => pack!(Pong),
        "5" => pack!(Text),
        "6" => pack!(Push),
        "1001" => pack!(LoginAck),
        "1002" => pack!(RegisterAck),
        "1003" => pack!(PingAck),
        "1004" => pack!(PongAck),
        "1005" => pack!(TextAck),
        "1006" => pack!(PushAck),
        "1007" => pack!(Connected),
        _ => panic!("no type for {name}"),
    }
}

#[test]
#[ignore = "needs protobuf and msgpack from PyPI"]
fn random_bodies_agree_with_protobuf_and_msgpack_in_both_directions() {
    let mut ours = String::new();
    for line in output(python("bodies.py").args(["write", "4", &COUNT.to_string()])).lines() {
        let mut case: Value = serde_json::from_str(line).unwrap();
        let body = hex::decode(case["body"].as_str().unwrap()).unwrap();
        case["body"] = hex::encode(our_body(case["type"].as_str().unwrap(), &case["fields"], &body)).into();
        ours += &format!("{case}\n");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, ours).unwrap();
    assert_eq!(output(python("bodies.py").arg("check").arg(file.path())), format!("{}\n", 18 * COUNT));
}
