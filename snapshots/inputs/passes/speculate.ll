; Arithmetic moves up while a branch waits for a load. A load stays behind the test that guards it.
;> pass: speculate
;> targets: e76
;> fires @computes
;> unchanged @loads

define void @computes(ptr %p, i32 %a, i32 %b) nounwind {
entry:
  %x = load i32, ptr %p
  %none = icmp eq i32 %x, 0
  br i1 %none, label %done, label %work
work:
  %y = xor i32 %a, %b
  store i32 %y, ptr %p
  br label %done
done:
  ret void
}

define void @loads(ptr %p, ptr %q) nounwind {
entry:
  %x = load i32, ptr %p
  %none = icmp eq i32 %x, 0
  br i1 %none, label %done, label %work
work:
  %y = load i32, ptr %q
  store i32 %y, ptr %p
  br label %done
done:
  ret void
}
