; Accesses at constant distances from one sum share it, and take the constants as offsets.
;> pass: offsets
;> targets: m0, m3, rv32
;> shrinks @three_fields
;> count 1 @three_fields: add
;> unchanged @one_index

define void @three_fields(ptr %log, i32 %at, i8 %value) nounwind minsize optsize {
  %i = add i32 %at, 1
  %j = add i32 %at, 5
  %k = add i32 %at, 9
  %first = getelementptr i8, ptr %log, i32 %i
  %second = getelementptr i8, ptr %log, i32 %j
  %third = getelementptr i8, ptr %log, i32 %k
  store i8 %value, ptr %first
  store i8 %value, ptr %second
  store i8 %value, ptr %third
  ret void
}

define void @one_index(ptr %log, i32 %at, i8 %value) nounwind minsize optsize {
  %only = getelementptr i8, ptr %log, i32 %at
  store i8 %value, ptr %only
  ret void
}
