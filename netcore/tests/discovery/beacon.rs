//! The beacon's bytes.

use std::num::NonZeroU16;

use netcore::discovery::{Beacon, BeaconError};
use serde_json::{Value, json};

fn bytes(groups: &str) -> Vec<u8> {
    let group = |group: &str| {
        let (digits, count) = group.split_once('*').unwrap_or((group, "1"));
        hex::decode(digits).unwrap().repeat(count.parse().unwrap())
    };
    groups.split_whitespace().flat_map(group).collect()
}

fn text(value: &Value) -> String {
    let repeated = || value["repeat"].as_str().unwrap().repeat(value["count"].as_u64().unwrap() as usize);
    value.as_str().map_or_else(repeated, String::from)
}

#[test]
fn the_vectors_pass() {
    let file: Value = serde_json::from_str(include_str!("lan_beacon.json")).unwrap();
    let vectors = file["vectors"].as_array().unwrap();
    assert_eq!(vectors.len(), 15);
    for vector in vectors {
        let (name, fields, datagram) = (&vector["name"], &vector["fields"], bytes(&text(&vector["hex"])));
        assert_eq!(datagram.len(), vector["length"], "{name}");
        let beacon = match Beacon::decode(&datagram) {
            Ok(beacon) => beacon,
            Err(error) => {
                let kind = match error {
                    BeaconError::TooLarge => "too_large",
                    BeaconError::BadJson => "bad_json",
                    BeaconError::BadField => "bad_field",
                };
                assert_eq!(kind, vector["error"], "{name}");
                continue;
            }
        };
        assert_eq!(vector["valid"], true, "{name}");
        let mut built = Beacon::default();
        [built.game_name, built.ip_address, built.time_stamp] =
            ["gameName", "ipAddress", "timeStamp"].map(|member| text(&fields[member]));
        built.port = serde_json::from_value(fields["port"].clone()).unwrap();
        let members =
            |it: &Beacon| (it.game_name.clone(), it.ip_address.clone(), it.time_stamp.clone(), it.port);
        assert_eq!(members(&beacon), members(&built), "{name}");
        assert_eq!(beacon.seconds(), fields["seconds"].as_f64(), "{name}");

        let address = beacon.entry(text(&vector["source"]).parse().unwrap(), 7100).address;
        assert_eq!(address.ip().to_string(), fields["host"], "{name}");
        assert_eq!(address.port(), built.port.map_or(7100, NonZeroU16::get), "{name}");
        if vector["roundtrip"] == true {
            assert_eq!(built.encode().unwrap(), datagram, "{name}");
        }
    }
}

fn decode(value: Value) -> Result<Beacon, BeaconError> {
    Beacon::decode(value.to_string().as_bytes())
}

#[test]
fn members_of_the_wrong_kind_are_refused() {
    for port in [json!(0), json!(65536), json!(-1), json!(7100.5), json!("7100"), json!(null)] {
        assert_eq!(decode(json!({"gameName": "a", "port": port})), Err(BeaconError::BadField), "{port}");
    }
    for member in ["gameName", "ipAddress", "timeStamp"] {
        for wrong in [json!(12), json!(null), json!([])] {
            assert_eq!(
                decode(json!({"gameName": "a", member: wrong})),
                Err(BeaconError::BadField),
                "{member}"
            );
        }
    }
    for other in ["[]", "\"gameName\"", "null", "\u{feff}{\"gameName\":\"a\"}", &"[".repeat(1200)] {
        assert_eq!(Beacon::decode(other.as_bytes()), Err(BeaconError::BadJson));
    }
}

#[test]
fn another_programs_members_of_the_same_names_do_not_hide_its_game() {
    let beacon =
        decode(json!({"gameName": "a", "players": ["ada"], "key": 7, "data": "x", "id": {}})).unwrap();
    let entry = beacon.entry([10, 0, 0, 1].into(), 7100);
    assert_eq!((entry.players, entry.key, &*entry.join_string()), (None, None, "10.0.0.1:7100"));
}

#[test]
fn only_digits_with_a_fraction_and_an_exponent_are_a_time() {
    let seconds = |stamp| decode(json!({"gameName": "", "timeStamp": stamp})).unwrap().seconds();
    assert_eq!(["1,234568E+07", "12.5", "5e-1"].map(seconds), [12_345_680.0, 12.5, 0.5].map(Some));
    for stamp in ["NaN", "inf", "-1", "+1", ".5", "5.", "1,2,3", "1.2,3", " 1", "1e", "1e999", "١٢"] {
        assert_eq!(seconds(stamp), None, "{stamp}");
    }
}

#[test]
fn damaged_beacons_never_panic() {
    let sound = r#"{"gameName":"é","timeStamp":"1,5E+3","id":"f","key":"00","gameVersions":[1,2],"port":71}"#;
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let mut datagram = sound.as_bytes().to_vec();
        datagram[random.usize(..sound.len())] = random.u8(..);
        if let Ok(beacon) = Beacon::decode(&datagram) {
            let entry = beacon.entry([10, 0, 0, 1].into(), 7100);
            assert!(!entry.name.contains(char::is_control) && beacon.seconds().is_none_or(f64::is_finite));
            accepted += 1;
        }
    }
    assert!((1000..19_000).contains(&accepted), "{accepted}");
}
