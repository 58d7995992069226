//! Static libraries that are made or changed for another linker.

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use object::read::archive::ArchiveFile;
use std::io;

/// The name and the contents of each member.
pub fn members(archive: &[u8]) -> io::Result<Vec<(String, &[u8])>> {
    let file = ArchiveFile::parse(archive).map_err(io::Error::other)?;
    if file.is_thin() {
        return Err(io::Error::other("it is a thin archive"));
    }
    let read = file.members().map(|member| {
        let member = member?;
        Ok((String::from_utf8_lossy(member.name()).into_owned(), member.data(archive)?))
    });
    read.collect::<object::Result<_>>().map_err(io::Error::other)
}

/// An archive of these members, with the index that GNU ld needs.
pub fn write(members: impl IntoIterator<Item = (String, impl AsRef<[u8]>)>) -> io::Result<Vec<u8>> {
    let members: Vec<_> =
        members.into_iter().map(|(name, bytes)| NewArchiveMember::new(bytes, &DEFAULT_OBJECT_READER, name)).collect();
    let mut out = io::Cursor::new(Vec::new());
    write_archive_to_stream(&mut out, &members, ArchiveKind::Gnu, false, None)?;
    Ok(out.into_inner())
}
