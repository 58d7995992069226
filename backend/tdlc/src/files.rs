//! Reads the input, and writes the output so that a failure never leaves half a file.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

/// Reads a file, or standard input.
pub fn read(path: Option<&Path>) -> io::Result<Vec<u8>> {
    read_at_most(path, tdlc_ir::limits::INPUT_BYTES)
}

pub fn read_at_most(path: Option<&Path>, limit: usize) -> io::Result<Vec<u8>> {
    let file = path.map(File::open).transpose()?;
    let length = file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |metadata| metadata.len());
    let (mut bytes, most) = (Vec::new(), limit as u64 + 1);
    if length < most {
        bytes.reserve_exact(length as usize);
        match file {
            Some(file) => file.take(most).read_to_end(&mut bytes)?,
            None => io::stdin().lock().take(most).read_to_end(&mut bytes)?,
        };
    }
    if length.max(bytes.len() as u64) >= most {
        return Err(io::Error::other(format!("it is larger than the limit of {limit} bytes")));
    }
    Ok(bytes)
}

/// Writes a file, or standard output. A reader that has closed its pipe has all that it wants, so that is no error.
pub fn write(path: Option<&Path>, bytes: &[u8]) -> io::Result<()> {
    let written = match path {
        None => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        Some(path) if is_stream(path) => fs::write(path, bytes),
        // A symbolic link stays one: it is the file behind it that is replaced.
        Some(path) if path.is_symlink() => {
            fs::canonicalize(path).map_or_else(|_| fs::write(path, bytes), |behind| replace(&behind, bytes))
        }
        Some(path) => replace(path, bytes),
    };
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// Writes a file that must not exist yet.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    File::create_new(path)?.write_all(bytes).inspect_err(|_| drop(fs::remove_file(path)))
}

/// Whether the path is a device, a pipe or an open descriptor, none of which can be replaced.
pub fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|prefix| path.starts_with(prefix))
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut attempt = 0;
    let (partial, mut file) = loop {
        let partial = path.with_file_name(format!(".tdlc-{}-{attempt}.tmp", std::process::id()));
        match File::create_new(&partial) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
            created => break (partial, created?),
        }
    };
    let written = file.write_all(bytes);
    drop(file);
    written.and_then(|()| fs::rename(&partial, path)).inspect_err(|_| drop(fs::remove_file(&partial)))
}

/// A file as it was before another program wrote over it. Linkers remove their output when they fail.
pub struct Kept<'a> {
    path: &'a Path,
    bytes: Vec<u8>,
    metadata: fs::Metadata,
}

impl<'a> Kept<'a> {
    pub fn new(path: &'a Path) -> Option<Kept<'a>> {
        let metadata = fs::metadata(path).ok().filter(|_| !is_stream(path))?;
        Some(Kept { path, bytes: fs::read(path).ok()?, metadata })
    }

    /// With its time, so that a build still sees it as out of date. If that cannot be done, it is removed.
    pub fn restore(self) {
        let restored = write(Some(self.path), &self.bytes).and_then(|()| {
            let file = File::options().write(true).open(self.path)?;
            file.set_modified(self.metadata.modified()?)
                .and_then(|()| file.set_permissions(self.metadata.permissions()))
        });
        if restored.is_err() {
            _ = fs::remove_file(self.path);
        }
    }
}
