//! Reads the input, and writes the output so that a failure never leaves half a file, and an input is never lost.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::TempPath;
#[cfg(target_os = "linux")]
use {
    rustix::fs::{AtFlags, CWD, OFlags, RenameFlags},
    std::os::fd::AsRawFd,
};

/// The real paths of the files that this command has read.
static INPUTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// From now on, no output may replace this file.
pub fn note_input(path: &Path) {
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner).extend(fs::canonicalize(path));
}

pub fn check_output(path: &Path) -> io::Result<()> {
    let is_input = |path: PathBuf| INPUTS.lock().unwrap_or_else(PoisonError::into_inner).contains(&path);
    if !is_stream(path) && fs::canonicalize(path).is_ok_and(is_input) {
        return Err(io::Error::other("it is both an input and an output"));
    }
    Ok(())
}

/// Reads a file, or standard input.
pub fn read(path: Option<&Path>) -> io::Result<Vec<u8>> {
    read_at_most(path, tdlc_ir::limits::INPUT_BYTES)
}

pub fn read_at_most(path: Option<&Path>, limit: usize) -> io::Result<Vec<u8>> {
    let file = path.map(File::open).transpose()?;
    note_input(path.unwrap_or("/dev/stdin".as_ref()));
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

/// Writes a file that is not an input, or standard output.
pub fn write(path: Option<&Path>, bytes: &[u8]) -> io::Result<()> {
    path.map_or(Ok(()), check_output).and_then(|()| store(path, bytes, replace_quickly))
}

/// Also writes a file that was read.
pub fn rewrite(path: Option<&Path>, bytes: &[u8]) -> io::Result<()> {
    store(path, bytes, replace)
}

/// A reader that has closed its pipe has all that it wants, so that is no error.
fn store(path: Option<&Path>, bytes: &[u8], replace: fn(&Path, &[u8]) -> io::Result<()>) -> io::Result<()> {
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
    Ok(written_beside(path, bytes)?.persist_noclobber(path)?)
}

/// Whether the path is a device, a pipe or an open descriptor, none of which can be replaced.
pub fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|prefix| path.starts_with(prefix))
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    Ok(written_beside(path, bytes)?.persist(path)?)
}

/// For a file that can be made again. Renaming over a file makes ext4 write the new one to disk first, and an exchange does not.
fn replace_quickly(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let written = written_beside(path, bytes)?;
    #[cfg(target_os = "linux")]
    if rustix::fs::renameat_with(CWD, &*written, CWD, path, RenameFlags::EXCHANGE).is_ok() {
        return Ok(());
    }
    Ok(written.persist(path)?)
}

/// A temporary file in the folder of `path`. Where the system allows, it has no name until it is whole, so that not
/// even a kill leaves a part of it behind.
fn written_beside(path: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let mut names = tempfile::Builder::new();
    names.prefix(".tdlc-");
    #[cfg(target_os = "linux")]
    if let Ok(file) = rustix::fs::open(folder, OFlags::WRONLY | OFlags::TMPFILE | OFlags::CLOEXEC, 0o666.into()) {
        let mut file = File::from(file);
        file.write_all(bytes)?;
        let unnamed = format!("/proc/self/fd/{}", file.as_raw_fd());
        let link = |name: &Path| Ok(rustix::fs::linkat(CWD, &unnamed, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
        if let Ok(named) = names.make_in(folder, link) {
            return Ok(named.into_temp_path());
        }
    }
    let mut file = names.make_in(folder, |name| File::create_new(name))?;
    file.write_all(bytes)?;
    Ok(file.into_temp_path())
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
        let restored = rewrite(Some(self.path), &self.bytes).and_then(|()| {
            let file = File::options().write(true).open(self.path)?;
            file.set_modified(self.metadata.modified()?)
                .and_then(|()| file.set_permissions(self.metadata.permissions()))
        });
        if restored.is_err() {
            _ = fs::remove_file(self.path);
        }
    }
}
