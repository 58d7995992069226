//! Finds nesting that would overflow the stack of the recursive parser, before it runs.

const MAX_NESTING: usize = 48;

/// The offset of the first bracket, string or `if` that is nested too deeply.
pub fn too_deep(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let is_letter = |at: usize| bytes.get(at).is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let skip_to = |from: usize, end: &str| text[from..].find(end).map_or(text.len(), |found| from + found + end.len());
    // `?` is the text after one in a hole, and `i` is an `if` that has not reached its block.
    let mut open: Vec<u8> = Vec::new();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let top = open.last().copied();
        let following = bytes.get(at + 1).copied();
        let in_text = matches!(top, Some(b'"' | b'?'));
        let after_letter = at > 0 && is_letter(at - 1);
        match byte {
            b'\\' if in_text => at += 1,
            b'"' | b'}' | b'\n' if in_text => drop(open.pop()),
            b'{' if in_text => open.push(byte),
            _ if in_text => {}
            b'/' if following == Some(b'/') => at = skip_to(at, "\n") - 1,
            b'/' if following == Some(b'*') => at = skip_to(at + 2, "*/") - 1,
            b'?' if top == Some(b'{') => replace_top(&mut open, byte),
            b'{' if top == Some(b'i') && !after_letter => replace_top(&mut open, byte),
            b'(' | b'[' | b'{' | b'"' => open.push(byte),
            b'<' if following == Some(b'<') => at += 1,
            b'<' if (after_letter || at > 0 && bytes[at - 1] == b'}') && following != Some(b'=') => open.push(byte),
            b'i' if following == Some(b'f') && !after_letter && !is_letter(at + 2) => open.push(byte),
            b'>' if top == Some(b'<') => drop(open.pop()),
            b')' | b']' | b'}' => while matches!(open.pop(), Some(b'<' | b'i')) {},
            b';' => while open.pop_if(|top| matches!(top, b'<' | b'i')).is_some() {},
            _ => {}
        }
        if open.len() > MAX_NESTING {
            return Some(at);
        }
        at += 1;
    }
    None
}

fn replace_top(open: &mut Vec<u8>, byte: u8) {
    open.pop();
    open.push(byte);
}
