; Code that cannot be read holds no literal and no table.
;> targets: m0, m23, m4f
;> flags: -mattr=+execute-only
;> lacks: {{\.LCP|\.Lpool|\[pc|ldr\S* r\d+, \.L|tb[bh]}}
;> has @far_field [m0]: :upper8_15:table
;> has @far_field [m23, m4f]: :lower16:table

@table = global [20000 x i32] zeroinitializer
@seed = global i32 3
@third = global double 0x3FD5555555555555

; The offset is too large for the addend of an instruction.
define ptr @far_field() noinline {
  ret ptr getelementptr (i8, ptr @table, i32 70000)
}

define double @constant() noinline {
  ret double 0x3FD5555555555555
}

; A constant may be needed between a comparison and its use.
define i32 @choose(i32 %a) noinline {
  %small = icmp ult i32 %a, 5
  %chosen = select i1 %small, i32 305419896, i32 -559038737
  ret i32 %chosen
}

define i32 @dispatch(i32 %a) noinline {
  switch i32 %a, label %other [i32 0, label %a0  i32 1, label %a1  i32 2, label %a2  i32 3, label %a3
                               i32 4, label %a4  i32 5, label %a5  i32 6, label %a6  i32 7, label %a7]
a0: ret i32 9
a1: ret i32 4
a2: ret i32 7
a3: ret i32 305419896
a4: ret i32 1
a5: ret i32 8
a6: ret i32 2
a7: ret i32 6
other: ret i32 0
}

define i32 @main() {
  %seed = load volatile i32, ptr @seed
  %chosen = call i32 @choose(i32 %seed)
  %found = call i32 @dispatch(i32 %seed)
  %words = xor i32 %chosen, %found
  %field = call ptr @far_field()
  %end = ptrtoint ptr %field to i32
  %start = ptrtoint ptr @table to i32
  %distance = sub i32 %end, %start
  %addresses = xor i32 %distance, 70000
  %made = call double @constant()
  %bits = bitcast double %made to i64
  %stored = load volatile i64, ptr @third
  %differs = icmp ne i64 %bits, %stored
  %floats = zext i1 %differs to i32
  %some = or i32 %words, %addresses
  %all = or i32 %some, %floats
  %failed = icmp ne i32 %all, 0
  %status = zext i1 %failed to i32
  ret i32 %status
}
