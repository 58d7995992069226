; Loops are unrolled for speed. Where the description says so, the values that outlive a loop limit that.
;> pass: loop-unroll
;> targets: m0
;> count 7 @one: {{ld[rm]}}
;> count 3 @two: {{ld[rm]}}
;> unchanged @four
;> count 7 @two_exits: {{ld[rm]}}

; Loops that one, two and four values outlive, and one with two exits and a different value at each.
define i32 @one(ptr %words, i32 %count) nounwind {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %add.before = phi i32 [ 1, %entry ], [ %add, %loop ]
  %address = getelementptr inbounds i32, ptr %words, i32 %i
  %word = load i32, ptr %address
  %add = add i32 %add.before, %word
  %next = add i32 %i, 1
  %ended = icmp eq i32 %next, %count
  br i1 %ended, label %done, label %loop
done:
  ret i32 %add
}

define i32 @two(ptr %words, i32 %count) nounwind {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %add.before = phi i32 [ 1, %entry ], [ %add, %loop ]
  %xor.before = phi i32 [ 1, %entry ], [ %xor, %loop ]
  %address = getelementptr inbounds i32, ptr %words, i32 %i
  %word = load i32, ptr %address
  %add = add i32 %add.before, %word
  %xor = xor i32 %xor.before, %word
  %next = add i32 %i, 1
  %ended = icmp eq i32 %next, %count
  br i1 %ended, label %done, label %loop
done:
  %mixed0 = sub i32 %add, %xor
  ret i32 %mixed0
}

define i32 @four(ptr %words, i32 %count) nounwind {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %add.before = phi i32 [ 1, %entry ], [ %add, %loop ]
  %xor.before = phi i32 [ 1, %entry ], [ %xor, %loop ]
  %or.before = phi i32 [ 1, %entry ], [ %or, %loop ]
  %mul.before = phi i32 [ 1, %entry ], [ %mul, %loop ]
  %address = getelementptr inbounds i32, ptr %words, i32 %i
  %word = load i32, ptr %address
  %add = add i32 %add.before, %word
  %xor = xor i32 %xor.before, %word
  %or = or i32 %or.before, %word
  %mul = mul i32 %mul.before, %word
  %next = add i32 %i, 1
  %ended = icmp eq i32 %next, %count
  br i1 %ended, label %done, label %loop
done:
  %mixed0 = sub i32 %add, %xor
  %mixed1 = sub i32 %mixed0, %or
  %mixed2 = sub i32 %mixed1, %mul
  ret i32 %mixed2
}

define i32 @two_exits(ptr %words, i32 %count) nounwind {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %add.before = phi i32 [ 1, %entry ], [ %add, %latch ]
  %xor.before = phi i32 [ 1, %entry ], [ %xor, %latch ]
  %address = getelementptr inbounds i32, ptr %words, i32 %i
  %word = load i32, ptr %address
  %add = add i32 %add.before, %word
  %xor = xor i32 %xor.before, %word
  %found = icmp eq i32 %word, 0
  br i1 %found, label %early, label %latch
latch:
  %next = add i32 %i, 1
  %ended = icmp eq i32 %next, %count
  br i1 %ended, label %done, label %loop
early:
  ret i32 %add
done:
  ret i32 %xor
}
