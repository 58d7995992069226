; A rare branch that cannot reach goes to a jump after the return, so that the usual way falls through.
;> pass: relay-branches
;> targets: m0
;> fires @far
;> unchanged @near

define void @far(ptr %port, i32 %a) nounwind {
entry:
  %is_rare = icmp eq i32 %a, 7
  br i1 %is_rare, label %rare, label %usual, !prof !0
usual:
  %is_odd = icmp eq i32 %a, 9
  br i1 %is_odd, label %long, label %short, !prof !1
short:
  store volatile i32 %a, ptr %port
  ret void
long:
  store volatile i64 1281023894007607, ptr %port
  store volatile i64 2562047788015215, ptr %port
  store volatile i64 3843071682022823, ptr %port
  store volatile i64 5124095576030430, ptr %port
  store volatile i64 6405119470038038, ptr %port
  store volatile i64 7686143364045646, ptr %port
  store volatile i64 8967167258053254, ptr %port
  store volatile i64 10248191152060861, ptr %port
  store volatile i64 11529215046068469, ptr %port
  store volatile i64 12810238940076077, ptr %port
  store volatile i64 14091262834083685, ptr %port
  store volatile i64 15372286728091292, ptr %port
  store volatile i64 16653310622098900, ptr %port
  store volatile i64 17934334516106508, ptr %port
  store volatile i64 19215358410114116, ptr %port
  store volatile i64 20496382304121723, ptr %port
  store volatile i64 21777406198129331, ptr %port
  store volatile i64 23058430092136939, ptr %port
  store volatile i64 24339453986144546, ptr %port
  store volatile i64 25620477880152154, ptr %port
  store volatile i64 26901501774159762, ptr %port
  store volatile i64 28182525668167370, ptr %port
  store volatile i64 29463549562174977, ptr %port
  store volatile i64 30744573456182585, ptr %port
  store volatile i64 32025597350190193, ptr %port
  store volatile i64 33306621244197801, ptr %port
  store volatile i64 34587645138205408, ptr %port
  store volatile i64 35868669032213016, ptr %port
  store volatile i64 37149692926220624, ptr %port
  store volatile i64 38430716820228232, ptr %port
  store volatile i64 39711740714235839, ptr %port
  store volatile i64 40992764608243447, ptr %port
  store volatile i64 42273788502251055, ptr %port
  store volatile i64 43554812396258662, ptr %port
  store volatile i64 44835836290266270, ptr %port
  store volatile i64 46116860184273878, ptr %port
  store volatile ptr %port, ptr %port
  ret void
rare:
  store volatile i8 0, ptr %port
  ret void
}

define void @near(ptr %port, i32 %a) nounwind {
entry:
  %is_rare = icmp eq i32 %a, 7
  br i1 %is_rare, label %rare, label %usual, !prof !0
usual:
  %is_odd = icmp eq i32 %a, 9
  br i1 %is_odd, label %long, label %short, !prof !1
short:
  store volatile i32 %a, ptr %port
  ret void
long:
  store volatile i64 1281023894007607, ptr %port
  store volatile ptr %port, ptr %port
  ret void
rare:
  store volatile i8 0, ptr %port
  ret void
}

!0 = !{!"branch_weights", i32 1, i32 2000}
!1 = !{!"branch_weights", i32 1, i32 3}
