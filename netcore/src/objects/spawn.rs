use crate::{GroupId, PlayerId};

/// How an object starts. By default it has no owner, and every player sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Spawn {
    pub(super) owner: Option<PlayerId>,
    pub(super) group: Option<GroupId>,
    pub(super) position: Option<[f32; 2]>,
    pub(super) hidden: bool,
    pub(super) granted: bool,
    pub(super) outlives_owner: bool,
    pub(super) outlives_level: bool,
}

impl Spawn {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives it to a player, who always sees it and may call it. It is destroyed when that player leaves.
    pub fn owner(self, player: PlayerId) -> Self {
        Self { owner: Some(player), ..self }
    }

    /// Shows it to the group's members only.
    pub fn group(self, group: GroupId) -> Self {
        Self { group: Some(group), ..self }
    }

    /// Puts it on the [`Grid`](crate::Grid), where only players with a viewpoint nearby see it.
    pub fn at(self, position: [f32; 2]) -> Self {
        Self { position: Some(position), ..self }
    }

    /// Shows it only to its owner, and to those named with
    /// [`set_visible`](crate::ServerNet::set_visible).
    pub fn hidden(self) -> Self {
        Self { hidden: true, ..self }
    }

    /// Lets whoever owns it set its state.
    pub fn granted(self) -> Self {
        Self { granted: true, ..self }
    }

    /// Keeps it, with no owner, when its owner leaves.
    pub fn outlives_owner(self) -> Self {
        Self { outlives_owner: true, ..self }
    }

    /// Keeps it when the level's objects are destroyed.
    pub fn outlives_level(self) -> Self {
        Self { outlives_level: true, ..self }
    }
}
