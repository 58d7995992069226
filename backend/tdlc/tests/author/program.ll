; A mix of control flow, memory, calls and arithmetic, in no particular target's terms.

@table = internal constant [4 x i16] [i16 1, i16 -2, i16 300, i16 4]
@counter = global i32 0
@name = global ptr @table

declare i64 @wide(i32, i64, ptr, double, i32, i32, i32, i32, i32, i32)
declare i32 @llvm.fshl.i32(i32, i32, i32)

define i32 @sum(ptr %p, i32 %n) nounwind {
entry:
  %empty = icmp slt i32 %n, 1
  br i1 %empty, label %done, label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ 74565, %entry ], [ %more, %loop ]
  %at = getelementptr i8, ptr %p, i32 %i
  %byte = load i8, ptr %at
  %signed = sext i8 %byte to i32
  %low = and i32 %i, 3
  %entry.at = getelementptr i16, ptr @table, i32 %low
  %half = load i16, ptr %entry.at
  %weight = zext i16 %half to i32
  %product = mul i32 %signed, %weight
  %turned = call i32 @llvm.fshl.i32(i32 %total, i32 %total, i32 5)
  %more = add i32 %turned, %product
  store i8 0, ptr %at
  %next = add nsw i32 %i, 1
  %again = icmp ne i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  %result = phi i32 [ 0, %entry ], [ %more, %loop ]
  ret i32 %result
}

define i64 @mixed(i32 %a, i64 %b, double %x, float %y) nounwind minsize optsize {
  %buffer = alloca [600 x i32], align 16
  %slot = getelementptr i32, ptr %buffer, i32 590
  %old = load volatile i32, ptr @counter
  %quotient = sdiv i32 %old, 10
  store i32 %quotient, ptr %slot
  %z = fpext float %y to double
  %scaled = fmul double %x, %z
  %less = fcmp olt double %scaled, 2.5
  %chosen = select i1 %less, i32 %a, i32 %quotient
  %first = call i32 @sum(ptr %buffer, i32 %chosen)
  %r = call i64 @wide(i32 %first, i64 %b, ptr %slot, double %scaled, i32 %a, i32 %old, i32 -1, i32 4096, i32 %chosen, i32 0)
  %amount = zext i32 %a to i64
  %shifted = ashr i64 %r, %amount
  %sum = sub i64 %shifted, %b
  ret i64 %sum
}

define i32 @choose(i32 %a, i32 %b, ptr %f) nounwind optsize {
  switch i32 %a, label %other [ i32 0, label %zero
                                i32 1, label %one
                                i32 2, label %two
                                i32 3, label %one
                                i32 5, label %five
                                i32 1000, label %zero ]
zero:
  %called = tail call i32 %f(i32 %b)
  ret i32 %called
one:
  %masked = and i32 %b, 16711680
  ret i32 %masked
two:
  %above = icmp ugt i32 %b, 70000
  %flag = zext i1 %above to i32
  ret i32 %flag
five:
  %rest = urem i32 %b, %a
  store i32 %rest, ptr @counter
  br label %other
other:
  %inverse = xor i32 %b, -1
  ret i32 %inverse
}
