; While one shared address gets its mode bit, the other is already in a register, and no argument register is free.
;> targets: m0
;> show: nothing

define i64 @add(i64 %a, i64 %b) nounwind {
  %sum = add i64 %a, %b
  ret i64 %sum
}

define i64 @mix(i64 %a, i64 %b) nounwind {
  %sum = add i64 %a, %b
  %next = add i64 %sum, 1
  ret i64 %next
}

define i32 @main() minsize optsize nounwind "nooutline" {
  call void asm sideeffect "", "~{r4},~{r5}"()
  %v0 = add i64 0, 1
  %v1 = call i64 @add(i64 %v0, i64 %v0)
  %v2 = call i64 @mix(i64 %v1, i64 %v1)
  %v3 = call i64 @add(i64 %v2, i64 %v2)
  %v4 = call i64 @mix(i64 %v3, i64 %v3)
  %v5 = call i64 @add(i64 %v4, i64 %v4)
  %v6 = call i64 @mix(i64 %v5, i64 %v5)
  %v7 = call i64 @add(i64 %v6, i64 %v6)
  %v8 = call i64 @mix(i64 %v7, i64 %v7)
  %v9 = call i64 @add(i64 %v8, i64 %v8)
  %v10 = call i64 @mix(i64 %v9, i64 %v9)
  %v11 = call i64 @add(i64 %v10, i64 %v10)
  %v12 = call i64 @mix(i64 %v11, i64 %v11)
  %v13 = call i64 @add(i64 %v12, i64 %v12)
  %v14 = call i64 @mix(i64 %v13, i64 %v13)
  %v15 = call i64 @add(i64 %v14, i64 %v14)
  %v16 = call i64 @mix(i64 %v15, i64 %v15)
  %v17 = call i64 @mix(i64 %v16, i64 %v16)
  %v18 = call i64 @mix(i64 %v17, i64 %v17)
  %wrong = icmp ne i64 %v18, 349527
  %status = zext i1 %wrong to i32
  ret i32 %status
}
