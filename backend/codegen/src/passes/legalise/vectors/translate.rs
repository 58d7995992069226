//! The instructions and intrinsics of the input that can work on vectors in registers.

use super::super::emitter::{Parts, Scalar};
use super::super::function::Translator;
use super::super::instruction::{float_test, integer_test, operation_of};
use super::Vector;
use crate::ir::lir::Value;
use smallvec::SmallVec;
use tdl_tables::{Op, Type};
use tdlc_ir::{self as ir, CastOp, Intrinsic, Opcode, TypeId};

type Operands = SmallVec<[Vector; 3]>;

impl Translator<'_> {
    /// The type of the registers that a vector of two or more lanes can be kept in.
    pub fn register_type(&mut self, ty: TypeId) -> Option<Type> {
        self.body.types.lanes(ty).filter(|&lanes| lanes > 1)?;
        let lane = self.scalar(ty);
        self.emit.vector_type(lane)
    }

    fn vector(&mut self, value: ir::Value) -> Option<Vector> {
        let (ty, parts) = (self.register_type(self.body.type_of(value))?, self.parts_of(value));
        Some(self.emit.gather(ty, &parts))
    }

    fn vectors(&mut self, values: &[ir::Value]) -> Option<Operands> {
        values.iter().map(|&value| self.vector(value)).collect()
    }

    /// A lone boolean serves every lane.
    fn mask(&mut self, value: ir::Value, ty: Type, count: usize) -> Option<Vector> {
        let mut booleans = self.parts_of(value);
        booleans.resize(count, booleans[0]);
        self.emit.gather_mask(ty.as_integers(), &booleans)
    }

    fn lanewise(&mut self, op: Op, operands: &[ir::Value]) -> Option<Vector> {
        let vectors = self.vectors(operands)?;
        let ty = vectors[0].ty;
        self.emit.each_register(ty, &vectors, |emit, registers| emit.lanewise(op, ty, registers))
    }

    /// As [`Translator::compute`], for a vector or from one.
    pub fn compute_in_registers(&mut self, opcode: Opcode, ty: TypeId, operands: &[ir::Value]) -> Option<Parts> {
        let (to, count) = (self.scalar(ty), self.body.types.lanes(ty).unwrap_or(1) as usize);
        let result = match opcode {
            Opcode::Cast(CastOp::Bitcast) => {
                let from = self.number(operands[0]);
                let (source, ty) = (self.emit.vector_type(from.ty)?, self.emit.vector_type(to)?);
                (!self.emit.is_constant(&from)).then_some(())?;
                Vector { ty, count, ..self.emit.gather(source, &from.parts) }
            }
            _ if count < 2 => return None,
            Opcode::Binary(_) | Opcode::Select if to.bits == 1 => self.logic(opcode, operands, count)?,
            Opcode::Binary(op) => self.lanewise(operation_of(op)?, operands)?,
            Opcode::FNeg => self.lanewise(Op::FNeg, operands)?,
            Opcode::ICmp(predicate) => self.lanewise(integer_test(predicate), operands)?,
            Opcode::FCmp(predicate) => self.lanewise(float_test(predicate)?, operands)?,
            Opcode::Cast(op) if to.bits > 1 => self.convert_lanes(op, operands[0], to, count)?,
            Opcode::Select => {
                let mut vectors = self.vectors(&operands[1..])?;
                vectors.insert(0, self.mask(operands[0], vectors[0].ty, count)?);
                self.emit.each_register(vectors[1].ty, &vectors, |emit, it| emit.blend(it[0], it[1], it[2]))?
            }
            _ => return None,
        };
        Some(if to.bits == 1 { self.emit.scatter_mask(&result) } else { self.emit.scatter(&result) })
    }

    /// An operation on booleans, some of which are in registers.
    fn logic(&mut self, opcode: Opcode, operands: &[ir::Value], count: usize) -> Option<Vector> {
        let booleans: Parts = operands.iter().flat_map(|&operand| self.parts_of(operand)).collect();
        let ty = self.emit.mask_type(&booleans)?;
        let masks: Operands = operands.iter().map(|&operand| self.mask(operand, ty, count)).collect::<Option<_>>()?;
        self.emit.each_register(ty, &masks, |emit, masks| match opcode {
            Opcode::Binary(op) => {
                emit.lanewise(operation_of(op).filter(|op| matches!(op, Op::And | Op::Or | Op::Xor))?, ty, masks)
            }
            _ => emit.blend(masks[0], masks[1], masks[2]),
        })
    }

    fn convert_lanes(&mut self, op: CastOp, operand: ir::Value, to: Scalar, count: usize) -> Option<Vector> {
        let (ty, from) = (self.emit.vector_type(to)?, self.scalar(self.body.type_of(operand)));
        let (integers, signed) = (ty.as_integers(), matches!(op, CastOp::SExt | CastOp::SiToFp | CastOp::FpToSi));
        let source = match op {
            CastOp::FpTrunc | CastOp::FpExt => return None,
            CastOp::UiToFp | CastOp::SiToFp if from.bits > to.bits => return None,
            CastOp::FpToUi | CastOp::FpToSi if from.bits < to.bits => return None,
            CastOp::FpToUi | CastOp::FpToSi => {
                let whole = self.lanewise(if signed { Op::FloatToSigned } else { Op::FloatToUnsigned }, &[operand])?;
                Vector { ty: whole.ty.as_integers(), ..whole }
            }
            _ if from.bits == 1 => {
                let mask = self.mask(operand, ty, count)?;
                let bit = |emit: &mut super::Emitter, mask: &[Value]| emit.lanewise_with(Op::And, integers, mask[0], 1);
                if signed { mask } else { self.emit.each_register(integers, &[mask], bit)? }
            }
            _ => self.vector(operand)?,
        };
        let resized = self.emit.resize_lanes(source, ty.lane().bits, signed)?;
        if !to.float {
            return Some(resized);
        }
        let op = if signed { Op::SignedToFloat } else { Op::UnsignedToFloat };
        self.emit.each_register(ty, &[resized], |emit, registers| emit.lanewise(op, integers, registers))
    }

    /// An intrinsic whose first operand is a vector.
    pub fn intrinsic_in_registers(&mut self, intrinsic: Intrinsic, operands: &[ir::Value]) -> Option<Parts> {
        use Intrinsic::*;
        let ty = self.register_type(self.body.type_of(*operands.first()?))?;
        let op = match intrinsic {
            ReduceAdd | PartialReduceAdd | UAddSat | SAddSat => Op::Add,
            USubSat | SSubSat => Op::Sub,
            ReduceMul => Op::Mul,
            ReduceAnd => Op::And,
            ReduceOr => Op::Or,
            ReduceXor => Op::Xor,
            SMin | ReduceSMin => Op::SMin,
            SMax | ReduceSMax => Op::SMax,
            UMin | ReduceUMin => Op::UMin,
            UMax | ReduceUMax => Op::UMax,
            Abs => Op::Abs,
            Bswap => Op::ByteSwap,
            BitReverse => Op::BitReverse,
            Ctpop => Op::Popcount,
            Ctlz => Op::Clz,
            Fshl => Op::Shl,
            Fshr => Op::LShr,
            FAbs => Op::FAbs,
            Sqrt => Op::FSqrt,
            Fma | FMulAdd => Op::FMulAdd,
            MinNum => Op::FMin,
            MaxNum => Op::FMax,
            Floor => Op::FFloor,
            Ceil => Op::FCeil,
            Trunc => Op::FTrunc,
            Round => Op::FRound,
            RoundEven => Op::FRoundEven,
            _ => return None,
        };
        let result = match intrinsic {
            PartialReduceAdd => {
                let [sums, terms] = self.vectors(operands)?.into_vec().try_into().ok()?;
                let terms = self
                    .emit
                    .fold_lanes(op, terms, sums.count)
                    .filter(|terms| (terms.ty, terms.count) == (ty, sums.count))?;
                self.emit.each_register(ty, &[sums, terms], |emit, registers| emit.lanewise(op, ty, registers))?
            }
            _ if intrinsic.name().starts_with("vector.reduce") => {
                let vector = self.vector(operands[0])?;
                self.emit.fold_lanes(op, vector, 1)?
            }
            Fshl | Fshr => {
                let vectors = self.vectors(operands)?;
                self.emit.each_register(ty, &vectors, |emit, it| {
                    emit.funnel_shift_lanes(op == Op::Shl, ty, it.try_into().ok()?)
                })?
            }
            UAddSat | USubSat | SAddSat | SSubSat => {
                let (vectors, name) = (self.vectors(operands)?, format!("llvm.{}", intrinsic.name()));
                self.emit.each_register(ty, &vectors, |emit, registers| {
                    let is_unsigned = matches!(intrinsic, UAddSat | USubSat);
                    is_unsigned.then(|| emit.saturating_unsigned(op, ty, registers[0], registers[1])).flatten().or_else(
                        || {
                            let mut arguments: Parts =
                                registers.iter().map(|&it| emit.view(it, emit.carrier())).collect();
                            arguments.extend([ty.lanes, ty.lane().bits].map(|number| emit.lane_index(number)));
                            emit.apply(emit.find_rule(&name, None, &arguments)?).first().copied()
                        },
                    )
                })?
            }
            _ => self.lanewise(op, &operands[..op.operand_count()])?,
        };
        Some(self.emit.scatter(&result))
    }
}
