//! Reads a static library: its members, and which of them defines each symbol.

use crate::inputs::{Result, fail, shown};
use object::read::archive::ArchiveFile;
use rustc_hash::FxHashMap;
use tdlc_machine::Binding;
use tdlc_machine::elf_file::{Definition, File};

#[derive(Clone)]
pub struct Archive {
    /// The name of each, as `library.a(member.o)`, and its contents.
    pub members: Vec<(String, Vec<u8>)>,
    pub(crate) symbols: Vec<(Box<[u8]>, usize)>,
}

impl Archive {
    pub fn is_archive(bytes: &[u8]) -> bool {
        [object::archive::MAGIC, object::archive::THIN_MAGIC].iter().any(|magic| bytes.starts_with(magic))
    }

    /// A thin archive only names its members, which `read_member` gives.
    pub fn parse(name: &str, bytes: &[u8], read_member: &dyn Fn(&str) -> std::io::Result<Vec<u8>>) -> Result<Archive> {
        let parts = ArchiveFile::parse(bytes).and_then(|file| {
            let members = file.members().map(|member| member.and_then(|it| Ok((it.data(bytes)?, it))));
            let index = file.symbols()?.into_iter().flatten();
            let index = index.map(|symbol| symbol.and_then(|it| Ok((it.name(), file.member(it.offset())?))));
            Ok((members.collect::<object::Result<Vec<_>>>()?, index.collect::<object::Result<Vec<_>>>()?))
        });
        let (members, index) = parts.or_else(|error| fail(format!("{name}: the archive is damaged: {error}")))?;
        let (mut archive, mut positions) = (Archive { members: Vec::new(), symbols: Vec::new() }, FxHashMap::default());
        for (contents, member) in members {
            let title = format!("{name}({})", shown(member.name()));
            let contents = match member.is_thin() {
                true => read_member(&String::from_utf8_lossy(member.name()))
                    .or_else(|error| fail(format!("cannot read {title}: {error}")))?,
                false => contents.into(),
            };
            positions.entry((member.name(), member.file_range())).or_insert(archive.members.len());
            archive.members.push((title, contents));
        }
        for (symbol, member) in &index {
            let position = positions.get(&(member.name(), member.file_range()));
            archive.symbols.extend(position.map(|&position| ((*symbol).into(), position)));
        }
        // An index is optional.
        for (position, (title, contents)) in archive.members.iter().enumerate().filter(|_| index.is_empty()) {
            let file = File::parse(contents).or_else(|error| fail(format!("{title}: {error}")))?;
            let shared = file.symbols.iter().filter(|it| it.binding != Binding::Local);
            let defined = shared.filter(|symbol| symbol.definition != Definition::Undefined);
            archive.symbols.extend(defined.map(|symbol| (symbol.name.into(), position)));
        }
        Ok(archive)
    }
}
