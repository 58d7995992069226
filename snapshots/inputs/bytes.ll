; Eight-bit registers: a carry chain, a port's bit, a table in flash, a pointer to code, and a handler.
;> targets: avr
;> has @sum: add
;> count 3 @sum: adc
;> has @light: sbi 5, 5
;> has @look_up: lpm
;> has @pointer: lo8(gs(light))
;> has @tick: in r0, 63
;> then @tick: reti

@table = addrspace(1) constant [2 x i8] c"ab"
@ticks = global i8 0

define i32 @sum(i32 %a, i32 %b) nounwind minsize optsize {
  %sum = add i32 %a, %b
  ret i32 %sum
}

define void @light() nounwind minsize optsize {
  %old = load volatile i8, ptr inttoptr (i16 37 to ptr)
  %new = or i8 %old, 32
  store volatile i8 %new, ptr inttoptr (i16 37 to ptr)
  ret void
}

define i8 @look_up(i16 %index) nounwind minsize optsize {
  %place = getelementptr i8, ptr addrspace(1) @table, i16 %index
  %byte = load i8, ptr addrspace(1) %place
  ret i8 %byte
}

define ptr @pointer() nounwind minsize optsize {
  ret ptr @light
}

define void @tick() nounwind minsize optsize "signal" {
  %old = load volatile i8, ptr @ticks
  %new = add i8 %old, 1
  store volatile i8 %new, ptr @ticks
  ret void
}
