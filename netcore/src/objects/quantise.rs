//! Floats as whole numbers of steps.

use crate::base::wire::{Reader, put_varint};

/// In place of a count: the float itself follows.
const EXACT: u8 = 0;
/// Beyond this many steps, an `f64` no longer tells them apart.
const MAX_STEPS: f64 = (1u64 << 52) as f64;

/// What can have a `step`.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot have a step",
    note = "`f32`, `f64` and arrays of them can"
)]
pub trait Quantise: Copy {
    const ZERO: Self;

    fn write(self, step: f64, out: &mut Vec<u8>);

    fn read(step: f64, bytes: &mut &[u8]) -> Option<Self>;
}

macro_rules! float {
    ($float:ty) => {
        impl Quantise for $float {
            const ZERO: Self = 0.0;

            #[inline]
            fn write(self, step: f64, out: &mut Vec<u8>) {
                let steps = (f64::from(self) / step).round();
                if steps.abs() < MAX_STEPS && ((steps * step) as Self).is_finite() {
                    let steps = steps as i64;
                    put_varint(out, ((steps << 1) ^ (steps >> 63)) as u64 + 1);
                } else {
                    out.push(EXACT);
                    out.extend_from_slice(&self.to_le_bytes());
                }
            }

            #[inline]
            fn read(step: f64, bytes: &mut &[u8]) -> Option<Self> {
                let mut reader = Reader(bytes);
                let value = match reader.varint().ok()?.checked_sub(1) {
                    Some(zigzag) => (((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)) as f64 * step) as Self,
                    None => Self::from_le_bytes(reader.array().ok()?),
                };
                *bytes = reader.0;
                Some(value)
            }
        }
    };
}

float!(f32);
float!(f64);

impl<T: Quantise, const N: usize> Quantise for [T; N] {
    const ZERO: Self = [T::ZERO; N];

    #[inline]
    fn write(self, step: f64, out: &mut Vec<u8>) {
        self.into_iter().for_each(|item| item.write(step, out));
    }

    #[inline]
    fn read(step: f64, bytes: &mut &[u8]) -> Option<Self> {
        let mut items = Self::ZERO;
        for item in &mut items {
            *item = T::read(step, bytes)?;
        }
        Some(items)
    }
}
