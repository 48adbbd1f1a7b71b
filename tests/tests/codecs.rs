//! The codecs that existing clients speak. The games' own messages are checked against vectors elsewhere.

use std::collections::BTreeMap;

use bytes::Bytes;
use netcore::codec::{Codec, CodecError, Flag, Input, MsgPack, Number, Packed, Tail};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Deserialize, Serialize};

fn encode<'de, C: Codec<'de, T>, T>(_: C, value: &T) -> Result<Vec<u8>, CodecError> {
    // What is already in the buffer must stay as it is.
    let mut bytes = vec![0xc0];
    C::encode(value, &mut bytes)?;
    assert_eq!(bytes.remove(0), 0xc0);
    Ok(bytes)
}

fn decode<'de, C: Codec<'de, T>, T>(_: C, bytes: &'de [u8]) -> Result<T, CodecError> {
    C::decode(Input::new(bytes))
}

#[track_caller]
fn assert_refused<T>(result: Result<T, CodecError>, complaint: &str) {
    let error = result.err().expect("it was accepted").to_string();
    assert!(error.contains(complaint), "{error}");
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Pair<'a> {
    second: Option<&'a str>,
    first: i32,
}

#[test]
fn members_are_sorted_as_csharp_sorts_them_at_every_level() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Mixed<'a> {
        #[serde(rename = "toUser")]
        to_user: u8,
        #[serde(rename = "Token")]
        capital: u8,
        #[serde(borrow)]
        token: Pair<'a>,
        a1: u8,
        a_z: u8,
    }
    let mixed = Mixed { to_user: 6, capital: 5, token: Pair { second: Some("b"), first: 3 }, a1: 2, a_z: 1 };
    let bytes = b"\x95\x01\x02\x92\x03\xa1b\x05\x06";
    assert_eq!(encode(MsgPack, &mixed).unwrap(), bytes);
    assert_eq!(decode(MsgPack, bytes), Ok(mixed));
}

#[test]
fn integers_are_written_in_the_shortest_signed_form() {
    let forms: [(i64, &[u8]); 11] = [
        (127, b"\x7f"),
        (128, b"\xd1\x00\x80"),
        (32767, b"\xd1\x7f\xff"),
        (32768, b"\xd2\x00\x00\x80\x00"),
        (i32::MAX.into(), b"\xd2\x7f\xff\xff\xff"),
        (1 << 31, b"\xd3\0\0\0\0\x80\0\0\0"),
        (-32, b"\xe0"),
        (-33, b"\xd0\xdf"),
        (-128, b"\xd0\x80"),
        (-129, b"\xd1\xff\x7f"),
        (-32769, b"\xd2\xff\xff\x7f\xff"),
    ];
    for (number, bytes) in forms {
        assert_eq!(encode(MsgPack, &number).unwrap(), bytes);
    }
}

#[test]
fn any_form_of_an_integer_or_string_is_read() {
    let integers: [&[u8]; 5] =
        [b"\x07", b"\xcc\x07", b"\xd0\x07", b"\xcf\0\0\0\0\0\0\0\x07", b"\xd3\0\0\0\0\0\0\0\x07"];
    let strings: [&[u8]; 6] =
        [b"\xa1x", b"\xd9\x01x", b"\xda\0\x01x", b"\xdb\0\0\0\x01x", b"\xc4\x01x", b"\xc6\0\0\0\x01x"];
    for (integer, string) in integers.iter().flat_map(|integer| strings.map(|string| (*integer, string))) {
        let bytes = [b"\xdc\0\x02", integer, string, b"\0\0\xc1"].concat();
        assert_eq!(decode(MsgPack, &bytes), Ok(Pair { first: 7, second: Some("x") }));
    }
}

#[test]
fn extra_items_of_any_kind_are_skipped() {
    let bytes = b"\x92\x96\x01\xc0\x81\xa1k\x91\xcb\0\0\0\0\0\0\0\0\xd4\x01\x02\xa1\xff\xc3\x09";
    assert_eq!(decode(MsgPack, bytes), Ok((Pair { first: 1, second: None }, 9)));
}

#[test]
fn a_bad_msgpack_body_is_refused() {
    let bodies: [(&[u8], &str); 9] = [
        (b"", "ends before"),
        (b"\x82\xa5first\x01\xa6second\xc0", "expected an array"),
        (b"\x91\x01\xc0", "lacks items"),
        (b"\x92\xc0\xc0", "invalid type"),
        (b"\x92\x01\x01", "invalid type"),
        (b"\x92\xce\x80\0\0\0\xc0", "expected i32"),
        (b"\x92\x01\xa1\xff", "invalid value"),
        (b"\x93\x01\xc0\xa2x", "ends before"),
        (b"\xdd\xff\xff\xff\xff\x01\xc0", "count is larger"),
    ];
    for (body, complaint) in bodies {
        assert_refused::<Pair>(decode(MsgPack, body), complaint);
    }
}

#[test]
fn a_flag_may_be_missing_and_a_number_may_not_differ() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Ack {
        to: i32,
        success: Flag,
        kind: Number<5>,
        zed: Flag,
    }
    let ack = |success| Ack { to: 9, success: Flag(success), kind: Number, zed: Flag(None) };
    for (success, bytes) in [(None, &b"\x92\x05\x09"[..]), (Some(false), b"\x93\x05\xc2\x09")] {
        assert_eq!(encode(MsgPack, &ack(success)).unwrap(), bytes);
        assert_eq!(decode(MsgPack, &[bytes, b"\xc3"].concat()), Ok(ack(success)));
    }
    assert_refused::<Ack>(decode(MsgPack, b"\x92\x05\xc3\x09"), "lacks items");
    assert_refused::<Ack>(decode(MsgPack, b"\x92\x06\x09"), "must be 5 is 6");
    assert_refused(encode(MsgPack, &vec![Flag(None)]), "only a struct's member");
    assert_refused::<Vec<Flag>>(decode(MsgPack, b"\x91\x01"), "only a struct's member");
}

#[test]
fn what_msgpack_cli_has_no_layout_for_is_not_written() {
    #[derive(Serialize, Deserialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<u8>,
    }
    assert_refused(encode(MsgPack, &Sparse { note: None }), "skip_serializing_if");
    assert_refused(encode(MsgPack, &Ok::<u8, u8>(1)), "holds data");
}

#[test]
fn depth_and_memory_are_bounded() {
    #[derive(Serialize, Deserialize)]
    struct Chain(Option<Box<Chain>>);
    type Wide = Vec<Option<[[u64; 32]; 32]>>;

    let deep = [&b"\x93\x01\xc0"[..], &[0x91; 100_000]].concat();
    assert_refused::<Pair>(decode(MsgPack, &deep), "decode_depth");
    assert_refused::<Chain>(decode(MsgPack, b"\x01"), "decode_depth");
    assert_refused::<Chain>(decode(Packed, &[1; 100_000]), "decode_depth");
    assert_refused::<Wide>(decode(MsgPack, &[&b"\xdc\x40\0"[..], &[0xc0; 0x4000]].concat()), "memory");
    assert_refused::<Wide>(decode(Packed, &[&b"\0\x40\0\0"[..], &[0; 0x4000]].concat()), "memory");
    assert_refused::<Vec<()>>(decode(Packed, b"\xff\xff\xff\xff"), "count is larger");
}

#[test]
fn packed_fields_are_little_endian_with_u32_counts() {
    let value = (0x0102_u16, true, -2_i32, vec![7_u16], "é", 1.0_f32, Tail(b"rest"));
    let bytes = b"\x02\x01\x01\xfe\xff\xff\xff\x01\0\0\0\x07\0\x02\0\0\0\xc3\xa9\0\0\x80\x3frest";
    assert_eq!(encode(Packed, &value).unwrap(), bytes);
    assert_eq!(decode(Packed, bytes), Ok(value));
    assert_eq!(decode(Packed, b"\x80\0trailing"), Ok((true, false)));
}

#[test]
fn packed_floats_are_finite_both_ways() {
    for float in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        assert_refused(encode(Packed, &float), "not finite");
        assert_refused::<f32>(decode(Packed, &float.to_le_bytes()), "not finite");
        assert_refused::<f64>(decode(Packed, &f64::from(float).to_le_bytes()), "not finite");
    }
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
enum Suit {
    Hearts,
    Spades,
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
struct Tree {
    text: Option<String>,
    numbers: (i64, u64, i8, f64),
    suit: Suit,
    blob: Bytes,
    children: Vec<Tree>,
    scores: BTreeMap<char, bool>,
}

fn trees() -> impl Strategy<Value = Tree> {
    let number = (any::<i64>(), 0..64).prop_map(|(number, shift)| number >> shift);
    let numbers = (number, any::<u64>(), any::<i8>(), -1e9..1e9);
    let suit = prop_oneof![Just(Suit::Hearts), Just(Suit::Spades)];
    let parts = (
        any::<Option<String>>(),
        numbers,
        suit,
        vec(any::<u8>(), 0..300),
        btree_map(any::<char>(), any::<bool>(), 0..20),
    );
    let leaf = parts.prop_map(|(text, numbers, suit, blob, scores)| Tree {
        text,
        numbers,
        suit,
        blob: blob.into(),
        children: Vec::new(),
        scores,
    });
    vec(leaf, 1..20).prop_map(|mut trees| Tree { children: trees.split_off(1), ..trees.remove(0) })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn values_come_back_whole_or_are_refused_if_cut(tree in trees(), at: prop::sample::Index, noise: u8) {
        let (mut msgpack, mut packed) = (encode(MsgPack, &tree).unwrap(), encode(Packed, &tree).unwrap());
        prop_assert_eq!(&decode::<_, Tree>(MsgPack, &msgpack).unwrap(), &tree);
        prop_assert_eq!(&decode::<_, Tree>(Packed, &packed).unwrap(), &tree);
        prop_assert!(decode::<_, Tree>(MsgPack, &msgpack[..at.index(msgpack.len())]).is_err());
        prop_assert!(decode::<_, Tree>(Packed, &packed[..at.index(packed.len())]).is_err());

        // Damage may go unnoticed, but must not panic.
        (*at.get_mut(&mut msgpack), *at.get_mut(&mut packed)) = (noise, noise);
        let _ = (decode::<_, Tree>(MsgPack, &msgpack), decode::<_, Tree>(Packed, &packed));
    }
}
