; Every construct that the reader keeps, as LLVM 22 spells it.
source_filename = "caf\C3\A9.c"
target datalayout = "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"
target triple = "thumbv7m-unknown-none-eabi"
module asm ".text"

%outer = type { i8, %inner, [2 x i64] }
%inner = type <{ i8, i32 }>
%unknown = type opaque

$shared = comdat any

@text = private unnamed_addr constant [4 x i8] c"a\22\\\00", align 1
@table = internal global [3 x i16] [i16 1, i16 -2, i16 3], section ".data.table"
@mixed = global [2 x i32] [i32 1, i32 ptrtoint (ptr @later to i32)]
@record = weak_odr hidden global %outer { i8 1, %inner <{ i8 2, i32 3 }>, [2 x i64] zeroinitializer }, comdat($shared)
@"odd name\0A" = thread_local(localexec) global { half, float, fp128 } { half 0xH3C00, float 1.5, fp128 0xL00000000000000003FFF000000000000 }
@0 = common global i129 0
@later = external global %unknown
@field = alias i64, getelementptr inbounds (%outer, ptr @record, i32 0, i32 2, i32 1)
@distance = constant i32 sub (i32 ptrtoint (ptr blockaddress(@flow, %exit) to i32), i32 ptrtoint (ptr blockaddress(@flow, %loop) to i32))

define dso_local range(i32 0, 9) i32 @flow(i32 noundef %n, ptr captures(none) initializes((0, 8)) %target) #0 {
  br label %loop

loop:                                             ; preds = %loop, %0 } "
  %i = phi i32 [ 0, %0 ], [ %next, %loop ]
  %next = add nuw nsw i32 %i, 1
  %more = icmp samesign ult i32 %next, %n
  br i1 %more, label %loop, label %"a choice", !prof !1, !llvm.loop !2

"a choice":
  switch i32 %n, label %computed [
    i32 1, label %exit
    i32 -1, label %exit
  ]

computed:
  indirectbr ptr %target, [label %exit]

dead:
  %itself = add i32 %itself, 1
  unreachable

cleanup:
  resume i32 %itself

exit:
  %result = phi i32 [ 7, %"a choice" ], [ 7, %"a choice" ], [ %i, %computed ]
  ret i32 %result
}

define internal fastcc void @memory(ptr sret(%outer) align 8 %0, i32 %1) section ".text.m" align 4 {
  %3 = alloca %outer
  %4 = alloca i8, i32 %1, align 16
  %5 = getelementptr inbounds nuw %outer, ptr %3, i32 -1, i32 2, i32 %1
  %6 = load volatile i64, ptr %5
  store atomic i32 %1, ptr %4 syncscope("singlethread") release, align 4
  %7 = atomicrmw volatile nand ptr %0, i32 1 seq_cst
  %8 = cmpxchg weak ptr %0, i32 %7, i32 2 acq_rel monotonic, align 4
  %9 = extractvalue { i32, i1 } %8, 1
  %10 = insertvalue { i32, [1 x i1] } poison, i1 %9, 1, 0
  fence acquire
  ret void
}

define <2 x float> @vectors(<4 x i32> %v, double %d) {
  %sum = add <4 x i32> %v, splat (i32 1)
  %lane = extractelement <4 x i32> %sum, i64 3
  %put = insertelement <4 x i32> <i32 1, i32 undef, i32 3, i32 4>, i32 %lane, i32 0
  %half = shufflevector <4 x i32> %put, <4 x i32> %v, <2 x i32> <i32 7, i32 poison>
  %real = sitofp <2 x i32> %half to <2 x float>
  %minus = fneg fast <2 x float> %real
  %less = fcmp nnan olt double %d, -2.5e-01
  %frozen = freeze i1 %less
  %pick = select i1 %frozen, <2 x float> %minus, <2 x float> zeroinitializer
  ret <2 x float> %pick
}

define void @calls(ptr %f, i8 %c) {
  %a = tail call i32 (ptr, ...) @print(ptr @text, i8 signext %c, ptr byval(%inner) align 4 %f) cold
  %b = call i8 @narrow(i8 %c)
  notail call void %f()
  %pair = call { i8, i1 } @llvm.sadd.with.overflow.i8(i8 %b, i8 %c)
  call void @llvm.memset.p0.i32(ptr align 4 %f, i8 0, i32 8, i1 false)
  call void @llvm.assume(i1 true) [ "align"(ptr %f, i32 4) ]
  %out = call i32 asm sideeffect "op $0, $1\0A", "=r,=*m,0,~{memory}"(ptr elementtype(i32) %f, i32 %a), !srcloc !1
  ret void
}

declare i32 @print(ptr, ...)
declare zeroext i8 @narrow(i8 zeroext) nounwind
declare void @llvm.memset.p0.i32(ptr writeonly captures(none), i8, i32, i1 immarg)

attributes #0 = { minsize nofree memory(argmem: read) uwtable(sync) alignstack=8 "frame-pointer"="all" "lone" }

!llvm.module.flags = !{!0}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{!"branch_weights", !"expected", i32 2000, i32 -1}
!2 = distinct !{!2, !3,
                !4}
!3 = !{!"llvm.loop.unroll.count", i32 4}
!4 = !{!"llvm.loop.unroll.runtime.disable"}
