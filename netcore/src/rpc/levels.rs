//! How a client crosses from one level to the next.
//!
//! The server announces a change on the default lane, with a fence behind what it has sent on the others.
//! Every other message names the level that it was sent in.

use crate::link::{Connection, Fence, Lane, Level};

/// How a letter stands to the level that its receiver is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Relation {
    Current,
    /// It was sent in another level.
    Stale,
    /// It is the call that starts the next.
    Opens,
}

#[derive(Default)]
enum Step {
    #[default]
    Settled,
    /// The other lanes are read to the end of the old level.
    Finishing(Fence),
    /// The default lane is read up to the call that starts the new one, and no other.
    Opening,
}

#[derive(Default)]
pub(super) struct Crossing {
    /// The level that is being read. The game gets there later if it holds its calls.
    pub level: Level,
    step: Step,
}

impl Crossing {
    pub fn begin(&mut self, fence: Fence) {
        self.step = Step::Finishing(fence);
    }

    /// Whether a change has been read of, whose call the game, which is at `level`, has yet to run.
    pub fn is_leaving(&self, level: Level) -> bool {
        self.level != level || !matches!(self.step, Step::Settled)
    }

    #[inline]
    pub fn lanes(&self) -> u32 {
        match self.step {
            Step::Settled => u32::MAX,
            Step::Finishing(_) => !Lane::DEFAULT.bit(),
            Step::Opening => Lane::DEFAULT.bit(),
        }
    }

    /// Returns whether the old level has just been read to its end.
    #[inline]
    pub fn pass_fence(&mut self, link: &Connection) -> bool {
        let passes = matches!(&self.step, Step::Finishing(fence) if link.has_reached(fence));
        if passes {
            self.step = Step::Opening;
        }
        passes
    }

    /// Told of each call on the default lane. Returns whether it opens a level.
    #[inline]
    pub fn opens(&mut self, link: &mut Connection) -> bool {
        let opens = matches!(self.step, Step::Opening);
        if opens {
            *self = Self { level: self.level.next(), step: Step::Settled };
            link.recheck();
        }
        opens
    }
}
