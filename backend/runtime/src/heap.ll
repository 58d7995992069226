; The heap, between the linker's `__heap_start` and `__heap_end`.
;
; A block is a word with its size, and then the user's bytes, which are aligned. Sizes are multiples of the alignment.
; Free blocks are listed by address, each with the next one in its second word, and neighbours are joined. The first
; that is large enough is taken; failing that, the used part of the heap grows.

; The first free block, and how many bytes of the heap have been handed out.
@rt.free_blocks = global ptr null
@rt.heap_used = global $word 0

; Zero for a size that no block can have.
define $word @rt.block_size($word %size) #0 {
  %with.size = add $word %size, $word_bytes
  %over = add $word %with.size, $alignment
  %beyond = sub $word %over, 1
  %rounded = and $word %beyond, -$alignment
  %wraps = icmp ult $word %over, %size
  %result = select i1 %wraps, $word 0, $word %rounded
  ret $word %result
}

; Where the used part ends.
define ptr @rt.heap_top() #0 {
  %used = load $word, ptr @rt.heap_used
  %aligned = getelementptr i8, ptr @__heap_start, $word $alignment
  %first = getelementptr $word, ptr %aligned, i8 -1
  %top = getelementptr i8, ptr %first, $word %used
  ret ptr %top
}

define i1 @rt.grow_heap($word %bytes) #0 {
  %top = call ptr @rt.heap_top()
  %top.bits = ptrtoint ptr %top to $word
  %left = sub $word ptrtoint (ptr @__heap_end to $word), %top.bits
  %has.any = icmp ule ptr %top, @__heap_end
  %has.enough = icmp ule $word %bytes, %left
  %fits = and i1 %has.any, %has.enough
  %used = load $word, ptr @rt.heap_used
  %added = select i1 %fits, $word %bytes, $word 0
  %grown = add $word %used, %added
  store $word %grown, ptr @rt.heap_used
  ret i1 %fits
}

; Frees all but the first bytes of a block.
define void @rt.trim_block(ptr %block, $word %kept) #0 {
  %size = load $word, ptr %block
  %excess = sub $word %size, %kept
  %has.excess = icmp ne $word %excess, 0
  br i1 %has.excess, label %split, label %done
split:
  %rest = getelementptr i8, ptr %block, $word %kept
  store $word %kept, ptr %block
  store $word %excess, ptr %rest
  call void @rt.free_block(ptr %rest)
  br label %done
done:
  ret void
}

define void @rt.free_block(ptr %freed) #0 {
entry:
  br label %search
; `link` holds the address of `other`. A neighbour is taken off the list, and becomes a part of the block.
search:
  %link = phi ptr [ @rt.free_blocks, %entry ], [ %other.link, %pass ], [ %link, %join ]
  %block = phi ptr [ %freed, %entry ], [ %block, %pass ], [ %lower, %join ]
  %size = load $word, ptr %block
  %end = getelementptr i8, ptr %block, $word %size
  %other = load ptr, ptr %link
  %is.last = icmp eq ptr %other, null
  %is.beyond = icmp ugt ptr %other, %end
  %is.found = or i1 %is.last, %is.beyond
  br i1 %is.found, label %found, label %compare
compare:
  %other.size = load $word, ptr %other
  %other.end = getelementptr i8, ptr %other, $word %other.size
  %other.link = getelementptr $word, ptr %other, i8 1
  %is.apart = icmp ult ptr %other.end, %block
  br i1 %is.apart, label %pass, label %join
pass:
  br label %search
join:
  %after = load ptr, ptr %other.link
  store ptr %after, ptr %link
  %is.before = icmp ult ptr %other, %block
  %lower = select i1 %is.before, ptr %other, ptr %block
  %both = add $word %size, %other.size
  store $word %both, ptr %lower
  br label %search
found:
  %top = call ptr @rt.heap_top()
  %is.top = icmp eq ptr %end, %top
  br i1 %is.top, label %shrink, label %insert
shrink:
  %used = load $word, ptr @rt.heap_used
  %shrunk = sub $word %used, %size
  store $word %shrunk, ptr @rt.heap_used
  ret void
insert:
  %own.link = getelementptr $word, ptr %block, i8 1
  store ptr %other, ptr %own.link
  store ptr %block, ptr %link
  ret void
}

define ptr @malloc($word %size) #0 {
entry:
  %needed = call $word @rt.block_size($word %size)
  %is.possible = icmp ne $word %needed, 0
  br i1 %is.possible, label %search, label %fail
search:
  %link = phi ptr [ @rt.free_blocks, %entry ], [ %own.link, %measure ]
  %block = load ptr, ptr %link
  %is.last = icmp eq ptr %block, null
  br i1 %is.last, label %grow, label %measure
measure:
  %own.link = getelementptr $word, ptr %block, i8 1
  %own.size = load $word, ptr %block
  %fits = icmp uge $word %own.size, %needed
  br i1 %fits, label %take, label %search
take:
  %after = load ptr, ptr %own.link
  store ptr %after, ptr %link
  call void @rt.trim_block(ptr %block, $word %needed)
  ret ptr %own.link
grow:
  %top = call ptr @rt.heap_top()
  %has.grown = call i1 @rt.grow_heap($word %needed)
  br i1 %has.grown, label %new, label %fail
new:
  store $word %needed, ptr %top
  %bytes = getelementptr $word, ptr %top, i8 1
  ret ptr %bytes
fail:
  ret ptr null
}

define void @free(ptr %bytes) #0 {
  %is.null = icmp eq ptr %bytes, null
  br i1 %is.null, label %done, label %free
free:
  %block = getelementptr $word, ptr %bytes, i8 -1
  call void @rt.free_block(ptr %block)
  br label %done
done:
  ret void
}

define ptr @calloc($word %count, $word %size) #0 {
  %product = call {$word, i1} @llvm.umul.with.overflow.$word($word %count, $word %size)
  %total = extractvalue {$word, i1} %product, 0
  %overflows = extractvalue {$word, i1} %product, 1
  br i1 %overflows, label %fail, label %allocate
allocate:
  %bytes = call ptr @malloc($word %total)
  %is.null = icmp eq ptr %bytes, null
  br i1 %is.null, label %fail, label %clear
clear:
  call ptr @memset(ptr %bytes, $int signext 0, $word %total)
  ret ptr %bytes
fail:
  ret ptr null
}

define ptr @realloc(ptr %bytes, $word %size) #0 {
  %is.null = icmp eq ptr %bytes, null
  br i1 %is.null, label %fresh, label %measure
fresh:
  %first = tail call ptr @malloc($word %size)
  ret ptr %first
measure:
  %block = getelementptr $word, ptr %bytes, i8 -1
  %own.size = load $word, ptr %block
  %needed = call $word @rt.block_size($word %size)
  %is.possible = icmp ne $word %needed, 0
  br i1 %is.possible, label %compare, label %fail
compare:
  %fits = icmp ule $word %needed, %own.size
  br i1 %fits, label %shrink, label %larger
shrink:
  call void @rt.trim_block(ptr %block, $word %needed)
  ret ptr %bytes
larger:
  %end = getelementptr i8, ptr %block, $word %own.size
  %top = call ptr @rt.heap_top()
  %is.top = icmp eq ptr %end, %top
  br i1 %is.top, label %extend, label %move
extend:
  %lacking = sub $word %needed, %own.size
  %has.grown = call i1 @rt.grow_heap($word %lacking)
  br i1 %has.grown, label %extended, label %move
extended:
  store $word %needed, ptr %block
  ret ptr %bytes
move:
  %new = call ptr @malloc($word %size)
  %has.failed = icmp eq ptr %new, null
  br i1 %has.failed, label %fail, label %copy
copy:
  %held = sub $word %own.size, $word_bytes
  call ptr @memcpy(ptr %new, ptr %bytes, $word %held)
  call void @rt.free_block(ptr %block)
  ret ptr %new
fail:
  ret ptr null
}

; Takes enough for any alignment, and frees what lies before the aligned bytes.
define ptr @aligned_alloc($word %alignment, $word %size) #0 {
  %padded = add $word %size, %alignment
  %mask = sub $word %alignment, 1
  %lesser.bits = xor $word %alignment, %mask
  %is.power = icmp ugt $word %lesser.bits, %mask
  %is.small = icmp uge $word %padded, %size
  %is.possible = and i1 %is.power, %is.small
  br i1 %is.possible, label %allocate, label %fail
allocate:
  %bytes = call ptr @malloc($word %padded)
  %address = ptrtoint ptr %bytes to $word
  %negated = sub $word 0, %address
  %skipped = and $word %negated, %mask
  %is.aligned = icmp eq $word %skipped, 0
  br i1 %is.aligned, label %done, label %split
split:
  %head = getelementptr $word, ptr %bytes, i8 -1
  %block = getelementptr i8, ptr %head, $word %skipped
  %whole = load $word, ptr %head
  %rest = sub $word %whole, %skipped
  store $word %rest, ptr %block
  store $word %skipped, ptr %head
  call void @rt.free_block(ptr %head)
  br label %done
done:
  %aligned = getelementptr i8, ptr %bytes, $word %skipped
  ret ptr %aligned
fail:
  ret ptr null
}
