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
