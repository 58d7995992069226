; A test for infinity reads the bits, which needs no routine and raises no exception.
;> targets: m0, m4f, rv32
;> lacks: {{bl|call|vcmp}}

define i1 @is_infinite(float %x) nounwind minsize optsize {
  %magnitude = call float @llvm.fabs.f32(float %x)
  %is = fcmp oeq float %magnitude, 0x7FF0000000000000
  ret i1 %is
}

define i1 @is_finite(double %x) nounwind minsize optsize {
  %magnitude = call double @llvm.fabs.f64(double %x)
  %is = fcmp one double %magnitude, 0x7FF0000000000000
  ret i1 %is
}
