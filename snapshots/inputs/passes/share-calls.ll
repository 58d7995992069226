; Repeated calls go through a register, but only where that is smaller and a register is free.
;> pass: share-calls
;> targets: m0, m3
;> count 6 @six: blx r
;> lacks @across_blocks: bl tick
;> unchanged @three
;> unchanged @under_pressure

declare void @tick()
declare void @tock()
declare void @five(i32, i32, i32, i32, i32)

; The arguments fill the registers that survive a call.
define void @under_pressure(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e) minsize optsize nounwind "nooutline" {
  call void @five(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e)
  call void @five(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e)
  call void @five(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e)
  call void @five(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e)
  ret void
}

define void @six() minsize optsize nounwind "nooutline" {
  call void @tick()
  call void @tick()
  call void @tick()
  call void @tick()
  call void @tick()
  call void @tick()
  ret void
}

; Three short calls save just what the address costs.
define void @three() minsize optsize nounwind "nooutline" {
  call void @tick()
  call void @tick()
  call void @tick()
  ret void
}

define void @across_blocks(i1 zeroext %which) minsize optsize nounwind "nooutline" {
  br i1 %which, label %left, label %right
left:
  call void @tick()
  call void @tick()
  call void @tock()
  br label %done
right:
  call void @tick()
  call void @tick()
  br label %done
done:
  call void @tick()
  call void @tick()
  ret void
}
