; Memory is an operand: of one instruction that changes it, of one with two symbols, and of a comparison.
;> targets: msp430
;> instructions @bump: 2
;> has @copy: mov &from, &to
;> has @is_ready: {{bit|cmp}}
;> lacks @is_ready: push

@from = external global i16
@to = external global i16

define void @bump(ptr %counter) nounwind minsize optsize {
  %old = load i16, ptr %counter
  %new = add i16 %old, 1
  store i16 %new, ptr %counter
  ret void
}

define void @copy() nounwind minsize optsize {
  %value = load i16, ptr @from
  store i16 %value, ptr @to
  ret void
}

define i16 @is_ready(i16 %a, i16 %b) nounwind minsize optsize {
  %state = load i16, ptr @from
  %is.ready = icmp eq i16 %state, 5
  %chosen = select i1 %is.ready, i16 %a, i16 %b
  ret i16 %chosen
}
