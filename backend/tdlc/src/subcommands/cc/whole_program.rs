//! Link-time optimisation: lld merges and optimises the bitcode, and tdlc makes the code.
//!
//! Only the linker knows which members of archives are needed, and which symbols other objects and scripts use. So it
//! runs twice. The first time it stops with the merged module, and lists the files that it read. The second time those
//! that held bitcode are exchanged for our object, wherever they were named.

use crate::bitcode::is_bitcode;
use crate::outside::from_bytes;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::plan::Job;
use crate::{archives, cannot};

/// For where the backend would only take vectors apart again; lld has no flag that turns its vectorisers off.
const NO_VECTORS: [&str; 3] = ["-force-vector-width=1", "-force-vector-interleave=1", "-slp-threshold=1000000"];

/// The name that lld gives the merged module. One that was optimised apart keeps its own.
const MERGED: &str = "source_filename = \"ld-temp.o\"";

/// How a link is to be optimised as a whole.
pub struct Merging {
    /// The clang that knows where `llvm-dis` is.
    pub clang: OsString,
    pub has_vectors: bool,
    /// Whether the link itself has `-Oz`.
    pub is_for_size: bool,
}

pub fn holds_bitcode(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && is_bitcode(&start)
}

/// Whether a link may meet bitcode. That in an archive is looked for only if the user asks.
pub fn is_wanted(link: &Job, given: &[OsString]) -> bool {
    let mut inputs = link.words.iter().map(Path::new).filter(|&word| Some(word) != link.output());
    given.iter().any(|word| word.as_encoded_bytes().starts_with(b"-flto")) || inputs.any(holds_bitcode)
}

/// The words for the first run, which writes bitcode to `merged`.
pub fn merging(link: &Job, merged: &Path, for_optimiser: &[&str], has_vectors: bool) -> Result<Vec<OsString>, String> {
    if !Path::new(&link.program).file_name().is_some_and(|name| name.to_string_lossy().contains("lld")) {
        return Err("tdlc: error: -flto needs lld to merge the modules\nnote: pass -fuse-ld=lld\n".into());
    }
    let flags = NO_VECTORS
        .iter()
        .filter(|_| !has_vectors)
        .flat_map(|&flag| ["-mllvm", flag])
        .chain(for_optimiser.iter().copied());
    let flags = flags.chain(["--lto-emit-llvm", "--trace", "-o"]).map(OsString::from);
    Ok(link.words.iter().cloned().chain(flags).chain([merged.into()]).collect())
}

pub fn check_merged(ir: &[u8]) -> Result<(), String> {
    let is_merged = ir.split(|&byte| byte == b'\n').take(3).any(|line| line == MERGED.as_bytes());
    let refusal = "tdlc: error: some objects are for ThinLTO, which keeps modules apart\n\
                   note: compile them with `tdlc cc`, or with -flto=full\n";
    is_merged.then_some(()).ok_or(refusal.into())
}

/// The words for the second run, given what the first has printed. None if it met no bitcode.
pub fn linking(link: &Job, trace: &[u8], object: &Path, folder: &Path) -> Result<Option<Vec<OsString>>, String> {
    let (mut exchanged, mut members) = (BTreeMap::new(), BTreeMap::<PathBuf, Vec<&[u8]>>::new());
    let mut unplaced = Some(object);
    for line in trace.split(|&byte| byte == b'\n') {
        let path = PathBuf::from(from_bytes(line.to_vec()));
        if holds_bitcode(&path) {
            exchanged.entry(path).or_insert_with(|| unplaced.take().unwrap_or("/dev/null".as_ref()).to_owned());
        } else if let Some((archive, member)) = member_of(line) {
            members.entry(archive).or_default().push(member);
        }
    }
    for (number, (archive, names)) in members.into_iter().enumerate() {
        // Scripts may place sections by the name of their archive.
        let name = archive.file_name().unwrap_or_default().to_string_lossy().replace('=', "_");
        let copy = folder.join(format!("archive{number}")).join(name);
        if copy_without(&archive, &names, &copy).map_err(|error| cannot("read", Some(&archive), &error))? {
            exchanged.insert(archive, copy);
        }
    }
    let words = link.words.iter().cloned().chain(exchanged.iter().map(|(old, new)| exchange(old, new)));
    Ok((!exchanged.is_empty()).then(|| words.chain(unplaced.map(OsString::from)).collect()))
}

/// Takes `ARCHIVE(MEMBER)` apart. Both may hold brackets.
fn member_of(line: &[u8]) -> Option<(PathBuf, &[u8])> {
    let line = line.strip_suffix(b")")?;
    let splits = (0..line.len()).filter(|&at| line[at] == b'(');
    splits.map(|at| (PathBuf::from(from_bytes(line[..at].to_vec())), &line[at + 1..])).find(|split| split.0.is_file())
}

/// Copies an archive without the bitcode members of these names, if it has any.
fn copy_without(archive: &Path, names: &[&[u8]], copy: &Path) -> io::Result<bool> {
    let bytes = std::fs::read(archive)?;
    let is_merged = |member: &(String, &[u8])| is_bitcode(member.1) && names.contains(&member.0.as_bytes());
    let (merged, kept): (Vec<_>, Vec<_>) = archives::members(&bytes)?.into_iter().partition(is_merged);
    if !merged.is_empty() {
        copy.parent().map_or(Ok(()), std::fs::create_dir)?;
        std::fs::write(copy, archives::write(kept)?)?;
    }
    Ok(!merged.is_empty())
}

/// The flag that makes lld read one file for another. It takes a pattern, which ends at `=`.
fn exchange(old: &Path, new: &Path) -> OsString {
    let mut word = b"--remap-inputs=".to_vec();
    for &byte in old.as_os_str().as_encoded_bytes() {
        word.extend(b"*?[]{}\\".contains(&byte).then_some(b'\\'));
        word.push(if byte == b'=' { b'?' } else { byte });
    }
    from_bytes([&word, &b"="[..], new.as_os_str().as_encoded_bytes()].concat())
}
