@memory = internal global [65536 x i8] zeroinitializer, align 32
@digits = private constant [16 x i8] c"0123456789abcdef"

declare signext i32 @puts(ptr)
declare signext i32 @putchar(i32 signext)
declare void @llvm.memset.p0.i32(ptr, i8, i32, i1)
declare void @llvm.memcpy.p0.p0.i32(ptr, ptr, i32, i1)

define internal void @put_digit(i32 %value) {
  %low = and i32 %value, 15
  %place = getelementptr i8, ptr @digits, i32 %low
  %digit = load i8, ptr %place
  %character = zext i8 %digit to i32
  call i32 @putchar(i32 signext %character)
  ret void
}

; Runs a function on one input, and prints the memory that it leaves.
define internal void @run(ptr %function, ptr %input, i32 %input_bytes, i32 %size) {
entry:
  call void @llvm.memset.p0.i32(ptr @memory, i8 0, i32 %size, i1 false)
  call void @llvm.memcpy.p0.p0.i32(ptr @memory, ptr %input, i32 %input_bytes, i1 false)
  call void %function(ptr @memory)
  br label %print
print:
  %index = phi i32 [0, %entry], [%next, %print]
  %place = getelementptr i8, ptr @memory, i32 %index
  %byte = load i8, ptr %place
  %value = zext i8 %byte to i32
  %high = lshr i32 %value, 4
  call void @put_digit(i32 %high)
  call void @put_digit(i32 %value)
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, %size
  br i1 %more, label %print, label %done
done:
  call i32 @putchar(i32 signext 10)
  ret void
}
