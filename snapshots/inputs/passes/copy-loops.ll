; A short loop with too many exits to be unrolled is laid out twice, unless its source or its goal says otherwise.
;> pass: copy-loops
;> targets: m3, e76
;> fires @quick
;> unchanged @kept
;> unchanged @small

define ptr @quick(ptr %start) nounwind {
entry:
  br label %top
top:
  %p = phi ptr [ %start, %entry ], [ %q, %next ]
  %x = load i8, ptr %p
  %is_end = icmp eq i8 %x, 0
  br i1 %is_end, label %done, label %quote
quote:
  %is_quote = icmp eq i8 %x, 34
  br i1 %is_quote, label %done, label %next
next:
  %q = getelementptr i8, ptr %p, i32 1
  %is_escape = icmp eq i8 %x, 92
  br i1 %is_escape, label %done, label %top
done:
  ret ptr %p
}

define ptr @kept(ptr %start) nounwind {
entry:
  br label %top
top:
  %p = phi ptr [ %start, %entry ], [ %q, %next ]
  %x = load i8, ptr %p
  %is_end = icmp eq i8 %x, 0
  br i1 %is_end, label %done, label %quote
quote:
  %is_quote = icmp eq i8 %x, 34
  br i1 %is_quote, label %done, label %next
next:
  %q = getelementptr i8, ptr %p, i32 1
  %is_escape = icmp eq i8 %x, 92
  br i1 %is_escape, label %done, label %top, !llvm.loop !0
done:
  ret ptr %p
}

define ptr @small(ptr %start) nounwind optsize {
entry:
  br label %top
top:
  %p = phi ptr [ %start, %entry ], [ %q, %next ]
  %x = load i8, ptr %p
  %is_end = icmp eq i8 %x, 0
  br i1 %is_end, label %done, label %quote
quote:
  %is_quote = icmp eq i8 %x, 34
  br i1 %is_quote, label %done, label %next
next:
  %q = getelementptr i8, ptr %p, i32 1
  %is_escape = icmp eq i8 %x, 92
  br i1 %is_escape, label %done, label %top
done:
  ret ptr %p
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
