; A variable in the frame is changed where it lies. A volatile one keeps its load and its store.
;> pass: fold-memory
;> targets: msp430
;> flags: -disable-pass=outline
;> shrinks @counted
;> has @counted: {{add .*, \d\(sp\)}}
;> unchanged @watched

declare void @use(ptr)

define void @counted(i16 %step) nounwind minsize optsize {
  %count = alloca i16
  call void @use(ptr %count)
  %old = load i16, ptr %count
  %new = add i16 %old, %step
  store i16 %new, ptr %count
  call void @use(ptr %count)
  ret void
}

define void @watched(i16 %step) nounwind minsize optsize {
  %count = alloca i16
  call void @use(ptr %count)
  %old = load volatile i16, ptr %count
  %new = add i16 %old, %step
  store volatile i16 %new, ptr %count
  ret void
}
