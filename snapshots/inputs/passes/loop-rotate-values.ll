; After a rotated loop, its phis stand for what they were about to become: in the loop round it, and in the next one.
;> pass: loop-rotate
;> targets: m3
;> shrinks @nested

@sink = global i32 0

define i32 @nested(i32 %seed) nounwind minsize optsize noinline {
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i.next, %latch ]
  %a = phi i32 [ %seed, %entry ], [ %b, %latch ]
  %b = phi i32 [ 100, %entry ], [ %sum, %latch ]
  %done = icmp eq i32 %i, 3
  br i1 %done, label %between, label %start
start:
  br label %inner
inner:
  %j = phi i32 [ 0, %start ], [ %j.next, %body ]
  %sum = phi i32 [ %a, %start ], [ %sum.next, %body ]
  %over = icmp eq i32 %j, 4
  br i1 %over, label %latch, label %body
body:
  %sum.next = add i32 %sum, %j
  store volatile i32 %sum, ptr @sink
  %j.next = add i32 %j, 1
  br label %inner
latch:
  %i.next = add i32 %i, 1
  br label %outer
between:
  br label %second
second:
  %k = phi i32 [ 0, %between ], [ %k.next, %again ]
  %last = phi i32 [ 0, %between ], [ %a, %again ]
  %ends = icmp eq i32 %k, 2
  br i1 %ends, label %exit, label %again
again:
  store volatile i32 %k, ptr @sink
  %k.next = add i32 %k, 1
  br label %second
exit:
  %high = mul i32 %last, 1000
  %both = add i32 %high, %b
  %all = add i32 %both, %i
  ret i32 %all
}

define i32 @main() {
  %result = call i32 @nested(i32 1)
  %wrong = icmp ne i32 %result, 106016
  %status = zext i1 %wrong to i32
  ret i32 %status
}
