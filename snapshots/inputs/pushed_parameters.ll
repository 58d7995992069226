; The push spills a parameter that must outlive a call with no register left, but not one that the result overwrites.
;> targets: m0
;> lacks: {{str r[1-3], \[sp}}

declare i32 @next()

define i32 @crowded(ptr %p, i32 %a, i32 %b, i32 %c) nounwind minsize optsize {
  %first = call i32 @next()
  %second = call i32 @next()
  %third = call i32 @next()
  call void asm sideeffect "", "~{r4},~{r5},~{r6},~{r7},~{r0},~{r1},~{r2},~{r3},~{r8},~{r9},~{r10},~{r11},~{r12},~{lr}"()
  store volatile i32 %a, ptr %p
  store volatile i32 %b, ptr %p
  store volatile i32 %c, ptr %p
  store volatile i32 %first, ptr %p
  store volatile i32 %second, ptr %p
  store volatile i32 %third, ptr %p
  ret i32 %a
}
