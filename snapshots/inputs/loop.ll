; A loop in a leaf stays in registers.
;> frame: 0
;> instructions: <= 11

define i32 @length(ptr %text) nounwind minsize optsize {
entry:
  br label %loop
loop:
  %count = phi i32 [ 0, %entry ], [ %next, %loop ]
  %address = getelementptr inbounds i8, ptr %text, i32 %count
  %byte = load i8, ptr %address
  %next = add nuw nsw i32 %count, 1
  %ended = icmp eq i8 %byte, 0
  br i1 %ended, label %done, label %loop
done:
  ret i32 %count
}
