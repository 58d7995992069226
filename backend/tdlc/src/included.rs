//! Finds the files that assembly asks for with `.include` and `.incbin`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tdlc_machine::{Files, SharedFiles};

use crate::files;

pub struct Included {
    /// The input, unless that is standard input.
    pub first: Option<PathBuf>,
    pub folders: Vec<PathBuf>,
}

impl Included {
    pub fn shared(first: Option<&Path>, folders: Vec<PathBuf>) -> Option<SharedFiles> {
        Some(SharedFiles(Arc::new(Included { first: first.map(Path::to_owned), folders })))
    }
}

impl Files for Included {
    /// Looks in the current folder, then in those of `-I`, then beside the file that asks.
    fn read(&self, name: &[u8], from: Option<&str>, is_text: bool) -> Result<(String, Vec<u8>), String> {
        let name = &*String::from_utf8_lossy(name);
        let beside = from.map(Path::new).or(self.first.as_deref()).and_then(Path::parent);
        let folders = [Path::new("")].into_iter().chain(self.folders.iter().map(PathBuf::as_path)).chain(beside);
        // A device could be read for ever.
        let path = folders.map(|folder| folder.join(name)).find(|path| path.is_file());
        let path = path.ok_or_else(|| format!("there is no file `{name}`"))?;
        let bytes = files::read(Some(&path)).map_err(|error| format!("cannot read `{}`: {error}", path.display()))?;
        let bytes = if is_text { tdlc_ir::decode_text(&bytes).into_owned() } else { bytes };
        Ok((path.to_string_lossy().into_owned(), bytes))
    }
}
