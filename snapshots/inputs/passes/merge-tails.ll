; Blocks that end alike share their ending. Those that differ in their last instruction do not.
;> pass: merge-tails
;> targets: m0, a64, rv32
;> shrinks @alike
;> count 1 @alike: second
;> count 2 @unlike: first

declare void @first(i32)
declare void @second()
declare void @third()

define void @alike(i1 zeroext %which) nounwind minsize optsize "nooutline" {
entry:
  br i1 %which, label %left, label %right
left:
  call void @first(i32 1)
  call void @second()
  br label %done
right:
  call void @first(i32 2)
  call void @second()
  br label %done
done:
  ret void
}

define void @unlike(i1 zeroext %which) nounwind minsize optsize "nooutline" {
entry:
  br i1 %which, label %left, label %right
left:
  call void @first(i32 1)
  call void @second()
  br label %done
right:
  call void @first(i32 2)
  call void @third()
  br label %done
done:
  ret void
}
