; What does not change in a loop is computed before it. A load that the loop's store may change stays.
;> pass: hoist
;> targets: m3, a64, rv32
;> flags: -disable-pass=loop-unroll
;> fires @invariant
;> unchanged @reloaded

define void @invariant(ptr %port, i32 %a, i32 %b) nounwind {
entry:
  br label %loop
loop:
  %product = mul i32 %a, %b
  store volatile i32 %product, ptr %port
  %busy = load volatile i32, ptr %port
  %again = icmp ne i32 %busy, 0
  br i1 %again, label %loop, label %done
done:
  ret void
}

define void @reloaded(ptr %port, ptr %from) nounwind {
entry:
  br label %loop
loop:
  %value = load i32, ptr %from
  store volatile i32 %value, ptr %port
  %busy = load volatile i32, ptr %port
  %again = icmp ne i32 %busy, 0
  br i1 %again, label %loop, label %done
done:
  ret void
}
