; Neighbouring accesses become a pair, and flags that are set already are not set again. Volatile accesses stay apart.
;> pass: peephole
;> targets: m0, m3, a64
;> instructions @neighbours [a64]: 2
;> fires @tests_a_difference [m0, m3]
;> unchanged @volatile_neighbours

define void @neighbours(ptr %to, i32 %a, i32 %b) nounwind {
  %next = getelementptr i32, ptr %to, i32 1
  store i32 %a, ptr %to
  store i32 %b, ptr %next
  ret void
}

define void @tests_a_difference(ptr %to, i32 %count) nounwind minsize optsize {
entry:
  br label %loop
loop:
  %left = phi i32 [ %count, %entry ], [ %next, %loop ]
  store volatile i32 %left, ptr %to
  %next = add i32 %left, -1
  %ended = icmp eq i32 %next, 0
  br i1 %ended, label %done, label %loop
done:
  ret void
}

define void @volatile_neighbours(ptr %to, i32 %a, i32 %b) nounwind {
  %next = getelementptr i32, ptr %to, i32 1
  store volatile i32 %a, ptr %to
  store volatile i32 %b, ptr %next
  ret void
}
