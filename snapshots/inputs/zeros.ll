; Zeros reach phis without blocks or moves of their own.
;> targets: a64, rv32
;> count 1 @five_zeros: {{(mov|li) .*(, #?0|zr)$}}
;> lacks @proved_zero: {{(mov|li) .*(, #?0|zr)$}}
;> has @store_wide_zero [a64]: stp xzr, xzr
;> lacks @compared_by_subtraction [a64]: cmp

; Five ways feed zero to one phi.
define i32 @five_zeros(ptr %p, ptr %q) nounwind {
test0:
  %p0 = getelementptr i32, ptr %p, i32 0
  %v0 = load i32, ptr %p0
  %z0 = icmp slt i32 %v0, 3
  br i1 %z0, label %join, label %test1
test1:
  %p1 = getelementptr i32, ptr %p, i32 8
  %v1 = load i32, ptr %p1
  %z1 = icmp slt i32 %v1, 4
  br i1 %z1, label %join, label %test2
test2:
  %p2 = getelementptr i32, ptr %p, i32 16
  %v2 = load i32, ptr %p2
  %z2 = icmp slt i32 %v2, 5
  br i1 %z2, label %join, label %test3
test3:
  %p3 = getelementptr i32, ptr %p, i32 24
  %v3 = load i32, ptr %p3
  %z3 = icmp slt i32 %v3, 6
  br i1 %z3, label %join, label %test4
test4:
  %p4 = getelementptr i32, ptr %p, i32 32
  %v4 = load i32, ptr %p4
  %z4 = icmp slt i32 %v4, 7
  br i1 %z4, label %join, label %work
work:
  %loaded = load i32, ptr %q
  br label %join
join:
  %result = phi i32 [ 0, %test0 ], [ 0, %test1 ], [ 0, %test2 ], [ 0, %test3 ], [ 0, %test4 ], [ %loaded, %work ]
  store volatile i32 %result, ptr %q
  %sum = add i32 %result, %v0
  ret i32 %sum
}

; The way round a loop that is unrolled by two, into its remainder, starts the index at zero.
define void @round_the_loop(ptr %p, i32 %n) nounwind {
entry:
  %few = icmp ult i32 %n, 2
  br i1 %few, label %remainder, label %pairs
pairs:
  %i = phi i32 [ 0, %entry ], [ %next, %pairs ]
  store volatile i32 %i, ptr %p
  %odd = or i32 %i, 1
  store volatile i32 %odd, ptr %p
  %next = add i32 %i, 2
  %more = icmp ult i32 %odd, %n
  br i1 %more, label %pairs, label %remainder, !llvm.loop !0
remainder:
  %last = phi i32 [ 0, %entry ], [ %next, %pairs ]
  store volatile i32 %last, ptr %p
  ret void
}

; The branch has proved that the register is zero.
define i32 @proved_zero(i32 %x, ptr %p) nounwind {
entry:
  %zero = icmp eq i32 %x, 0
  br i1 %zero, label %done, label %work
work:
  %loaded = load volatile i32, ptr %p
  br label %done
done:
  %result = phi i32 [ 0, %entry ], [ %loaded, %work ]
  ret i32 %result
}

define void @store_wide_zero(ptr %p) nounwind {
  store i128 0, ptr %p
  ret void
}

define i32 @compared_by_subtraction(i32 %a, i32 %b, i32 %c) nounwind {
  %difference = sub i32 %a, %b
  %above = icmp ugt i32 %a, %b
  %result = select i1 %above, i32 %difference, i32 %c
  ret i32 %result
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
