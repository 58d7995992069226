; Integers. Each routine is named after its operation in the tables.

; ---- Shifts of a word, a bit at a time

define $T @rt.shl.$F($T %value, $T %amount) #0 {
entry:
  %count = urem $T %amount, $T_bits
  br label %test
test:
  %x = phi $T [ %value, %entry ], [ %x.next, %step ]
  %left = phi $T [ %count, %entry ], [ %left.next, %step ]
  %more = icmp ne $T %left, 0
  br i1 %more, label %step, label %done
step:
  %x.next = shl $T %x, 1
  %left.next = sub $T %left, 1
  br label %test
done:
  ret $T %x
}

define $T @rt.lshr.$F($T %value, $T %amount) #0 {
entry:
  %count = urem $T %amount, $T_bits
  br label %test
test:
  %x = phi $T [ %value, %entry ], [ %x.next, %step ]
  %left = phi $T [ %count, %entry ], [ %left.next, %step ]
  %more = icmp ne $T %left, 0
  br i1 %more, label %step, label %done
step:
  %x.next = lshr $T %x, 1
  %left.next = sub $T %left, 1
  br label %test
done:
  ret $T %x
}

; For a CPU with no shift to the right: the bits that stay are moved in from the top, by doubling.
define $T @rt.lshr_by_adding.$F($T %value, $T %amount) #0 {
entry:
  %count = urem $T %amount, $T_bits
  br label %step
step:
  %x = phi $T [ %value, %entry ], [ %x.next, %step ]
  %moved = phi $T [ 0, %entry ], [ %moved.next, %step ]
  %done.bits = phi $T [ %count, %entry ], [ %done.next, %step ]
  %top = icmp slt $T %x, 0
  %bit = zext i1 %top to $T
  %doubled = add $T %moved, %moved
  %moved.next = add $T %doubled, %bit
  %x.next = add $T %x, %x
  %done.next = add $T %done.bits, 1
  %more = icmp ne $T %done.next, $T_bits
  br i1 %more, label %step, label %done
done:
  ret $T %moved.next
}

; By the logical shift, so that a CPU needs no other.
define $T @rt.ashr.$F($T %value, $T %amount) #0 {
entry:
  %negative = icmp slt $T %value, 0
  br i1 %negative, label %inverted, label %plain
plain:
  %result = lshr $T %value, %amount
  ret $T %result
inverted:
  %positive = xor $T %value, -1
  %shifted = lshr $T %positive, %amount
  %back = xor $T %shifted, -1
  ret $T %back
}

; ---- Shifts of two words

define $T @rt.shl_wide.$F($T %value, $H %amount) #0 {
entry:
  %low = trunc $T %value to $H
  %n = urem $H %amount, $H_bits
  %moved = shl $H %low, %n
  %moved.wide = zext $H %moved to $T
  %far = and $H %amount, $H_bits
  %is.near = icmp eq $H %far, 0
  br i1 %is.near, label %near, label %whole
whole:
  %up = shl $T %moved.wide, $H_bits
  ret $T %up
near:
  %upper = lshr $T %value, $H_bits
  %high = trunc $T %upper to $H
  %kept = shl $H %high, %n
  %last = sub $H $H_bits, 1
  %rest = sub $H %last, %n
  %halved = lshr $H %low, 1
  %crossing = lshr $H %halved, %rest
  %new = or $H %kept, %crossing
  %new.wide = zext $H %new to $T
  %placed = shl $T %new.wide, $H_bits
  %result = or $T %placed, %moved.wide
  ret $T %result
}

define $T @rt.lshr_wide.$F($T %value, $H %amount) #0 {
entry:
  %upper = lshr $T %value, $H_bits
  %high = trunc $T %upper to $H
  %n = urem $H %amount, $H_bits
  %moved = lshr $H %high, %n
  %moved.wide = zext $H %moved to $T
  %far = and $H %amount, $H_bits
  %is.near = icmp eq $H %far, 0
  br i1 %is.near, label %near, label %whole
whole:
  ret $T %moved.wide
near:
  %low = trunc $T %value to $H
  %kept = lshr $H %low, %n
  %last = sub $H $H_bits, 1
  %rest = sub $H %last, %n
  %doubled = shl $H %high, 1
  %crossing = shl $H %doubled, %rest
  %new = or $H %kept, %crossing
  %new.wide = zext $H %new to $T
  %placed = shl $T %moved.wide, $H_bits
  %result = or $T %placed, %new.wide
  ret $T %result
}

define $T @rt.ashr_wide.$F($T %value, $H %amount) #0 {
  %negative = icmp slt $T %value, 0
  %signs = sext i1 %negative to $T
  %positive = xor $T %value, %signs
  %shifted = call $T @rt.lshr_wide.$F($T %positive, $H %amount)
  %result = xor $T %shifted, %signs
  ret $T %result
}

; ---- Multiplication

; The smaller factor is the one taken apart, so small numbers are quick.
define $T @rt.mul.$F($T %a, $T %b) #0 {
entry:
  %swap = icmp ult $T %a, %b
  br i1 %swap, label %swapped, label %test
swapped:
  br label %test
test:
  %sum = phi $T [ 0, %entry ], [ 0, %swapped ], [ %sum.next, %step ]
  %term = phi $T [ %a, %entry ], [ %b, %swapped ], [ %term.next, %step ]
  %bits = phi $T [ %b, %entry ], [ %a, %swapped ], [ %bits.next, %step ]
  %more = icmp ne $T %bits, 0
  br i1 %more, label %look, label %done
look:
  %bit = and $T %bits, 1
  %is.set = icmp ne $T %bit, 0
  br i1 %is.set, label %add, label %step
add:
  %added = add $T %sum, %term
  br label %step
step:
  %sum.next = phi $T [ %sum, %look ], [ %added, %add ]
  %term.next = shl $T %term, 1
  %bits.next = lshr $T %bits, 1
  br label %test
done:
  ret $T %sum
}

; Long multiplication of halves, in an order in which no sum overflows.
define $T @rt.umul_high.$F($T %a, $T %b) #0 {
  %mask = lshr $T -1, $H_bits
  %a.low = and $T %a, %mask
  %b.low = and $T %b, %mask
  %a.high = lshr $T %a, $H_bits
  %b.high = lshr $T %b, $H_bits
  %lows = mul $T %a.low, %b.low
  %lows.carry = lshr $T %lows, $H_bits
  %cross.a = mul $T %a.high, %b.low
  %first = add $T %cross.a, %lows.carry
  %first.low = and $T %first, %mask
  %first.carry = lshr $T %first, $H_bits
  %cross.b = mul $T %a.low, %b.high
  %second = add $T %cross.b, %first.low
  %second.carry = lshr $T %second, $H_bits
  %highs = mul $T %a.high, %b.high
  %carries = add $T %first.carry, %second.carry
  %result = add $T %highs, %carries
  ret $T %result
}

; For types wider than a word, so that whatever multiplier there is gets used.
define $T @rt.mul_by_halves.$F($T %a, $T %b) #0 {
  %a.low = trunc $T %a to $H
  %b.low = trunc $T %b to $H
  %a.upper = lshr $T %a, $H_bits
  %b.upper = lshr $T %b, $H_bits
  %a.high = trunc $T %a.upper to $H
  %b.high = trunc $T %b.upper to $H
  %cross.a = mul $H %a.high, %b.low
  %cross.b = mul $H %a.low, %b.high
  %cross = add $H %cross.a, %cross.b
  %carry = call $H @rt.umul_high.$H($H %a.low, $H %b.low)
  %high = add $H %cross, %carry
  %low = mul $H %a.low, %b.low
  %low.wide = zext $H %low to $T
  %high.wide = zext $H %high to $T
  %placed = shl $T %high.wide, $H_bits
  %result = or $T %placed, %low.wide
  ret $T %result
}

; ---- Division

; The divisor is doubled until it is over half the dividend, and then taken off wherever it fits on the way back.
; Dividing by zero gives all ones, and leaves the dividend.
define {$T, $T} @rt.udivrem.$F($T %dividend, $T %divisor) #0 {
entry:
  %half = lshr $T %dividend, 1
  %by.zero = icmp eq $T %divisor, 0
  br i1 %by.zero, label %done, label %raise
raise:
  %top = phi $T [ %divisor, %entry ], [ %top.next, %double ]
  %fits.twice = icmp ule $T %top, %half
  br i1 %fits.twice, label %double, label %lower
double:
  %top.next = shl $T %top, 1
  br label %raise
lower:
  %part = phi $T [ %top, %raise ], [ %part.next, %step ]
  %rest = phi $T [ %dividend, %raise ], [ %rest.next, %step ]
  %digits = phi $T [ 0, %raise ], [ %digits.next, %step ]
  %with.zero = shl $T %digits, 1
  %fits = icmp uge $T %rest, %part
  br i1 %fits, label %take, label %step
take:
  %less = sub $T %rest, %part
  %with.one = or $T %with.zero, 1
  br label %step
step:
  %rest.next = phi $T [ %rest, %lower ], [ %less, %take ]
  %digits.next = phi $T [ %with.zero, %lower ], [ %with.one, %take ]
  %part.next = lshr $T %part, 1
  %more = icmp uge $T %part.next, %divisor
  br i1 %more, label %lower, label %done
done:
  %quotient = phi $T [ -1, %entry ], [ %digits.next, %step ]
  %remainder = phi $T [ %dividend, %entry ], [ %rest.next, %step ]
  %one = insertvalue {$T, $T} poison, $T %quotient, 0
  %both = insertvalue {$T, $T} %one, $T %remainder, 1
  ret {$T, $T} %both
}

define {$T, $T} @rt.sdivrem.$F($T %a, $T %b) #0 {
  %a.negative = icmp slt $T %a, 0
  %b.negative = icmp slt $T %b, 0
  %a.signs = sext i1 %a.negative to $T
  %b.signs = sext i1 %b.negative to $T
  %a.flipped = xor $T %a, %a.signs
  %b.flipped = xor $T %b, %b.signs
  %a.size = sub $T %a.flipped, %a.signs
  %b.size = sub $T %b.flipped, %b.signs
  %signs = xor $T %a.signs, %b.signs
  %sizes = call {$T, $T} @rt.udivrem.$F($T %a.size, $T %b.size)
  %q = extractvalue {$T, $T} %sizes, 0
  %r = extractvalue {$T, $T} %sizes, 1
  %q.flipped = xor $T %q, %signs
  %r.flipped = xor $T %r, %a.signs
  %quotient = sub $T %q.flipped, %signs
  %remainder = sub $T %r.flipped, %a.signs
  %one = insertvalue {$T, $T} poison, $T %quotient, 0
  %both = insertvalue {$T, $T} %one, $T %remainder, 1
  ret {$T, $T} %both
}

define $T @rt.udiv.$F($T %a, $T %b) #0 {
  %both = call {$T, $T} @rt.udivrem.$F($T %a, $T %b)
  %result = extractvalue {$T, $T} %both, 0
  ret $T %result
}

define $T @rt.urem.$F($T %a, $T %b) #0 {
  %both = call {$T, $T} @rt.udivrem.$F($T %a, $T %b)
  %result = extractvalue {$T, $T} %both, 1
  ret $T %result
}

define $T @rt.sdiv.$F($T %a, $T %b) #0 {
  %both = call {$T, $T} @rt.sdivrem.$F($T %a, $T %b)
  %result = extractvalue {$T, $T} %both, 0
  ret $T %result
}

define $T @rt.srem.$F($T %a, $T %b) #0 {
  %both = call {$T, $T} @rt.sdivrem.$F($T %a, $T %b)
  %result = extractvalue {$T, $T} %both, 1
  ret $T %result
}

; ---- Counting bits. Zero has as many leading and trailing zeros as it has bits.

define $T @rt.clz.$F($T %value) #0 {
entry:
  %is.zero = icmp eq $T %value, 0
  br i1 %is.zero, label %done, label %test
test:
  %x = phi $T [ %value, %entry ], [ %x.next, %step ]
  %count = phi $T [ 0, %entry ], [ %count.next, %step ]
  %found = icmp slt $T %x, 0
  br i1 %found, label %done, label %step
step:
  %x.next = shl $T %x, 1
  %count.next = add $T %count, 1
  br label %test
done:
  %result = phi $T [ $T_bits, %entry ], [ %count, %test ]
  ret $T %result
}

define $T @rt.popcount.$F($T %value) #0 {
entry:
  br label %test
test:
  %x = phi $T [ %value, %entry ], [ %x.next, %step ]
  %count = phi $T [ 0, %entry ], [ %count.next, %step ]
  %more = icmp ne $T %x, 0
  br i1 %more, label %step, label %done
step:
  %less = sub $T %x, 1
  %x.next = and $T %x, %less
  %count.next = add $T %count, 1
  br label %test
done:
  ret $T %count
}

define $T @rt.ctz.$F($T %value) #0 {
  %inverse = xor $T %value, -1
  %less = sub $T %value, 1
  %below = and $T %inverse, %less
  %result = tail call $T @rt.popcount.$F($T %below)
  ret $T %result
}
