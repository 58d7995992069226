; Known and demanded bits remove masks and extensions, but not a mask that matters.
;> pass: combine
;> targets: m3, a64, rv32, mips
;> shrinks @undemanded [m3, rv32, mips]
;> lacks @known_through_a_phi: {{and|uxtb|zext}}
;> unchanged @needed

define void @undemanded(ptr %to, i32 %a, i32 %b) nounwind {
  %masked = and i32 %a, 65535
  %sum = add i32 %masked, %b
  %byte = trunc i32 %sum to i8
  store i8 %byte, ptr %to
  ret void
}

define signext i32 @known_through_a_phi(ptr %from, i1 zeroext %present) nounwind {
entry:
  br i1 %present, label %read, label %done
read:
  %byte = load volatile i8, ptr %from
  %word = zext i8 %byte to i32
  br label %done
done:
  %value = phi i32 [ 7, %entry ], [ %word, %read ]
  %masked = and i32 %value, 255
  ret i32 %masked
}

define i32 @needed(i32 %a, i32 %b) nounwind {
  %masked = and i32 %a, 255
  %sum = add i32 %masked, %b
  ret i32 %sum
}
