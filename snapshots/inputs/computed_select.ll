; A select that has become arithmetic serves both ways of the next one, which becomes a branch.
;> targets: rv32, m0
;> show: nothing

define i32 @flags(i32 %bits) nounwind {
  %low = and i32 %bits, 18
  %has_low = icmp eq i32 %low, 18
  %first = select i1 %has_low, i32 10, i32 8
  %high = and i32 %bits, 36
  %has_high = icmp eq i32 %high, 36
  %more = or i32 %first, 4
  %all = select i1 %has_high, i32 %more, i32 %first
  ret i32 %all
}

define i32 @main() nounwind {
  %all = call i32 @flags(i32 54)
  %status = sub i32 %all, 14
  ret i32 %status
}
