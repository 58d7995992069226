; A counter that only counts runs down to zero, in an outer loop too. One that is also stored stays, as does one whose
; test does not decide whether the loop goes on.
;> pass: count-down
;> targets: m3, rv32
;> flags: -disable-pass=loop-reduce
;> shrinks @outer
;> shrinks @below
;> unchanged @stored
;> unchanged @only_asks

declare i1 @more()
declare void @work()

define void @outer() nounwind minsize optsize {
entry:
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %done = icmp eq i32 %i, 20
  br i1 %done, label %exit, label %inner
inner:
  %again = call i1 @more()
  br i1 %again, label %inner, label %latch
latch:
  %next = add i32 %i, 1
  br label %head
exit:
  ret void
}

define void @below(i32 %n) nounwind minsize optsize {
entry:
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %stays = icmp slt i32 %i, %n
  br i1 %stays, label %body, label %exit
body:
  call void @work()
  %next = add i32 %i, 1
  br label %head
exit:
  ret void
}

define void @stored(ptr %p) nounwind minsize optsize {
entry:
  br label %body
body:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  store volatile i32 %i, ptr %p
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, 20
  br i1 %done, label %exit, label %body
exit:
  ret void
}

define void @only_asks(i32 %n) nounwind minsize optsize {
entry:
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %early = icmp ult i32 %i, %n
  br i1 %early, label %body, label %latch
body:
  call void @work()
  br label %latch
latch:
  %next = add i32 %i, 1
  %again = call i1 @more()
  br i1 %again, label %head, label %exit
exit:
  ret void
}
