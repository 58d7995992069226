; IEEE 754 binary floats of every width, rounded to nearest with ties to even. There are no exception flags.
;
; Taken apart, a number is a biased exponent and a significand whose top bit stands for one. The significand has the
; float's own width, so there are as many bits below the fraction as the exponent has. Its lowest bit is *sticky*: it
; is set if anything beyond it was not zero, which is all that rounding needs to know.
;
; A number goes between types of unknown widths by way of `i256`, which costs nothing.

; For a number that is finite and not zero. Its sign is ignored.
define {$T, i32} @rt.unpack.$F($T %x) #0 {
entry:
  %field = and $T %x, $T_infinity
  %raised = shl $T %x, $T_exponent
  %is.subnormal = icmp eq $T %field, 0
  br i1 %is.subnormal, label %subnormal, label %normal
normal:
  %with.one = or $T %raised, $T_sign
  %lowered = lshr $T %field, $T_fraction
  %lowered.wide = zext $T %lowered to i256
  %own = trunc i256 %lowered.wide to i32
  br label %done
subnormal:
  %small = phi $T [ %raised, %entry ], [ %doubled, %subnormal ]
  %before = phi i32 [ 1, %entry ], [ %after, %subnormal ]
  %doubled = shl $T %small, 1
  %after = sub i32 %before, 1
  %found = icmp slt $T %doubled, 0
  br i1 %found, label %done, label %subnormal
done:
  %significand = phi $T [ %with.one, %normal ], [ %doubled, %subnormal ]
  %exponent = phi i32 [ %own, %normal ], [ %after, %subnormal ]
  %one = insertvalue {$T, i32} poison, $T %significand, 0
  %both = insertvalue {$T, i32} %one, i32 %exponent, 1
  ret {$T, i32} %both
}

; Shifts right by any amount, keeping the lowest bit sticky.
define $T @rt.shift_sticky.$F($T %x, i32 %amount) #0 {
entry:
  %is.far = icmp uge i32 %amount, $T_bits
  br i1 %is.far, label %done, label %near
near:
  %amount.byte = trunc i32 %amount to i8
  %n = zext i8 %amount.byte to $T
  %shifted = lshr $T %x, %n
  %back = shl $T %shifted, %n
  br label %done
done:
  %kept = phi $T [ 0, %entry ], [ %shifted, %near ]
  %exact = phi $T [ 0, %entry ], [ %back, %near ]
  %lost = icmp ne $T %exact, %x
  %sticky = zext i1 %lost to $T
  %result = or $T %kept, %sticky
  ret $T %result
}

; Puts a number together. The significand is not zero; its top bit need not be set yet.
define $T @rt.round.$F($T %rough, i32 %rough.exponent, i1 zeroext %negative) #0 {
entry:
  br label %test
test:
  %significand = phi $T [ %rough, %entry ], [ %doubled, %normalise ]
  %exponent = phi i32 [ %rough.exponent, %entry ], [ %lower, %normalise ]
  %is.normal = icmp slt $T %significand, 0
  br i1 %is.normal, label %range, label %normalise
normalise:
  %doubled = shl $T %significand, 1
  %lower = sub i32 %exponent, 1
  br label %test
range:
  %largest = add i32 $T_bias, $T_bias
  %overflows = icmp sgt i32 %exponent, %largest
  br i1 %overflows, label %done, label %finite
finite:
  ; The significand's leading one is added to the exponent's field, which makes up for this.
  %field = sub i32 %exponent, 1
  %is.subnormal = icmp slt i32 %field, 0
  br i1 %is.subnormal, label %subnormal, label %pack
subnormal:
  %excess = sub i32 0, %field
  %reduced = call $T @rt.shift_sticky.$F($T %significand, i32 %excess)
  br label %pack
pack:
  %bits = phi $T [ %significand, %finite ], [ %reduced, %subnormal ]
  %final = phi i32 [ %field, %finite ], [ 0, %subnormal ]
  %final.wide = zext i32 %final to i256
  %final.own = trunc i256 %final.wide to $T
  %placed = shl $T %final.own, $T_fraction
  %kept = lshr $T %bits, $T_exponent
  %truncated = add $T %placed, %kept
  ; With the lowest kept bit added in, what is dropped exceeds a half exactly if the number rounds up.
  %unit = shl $T 1, $T_exponent
  %mask = sub $T %unit, 1
  %half = lshr $T %unit, 1
  %dropped = and $T %bits, %mask
  %odd = and $T %kept, 1
  %biased = add $T %dropped, %odd
  %rounds.up = icmp ugt $T %biased, %half
  %carry = zext i1 %rounds.up to $T
  %rounded = add $T %truncated, %carry
  br label %done
done:
  %magnitude = phi $T [ $T_infinity, %range ], [ %rounded, %pack ]
  %sign = select i1 %negative, $T $T_sign, $T 0
  %result = or $T %magnitude, %sign
  ret $T %result
}

; ---- Arithmetic

define $T @rt.fadd.$F($T %x, $T %y) #0 {
entry:
  %unsigned = xor $T $T_sign, -1
  %x.size = and $T %x, %unsigned
  %y.size = and $T %y, %unsigned
  %swap = icmp ult $T %x.size, %y.size
  br i1 %swap, label %swapped, label %ordered
swapped:
  br label %ordered
ordered:
  %a = phi $T [ %x, %entry ], [ %y, %swapped ]
  %b = phi $T [ %y, %entry ], [ %x, %swapped ]
  %a.size = and $T %a, %unsigned
  %b.size = and $T %b, %unsigned
  %differences = xor $T %a, %b
  %cancels = icmp eq $T %differences, $T_sign
  %is.special = icmp uge $T %a.size, $T_infinity
  br i1 %is.special, label %special, label %finite
special:
  %is.nan = icmp ne $T %a.size, $T_infinity
  %is.invalid = or i1 %is.nan, %cancels
  br i1 %is.invalid, label %invalid, label %larger
invalid:
  %nan = or $T %a, $T_quiet
  ret $T %nan
finite:
  br i1 %cancels, label %zero, label %uncancelled
zero:
  ret $T 0
uncancelled:
  %adds.nothing = icmp eq $T %b.size, 0
  br i1 %adds.nothing, label %larger, label %align
larger:
  ret $T %a
align:
  %a.parts = call {$T, i32} @rt.unpack.$F($T %a)
  %b.parts = call {$T, i32} @rt.unpack.$F($T %b)
  %a.significand = extractvalue {$T, i32} %a.parts, 0
  %b.significand = extractvalue {$T, i32} %b.parts, 0
  %a.exponent = extractvalue {$T, i32} %a.parts, 1
  %b.exponent = extractvalue {$T, i32} %b.parts, 1
  ; Both move down a bit, to leave room for a carry.
  %exponent = add i32 %a.exponent, 1
  %distance = sub i32 %exponent, %b.exponent
  %a.aligned = lshr $T %a.significand, 1
  %b.aligned = call $T @rt.shift_sticky.$F($T %b.significand, i32 %distance)
  %subtracts = icmp slt $T %differences, 0
  %b.negated = sub $T 0, %b.aligned
  %term = select i1 %subtracts, $T %b.negated, $T %b.aligned
  %sum = add $T %a.aligned, %term
  %negative = icmp slt $T %a, 0
  %result = tail call $T @rt.round.$F($T %sum, i32 %exponent, i1 zeroext %negative)
  ret $T %result
}

define $T @rt.fsub.$F($T %x, $T %y) #0 {
  %negated = xor $T %y, $T_sign
  %result = tail call $T @rt.fadd.$F($T %x, $T %negated)
  ret $T %result
}

; The product where a factor is zero, infinite or no number; otherwise 1, which is never such a product.
define $T @rt.special_product.$F($T %a, $T %b) #0 {
entry:
  %unsigned = xor $T $T_sign, -1
  %a.size = and $T %a, %unsigned
  %b.size = and $T %b, %unsigned
  %differences = xor $T %a, %b
  %sign = and $T %differences, $T_sign
  %swap = icmp ult $T %a.size, %b.size
  %large = select i1 %swap, $T %b.size, $T %a.size
  %small = select i1 %swap, $T %a.size, $T %b.size
  %has.zero = icmp eq $T %small, 0
  %is.special = icmp uge $T %large, $T_infinity
  br i1 %is.special, label %special, label %finite
special:
  %is.nan = icmp ne $T %large, $T_infinity
  %is.invalid = or i1 %is.nan, %has.zero
  %quiet = select i1 %is.invalid, $T $T_quiet, $T 0
  %magnitude = or $T %large, %quiet
  %signed = or $T %magnitude, %sign
  ret $T %signed
finite:
  %result = select i1 %has.zero, $T %sign, $T 1
  ret $T %result
}

define $T @rt.fmul.$F($T %a, $T %b) #0 {
entry:
  %special = call $T @rt.special_product.$F($T %a, $T %b)
  %is.plain = icmp eq $T %special, 1
  br i1 %is.plain, label %plain, label %done
done:
  ret $T %special
plain:
  %differences = xor $T %a, %b
  %negative = icmp slt $T %differences, 0
  %a.parts = call {$T, i32} @rt.unpack.$F($T %a)
  %b.parts = call {$T, i32} @rt.unpack.$F($T %b)
  %a.significand = extractvalue {$T, i32} %a.parts, 0
  %b.significand = extractvalue {$T, i32} %b.parts, 0
  %a.exponent = extractvalue {$T, i32} %a.parts, 1
  %b.exponent = extractvalue {$T, i32} %b.parts, 1
  %exponents = add i32 %a.exponent, %b.exponent
  %unbiased = sub i32 %exponents, $T_bias
  %exponent = add i32 %unbiased, 1
  %high = call $T @rt.umul_high.$T($T %a.significand, $T %b.significand)
  %low = mul $T %a.significand, %b.significand
  %lost = icmp ne $T %low, 0
  %sticky = zext i1 %lost to $T
  %product = or $T %high, %sticky
  %result = tail call $T @rt.round.$F($T %product, i32 %exponent, i1 zeroext %negative)
  ret $T %result
}

define $T @rt.fdiv.$F($T %a, $T %b) #0 {
entry:
  ; Dividing by zero is multiplying by infinity, and the other way round.
  %unsigned = xor $T $T_sign, -1
  %b.size = and $T %b, %unsigned
  %b.is.zero = icmp eq $T %b.size, 0
  %b.is.infinite = icmp eq $T %b.size, $T_infinity
  %b.is.either = or i1 %b.is.zero, %b.is.infinite
  %change = select i1 %b.is.either, $T $T_infinity, $T 0
  %inverse = xor $T %b, %change
  %special = call $T @rt.special_product.$F($T %a, $T %inverse)
  %is.plain = icmp eq $T %special, 1
  br i1 %is.plain, label %plain, label %done
done:
  ret $T %special
plain:
  %differences = xor $T %a, %b
  %negative = icmp slt $T %differences, 0
  %a.parts = call {$T, i32} @rt.unpack.$F($T %a)
  %b.parts = call {$T, i32} @rt.unpack.$F($T %b)
  %a.significand = extractvalue {$T, i32} %a.parts, 0
  %b.significand = extractvalue {$T, i32} %b.parts, 0
  %a.exponent = extractvalue {$T, i32} %a.parts, 1
  %b.exponent = extractvalue {$T, i32} %b.parts, 1
  %exponents = sub i32 %a.exponent, %b.exponent
  %dividend = lshr $T %a.significand, 1
  %divisor = lshr $T %b.significand, 1
  br label %digit
digit:
  ; Digits are made until the first one reaches the top, and the exponent counts them.
  %rest = phi $T [ %dividend, %plain ], [ %rest.next, %step ]
  %digits = phi $T [ 0, %plain ], [ %digits.next, %step ]
  %count = phi i32 [ %exponents, %plain ], [ %count.next, %step ]
  %with.zero = shl $T %digits, 1
  %fits = icmp uge $T %rest, %divisor
  br i1 %fits, label %take, label %step
take:
  %less = sub $T %rest, %divisor
  %with.one = or $T %with.zero, 1
  br label %step
step:
  %left = phi $T [ %rest, %digit ], [ %less, %take ]
  %digits.next = phi $T [ %with.zero, %digit ], [ %with.one, %take ]
  %rest.next = shl $T %left, 1
  %count.next = sub i32 %count, 1
  %is.full = icmp slt $T %digits.next, 0
  br i1 %is.full, label %round, label %digit
round:
  %lost = icmp ne $T %rest.next, 0
  %sticky = zext i1 %lost to $T
  %quotient = or $T %digits.next, %sticky
  %offset = add i32 $T_bias, $T_bits
  %exponent = add i32 %count.next, %offset
  %result = tail call $T @rt.round.$F($T %quotient, i32 %exponent, i1 zeroext %negative)
  ret $T %result
}

; 0 for less, 1 for equal, 2 for greater and 3 for unordered.
define i8 @rt.compare.$F($T %a, $T %b) #0 {
entry:
  %unsigned = xor $T $T_sign, -1
  %a.size = and $T %a, %unsigned
  %b.size = and $T %b, %unsigned
  %a.is.nan = icmp ugt $T %a.size, $T_infinity
  br i1 %a.is.nan, label %done, label %second
second:
  %b.is.nan = icmp ugt $T %b.size, $T_infinity
  br i1 %b.is.nan, label %done, label %ordered
ordered:
  %a.negative = icmp slt $T %a, 0
  %b.negative = icmp slt $T %b, 0
  %a.negated = sub $T 0, %a.size
  %b.negated = sub $T 0, %b.size
  %x = select i1 %a.negative, $T %a.negated, $T %a.size
  %y = select i1 %b.negative, $T %b.negated, $T %b.size
  %is.less = icmp slt $T %x, %y
  br i1 %is.less, label %done, label %not.less
not.less:
  %is.equal = icmp eq $T %x, %y
  %rest = select i1 %is.equal, i8 1, i8 2
  br label %done
done:
  %result = phi i8 [ 3, %entry ], [ 3, %second ], [ 0, %ordered ], [ %rest, %not.less ]
  ret i8 %result
}

; ---- Conversions

; A significand at another width.
define $U @rt.resize.$F.$G($T %x) #0 {
  %wide = $widen $T %x to $W
  %up = sub $W $W_bits, $T_bits
  %down = sub $W $W_bits, $U_bits
  %top = shl $W %wide, %up
  %kept.wide = lshr $W %top, %down
  %back = shl $W %kept.wide, %down
  %kept = $narrow $W %kept.wide to $U
  %lost = icmp ne $W %back, %top
  %sticky = zext i1 %lost to $U
  %result = or $U %kept, %sticky
  ret $U %result
}

define $U @rt.fconvert.$F.$G($T %x) #0 {
entry:
  %negative = icmp slt $T %x, 0
  %unsigned = xor $T $T_sign, -1
  %size = and $T %x, %unsigned
  %is.zero = icmp eq $T %size, 0
  br i1 %is.zero, label %signed, label %not.zero
not.zero:
  %is.infinite = icmp eq $T %size, $T_infinity
  br i1 %is.infinite, label %signed, label %apart
apart:
  %parts = call {$T, i32} @rt.unpack.$F($T %x)
  %significand = extractvalue {$T, i32} %parts, 0
  %exponent = extractvalue {$T, i32} %parts, 1
  %resized = call $U @rt.resize.$T.$U($T %significand)
  %is.nan = icmp ugt $T %size, $T_infinity
  br i1 %is.nan, label %nan, label %finite
finite:
  %unbiased = sub i32 %exponent, $T_bias
  %biased = add i32 %unbiased, $U_bias
  %rounded = tail call $U @rt.round.$G($U %resized, i32 %biased, i1 zeroext %negative)
  ret $U %rounded
nan:
  %payload = lshr $U %resized, $U_exponent
  %plain.nan = or $U $U_infinity, $U_quiet
  %own.nan = or $U %payload, %plain.nan
  br label %signed
signed:
  %magnitude = phi $U [ 0, %entry ], [ $U_infinity, %not.zero ], [ %own.nan, %nan ]
  %sign = select i1 %negative, $U $U_sign, $U 0
  %result = or $U %magnitude, %sign
  ret $U %result
}

define $U @rt.from_magnitude.$F.$G($T %magnitude, i1 zeroext %negative) #0 {
entry:
  %is.zero = icmp eq $T %magnitude, 0
  br i1 %is.zero, label %zero, label %convert
zero:
  ret $U 0
convert:
  %zeros = call $T @llvm.ctlz.$T($T %magnitude, i1 true)
  %top = shl $T %magnitude, %zeros
  %significand = call $U @rt.resize.$T.$U($T %top)
  %zeros.wide = zext $T %zeros to i256
  %count = trunc i256 %zeros.wide to i32
  %beyond = add i32 $U_bias, $T_bits
  %highest = sub i32 %beyond, 1
  %exponent = sub i32 %highest, %count
  %result = tail call $U @rt.round.$G($U %significand, i32 %exponent, i1 zeroext %negative)
  ret $U %result
}

define $U @rt.unsigned_to_float.$F.$G($T %x) #0 {
  %result = tail call $U @rt.from_magnitude.$F.$G($T %x, i1 zeroext false)
  ret $U %result
}

define $U @rt.signed_to_float.$F.$G($T %x) #0 {
  %negative = icmp slt $T %x, 0
  %negated = sub $T 0, %x
  %magnitude = select i1 %negative, $T %negated, $T %x
  %result = tail call $U @rt.from_magnitude.$F.$G($T %magnitude, i1 zeroext %negative)
  ret $U %result
}

; It serves both signs, since C leaves open what becomes of a number that does not fit.
define $U @rt.float_to_integer.$F.$G($T %x) #0 {
entry:
  %field = and $T %x, $T_infinity
  %biased = lshr $T %field, $T_fraction
  %biased.short = zext $T %biased to i256
  %exponent = trunc i256 %biased.short to i16
  %power = sub i16 %exponent, $T_bias
  %in.range = icmp ult i16 %power, $U_bits
  br i1 %in.range, label %convert, label %zero
zero:
  ret $U 0
convert:
  %raised = shl $T %x, $T_exponent
  %significand = or $T %raised, $T_sign
  %wide = $widen $T %significand to $W
  %up = sub $W $W_bits, $T_bits
  %top = shl $W %wide, %up
  %power.byte = trunc i16 %power to i8
  %power.wide = zext i8 %power.byte to $W
  %last = sub $W $W_bits, 1
  %down = sub $W %last, %power.wide
  %whole = lshr $W %top, %down
  %magnitude = $narrow $W %whole to $U
  %negative = icmp slt $T %x, 0
  %negated = sub $U 0, %magnitude
  %result = select i1 %negative, $U %negated, $U %magnitude
  ret $U %result
}
