//! The registers that start-up code sets for only those programs that use them: the global and the thread pointer.

use crate::template::quoted;
use tdl_tables::{Argument, Op, Pattern, Reg, Role, Subtarget};

/// The rule by which a description sets a thread pointer that is no ordinary register.
const SET_THREAD_POINTER: &str = "llvm.thread.set_pointer";

/// The C library's function for that, which also tells the library's own way of reading the pointer.
pub const LIBRARY_SETTER: &str = "_set_tls";

/// A line of a function, and what the module must declare for it.
pub type Setting = (String, String);

fn write_register(subtarget: Subtarget, register: Reg, symbol: &str, metadata: u8) -> Setting {
    let (word, name) = (subtarget.target.word(), quoted(subtarget.target[register].name));
    let value = format!("{word} ptrtoint (ptr @{symbol} to {word})");
    (
        format!("  call void @llvm.write_register.{word}(metadata !{metadata}, {value})\n"),
        format!("!{metadata} = !{{!{name}}}\n"),
    )
}

/// Sets the global pointer to the first of its names that the program mentions.
pub fn global_pointer(subtarget: Subtarget, mentions: &dyn Fn(&str) -> bool) -> Option<Setting> {
    const OWN: &str = "__global_pointer";
    let linking = subtarget.target.elf.linking;
    let aliases = linking.symbol_aliases.iter().filter(|alias| alias.1 == OWN).map(|alias| alias.0);
    let name = quoted(aliases.chain([OWN]).find(|name| mentions(name))?);
    let (line, metadata) = write_register(subtarget, linking.global_pointer?, &name, 2);
    Some((line, format!("{metadata}@{name} = external global i8\n")))
}

/// Points the thread pointer at the one thread's variables. That takes nothing if a libcall gives the pointer.
pub fn thread_pointer(subtarget: Subtarget, has_library_setter: bool) -> Option<Setting> {
    let (target, word) = (subtarget.target, subtarget.target.word());
    if has_library_setter {
        return Some((
            format!("  call void @{LIBRARY_SETTER}(ptr @__tls_base)\n"),
            format!("declare void @{LIBRARY_SETTER}(ptr)\n"),
        ));
    }
    if target
        .firmware
        .intrinsics
        .iter()
        .any(|it| it.name == SET_THREAD_POINTER && it.requires.holds(subtarget.features))
    {
        let line = format!("  call void @{SET_THREAD_POINTER}({word} ptrtoint (ptr @__tls_base to {word}))\n");
        return Some((line, format!("declare void @{SET_THREAD_POINTER}({word})\n")));
    }
    let mut rules = target.rules.iter().filter(|rule| rule.requires.holds(subtarget.features));
    let Some(rule) = rules.find(|rule| matches!(rule.pattern, Pattern::Node(_, Op::ThreadPointer, _))) else {
        return Some(Setting::default());
    };
    let [step] = rule.steps else { return None };
    let Role::Copy { from, .. } = target[step.instruction].role else { return None };
    let Argument::Register(register) = step.arguments[usize::from(from)] else { return None };
    subtarget.reserved().contains(register).then(|| write_register(subtarget, register, "__tls_base", 1))
}
