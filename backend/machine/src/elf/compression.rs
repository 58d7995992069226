//! Sections that zlib has compressed: a header with the size and alignment of the contents, and then the stream.

use crate::ObjectError;
use crate::encode::write_number;
use object::elf::ELFCOMPRESS_ZLIB;
use tdl_tables::Target;

/// zlib's own default.
const LEVEL: u8 = 6;

/// The size of each number in the header. The first has four bytes, and is padded to it.
pub(super) fn field_bytes(target: &Target) -> u8 {
    if target.word_bits > 32 { 8 } else { 4 }
}

pub(super) fn compress(target: &Target, contents: &[u8], alignment: u32) -> Vec<u8> {
    let (mut out, bytes) = (Vec::new(), field_bytes(target));
    write_number(target, ELFCOMPRESS_ZLIB.0.into(), 4, &mut out);
    out.resize(bytes.into(), 0);
    write_number(target, contents.len() as i64, bytes, &mut out);
    write_number(target, alignment.into(), bytes, &mut out);
    out.extend(miniz_oxide::deflate::compress_to_vec_zlib(contents, LEVEL));
    out
}

/// The contents, if they are no longer than `limit`.
pub fn decompress(target: &Target, section: &[u8], limit: usize) -> Result<Vec<u8>, ObjectError> {
    let (mut kind, header) = (Vec::new(), 3 * usize::from(field_bytes(target)));
    write_number(target, ELFCOMPRESS_ZLIB.0.into(), 4, &mut kind);
    let stream = section.get(header..).filter(|_| section.starts_with(&kind));
    let stream = stream.ok_or_else(|| ObjectError::new("it is compressed, and not by zlib".into()))?;
    miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(stream, limit)
        .map_err(|error| ObjectError::new(error.to_string()))
}
