; Armv8.1-M selects without an `it`, and shifts pairs of registers.
;> targets: m4f
;> flags: -mtriple=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55 -mattr=+mve
;> has @is_less: cset
;> has @count_if: {{cinc|csinc}}
;> has @shift: lsll
;> has @shift: asrl
;> has @halve: vcvtb.f16.f32
;> has @halve: vcvtb.f32.f16

define i32 @is_less(i32 %a, i32 %b) {
  %less = icmp slt i32 %a, %b
  %result = zext i1 %less to i32
  ret i32 %result
}

define i32 @count_if(i32 %a, i32 %b, i32 %count, i32 %other) {
  %less = icmp slt i32 %a, %b
  %more = add i32 %count, 1
  %result = select i1 %less, i32 %more, i32 %other
  ret i32 %result
}

define i64 @shift(i64 %a, i64 %n) {
  %left = shl i64 %a, %n
  %right = ashr i64 %left, %n
  ret i64 %right
}

define void @halve(ptr %p) {
  %half = load half, ptr %p
  %wide = fpext half %half to float
  %product = fmul float %wide, 0x3FD5555560000000
  %narrow = fptrunc float %product to half
  store half %narrow, ptr %p
  ret void
}
