; Start-up, leaving, and the way to the host. The linker defines the bounds, all on whole words, and `__tdlc_host`.

; It has no frame, since there is no stack yet. The gap is for a convention in which callees write above their own.
define void @_start() naked #1 {
  %top = ptrtoint ptr @__stack_top to $word
  %below = sub $word %top, $home
  call void @llvm.write_register.$word(metadata !0, $word %below)
  call void @rt.start()
  unreachable
}

define void @rt.start() #1 {
entry:
  br label %copy
copy:
  %to = phi ptr [ @__data_start, %entry ], [ %to.next, %copy.word ]
  %from = phi $constant_pointer [ @__data_load, %entry ], [ %from.next, %copy.word ]
  %more.data = icmp ult ptr %to, @__data_end
  br i1 %more.data, label %copy.word, label %clear
copy.word:
  %value = load $word, $constant_pointer %from, align $word_bytes
  store $word %value, ptr %to, align $word_bytes
  %to.next = getelementptr $word, ptr %to, i8 1
  %from.next = getelementptr $word, $constant_pointer %from, i8 1
  br label %copy
clear:
  %at = phi ptr [ @__bss_start, %copy ], [ %at.next, %clear.word ]
  %more.zeros = icmp ult ptr %at, @__bss_end
  br i1 %more.zeros, label %clear.word, label %construct
clear.word:
  store $word 0, ptr %at, align $word_bytes
  %at.next = getelementptr $word, ptr %at, i8 1
  br label %clear
construct:
  call void @rt.call_each(ptr @__preinit_array_start, ptr @__preinit_array_end)
  call void @rt.call_each(ptr @__init_array_start, ptr @__init_array_end)
  %status = call $int @main($int 0, ptr @rt.no_arguments)
  call void @exit($int signext %status)
  unreachable
}

define void @rt.call_each(ptr %first, ptr %end) #0 {
entry:
  br label %test
test:
  %at = phi ptr [ %first, %entry ], [ %next, %call ]
  %more = icmp ult ptr %at, %end
  br i1 %more, label %call, label %done
call:
  %function = load ptr, ptr %at
  call void %function()
  %next = getelementptr ptr, ptr %at, i8 1
  br label %test
done:
  ret void
}

define void @exit($int %status) #1 {
entry:
  br label %test
test:
  %after = phi ptr [ @__fini_array_end, %entry ], [ %at, %destroy ]
  %more = icmp ugt ptr %after, @__fini_array_start
  br i1 %more, label %destroy, label %done
destroy:
  %at = getelementptr ptr, ptr %after, i8 -1
  %function = load ptr, ptr %at
  call void %function()
  br label %test
done:
  call void @_exit($int signext %status)
  unreachable
}

; Where nothing listens at the device, the program waits for ever.
define void @_exit($int %status) #1 {
  %byte = trunc $int %status to i8
  store volatile i8 %byte, ptr getelementptr (i8, ptr @__tdlc_host, i8 8)
  br label %wait
wait:
  br label %wait
}

define void @_Exit($int %status) #1 {
  call void @_exit($int signext %status)
  unreachable
}

define void @abort() #1 {
  store volatile i8 1, ptr getelementptr (i8, ptr @__tdlc_host, i8 16)
  br label %wait
wait:
  br label %wait
}

define signext $int @putchar($int %character) #0 {
  %byte = trunc $int %character to i8
  store volatile i8 %byte, ptr @__tdlc_host
  %written = zext i8 %byte to $int
  ret $int %written
}

define signext $int @puts(ptr %text) #0 {
entry:
  br label %test
test:
  %at = phi ptr [ %text, %entry ], [ %next, %write ]
  %byte = load i8, ptr %at
  %end = icmp eq i8 %byte, 0
  br i1 %end, label %done, label %write
write:
  %character = zext i8 %byte to $int
  call $int @putchar($int signext %character)
  %next = getelementptr i8, ptr %at, i8 1
  br label %test
done:
  %result = tail call signext $int @putchar($int signext 10)
  ret $int %result
}

define void @longjmp(ptr %buffer, $int %value) #1 {
  %is.zero = icmp eq $int %value, 0
  %result = select i1 %is.zero, $int 1, $int %value
  call void @rt.resume(ptr %buffer, $int signext %result)
  unreachable
}

define void @_longjmp(ptr %buffer, $int %value) #1 {
  call void @longjmp(ptr %buffer, $int signext %value)
  unreachable
}
