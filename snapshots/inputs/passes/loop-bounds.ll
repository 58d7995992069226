; A counter is tested against the limit itself, unless it can pass the clamped one or start beyond it.
;> pass: loop-bounds
;> targets: a64, rv32
;> flags: -disable-pass=fold-similar
;> shrinks @by_one
;> unchanged @by_two
;> unchanged @from_five

define void @by_one(ptr %p, i32 %n) nounwind minsize optsize {
entry:
  %limit = call i32 @llvm.smax.i32(i32 %n, i32 0)
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %done = icmp eq i32 %i, %limit
  br i1 %done, label %exit, label %body
body:
  store volatile i32 %i, ptr %p
  %next = add i32 %i, 1
  br label %head
exit:
  ret void
}

define void @by_two(ptr %p, i32 %n) nounwind minsize optsize {
entry:
  %limit = call i32 @llvm.smax.i32(i32 %n, i32 0)
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %done = icmp eq i32 %i, %limit
  br i1 %done, label %exit, label %body
body:
  store volatile i32 %i, ptr %p
  %next = add i32 %i, 2
  br label %head
exit:
  ret void
}

define void @from_five(ptr %p, i32 %n) nounwind minsize optsize {
entry:
  %limit = call i32 @llvm.smax.i32(i32 %n, i32 0)
  br label %head
head:
  %i = phi i32 [ 5, %entry ], [ %next, %body ]
  %done = icmp eq i32 %i, %limit
  br i1 %done, label %exit, label %body
body:
  store volatile i32 %i, ptr %p
  %next = add i32 %i, 1
  br label %head
exit:
  ret void
}
