; A jump to a return becomes a return. A long ending is not copied.
;> pass: copy-exits
;> targets: m0, a64, rv32
;> flags: -disable-pass=copy-tails
;> fires @short
;> unchanged @long

define void @short(ptr %port, i32 %a, i1 zeroext %which) nounwind {
entry:
  br i1 %which, label %left, label %right
left:
  store volatile i32 %a, ptr %port
  br label %done
right:
  store volatile i8 0, ptr %port
  br label %done
done:
  ret void
}

define void @long(ptr %port, i32 %a, i1 zeroext %which) nounwind {
entry:
  br i1 %which, label %left, label %right
left:
  store volatile i32 %a, ptr %port
  br label %done
right:
  store volatile i8 0, ptr %port
  br label %done
done:
  store volatile ptr %port, ptr %port
  store volatile ptr %port, ptr %port
  store volatile ptr %port, ptr %port
  store volatile ptr %port, ptr %port
  store volatile ptr %port, ptr %port
  store volatile ptr %port, ptr %port
  ret void
}
