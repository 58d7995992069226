//! The linker that rustc runs: makes the code of all bitcode among the inputs, and hands the line on.

use crate::outside::run_program;
use crate::{archives, bitcode, cannot, compile, files, parallel, target_file};
use object::{File, Object, ObjectSection};
use std::ffi::{OsStr, OsString};
use std::path::Path;
use tdlc_codegen::{FileType, Options};

/// The variable that names the real linker. While it is set, this program is a linker.
pub const LINKER: &str = "TDLC_LINKER_FOR_RUSTC";
/// The variable with more flags for the backend.
pub const FLAGS: &str = "TDLC_FLAGS";
/// The members of Rust's counterpart of libgcc begin so. They stay as they are, as they do under LTO.
const RUNTIME: &str = "compiler_builtins-";

pub fn link(linker: &OsStr, words: impl Iterator<Item = OsString>) -> Result<(), String> {
    let options = options(&std::env::var(FLAGS).unwrap_or_default())?;
    let (folder, mut line) = (crate::temporary_folder()?, Vec::<OsString>::new());
    for (number, word) in words.enumerate() {
        if ["-plugin-opt=", "-Wl,-plugin-opt="].iter().any(|it| word.as_encoded_bytes().starts_with(it.as_bytes())) {
            continue;
        }
        let path = Path::new(&word);
        let is_input = path.extension().is_some_and(|it| it == "o" || it == "rlib") && path.is_file();
        let is_input = is_input && line.last().is_none_or(|before| before != "-o");
        let Some(bytes) = is_input.then(|| compile_file(path, &options)).transpose()?.flatten() else {
            line.push(word);
            continue;
        };
        // Scripts may place sections by the name of their file.
        let own = folder.path().join(number.to_string());
        let copy = own.join(path.file_name().unwrap_or_default());
        let written = std::fs::create_dir(own).and_then(|()| std::fs::write(&copy, bytes));
        written.map_err(|error| cannot("write", Some(&copy), &error))?;
        line.push(copy.into());
    }
    run_program(linker, &line)
}

/// Leaves no bitcode in an archive.
pub fn compile_in_place(path: &Path, flags: &str) -> Result<(), String> {
    let Some(bytes) = compile_file(path, &options(flags)?)? else { return Ok(()) };
    files::rewrite(Some(path), &bytes).map_err(|error| cannot("write", Some(path), &error))
}

fn options(flags: &str) -> Result<Options, String> {
    let flags = shlex::split(flags).ok_or(format!("tdlc: error: a quote in {FLAGS} is not closed\n"))?;
    let asked = crate::arguments::compile_flags(flags.into_iter().map(OsString::from).collect())?.options;
    Ok(Options { file_type: FileType::Object, function_sections: true, data_sections: true, ..asked })
}

/// An object or an archive with our code in it; none if it has no bitcode.
fn compile_file(path: &Path, options: &Options) -> Result<Option<Vec<u8>>, String> {
    let unreadable = |error| cannot("read", Some(path), &error);
    let bytes = files::read(Some(path)).map_err(unreadable)?;
    if !bytes.starts_with(&object::archive::MAGIC) {
        return compile_object(&path.file_name().unwrap_or_default().to_string_lossy(), &bytes, options);
    }
    let members = archives::members(&bytes).map_err(unreadable)?;
    let compiled = parallel::map(&members, |(name, bytes)| compile_object(name, bytes, options));
    let compiled = compiled.into_iter().collect::<Result<Vec<_>, _>>()?;
    if compiled.iter().all(Option::is_none) {
        return Ok(None);
    }
    let members = members.into_iter().zip(&compiled).map(|((name, old), new)| (name, new.as_deref().unwrap_or(old)));
    archives::write(members).map(Some).map_err(unreadable)
}

fn compile_object(name: &str, bytes: &[u8], options: &Options) -> Result<Option<Vec<u8>>, String> {
    // The standard library comes as objects, with their bitcode in a section.
    let embedded = || File::parse(bytes).ok()?.section_by_name(".llvmbc")?.data().ok();
    let module = embedded().filter(|_| name.ends_with(".rcgu.o") && !name.starts_with(RUNTIME)).unwrap_or(bytes);
    if !bitcode::is_bitcode(module) {
        return Ok(None);
    }
    let text = bitcode::as_text(name, module.into())?;
    let compiled = compile::compile_unseen(&text, target_file::baked(), options, name, &format!("set {FLAGS}="));
    Ok(Some(compiled?.bytes))
}
