; Each way through a loop gets its own copy of the test at the end, unless size is the goal.
;> pass: copy-tails
;> targets: m3, e76
;> flags: -disable-pass=copy-loops
;> fires @quick
;> unchanged @small

declare void @first()
declare void @second()

define void @quick(ptr %port, i32 %n) nounwind {
entry:
  br label %top
top:
  %i = phi i32 [ 0, %entry ], [ %j, %next ]
  %x = load volatile i32, ptr %port
  %low = icmp ult i32 %x, %i
  br i1 %low, label %left, label %right
left:
  call void @first()
  br label %next
right:
  call void @second()
  br label %next
next:
  %j = add i32 %i, 1
  %more = icmp ult i32 %j, %n
  br i1 %more, label %top, label %done
done:
  ret void
}

define void @small(ptr %port, i32 %n) nounwind optsize {
entry:
  br label %top
top:
  %i = phi i32 [ 0, %entry ], [ %j, %next ]
  %x = load volatile i32, ptr %port
  %low = icmp ult i32 %x, %i
  br i1 %low, label %left, label %right
left:
  call void @first()
  br label %next
right:
  call void @second()
  br label %next
next:
  %j = add i32 %i, 1
  %more = icmp ult i32 %j, %n
  br i1 %more, label %top, label %done
done:
  ret void
}
