; A short arm runs under a condition, where the core has a prefix for that. A long one keeps its branch.
;> pass: predicate
;> targets: m0, m3
;> has @short [m3]: {{it[te]* }}
;> unchanged @short [m0]
;> unchanged @long

define i32 @short(ptr %to, i32 %a, i32 %b) nounwind {
entry:
  %less = icmp slt i32 %a, %b
  br i1 %less, label %arm, label %done
arm:
  store i32 %a, ptr %to
  br label %done
done:
  ret i32 %b
}

define i32 @long(ptr %to, i32 %a, i32 %b) nounwind {
entry:
  %less = icmp slt i32 %a, %b
  br i1 %less, label %arm, label %done
arm:
  store volatile i32 %a, ptr %to
  store volatile i32 %a, ptr %to
  store volatile i32 %a, ptr %to
  store volatile i32 %a, ptr %to
  store volatile i32 %a, ptr %to
  store volatile i32 %a, ptr %to
  store volatile i32 %a, ptr %to
  store volatile i32 %a, ptr %to
  store volatile i32 %a, ptr %to
  br label %done
done:
  ret i32 %b
}
