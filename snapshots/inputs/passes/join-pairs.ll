; A result of zero joins the end of the frame, where one instruction does both. Another result does not.
;> pass: join-pairs
;> targets: rv32
;> flags: -mattr=+zcmp
;> shrinks @zero
;> has @zero: cm.popretz
;> unchanged @one

declare void @work()

define i32 @zero() nounwind minsize optsize {
  call void @work()
  ret i32 0
}

define i32 @one() nounwind minsize optsize {
  call void @work()
  ret i32 1
}
