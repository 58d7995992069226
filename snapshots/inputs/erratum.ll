; With the workaround for the Cortex-A53's erratum 835769, no multiply-add of 64 bits is used. Narrower ones are.
;> targets: a64
;> flags: -mattr=+fix-cortex-a53-835769
;> lacks @wide: {{madd|msub}}
;> has @narrow: madd

define i64 @wide(i64 %a, i64 %b, i32 %c, ptr %p) nounwind {
  %loaded = load i64, ptr %p
  %product = mul i64 %a, %b
  %sum = add i64 %product, %loaded
  %extended = sext i32 %c to i64
  %scaled = mul i64 %extended, 1000003
  %total = add i64 %scaled, %sum
  %remainder = urem i64 %total, %b
  ret i64 %remainder
}

define i32 @narrow(i32 %a, i32 %b, ptr %p) nounwind {
  %loaded = load i32, ptr %p
  %product = mul i32 %a, %b
  %sum = add i32 %product, %loaded
  ret i32 %sum
}
