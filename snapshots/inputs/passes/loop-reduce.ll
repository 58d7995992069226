; Addresses step by themselves, with no shifts and no counter beside them. Loads by a loaded index are left alone.
;> pass: loop-reduce
;> targets: m0, m3, a64, rv32, mips
;> fires @streams [m0, m3, rv32, mips]
;> lacks @streams: {{rsb|neg|sll}}
;> unchanged @gathers

; 256 steps over one byte stream and two word streams, inside another loop.
define void @streams(ptr %bytes, ptr %low, ptr %high, i32 %rounds) nounwind {
entry:
  br label %outer
outer:
  %round = phi i32 [ 0, %entry ], [ %next_round, %between ]
  br label %inner
inner:
  %i = phi i32 [ 0, %outer ], [ %next, %inner ]
  %from = getelementptr inbounds i8, ptr %bytes, i32 %i
  %byte = load i8, ptr %from
  %word = zext i8 %byte to i32
  %to_low = getelementptr inbounds i32, ptr %low, i32 %i
  store i32 %word, ptr %to_low
  %to_high = getelementptr inbounds i32, ptr %high, i32 %i
  store i32 %round, ptr %to_high
  %next = add nuw nsw i32 %i, 1
  %ended = icmp eq i32 %next, 256
  br i1 %ended, label %between, label %inner, !llvm.loop !0
between:
  %next_round = add i32 %round, 1
  %over = icmp eq i32 %next_round, %rounds
  br i1 %over, label %done, label %outer
done:
  ret void
}

define void @gathers(ptr %table, ptr %port) nounwind {
entry:
  br label %loop
loop:
  %index = load volatile i32, ptr %port
  %address = getelementptr inbounds i32, ptr %table, i32 %index
  %word = load i32, ptr %address
  %ended = icmp eq i32 %word, 0
  br i1 %ended, label %done, label %loop, !llvm.loop !0
done:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
