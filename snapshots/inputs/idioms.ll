; Everyday idioms take their short forms.
;> targets: m0, m4f, a64, rv32
;> lacks @sign: {{cmp|blt|bge}}
;> has @checked_sum [m0, m4f, a64]: v{{[sc]}}
;> has @accumulate [m4f]: smlalbb
;> lacks @same_address: {{add}}

define i32 @sign(i32 %x) nounwind minsize optsize {
  %negative = icmp slt i32 %x, 0
  %sign = select i1 %negative, i32 -1, i32 1
  ret i32 %sign
}

define i32 @checked_sum(i32 %a, i32 %b) nounwind minsize optsize {
  %both = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %a, i32 %b)
  %sum = extractvalue { i32, i1 } %both, 0
  %overflows = extractvalue { i32, i1 } %both, 1
  %result = select i1 %overflows, i32 0, i32 %sum
  ret i32 %result
}

define i64 @accumulate(i64 %total, i16 %a, i16 %b) nounwind minsize optsize {
  %x = sext i16 %a to i32
  %y = sext i16 %b to i32
  %product = mul nsw i32 %x, %y
  %wide = sext i32 %product to i64
  %sum = add i64 %total, %wide
  ret i64 %sum
}

define void @same_address(ptr %p, i1 zeroext %which) nounwind minsize optsize {
entry:
  br i1 %which, label %left, label %right
left:
  %on_left = getelementptr i8, ptr %p, i32 8
  store volatile i32 1, ptr %p
  br label %join
right:
  %on_right = getelementptr i8, ptr %p, i32 8
  store volatile i8 2, ptr %p
  br label %join
join:
  %field = phi ptr [ %on_left, %left ], [ %on_right, %right ]
  store i32 3, ptr %field
  ret void
}

declare { i32, i1 } @llvm.sadd.with.overflow.i32(i32, i32)
