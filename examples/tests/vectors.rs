//! Bytes made by the real libraries, through netcore's framings and codecs and the games' types.

use netcore::Rpc;
use netcore::codec::{Codec, CodecError, Input, MsgPack};
use netcore::rpc::Decode;
use netcore::transport::{CommandFrames, FixedPacks, Framing, TypeByte};
use netcore_examples::{classic, commands, packs};
use serde::Serialize;
use serde_json::{Value, json};

/// A number and a body.
type Frame<'a> = (i32, &'a [u8]);
/// The name that the vectors give to a refusal.
type Refusal = &'static str;

/// What a frame decodes to, and the body that this encodes to again.
struct Read {
    fields: Value,
    body: Vec<u8>,
}

fn vectors(file: &str) -> Vec<Value> {
    let mut file: Value = serde_json::from_str(file).unwrap();
    expand_repeats(&mut file["vectors"]);
    let vectors = file["vectors"].as_array().unwrap().clone();
    assert!(vectors.len() >= 15);
    vectors
}

fn expand_repeats(value: &mut Value) {
    if let (Some(text), Some(count)) = (value["repeat"].as_str(), value["count"].as_u64()) {
        *value = text.repeat(count as usize).into();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(expand_repeats),
        Value::Object(members) => members.values_mut().for_each(expand_repeats),
        _ => {}
    }
}

fn bytes(vector: &Value) -> Vec<u8> {
    let groups =
        vector["hex"].as_str().unwrap().split(' ').map(|group| group.split_once('*').unwrap_or((group, "1")));
    let bytes: Vec<_> =
        groups.flat_map(|(hex, count)| hex::decode(hex).unwrap().repeat(count.parse().unwrap())).collect();
    assert_eq!(vector["length"], bytes.len());
    bytes
}

/// Reads a stream that arrives in two pieces, and then ends.
fn frames<'a>(
    framing: &impl Framing,
    stream: &'a [u8],
    first_piece: usize,
) -> Result<Vec<Frame<'a>>, Refusal> {
    let (mut frames, mut start) = (Vec::new(), 0);
    for arrived in [first_piece, stream.len()] {
        while let Some(cut) = framing.read(&stream[start..arrived]).map_err(|_| "bad_length")? {
            frames.push((cut.number, &stream[start..arrived][cut.body]));
            start += cut.len;
        }
    }
    if start == stream.len() { Ok(frames) } else { Err("truncated") }
}

fn frames_at_every_cut<'a>(framing: &impl Framing, stream: &'a [u8]) -> Result<Vec<Frame<'a>>, Refusal> {
    let whole = frames(framing, stream, 0);
    for cut in 1..stream.len() {
        assert_eq!(frames(framing, stream, cut), whole, "cut at {cut}");
    }
    whole
}

fn body(message: &impl Rpc) -> Vec<u8> {
    let mut body = Vec::new();
    message.encode(&mut body).unwrap();
    body
}

fn read<'a, R: Decode<'a>>(
    (number, bytes): Frame<'a>,
    fields: impl FnOnce(&R) -> Value,
) -> Result<Read, CodecError> {
    assert_eq!(R::INFO.foreign.unwrap().1, number);
    R::decode(Input::new(bytes)).map(|message| Read { fields: fields(&message), body: body(&message) })
}

fn serde_fields(message: &impl Serialize) -> Value {
    let mut fields = serde_json::to_value(message).unwrap();
    fields.as_object_mut().unwrap().retain(|name, value| !(name == "success" && value.is_null()));
    fields
}

/// `outcome` is the decoded fields, and the bytes that they encode to.
fn check(vector: &Value, outcome: Result<(Value, Vec<u8>), Refusal>) {
    let name = &vector["name"];
    assert_eq!(outcome.as_ref().err().copied(), vector["error"].as_str(), "{name}");
    assert_eq!(vector["valid"], outcome.is_ok(), "{name}");
    if let Ok((fields, encoded)) = outcome {
        assert_eq!(fields, vector["fields"], "{name}");
        assert!(vector["roundtrip"] == false || encoded == bytes(vector), "{name}: {}", hex::encode(encoded));
    }
}

fn command_stream(vector: &Value, stream: &[u8]) -> Result<(Value, Vec<u8>), Refusal> {
    let (mut listed, mut encoded) = (Vec::new(), Vec::new());
    for frame @ (command, bytes) in frames_at_every_cut(&CommandFrames, stream)? {
        let schema =
            vector["message"].as_str().or(vector["fields"]["frames"][listed.len()]["message"].as_str());
        let (key, outcome) = match schema {
            Some("LoginReq") => (
                "body",
                read(
                    frame,
                    |login: &commands::LoginReq| json!({ "username": login.username, "password": login.password }),
                ),
            ),
            Some("LoginRsp") => (
                "body",
                read(
                    frame,
                    |commands::LoginRsp { result, userid, username, glod }| json!({ "result": result, "userid": userid, "username": username, "glod": glod }),
                ),
            ),
            _ => ("body_hex", Ok(Read { fields: hex::encode(bytes).into(), body: bytes.into() })),
        };
        let Read { fields, body } = outcome.map_err(|_| "bad_body")?;
        listed.push(json!({ "command": command, "message": schema, key: fields }));
        CommandFrames.write(command, &body, &mut encoded);
    }
    Ok((json!({ "frames": listed }), encoded))
}

/// An error names the first wrong member. It is a type mismatch if `packType` is the only one.
fn read_pack<'a, R: Decode<'a> + Serialize + Default>(
    frame @ (number, bytes): Frame<'a>,
    mended: &'a mut Vec<u8>,
) -> Result<Read, Refusal> {
    let error = match read::<R>(frame, serde_fields) {
        Ok(read) => return Ok(read),
        Err(error) => error.to_string(),
    };
    if !error.contains(&format!("must be {number} is")) {
        return Err("bad_body");
    }
    let place = serde_fields(&R::default()).as_object().unwrap().keys().position(|name| name == "packType");
    let mut items: Value = MsgPack::decode(Input::new(bytes)).unwrap();
    items[place.unwrap()] = number.into();
    MsgPack::encode(&items, mended).unwrap();
    Err(if R::decode(Input::new(mended)).is_ok() { "type_mismatch" } else { "bad_body" })
}

fn fixed_pack(stream: &[u8]) -> Result<(Value, Vec<u8>), Refusal> {
    let [frame @ (number, _)] = frames_at_every_cut(&FixedPacks, stream)?[..] else { panic!("not one pack") };
    let scratch = &mut Vec::new();
    let Read { fields, body } = match number {
        1 => read_pack::<packs::Login>(frame, scratch)?,
        5 => read_pack::<packs::Text>(frame, scratch)?,
        6 => read_pack::<packs::Push>(frame, scratch)?,
        1001 => read_pack::<packs::LoginAck>(frame, scratch)?,
        1005 => read_pack::<packs::TextAck>(frame, scratch)?,
        1006 => read_pack::<packs::PushAck>(frame, scratch)?,
        1007 => read_pack::<packs::Connected>(frame, scratch)?,
        _ => Read { fields: Value::Null, body: Vec::new() },
    };
    let mut encoded = Vec::new();
    FixedPacks.write(number, &body, &mut encoded);
    Ok((json!({ "type": number, "body": fields }), encoded))
}

fn server_info_fields(classic::ServerInfo { sequence, map, player_id, x, y }: &classic::ServerInfo) -> Value {
    let tiles: Vec<_> = map.tiles().chunk_by(u8::eq).map(|run| (run.len(), run[0])).collect();
    json!({
        "sequence": sequence, "width": map.width(), "height": map.height(), "tiles": tiles,
        "player_id": player_id, "x": x, "y": y,
    })
}

fn datagram(bytes: &[u8]) -> Result<(Value, Vec<u8>), Refusal> {
    let cut = TypeByte.read(bytes).ok().flatten().ok_or("truncated")?;
    let frame = (cut.number, &bytes[cut.body]);
    let (kind, outcome) = match cut.number {
        0 => (
            "announce",
            read(frame, |announce: &classic::Announce| json!({ "name": announce.name.as_str() })),
        ),
        1 => ("server_info", read(frame, server_info_fields)),
        2 => ("info_ack", read::<classic::InfoAck>(frame, serde_fields)),
        3 => ("update", read::<classic::Update>(frame, serde_fields)),
        4 => ("new_bullets", read::<classic::NewBullets>(frame, serde_fields)),
        5 => ("remove_bullets", read::<classic::RemoveBullets>(frame, serde_fields)),
        _ => return Err("unknown_type"),
    };
    let Read { mut fields, body } = outcome.map_err(|error| {
        let names = [
            ("ends before", "truncated"),
            ("count is larger", "truncated"),
            ("bad map", "bad_map"),
            ("not finite", "bad_value"),
        ];
        names.iter().find(|(text, _)| error.to_string().contains(text)).unwrap_or_else(|| panic!("{error}")).1
    })?;
    (fields["type"], fields["kind"]) = (cut.number.into(), kind.into());
    let mut encoded = Vec::new();
    TypeByte.write(cut.number, &body, &mut encoded);
    Ok((fields, encoded))
}

const ARENA: &str = include_str!("../../tests/vectors/arena_datagrams.json");

#[test]
fn command_stream_vectors() {
    for vector in vectors(include_str!("../../tests/vectors/command_stream.json")) {
        check(&vector, command_stream(&vector, &bytes(&vector)));
    }
}

#[test]
fn fixed_pack_vectors() {
    for vector in vectors(include_str!("../../tests/vectors/fixed_packs.json")) {
        check(&vector, fixed_pack(&bytes(&vector)));
    }
}

#[test]
fn arena_vectors() {
    for vector in vectors(ARENA) {
        check(&vector, datagram(&bytes(&vector)));
        if let Some(name) = vector["input_name"].as_str() {
            assert_eq!(body(&classic::Announce { name: classic::Name::new(name) }), bytes(&vector)[1..]);
        }
    }
}

#[test]
fn a_datagram_may_have_bytes_to_spare_but_none_too_few() {
    for vector in
        vectors(ARENA).iter().filter(|vector| vector["valid"] == true && vector["fields"]["type"] != 0)
    {
        let bytes = bytes(vector);
        check(vector, datagram(&[&bytes[..], b"spare"].concat()));
        (0..bytes.len()).for_each(|len| assert_eq!(datagram(&bytes[..len]), Err("truncated")));
    }
}

#[test]
fn arena_rules_that_no_vector_shows() {
    let fields = |bytes: &[u8]| datagram(bytes).map(|(fields, _)| fields);
    assert_eq!(fields(b"\0a\xe9b\0c").unwrap()["name"], "a?b");
    assert_eq!(classic::Name::new("🎮 and a long tail").as_str(), "?? and a long ta");
    assert_eq!(fields(b"\x03\0\0\0\0\x07\0\0\0\0\0\0\0\0").unwrap()["firing"], true);
    assert_eq!(fields(b"\x03\0\0\xc0\x7f\0\0\0\0\0\0\0\0\0"), Err("bad_value"));

    let two_tiles = |runs: &[u8]| {
        fields(&[b"\x01\0\0\0\0\x01\0", &[runs.len() as u8, 0, 0, 0][..], runs, &[0; 12]].concat())
    };
    assert_eq!(two_tiles(&[1, 7, 0, 9, 1, 7]).unwrap()["tiles"], json!([[2, 7]]));
    assert_eq!(two_tiles(&[1, 7]), Err("bad_map"));
}

#[test]
fn a_map_is_checked_and_can_be_transposed() {
    let map = classic::Map::new(3, 2, vec![1, 2, 3, 4, 5, 6]).unwrap();
    assert_eq!(Ok(map.transposed()), classic::Map::new(2, 3, vec![1, 4, 2, 5, 3, 6]));
    assert!(classic::Map::new(0, 0, Vec::new()).is_err() && classic::Map::new(257, 1, vec![0; 257]).is_err());
}

#[test]
fn bullet_lists_are_split_to_fit_1200_bytes() {
    let bullets = [classic::Bullet::default(); 48];
    let new = classic::NewBullets::split(&bullets);
    assert!(new.map(|some| (some.bullets.len(), 1 + body(&some).len())).eq([(47, 1180), (1, 30)]));
    let removed = classic::RemoveBullets::split(&[0; 299]);
    assert!(removed.map(|some| (some.ids.len(), 1 + body(&some).len())).eq([(298, 1197), (1, 9)]));
}
