//! Between two ticks a connection falls out of the cache. Asking for all of it at once costs one wait
//! for memory, where finding it field by field costs a dozen.

const LINE: usize = 64;

/// Starts loading the line at `place`, which need not be valid.
#[inline]
pub(crate) fn line<T>(place: *const T) {
    branches::prefetch_read_data::<T, 0>(place);
}

/// Starts loading `value`, which is not read.
#[inline]
pub(crate) fn all<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    (0..size_of_val(value) + LINE - 1).step_by(LINE).for_each(|offset| line(start.wrapping_add(offset)));
}

/// Starts loading both ends of a queue.
#[inline]
pub(crate) fn ends<T>(queue: &std::collections::VecDeque<T>) {
    let (front, back) = queue.as_slices();
    line(front.as_ptr());
    line(if back.is_empty() { front } else { back }.as_ptr_range().end);
}
