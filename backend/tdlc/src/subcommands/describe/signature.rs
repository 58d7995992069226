//! Where the arguments and the result of one signature go.

use serde_json::{Value, json};
use tdl_tables::{ClassId, Subtarget};
use tdlc_codegen::{Passed, Placement, place_signature};

pub fn records(subtarget: Subtarget, signature: &str) -> Result<Vec<Value>, String> {
    let mistake = |message: &str| format!("tdlc: error: in the signature `{signature}`: {message}\n");
    let (result, mut arguments) =
        split(signature).ok_or_else(|| mistake("write a result and arguments, as in 'i64 (ptr, double)'"))?;
    let named = arguments.iter().position(|&argument| argument == "...");
    arguments.retain(|&argument| argument != "...");
    let placements = place_signature(subtarget, result, &arguments, named).map_err(|message| mistake(&message))?;

    let target = subtarget.target;
    let record = |placement: &Placement| {
        let (value, ty) = match placement.of {
            Passed::Argument(index) => (format!("argument {}", index + 1), arguments.get(index).copied()),
            Passed::Result => ("result".into(), Some(result)),
        };
        let name = |&register| {
            let views = |it: &tdl_tables::RegisterClass| {
                !it.orders.is_empty()
                    && it.members.contains(register)
                    && u32::from(it.ty.bits) == placement.register_bits
            };
            let class = target.classes.iter().position(views).map(|index| ClassId(index as u8));
            class.map_or(target[register].name, |class| tdlc_machine::register_name(target, class, register))
        };
        json!({
            "value": value,
            "type": ty,
            "member_offset": placement.offset,
            "passed": if placement.indirect { "by address" } else { "by value" },
            "registers": placement.registers.iter().map(name).collect::<Vec<_>>(),
            "stack_offset": placement.stack,
        })
    };
    Ok(placements.iter().map(record).collect())
}

/// The result and the arguments. Types and attributes have brackets and commas of their own, so this reads backwards
/// from the last parenthesis.
fn split(signature: &str) -> Option<(&str, Vec<&str>)> {
    let text = signature.trim().strip_suffix(')')?;
    let (mut depth, mut end, mut arguments) = (0u32, text.len(), Vec::new());
    for (at, character) in text.char_indices().rev() {
        match character {
            '(' | ',' if depth == 0 => {
                arguments.insert(0, text[at + 1..end].trim());
                end = at;
                if character == '(' {
                    let result = Some(text[..at].trim()).filter(|result| !result.is_empty())?;
                    return Some((result, if arguments == [""] { Vec::new() } else { arguments }));
                }
            }
            ')' | ']' | '}' | '>' => depth += 1,
            '(' | '[' | '{' | '<' => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    None
}
