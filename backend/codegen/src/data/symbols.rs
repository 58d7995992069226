//! The symbols that functions refer to. It is shared by the threads that compile them.
//!
//! A global's symbol has the global's number; those of block addresses and of shared bases follow. Functions also ask
//! for symbols of the runtime, in an order that depends on timing. So that no pass can see that order, such a symbol
//! is numbered by a hash of its name until all functions are done.

use super::linkage::{alignment, is_common, is_emitted};
use super::position::{Reach, RelocationModel};
use crate::error::{Error, Result};
use crate::ir::lir::Value;
use crate::model::Builder;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Mutex;
use tdl_tables::{Op, Signature};
use tdlc_ir::{BlockAddressId, Body, Folded, Global, GlobalId, GlobalKind, Linkage, Module, Type};
use tdlc_machine::{Binding, Definition, Symbol, SymbolId, SymbolKind, Visibility};

/// Set in the provisional number of a symbol of the runtime.
const RUNTIME: u32 = 1 << 30;

/// The bytes of a table's entries as they are read, and as they are stored.
#[derive(Clone, Copy)]
pub struct Narrowing {
    pub read: u32,
    pub stored: u32,
    pub signed: bool,
}

impl Narrowing {
    /// What a distance within the table becomes.
    pub fn scale(self, bytes: i64) -> i64 {
        bytes / i64::from(self.read / self.stored)
    }
}

pub struct Symbols {
    symbols: Vec<Symbol>,
    alignments: Vec<u32>,
    /// For each global, whether it is weak and undefined.
    absent: Vec<bool>,
    /// For each global.
    reaches: Vec<Reach>,
    pub relocation_model: RelocationModel,
    /// For each global.
    addresses: Vec<(SymbolId, i32)>,
    narrowings: FxHashMap<GlobalId, Narrowing>,
    /// The globals that the runtime's names can mean.
    by_name: FxHashMap<Box<[u8]>, SymbolId>,
    runtime: Mutex<BTreeMap<SymbolId, Box<[u8]>>>,
}

impl Symbols {
    /// Where a global lies: at its own symbol, or at an offset from a base that it shares with others.
    pub fn address(&self, global: GlobalId) -> (SymbolId, i32) {
        self.addresses[global.index()]
    }

    /// How code reaches a global, or a symbol of the runtime.
    pub fn reach(&self, symbol: SymbolId) -> Reach {
        let unknown = if symbol.0 & RUNTIME == 0 { Reach::Direct } else { self.relocation_model.reach_of_unknown() };
        self.reaches.get(symbol.0 as usize).copied().unwrap_or(unknown)
    }

    /// The nodes that give a symbol's address, unless it is reached directly. So it is where the target has no other way.
    pub fn indirect_address(builder: &mut Builder, symbol: SymbolId, reach: Reach) -> Option<Value> {
        let word = builder.model.word;
        let mut by = |op| {
            let is_native = builder.model.is_native(Signature { op, result: word, operand: word });
            is_native.then(|| builder.symbol(symbol, 0)).map(|symbol| builder.op(op, word, &[symbol]))
        };
        let offset = match reach {
            Reach::Direct => return None,
            Reach::Got => return by(Op::GotAddress),
            Reach::Data => return by(Op::DataAddress),
            Reach::Code => return by(Op::CodeAddress),
            Reach::GotThread => by(Op::GotThreadOffset),
            Reach::DynamicThread => by(Op::DynamicThreadOffset).or_else(|| by(Op::GotThreadOffset)),
            Reach::Thread => None,
        };
        let thread = builder.op(Op::ThreadPointer, word, &[]);
        Some(match offset {
            Some(offset) => builder.binary(Op::Add, thread, offset),
            None => {
                let symbol = builder.symbol(symbol, 0);
                builder.op(Op::ThreadAddress, word, &[thread, symbol])
            }
        })
    }

    /// A function or variable of the runtime, which the module may or may not declare.
    pub fn runtime(&self, name: &str) -> SymbolId {
        let name = name.as_bytes();
        if let Some(&declared) = self.by_name.get(name) {
            return declared;
        }
        let mut runtime = self.runtime_names();
        let mut hash = FxBuildHasher.hash_one(name) as u32;
        loop {
            let id = SymbolId(RUNTIME | (hash % RUNTIME));
            if **runtime.entry(id).or_insert_with(|| name.into()) == *name {
                return id;
            }
            hash = hash.wrapping_add(1);
        }
    }

    /// The symbol for a `blockaddress`.
    pub fn block_address(&self, address: BlockAddressId) -> SymbolId {
        SymbolId(self.addresses.len() as u32 + address.0)
    }

    /// A name by which inline assembly can refer to a symbol.
    pub fn assembly_name(&self, symbol: SymbolId) -> Vec<u8> {
        let mut name = Vec::new();
        match self.symbols.get(symbol.0 as usize) {
            Some(known) => known.write_name(symbol, &mut name),
            None => undefined(self.runtime_names()[&symbol].clone()).write_name(symbol, &mut name),
        }
        name
    }

    /// Whether a symbol may stay undefined. Its address is then zero, which may be out of reach of the code.
    pub fn may_be_absent(&self, symbol: SymbolId) -> bool {
        self.absent.get(symbol.0 as usize) == Some(&true)
    }

    /// Whether the address of a symbol is one that the linker writes, and that leads where a call of it does.
    pub fn has_fixed_address(&self, symbol: SymbolId) -> bool {
        self.relocation_model == RelocationModel::Static && !self.may_be_absent(symbol)
    }

    /// Whether a symbol is sure to be typed as a function when the program is linked. Any other may be a bare label.
    pub fn is_local_function(&self, symbol: SymbolId) -> bool {
        let is_local = |it: &Symbol| matches!(it.binding, Binding::Local | Binding::Private);
        self.symbols.get(symbol.0 as usize).is_some_and(|it| is_local(it) && it.kind == SymbolKind::Function)
    }

    /// What a symbol's address is known to be a multiple of.
    pub fn alignment(&self, symbol: SymbolId) -> u32 {
        self.alignments.get(symbol.0 as usize).copied().unwrap_or(1)
    }

    pub fn new(module: &Module, relocation_model: RelocationModel) -> Result<Symbols> {
        let mut symbols = module.globals.iter().map(|global| declare(module, global)).collect::<Result<Vec<_>>>()?;
        let ids = (0..symbols.len() as u32).map(SymbolId);
        let named = symbols.iter().zip(ids.clone()).filter(|(symbol, _)| symbol.binding != Binding::Private);
        let by_name = named.map(|(symbol, id)| (symbol.name.clone(), id)).collect();
        symbols.extend(module.block_addresses.iter().map(|_| private(b"")));
        let mut alignments: Vec<u32> = module.globals.iter().map(|global| alignment(module, global)).collect();
        alignments.resize(symbols.len(), 1);
        let addresses = ids.map(|id| (id, 0)).collect();
        let absent = module.globals.iter().map(|global| global.linkage == Linkage::ExternWeak).collect();
        let reaches = module.globals.iter().map(|global| relocation_model.reach(module, global)).collect();
        Ok(Symbols {
            symbols,
            reaches,
            relocation_model,
            alignments,
            absent,
            addresses,
            by_name,
            narrowings: FxHashMap::default(),
            runtime: Mutex::default(),
        })
    }

    /// The symbol that a constant names. Data needs no shared base.
    pub fn own(&self, symbol: tdlc_ir::Symbol) -> SymbolId {
        match symbol {
            tdlc_ir::Symbol::Global(global) => SymbolId(global.0),
            tdlc_ir::Symbol::Block(address) => self.block_address(address),
        }
    }

    /// Adds a symbol through which code will reach these variables, at these offsets.
    pub fn add_base(&mut self, name: &[u8], alignment: u32, members: &[(GlobalId, u64)]) -> SymbolId {
        let base = SymbolId(self.symbols.len() as u32);
        self.symbols.push(private(name));
        self.alignments.push(alignment);
        for &(member, offset) in members {
            self.addresses[member.index()] = (base, offset as i32);
            self.reaches.resize(self.symbols.len(), Reach::Direct);
            self.reaches[base.0 as usize] = self.reaches[member.index()];
        }
        base
    }

    pub fn add_narrowing(&mut self, table: GlobalId, narrowing: Narrowing) {
        self.alignments[table.index()] = narrowing.stored;
        self.narrowings.insert(table, narrowing);
    }

    /// How a table is stored, if not as the input has it.
    pub fn narrowing(&self, table: GlobalId) -> Option<Narrowing> {
        self.narrowings.get(&table).copied()
    }

    /// The same for the table that a pointer leads into.
    #[inline]
    pub fn narrowing_at(&self, body: &Body, pointer: tdlc_ir::Value) -> Option<Narrowing> {
        if self.narrowings.is_empty() { None } else { self.narrowing(body.pointee(pointer)?) }
    }

    /// Adds a function that the input does not have, under this name or, if that is taken, a longer one.
    pub fn add_local_function(&mut self, mut name: String) -> (SymbolId, String) {
        while self.by_name.contains_key(name.as_bytes()) {
            name.push('_');
        }
        let (binding, kind) = (Binding::Local, SymbolKind::Function);
        self.symbols.push(Symbol { name: name.as_bytes().into(), binding, kind, ..Symbol::default() });
        (SymbolId(self.symbols.len() as u32 - 1), name)
    }

    /// The number that the next symbol to be added will have.
    pub fn next(&self) -> SymbolId {
        SymbolId(self.symbols.len() as u32)
    }

    /// The object's symbols, and what turns a symbol's number into its place among them.
    pub fn finish(self) -> (Vec<Symbol>, impl Fn(SymbolId) -> SymbolId) {
        let mut runtime = Vec::from_iter(std::mem::take(&mut *self.runtime_names()));
        runtime.sort_by(|a, b| a.1.cmp(&b.1));
        let mut symbols = self.symbols;
        let mut places = FxHashMap::default();
        for (provisional, name) in runtime {
            places.insert(provisional, SymbolId(symbols.len() as u32));
            symbols.push(undefined(name));
        }
        (symbols, move |id: SymbolId| if id.0 & RUNTIME == 0 { id } else { places[&id] })
    }

    fn runtime_names(&self) -> std::sync::MutexGuard<'_, BTreeMap<SymbolId, Box<[u8]>>> {
        self.runtime.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

fn undefined(name: Box<[u8]>) -> Symbol {
    Symbol { name, ..Symbol::default() }
}

fn private(name: &[u8]) -> Symbol {
    Symbol { name: name.into(), binding: Binding::Private, ..Symbol::default() }
}

/// The name of a global's symbol, without the prefix of a private one.
pub fn symbol_name(global: &Global) -> Vec<u8> {
    if global.numbered {
        [b"__unnamed_", &*global.name].concat()
    } else {
        // A first byte of 1 asks that the name be left as it is, as all are in ELF.
        global.name.strip_prefix(b"\x01").unwrap_or(&global.name).to_vec()
    }
}

fn declare(module: &Module, global: &Global) -> Result<Symbol> {
    let name = symbol_name(global);
    if name.is_empty() || name.contains(&0) {
        return Err(Error::new(global.offset, "a symbol's name cannot be empty or hold a NUL byte"));
    }
    let binding = match global.linkage {
        Linkage::Private => Binding::Private,
        Linkage::Internal => Binding::Local,
        Linkage::External | Linkage::AvailableExternally | Linkage::Common | Linkage::Appending => Binding::Global,
        Linkage::LinkOnce | Linkage::LinkOnceOdr | Linkage::Weak | Linkage::WeakOdr | Linkage::ExternWeak => {
            Binding::Weak
        }
    };
    let visibility = match global.visibility {
        tdlc_ir::Visibility::Default => Visibility::Default,
        tdlc_ir::Visibility::Hidden => Visibility::Hidden,
        tdlc_ir::Visibility::Protected => Visibility::Protected,
    };
    let kind = match module.types.get(global.value_type) {
        _ if global.thread_local.is_some() => SymbolKind::ThreadLocal,
        _ if !is_emitted(global) => SymbolKind::Unknown,
        Type::Function { .. } => SymbolKind::Function,
        _ => SymbolKind::Data,
    };
    let mut symbol = Symbol { name: name.into(), binding, visibility, kind, ..Symbol::default() };
    if is_common(global) {
        let size = module.types.size(global.value_type).max(1);
        symbol.definition = Definition::Common { size, alignment: alignment(module, global) };
    } else if matches!(global.kind, GlobalKind::Alias(_)) && is_emitted(global) {
        define_alias(module, global, &mut symbol)?;
    }
    Ok(symbol)
}

/// The global and the offset that an alias stands for.
fn aliasee(module: &Module, alias: &Global) -> Option<(GlobalId, i64)> {
    let GlobalKind::Alias(address) = alias.kind else { return None };
    match module.constants.fold(&module.types, address)? {
        Folded::Address { symbol: tdlc_ir::Symbol::Global(of), offset } => Some((of, offset)),
        _ => None,
    }
}

fn define_alias(module: &Module, alias: &Global, symbol: &mut Symbol) -> Result<()> {
    let Some((of, offset)) =
        aliasee(module, alias).filter(|&(of, _)| is_emitted(&module[of]) && !is_common(&module[of]))
    else {
        return Err(Error::new(alias.offset, "an alias must be a place in something that this module defines"));
    };
    symbol.definition = Definition::Alias { of: SymbolId(of.0), offset };
    if module[of].function().is_some() {
        symbol.kind = SymbolKind::Function;
    } else if symbol.kind != SymbolKind::Function {
        symbol.size = Some(module.types.size(alias.value_type));
    }
    Ok(())
}
