//! The entry points of complex multiplication and division, which front ends call by GCC's names.
//!
//! IR has no complex type, so the front end decides how the result comes back, and these must decide alike.

use tdl_tables::{Subtarget, Type, holding};

/// How a function returns a complex number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ComplexResult {
    /// As two floats.
    Members,
    /// As the words that hold it in memory.
    Words,
    /// Through an address that the caller gives.
    Memory,
}

impl ComplexResult {
    /// As a line of IR that declares such a function shows it.
    pub fn declared(line: &str) -> ComplexResult {
        match line.split('@').next().unwrap_or_default() {
            result if result.contains('{') => ComplexResult::Members,
            result if result.ends_with(" void ") => ComplexResult::Memory,
            _ => ComplexResult::Words,
        }
    }
}

/// The definition of `__mulsc3`, `__divdc3` or their kin.
pub fn definition(subtarget: Subtarget, name: &str, declared: Option<ComplexResult>) -> Option<String> {
    let (operation, mode) = name.strip_prefix("__")?.strip_suffix("c3")?.split_at_checked(3)?;
    let (float, bits) = match (operation, mode) {
        ("mul" | "div", "s") => ("float", 32),
        ("mul" | "div", "d") => ("double", 64),
        ("mul" | "div", "t") => ("fp128", 128),
        _ => return None,
    };
    let (linking, word) = (subtarget.target.elf.linking, subtarget.target.word());
    let result = declared.unwrap_or(match holding(linking.complex_member_bits, subtarget.features).next() {
        Some(&most) if bits <= most => ComplexResult::Members,
        _ if bits / 4 <= linking.complex_word_bytes => ComplexResult::Words,
        _ => ComplexResult::Memory,
    });
    let (pair, operands) = (format!("{{{float}, {float}}}"), format!("{float} %a, {float} %b, {float} %c, {float} %d"));
    let call = format!("call void @rt.complex_{operation}.{}(ptr %result, {operands})", Type::float(bits));
    let ty = match result {
        ComplexResult::Memory => {
            return Some(format!(
                "define void @{name}(ptr sret({pair}) %result, {operands}) #0 {{\n{call}\nret void\n}}\n"
            ));
        }
        ComplexResult::Members => pair.clone(),
        ComplexResult::Words => format!("[{} x {word}]", 2 * u32::from(bits) / u32::from(word.bits)),
    };
    let body = format!(
        "%result = alloca {pair}, align {}\n{call}\n%value = load {ty}, ptr %result",
        (bits / 8).max(word.bits / 8)
    );
    Some(format!("define {ty} @{name}({operands}) #0 {{\n{body}\nret {ty} %value\n}}\n"))
}
