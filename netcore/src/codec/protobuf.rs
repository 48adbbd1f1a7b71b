use super::{Codec, CodecError, Input};

/// Protocol Buffers, for types that derive [`prost::Message`]. A message has no length before it.
///
/// prost bounds nesting itself, at 100 levels.
#[derive(Clone, Copy, Debug)]
pub struct Protobuf;

impl<'de, T: prost::Message + Default> Codec<'de, T> for Protobuf {
    const FORMAT: Option<&'static str> = Some("protobuf");

    #[inline]
    fn encode(value: &T, out: &mut Vec<u8>) -> Result<(), CodecError> {
        value.encode(out).map_err(CodecError::new)
    }

    #[inline]
    fn decode(input: Input<'de>) -> Result<T, CodecError> {
        T::decode(input.bytes).map_err(CodecError::new)
    }
}
