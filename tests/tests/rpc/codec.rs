use std::collections::BTreeMap;
use std::net::SocketAddr;

use bytes::Bytes;
use netcore::codec::{Bincode, Codec, CodecError, Input};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::de::DeserializeOwned;

use crate::fixture::*;
use crate::identity::read_as;

fn encode<T: Serialize + DeserializeOwned>(value: &T) -> Result<Vec<u8>, CodecError> {
    let mut bytes = Vec::new();
    Bincode::encode(value, &mut bytes).map(|()| bytes)
}

fn decode<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Result<T, CodecError> {
    Bincode::decode(Input::new(bytes))
}

#[track_caller]
fn assert_refused<T: Serialize + DeserializeOwned>(bytes: &[u8], complaint: &str) {
    let error = decode::<T>(bytes).err().expect("it was accepted").to_string();
    assert!(error.contains(complaint), "{error}");
}

#[track_caller]
fn assert_round_trip<T: Serialize + DeserializeOwned + PartialEq>(value: T) {
    assert!(decode::<T>(&encode(&value).unwrap()).unwrap() == value);
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
struct Marker;

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
struct Wrapper(Option<Box<Value>>);

/// Has every shape in serde's model.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
enum Value {
    Unit,
    Unsigned(u8, u16, u32, u64, u128),
    Signed((i8, i16, i32, i64, i128)),
    Floats([f32; 2], f64),
    Text { letter: char, text: String, flag: bool },
    Bytes(Bytes, (), Marker),
    Address(SocketAddr),
    Wrapped(Wrapper),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
}

fn values() -> impl Strategy<Value = Value> {
    // Shifted, so that every width of varint comes up.
    let number = || (any::<i128>(), 0..128).prop_map(|(number, shift)| number >> shift);
    let leaves = prop_oneof![
        Just(Value::Unit),
        Just(Value::Wrapped(Wrapper(None))),
        number().prop_map(|n| Value::Unsigned(n as _, n as _, n as _, n as _, n as _)),
        number().prop_map(|n| Value::Signed((n as _, n as _, n as _, n as _, n))),
        any::<([f32; 2], f64)>().prop_map(|(pair, double)| Value::Floats(pair, double)),
        any::<(char, String, bool)>().prop_map(|(letter, text, flag)| Value::Text { letter, text, flag }),
        vec(any::<u8>(), 0..300).prop_map(|bytes| Value::Bytes(bytes.into(), (), Marker)),
        any::<([u8; 16], u16)>().prop_map(|address| Value::Address(address.into())),
    ];
    leaves.prop_recursive(5, 40, 5, |inner| {
        prop_oneof![
            inner.clone().prop_map(|value| Value::Wrapped(Wrapper(Some(value.into())))),
            vec(inner.clone(), 0..5).prop_map(Value::List),
            btree_map(any::<String>(), inner, 0..5).prop_map(Value::Map),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_bytes_are_those_of_bincodes_standard_format(value in values()) {
        let bytes = bincode::serde::encode_to_vec(&value, bincode::config::standard()).unwrap();
        prop_assert_eq!(&encode(&value).unwrap(), &bytes);
        prop_assert_eq!(decode::<Value>(&bytes).unwrap(), value);
    }

    #[test]
    fn a_truncated_or_extended_value_is_refused(value in values()) {
        let mut bytes = encode(&value).unwrap();
        prop_assert!((0..bytes.len()).step_by(bytes.len() / 50 + 1).all(|len| decode::<Value>(&bytes[..len]).is_err()));
        bytes.push(0);
        prop_assert!(decode::<Value>(&bytes).is_err());
    }

    #[test]
    fn what_is_accepted_of_damaged_bytes_is_what_bincode_reads(value in values(), at: usize, byte: u8) {
        let mut bytes = encode(&value).unwrap();
        let at = at % bytes.len();
        bytes[at] = byte;
        if let Ok(ours) = decode::<Value>(&bytes) {
            let (theirs, len): (Value, _) = bincode::serde::decode_from_slice(&bytes, bincode::config::standard()).unwrap();
            prop_assert_eq!((encode(&ours), bytes.len()), (encode(&theirs), len));
        }
    }
}

#[test]
fn values_that_are_far_wider_decoded_than_encoded_are_accepted() {
    assert_round_trip(vec![0u128; 200_000]);
    assert_round_trip(vec![String::new(); 800_000]);
    assert_round_trip(vec![None::<[u64; 32]>; 50_000]);
    assert_round_trip(vec![Box::new([0u64; 32]); 5000]);
    assert_round_trip(vec![(); 4096]);
}

#[test]
fn a_count_beyond_the_data_is_refused() {
    for count in [5000, u64::from(u32::MAX), u64::MAX] {
        let bytes = encode(&count).unwrap();
        assert_refused::<Vec<u64>>(&bytes, "count");
        assert_refused::<BTreeMap<u8, u8>>(&bytes, "count");
        assert_refused::<String>(&bytes, "ends before");
        assert_refused::<Bytes>(&bytes, "ends before");
    }
}

#[test]
fn elements_that_take_no_bytes_cannot_be_endless() {
    assert_refused::<Vec<()>>(&encode(&u64::MAX).unwrap(), "count");
    assert_refused::<Vec<Vec<Marker>>>(&encode(&vec![4000u32; 1000]).unwrap(), "count");
}

#[test]
fn a_small_message_cannot_fill_a_lot_of_memory() {
    type Huge = Option<[[u64; 32]; 32]>;
    #[derive(Serialize, Deserialize)]
    enum Holder {
        Boxed(Box<Huge>),
    }
    let zeros = encode(&vec![0u8; 20_000]).unwrap();
    assert_refused::<Vec<Huge>>(&zeros, "memory");
    assert_refused::<Vec<Box<Huge>>>(&zeros, "memory");
    assert_refused::<Vec<Holder>>(&encode(&vec![(0u8, 0u8); 20_000]).unwrap(), "memory");
}

#[derive(Rpc, Serialize, Deserialize, Debug, PartialEq)]
enum Chain {
    End,
    Link(Box<Chain>),
}

fn chain(depth: usize) -> Chain {
    (1..depth).fold(Chain::End, |chain, _| Chain::Link(chain.into()))
}

#[test]
fn nesting_is_bounded_for_every_kind_of_recursion() {
    #[derive(Serialize, Deserialize)]
    struct Tree(Vec<Tree>);
    #[derive(Serialize, Deserialize)]
    #[serde(transparent)]
    struct Maybe(Option<Box<Maybe>>);

    assert_round_trip(chain(64));
    assert_refused::<Chain>(&encode(&chain(65)).unwrap(), "decode_depth");
    assert_refused::<Chain>(&[1; 60_000], "decode_depth");
    assert_refused::<Tree>(&[1; 60_000], "decode_depth");
    assert_refused::<Maybe>(&[1; 60_000], "decode_depth");
}

#[test]
fn arguments_that_do_not_decode_cost_only_that_call() {
    assert_eq!(read_as::<Chain>(&chain(65)), "BadArguments");
}

#[test]
fn a_field_that_is_sometimes_left_out_is_an_error_to_the_sender() {
    #[derive(Serialize, Deserialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        sometimes: Option<u8>,
    }
    assert!(encode(&Sparse { sometimes: None }).unwrap_err().to_string().contains("`sometimes`"));
}

#[test]
fn a_custom_codec_needs_no_serde_and_is_not_mistaken_for_another() {
    struct Raw;
    #[derive(Rpc, Debug)]
    #[rpc(name = "Byte", codec = Raw)]
    struct Inverted(u8);
    #[derive(Rpc, Serialize, Deserialize, Debug)]
    struct Byte(u8);

    impl Codec<'_, Inverted> for Raw {
        fn encode(value: &Inverted, out: &mut Vec<u8>) -> Result<(), CodecError> {
            out.push(!value.0);
            Ok(())
        }

        fn decode(input: Input<'_>) -> Result<Inverted, CodecError> {
            input.bytes.first().map(|byte| Inverted(!byte)).ok_or_else(|| CodecError::new("no byte"))
        }
    }

    assert_eq!(read_as::<Inverted>(&Inverted(1)), "Inverted(1)");
    assert_eq!(read_as::<Byte>(&Inverted(1)), "Changed");
}
