//! A client of either dialect, on a plain socket.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use netcore::Rpc;
use netcore::codec::Input;
use netcore::rpc::Decode;
use netcore::transport::{CommandFrames, FixedPacks, Framing};
use netcore_examples::{commands, packs};

/// An account that never logs in. A text to it is acknowledged after all that came before.
pub const SINK: &str = "sink";
const SINK_ID: i32 = -77;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Packs,
    Commands,
}

pub const KINDS: [Kind; 2] = [Kind::Packs, Kind::Commands];

/// What a logged-in client hears, in either dialect.
#[derive(Clone, Debug, PartialEq)]
pub enum Heard {
    Text { id: i32, from: String, to: String, content: String },
    Push { id: i32, to: String, content: String },
    Stored(i32),
}

impl Heard {
    pub fn id(&self) -> i32 {
        let (Self::Text { id, .. } | Self::Push { id, .. } | Self::Stored(id)) = self;
        *id
    }

    pub fn content(&self) -> &str {
        match self {
            Self::Text { content, .. } | Self::Push { content, .. } => content,
            Self::Stored(_) => panic!("{self:?} is not a message"),
        }
    }
}

pub fn contents(heard: &[Heard]) -> Vec<&str> {
    heard.iter().map(Heard::content).collect()
}

#[derive(Debug, PartialEq)]
pub struct Frame(pub i32, pub Vec<u8>);

impl Frame {
    pub fn of<R: Rpc>(message: &R) -> Self {
        let mut body = Vec::new();
        message.encode(&mut body).unwrap();
        Self(R::INFO.foreign.unwrap().1, body)
    }

    #[track_caller]
    pub fn read<'a, R: Decode<'a>>(&'a self) -> R {
        assert_eq!(self.0, R::INFO.foreign.unwrap().1);
        R::decode(Input::new(&self.1)).unwrap()
    }
}

pub struct Peer {
    pub socket: TcpStream,
    kind: Kind,
    unread: Vec<u8>,
}

impl Peer {
    pub fn new(kind: Kind, socket: TcpStream) -> Self {
        let mut peer = Self { socket, kind, unread: Vec::new() };
        if kind == Kind::Packs {
            assert_eq!(peer.frame(), Frame(1007, b"\x94\0\0\xd1\x03\xef\0".into()));
        }
        peer
    }

    fn framing(&self) -> &'static dyn Framing {
        if self.kind == Kind::Packs { &FixedPacks } else { &CommandFrames }
    }

    pub fn framed(&self, Frame(number, body): &Frame) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.framing().write(*number, body, &mut bytes);
        bytes
    }

    /// In one write. A broken connection shows in the next read.
    pub fn send_frames(&mut self, frames: &[Frame]) {
        let bytes: Vec<_> = frames.iter().flat_map(|frame| self.framed(frame)).collect();
        let _ = self.socket.write_all(&bytes);
    }

    pub fn send(&mut self, message: &impl Rpc) {
        self.send_frames(&[Frame::of(message)]);
    }

    /// `None` if the server has hung up.
    pub fn next_frame(&mut self) -> Option<Frame> {
        loop {
            if let Some(cut) = self.framing().read(&self.unread).unwrap() {
                let frame = Frame(cut.number, self.unread[cut.body].to_vec());
                self.unread.drain(..cut.len);
                return Some(frame);
            }
            let mut bytes = [0; 4096];
            match self.socket.read(&mut bytes) {
                Ok(0) => return None,
                Err(error) if error.kind() == io::ErrorKind::ConnectionReset => return None,
                read => self.unread.extend(&bytes[..read.expect("the server is silent")]),
            }
        }
    }

    #[track_caller]
    pub fn frame(&mut self) -> Frame {
        self.next_frame().expect("the server hung up")
    }

    pub fn register(&mut self, name: &str, password: &str) -> bool {
        self.send_frames(&[register(name, password)]);
        self.frame().read::<packs::RegisterAck>().success.0.unwrap()
    }

    pub fn login(&self, name: &str, password: &str) -> Frame {
        let (username, password) = (name.to_owned(), password.to_owned());
        match self.kind {
            Kind::Packs => Frame::of(&packs::Login {
                username: Some(username),
                password: Some(password),
                ..Default::default()
            }),
            Kind::Commands => Frame::of(&commands::LoginReq { username, password }),
        }
    }

    pub fn is_approved(&mut self) -> bool {
        match self.kind {
            Kind::Packs => self.frame().read::<packs::LoginAck>().success.0.unwrap(),
            Kind::Commands => self.frame().read::<commands::LoginRsp>().result == 0,
        }
    }

    pub fn log_in(&mut self, name: &str, password: &str) -> bool {
        self.send_frames(&[self.login(name, password)]);
        self.is_approved()
    }

    /// It claims to be from someone else, which the server must not believe.
    pub fn text(&self, message_id: i32, to: &str, content: &str) -> Frame {
        let (from_user, to_user, content) = ("eve", to, content);
        match self.kind {
            Kind::Packs => {
                let (from_user, to_user, content) = (Some(from_user), Some(to_user), Some(content));
                Frame::of(&packs::Text { message_id, from_user, to_user, content, ..Default::default() })
            }
            Kind::Commands => {
                let (from_user, to_user, content) = (from_user.into(), to_user.into(), content.into());
                Frame::of(&commands::Text { message_id, from_user, to_user, content })
            }
        }
    }

    /// Sends a text to another user, and returns whether it is acknowledged.
    pub fn tell(&mut self, to: &str, content: &str) -> bool {
        self.send_frames(&[self.text(100, to, content)]);
        match &self.catch_up()[..] {
            [] => false,
            [Heard::Stored(100)] => true,
            other => panic!("{other:?}"),
        }
    }

    pub fn acknowledge(&mut self, message_id: i32) {
        match self.kind {
            Kind::Packs => self.send(&packs::TextAck { message_id, ..Default::default() }),
            Kind::Commands => self.send(&commands::Ack { message_id }),
        }
    }

    pub fn hear(&mut self) -> Option<Heard> {
        let (frame, owned) = (self.next_frame()?, |text: Option<&str>| text.unwrap_or_default().to_owned());
        Some(match (self.kind, frame.0) {
            (Kind::Packs, 5) => {
                let packs::Text { message_id: id, from_user, to_user, content, .. } = frame.read();
                Heard::Text { id, from: owned(from_user), to: owned(to_user), content: owned(content) }
            }
            (Kind::Packs, 6) => {
                let packs::Push { message_id: id, to_user, content, .. } = frame.read();
                Heard::Push { id, to: owned(to_user), content: owned(content) }
            }
            (Kind::Packs, _) => Heard::Stored(frame.read::<packs::TextAck>().message_id),
            (Kind::Commands, 101) => {
                let commands::Text { message_id: id, from_user: from, to_user: to, content } = frame.read();
                Heard::Text { id, from, to, content }
            }
            (Kind::Commands, 102) => {
                let commands::Push { message_id: id, to_user: to, content } = frame.read();
                Heard::Push { id, to, content }
            }
            (Kind::Commands, _) => Heard::Stored(frame.read::<commands::Ack>().message_id),
        })
    }

    /// All that the server has for this client so far.
    pub fn catch_up(&mut self) -> Vec<Heard> {
        self.send_frames(&[self.text(SINK_ID, SINK, "")]);
        let heard = std::iter::repeat_with(|| self.hear().expect("the server hung up"));
        heard.take_while(|heard| *heard != Heard::Stored(SINK_ID)).collect()
    }
}

pub fn register(name: &str, password: &str) -> Frame {
    Frame::of(&packs::Register { username: Some(name), password: Some(password), ..Default::default() })
}
