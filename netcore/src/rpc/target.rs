use crate::PlayerId;
use crate::base::wire::{Malformed, Parsed, Reader, put_varint};

/// The most players that a client can list in one relay.
pub(super) const MAX_RELAY_LIST: usize = 256;

/// A room, a table or a zone: a set of players with a buffer of its own. The game picks the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct GroupId(pub u32);

/// Whom a call is for. A [`PlayerId`], a [`GroupId`] or a list of players converts to one.
///
/// A buffered call is also kept, and replayed to everyone who joins the server or the group later.
///
/// A call on an object reaches only those who see it, and is kept in the object's own buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target<'a> {
    /// One player.
    Player(PlayerId),
    /// Each of these players, once for each time that it is listed.
    Players(&'a [PlayerId]),
    /// Every player.
    All,
    /// Every player but the call's sender. For the server's own call that is every player:
    /// use [`Self::AllExcept`] or `rpc_from` to leave out the player being answered.
    Others,
    /// Every player but one.
    AllExcept(PlayerId),
    /// A group's members.
    Group(GroupId),
    /// A group's members but one.
    GroupExcept(GroupId, PlayerId),
    /// [`Self::Players`], and the server's buffer, which every later player gets.
    PlayersBuffered(&'a [PlayerId]),
    /// [`Self::All`], and the server's buffer.
    AllBuffered,
    /// [`Self::Others`], and the server's buffer.
    OthersBuffered,
    /// [`Self::AllExcept`], and the server's buffer.
    AllExceptBuffered(PlayerId),
    /// [`Self::Group`], and the group's buffer.
    GroupBuffered(GroupId),
    /// [`Self::GroupExcept`], and the group's buffer.
    GroupExceptBuffered(GroupId, PlayerId),
    /// Nobody now; only the server's buffer.
    Buffer,
    /// Nobody now; only the group's buffer.
    GroupBuffer(GroupId),
    /// The owner of the object that the call is on.
    Owner,
    /// Everyone who sees the object that the call is on, but its owner.
    AllExceptOwner,
    /// [`Self::AllExceptOwner`], and the object's buffer.
    AllExceptOwnerBuffered,
}

impl From<PlayerId> for Target<'_> {
    fn from(player: PlayerId) -> Self {
        Target::Player(player)
    }
}

impl From<GroupId> for Target<'_> {
    fn from(group: GroupId) -> Self {
        Target::Group(group)
    }
}

impl<'a, T: AsRef<[PlayerId]> + ?Sized> From<&'a T> for Target<'a> {
    fn from(players: &'a T) -> Self {
        Target::Players(players.as_ref())
    }
}

impl<'a> Target<'a> {
    /// Whether the call is kept for those who join later.
    #[inline]
    pub fn is_buffered(&self) -> bool {
        use Target::*;
        !matches!(
            self,
            Player(_)
                | Players(_)
                | All
                | Others
                | AllExcept(_)
                | Group(_)
                | GroupExcept(..)
                | Owner
                | AllExceptOwner
        )
    }

    /// Checks that it makes sense for a call on an object, or for one on none.
    #[inline]
    pub(crate) fn check(&self, on_object: bool) -> crate::Result<()> {
        use Target::*;
        Err(crate::Error::BadTarget(match self {
            Owner | AllExceptOwner | AllExceptOwnerBuffered if !on_object => {
                "only an object has an owner; use rpc_on"
            }
            GroupBuffered(_) | GroupExceptBuffered(..) | GroupBuffer(_) if on_object => {
                "a call on an object is buffered for all who see it; use AllBuffered"
            }
            _ => return Ok(()),
        }))
    }

    /// The group that it concerns, if any.
    #[inline]
    pub fn group(&self) -> Option<GroupId> {
        use Target::*;
        match *self {
            Group(group)
            | GroupExcept(group, _)
            | GroupBuffered(group)
            | GroupExceptBuffered(group, _)
            | GroupBuffer(group) => Some(group),
            _ => None,
        }
    }

    /// The players that it names, to reach them or to leave them out.
    #[inline]
    pub(crate) fn named(&self) -> &[PlayerId] {
        use Target::*;
        match self {
            Player(player)
            | AllExcept(player)
            | AllExceptBuffered(player)
            | GroupExcept(_, player)
            | GroupExceptBuffered(_, player) => std::slice::from_ref(player),
            Players(players) | PlayersBuffered(players) => players,
            _ => &[],
        }
    }

    /// Every kind of target with these details, in the order of their numbers on the wire.
    fn kinds(group: GroupId, players: &'a [PlayerId]) -> [Self; 18] {
        use Target::*;
        let player = players.first().copied().unwrap_or(PlayerId(0));
        [
            Player(player),
            Players(players),
            All,
            Others,
            AllExcept(player),
            Group(group),
            GroupExcept(group, player),
            PlayersBuffered(players),
            AllBuffered,
            OthersBuffered,
            AllExceptBuffered(player),
            GroupBuffered(group),
            GroupExceptBuffered(group, player),
            Buffer,
            GroupBuffer(group),
            Owner,
            AllExceptOwner,
            AllExceptOwnerBuffered,
        ]
    }

    fn number(&self) -> u8 {
        let same_kind = |kind: &Self| std::mem::discriminant(kind) == std::mem::discriminant(self);
        Self::kinds(GroupId(0), &[]).iter().position(same_kind).unwrap_or_default() as u8
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.push(self.number());
        put_varint(out, self.group().map_or(0, |group| group.0.into()));
        put_varint(out, self.named().len() as u64);
        // An id too large for a varint is nobody's, as 0 is.
        self.named()
            .iter()
            .for_each(|player| put_varint(out, if player.0 >> 56 == 0 { player.0 } else { 0 }));
    }
}

/// A target as a client sent it.
#[derive(Clone, Default)]
pub(super) struct RelayTarget {
    number: u8,
    group: u32,
    players: Vec<PlayerId>,
}

impl RelayTarget {
    pub fn read(&mut self, reader: &mut Reader<'_>) -> Parsed<()> {
        self.number = reader.u8()?;
        self.group = reader.varint()?.try_into().map_err(|_| Malformed)?;
        self.players.clear();
        for _ in 0..reader.bounded(MAX_RELAY_LIST)? {
            self.players.push(PlayerId(reader.varint()?));
        }
        // Naming one victim many times must not multiply what it is sent.
        self.players.sort_unstable();
        self.players.dedup();
        self.get().map(drop).ok_or(Malformed)
    }

    pub fn get(&self) -> Option<Target<'_>> {
        Target::kinds(GroupId(self.group), &self.players).get(usize::from(self.number)).copied()
    }
}
