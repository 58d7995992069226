; Sorts random numbers by insertion and sums them with a CRC: short blocks, comparisons, loads, stores and calls.
@numbers = internal global [200 x i32] zeroinitializer
@seed = internal global i32 1

define internal i32 @random() noinline {
  %a = load i32, ptr @seed
  %a13 = shl i32 %a, 13
  %b = xor i32 %a, %a13
  %b17 = lshr i32 %b, 17
  %c = xor i32 %b, %b17
  %c5 = shl i32 %c, 5
  %d = xor i32 %c, %c5
  store i32 %d, ptr @seed
  ret i32 %d
}

define internal void @insert(i32 %value, i32 %count) noinline {
entry:
  br label %test
test:
  %index = phi i32 [%count, %entry], [%before, %move]
  %place = getelementptr i32, ptr @numbers, i32 %index
  %is_first = icmp eq i32 %index, 0
  br i1 %is_first, label %done, label %compare
compare:
  %before = sub i32 %index, 1
  %other_place = getelementptr i32, ptr @numbers, i32 %before
  %other = load i32, ptr %other_place
  %is_greater = icmp ugt i32 %other, %value
  br i1 %is_greater, label %move, label %done
move:
  store i32 %other, ptr %place
  br label %test
done:
  store i32 %value, ptr %place
  ret void
}

define internal i32 @crc(i32 %start) noinline {
entry:
  br label %bit
bit:
  %sum = phi i32 [%start, %entry], [%next_sum, %bit]
  %left = phi i32 [8, %entry], [%next_left, %bit]
  %is_odd = trunc i32 %sum to i1
  %half = lshr i32 %sum, 1
  %reduced = xor i32 %half, -306674912
  %next_sum = select i1 %is_odd, i32 %reduced, i32 %half
  %next_left = sub i32 %left, 1
  %more = icmp ne i32 %next_left, 0
  br i1 %more, label %bit, label %done
done:
  ret i32 %next_sum
}

define i32 @main() {
entry:
  br label %round
round:
  %rounds = phi i32 [0, %entry], [%next_rounds, %summed]
  %start = phi i32 [0, %entry], [%next_sum, %summed]
  br label %fill
fill:
  %count = phi i32 [0, %round], [%next_count, %fill]
  %value = call i32 @random()
  call void @insert(i32 %value, i32 %count)
  %next_count = add i32 %count, 1
  %is_full = icmp eq i32 %next_count, 200
  br i1 %is_full, label %add, label %fill
add:
  %index = phi i32 [0, %fill], [%next_index, %add]
  %sum = phi i32 [%start, %fill], [%next_sum, %add]
  %place = getelementptr i32, ptr @numbers, i32 %index
  %number = load i32, ptr %place
  %mixed = xor i32 %sum, %number
  %next_sum = call i32 @crc(i32 %mixed)
  %next_index = add i32 %index, 1
  %is_summed = icmp eq i32 %next_index, 200
  br i1 %is_summed, label %summed, label %add
summed:
  %next_rounds = add i32 %rounds, 1
  %is_over = icmp eq i32 %next_rounds, 400
  br i1 %is_over, label %done, label %round
done:
  %is_wrong = icmp ne i32 %next_sum, -1816993262
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
