; Loads move down to their uses, so that they need no saved registers; but not out of their order if they are volatile.
; Stores that can pair are brought together.
;> pass: order-nodes
;> targets: m0, a64
;> shrinks @early_loads [m0]
;> lacks @early_loads: push
;> has @volatile_loads [m0]: push
;> unchanged @volatile_loads [m0]
;> has @stores_apart [a64]: stp

define i32 @early_loads(ptr %key, i32 %x0, ptr %other) nounwind minsize optsize "nooutline" {
  %at0 = getelementptr i32, ptr %key, i32 0
  %key0 = load i32, ptr %at0
  %at1 = getelementptr i32, ptr %key, i32 2
  %key1 = load i32, ptr %at1
  %at2 = getelementptr i32, ptr %key, i32 4
  %key2 = load i32, ptr %at2
  %at3 = getelementptr i32, ptr %key, i32 6
  %key3 = load i32, ptr %at3
  %x1 = add i32 %x0, %key3
  %x2 = xor i32 %x1, %key2
  %x3 = add i32 %x2, %key1
  %x4 = xor i32 %x3, %key0
  ret i32 %x4
}

define i32 @volatile_loads(ptr %key, i32 %x0, ptr %other) nounwind minsize optsize "nooutline" {
  %at0 = getelementptr i32, ptr %key, i32 0
  %key0 = load volatile i32, ptr %at0
  %at1 = getelementptr i32, ptr %key, i32 2
  %key1 = load volatile i32, ptr %at1
  %at2 = getelementptr i32, ptr %key, i32 4
  %key2 = load volatile i32, ptr %at2
  %at3 = getelementptr i32, ptr %key, i32 6
  %key3 = load volatile i32, ptr %at3
  %x1 = add i32 %x0, %key3
  %x2 = xor i32 %x1, %key2
  %x3 = add i32 %x2, %key1
  %x4 = xor i32 %x3, %key0
  ret i32 %x4
}

define void @stores_apart(ptr %p, i32 %a, i32 %b) nounwind minsize optsize "nooutline" {
  %sum = add i32 %a, %b
  store i32 %sum, ptr %p
  %product = mul i32 %a, %b
  %next = getelementptr i32, ptr %p, i32 1
  store i32 %product, ptr %next
  ret void
}
