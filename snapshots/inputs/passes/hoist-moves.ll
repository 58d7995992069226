; The moves for a phi go before the branch, which empties their block, unless the other arm needs the register.
;> pass: hoist-moves
;> targets: m0, a64, rv32
;> fires @free
;> unchanged @needed

define i32 @free(ptr %p, ptr %q, i32 %a, i32 %b) nounwind minsize optsize {
entry:
  %less = icmp slt i32 %a, %b
  br i1 %less, label %done, label %work
work:
  %loaded = load volatile i32, ptr %q
  %same = icmp eq i32 %loaded, %b
  br i1 %same, label %done, label %more
more:
  %again = load volatile i32, ptr %q
  br label %done
done:
  %result = phi i32 [ %a, %entry ], [ %b, %work ], [ %again, %more ]
  store volatile i32 %a, ptr %q
  store volatile i32 %b, ptr %q
  ret i32 %result
}

define i32 @needed(ptr %p, i32 %a, i32 %b) nounwind minsize optsize {
entry:
  %less = icmp slt i32 %a, %b
  br i1 %less, label %other, label %work
other:
  ret i32 %b
work:
  %loaded = load volatile i32, ptr %p
  ret i32 %loaded
}
