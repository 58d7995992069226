; A test with a `main` is also linked and run in the simulator, and must exit with 0.

define i32 @triangle(i32 %n) nounwind minsize optsize {
entry:
  br label %loop
loop:
  %left = phi i32 [ %n, %entry ], [ %next, %loop ]
  %before = phi i32 [ 0, %entry ], [ %sum, %loop ]
  %sum = add i32 %before, %left
  %next = sub i32 %left, 1
  %ended = icmp eq i32 %next, 0
  br i1 %ended, label %done, label %loop
done:
  ret i32 %sum
}

define i32 @main() nounwind minsize optsize {
  %found = call i32 @triangle(i32 10)
  %error = sub i32 %found, 55
  ret i32 %error
}
