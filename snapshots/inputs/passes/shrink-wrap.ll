; An early return makes no frame. Where every path calls, or size is the goal, the frame stays at the entry.
;> pass: shrink-wrap
;> targets: m0, m3, a64, rv32, rv64
;> fires @guarded
;> unchanged @always_calls

declare i32 @work(ptr)

define i32 @guarded(ptr %item) nounwind {
entry:
  %absent = icmp eq ptr %item, null
  br i1 %absent, label %done, label %present
present:
  %worked = call i32 @work(ptr %item)
  %sum = add i32 %worked, 3
  br label %done
done:
  %result = phi i32 [ 7, %entry ], [ %sum, %present ]
  ret i32 %result
}

define i32 @always_calls(ptr %item) nounwind {
entry:
  %worked = call i32 @work(ptr %item)
  %failed = icmp eq i32 %worked, 0
  br i1 %failed, label %again, label %done
again:
  %retried = call i32 @work(ptr null)
  br label %done
done:
  ret i32 1
}
