//! What a function asks of its frame that only the finished frame can answer: a limit on its size, and probes.

use tdlc_ir::{GlobalId, Module};

use super::functions::Finished;
use super::judge::how_to_vouch;
use super::options::Options;
use crate::error::{Error, Result};

/// How far a frame may reach without touching the pages on the way, unless the function says otherwise.
const PROBE_BYTES: u64 = 4096;
const PROBES: &str = "probe-stack";

/// No probes are made, so a function that asks for them must have a frame that needs none.
pub fn check_frame(
    module: &Module,
    id: GlobalId,
    function: &Finished,
    options: &Options,
    warn: &mut dyn FnMut(String),
) -> Result<()> {
    let Some(attributes) = module[id].function().map(|header| &header.attributes) else { return Ok(()) };
    let number = |key| attributes.string(key).and_then(|text| text.parse::<u64>().ok());
    let (name, bytes) = (module[id].name.escape_ascii(), function.frame_bytes);
    if let Some(limit) = number("warn-stack-size").filter(|&limit| bytes > limit) {
        warn(format!("the frame of `{name}` takes {bytes} bytes, which is over the limit of {limit}"));
    }
    if attributes.string(PROBES).is_none() || options.harmless.iter().any(|name| name == PROBES) {
        return Ok(());
    }
    let page = number("stack-probe-size").unwrap_or(PROBE_BYTES);
    let size = match (!function.growth.unbounded).then(|| bytes + u64::from(function.growth.bounded_bytes)) {
        Some(most) if most <= page => return Ok(()),
        Some(most) => format!("takes {most} bytes, which is over the probe size of {page}"),
        None => "grows at run time".into(),
    };
    let advice = how_to_vouch(PROBES);
    let message = format!("stack probes (`{PROBES}`) are not supported, and the frame of `{name}` {size}; {advice}");
    Err(Error::new(module[id].offset, message))
}
