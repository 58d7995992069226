//! The library's atomic operations, as plain accesses. That is right for one core without interrupts.

use tdl_tables::{Target, Type};

pub const WARNING: &str = "the runtime's atomic operations are plain accesses, which an interrupt can split; \
                           define the `__atomic_` functions if one touches the same variables";

/// The definition of `__atomic_OPERATION_BYTES`. It ignores the orderings, which come last.
pub fn definition(target: &Target, name: &str) -> Option<String> {
    let (operation, bytes) = name.strip_prefix("__atomic_")?.rsplit_once('_')?;
    let bytes: u8 = ["1", "2", "4", "8", "16"].contains(&bytes).then(|| bytes.parse().ok())??;
    let ty = Type::int(8 * bytes);
    let extension = if ty == crate::template::c_int(target) { "signext" } else { "zeroext" };
    let (load, store) = (format!("%old = load volatile {ty}, ptr %at"), format!("store volatile {ty} %new, ptr %at"));
    let update = |lines: &str| format!("{load}\n{lines}\n{store}\nret {ty} %old");
    let (returned, value) = (format!("{extension} {ty}"), format!(", {ty} %value"));
    let (returned, parameters, body) = match (operation, operation.strip_prefix("fetch_")) {
        ("load", _) => (returned, String::new(), format!("{load}\nret {ty} %old")),
        ("store", _) => ("void".into(), format!(", {ty} %new"), format!("{store}\nret void")),
        ("exchange", _) => (returned, format!(", {ty} %new"), update("")),
        (_, Some("nand")) => {
            (returned, value, update(&format!("%both = and {ty} %old, %value\n%new = xor {ty} %both, -1")))
        }
        (_, Some(op)) if "add sub and or xor".split(' ').any(|known| known == op) => {
            (returned, value, update(&format!("%new = {op} {ty} %old, %value")))
        }
        ("compare_exchange", _) => (
            "zeroext i1".into(),
            format!(", ptr %expected, {ty} %new"),
            format!(
                "{load}\n%wanted = load {ty}, ptr %expected\n%same = icmp eq {ty} %old, %wanted\n\
                 br i1 %same, label %swap, label %report\n\
                 swap:\n{store}\nret i1 true\n\
                 report:\nstore {ty} %old, ptr %expected\nret i1 false"
            ),
        ),
        _ => return None,
    };
    Some(format!("define {returned} @{name}(ptr %at{parameters}) #0 {{\n{body}\n}}\n"))
}
