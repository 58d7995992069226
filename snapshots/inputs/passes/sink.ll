; A value that one arm uses is computed in that arm. A load does not move past a store.
;> pass: sink
;> targets: m0, a64, rv32
;> fires @one_arm
;> unchanged @past_a_store

declare void @use(i32)

define void @one_arm(i32 %a, i32 %b, i1 zeroext %rarely) nounwind {
entry:
  %product = mul i32 %a, %b
  br i1 %rarely, label %arm, label %done
arm:
  call void @use(i32 %product)
  br label %done
done:
  ret void
}

define void @past_a_store(ptr %from, ptr %to, i1 zeroext %rarely) nounwind {
entry:
  %old = load i32, ptr %from
  store ptr %from, ptr %to
  br i1 %rarely, label %arm, label %done
arm:
  call void @use(i32 %old)
  br label %done
done:
  ret void
}
