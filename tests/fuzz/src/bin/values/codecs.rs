//! Whatever decodes must encode, and come back the same.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::SocketAddr;
use std::time::Duration;

use netcore::codec::{Bincode, Codec, Flag, Input, MsgPack, Number, Packed, Tail};
use netcore::master::protocol::{Page, Query, Refusal, Register};
use netcore_fuzz::Script;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
struct Numbers(bool, u8, i8, u16, i16, u32, i32, u64, i64, f32, f64, char);

#[derive(Debug, Serialize, Deserialize)]
struct Borrowed<'a> {
    text: &'a str,
    #[serde(borrow)]
    cow: Cow<'a, str>,
    #[serde(default)]
    later: Option<String>,
    #[serde(default)]
    last: u32,
}

#[derive(Debug, Serialize, Deserialize)]
struct Unit;

#[derive(Debug, Serialize, Deserialize)]
struct Chain(Option<Box<Chain>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Colour {
    Red,
    Green,
}

#[derive(Debug, Serialize, Deserialize)]
struct Tree {
    children: Vec<Tree>,
    by_name: BTreeMap<String, Tree>,
    colour: Option<Colour>,
    units: Vec<Unit>,
}

#[derive(Debug, Serialize, Deserialize)]
enum Value<'a> {
    Nothing,
    Wide(u128, i128),
    Bytes(&'a [u8]),
    List(Vec<Value<'a>>),
    Map(BTreeMap<i16, Value<'a>>),
    Pair { left: Box<Value<'a>>, right: Option<Box<Value<'a>>> },
    Sets(BTreeSet<Colour>, VecDeque<[u16; 3]>),
    Standard(Duration, SocketAddr, Result<(), String>),
    Empties(Vec<Vec<()>>),
}

/// One byte of input stands for 8 KiB of memory.
type Sparse = Vec<Option<[[u64; 32]; 32]>>;

#[derive(Debug, Serialize, Deserialize)]
struct Tailed<'a>(u16, #[serde(borrow)] Tail<'a>);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pack {
    to_user: String,
    token: i32,
    kind: Number<3>,
    is_new: Flag,
    inner: Vec<Pack>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Loose {
    Number(i64),
    Text(String),
    List(Vec<Loose>),
}

/// A macro, as a function could not name a type that borrows from each of two inputs.
macro_rules! round_trip {
    ($codec:ident, $script:ident, $($type:ty),*) => {{
        let checks: &[fn(Input<'_>)] = &[$(|input| {
            let Ok(value) = <$codec as Codec<$type>>::decode(input) else { return };
            let (mut once, mut twice) = (Vec::new(), Vec::new());
            $codec::encode(&value, &mut once).expect("what was decoded does not encode");
            // Fields that the sender left out may nest a little deeper once they are written.
            let mut input = Input::new(&once);
            input.max_depth += 2;
            match <$codec as Codec<$type>>::decode(input) {
                Ok(again) => $codec::encode(&again, &mut twice).unwrap(),
                // The budget grows with the input, which may have been longer than it needed to be.
                Err(error) if is_budget(&error.to_string()) => return,
                Err(error) => panic!("{once:?} does not decode: {error}"),
            }
            assert_eq!(once, twice);
        }),*];
        let (check, fields) = ($script.pick(checks), $script.byte());
        let mut input = Input::new($script.0);
        input.sender_fields = (fields >= 128).then_some(usize::from(fields % 16));
        check(input);
    }};
}

fn is_budget(error: &str) -> bool {
    error.contains("a count is larger than the data") || error.contains("too much memory")
}

pub fn bincode(mut script: Script<'_>) {
    round_trip!(
        Bincode, script, Numbers, Borrowed<'_>, Unit, Chain, Tree, Value<'_>, Sparse, Register, Query,
        Result<Page, Refusal>
    );
}

pub fn packed(mut script: Script<'_>) {
    round_trip!(Packed, script, Numbers, Borrowed<'_>, Chain, Tree, Value<'_>, Sparse, Tailed<'_>);
}

pub fn msgpack(mut script: Script<'_>) {
    round_trip!(MsgPack, script, Numbers, Borrowed<'_>, Chain, Tree, Sparse, Pack, Loose, Vec<Flag>);
}
