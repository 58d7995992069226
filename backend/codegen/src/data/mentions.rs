//! Finds the globals that a function's body mentions, without parsing it.
//!
//! The order of compilation and the grouping of variables are decided before any body is read, so that bodies need
//! not all be held at once. Both are only choices among correct results, so a scan for `@name` is good enough. Debug
//! records are passed over, because `-g` must not change the code.

use tdlc_ir::{GlobalId, Module};

/// The globals that one function mentions, each list in ascending order.
#[derive(Default)]
pub struct Mentions {
    pub callees: Vec<GlobalId>,
    /// The others, and how often each is mentioned.
    pub addresses: Vec<(GlobalId, u32)>,
}

pub fn scan(module: &Module, function: GlobalId) -> Mentions {
    let text = module.body_text(function);
    let (mut callees, mut addresses) = (Vec::new(), Vec::new());
    let mut resume = 0;
    for at in memchr::memchr3_iter(b'@', b'#', b';', text) {
        if at < resume {
            continue;
        }
        let rest = &text[at..];
        if rest[0] == b';' || rest.starts_with(b"#dbg_") || rest.starts_with(b"@llvm.dbg.") {
            resume = at + memchr::memchr(b'\n', rest).unwrap_or(rest.len());
        } else if rest[0] == b'@' {
            let (name, after) = split_name(&rest[1..]);
            resume = text.len() - after.len();
            let list = if after.first() == Some(&b'(') { &mut callees } else { &mut addresses };
            list.extend(module.find_global(name));
        }
    }
    callees.sort_unstable();
    callees.dedup();
    addresses.sort_unstable();
    Mentions { callees, addresses: addresses.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u32)).collect() }
}

/// The name at the start of a text, and what follows it.
pub fn split_name(text: &[u8]) -> (&[u8], &[u8]) {
    if let Some(quoted) = text.strip_prefix(b"\"") {
        return memchr::memchr(b'"', quoted).map_or((&[], &[]), |end| (&quoted[..end], &quoted[end + 1..]));
    }
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-');
    text.split_at(text.iter().take_while(in_name).count())
}
