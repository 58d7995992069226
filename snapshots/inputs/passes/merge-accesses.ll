; Neighbouring accesses become one, and a store shrinks to the byte that changes. Nothing passes an access that may
; overlap it, volatile accesses stay as they are, and so do misaligned ones where the CPU lacks those.
;> pass: merge-accesses
;> targets: m0, m3, a64, rv32
;> shrinks @halfword
;> unchanged @store_between
;> unchanged @volatile
;> shrinks @constants
;> unchanged @load_between
;> unchanged @misaligned [m0, rv32]
;> has @big_endian [m3, a64]: rev
;> shrinks @two_fields
;> has @one_flag [m0]: strb

define i32 @halfword(ptr %p, ptr %other) nounwind minsize optsize "nooutline" {
  %next = getelementptr i8, ptr %p, i32 1
  %first = load i8, ptr %p, align 2
  %second = load i8, ptr %next
  %low = zext i8 %first to i32
  %wide = zext i8 %second to i32
  %high = shl i32 %wide, 8
  %both = or i32 %high, %low
  ret i32 %both
}

define i32 @store_between(ptr %p, ptr %other) nounwind minsize optsize "nooutline" {
  %next = getelementptr i8, ptr %p, i32 1
  %first = load i8, ptr %p, align 2
  store i8 0, ptr %other
  %second = load i8, ptr %next
  %low = zext i8 %first to i32
  %wide = zext i8 %second to i32
  %high = shl i32 %wide, 8
  %both = or i32 %high, %low
  ret i32 %both
}

define i32 @volatile(ptr %p, ptr %other) nounwind minsize optsize "nooutline" {
  %next = getelementptr i8, ptr %p, i32 1
  %first = load volatile i8, ptr %p, align 2
  %second = load volatile i8, ptr %next
  %low = zext i8 %first to i32
  %wide = zext i8 %second to i32
  %high = shl i32 %wide, 8
  %both = or i32 %high, %low
  ret i32 %both
}

define void @constants(ptr %p, ptr %other) nounwind minsize optsize "nooutline" {
  %next = getelementptr i8, ptr %p, i32 1
  store i8 7, ptr %p, align 2
  store i8 0, ptr %next
  ret void
}

define void @load_between(ptr %p, ptr %other) nounwind minsize optsize "nooutline" {
  %next = getelementptr i8, ptr %p, i32 1
  store i8 7, ptr %p, align 2
  %seen = load i32, ptr %other
  %far = getelementptr i8, ptr %p, i32 8
  store i32 %seen, ptr %far
  store i8 0, ptr %next
  ret void
}

define void @misaligned(ptr %p, ptr %other) nounwind minsize optsize "nooutline" {
  %next = getelementptr i8, ptr %p, i32 1
  store i8 7, ptr %p, align 1
  store i8 0, ptr %next
  ret void
}

define void @big_endian(ptr %p, i32 %value) nounwind minsize optsize "nooutline" {
  %at0 = getelementptr i8, ptr %p, i32 0
  %shifted0 = lshr i32 %value, 24
  %byte0 = trunc i32 %shifted0 to i8
  store i8 %byte0, ptr %at0, align 4
  %at1 = getelementptr i8, ptr %p, i32 1
  %shifted1 = lshr i32 %value, 16
  %byte1 = trunc i32 %shifted1 to i8
  store i8 %byte1, ptr %at1
  %at2 = getelementptr i8, ptr %p, i32 2
  %shifted2 = lshr i32 %value, 8
  %byte2 = trunc i32 %shifted2 to i8
  store i8 %byte2, ptr %at2
  %at3 = getelementptr i8, ptr %p, i32 3
  %shifted3 = lshr i32 %value, 0
  %byte3 = trunc i32 %shifted3 to i8
  store i8 %byte3, ptr %at3
  ret void
}

define i1 @two_fields(ptr %p) nounwind minsize optsize "nooutline" {
  %next = getelementptr i8, ptr %p, i32 1
  %kind = load i8, ptr %p, align 2
  %flags = load i8, ptr %next
  %is_kind = icmp eq i8 %kind, 4
  %is_plain = icmp eq i8 %flags, 0
  %both = and i1 %is_kind, %is_plain
  ret i1 %both
}

define void @one_flag(ptr %p) nounwind minsize optsize "nooutline" {
  %old = load i32, ptr %p
  %new = or i32 %old, 65536
  store i32 %new, ptr %p
  ret void
}
