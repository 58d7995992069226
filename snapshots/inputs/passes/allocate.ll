; Arguments that change places pass through a third register, and those that stay are not moved.
;> targets: m3, a64, rv32
;> count 3 @swapped: {{mo?v }}
;> lacks @in_place: {{mo?v }}
;> frame: 0

declare void @next(ptr, ptr)

define void @swapped(ptr %a, ptr %b) nounwind {
  tail call void @next(ptr %b, ptr %a)
  ret void
}

define void @in_place(ptr %a, ptr %b) nounwind {
  tail call void @next(ptr %a, ptr %b)
  ret void
}
