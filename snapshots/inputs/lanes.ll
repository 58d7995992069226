; The intrinsics that move lanes about or mask them. A lane that is off touches no memory.
;> targets: m0, a64, rv32
;> show: nothing

@numbers = global [4 x i8] c"\01\02\03\04"
@mask = global <4 x i8> <i8 1, i8 0, i8 0, i8 1>
@out = global <4 x i8> zeroinitializer

define i32 @main() nounwind {
  %bytes = load volatile <4 x i8>, ptr @mask
  %on = trunc <4 x i8> %bytes to <4 x i1>
  %all = load volatile <4 x i8>, ptr @numbers, align 1
  %v0 = call <4 x i8> @llvm.vector.reverse(<4 x i8> %all)
  %w0 = icmp ne <4 x i8> %v0, <i8 4, i8 3, i8 2, i8 1>
  %b0 = or <4 x i1> %w0, zeroinitializer
  %v1 = call <4 x i8> @llvm.masked.load(ptr @numbers, <4 x i1> %on, <4 x i8> splat (i8 9))
  %w1 = icmp ne <4 x i8> %v1, <i8 1, i8 9, i8 9, i8 4>
  %b1 = or <4 x i1> %w1, %b0
  %v2 = call <4 x i8> @llvm.masked.expandload(ptr @numbers, <4 x i1> %on, <4 x i8> splat (i8 9))
  %w2 = icmp ne <4 x i8> %v2, <i8 1, i8 9, i8 9, i8 2>
  %b2 = or <4 x i1> %w2, %b1
  %v3 = call <4 x i8> @llvm.masked.gather(<4 x ptr> <ptr @numbers, ptr null, ptr null, ptr @mask>, <4 x i1> %on, <4 x i8> %all)
  %w3 = icmp ne <4 x i8> %v3, <i8 1, i8 2, i8 3, i8 1>
  %b3 = or <4 x i1> %w3, %b2
  %v4 = call <4 x i8> @llvm.experimental.vector.compress(<4 x i8> %all, <4 x i1> %on, <4 x i8> zeroinitializer)
  %w4 = icmp ne <4 x i8> %v4, <i8 1, i8 4, i8 0, i8 0>
  %b4 = or <4 x i1> %w4, %b3
  %v5 = call <4 x i8> @llvm.vector.interleave2(<2 x i8> <i8 1, i8 2>, <2 x i8> <i8 3, i8 4>)
  %w5 = icmp ne <4 x i8> %v5, <i8 1, i8 3, i8 2, i8 4>
  %b5 = or <4 x i1> %w5, %b4
  %v6 = call <4 x i8> @llvm.vector.insert(<4 x i8> %all, <2 x i8> zeroinitializer, i64 2)
  %w6 = icmp ne <4 x i8> %v6, <i8 1, i8 2, i8 0, i8 0>
  %b6 = or <4 x i1> %w6, %b5
  %v7 = call <4 x i8> @llvm.vector.partial.reduce.add(<4 x i8> %all, <8 x i8> splat (i8 1))
  %w7 = icmp ne <4 x i8> %v7, <i8 3, i8 4, i8 5, i8 6>
  %b7 = or <4 x i1> %w7, %b6
  %v8 = call <4 x i8> @llvm.stepvector()
  %w8 = icmp ne <4 x i8> %v8, <i8 0, i8 1, i8 2, i8 3>
  %b8 = or <4 x i1> %w8, %b7
  call void @llvm.masked.compressstore(<4 x i8> %all, ptr @out, <4 x i1> %on)
  %stored = load <4 x i8>, ptr @out
  %astray = icmp ne <4 x i8> %stored, <i8 1, i8 4, i8 0, i8 0>
  %wrong = or <4 x i1> %astray, %b8
  %bits = bitcast <4 x i1> %wrong to i4
  %status = zext i4 %bits to i32
  ret i32 %status
}
