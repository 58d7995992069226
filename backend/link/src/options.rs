//! What the user says of memory, and of what to keep.

/// A stretch of memory that the image may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Region {
    /// If none, code starts a little above zero, and data follows the code.
    pub address: Option<u64>,
    /// Up to the end of the address space, if none.
    pub size: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub code: Region,
    /// With an address of its own, its first contents lie after the code, for start-up code to copy.
    pub data: Region,
    /// In a region with a size the stack takes all that is left, and this is the least that will do.
    pub stack_size: Option<u64>,
    /// Only a program that refers to the bounds of the heap has one.
    pub heap_size: Option<u64>,
    pub entry: String,
    /// The section that is kept and comes before all others, if there is one of this name.
    pub first_section: String,
    /// Symbols that are kept though nothing refers to them.
    pub kept: Vec<String>,
    pub keep_unused: bool,
    pub strip_debug: bool,
    pub strip_unwind: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            code: Region::default(),
            data: Region::default(),
            stack_size: None,
            heap_size: None,
            entry: "_start".into(),
            first_section: ".vectors".into(),
            kept: Vec::new(),
            keep_unused: false,
            strip_debug: false,
            strip_unwind: false,
        }
    }
}
