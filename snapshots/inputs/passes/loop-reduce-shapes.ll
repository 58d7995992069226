; The start of a row steps with the outer loop where products are dear, and two back edges are joined.
;> pass: loop-reduce
;> targets: m3, e76
;> fires @rows [e76]
;> unchanged @rows [m3]
;> fires @two_latches

define void @rows(ptr %cells, i32 %width, i32 %height, ptr %port) nounwind {
entry:
  br label %outer
outer:
  %row = phi i32 [ 0, %entry ], [ %next_row, %between ]
  %start = mul i32 %row, %width
  br label %inner
inner:
  %column = load volatile i32, ptr %port
  %index = add i32 %start, %column
  %cell = getelementptr i8, ptr %cells, i32 %index
  store i8 1, ptr %cell
  %ended = icmp eq i32 %column, 0
  br i1 %ended, label %between, label %inner, !llvm.loop !0
between:
  %next_row = add i32 %row, 1
  %over = icmp eq i32 %next_row, %height
  br i1 %over, label %done, label %outer
done:
  ret void
}

define void @two_latches(ptr %records, ptr %port) nounwind {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ], [ %next, %report ]
  %record = getelementptr [3 x i32], ptr %records, i32 %i
  %key = load i32, ptr %record
  %next = add i32 %i, 1
  %is_empty = icmp eq i32 %key, 0
  br i1 %is_empty, label %loop, label %report, !llvm.loop !0
report:
  store volatile i32 %key, ptr %port
  %is_last = icmp slt i32 %key, 0
  br i1 %is_last, label %done, label %loop, !llvm.loop !0
done:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
