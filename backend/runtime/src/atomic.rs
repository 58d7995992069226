//! The library's atomic operations, for one core: plain accesses, with interrupts masked around them.

use crate::template::c_int;
use tdl_tables::{Features, IntrinsicRule, Parameter, Subtarget, Target, Type};

pub const WARNING: &str = "the runtime's atomic operations are plain accesses, which an interrupt can split; \
                           define the `__atomic_` functions if one touches the same variables";

/// The rules by which a description masks interrupts and lets them in again.
pub struct Mask {
    disable: &'static IntrinsicRule,
    restore: &'static IntrinsicRule,
}

impl Mask {
    /// `kinds` are those of the program's handlers. If all are of one kind, the rules for that come first. A program
    /// that has a handler runs on a core that can mask it, whatever features it was compiled for.
    pub fn find(subtarget: Subtarget, kinds: &[Option<&str>]) -> Option<Mask> {
        let rule = |name: String| {
            let mut named = subtarget.target.firmware.intrinsics.iter().filter(|rule| rule.name == name);
            let available = named.clone().find(|rule| rule.requires.holds(subtarget.features));
            available.or(named.next().filter(|_| !kinds.is_empty()))
        };
        let pair = |suffix: &str| {
            let [disable, restore] = ["disable", "restore"].map(|verb| rule(format!("llvm.interrupts.{verb}{suffix}")));
            Some(Mask { disable: disable?, restore: restore? })
        };
        let mut known = kinds.iter().flatten();
        let only = known.next().filter(|&first| known.all(|kind| kind == first));
        only.and_then(|kind| pair(&format!("_{kind}"))).or_else(|| pair(""))
    }

    /// The type of what restoring needs to know.
    fn state(&self) -> Option<Type> {
        self.restore.parameters.iter().find_map(|it| if let Parameter::Value(ty, _) = *it { Some(ty) } else { None })
    }

    pub fn declarations(&self) -> String {
        let (state, disable, restore) = (self.state().map(|ty| ty.to_string()), self.disable.name, self.restore.name);
        let (result, parameter) = (state.as_deref().unwrap_or("void"), state.as_deref().unwrap_or(""));
        format!("declare {result} @{disable}()\ndeclare void @{restore}({parameter})\n")
    }

    /// A routine with interrupts masked from its start to each return.
    pub fn around(&self, routine: &str) -> String {
        let (disable, restore) = (self.disable.name, self.restore.name);
        let (enter, leave) = match self.state() {
            Some(ty) => (format!("%state = call {ty} @{disable}()"), format!("call void @{restore}({ty} %state)")),
            None => (format!("call void @{disable}()"), format!("call void @{restore}()")),
        };
        routine.replacen("{\n", &format!("{{\n{enter}\n"), 1).replace("\nret ", &format!("\n{leave}\nret "))
    }

    pub fn features(&self) -> Features {
        Features(self.disable.requires.all.0 | self.restore.requires.all.0)
    }
}

pub fn is_atomic(name: &str) -> bool {
    name.starts_with("__atomic_") || name.starts_with("__sync_")
}

/// The definition of `__atomic_OPERATION_BYTES`, of the same for any size, or of `__sync_OPERATION_BYTES`. It ignores
/// the orderings, which come last.
pub fn definition(target: &Target, name: &str) -> Option<String> {
    let operation = name.strip_prefix("__atomic_").or(name.strip_prefix("__sync_"))?;
    let (returned, parameters, body) = match operation.rsplit_once('_') {
        Some((operation, bytes @ ("1" | "2" | "4" | "8" | "16"))) => {
            sized(target, operation, Type::int(8 * bytes.parse::<u8>().ok()?))?
        }
        _ => of_any_size(target.word(), operation)?,
    };
    Some(format!("define {returned} @{name}({parameters}) #0 {{\n{body}\n}}\n"))
}

/// The type of the result, the parameters and the body.
type Routine = (String, String, String);

fn sized(target: &Target, operation: &str, ty: Type) -> Option<Routine> {
    let extension = if ty == c_int(target) { "signext" } else { "zeroext" };
    let (load, store) = (format!("%old = load volatile {ty}, ptr %at"), format!("store volatile {ty} %new, ptr %at"));
    let update = |op: &str, result: &str| {
        let new = match op {
            "add" | "sub" | "and" | "or" | "xor" => format!("%new = {op} {ty} %old, %value"),
            "nand" => format!("%both = and {ty} %old, %value\n%new = xor {ty} %both, -1"),
            "min" | "max" | "umin" | "umax" => {
                let sign = if op.starts_with('u') { 'u' } else { 's' };
                let order = if op.ends_with("min") { "lt" } else { "gt" };
                format!(
                    "%stays = icmp {sign}{order} {ty} %old, %value\n%new = select i1 %stays, {ty} %old, {ty} %value"
                )
            }
            _ => return None,
        };
        Some(format!("{load}\n{new}\n{store}\nret {ty} {result}"))
    };
    let swap = |wanted: &str, swapped: &str, kept: &str| {
        format!(
            "{load}\n{wanted}%same = icmp eq {ty} %old, %wanted\nbr i1 %same, label %swap, label %keep\n\
             swap:\n{store}\n{swapped}\nkeep:\n{kept}"
        )
    };
    let (number, old) = (format!("{extension} {ty}"), format!("ret {ty} %old"));
    let (returned, parameters, body) = match operation {
        "load" => (number, String::new(), format!("{load}\n{old}")),
        "store" => ("void".into(), format!(", {ty} %new"), format!("{store}\nret void")),
        "exchange" | "lock_test_and_set" => (number, format!(", {ty} %new"), format!("{load}\n{store}\n{old}")),
        "val_compare_and_swap" => (number, format!(", {ty} %wanted, {ty} %new"), swap("", &old, &old)),
        "bool_compare_and_swap" => {
            ("zeroext i1".into(), format!(", {ty} %wanted, {ty} %new"), swap("", "ret i1 true", "ret i1 false"))
        }
        "compare_exchange" => {
            let (wanted, kept) =
                (format!("%wanted = load {ty}, ptr %expected\n"), format!("store {ty} %old, ptr %expected"));
            let body = swap(&wanted, "ret i1 true", &format!("{kept}\nret i1 false"));
            ("zeroext i1".into(), format!(", ptr %expected, {ty} %new"), body)
        }
        _ => {
            let before = operation.strip_prefix("fetch_and_").or(operation.strip_prefix("fetch_"));
            let after = operation.strip_suffix("_and_fetch").or(operation.strip_suffix("_fetch"));
            let (op, result) = before.map(|op| (op, "%old")).or(after.map(|op| (op, "%new")))?;
            (number, format!(", {ty} %value"), update(op, result)?)
        }
    };
    Some((returned, format!("ptr %at{parameters}"), body))
}

fn of_any_size(word: Type, operation: &str) -> Option<Routine> {
    let copy = |to: &str, from: &str| format!("call ptr @memmove(ptr %{to}, ptr %{from}, {word} %size)\n");
    let (returned, parameters, body) = match operation {
        "load" => ("void", "ptr %old", copy("old", "at") + "ret void"),
        "store" => ("void", "ptr %new", copy("at", "new") + "ret void"),
        // The two buffers may be one.
        "exchange" => (
            "void",
            "ptr %new, ptr %old",
            format!("call void @rt.exchange(ptr %at, ptr %new, ptr %old, {word} %size)\nret void"),
        ),
        "compare_exchange" => {
            let test = format!("%same = call i1 @rt.are_equal(ptr %at, ptr %old, {word} %size)\n");
            let (swap, keep) = (copy("at", "new"), copy("old", "at"));
            let body = format!(
                "{test}br i1 %same, label %swap, label %keep\nswap:\n{swap}ret i1 true\nkeep:\n{keep}ret i1 false"
            );
            ("zeroext i1", "ptr %old, ptr %new", body)
        }
        _ => return None,
    };
    Some((returned.into(), format!("{word} %size, ptr %at, {parameters}"), body))
}
