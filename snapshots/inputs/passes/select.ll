; One instruction covers two operations, unless the inner one's value is wanted too.
;> targets: m3, a64
;> show: select
;> has @fused: {{(?i)mla|madd}}
;> lacks @shared: {{(?i)mla|madd}}

define i32 @fused(i32 %a, i32 %b, i32 %c) nounwind {
  %product = mul i32 %a, %b
  %sum = add i32 %product, %c
  ret i32 %sum
}

define i32 @shared(i32 %a, i32 %b, i32 %c, ptr %to) nounwind {
  %product = mul i32 %a, %b
  store i32 %product, ptr %to
  %sum = add i32 %product, %c
  ret i32 %sum
}
