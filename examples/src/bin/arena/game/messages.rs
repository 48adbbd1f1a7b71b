//! What the two sides say to each other. The login data is the name, and the approval data the level.
//!
//! Bullets are the classic protocol's `NewBullets` and `RemoveBullets`, so one broadcast serves all.

use netcore::prelude::*;
use serde::{Deserialize, Serialize};

use super::Vec2;

/// Each player owns one. The server alone sets its state.
#[derive(Object, Clone, Debug, Default, PartialEq)]
pub struct Fighter {
    pub name: String,
    #[object(step = 0.01)]
    pub position: [f32; 2],
    #[object(step = 1.0)]
    pub rotation: f32,
    pub health: u8,
    pub shielded: bool,
    pub kills: u32,
    pub deaths: u32,
}

impl Fighter {
    pub fn place(&self) -> Vec2 {
        self.position.into()
    }

    pub fn is_alive(&self) -> bool {
        self.health > 0
    }
}

/// What a player is doing. It is sent every frame, so a lost one is not worth sending again.
#[derive(Rpc, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
#[rpc(sequenced)]
pub struct Input {
    /// Of any length.
    pub direction: Vec2,
    /// In degrees.
    pub rotation: f32,
    pub firing: bool,
}

#[derive(Rpc, Serialize, Deserialize)]
pub struct Hit {
    pub shooter: PlayerId,
    pub victim: PlayerId,
    pub is_fatal: bool,
}

/// The scores start again.
#[derive(Rpc, Serialize, Deserialize)]
pub struct Won(pub PlayerId);
