; Euclid's algorithm, much as `clang -Oz -S -emit-llvm` writes it.
target triple = "thumbv7m-none-eabi"

define i32 @gcd(i32 %first, i32 %second) minsize optsize nounwind {
entry:
  br label %test

test:
  %a = phi i32 [ %first, %entry ], [ %b, %step ]
  %b = phi i32 [ %second, %entry ], [ %remainder, %step ]
  %finished = icmp eq i32 %b, 0
  br i1 %finished, label %done, label %step

step:
  %remainder = urem i32 %a, %b
  br label %test

done:
  ret i32 %a
}
