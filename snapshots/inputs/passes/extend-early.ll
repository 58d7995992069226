; With no 32-bit registers, a sum is extended once where it is made, and not at each use. Others need nothing.
;> pass: extend-early
;> targets: a64, rv64
;> fires [rv64]
;> unchanged [a64]

define signext i32 @counts(ptr %port, i32 signext %step, i32 signext %end) nounwind minsize optsize {
entry:
  br label %loop
loop:
  %before = phi i32 [ 0, %entry ], [ %sum, %loop ]
  %wide = sext i32 %before to i64
  store volatile i64 %wide, ptr %port
  %more = load volatile i32, ptr %port
  %sum = add i32 %before, %more
  %less = icmp slt i32 %sum, %end
  br i1 %less, label %loop, label %done
done:
  ret i32 %sum
}
