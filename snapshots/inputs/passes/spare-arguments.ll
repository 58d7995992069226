; A local function pushes its argument registers along with the others, so its caller need not keep copies.
;> pass: spare-arguments
;> targets: m0, m3
;> shrinks @calls_local
;> lacks @calls_local: mov
;> has @local: push {r0, r1,
;> unchanged @global
;> unchanged @jumper
;> unchanged @calls_global

declare void @elsewhere()

define void @calls_local(ptr %state, i32 %count) nounwind minsize optsize "nooutline" {
  call void @local(ptr %state, i32 %count)
  call void @local(ptr %state, i32 %count)
  ret void
}

define internal void @local(ptr %state, i32 %count) nounwind minsize optsize noinline "nooutline" {
  call void @elsewhere()
  store volatile i32 %count, ptr %state
  ret void
}

define void @calls_global(ptr %state, i32 %count) nounwind minsize optsize "nooutline" {
  call void @global(ptr %state, i32 %count)
  call void @global(ptr %state, i32 %count)
  ret void
}

define void @global(ptr %state, i32 %count) nounwind minsize optsize noinline "nooutline" {
  call void @elsewhere()
  store volatile i32 %count, ptr %state
  ret void
}

define void @calls_jumper(ptr %next) nounwind minsize optsize "nooutline" {
  call void @jumper(ptr %next, i32 1)
  ret void
}

define internal void @jumper(ptr %next, i32 %count) nounwind minsize optsize noinline "nooutline" {
  tail call void %next(i32 %count, i32 1, i32 2, i32 3)
  ret void
}
