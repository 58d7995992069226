; A local function compares its result for its callers, unless it may leave by a tail call.
;> pass: result-flags
;> targets: m0, m3
;> has @sign: cmp r0, #0
;> lacks @asks: cmp r0, #0
;> unchanged @passes_on [m3]

declare i32 @read(ptr)
declare void @fail()

define internal i32 @sign(ptr %p) minsize optsize nounwind noinline {
  %value = load volatile i32, ptr %p
  ret i32 %value
}

define internal i32 @passes_on(ptr %p) minsize optsize nounwind noinline {
  %value = tail call i32 @read(ptr %p)
  ret i32 %value
}

define i32 @asks(ptr %p, ptr %q) minsize optsize nounwind {
  %a = call i32 @sign(ptr %p)
  %first = icmp slt i32 %a, 0
  br i1 %first, label %out, label %next
next:
  %b = call i32 @sign(ptr %q)
  %second = icmp slt i32 %b, 0
  br i1 %second, label %out, label %last
last:
  call void @fail()
  br label %out
out:
  ret i32 7
}

define i32 @asks_other(ptr %p, ptr %q) minsize optsize nounwind {
  %a = call i32 @passes_on(ptr %p)
  %first = icmp slt i32 %a, 0
  br i1 %first, label %out, label %next
next:
  %b = call i32 @passes_on(ptr %q)
  %second = icmp slt i32 %b, 0
  br i1 %second, label %out, label %last
last:
  store volatile i32 %b, ptr %p
  br label %out
out:
  ret i32 9
}
