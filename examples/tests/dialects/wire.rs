//! The bytes of the stream dialects, written without netcore.

use netcore::dialect::Dialect;
use netcore::prelude::*;
use netcore_examples::{commands, packs};

use crate::own::{Hashed, Knock, Note};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Commands,
    Packs,
    Own,
}

pub const KINDS: [Kind; 3] = [Kind::Commands, Kind::Packs, Kind::Own];

impl Kind {
    pub fn dialect(self) -> Dialect {
        match self {
            Self::Commands => Dialect::command_stream::<commands::LoginReq>(),
            Self::Packs => Dialect::fixed_packs::<packs::Login>(),
            Self::Own => Dialect::over_tcp::<Knock>(Hashed),
        }
    }

    pub fn frame(self, number: i32, body: &[u8]) -> Vec<u8> {
        let len = body.len();
        match self {
            Self::Commands => {
                [&(len as i16 + 4).to_be_bytes(), &(number as i16).to_be_bytes(), body].concat()
            }
            Self::Packs => {
                [&number.to_le_bytes(), &(len as i32).to_le_bytes(), body, &vec![0; 1016 - len]].concat()
            }
            Self::Own => [&[b'#', number as u8], &(len as u16).to_le_bytes(), body].concat(),
        }
    }

    /// The numbers of its login and of its text.
    pub fn numbers(self) -> [i32; 2] {
        match self {
            Self::Commands => [100, 101],
            Self::Packs => [1, 5],
            Self::Own => [10, -7],
        }
    }

    pub fn login(self, name: &str) -> Vec<u8> {
        let body = match self {
            Self::Commands => field(1, name),
            Self::Packs => [&[0x96, 0, 9, 1, 0xc0, 0][..], &string(name)].concat(),
            Self::Own => counted(name),
        };
        self.frame(self.numbers()[0], &body)
    }

    pub fn welcome(self, name: &str) -> Vec<u8> {
        match self {
            Self::Commands => self.frame(100, &field(3, name)),
            Self::Packs => self.frame(1001, &[0x95, 0, 9, 0xd1, 0x03, 0xe9, 0xc3, 0]),
            Self::Own => self.frame(11, &[1, 0, 0, 0, 0]),
        }
    }

    /// Empty where the protocol cannot say it, and so hangs up.
    pub fn denial(self, failure: &ConnectFailure) -> Vec<u8> {
        match (self, failure) {
            (Self::Commands, ConnectFailure::Denied { code: 2, .. }) => self.frame(100, &[8, 2]),
            (Self::Commands, ConnectFailure::Denied { .. } | ConnectFailure::BadLoginData) => {
                self.frame(100, &[8, 1])
            }
            (Self::Commands, _) => Vec::new(),
            (Self::Packs, _) => self.frame(1001, &[0x95, 0, 9, 0xd1, 0x03, 0xe9, 0xc2, 0]),
            (Self::Own, _) => self.frame(11, &[&[0][..], &counted(&failure.to_string())].concat()),
        }
    }

    pub fn text(self, text: &str) -> Vec<u8> {
        let body = match self {
            Self::Commands => field(4, text),
            Self::Packs => [&[0x97][..], &string(text), &[0, 0xc0, 0, 5, 0, 0xc0]].concat(),
            Self::Own => counted(text),
        };
        self.frame(self.numbers()[1], &body)
    }

    /// The length of the text that fills a frame.
    pub fn longest_text(self) -> usize {
        match self {
            Self::Commands => 32_763 - 4,
            Self::Packs => 1016 - 10,
            Self::Own => 5000 - 4,
        }
    }

    pub fn bad_lengths(self) -> Vec<Vec<u8>> {
        match self {
            Self::Commands => vec![vec![0, 0], vec![0, 3, 0], vec![0x80, 0, 0, 100], vec![0xff, 0xff]],
            Self::Packs => {
                [-1, 1017, i32::MIN].map(|len: i32| [[5, 0, 0, 0], len.to_le_bytes()].concat()).into()
            }
            Self::Own => vec![b"GET / HTTP/1.1\r\n".to_vec()],
        }
    }

    /// Has a netcore server send [`Self::text`].
    pub fn send<'a>(self, net: &ServerNet, to: impl Into<Target<'a>>, text: &str) -> netcore::Result<()> {
        match self {
            Self::Commands => net.rpc(to, &command_text(text)),
            Self::Packs => net.rpc(to, &pack_text(text)),
            Self::Own => net.rpc(to, &Note { text }),
        }
    }

    /// Has a netcore client send [`Self::text`].
    pub fn say(self, net: &ClientNet, text: &str) -> netcore::Result<()> {
        match self {
            Self::Commands => net.rpc(&command_text(text)),
            Self::Packs => net.rpc(&pack_text(text)),
            Self::Own => net.rpc(&Note { text }),
        }
    }

    /// A netcore client that sends [`Self::login`].
    pub fn client(self, name: &str) -> ClientConfig {
        let config = Client::builder().dialect(self.dialect());
        match self {
            Self::Commands => {
                config.login_message(&commands::LoginReq { username: name.into(), ..Default::default() })
            }
            Self::Packs => config.login_message(&pack_login(name)),
            Self::Own => config.login_message(&Knock { name: name.into() }),
        }
    }
}

pub fn command_text(text: &str) -> commands::Text {
    commands::Text { content: text.into(), ..Default::default() }
}

pub fn pack_text(text: &str) -> packs::Text<'_> {
    packs::Text { content: Some(text), ..Default::default() }
}

pub fn pack_login(name: &str) -> packs::Login {
    packs::Login { message_id: 9, username: Some(name.into()), ..Default::default() }
}

/// A pack of four items.
pub fn short_pack(number: i16, message_id: u8) -> Vec<u8> {
    let [high, low] = number.to_be_bytes();
    let pack_type = if number < 128 { vec![low] } else { vec![0xd1, high, low] };
    Kind::Packs.frame(number.into(), &[&[0x94, 0, message_id][..], &pack_type, &[0]].concat())
}

/// A protobuf string.
pub fn field(tag: u8, text: &str) -> Vec<u8> {
    let (mut bytes, mut len) = (vec![tag << 3 | 2], text.len());
    while len >= 0x80 {
        bytes.push(len as u8 | 0x80);
        len >>= 7;
    }
    [&bytes, &[len as u8][..], text.as_bytes()].concat()
}

/// A MessagePack string.
fn string(text: &str) -> Vec<u8> {
    let head = match text.len() {
        len @ ..32 => vec![0xa0 | len as u8],
        len @ ..256 => vec![0xd9, len as u8],
        len => vec![0xda, (len >> 8) as u8, len as u8],
    };
    [&head, text.as_bytes()].concat()
}

fn counted(text: &str) -> Vec<u8> {
    [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat()
}
