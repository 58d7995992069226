//! Prints what the reader kept as text that LLVM accepts, to show what the backend really sees.
//!
//! Metadata is left out, and locals are named by their ids: `%a0` is an argument, `%v3` an instruction, `b1` a block.

mod constants;
mod instructions;

use std::fmt::{self, Display, Formatter, from_fn};

use crate::{
    Body, CallingConvention, Constants, Error, Function, FunctionFlags, Global, GlobalKind, Linkage, Module,
    ParameterAttributes, ThreadLocal, TypeId, Types, Visibility,
};

/// The tables that ids refer to: the module's own, or a body's.
#[derive(Clone, Copy)]
struct Printer<'a> {
    module: &'a Module<'a>,
    types: &'a Types,
    constants: &'a Constants,
}

impl Module<'_> {
    /// The whole module. This reads every body, and so can fail.
    pub fn print(&self) -> Result<String, Error> {
        let printer = Printer { module: self, types: &self.types, constants: &self.constants };
        let mut text = from_fn(|out| printer.preamble(out)).to_string();
        let mut bodies = self.defined_functions().peekable();
        for (index, global) in self.globals.iter().enumerate() {
            text += &match bodies.next_if(|id| id.index() == index) {
                Some(id) => format!("\n{}", self.print_body(&self.read_body(id)?)),
                None => from_fn(|out| printer.global(out, global)).to_string(),
            };
        }
        Ok(text)
    }

    /// One function, with its header.
    pub fn print_body(&self, body: &Body) -> String {
        let printer = Printer { module: self, types: &body.types, constants: &body.constants };
        from_fn(|out| printer.global(out, &self[body.function]).and_then(|()| printer.blocks(out, body))).to_string()
    }
}

impl Printer<'_> {
    fn preamble(self, out: &mut Formatter) -> fmt::Result {
        let module = self.module;
        let properties = [
            ("source_filename", module.source_filename.as_deref()),
            ("target datalayout", module.data_layout.as_deref().map(str::as_bytes)),
            ("target triple", module.triple.as_deref().map(str::as_bytes)),
        ];
        for (key, value) in properties {
            value.map_or(Ok(()), |value| writeln!(out, "{key} = {}", quoted(value)))?;
        }
        for line in module.assembly.split_inclusive(|&byte| byte == b'\n') {
            writeln!(out, "module asm {}", quoted(&line[..line.len() - 1]))?;
        }
        writeln!(out, "%opaque = type opaque")?;
        module
            .comdats
            .iter()
            .try_for_each(|comdat| writeln!(out, "${} = comdat {}", name(&comdat.name), comdat.kind.keyword()))
    }

    /// A whole variable, alias or declaration, or the header of a definition.
    fn global(self, out: &mut Formatter, global: &Global) -> fmt::Result {
        if let Some(function) = global.function() {
            return self.header(out, global, function);
        }
        let external = if global.is_declaration() && global.linkage == Linkage::External { "external " } else { "" };
        write!(out, "{} = {external}{}", global_name(global), qualifiers(global))?;
        match global.thread_local {
            Some(ThreadLocal::GeneralDynamic) => write!(out, "thread_local ")?,
            Some(model) => write!(out, "thread_local({}) ", model.keyword())?,
            None => {}
        }
        global.unnamed_address.map_or(Ok(()), |unnamed| write!(out, "{} ", unnamed.keyword()))?;
        let ty = self.types.display(global.value_type);
        if let GlobalKind::Variable(variable) = &global.kind {
            let marker = if variable.externally_initialized { "externally_initialized " } else { "" };
            write!(out, "{marker}{} {ty}", if variable.constant { "constant" } else { "global" })?;
            variable.initializer.map_or(Ok(()), |value| write!(out, " {}", self.constant(value)))?;
        } else if let GlobalKind::Alias(target) = global.kind {
            write!(out, "alias {ty}, ptr {}", self.constant(target))?;
        }
        self.placement(out, global, ",")?;
        writeln!(out)
    }

    fn placement(self, out: &mut Formatter, global: &Global, separator: &str) -> fmt::Result {
        if let Some(section) = &global.section {
            write!(out, "{separator} section {}", quoted(section))?;
        }
        if let Some(comdat) = global.comdat {
            write!(out, "{separator} comdat(${})", name(&self.module.comdats[comdat.index()].name))?;
        }
        global.align.map_or(Ok(()), |align| write!(out, "{separator} align {align}"))
    }

    fn header(self, out: &mut Formatter, global: &Global, function: &Function) -> fmt::Result {
        // The text did not declare such an intrinsic, and need not.
        if function.intrinsic.is_some() && function.variadic && function.parameters.is_empty() {
            return Ok(());
        }
        let keyword = if global.is_declaration() { "declare" } else { "define" };
        let parameters = function.parameters.iter().enumerate().map(|(index, &(ty, attributes))| {
            format!("{}{} %a{index}", self.types.display(ty), self.attributes(attributes))
        });
        let parameters = list(parameters.chain(function.variadic.then(|| "...".into())));
        let result = self.result(&function.convention, function.result, function.result_type);
        write!(out, "{keyword} {}{result} {}({parameters})", qualifiers(global), global_name(global))?;
        global.unnamed_address.map_or(Ok(()), |unnamed| write!(out, " {}", unnamed.keyword()))?;
        write!(out, "{}", function_flags(function.attributes.flags))?;
        function.attributes.stack_align.map_or(Ok(()), |align| write!(out, " alignstack({align})"))?;
        for (key, value) in function.attributes.strings() {
            write!(out, " {}={}", quoted(key.as_bytes()), quoted(value.as_bytes()))?;
        }
        self.placement(out, global, "")?;
        out.write_str(if global.is_declaration() { "\n" } else { " " })
    }

    /// What comes before the name of a function or callee.
    fn result(self, convention: &CallingConvention, attributes: ParameterAttributes, ty: TypeId) -> String {
        let convention = match convention {
            CallingConvention::C => "",
            CallingConvention::Fast => "fastcc",
            CallingConvention::Cold => "coldcc",
            CallingConvention::Named(name) => name,
        };
        format!("{convention}{} {}", self.attributes(attributes), self.types.display(ty)).trim_start().into()
    }

    /// Each attribute with a space before it.
    fn attributes(self, attributes: ParameterAttributes) -> impl Display {
        from_fn(move |out| {
            let ParameterAttributes { zero_extend, sign_extend, in_register, returned, .. } = attributes;
            let marks =
                [(zero_extend, "zeroext"), (sign_extend, "signext"), (in_register, "inreg"), (returned, "returned")];
            marks.iter().filter(|mark| mark.0).try_for_each(|mark| write!(out, " {}", mark.1))?;
            let ParameterAttributes { struct_return, by_value, element_type, .. } = attributes;
            for (ty, keyword) in [(struct_return, "sret"), (by_value, "byval"), (element_type, "elementtype")] {
                ty.map_or(Ok(()), |ty| write!(out, " {keyword}({})", self.types.display(ty)))?;
            }
            attributes.align.map_or(Ok(()), |align| write!(out, " align {align}"))?;
            attributes.stack_align.map_or(Ok(()), |align| write!(out, " alignstack({align})"))
        })
    }
}

fn qualifiers(global: &Global) -> impl Display {
    let words = [
        (global.linkage != Linkage::External, global.linkage.keyword()),
        (global.dso_local, "dso_local"),
        (global.visibility != Visibility::Default, global.visibility.keyword()),
    ];
    from_fn(move |out| words.iter().filter(|word| word.0).try_for_each(|word| write!(out, "{} ", word.1)))
}

/// Each flag with a space before it.
fn function_flags(flags: FunctionFlags) -> impl Display {
    from_fn(move |out| flags.iter_names().try_for_each(|(name, _)| write!(out, " {}", name.to_ascii_lowercase())))
}

fn list<T: Display>(items: impl Iterator<Item = T>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn global_name(global: &Global) -> impl Display {
    from_fn(|out| match global.numbered {
        true => write!(out, "@{}", global.name.escape_ascii()),
        false => write!(out, "@{}", name(&global.name)),
    })
}

fn name(bytes: &[u8]) -> impl Display {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$-".contains(byte);
    let plain = bytes.iter().all(is_plain) && bytes.first().is_some_and(|first| !first.is_ascii_digit());
    from_fn(move |out| if plain { write!(out, "{}", bytes.escape_ascii()) } else { write!(out, "{}", quoted(bytes)) })
}

fn quoted(bytes: &[u8]) -> impl Display {
    from_fn(move |out| {
        out.write_str("\"")?;
        bytes.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => write!(out, "{}", char::from(byte)),
            _ => write!(out, "\\{byte:02X}"),
        })?;
        out.write_str("\"")
    })
}
