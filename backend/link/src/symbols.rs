//! Defines the symbols by which start-up code, C libraries and unwinders find their way. Each gives way to a
//! definition of the program's own.

use crate::gather::small_family;
use crate::inputs::{Inputs, Kind, Result, Symbol, Value, fail, shown};
use crate::live::Live;
use crate::place::{HOST, Layout, host_address};
use std::ops::Range;
use tdl_tables::Target;
use tdlc_machine::Binding;

/// What picolibc and newlib call some of the linker's symbols.
const LIBRARY_ALIASES: [(&str, &str); 5] = [
    ("__stack", "__stack_top"),
    ("__data_source", "__data_load"),
    ("__data_source_size", "__data_size"),
    ("_end", "__heap_start"),
    ("end", "__heap_start"),
];

fn aliases(target: &Target) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
    LIBRARY_ALIASES.iter().chain(target.elf.linking.symbol_aliases).copied()
}

/// Whether the program uses one of the linker's symbols, by any name.
pub(crate) fn is_wanted(target: &Target, live: &Live, own: &str) -> bool {
    let others = aliases(target).filter(|alias| alias.1 == own).map(|alias| alias.0);
    others.chain([own]).any(|name| live.wanted.contains(name.as_bytes()))
}

pub(crate) fn define(inputs: &mut Inputs, layout: &Layout) -> Result<()> {
    let bounds = |kind| {
        let output = layout.outputs.iter().find(|output| output.kind == kind);
        output.map_or(layout.code.start..layout.code.start, |output| output.range.clone())
    };
    let ends = |(name, range): (&str, Range<u64>)| {
        [(format!("__{name}_start"), range.start), (format!("__{name}_end"), range.end)]
    };
    let named = |(name, value): (&str, u64)| (name.to_owned(), value);
    let ranges = [
        ("preinit_array", bounds(Kind::PreinitArray)),
        ("init_array", bounds(Kind::InitArray)),
        ("fini_array", bounds(Kind::FiniArray)),
        ("data", layout.data.clone()),
        ("bss", layout.zeros.clone()),
    ];
    let places = [
        ("__data_load", layout.data_load),
        ("__tls_base", layout.thread_base),
        ("__stack_bottom", layout.stack.start),
        ("__stack_top", layout.stack.end),
    ];
    // A program that has no use for the device may use its addresses.
    let host = Some((HOST, host_address(inputs))).filter(|host| layout.code.end.max(layout.stack.end) <= host.1);
    let always: Vec<_> = ranges.into_iter().flat_map(ends).chain(places.into_iter().chain(host).map(named)).collect();

    let size = |range: &Range<u64>| range.end - range.start;
    let (thread_data, thread_size) =
        (layout.outputs.iter().find(|it| it.kind == Kind::ThreadData), size(&bounds(Kind::ThreadData)));
    let small = layout.outputs.iter().filter(|it| it.kind >= Kind::Data && small_family(inputs, &it.name).is_some());
    let small = small.map(|it| it.range.clone()).reduce(|all, next| all.start..next.end);
    let middle = small.map_or(layout.data.end, |it| it.start + size(&it) / 2);
    let got = layout.outputs.iter().find(|output| *output.name == *b".got");
    let ranges = [
        ("heap", layout.heap.clone().unwrap_or(layout.data_end..layout.data_end)),
        ("eh_frame", bounds(Kind::Frames)),
        // An unwinder that finds no table to search by halves reads the entries in order.
        ("eh_frame_hdr", 0..0),
        ("unwind_index", bounds(Kind::UnwindIndex)),
    ];
    let values = [
        ("__data_size", size(&layout.data)),
        ("__bss_size", size(&layout.zeros)),
        ("__tdata_source", layout.data_load + (layout.thread_base - layout.data.start)),
        // A thread's zeros are among its data, which begins at the thread pointer.
        ("__tdata_size", thread_size),
        ("__tls_size", thread_size),
        ("__tbss_offset", thread_size),
        ("__tbss_size", 0),
        ("__tls_offset", 0),
        ("__tls_align", thread_data.map_or(1, |output| output.alignment)),
        ("__dso_handle", 0),
        ("__global_pointer", middle - middle % u64::from(inputs.target.word().bytes())),
        ("_GLOBAL_OFFSET_TABLE_", got.map_or(layout.code.start, |output| output.range.start)),
    ];
    let mut on_demand: Vec<_> = ranges.into_iter().flat_map(ends).chain(values.map(named)).collect();
    for (alias, own) in aliases(inputs.target) {
        let of_program = inputs.named(own.as_bytes()).and_then(|symbol| layout.address_of(inputs, symbol));
        let of_linker = always.iter().chain(&on_demand).find(|it| it.0 == own).map(|it| it.1);
        on_demand.extend(of_program.or(of_linker).map(|value| named((alias, value))));
    }
    on_demand.retain(|(name, _)| inputs.named(name.as_bytes()).is_some());
    always.iter().chain(&on_demand).try_for_each(|(name, value)| provide(inputs, name.as_bytes(), *value))?;
    section_bounds(inputs, layout)
}

fn provide(inputs: &mut Inputs, name: &[u8], value: u64) -> Result<()> {
    let value = Value::Absolute(value & inputs.target.link_address().mask());
    if inputs.is_defined(name) { Ok(()) } else { inputs.add_symbol(Symbol::new(name, Binding::Global, value)) }
}

fn section_bounds(inputs: &mut Inputs, layout: &Layout) -> Result<()> {
    for output in &layout.outputs {
        for (prefix, address) in [(&b"__start_"[..], output.range.start), (b"__stop_", output.range.end)] {
            let name = [prefix, &output.name].concat();
            if inputs.named(&name).is_some_and(|symbol| symbol.value == Value::Undefined) {
                if layout.outputs.iter().filter(|other| other.name == output.name).count() > 1 {
                    let name = shown(&output.name);
                    return fail(format!("the sections `{name}` differ in kind, so they have no bounds"));
                }
                provide(inputs, &name, address)?;
            }
        }
    }
    Ok(())
}
