; A loop's test moves to its bottom if it is known to pass the first time. Otherwise that would copy it.
;> pass: loop-rotate
;> targets: m3, a64, rv32
;> shrinks @known_start
;> unchanged @unknown_start

define void @known_start(ptr %port) nounwind minsize optsize {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %ended = icmp eq i32 %i, 20
  br i1 %ended, label %done, label %body
body:
  store volatile i32 %i, ptr %port
  %next = add i32 %i, 1
  br label %test
done:
  ret void
}

define void @unknown_start(ptr %port, i32 %start) nounwind minsize optsize {
entry:
  br label %test
test:
  %i = phi i32 [ %start, %entry ], [ %next, %body ]
  %ended = icmp eq i32 %i, 20
  br i1 %ended, label %done, label %body
body:
  store volatile i32 %i, ptr %port
  %next = add i32 %i, 1
  br label %test
done:
  ret void
}
