//! From lanes to registers, and back.

use super::super::emitter::{Emitter, Number, Parts, Scalar};
use super::permute::Bytes;
use super::{Origin, Vector};
use crate::ir::lir::{Kind, Value};
use smallvec::SmallVec;
use std::ops::Range;
use tdl_tables::{Op, Type};

/// What is to go into a lane.
#[derive(Clone, Copy, PartialEq)]
enum Lane {
    Any,
    Constant(u64),
    Integer(Value),
    At(Origin),
}

type Lanes = SmallVec<[Lane; 16]>;

impl Emitter<'_> {
    /// Some lanes of a register.
    pub fn scatter_register(&mut self, register: Value, ty: Type, lanes: Range<usize>) -> Parts {
        let (lane, bytes) = (ty.lane(), ty.lane().bytes() as u8);
        let register = self.whole_register(register);
        let each = lanes.map(|index| {
            let index = index as u8;
            let value = if lane.float && self.model.is_first_lane(lane) {
                let first = if index == 0 { register } else { self.broadcast(register, ty.as_integers(), index) };
                self.view(first, lane)
            } else {
                let bits = self.take_lane(register, ty.as_integers(), index);
                self.with_bits(lane.into(), Number::single(lane.as_integers().into(), bits)).low()
            };
            self.vectors.numbers.insert(value, Origin { register, offset: index * bytes, bytes });
            value
        });
        each.collect()
    }

    pub fn scatter(&mut self, Vector { ty, count, registers }: &Vector) -> Parts {
        let lanes = usize::from(ty.lanes);
        let used = (0..*count).step_by(lanes).map(|first| 0..lanes.min(count - first));
        registers.iter().zip(used).flat_map(|(&register, used)| self.scatter_register(register, *ty, used)).collect()
    }

    /// The booleans that lanes of zeros or ones stand for.
    pub(super) fn scatter_mask(&mut self, Vector { ty, count, registers }: &Vector) -> Parts {
        let (lanes, bytes) = (usize::from(ty.lanes), ty.lane().bytes() as u8);
        let each = (0..*count).map(|index| {
            let (register, offset) = (self.underlying(registers[index / lanes]), (index % lanes) as u8 * bytes);
            let byte = self.take_lane(register, self.integers(1), offset);
            let boolean = self.narrowed(Scalar::int(1), byte).low();
            self.vectors.masks.insert(boolean, Origin { register, offset, bytes });
            boolean
        });
        each.collect()
    }

    fn whole_register(&mut self, value: Value) -> Value {
        if self.build.ty(value).bits < self.carrier().bits {
            self.view(value, self.integers(1))
        } else {
            self.underlying(value)
        }
    }

    pub(super) fn take_lane(&mut self, register: Value, ty: Type, index: u8) -> Value {
        if self.moves_lanes(ty) {
            let operands = [self.view(register, ty), self.lane_index(index)];
            return self.on_vectors(Op::Lane, self.container(ty), &operands);
        }
        let (whole, bits) = (self.view(register, self.carrier()), u32::from(ty.lane().bits));
        self.extract(&self.whole(whole), u32::from(index) * bits, bits).low()
    }

    pub(super) fn put_lane(&mut self, register: Value, ty: Type, index: u8, lane: Value) -> Value {
        let operands = [self.view(register, ty), lane, self.lane_index(index)];
        self.on_vectors(Op::WithLane, ty, &operands)
    }

    pub(super) fn broadcast(&mut self, register: Value, ty: Type, index: u8) -> Value {
        let lane = self.take_lane(register, ty, index);
        self.on_vectors(Op::Splat, ty, &[lane])
    }

    /// Whether a value is a lane of some register, or the low part of one.
    pub(super) fn origin(&self, value: Value, ty: Type) -> Option<Origin> {
        self.vectors.numbers.get(&value).copied().filter(|origin| u32::from(origin.bytes) >= ty.lane().bytes())
    }

    fn lane(&mut self, value: Value, ty: Type) -> Lane {
        match (self.build.function[value].kind, ty.lane()) {
            (Kind::Undefined, _) => Lane::Any,
            (Kind::Constant(bits), lane) => Lane::Constant(bits as u64 & lane.mask()),
            _ if let Some(origin) = self.origin(value, ty) => Lane::At(origin),
            (_, lane) if lane.float && self.model.is_first_lane(lane) => self.first_lane(value),
            (_, lane) => Lane::Integer(self.bits_of(&Number::single(lane.into(), value)).low()),
        }
    }

    fn first_lane(&mut self, scalar: Value) -> Lane {
        Lane::At(Origin {
            bytes: self.build.ty(scalar).bytes() as u8,
            register: self.whole_register(scalar),
            offset: 0,
        })
    }

    /// The register of one of [`Emitter::vector_type`]'s, given its first lanes.
    pub fn gather_register(&mut self, ty: Type, parts: &[Value]) -> Value {
        let lanes: Lanes = parts.iter().map(|&part| self.lane(part, ty)).collect();
        let register = self.assemble(ty.as_integers(), &lanes).unwrap_or_else(|| {
            let packed = self.pack(ty.lane().into(), parts);
            self.convert(packed.low(), self.carrier(), false)
        });
        self.view(register, ty)
    }

    pub fn gather(&mut self, ty: Type, parts: &[Value]) -> Vector {
        let registers = parts.chunks(ty.lanes.into()).map(|parts| self.gather_register(ty, parts)).collect();
        Vector { ty, count: parts.len(), registers }
    }

    /// The type of the register that the first of some booleans comes from.
    pub(super) fn mask_type(&self, booleans: &[Value]) -> Option<Type> {
        booleans.iter().find_map(|boolean| Some(self.integers(self.vectors.masks.get(boolean)?.bytes)))
    }

    /// Lanes of zeros or ones for booleans.
    pub(super) fn gather_mask(&mut self, ty: Type, booleans: &[Value]) -> Option<Vector> {
        let mut lanes = Lanes::new();
        for (index, &boolean) in booleans.iter().enumerate() {
            lanes.push(match (self.build.function.constant(boolean), self.vectors.masks.get(&boolean)) {
                (Some(truth), _) => Lane::Constant(if truth == 0 { 0 } else { ty.lane().mask() }),
                (_, Some(&origin)) => Lane::At(origin),
                _ if index > 0 && boolean == booleans[0] => lanes[0],
                _ => {
                    let bit = self.convert(boolean, self.container(ty), false);
                    Lane::Integer(self.negated(bit))
                }
            });
        }
        let registers = lanes.chunks(ty.lanes.into()).map(|lanes| self.assemble(ty, lanes)).collect::<Option<_>>()?;
        Some(Vector { ty, count: booleans.len(), registers })
    }

    fn assemble(&mut self, ty: Type, lanes: &[Lane]) -> Option<Value> {
        let size = ty.lane().bytes() as usize;
        let (mut wanted, mut constants): (Bytes, [Option<u8>; 16]) = Default::default();
        for at in 0..lanes.len() * size {
            match lanes[at / size] {
                Lane::Constant(bits) => constants[at] = Some(bits.to_le_bytes()[at % size]),
                Lane::At(Origin { register, offset, bytes }) => {
                    wanted[at] = Some((register, offset + (at % size) as u8 % bytes))
                }
                Lane::Any | Lane::Integer(_) => {}
            }
        }
        if constants.iter().any(Option::is_some) {
            let register = self.constant_vector(&constants)?;
            (0..)
                .zip(&mut wanted)
                .zip(constants)
                .filter(|it| it.1.is_some())
                .for_each(|((at, byte), _)| *byte = Some((register, at)));
        }
        let integers = (0..)
            .zip(lanes)
            .filter_map(|(index, lane)| if let Lane::Integer(value) = *lane { Some((index, value)) } else { None });
        let first = integers.clone().next().map(|first| first.1);
        (first.is_none() || self.moves_lanes(ty)).then_some(())?;
        let everywhere = first.filter(|_| wanted == Bytes::default());
        let start = match everywhere {
            Some(integer) => self.on_vectors(Op::Splat, ty, &[integer]),
            None => self.permute(&wanted)?,
        };
        let others = integers.filter(|lane| Some(lane.1) != everywhere);
        Some(others.fold(start, |register, (index, integer)| self.put_lane(register, ty, index, integer)))
    }

    /// A register with these bytes, and any where there is none.
    pub(super) fn constant_vector(&mut self, bytes: &[Option<u8>; 16]) -> Option<Value> {
        let bytes = &bytes[..self.carrier().bytes() as usize];
        let number =
            |bytes: &[Option<u8>]| bytes.iter().rfold(0, |number, byte| number << 8 | u64::from(byte.unwrap_or(0)));
        if !self.carrier().float {
            return Some(self.build.constant(self.carrier(), number(bytes) as i64));
        }
        let repeated = |size: usize| {
            let lane: SmallVec<[_; 8]> =
                (0..size).map(|at| bytes[at..].iter().step_by(size).find_map(|&byte| byte)).collect();
            (0..bytes.len()).all(|at| bytes[at].is_none() || bytes[at] == lane[at % size]).then(|| number(&lane))
        };
        let types = [1, 2, 4, 8].into_iter().filter_map(|size| self.vector_type(Scalar::int(8 * size)));
        let widest = types.clone().next_back()?;
        let (float, size) = (Type::float(widest.lane().bits), widest.lane().bytes() as usize);
        // A float may be loaded from a pool straight into its lane.
        let is_loaded = self.model.is_first_lane(float);
        let is_short = is_loaded && bytes[size..].iter().all(Option::is_none);
        let splat = types
            .filter(|&ty| ty != widest || !is_short)
            .find_map(|ty| Some((ty, repeated(ty.lane().bytes() as usize)?)));
        if let Some((ty, constant)) = splat {
            return Some(self.splat(ty, constant));
        }
        let lanes = bytes.chunks(size).map(|bytes| match number(bytes) as i64 {
            _ if bytes.iter().all(Option::is_none) => Lane::Any,
            bits if is_loaded => {
                let constant = self.build.constant(float, bits);
                self.first_lane(constant)
            }
            bits => Lane::Integer(self.build.constant(self.container(widest), bits)),
        });
        let lanes: Lanes = lanes.collect();
        self.assemble(widest, &lanes).map(|register| self.underlying(register))
    }
}
