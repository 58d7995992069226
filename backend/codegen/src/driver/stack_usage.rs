//! Reports the stack that each function takes, in the format of GCC's `.su` files, which stack analysers read.

use std::io::Write;

use tdlc_ir::{Global, GlobalId, MetadataValue, Module};

use super::functions::Finished;
use super::sharing::Outlined;
use crate::data::symbols::symbol_name;
use crate::ir::frame::Growth;

/// A line for each function: `file:line:column:name`, the bytes, and whether they are all that it takes.
pub fn report(module: &Module, ids: &[GlobalId], finished: &[Finished], outlined: &[Outlined]) -> Vec<u8> {
    let mut out = Vec::new();
    let mut add = |place: Option<(Vec<u8>, i128)>, name: &[u8], bytes: u64, kind: &str| {
        let (file, line) = place.unwrap_or_else(|| (module.source_filename.clone().unwrap_or_default(), 0));
        // The IR gives no function a column.
        let place = [&file[..], format!(":{line}:0:").as_bytes(), name].concat();
        out.extend(place.into_iter().map(|byte| if byte.is_ascii_control() { b'?' } else { byte }));
        _ = writeln!(out, "\t{bytes}\t{kind}");
    };
    let named = |task: usize| &module[ids[task]];
    for (task, function) in finished.iter().enumerate() {
        // A folded function runs the other's code, which outlining may since have changed.
        let function =
            function.same_as.and_then(|other| ids.binary_search(&other).ok()).map_or(function, |at| &finished[at]);
        let kind = match function.growth {
            Growth { unbounded: true, .. } => "dynamic",
            Growth { bounded_bytes: 1.., .. } => "dynamic,bounded",
            _ => "static",
        };
        let bytes = function.frame_bytes + u64::from(function.growth.bounded_bytes);
        add(declaration(module, named(task)), &symbol_name(named(task)), bytes, kind);
    }
    outlined.iter().for_each(|each| add(None, each.name.as_bytes(), each.frame_bytes, "static"));
    out
}

fn declaration(module: &Module, function: &Global) -> Option<(Vec<u8>, i128)> {
    let subprogram = module.metadata(function.debug_info?).ok()?;
    let file = module.metadata(subprogram.field("file")?.node()?).ok()?;
    let line = subprogram.field("line").and_then(MetadataValue::integer).unwrap_or(0);
    Some((file.field("filename")?.string()?.to_vec(), line))
}
