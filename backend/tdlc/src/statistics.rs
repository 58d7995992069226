//! The figures of a compiled module as JSON, which `-stats-file` writes and `tdlc compare` reads.
//!
//! One build reads what another wrote, so fields may be added but must keep their meaning.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tdl_tables::Target;
use tdlc_codegen::{FunctionSummary, Output};

pub struct Statistics {
    /// Each function's name, bytes and cycles.
    pub functions: Vec<(String, u64, u64)>,
    /// The spelling of each register that the allocator may choose, and the type that this spelling shows.
    pub registers: BTreeMap<String, String>,
}

pub fn write(output: &Output) -> String {
    let function = |function: &FunctionSummary| {
        let FunctionSummary { name, bytes, cycles, frame_bytes, .. } = function;
        json!({ "name": String::from_utf8_lossy(name), "bytes": bytes, "cycles": cycles, "frame_bytes": frame_bytes })
    };
    let functions: Vec<_> = output.functions.iter().map(function).collect();
    let all = json!({ "target": output.target.name, "functions": functions, "registers": registers(output.target) });
    format!("{all:#}\n")
}

pub fn registers(target: &Target) -> BTreeMap<String, String> {
    let mut spellings = BTreeMap::new();
    for (class, id) in target.classes.iter().zip(0..) {
        for &register in class.orders.iter().flat_map(|order| order.registers) {
            let name = tdlc_machine::register_name(target, tdl_tables::ClassId(id), register);
            spellings.entry(name.into()).or_insert_with(|| class.ty.to_string());
        }
    }
    spellings
}

pub fn read(text: &[u8]) -> Option<Statistics> {
    let all: Value = serde_json::from_slice(text).ok()?;
    let function = |it: &Value| Some((it["name"].as_str()?.into(), it["bytes"].as_u64()?, it["cycles"].as_u64()?));
    let register = |(name, ty): (&String, &Value)| Some((name.clone(), ty.as_str()?.to_owned()));
    Some(Statistics {
        functions: all["functions"].as_array()?.iter().map(function).collect::<Option<_>>()?,
        registers: all["registers"].as_object()?.iter().map(register).collect::<Option<_>>()?,
    })
}
