; The processor counts a loop without calls. One that calls keeps its own counter.
;> pass: hardware-loops
;> targets: corev, m55
;> fires @straight
;> has @straight [corev]: cv.setup
;> lacks @straight [corev]: bne
;> has @straight [m55]: le lr,
;> unchanged @calling

declare void @work()

define i32 @straight(ptr %from, i32 %count, i32 %scale) nounwind {
entry:
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %place = getelementptr i32, ptr %from, i32 %index
  %value = load i32, ptr %place
  %scaled = mul i32 %value, %scale
  %more = add i32 %sum, %scaled
  %next = add i32 %index, 1
  %done = icmp eq i32 %next, %count
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %more
}

define i32 @calling(ptr %from, i32 %count, i32 %scale) nounwind {
entry:
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %place = getelementptr i32, ptr %from, i32 %index
  %value = load i32, ptr %place
  call void @work()
  %scaled = mul i32 %value, %scale
  %more = add i32 %sum, %scaled
  %next = add i32 %index, 1
  %done = icmp eq i32 %next, %count
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %more
}
