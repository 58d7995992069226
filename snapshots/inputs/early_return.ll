declare i32 @work(ptr)

define i32 @guarded(ptr %item, i32 %extra) nounwind {
entry:
  %absent = icmp eq ptr %item, null
  br i1 %absent, label %done, label %present
present:
  %worked = call i32 @work(ptr %item)
  %sum = add i32 %worked, %extra
  br label %done
done:
  %result = phi i32 [ 0, %entry ], [ %sum, %present ]
  ret i32 %result
}
