; Vectors stay in registers where the description has rules for them, and go lane by lane elsewhere.
;> targets: a64
;> has @multiply_accumulate: smlal2
;> has @clamp: bsl
;> has @reverse: ext
;> then @reverse: rev64
;> has @interleaved: uzp1
;> has @total: addv
;> has @narrow: uzp1
;> has @divided: udiv
;> has @intrinsic: sqadd v0.4h

define <8 x i32> @multiply_accumulate(<8 x i32> %sum, <8 x i16> %a, <8 x i16> %b) nounwind {
  %x = sext <8 x i16> %a to <8 x i32>
  %y = sext <8 x i16> %b to <8 x i32>
  %product = mul <8 x i32> %x, %y
  %result = add <8 x i32> %sum, %product
  ret <8 x i32> %result
}

define <4 x float> @clamp(<4 x float> %a, <4 x float> %limit, <4 x float> %otherwise) nounwind {
  %below = fcmp olt <4 x float> %a, %limit
  %result = select <4 x i1> %below, <4 x float> %limit, <4 x float> %otherwise
  ret <4 x float> %result
}

define <16 x i8> @reverse(<16 x i8> %a) nounwind {
  %result = call <16 x i8> @llvm.vector.reverse.v16i8(<16 x i8> %a)
  ret <16 x i8> %result
}

define void @interleaved(ptr %to, ptr %from) nounwind {
  %both = load <16 x i16>, ptr %from, align 2
  %left = shufflevector <16 x i16> %both, <16 x i16> poison, <8 x i32> <i32 0, i32 2, i32 4, i32 6, i32 8, i32 10, i32 12, i32 14>
  %right = shufflevector <16 x i16> %both, <16 x i16> poison, <8 x i32> <i32 1, i32 3, i32 5, i32 7, i32 9, i32 11, i32 13, i32 15>
  %half = ashr <8 x i16> %right, splat (i16 1)
  %mixed = add <8 x i16> %left, %half
  store <8 x i16> %mixed, ptr %to, align 2
  ret void
}

define i32 @total(<4 x i32> %a) nounwind {
  %result = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %a)
  ret i32 %result
}

define void @narrow(ptr %to, <4 x i32> %a) nounwind {
  %bytes = trunc <4 x i32> %a to <4 x i8>
  store <4 x i8> %bytes, ptr %to, align 1
  ret void
}

define <2 x i32> @divided(<2 x i32> %a, <2 x i32> %b) nounwind {
  %result = udiv <2 x i32> %a, %b
  ret <2 x i32> %result
}

define <4 x i16> @intrinsic(<4 x i16> %a, <4 x i16> %b) nounwind {
  %result = call <4 x i16> @llvm.aarch64.neon.sqadd.v4i16(<4 x i16> %a, <4 x i16> %b)
  ret <4 x i16> %result
}

declare <16 x i8> @llvm.vector.reverse.v16i8(<16 x i8>)
declare i32 @llvm.vector.reduce.add.v4i32(<4 x i32>)
declare <4 x i16> @llvm.aarch64.neon.sqadd.v4i16(<4 x i16>, <4 x i16>)
