; Prints "H" by way of a 32-bit division, and returns the first byte of 0x01020304 in memory.
@table = global [3 x i32] [i32 100000, i32 -7, i32 16909060]
@place = global ptr getelementptr (i32, ptr @table, i16 2)
declare i16 @putchar(i16)
define i16 @main() {
  %a = load volatile i32, ptr @table
  %b = load volatile i32, ptr getelementptr (i32, ptr @table, i16 1)
  %quotient = sdiv i32 %a, %b
  %letter = trunc i32 %quotient to i16
  %negated = sub i16 -14213, %letter
  call i16 @putchar(i16 %negated)
  %place = load volatile ptr, ptr @place
  %first = load i8, ptr %place
  %status = zext i8 %first to i16
  ret i16 %status
}
