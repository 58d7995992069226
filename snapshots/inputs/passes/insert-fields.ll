; Fields that one mask has cleared are inserted one by one, unless they overlap what is kept.
;> pass: insert-fields
;> targets: m0, m3, a64
;> shrinks @two_fields [m3, a64]
;> shrinks @flag [m3, a64]
;> unchanged @two_fields [m0]
;> unchanged @overlapping

define i32 @two_fields(i32 %word, i32 %mode, i32 %divider) nounwind minsize optsize {
  %kept = and i32 %word, -130929
  %mode.moved = shl i32 %mode, 4
  %mode.field = and i32 %mode.moved, 112
  %divider.moved = shl i32 %divider, 8
  %divider.field = and i32 %divider.moved, 130816
  %fields = or i32 %mode.field, %divider.field
  %all = or i32 %fields, %kept
  ret i32 %all
}

define i32 @flag(i32 %word, i1 zeroext %on) nounwind minsize optsize {
  %kept = and i32 %word, -513
  %bit = zext i1 %on to i32
  %field = shl i32 %bit, 9
  %all = or i32 %field, %kept
  ret i32 %all
}

define i32 @overlapping(i32 %word, i32 %mode) nounwind minsize optsize {
  %kept = and i32 %word, -49
  %moved = shl i32 %mode, 4
  %field = and i32 %moved, 112
  %all = or i32 %field, %kept
  ret i32 %all
}
