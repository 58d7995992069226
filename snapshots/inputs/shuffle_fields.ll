; Under `minsize`, the registers that have short forms repay their push.
;> targets: m3, rv32
;> flags: -disable-pass=order-nodes
;> lacks [m3]: .w
;> has [m3]: push {r4, r5, r6, r7, lr}
;> count 10 [rv32]: {{a[1-5],}}

; Seven values are live at once, beside the pointer: all eight low registers of Thumb.
define void @rotate(ptr %p) minsize optsize nounwind {
  %p1 = getelementptr i32, ptr %p, i32 2
  %p2 = getelementptr i32, ptr %p, i32 4
  %p3 = getelementptr i32, ptr %p, i32 6
  %p4 = getelementptr i32, ptr %p, i32 8
  %p5 = getelementptr i32, ptr %p, i32 10
  %p6 = getelementptr i32, ptr %p, i32 12
  %a = load i32, ptr %p
  %b = load i32, ptr %p1
  %c = load i32, ptr %p2
  %d = load i32, ptr %p3
  %e = load i32, ptr %p4
  %f = load i32, ptr %p5
  %g = load i32, ptr %p6
  store i32 %g, ptr %p
  store i32 %f, ptr %p1
  store i32 %e, ptr %p2
  store i32 %a, ptr %p3
  store i32 %c, ptr %p4
  store i32 %d, ptr %p5
  store i32 %b, ptr %p6
  ret void
}
