; One division gives the quotient and the remainder, and a load waits for its result. An access steps by a register.
;> targets: soft18, corev
;> count 1 @digits [soft18]: div
;> has @late [soft18]: ldw
;> then @late [soft18]: nop
;> has @column [corev]: {{cv.lhu? \w+, \(a0\), a1}}

define i16 @digits(i16 %number, i16 %base) nounwind {
  %quotient = udiv i16 %number, %base
  %remainder = urem i16 %number, %base
  %sum = add i16 %quotient, %remainder
  ret i16 %sum
}

define i16 @late(ptr %place) nounwind {
  %value = load i16, ptr %place
  %more = add i16 %value, 1
  ret i16 %more
}

define ptr @column(ptr %place, ptr %stride, ptr %to) nounwind {
  %value = load i16, ptr %place
  store i16 %value, ptr %to
  %step = ptrtoint ptr %stride to i32
  %next = getelementptr i8, ptr %place, i32 %step
  ret ptr %next
}
