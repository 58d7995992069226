//! What a module asks for that no pass would notice: flags that cannot be honoured, and limits on a frame's size.

use tdl_tables::{Subtarget, holding};
use tdlc_ir::{GlobalId, Module};

/// How far a frame may reach without touching the pages on the way, unless the function says otherwise.
const PROBE_BYTES: u64 = 4096;

pub fn check_flags(module: &Module, subtarget: Subtarget) -> Result<(), String> {
    let guard = module.flag("stack-protector-guard").and_then(|flag| flag.string());
    if guard.is_some_and(|place| place != b"global") || module.flag("stack-protector-guard-symbol").is_some() {
        return Err("the stack protector's guard can only be the variable `__stack_chk_guard`".into());
    }
    if module.flag("kcfi").is_some() {
        return Err("control-flow integrity (the module flag `kcfi`) is not supported".into());
    }
    let mut refused = holding(subtarget.target.firmware.unsupported, subtarget.features).filter_map(|&(name, what)| {
        let name = name.strip_prefix('!')?;
        module.flag(name).filter(|flag| flag.integer() != Some(0)).map(|_| (name, what))
    });
    refused.next().map_or(Ok(()), |(name, what)| Err(format!("{what} (the module flag `{name}`) is not supported")))
}

/// The warnings that a function's frame calls for.
pub fn frame_warnings(module: &Module, id: GlobalId, frame_bytes: u64, warn: &mut dyn FnMut(String)) {
    let Some(attributes) = module[id].function().map(|header| &header.attributes).filter(|_| frame_bytes > 0) else {
        return;
    };
    let number = |key| attributes.string(key).and_then(|text| text.parse::<u64>().ok());
    let mut say = |what: String| {
        warn(format!("the frame of `{}` takes {frame_bytes} bytes, {what}", module[id].name.escape_ascii()));
    };
    if let Some(limit) = number("warn-stack-size").filter(|&limit| frame_bytes > limit) {
        say(format!("which is over the limit of {limit}"));
    }
    if attributes.string("probe-stack").is_some() && frame_bytes > number("stack-probe-size").unwrap_or(PROBE_BYTES) {
        say("and is not probed, since `probe-stack` is not supported".into());
    }
}
