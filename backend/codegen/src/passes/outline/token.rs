//! The letters of the outliner's text, and which instructions can be one.

use super::linkage::Linkage;
use crate::data::Symbols;
use crate::ir::physical;
use crate::model::{Fit, Model};
use tdl_tables::{Body, Expr, InstructionId, RegSet, Role, Statement};
use tdlc_machine::{Inst, Referent, SymbolId};

/// In the place of a token: something that must stay where it is, such as a far branch.
pub const FIXED: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    /// It sets the link register, which its `defs` do not say.
    Call,
    /// Control does not come back from it.
    Leave,
    /// To the label so many slots on. It moves only with that label, or with all that lies before it.
    Branch {
        distance: i32,
        always: bool,
    },
    /// It moves only with all the branches that lead to it.
    Label {
        references: u32,
    },
}

/// An instruction in one form.
#[derive(Clone)]
pub struct Token {
    pub inst: Inst,
    pub kind: Kind,
    pub bytes: u32,
    pub cycles: u32,
    /// The size of its entry in a literal pool.
    pub literal_bytes: u32,
    /// Whether its form is one encoding, and so needs nothing to lie after its function.
    pub is_single: bool,
    /// Whether it jumps, even if control comes back as from a plain instruction.
    pub is_transfer: bool,
    pub uses: RegSet,
    pub defs: RegSet,
    /// For a call, the jump to the same place.
    pub as_jump: Option<Box<Fit>>,
    /// For one that uses the stack pointer, what does the same inside a frame.
    pub under_frame: Option<Box<Fit>>,
}

impl Token {
    /// A transfer that touches no register.
    pub fn new(inst: Inst, kind: Kind, bytes: u32) -> Token {
        let (uses, defs) = (RegSet::EMPTY, RegSet::EMPTY);
        let (is_single, is_transfer, as_jump, under_frame) = (true, true, None, None);
        Token {
            inst,
            kind,
            bytes,
            cycles: 1,
            literal_bytes: 0,
            is_single,
            is_transfer,
            uses,
            defs,
            as_jump,
            under_frame,
        }
    }

    /// That of an instruction after which `live` is live, and what its form destroys.
    pub fn of(
        model: &Model,
        linkage: &Linkage,
        symbols: &Symbols,
        inst: &Inst,
        live: RegSet,
        stack_arguments: bool,
    ) -> Option<(Token, RegSet)> {
        let (instruction, info) = (&model.target[inst.instruction], model.info(inst.instruction));
        let form = model.forms.smallest(inst, live)?;
        let physical::Inst { mut uses, mut defs, .. } = physical::Inst::new(model, *inst, 0);
        let counter = model.target.frame.program_counter.map_or(RegSet::EMPTY, |counter| model.units(counter));
        let kind = match instruction.role {
            Role::Call { .. } | Role::CallIndirect { .. } => Kind::Call,
            Role::Return | Role::TailCall { .. } | Role::JumpIndirect { .. } => Kind::Leave,
            Role::Group(group) if group.returns => Kind::Leave,
            _ if instruction.routine.is_some() => return None,
            _ if instruction.effects.jumps || uses.intersects(counter) => return None,
            _ if defs.intersects(counter) => Kind::Leave,
            _ => Kind::Plain,
        };
        let is_local = inst.reference.is_some() && symbol_of(inst).is_none();
        if is_local || model.forms.shares_addend(inst) || kind != Kind::Plain && inst.predicate.is_some() {
            return None;
        }
        let bytes = match (instruction.role, form.body) {
            (Role::Call { .. }, _) => linkage.links[0].call.size.bytes,
            (Role::TailCall { .. }, _) => linkage.jump?.size.bytes,
            (Role::Group(_), _) => model.group_bytes(inst.instruction),
            (_, Body::Encoded(_)) => u32::from(form.bytes) + model.forms.delay_bytes(inst.instruction),
            _ => model.forms.bytes(inst, live)?,
        };
        defs |= form.clobbers;
        let mut as_jump = None;
        if kind == Kind::Call {
            (uses, defs) = (uses - linkage.stack, (defs | model.volatile) - linkage.link() - linkage.stack);
            uses |= if stack_arguments { linkage.stack } else { RegSet::EMPTY };
            as_jump = linkage
                .as_jump(model, inst)
                .filter(|_| !symbol_of(inst).is_some_and(|it| symbols.may_be_absent(it)))
                .map(Box::new);
        }
        let under_frame =
            uses.intersects(linkage.stack).then(|| linkage.under_frame(model, inst)).flatten().map(Box::new);
        let (cycles, literal_bytes) = (info.cycles.max(1), info.literal_bytes);
        let (is_single, is_transfer) =
            (literal_bytes == 0 && matches!(form.body, Body::Encoded(_)), instruction.effects.jumps);
        Some((
            Token {
                inst: *inst,
                kind,
                bytes,
                cycles,
                literal_bytes,
                is_single,
                is_transfer,
                uses,
                defs,
                as_jump,
                under_frame,
            },
            form.clobbers,
        ))
    }
}

fn depends_on_place(statement: &Statement) -> bool {
    fn names_place(expr: &Expr) -> bool {
        match expr {
            Expr::Here(_) | Expr::Next(_) => true,
            Expr::Apply(_, _, operands) => operands.iter().any(names_place),
            _ => false,
        }
    }
    match statement {
        Statement::SetOperand(_, value) | Statement::SetRegister(_, value) | Statement::Jump(value) => {
            names_place(value)
        }
        Statement::LoadList { address, .. } | Statement::StoreList { address, .. } => names_place(address),
        Statement::Store { address, value } => names_place(address) || names_place(value),
        Statement::If(condition, statements) => names_place(condition) || statements.iter().any(depends_on_place),
        Statement::Trap | Statement::Opaque => true,
    }
}

pub fn is_movable(model: &Model, id: InstructionId) -> bool {
    let is_call = matches!(model.target[id].role, Role::Call { .. } | Role::CallIndirect { .. });
    !model.info(id).has_label && (is_call || !model.target[id].meaning.iter().any(depends_on_place))
}

/// Whether it only makes a symbol's address, or its page, which the linker sees to wherever the instruction lies.
pub fn is_relocated(model: &Model, inst: &Inst) -> bool {
    let (instruction, is_bare) =
        (&model.target[inst.instruction], inst.reference.is_some_and(|it| it.modifier.is_none()));
    is_bare
        && symbol_of(inst).is_some()
        && matches!(instruction.meaning, [Statement::SetOperand(..)])
        && model.info(inst.instruction).inputs == 0
        && !instruction.effects.loads
}

/// Whether an instruction may take control out of its function.
pub fn may_leave(model: &Model, inst: &Inst) -> bool {
    let is_local = inst.reference.is_some() && symbol_of(inst).is_none();
    let writes = |counter| physical::Inst::new(model, *inst, 0).defs.intersects(model.units(counter));
    !is_local
        && (model.target[inst.instruction].effects.jumps || model.target.frame.program_counter.is_some_and(writes))
}

pub fn symbol_of(inst: &Inst) -> Option<SymbolId> {
    if let Referent::Symbol(symbol) = inst.reference?.to { Some(symbol) } else { None }
}
