use super::{CodecError, Input};

/// Elements allowed beyond one for each byte, since some types take no bytes.
const SPARE_ELEMENTS: usize = 4096;
/// Collections and boxes may fill this much memory, and so much more for each byte of input.
const SPARE_MEMORY: usize = 16 << 20;
const MEMORY_PER_BYTE: usize = 64;

/// What decoding one value may still use. `depth`, `elements` and `memory` count down.
pub(super) struct Budget {
    /// The size of the place that the next value goes in. A larger value is in a box.
    room: usize,
    depth: usize,
    elements: usize,
    memory: usize,
}

#[inline]
fn spend(budget: &mut usize, amount: usize, complaint: &str) -> Result<(), CodecError> {
    *budget = budget.checked_sub(amount).ok_or_else(|| CodecError::new(complaint))?;
    Ok(())
}

impl Budget {
    /// For reading a `T` from `input`.
    #[inline]
    pub fn new<T>(input: &Input<'_>) -> Self {
        let len = input.bytes.len();
        Self {
            room: size_of::<T>(),
            depth: input.max_depth,
            elements: len + SPARE_ELEMENTS,
            memory: len.saturating_mul(MEMORY_PER_BYTE).saturating_add(SPARE_MEMORY),
        }
    }

    /// Goes into a `T` that holds other values.
    #[inline]
    pub fn enter<T>(&mut self) -> Result<(), CodecError> {
        spend(&mut self.depth, 1, "the value nests deeper than Limits::decode_depth")?;
        self.place::<T>()
    }

    #[inline]
    pub fn leave(&mut self) {
        self.depth += 1;
    }

    #[inline]
    pub fn count(&mut self, elements: usize) -> Result<(), CodecError> {
        spend(&mut self.elements, elements, "a count is larger than the data")
    }

    /// Notes that the next value goes in a field or element of type `T`.
    #[inline]
    pub fn expect<T>(&mut self) {
        self.room = size_of::<T>();
    }

    /// Counts the memory of a `T` that is about to be read, unless what holds it already has.
    #[inline]
    pub fn place<T>(&mut self) -> Result<(), CodecError> {
        let boxed = size_of::<T>() > std::mem::replace(&mut self.room, size_of::<T>());
        if boxed { self.allocate::<T>() } else { Ok(()) }
    }

    #[inline]
    pub fn allocate<T>(&mut self) -> Result<(), CodecError> {
        // Smaller values are already bounded by their count.
        if size_of::<T>() <= MEMORY_PER_BYTE / 4 {
            return Ok(());
        }
        spend(&mut self.memory, size_of::<T>(), "the value would fill too much memory")
    }
}
