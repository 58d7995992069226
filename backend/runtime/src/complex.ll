; Complex multiplication and division, of a + bi by c + di. Each stores the two parts of its result.
;
; As C's Annex G asks, a number with an infinite part is infinite even if its other part is a NaN. So where the plain
; formula gives two NaNs, infinite operands are replaced by their directions, and the formula is tried again.

define i1 @rt.is_infinite.$F($T_float %x) #0 {
  %bits = bitcast $T_float %x to $T
  %doubled = shl $T %bits, 1
  %infinity = shl $T $T_infinity, 1
  %is.infinite = icmp eq $T %doubled, %infinity
  ret i1 %is.infinite
}

define i1 @rt.either_infinite.$F($T_float %x, $T_float %y) #0 {
  %first = call i1 @rt.is_infinite.$F($T_float %x)
  %second = call i1 @rt.is_infinite.$F($T_float %y)
  %either = or i1 %first, %second
  ret i1 %either
}

define i1 @rt.both_nan.$F($T_float %x, $T_float %y) #0 {
  %first = fcmp uno $T_float %x, %x
  %second = fcmp uno $T_float %y, %y
  %both = and i1 %first, %second
  ret i1 %both
}

; A part of an infinite number becomes 1 or 0, and a NaN in any other becomes 0. Signs stay.
define $T_float @rt.direction.$F($T_float %x, i1 %of.infinite) #0 {
  %bits = bitcast $T_float %x to $T
  %sign = and $T %bits, $T_sign
  %is.infinite = call i1 @rt.is_infinite.$F($T_float %x)
  %one = shl $T $T_bias, $T_fraction
  %is.one = and i1 %of.infinite, %is.infinite
  %size = select i1 %is.one, $T %one, $T 0
  %unit = or $T %sign, %size
  %is.nan = fcmp uno $T_float %x, %x
  %changes = or i1 %of.infinite, %is.nan
  %chosen = select i1 %changes, $T %unit, $T %bits
  %result = bitcast $T %chosen to $T_float
  ret $T_float %result
}

define void @rt.store_scaled.$F(ptr %result, $T_float %real, $T_float %imaginary, $T %scale.bits) #0 {
  %scale = bitcast $T %scale.bits to $T_float
  %first = fmul $T_float %real, %scale
  %second = fmul $T_float %imaginary, %scale
  %second.at = getelementptr $T_float, ptr %result, i8 1
  store $T_float %first, ptr %result
  store $T_float %second, ptr %second.at
  ret void
}

define void @rt.complex_mul.$F(ptr %result, $T_float %first.a, $T_float %first.b, $T_float %first.c, $T_float %first.d) #0 {
entry:
  %one = shl $T $T_bias, $T_fraction
  br label %multiply
multiply:
  %a = phi $T_float [ %first.a, %entry ], [ %unit.a, %again ]
  %b = phi $T_float [ %first.b, %entry ], [ %unit.b, %again ]
  %c = phi $T_float [ %first.c, %entry ], [ %unit.c, %again ]
  %d = phi $T_float [ %first.d, %entry ], [ %unit.d, %again ]
  %is.first = phi i1 [ true, %entry ], [ false, %again ]
  %ac = fmul $T_float %a, %c
  %bd = fmul $T_float %b, %d
  %ad = fmul $T_float %a, %d
  %bc = fmul $T_float %b, %c
  %real = fsub $T_float %ac, %bd
  %imaginary = fadd $T_float %ad, %bc
  %is.lost = call i1 @rt.both_nan.$F($T_float %real, $T_float %imaginary)
  %may.recover = and i1 %is.first, %is.lost
  br i1 %may.recover, label %inspect, label %done
inspect:
  %left = call i1 @rt.either_infinite.$F($T_float %a, $T_float %b)
  %right = call i1 @rt.either_infinite.$F($T_float %c, $T_float %d)
  %real.overflows = call i1 @rt.either_infinite.$F($T_float %ac, $T_float %bd)
  %imaginary.overflows = call i1 @rt.either_infinite.$F($T_float %ad, $T_float %bc)
  %operand = or i1 %left, %right
  %overflows = or i1 %real.overflows, %imaginary.overflows
  %is.infinite = or i1 %operand, %overflows
  br i1 %is.infinite, label %again, label %done
again:
  %unit.a = call $T_float @rt.direction.$F($T_float %a, i1 %left)
  %unit.b = call $T_float @rt.direction.$F($T_float %b, i1 %left)
  %unit.c = call $T_float @rt.direction.$F($T_float %c, i1 %right)
  %unit.d = call $T_float @rt.direction.$F($T_float %d, i1 %right)
  br label %multiply
done:
  %scale = select i1 %is.first, $T %one, $T $T_infinity
  call void @rt.store_scaled.$F(ptr %result, $T_float %real, $T_float %imaginary, $T %scale)
  ret void
}

; The divisor is first scaled by a power of two to about 1, so that its square neither overflows nor vanishes.
define void @rt.complex_div.$F(ptr %result, $T_float %a, $T_float %b, $T_float %given.c, $T_float %given.d) #0 {
  %c.bits = bitcast $T_float %given.c to $T
  %d.bits = bitcast $T_float %given.d to $T
  %c.power = and $T %c.bits, $T_infinity
  %d.power = and $T %d.bits, $T_infinity
  %c.is.larger = icmp ugt $T %c.power, %d.power
  %power = select i1 %c.is.larger, $T %c.power, $T %d.power
  %least = shl $T 1, $T_fraction
  %most = sub $T $T_infinity, %least
  %inverse = sub $T %most, %power
  %is.normal = icmp sgt $T %inverse, 0
  %scale.bits = select i1 %is.normal, $T %inverse, $T %least
  %scale = bitcast $T %scale.bits to $T_float
  %c = fmul $T_float %given.c, %scale
  %d = fmul $T_float %given.d, %scale
  %cc = fmul $T_float %c, %c
  %dd = fmul $T_float %d, %d
  %norm = fadd $T_float %cc, %dd
  %parts = call {$T_float, $T_float} @rt.times_conjugate.$F($T_float %a, $T_float %b, $T_float %c, $T_float %d)
  %upper.real = extractvalue {$T_float, $T_float} %parts, 0
  %upper.imaginary = extractvalue {$T_float, $T_float} %parts, 1
  %real = fdiv $T_float %upper.real, %norm
  %imaginary = fdiv $T_float %upper.imaginary, %norm
  call void @rt.store_scaled.$F(ptr %result, $T_float %real, $T_float %imaginary, $T %scale.bits)
  %is.lost = call i1 @rt.both_nan.$F($T_float %real, $T_float %imaginary)
  br i1 %is.lost, label %inspect, label %done
inspect:
  %norm.bits = bitcast $T_float %norm to $T
  %is.by.zero = icmp eq $T %norm.bits, 0
  br i1 %is.by.zero, label %by.zero, label %infinities
by.zero:
  %sign = and $T %c.bits, $T_sign
  %infinity = or $T %sign, $T_infinity
  call void @rt.store_scaled.$F(ptr %result, $T_float %a, $T_float %b, $T %infinity)
  ret void
infinities:
  %a.bits = bitcast $T_float %a to $T
  %b.bits = bitcast $T_float %b to $T
  %a.power = and $T %a.bits, $T_infinity
  %b.power = and $T %b.bits, $T_infinity
  %a.is.finite = icmp ne $T %a.power, $T_infinity
  %b.is.finite = icmp ne $T %b.power, $T_infinity
  %left.is.finite = and i1 %a.is.finite, %b.is.finite
  %right.is.finite = icmp ne $T %power, $T_infinity
  %left = call i1 @rt.either_infinite.$F($T_float %a, $T_float %b)
  %right = call i1 @rt.either_infinite.$F($T_float %given.c, $T_float %given.d)
  %is.infinite = and i1 %left, %right.is.finite
  %is.zero = and i1 %right, %left.is.finite
  %recovers = or i1 %is.infinite, %is.zero
  br i1 %recovers, label %again, label %done
again:
  %unit.a = call $T_float @rt.direction.$F($T_float %a, i1 %left)
  %unit.b = call $T_float @rt.direction.$F($T_float %b, i1 %left)
  %unit.c = call $T_float @rt.direction.$F($T_float %given.c, i1 %right)
  %unit.d = call $T_float @rt.direction.$F($T_float %given.d, i1 %right)
  %units = call {$T_float, $T_float} @rt.times_conjugate.$F($T_float %unit.a, $T_float %unit.b, $T_float %unit.c, $T_float %unit.d)
  %unit.real = extractvalue {$T_float, $T_float} %units, 0
  %unit.imaginary = extractvalue {$T_float, $T_float} %units, 1
  %size = select i1 %is.infinite, $T $T_infinity, $T 0
  call void @rt.store_scaled.$F(ptr %result, $T_float %unit.real, $T_float %unit.imaginary, $T %size)
  br label %done
done:
  ret void
}

define {$T_float, $T_float} @rt.times_conjugate.$F($T_float %a, $T_float %b, $T_float %c, $T_float %d) #0 {
  %ac = fmul $T_float %a, %c
  %bd = fmul $T_float %b, %d
  %bc = fmul $T_float %b, %c
  %ad = fmul $T_float %a, %d
  %real = fadd $T_float %ac, %bd
  %imaginary = fsub $T_float %bc, %ad
  %half = insertvalue {$T_float, $T_float} poison, $T_float %real, 0
  %both = insertvalue {$T_float, $T_float} %half, $T_float %imaginary, 1
  ret {$T_float, $T_float} %both
}
