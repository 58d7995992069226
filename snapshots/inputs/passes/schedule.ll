; Loads move above a store that cannot touch them, so that one's latency passes during the other's work.
;> pass: schedule
;> targets: e76
;> flags: -disable-pass=reschedule
;> has @apart: 4(a1)
;> then @apart: mul
;> then @apart: mul
;> then @apart: sw
;> unchanged @together
;> unchanged @watched
;> unchanged @small

define void @apart(ptr noalias %to, ptr noalias %from) nounwind {
  %a = load i32, ptr %from
  %x = mul i32 %a, %a
  store i32 %x, ptr %to
  %from1 = getelementptr i8, ptr %from, i32 4
  %b = load i32, ptr %from1
  %y = mul i32 %b, %b
  %to1 = getelementptr i8, ptr %to, i32 4
  store i32 %y, ptr %to1
  ret void
}

define void @together(ptr %to, ptr %from) nounwind {
  %a = load i32, ptr %from
  %x = mul i32 %a, %a
  store i32 %x, ptr %to
  %from1 = getelementptr i8, ptr %from, i32 4
  %b = load i32, ptr %from1
  %y = mul i32 %b, %b
  %to1 = getelementptr i8, ptr %to, i32 4
  store i32 %y, ptr %to1
  ret void
}

define void @watched(ptr noalias %to, ptr noalias %from) nounwind {
  %a = load volatile i32, ptr %from
  %x = mul i32 %a, %a
  store volatile i32 %x, ptr %to
  %b = load volatile i32, ptr %from
  %y = mul i32 %b, %b
  store volatile i32 %y, ptr %to
  ret void
}

define void @small(ptr noalias %to, ptr noalias %from) nounwind minsize optsize {
  %a = load i32, ptr %from
  %x = mul i32 %a, %a
  store i32 %x, ptr %to
  %from1 = getelementptr i8, ptr %from, i32 4
  %b = load i32, ptr %from1
  %y = mul i32 %b, %b
  %to1 = getelementptr i8, ptr %to, i32 4
  store i32 %y, ptr %to1
  ret void
}
