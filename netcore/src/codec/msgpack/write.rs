use rmp::{Marker, encode};
use serde::ser::{self, Impossible, Serialize};

use super::{FLAG, alphabetical, misplaced_flag};
use crate::codec::CodecError;

type Done = Result<(), CodecError>;

pub(super) struct Writer<'a>(pub &'a mut Vec<u8>);

fn done<T>(written: Result<T, impl std::fmt::Display>) -> Done {
    written.map(drop).map_err(CodecError::new)
}

fn variant_holds_data() -> CodecError {
    CodecError::new("MsgPack has no layout for a variant that holds data: use a struct")
}

impl<'a> Writer<'a> {
    fn begin(self, members: usize) -> Result<Compound<'a>, CodecError> {
        Ok(Compound { start: self.0.len(), out: self.0, items: 0, members: Vec::with_capacity(members) })
    }
}

macro_rules! integers {
    ($($method:ident($type:ty))*) => {$(
        fn $method(self, value: $type) -> Done {
            self.serialize_i64(value.into())
        }
    )*};
}

impl<'a> ser::Serializer for Writer<'a> {
    type Ok = ();
    type Error = CodecError;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeTupleVariant = Impossible<(), CodecError>;
    type SerializeStructVariant = Impossible<(), CodecError>;

    integers! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32)
    }

    fn serialize_i64(self, value: i64) -> Done {
        // Past 127, rmp's shortest form is an unsigned one.
        match value {
            ..0x80 => done(encode::write_sint(self.0, value)),
            0x80..0x8000 => done(encode::write_i16(self.0, value as i16)),
            0x8000..0x8000_0000 => done(encode::write_i32(self.0, value as i32)),
            _ => done(encode::write_i64(self.0, value)),
        }
    }

    fn serialize_u64(self, value: u64) -> Done {
        match i64::try_from(value) {
            Ok(signed) => self.serialize_i64(signed),
            Err(_) => done(encode::write_u64(self.0, value)),
        }
    }

    fn serialize_bool(self, value: bool) -> Done {
        done(encode::write_bool(self.0, value))
    }

    fn serialize_f32(self, value: f32) -> Done {
        done(encode::write_f32(self.0, value))
    }

    fn serialize_f64(self, value: f64) -> Done {
        done(encode::write_f64(self.0, value))
    }

    fn serialize_char(self, value: char) -> Done {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, value: &str) -> Done {
        done(encode::write_str(self.0, value))
    }

    fn serialize_bytes(self, value: &[u8]) -> Done {
        done(encode::write_bin(self.0, value))
    }

    fn serialize_none(self) -> Done {
        done(encode::write_nil(self.0))
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Done {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, _: &'static str) -> Done {
        done(encode::write_array_len(self.0, 0))
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Done {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Done {
        value.serialize(Writer(self.0))?;
        self.0.pop_if(|last| name == FLAG && *last == Marker::Null.to_u8());
        Ok(())
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'a>, CodecError> {
        self.begin(0)
    }

    fn serialize_tuple(self, _: usize) -> Result<Compound<'a>, CodecError> {
        self.begin(0)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Compound<'a>, CodecError> {
        self.begin(0)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a>, CodecError> {
        self.begin(0)
    }

    fn serialize_struct(self, _: &'static str, members: usize) -> Result<Compound<'a>, CodecError> {
        self.begin(members)
    }

    fn serialize_newtype_variant<T: ?Sized>(self, _: &str, _: u32, _: &str, _: &T) -> Done {
        Err(variant_holds_data())
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        _: &str,
        _: usize,
    ) -> Result<Self::SerializeTupleVariant, CodecError> {
        Err(variant_holds_data())
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        _: &str,
        _: usize,
    ) -> Result<Self::SerializeStructVariant, CodecError> {
        Err(variant_holds_data())
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// An array or a map. Its head is put before its items once they are counted.
pub(super) struct Compound<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
    items: u32,
    /// The name and size of each member of a struct so far, sorted as their bytes are.
    members: Vec<(&'static str, usize)>,
}

impl Compound<'_> {
    /// Returns the item's size, which is 0 for a missing `Flag`.
    fn append<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<usize, CodecError> {
        let before = self.out.len();
        item.serialize(Writer(self.out))?;
        self.items += u32::from(self.out.len() > before);
        Ok(self.out.len() - before)
    }

    fn element<T: Serialize + ?Sized>(&mut self, item: &T) -> Done {
        match self.append(item)? {
            0 => Err(misplaced_flag()),
            _ => Ok(()),
        }
    }

    fn finish(self, is_map: bool) -> Done {
        let end = self.out.len();
        done(match is_map {
            true => encode::write_map_len(self.out, self.items / 2),
            false => encode::write_array_len(self.out, self.items),
        })?;
        let head = self.out.len() - end;
        self.out[self.start..].rotate_right(head);
        Ok(())
    }
}

macro_rules! compounds {
    ($($trait:ident { $($method:ident)*; is_map: $is_map:literal })*) => {$(
        impl ser::$trait for Compound<'_> {
            type Ok = ();
            type Error = CodecError;

            $(fn $method<T: Serialize + ?Sized>(&mut self, item: &T) -> Done {
                self.element(item)
            })*

            fn end(self) -> Done {
                self.finish($is_map)
            }
        }
    )*};
}

compounds! {
    SerializeSeq { serialize_element; is_map: false }
    SerializeTuple { serialize_element; is_map: false }
    SerializeTupleStruct { serialize_field; is_map: false }
    SerializeMap { serialize_key serialize_value; is_map: true }
}

impl ser::SerializeStruct for Compound<'_> {
    type Ok = ();
    type Error = CodecError;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Done {
        let size = self.append(value)?;
        let place = self.members.partition_point(|&(other, _)| alphabetical(other, name).is_lt());
        let overtaken: usize = self.members[place..].iter().map(|&(_, size)| size).sum();
        let from = self.out.len() - size - overtaken;
        self.out[from..].rotate_right(size);
        self.members.insert(place, (name, size));
        Ok(())
    }

    fn skip_field(&mut self, name: &'static str) -> Done {
        crate::codec::encode::skipped(name)
    }

    fn end(self) -> Done {
        self.finish(false)
    }
}
