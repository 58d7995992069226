//! A file of assembly becomes an object, with its messages ready to print.

use std::path::{Path, PathBuf};

use tdl_tables::{Features, Subtarget};
use tdlc_machine::{AssemblyMessage, FileOptions};

use crate::included::Included;

pub struct Assembler {
    pub subtarget: Subtarget,
    pub folders: Vec<PathBuf>,
    /// Each is `NAME=VALUE`.
    pub symbols: Vec<String>,
    pub fatal_warnings: bool,
    pub is_quiet: bool,
    /// Features that are turned on if an instruction needs them.
    pub optional: Features,
    /// The folder that debuggers are told of, if they are to be told of lines.
    pub debug_folder: Option<PathBuf>,
}

impl Assembler {
    pub fn new(subtarget: Subtarget) -> Assembler {
        let (folders, symbols, optional) = Default::default();
        Assembler { subtarget, folders, symbols, fatal_warnings: false, is_quiet: false, optional, debug_folder: None }
    }

    /// The object for the text of this file, or of standard input. The error is ready to print.
    pub fn assemble(&self, input: Option<&Path>, text: &[u8]) -> Result<Vec<u8>, String> {
        let name = input.map_or("<stdin>".into(), Path::to_string_lossy);
        let mut text = tdlc_ir::decode_text(text);
        if !self.symbols.is_empty() {
            let is_plain = |it: &str| {
                it.contains('=') && it.bytes().all(|it| it.is_ascii_alphanumeric() || b"=_.$-".contains(&it))
            };
            if let Some(wrong) = self.symbols.iter().find(|symbol| !is_plain(symbol)) {
                return Err(format!("tdlc: error: --defsym takes NAME=VALUE, not `{wrong}`\n"));
            }
            let (settings, quoted) = (self.symbols.join("\n"), name.as_bytes().escape_ascii());
            let start = format!("# 1 \"--defsym\"\n{settings}\n# 1 \"{quoted}\"\n");
            text = [start.as_bytes(), text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text)].concat().into();
        }
        let mut is_warned = false;
        let mut warn = |warning: AssemblyMessage| {
            if self.is_quiet {
                return;
            }
            is_warned = true;
            crate::say(&warning.render(&name, if self.fatal_warnings { "error" } else { "warning" }));
        };
        let files = Included { first: input.map(Path::to_owned), folders: self.folders.clone() };
        let folder = self.debug_folder.as_ref().map(|folder| folder.as_os_str().as_encoded_bytes().to_vec());
        let options = FileOptions { described: folder.zip(Some(name.as_bytes().into())), optional: self.optional };
        let object = options.assemble(self.subtarget, &text, &files, &mut warn);
        let object = object.map_err(|error| error.render(&name, "error"))?;
        if is_warned && self.fatal_warnings { Err(String::new()) } else { Ok(object) }
    }
}
