; Formatted output. Every stream is `putchar`.
;
; A sink is four words: the function that takes each character, or else null; where the next one is stored; how many
; more may be stored; and how many there have been.
; The flags of a conversion are bits, in the order of `rt.flags`: 1 left, 2 plus, 4 space, 8 alternative, 16 zeros.

@rt.flags = constant [5 x i8] c"-+ #0"
@rt.null = constant [7 x i8] c"(null)\00"
@stdout = constant ptr @stdout
@stderr = constant ptr @stderr

define signext $int @printf(ptr %format, ...) #0 {
  %list = alloca [8 x $word]
  call void @llvm.va_start.p0(ptr %list)
  %count = call $int @rt.print(ptr @putchar, ptr null, $word 0, ptr %format, ptr %list)
  ret $int %count
}

define signext $int @fprintf(ptr %stream, ptr %format, ...) #0 {
  %list = alloca [8 x $word]
  call void @llvm.va_start.p0(ptr %list)
  %count = call $int @rt.print(ptr @putchar, ptr null, $word 0, ptr %format, ptr %list)
  ret $int %count
}

define signext $int @sprintf(ptr %buffer, ptr %format, ...) #0 {
  %list = alloca [8 x $word]
  call void @llvm.va_start.p0(ptr %list)
  %count = call $int @rt.print(ptr null, ptr %buffer, $word -1, ptr %format, ptr %list)
  ret $int %count
}

define signext $int @snprintf(ptr %buffer, $word %size, ptr %format, ...) #0 {
  %list = alloca [8 x $word]
  call void @llvm.va_start.p0(ptr %list)
  %count = call $int @rt.print(ptr null, ptr %buffer, $word %size, ptr %format, ptr %list)
  ret $int %count
}

define signext $int @vprintf(ptr %format, ptr %given) #0 {
  %count = tail call $int @rt.print_given(ptr @putchar, ptr null, $word 0, ptr %format, ptr %given)
  ret $int %count
}

define signext $int @vfprintf(ptr %stream, ptr %format, ptr %given) #0 {
  %count = tail call $int @rt.print_given(ptr @putchar, ptr null, $word 0, ptr %format, ptr %given)
  ret $int %count
}

define signext $int @vsprintf(ptr %buffer, ptr %format, ptr %given) #0 {
  %count = tail call $int @rt.print_given(ptr null, ptr %buffer, $word -1, ptr %format, ptr %given)
  ret $int %count
}

define signext $int @vsnprintf(ptr %buffer, $word %size, ptr %format, ptr %given) #0 {
  %count = tail call $int @rt.print_given(ptr null, ptr %buffer, $word %size, ptr %format, ptr %given)
  ret $int %count
}

define signext $int @fputc($int %character, ptr %stream) #0 {
  %written = tail call $int @putchar($int signext %character)
  ret $int %written
}

define signext $int @putc($int %character, ptr %stream) #0 {
  %written = tail call $int @putchar($int signext %character)
  ret $int %written
}

define signext $int @fputs(ptr %text, ptr %stream) #0 {
  %length = call $word @strlen(ptr %text)
  call $word @fwrite(ptr %text, $word 1, $word %length, ptr %stream)
  ret $int 0
}

define $word @fwrite(ptr %bytes, $word %size, $word %count, ptr %stream) #0 {
  %sink = alloca [4 x $word]
  call void @rt.open(ptr %sink, ptr @putchar, ptr null, $word 0)
  %length = mul $word %size, %count
  call void @rt.write(ptr %sink, ptr %bytes, $word %length)
  %is.empty = icmp eq $word %size, 0
  %written = select i1 %is.empty, $word 0, $word %count
  ret $word %written
}

define signext $int @fflush(ptr %stream) #0 {
  ret $int 0
}

; A `va_list` that is one pointer is passed as that, and one with fields by its address.
define signext $int @rt.print_given(ptr %function, ptr %buffer, $word %size, ptr %format, ptr %given) #0 {
  %own = alloca ptr
  store ptr %given, ptr %own
  %list = select i1 $list_has_fields, ptr %given, ptr %own
  %count = call $int @rt.print(ptr %function, ptr %buffer, $word %size, ptr %format, ptr %list)
  ret $int %count
}

define void @rt.open(ptr %sink, ptr %function, ptr %buffer, $word %size) #0 {
  %next.at = getelementptr $word, ptr %sink, i8 1
  %left.at = getelementptr $word, ptr %sink, i8 2
  %count.at = getelementptr $word, ptr %sink, i8 3
  store ptr %function, ptr %sink
  store ptr %buffer, ptr %next.at
  store $word %size, ptr %left.at
  store $word 0, ptr %count.at
  ret void
}

; A buffer ends in a zero after every character.
define void @rt.put(ptr %sink, i8 %character) #0 {
entry:
  %next.at = getelementptr $word, ptr %sink, i8 1
  %left.at = getelementptr $word, ptr %sink, i8 2
  %count.at = getelementptr $word, ptr %sink, i8 3
  %count = load $word, ptr %count.at
  %counted = add $word %count, 1
  store $word %counted, ptr %count.at
  %function = load ptr, ptr %sink
  %is.stream = icmp ne ptr %function, null
  br i1 %is.stream, label %stream, label %buffer
stream:
  %wide = zext i8 %character to $int
  call $int %function($int signext %wide)
  ret void
buffer:
  %left = load $word, ptr %left.at
  %fits = icmp ugt $word %left, 1
  br i1 %fits, label %store, label %done
store:
  %at = load ptr, ptr %next.at
  %next = getelementptr i8, ptr %at, i8 1
  store i8 %character, ptr %at
  store i8 0, ptr %next
  store ptr %next, ptr %next.at
  %fewer = sub $word %left, 1
  store $word %fewer, ptr %left.at
  br label %done
done:
  ret void
}

define void @rt.write(ptr %sink, ptr %text, $word %length) #0 {
entry:
  br label %test
test:
  %index = phi $word [ 0, %entry ], [ %next, %put ]
  %more = icmp ult $word %index, %length
  br i1 %more, label %put, label %done
put:
  %at = getelementptr i8, ptr %text, $word %index
  %character = load i8, ptr %at
  call void @rt.put(ptr %sink, i8 %character)
  %next = add $word %index, 1
  br label %test
done:
  ret void
}

; A negative count writes nothing.
define void @rt.repeat(ptr %sink, i8 %character, $word %count) #0 {
entry:
  br label %test
test:
  %left = phi $word [ %count, %entry ], [ %fewer, %put ]
  %more = icmp sgt $word %left, 0
  br i1 %more, label %put, label %done
put:
  call void @rt.put(ptr %sink, i8 %character)
  %fewer = sub $word %left, 1
  br label %test
done:
  ret void
}

; Writes what comes before a field's `length` characters, and gives the number of spaces that must follow them.
; `sign` and the letter of a `base`, as in `0x`, are left out if they are zero.
define $word @rt.begin_field(ptr %sink, i8 %flags, $word %width, i8 %sign, i8 %base, $word %length) #0 {
  %has.sign = icmp ne i8 %sign, 0
  %has.base = icmp ne i8 %base, 0
  %signs = zext i1 %has.sign to $word
  %bases = zext i1 %has.base to $word
  %prefix.base = shl $word %bases, 1
  %prefix = add $word %signs, %prefix.base
  %used = add $word %prefix, %length
  %padding = sub $word %width, %used
  %style = and i8 %flags, 17
  %has.spaces = icmp eq i8 %style, 0
  %has.zeros = icmp eq i8 %style, 16
  %spaces = select i1 %has.spaces, $word %padding, $word 0
  %zeros = select i1 %has.zeros, $word %padding, $word 0
  call void @rt.repeat(ptr %sink, i8 32, $word %spaces)
  call void @rt.repeat(ptr %sink, i8 %sign, $word %signs)
  call void @rt.repeat(ptr %sink, i8 48, $word %bases)
  call void @rt.repeat(ptr %sink, i8 %base, $word %bases)
  call void @rt.repeat(ptr %sink, i8 48, $word %zeros)
  %is.left = trunc i8 %flags to i1
  %after = select i1 %is.left, $word %padding, $word 0
  ret $word %after
}

; Zeros never pad a text.
define void @rt.print_text(ptr %sink, i8 %flags, $word %width, i8 %sign, ptr %text, $word %length) #0 {
  %only.left = and i8 %flags, 1
  %after = call $word @rt.begin_field(ptr %sink, i8 %only.left, $word %width, i8 %sign, i8 0, $word %length)
  call void @rt.write(ptr %sink, ptr %text, $word %length)
  call void @rt.repeat(ptr %sink, i8 32, $word %after)
  ret void
}

define i8 @rt.sign(i8 %flags, i1 %is.negative) #0 {
  %plus = and i8 %flags, 2
  %has.plus = icmp ne i8 %plus, 0
  %space = and i8 %flags, 4
  %blank = shl i8 %space, 3
  %positive = select i1 %has.plus, i8 43, i8 %blank
  %sign = select i1 %is.negative, i8 45, i8 %positive
  ret i8 %sign
}

; Letters take the case of the conversion's.
define i8 @rt.numeral(i8 %digit, i8 %conversion) #0 {
  %is.letter = icmp ugt i8 %digit, 9
  %case = and i8 %conversion, 32
  %from.letter = add i8 %case, 55
  %first = select i1 %is.letter, i8 %from.letter, i8 48
  %numeral = add i8 %first, %digit
  ret i8 %numeral
}

; Stores a number's numerals before `end`, none for zero, and gives how many there are.
define $word @rt.numerals(ptr %end, i64 %number, i8 %base, i8 %conversion) #0 {
entry:
  %divisor = zext i8 %base to i64
  br label %test
test:
  %rest = phi i64 [ %number, %entry ], [ %quotient, %next ]
  %count = phi $word [ 0, %entry ], [ %counted, %next ]
  %more = icmp ne i64 %rest, 0
  br i1 %more, label %next, label %done
next:
  %quotient = udiv i64 %rest, %divisor
  %rest.low = trunc i64 %rest to i8
  %quotient.low = trunc i64 %quotient to i8
  %product = mul i8 %quotient.low, %base
  %digit = sub i8 %rest.low, %product
  %numeral = call i8 @rt.numeral(i8 %digit, i8 %conversion)
  %back = xor $word %count, -1
  %at = getelementptr i8, ptr %end, $word %back
  store i8 %numeral, ptr %at
  %counted = add $word %count, 1
  br label %test
done:
  ret $word %count
}

; `bits` is the width of the argument's type. A negative precision is none, here and below.
define void @rt.print_integer(ptr %sink, ptr %list, i8 %flags, $word %width, $word %precision, i8 %bits, i8 %conversion, i8 %base) #0 {
entry:
  %buffer = alloca [64 x i8]
  %is.widest = icmp eq i8 %bits, 64
  br i1 %is.widest, label %widest, label %narrower
widest:
  %long.long = va_arg ptr %list, i64
  br label %print
narrower:
  %is.long = icmp ugt i8 %bits, $int_bits
  br i1 %is.long, label %long, label %int
long:
  %long.own = va_arg ptr %list, i32
  %long.wide = zext i32 %long.own to i64
  br label %print
int:
  %int.own = va_arg ptr %list, $int
  %int.wide = zext $int %int.own to i64
  br label %print
print:
  %argument = phi i64 [ %long.long, %widest ], [ %long.wide, %long ], [ %int.wide, %int ]
  %unused.narrow = sub i8 64, %bits
  %unused = zext i8 %unused.narrow to i64
  %top = shl i64 %argument, %unused
  %is.d = icmp eq i8 %conversion, 100
  %is.i = icmp eq i8 %conversion, 105
  %is.signed = or i1 %is.d, %is.i
  %has.top = icmp slt i64 %top, 0
  %is.negative = and i1 %is.signed, %has.top
  %negated = sub i64 0, %top
  %top.magnitude = select i1 %is.negative, i64 %negated, i64 %top
  %magnitude = lshr i64 %top.magnitude, %unused
  %end = getelementptr i8, ptr %buffer, i8 64
  %count = call $word @rt.numerals(ptr %end, i64 %magnitude, i8 %base, i8 %conversion)

  %sign.flags = select i1 %is.signed, i8 %flags, i8 0
  %sign = call i8 @rt.sign(i8 %sign.flags, i1 %is.negative)
  %alternative = and i8 %flags, 8
  %is.alternative = icmp ne i8 %alternative, 0
  %is.octal = icmp eq i8 %base, 8
  %letter.bits = and i8 %base, 8
  %has.letter = icmp eq i8 %letter.bits, 0
  %is.nonzero = icmp ne $word %count, 0
  %wants.letter = and i1 %is.alternative, %is.nonzero
  %shows.letter = and i1 %wants.letter, %has.letter
  %own.letter = select i1 %shows.letter, i8 %conversion, i8 0
  %is.pointer = icmp eq i8 %conversion, 112
  %letter = select i1 %is.pointer, i8 120, i8 %own.letter

  %has.precision = icmp sge $word %precision, 0
  %least = select i1 %has.precision, $word %precision, $word 1
  %lacking = sub $word %least, %count
  %leads.with.zero = and i1 %is.alternative, %is.octal
  %fewest = zext i1 %leads.with.zero to $word
  %lacks = icmp sgt $word %lacking, %fewest
  %zeros = select i1 %lacks, $word %lacking, $word %fewest
  %length = add $word %zeros, %count
  %without.zeros = and i8 %flags, 15
  %own.flags = select i1 %has.precision, i8 %without.zeros, i8 %flags
  %after = call $word @rt.begin_field(ptr %sink, i8 %own.flags, $word %width, i8 %sign, i8 %letter, $word %length)
  call void @rt.repeat(ptr %sink, i8 48, $word %zeros)
  %back = sub $word 0, %count
  %first = getelementptr i8, ptr %end, $word %back
  call void @rt.write(ptr %sink, ptr %first, $word %count)
  call void @rt.repeat(ptr %sink, i8 32, $word %after)
  ret void
}

; Whether the format goes on with this character, which is then skipped. `cursor` holds the place in the format.
define i1 @rt.accept(ptr %cursor, i8 %wanted) #0 {
  %at = load ptr, ptr %cursor
  %character = load i8, ptr %at
  %is.there = icmp eq i8 %character, %wanted
  %step = zext i1 %is.there to $word
  %next = getelementptr i8, ptr %at, $word %step
  store ptr %next, ptr %cursor
  ret i1 %is.there
}

define i8 @rt.next(ptr %cursor) #0 {
  %at = load ptr, ptr %cursor
  %next = getelementptr i8, ptr %at, i8 1
  store ptr %next, ptr %cursor
  %character = load i8, ptr %at
  ret i8 %character
}

define i8 @rt.read_flags(ptr %cursor) #0 {
entry:
  br label %try
try:
  %flags = phi i8 [ 0, %entry ], [ %with, %found ], [ %flags, %other ]
  %bit = phi i8 [ 1, %entry ], [ 1, %found ], [ %next.bit, %other ]
  %at = phi ptr [ @rt.flags, %entry ], [ @rt.flags, %found ], [ %next, %other ]
  %flag = load i8, ptr %at
  %is.there = call i1 @rt.accept(ptr %cursor, i8 %flag)
  br i1 %is.there, label %found, label %other
found:
  %with = or i8 %flags, %bit
  br label %try
other:
  %next = getelementptr i8, ptr %at, i8 1
  %next.bit = add i8 %bit, %bit
  %more = icmp ult i8 %next.bit, 32
  br i1 %more, label %try, label %done
done:
  ret i8 %flags
}

; A width or a precision: digits, or `*` for an argument.
define $word @rt.read_number(ptr %cursor, ptr %list) #0 {
entry:
  %is.argument = call i1 @rt.accept(ptr %cursor, i8 42)
  br i1 %is.argument, label %argument, label %test
argument:
  %given = va_arg ptr %list, $int
  %word = $signed_word $int %given to $word
  ret $word %word
test:
  %number = phi $word [ 0, %entry ], [ %sum, %digit ]
  %at = load ptr, ptr %cursor
  %character = load i8, ptr %at
  %value = sub i8 %character, 48
  %is.digit = icmp ult i8 %value, 10
  br i1 %is.digit, label %digit, label %done
digit:
  call i8 @rt.next(ptr %cursor)
  %tens = mul $word %number, 10
  %units = zext i8 %value to $word
  %sum = add $word %tens, %units
  br label %test
done:
  ret $word %number
}

; A conversion that is not known ends the output, and the result is -1.
define signext $int @rt.print(ptr %function, ptr %buffer, $word %size, ptr %format, ptr %list) #0 {
entry:
  %sink = alloca [4 x $word]
  %cursor = alloca ptr
  %letter = alloca i8
  %count.at = getelementptr $word, ptr %sink, i8 3
  call void @rt.open(ptr %sink, ptr %function, ptr %buffer, $word %size)
  store ptr %format, ptr %cursor
  %has.room = icmp ne $word %size, 0
  br i1 %has.room, label %empty, label %next
empty:
  store i8 0, ptr %buffer
  br label %next
next:
  %character = call i8 @rt.next(ptr %cursor)
  switch i8 %character, label %plain [ i8 0, label %done  i8 37, label %specification ]
plain:
  call void @rt.put(ptr %sink, i8 %character)
  br label %next
specification:
  %written.flags = call i8 @rt.read_flags(ptr %cursor)
  %signed.width = call $word @rt.read_number(ptr %cursor, ptr %list)
  %is.left = icmp slt $word %signed.width, 0
  %negated = sub $word 0, %signed.width
  %width = select i1 %is.left, $word %negated, $word %signed.width
  %left = zext i1 %is.left to i8
  %flags = or i8 %written.flags, %left
  %has.precision = call i1 @rt.accept(ptr %cursor, i8 46)
  br i1 %has.precision, label %read.precision, label %length
read.precision:
  %written.precision = call $word @rt.read_number(ptr %cursor, ptr %list)
  br label %length
length:
  %precision = phi $word [ -1, %specification ], [ %written.precision, %read.precision ]
  br label %convert

; `bits` is zero for `L`.
convert:
  %bits = phi i8 [ $int_bits, %length ], [ %short.bits, %h ], [ %long.bits, %l ], [ 64, %j ], [ $word_bits, %z ], [ 0, %L ]
  %conversion = call i8 @rt.next(ptr %cursor)
  switch i8 %conversion, label %unknown [
    i8 104, label %h  i8 108, label %l  i8 106, label %j  i8 122, label %z  i8 116, label %z  i8 76, label %L
    i8 100, label %decimal  i8 105, label %decimal  i8 117, label %decimal  i8 111, label %octal
    i8 120, label %hexadecimal  i8 88, label %hexadecimal  i8 98, label %binary  i8 66, label %binary
    i8 112, label %pointer  i8 99, label %c  i8 115, label %s  i8 110, label %n  i8 37, label %plain
    i8 97, label %float  i8 101, label %float  i8 102, label %float  i8 103, label %float
    i8 65, label %float  i8 69, label %float  i8 70, label %float  i8 71, label %float
  ]
h:
  %is.hh = call i1 @rt.accept(ptr %cursor, i8 104)
  %short.bits = select i1 %is.hh, i8 8, i8 16
  br label %convert
l:
  %is.ll = call i1 @rt.accept(ptr %cursor, i8 108)
  %long.bits = select i1 %is.ll, i8 64, i8 $long_bits
  %is.wide = call i1 @rt.accept(ptr %cursor, i8 115)
  br i1 %is.wide, label %unknown, label %convert
j:
  br label %convert
z:
  br label %convert
L:
  br label %convert
decimal:
  br label %integer
octal:
  br label %integer
hexadecimal:
  br label %integer
binary:
  br label %integer
pointer:
  br label %integer
integer:
  %base = phi i8 [ 10, %decimal ], [ 8, %octal ], [ 16, %hexadecimal ], [ 2, %binary ], [ 16, %pointer ]
  %own.bits = phi i8 [ %bits, %decimal ], [ %bits, %octal ], [ %bits, %hexadecimal ], [ %bits, %binary ], [ $word_bits, %pointer ]
  %is.typeless = icmp eq i8 %own.bits, 0
  br i1 %is.typeless, label %unknown, label %print.integer
print.integer:
  call void @rt.print_integer(ptr %sink, ptr %list, i8 %flags, $word %width, $word %precision, i8 %own.bits, i8 %conversion, i8 %base)
  br label %next
c:
  %promoted = va_arg ptr %list, $int
  %byte = trunc $int %promoted to i8
  store i8 %byte, ptr %letter
  call void @rt.print_text(ptr %sink, i8 %flags, $word %width, i8 0, ptr %letter, $word 1)
  br label %next
s:
  %given = va_arg ptr %list, ptr
  %is.null = icmp eq ptr %given, null
  %text = select i1 %is.null, ptr @rt.null, ptr %given
  %text.length = call $word @strnlen(ptr %text, $word %precision)
  call void @rt.print_text(ptr %sink, i8 %flags, $word %width, i8 0, ptr %text, $word %text.length)
  br label %next
n:
  %place = va_arg ptr %list, ptr
  %so.far = load $word, ptr %count.at
  call void @rt.store_count(ptr %place, i8 %bits, $word %so.far)
  br label %next
float:
  %is.long = icmp eq i8 %bits, 0
  br i1 %is.long, label %long.double, label %double
double:
  call void @rt.print_float.f$double_bits(ptr %sink, ptr %list, i8 %flags, $word %width, $word %precision, i8 %conversion)
  br label %next
long.double:
  call void @rt.print_float.f$extended_bits(ptr %sink, ptr %list, i8 %flags, $word %width, $word %precision, i8 %conversion)
  br label %next
unknown:
  ret $int -1
done:
  %count = load $word, ptr %count.at
  %result = $to_int $word %count to $int
  ret $int %result
}

define void @rt.store_count(ptr %place, i8 %bits, $word %count) #0 {
  %wide = $to_widest $word %count to i64
  switch i8 %bits, label %long.long [ i8 8, label %char  i8 16, label %short  i8 32, label %long ]
char:
  %one = trunc i64 %wide to i8
  store i8 %one, ptr %place
  ret void
short:
  %two = trunc i64 %wide to i16
  store i16 %two, ptr %place
  ret void
long:
  %four = trunc i64 %wide to i32
  store i32 %four, ptr %place
  ret void
long.long:
  store i64 %wide, ptr %place
  ret void
}
