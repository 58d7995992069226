; Flags serve again where the ways meet, unless one of them has destroyed them.
;> pass: repeated-compares
;> targets: m3, a64
;> shrinks @kept
;> unchanged @destroyed

declare void @report()

define i32 @kept(ptr %p, i32 %a, i32 %b) nounwind minsize optsize {
entry:
  %less = icmp slt i32 %a, %b
  br i1 %less, label %note, label %join
note:
  store volatile i32 %a, ptr %p
  br label %join
join:
  %most = call i32 @llvm.smax.i32(i32 %a, i32 %b)
  ret i32 %most
}

define i32 @destroyed(ptr %p, i32 %a, i32 %b) nounwind minsize optsize {
entry:
  %less = icmp slt i32 %a, %b
  br i1 %less, label %note, label %join
note:
  call void @report()
  br label %join
join:
  %most = call i32 @llvm.smax.i32(i32 %a, i32 %b)
  ret i32 %most
}
