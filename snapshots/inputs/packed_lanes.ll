; Lanes in an ordinary register: by the intrinsics of the DSP extension, and by the meanings of a user's own.
;> targets: m4f, corev
;> has @brighten [m4f]: uqadd8
;> has @mix [corev]: cv.add.h

define void @brighten(ptr %pixels, ptr %by) nounwind {
  %a = load <4 x i8>, ptr %pixels, align 4
  %b = load <4 x i8>, ptr %by, align 4
  %sum = call <4 x i8> @llvm.uadd.sat.v4i8(<4 x i8> %a, <4 x i8> %b)
  store <4 x i8> %sum, ptr %pixels, align 4
  ret void
}

define void @mix(ptr %samples, ptr %other) nounwind {
  %a = load <2 x i16>, ptr %samples, align 4
  %b = load <2 x i16>, ptr %other, align 4
  %sum = add <2 x i16> %a, %b
  store <2 x i16> %sum, ptr %samples, align 4
  ret void
}

declare <4 x i8> @llvm.uadd.sat.v4i8(<4 x i8>, <4 x i8>)
