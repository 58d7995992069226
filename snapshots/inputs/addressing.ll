; Addresses fold into loads and stores.
;> instructions @field: 2
;> instructions @element [m3, m4f, a64]: 2
;> instructions @element: <= 5

define i32 @field(ptr %record) nounwind {
  %address = getelementptr inbounds { i32, i32, i16 }, ptr %record, i32 0, i32 2
  %half = load i16, ptr %address
  %value = zext i16 %half to i32
  ret i32 %value
}

define void @element(ptr %array, i32 %index, i32 %value) nounwind {
  %address = getelementptr inbounds i32, ptr %array, i32 %index
  store i32 %value, ptr %address
  ret void
}
