; Memory and strings. Copying and filling go by words while the addresses allow.

; It copies upwards, which `memmove` relies on.
define ptr @rt.copy_up(ptr %to, ptr %from, $word %size) #0 {
entry:
  %to.bits = ptrtoint ptr %to to $word
  %from.bits = ptrtoint ptr %from to $word
  %either = or $word %to.bits, %from.bits
  %odd = urem $word %either, $word_bytes
  %aligned = icmp eq $word %odd, 0
  br i1 %aligned, label %words, label %bytes
words:
  %w.to = phi ptr [ %to, %entry ], [ %w.to.next, %word ]
  %w.from = phi ptr [ %from, %entry ], [ %w.from.next, %word ]
  %w.left = phi $word [ %size, %entry ], [ %w.left.next, %word ]
  %has.word = icmp uge $word %w.left, $word_bytes
  br i1 %has.word, label %word, label %bytes
word:
  %w = load $word, ptr %w.from, align $word_bytes
  store $word %w, ptr %w.to, align $word_bytes
  %w.to.next = getelementptr $word, ptr %w.to, i8 1
  %w.from.next = getelementptr $word, ptr %w.from, i8 1
  %w.left.next = sub $word %w.left, $word_bytes
  br label %words
bytes:
  %b.to = phi ptr [ %to, %entry ], [ %w.to, %words ], [ %b.to.next, %byte ]
  %b.from = phi ptr [ %from, %entry ], [ %w.from, %words ], [ %b.from.next, %byte ]
  %b.left = phi $word [ %size, %entry ], [ %w.left, %words ], [ %b.left.next, %byte ]
  %has.byte = icmp ne $word %b.left, 0
  br i1 %has.byte, label %byte, label %done
byte:
  %b = load i8, ptr %b.from
  store i8 %b, ptr %b.to
  %b.to.next = getelementptr i8, ptr %b.to, i8 1
  %b.from.next = getelementptr i8, ptr %b.from, i8 1
  %b.left.next = sub $word %b.left, 1
  br label %bytes
done:
  ret ptr %to
}

define ptr @memcpy(ptr %to, ptr %from, $word %size) #0 {
  %result = tail call ptr @rt.copy_up(ptr %to, ptr %from, $word %size)
  ret ptr %result
}

define ptr @mempcpy(ptr %to, ptr %from, $word %size) #0 {
  call ptr @rt.copy_up(ptr %to, ptr %from, $word %size)
  %end = getelementptr i8, ptr %to, $word %size
  ret ptr %end
}

define ptr @memmove(ptr %to, ptr %from, $word %size) #0 {
entry:
  %to.bits = ptrtoint ptr %to to $word
  %from.bits = ptrtoint ptr %from to $word
  %ahead = sub $word %to.bits, %from.bits
  %overlaps = icmp ult $word %ahead, %size
  br i1 %overlaps, label %down, label %up
up:
  %result = tail call ptr @rt.copy_up(ptr %to, ptr %from, $word %size)
  ret ptr %result
down:
  %left = phi $word [ %size, %entry ], [ %index, %down ]
  %index = sub $word %left, 1
  %source = getelementptr i8, ptr %from, $word %index
  %destination = getelementptr i8, ptr %to, $word %index
  %byte = load i8, ptr %source
  store i8 %byte, ptr %destination
  %more = icmp ne $word %index, 0
  br i1 %more, label %down, label %done
done:
  ret ptr %to
}

define ptr @memset(ptr %to, $int %value, $word %size) #0 {
entry:
  %b = trunc $int %value to i8
  %to.bits = ptrtoint ptr %to to $word
  %odd = urem $word %to.bits, $word_bytes
  %aligned = icmp eq $word %odd, 0
  br i1 %aligned, label %spread, label %bytes
spread:
  %x1 = zext i8 %b to i64
  %s1 = shl i64 %x1, 8
  %x2 = or i64 %x1, %s1
  %s2 = shl i64 %x2, 16
  %x4 = or i64 %x2, %s2
  %s4 = shl i64 %x4, 32
  %x8 = or i64 %x4, %s4
  %w.pointer = inttoptr i64 %x8 to ptr
  %w = ptrtoint ptr %w.pointer to $word
  br label %words
words:
  %w.to = phi ptr [ %to, %spread ], [ %w.to.next, %word ]
  %w.left = phi $word [ %size, %spread ], [ %w.left.next, %word ]
  %has.word = icmp uge $word %w.left, $word_bytes
  br i1 %has.word, label %word, label %bytes
word:
  store $word %w, ptr %w.to, align $word_bytes
  %w.to.next = getelementptr $word, ptr %w.to, i8 1
  %w.left.next = sub $word %w.left, $word_bytes
  br label %words
bytes:
  %b.to = phi ptr [ %to, %entry ], [ %w.to, %words ], [ %b.to.next, %byte ]
  %b.left = phi $word [ %size, %entry ], [ %w.left, %words ], [ %b.left.next, %byte ]
  %has.byte = icmp ne $word %b.left, 0
  br i1 %has.byte, label %byte, label %done
byte:
  store i8 %b, ptr %b.to
  %b.to.next = getelementptr i8, ptr %b.to, i8 1
  %b.left.next = sub $word %b.left, 1
  br label %bytes
done:
  ret ptr %to
}

; The difference of the first bytes that differ, within a count, and if `%is.text` up to a zero.
define signext $int @rt.difference(ptr %a, ptr %b, $word %size, i1 zeroext %is.text) #0 {
entry:
  br label %test
test:
  %index = phi $word [ 0, %entry ], [ %next, %same ]
  %more = icmp ne $word %index, %size
  br i1 %more, label %compare, label %equal
compare:
  %a.at = getelementptr i8, ptr %a, $word %index
  %b.at = getelementptr i8, ptr %b, $word %index
  %a.byte = load i8, ptr %a.at
  %b.byte = load i8, ptr %b.at
  %x = zext i8 %a.byte to $int
  %y = zext i8 %b.byte to $int
  %differ = icmp ne $int %x, %y
  br i1 %differ, label %unequal, label %same
same:
  %next = add $word %index, 1
  %is.zero = icmp eq $int %x, 0
  %ends = and i1 %is.zero, %is.text
  br i1 %ends, label %equal, label %test
unequal:
  %difference = sub $int %x, %y
  ret $int %difference
equal:
  ret $int 0
}

define signext $int @memcmp(ptr %a, ptr %b, $word %size) #0 {
  %result = tail call signext $int @rt.difference(ptr %a, ptr %b, $word %size, i1 zeroext false)
  ret $int %result
}

define signext $int @bcmp(ptr %a, ptr %b, $word %size) #0 {
  %result = tail call signext $int @rt.difference(ptr %a, ptr %b, $word %size, i1 zeroext false)
  ret $int %result
}

define signext $int @strncmp(ptr %a, ptr %b, $word %size) #0 {
  %result = tail call signext $int @rt.difference(ptr %a, ptr %b, $word %size, i1 zeroext true)
  ret $int %result
}

define signext $int @strcmp(ptr %a, ptr %b) #0 {
  %result = tail call signext $int @rt.difference(ptr %a, ptr %b, $word -1, i1 zeroext true)
  ret $int %result
}

; The index of the first such byte, or the count if there is none within it.
define $word @rt.find(ptr %start, i8 %wanted, $word %size) #0 {
entry:
  br label %test
test:
  %index = phi $word [ 0, %entry ], [ %next, %look ]
  %more = icmp ne $word %index, %size
  br i1 %more, label %look, label %done
look:
  %at = getelementptr i8, ptr %start, $word %index
  %byte = load i8, ptr %at
  %next = add $word %index, 1
  %found = icmp eq i8 %byte, %wanted
  br i1 %found, label %done, label %test
done:
  ret $word %index
}

define $word @strlen(ptr %text) #0 {
  %length = tail call $word @rt.find(ptr %text, i8 0, $word -1)
  ret $word %length
}

define $word @strnlen(ptr %text, $word %size) #0 {
  %length = tail call $word @rt.find(ptr %text, i8 0, $word %size)
  ret $word %length
}

define ptr @memchr(ptr %start, $int %value, $word %size) #0 {
  %byte = trunc $int %value to i8
  %index = call $word @rt.find(ptr %start, i8 %byte, $word %size)
  %at = getelementptr i8, ptr %start, $word %index
  %found = icmp ne $word %index, %size
  %result = select i1 %found, ptr %at, ptr null
  ret ptr %result
}

define ptr @strchr(ptr %text, $int %value) #0 {
  %length = call $word @rt.find(ptr %text, i8 0, $word -1)
  %size = add $word %length, 1
  %result = tail call ptr @memchr(ptr %text, $int signext %value, $word %size)
  ret ptr %result
}

define ptr @strrchr(ptr %text, $int %value) #0 {
entry:
  %wanted = trunc $int %value to i8
  br label %look
look:
  %at = phi ptr [ %text, %entry ], [ %next, %look ]
  %earlier = phi ptr [ null, %entry ], [ %last, %look ]
  %byte = load i8, ptr %at
  %found = icmp eq i8 %byte, %wanted
  %last = select i1 %found, ptr %at, ptr %earlier
  %next = getelementptr i8, ptr %at, i8 1
  %ends = icmp eq i8 %byte, 0
  br i1 %ends, label %done, label %look
done:
  ret ptr %last
}

define ptr @stpcpy(ptr %to, ptr %from) #0 {
  %length = call $word @rt.find(ptr %from, i8 0, $word -1)
  %size = add $word %length, 1
  call ptr @rt.copy_up(ptr %to, ptr %from, $word %size)
  %end = getelementptr i8, ptr %to, $word %length
  ret ptr %end
}

define ptr @strcpy(ptr %to, ptr %from) #0 {
  call ptr @stpcpy(ptr %to, ptr %from)
  ret ptr %to
}

define ptr @strcat(ptr %to, ptr %from) #0 {
  %length = call $word @rt.find(ptr %to, i8 0, $word -1)
  %end = getelementptr i8, ptr %to, $word %length
  call ptr @stpcpy(ptr %end, ptr %from)
  ret ptr %to
}

define ptr @strncpy(ptr %to, ptr %from, $word %size) #0 {
  %length = call $word @rt.find(ptr %from, i8 0, $word %size)
  call ptr @rt.copy_up(ptr %to, ptr %from, $word %length)
  %end = getelementptr i8, ptr %to, $word %length
  %rest = sub $word %size, %length
  call ptr @memset(ptr %end, $int signext 0, $word %rest)
  ret ptr %to
}

define i1 @rt.are_equal(ptr %left, ptr %right, $word %size) #0 {
  %order = call $int @memcmp(ptr %left, ptr %right, $word %size)
  %equal = icmp eq $int %order, 0
  ret i1 %equal
}

define void @rt.exchange(ptr %at, ptr %new, ptr %old, $word %size) #0 {
entry:
  br label %test
test:
  %index = phi $word [ 0, %entry ], [ %next, %swap ]
  %more = icmp ult $word %index, %size
  br i1 %more, label %swap, label %done
swap:
  %place = getelementptr i8, ptr %at, $word %index
  %from = getelementptr i8, ptr %new, $word %index
  %to = getelementptr i8, ptr %old, $word %index
  %before = load i8, ptr %place
  %after = load i8, ptr %from
  store i8 %after, ptr %place
  store i8 %before, ptr %to
  %next = add $word %index, 1
  br label %test
done:
  ret void
}
