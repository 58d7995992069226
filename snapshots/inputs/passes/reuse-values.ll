; A register that a branch has shown to hold a constant is not set to it again. On the other edge nothing is known.
;> pass: reuse-values
;> targets: m3, a64, rv32
;> shrinks @shown_zero
;> unchanged @shown_not_zero

declare void @use(i32)

define void @shown_zero(i32 %x) nounwind minsize optsize {
entry:
  %zero = icmp eq i32 %x, 0
  br i1 %zero, label %arm, label %done
arm:
  tail call void @use(i32 0)
  br label %done
done:
  ret void
}

define void @shown_not_zero(i32 %x) nounwind minsize optsize {
entry:
  %zero = icmp eq i32 %x, 0
  br i1 %zero, label %done, label %arm
arm:
  tail call void @use(i32 0)
  br label %done
done:
  ret void
}
