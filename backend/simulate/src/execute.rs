//! Runs the micro-operations of a block. This loop is where a simulation spends its time.

use crate::block::Block;
use crate::event::{End, Fault};
use crate::memory::Memory;
use crate::micro::{Code, Micro, Slot, Slots, compute};
use crate::outside::Outside;

pub(crate) struct Machine<'a> {
    pub slots: Box<Slots>,
    pub memory: Memory,
    pub address_mask: u64,
    pub outside: Outside<'a>,
}

impl Machine<'_> {
    /// If the program ends, gives the number of the instruction at which it did.
    #[inline]
    pub fn execute(&mut self, block: &Block) -> Result<(), (usize, End)> {
        let Machine { slots, memory, address_mask, outside } = self;
        let (slots, schedule): (&mut Slots, _) = (slots, &block.schedule);
        let mut micros = schedule.micros.iter();
        while let Some(micro) = micros.next() {
            let (a, b) = (slots[usize::from(micro.a)], slots[usize::from(micro.b)]);
            let c = || slots[usize::from(micro.c)];
            let step = || usize::from(schedule.steps[schedule.micros.len() - micros.len() - 1]);
            macro_rules! load {
                ($bytes:literal) => {{
                    let address = a.wrapping_add(b) & *address_mask;
                    match memory.load::<$bytes>(address) {
                        Some(value) if address as u8 & micro.detail == 0 => value,
                        _ => return Err((step(), refused(micro, address, $bytes, false, memory))),
                    }
                }};
            }
            macro_rules! store {
                ($bytes:literal) => {{
                    let address = a.wrapping_add(b) & *address_mask;
                    if address as u8 & micro.detail != 0 || memory.store::<$bytes>(address, c()).is_none() {
                        let done = outside.store(address, $bytes, c());
                        done.unwrap_or_else(|| Err(refused(micro, address, $bytes, true, memory)))
                            .map_err(|end| (step(), end))?;
                    }
                    continue;
                }};
            }
            // Naming each code gives each an arm of its own, and so one jump for each micro-operation.
            macro_rules! dispatch {
                ($($pure:ident)*; $($other:tt)*) => {
                    match micro.code {
                        $(Code::$pure => compute(Code::$pure, micro.detail, a, b, c),)*
                        $($other)*
                    }
                };
            }
            let value = dispatch! {
                Copy Add Sub Mul And Or Xor Shl LShr AShr RotR SExt ByteSwap Select Eq Ne Ult Ule Slt Sle;
                Code::Low => call(block, micro.c, slots) as u64,
                Code::High => (call(block, micro.c, slots) >> 64) as u64,
                Code::Load8 => load!(1),
                Code::Load16 => load!(2),
                Code::Load32 => load!(4),
                Code::Load64 => load!(8),
                Code::Store8 => store!(1),
                Code::Store16 => store!(2),
                Code::Store32 => store!(4),
                Code::Store64 => store!(8),
                Code::If => {
                    if a == 0 {
                        micros.next();
                    }
                    continue;
                }
                Code::Event => {
                    let (event, value) = (block.events[usize::from(micro.c)], u128::from(b) << 64 | u128::from(a));
                    outside.event(event, &block.steps[step()], value).map_err(|end| (step(), end))?;
                    continue;
                }
            };
            slots[usize::from(micro.to)] = value;
        }
        Ok(())
    }
}

/// A division by zero gives zero here. The fault is an event of its own, which comes first.
#[inline(never)]
fn call(block: &Block, number: Slot, slots: &Slots) -> u128 {
    let (call, operands) = &block.schedule.calls[usize::from(number)];
    let word = |slot: Slot| u128::from(slots[usize::from(slot)]);
    call.value(operands.map(|[low, high]| word(high) << 64 | word(low))).unwrap_or(0)
}

#[cold]
fn refused(micro: &Micro, address: u64, bytes: u8, stores: bool, memory: &Memory) -> End {
    End::Fault(if memory.bytes_at(address).len() < bytes.into() {
        Fault::Stray { address, bytes, stores }
    } else if address as u8 & micro.detail != 0 {
        Fault::Misaligned { address, bytes, stores }
    } else {
        Fault::ReadOnly { address, bytes }
    })
}
