; Neighbouring accesses become a pair, and flags that are set already are not set again. Volatile accesses stay apart.
;> pass: peephole
;> targets: m0, m3, a64
;> instructions @neighbours [a64]: 2
;> fires @tests_a_difference [m0, m3]
;> unchanged @volatile_neighbours
;> unchanged @borrow_outlasts_a_move [m0]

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

; The borrow of the low words' comparison is read after a move has changed other flags, and `and` does not make it.
define i1 @borrow_outlasts_a_move(i32 %a, i32 %b) nounwind {
entry:
  %never = icmp ugt i32 %a, %a
  br i1 %never, label %other, label %join
other:
  br label %join
join:
  %limit = phi i64 [ -8796093022208, %entry ], [ 5, %other ]
  %low = and i32 %a, %b
  %wide = zext i32 %low to i64
  %is_below = icmp ult i64 %wide, %limit
  ret i1 %is_below
}
