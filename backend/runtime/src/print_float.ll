; Floats as text, exactly, without any arithmetic on floats.
;
; A float is m * 2^e. With a negative e that is m * 5^-e / 10^-e, so multiplying a row of decimal digits by 2 or by 5 is
; all that it takes: 0.375 is 3 * 2^-3, and 3 * 5 * 5 * 5 is 375 with three places after the point. A row has one digit
; in each byte, the lowest first.

@rt.not_finite = constant [12 x i8] c"INFNANinfnan"

define void @rt.print_float.$F(ptr %sink, ptr %list, i8 %flags, $word %width, $word %precision, i8 %conversion) #0 {
entry:
  %digits = alloca [$T_digits x i8]
  %float = va_arg ptr %list, $T_float
  %bits = bitcast $T_float %float to $T
  %is.negative = icmp slt $T %bits, 0
  %sign = call i8 @rt.sign(i8 %flags, i1 %is.negative)
  %unsigned = shl $T %bits, 1
  %field.high = lshr $T %unsigned, $T_fraction
  %field.narrow = trunc $T %field.high to i32
  %field = lshr i32 %field.narrow, 1
  %fraction = shl $T %unsigned, $T_exponent
  %has.fraction = icmp ne $T %fraction, 0
  %biased = sub i32 %field, $T_bias
  %is.finite = icmp sle i32 %biased, $T_bias
  br i1 %is.finite, label %finite, label %other
other:
  %case = and i8 %conversion, 32
  %is.lower = icmp ne i8 %case, 0
  %row = select i1 %is.lower, i8 6, i8 0
  %column = select i1 %has.fraction, i8 3, i8 0
  %offset = add i8 %row, %column
  %word = getelementptr i8, ptr @rt.not_finite, i8 %offset
  call void @rt.print_text(ptr %sink, i8 %flags, $word %width, i8 %sign, ptr %word, $word 3)
  ret void
finite:
  %is.normal = icmp ne i32 %field, 0
  %is.nonzero = or i1 %is.normal, %has.fraction
  %leading = zext i1 %is.normal to i8
  %subnormal = add i32 %biased, 1
  %nonzero.power = select i1 %is.normal, i32 %biased, i32 %subnormal
  %long.power = select i1 %is.nonzero, i32 %nonzero.power, i32 0
  %short.power = trunc i32 %long.power to i16
  %top.power = $short_to_word i16 %short.power to $word
  %lower = or i8 %conversion, 32
  %is.hexadecimal = icmp eq i8 %lower, 97
  %base = select i1 %is.hexadecimal, i8 16, i8 10
  store i8 %leading, ptr %digits
  br label %test

; The fraction is taken up to its last one, or to the end of that hexadecimal digit.
test:
  %rest = phi $T [ %fraction, %finite ], [ %shifted, %feed ]
  %taken = phi $word [ 0, %finite ], [ %taken.next, %feed ]
  %count = phi $word [ 1, %finite ], [ %count.next, %feed ]
  %has.ones = icmp ne $T %rest, 0
  %in.digit = and $word %taken, 3
  %is.in.digit = icmp ne $word %in.digit, 0
  %lacks.bits = and i1 %is.hexadecimal, %is.in.digit
  %more = or i1 %has.ones, %lacks.bits
  br i1 %more, label %feed, label %scale
feed:
  %is.one = icmp slt $T %rest, 0
  %bit = zext i1 %is.one to i8
  %count.next = call $word @rt.scale(ptr %digits, $word %count, i8 %base, i8 2, i8 %bit)
  %shifted = shl $T %rest, 1
  %taken.next = add $word %taken, 1
  br label %test
scale:
  br i1 %is.hexadecimal, label %hexadecimal, label %decimal
hexadecimal:
  %places = lshr $word %taken, 2
  br label %print
decimal:
  %power = sub $word %top.power, %taken
  %is.fraction = icmp slt $word %power, 0
  %negated = sub $word 0, %power
  %steps = select i1 %is.fraction, $word %negated, $word %power
  %decimals = select i1 %is.fraction, $word %negated, $word 0
  %factor = select i1 %is.fraction, i8 5, i8 2
  br label %step.test
step.test:
  %left = phi $word [ %steps, %decimal ], [ %fewer, %step ]
  %grown = phi $word [ %count, %decimal ], [ %grown.next, %step ]
  %more.steps = icmp ne $word %left, 0
  br i1 %more.steps, label %step, label %print
step:
  %grown.next = call $word @rt.scale(ptr %digits, $word %grown, i8 10, i8 %factor, i8 0)
  %fewer = sub $word %left, 1
  br label %step.test
print:
  %all = phi $word [ %count, %hexadecimal ], [ %grown, %step.test ]
  %point = phi $word [ %places, %hexadecimal ], [ %decimals, %step.test ]
  call void @rt.print_digits(ptr %sink, ptr %digits, $word %all, $word %point, $word %top.power, i8 %flags, $word %width, $word %precision, i8 %conversion, i8 %sign)
  ret void
}

; Multiplies a row by a factor, adds a carry, and gives the new count of digits.
define $word @rt.scale(ptr %digits, $word %count, i8 %base, i8 %factor, i8 %first.carry) #0 {
entry:
  br label %test
test:
  %index = phi $word [ 0, %entry ], [ %next, %store ]
  %carry = phi i8 [ %first.carry, %entry ], [ %tens, %store ]
  %is.inside = icmp ult $word %index, %count
  %has.carry = icmp ne i8 %carry, 0
  %more = or i1 %is.inside, %has.carry
  br i1 %more, label %multiply, label %done
multiply:
  %digit = call i8 @rt.digit(ptr %digits, $word %count, $word %index)
  %product = mul i8 %digit, %factor
  %sum = add i8 %product, %carry
  br label %divide
divide:
  %units = phi i8 [ %sum, %multiply ], [ %fewer, %divide ]
  %tens = phi i8 [ 0, %multiply ], [ %tens.next, %divide ]
  %fewer = sub i8 %units, %base
  %tens.next = add i8 %tens, 1
  %is.digit = icmp ult i8 %units, %base
  br i1 %is.digit, label %store, label %divide
store:
  %at = getelementptr i8, ptr %digits, $word %index
  store i8 %units, ptr %at
  %next = add $word %index, 1
  br label %test
done:
  ret $word %index
}

; There are zeros on both sides of a row.
define i8 @rt.digit(ptr %digits, $word %count, $word %index) #0 {
  %is.inside = icmp ult $word %index, %count
  br i1 %is.inside, label %inside, label %outside
inside:
  %at = getelementptr i8, ptr %digits, $word %index
  %digit = load i8, ptr %at
  ret i8 %digit
outside:
  ret i8 0
}

; The first index from `from` that has no zero, or else `to`.
define $word @rt.skip_zeros(ptr %digits, $word %count, $word %from, $word %to) #0 {
entry:
  br label %test
test:
  %index = phi $word [ %from, %entry ], [ %next, %look ]
  %more = icmp slt $word %index, %to
  br i1 %more, label %look, label %done
look:
  %digit = call i8 @rt.digit(ptr %digits, $word %count, $word %index)
  %next = add $word %index, 1
  %is.zero = icmp eq i8 %digit, 0
  br i1 %is.zero, label %test, label %done
done:
  ret $word %index
}

; Rounds to nearest, and to even on a tie, so that the digit at `last` is the lowest. Gives the new count of digits.
define $word @rt.round_digits(ptr %digits, $word %count, $word %last, i8 %base) #0 {
  %below = sub $word %last, 1
  %dropped = call i8 @rt.digit(ptr %digits, $word %count, $word %below)
  %kept = call i8 @rt.digit(ptr %digits, $word %count, $word %last)
  %lowest = call $word @rt.skip_zeros(ptr %digits, $word %count, $word 0, $word %below)
  %is.inexact = icmp slt $word %lowest, %below
  %inexact = zext i1 %is.inexact to i8
  %odd = and i8 %kept, 1
  %tie.breaker = or i8 %inexact, %odd
  %twice = shl i8 %dropped, 1
  %weight = or i8 %twice, %tie.breaker
  %goes.up = icmp ugt i8 %weight, %base
  br i1 %goes.up, label %up, label %down
up:
  %upper = getelementptr i8, ptr %digits, $word %last
  %upper.count = sub $word %count, %last
  %grown = call $word @rt.scale(ptr %upper, $word %upper.count, i8 %base, i8 1, i8 1)
  %all = add $word %grown, %last
  ret $word %all
down:
  ret $word %count
}

; `point` is the index of the units. `power` is the exponent of two that hexadecimal digits are shown with.
define void @rt.print_digits(ptr %sink, ptr %digits, $word %exact, $word %point, $word %power, i8 %flags, $word %width, $word %given, i8 %conversion, i8 %sign) #0 {
entry:
  %buffer = alloca [8 x i8]
  %lower = or i8 %conversion, 32
  %is.a = icmp eq i8 %lower, 97
  %is.e = icmp eq i8 %lower, 101
  %is.g = icmp eq i8 %lower, 103
  %base = select i1 %is.a, i8 16, i8 10
  %usual = select i1 %is.a, $word %point, $word 6
  %is.given = icmp sge $word %given, 0
  %precision = select i1 %is.given, $word %given, $word %usual
  ; The precision of `g` counts the first digit too.
  %is.positive = icmp sgt $word %precision, 0
  %counts.first = and i1 %is.g, %is.positive
  %first = zext i1 %counts.first to $word
  %following = sub $word %precision, %first
  %floats = or i1 %is.e, %is.g
  %exact.top = sub $word %exact, 1
  %anchor = select i1 %floats, $word %exact.top, $word %point
  %rounded.at = sub $word %anchor, %following
  %count = call $word @rt.round_digits(ptr %digits, $word %exact, $word %rounded.at, i8 %base)

  %highest = sub $word %count, 1
  %magnitude = sub $word %highest, %point
  %is.tiny = icmp slt $word %magnitude, -4
  %is.huge = icmp sgt $word %magnitude, %following
  %is.far = or i1 %is.tiny, %is.huge
  %g.is.far = and i1 %is.g, %is.far
  %is.scientific = or i1 %is.e, %g.is.far
  %units = select i1 %is.scientific, $word %highest, $word %point
  %is.large = icmp sgt $word %highest, %units
  %top = select i1 %is.large, $word %highest, $word %units
  %new.anchor = select i1 %floats, $word %highest, $word %point
  %full = sub $word %new.anchor, %following
  %alternative = and i8 %flags, 8
  %is.alternative = icmp ne i8 %alternative, 0
  %is.plain = xor i1 %is.alternative, true
  %trims = and i1 %is.g, %is.plain
  %limit = select i1 %trims, $word %units, $word %full
  %bottom = call $word @rt.skip_zeros(ptr %digits, $word %count, $word %full, $word %limit)
  %has.decimals = icmp slt $word %bottom, %units
  %has.point = or i1 %has.decimals, %is.alternative
  %points = zext i1 %has.point to $word

  %exponent = select i1 %is.a, $word %power, $word %magnitude
  %is.below = icmp slt $word %exponent, 0
  %negated = sub $word 0, %exponent
  %size = select i1 %is.below, $word %negated, $word %exponent
  %wide.size = $to_widest $word %size to i64
  %end = getelementptr i8, ptr %buffer, i8 8
  %numerals = call $word @rt.numerals(ptr %end, i64 %wide.size, i8 10, i8 0)
  %fewest = select i1 %is.a, $word 1, $word 2
  %is.short = icmp ult $word %numerals, %fewest
  %shown = select i1 %is.short, $word %fewest, $word %numerals
  %with.letter = add $word %shown, 2
  %has.exponent = or i1 %is.a, %is.scientific
  %suffix = select i1 %has.exponent, $word %with.letter, $word 0

  %span = sub $word %top, %bottom
  %others = add $word %points, %suffix
  %most = add $word %span, %others
  %length = add $word %most, 1
  %case = and i8 %conversion, 32
  %x = or i8 %case, 88
  %prefix = select i1 %is.a, i8 %x, i8 0
  %after = call $word @rt.begin_field(ptr %sink, i8 %flags, $word %width, i8 %sign, i8 %prefix, $word %length)
  br label %digit
digit:
  %index = phi $word [ %top, %entry ], [ %next, %digit ]
  %value = call i8 @rt.digit(ptr %digits, $word %count, $word %index)
  %numeral = call i8 @rt.numeral(i8 %value, i8 %conversion)
  call void @rt.put(ptr %sink, i8 %numeral)
  %is.units = icmp eq $word %index, %units
  %points.here = select i1 %is.units, $word %points, $word 0
  call void @rt.repeat(ptr %sink, i8 46, $word %points.here)
  %next = sub $word %index, 1
  %more = icmp sgt $word %index, %bottom
  br i1 %more, label %digit, label %ending
ending:
  br i1 %has.exponent, label %write.exponent, label %done
write.exponent:
  %capital = select i1 %is.a, i8 80, i8 69
  %letter = or i8 %capital, %case
  call void @rt.put(ptr %sink, i8 %letter)
  %exponent.sign = select i1 %is.below, i8 45, i8 43
  call void @rt.put(ptr %sink, i8 %exponent.sign)
  %zeros = sub $word %shown, %numerals
  call void @rt.repeat(ptr %sink, i8 48, $word %zeros)
  %back = sub $word 0, %numerals
  %start = getelementptr i8, ptr %end, $word %back
  call void @rt.write(ptr %sink, ptr %start, $word %numerals)
  br label %done
done:
  call void @rt.repeat(ptr %sink, i8 32, $word %after)
  ret void
}
