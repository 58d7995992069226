; Typed pointers, constant casts and debug intrinsics, as clang 14 spells them.
%list = type { %list*, void (%holder)*, [2 x %holder]* }
%holder = type { %list }

@head = global %list zeroinitializer, !dbg !3
@bytes = global i8* bitcast (%list* @head to i8*)
@chosen = global i32 select (i1 icmp slt (i8 -1, i8 0), i32 shl (i32 3, i32 2), i32 0)
@slot = global i8** getelementptr inbounds ({ [2 x i8*] }, { [2 x i8*] }* @virtual, i32 0, inrange i32 0, i32 1)
@virtual = external constant { [2 x i8*] }

define %list* @next(%list* nocapture %node, i32 (i8*, ...)* %callback) !dbg !0 {
entry:
  call void @llvm.dbg.declare(metadata %list** %slot, metadata !1, metadata !DIExpression(DW_OP_plus_uconst, 4)), !dbg !2
  %slot = alloca %list*
  tail call void @llvm.dbg.value(metadata !DIArgList(%list* %node, i32 1), metadata !1, metadata !DIExpression()), !dbg !2
  %raw = bitcast %list** %slot to i8*
  call void @llvm.lifetime.start.p0i8(i64 4, i8* %raw)
  call i32 (i8*, ...) %callback(i8* %raw, i32 1)
  call void bitcast (void (...)* @unprototyped to void (i32)*)(i32 %0)
  %link = getelementptr %list, %list* %node, i32 0, i32 0
  %following = load %list*, %list** %link, align 4, !dbg !2
  ret %list* %following
}

declare void @unprototyped(...)
declare void @llvm.dbg.declare(metadata, metadata, metadata)
declare void @llvm.dbg.value(metadata, metadata, metadata)
declare void @llvm.lifetime.start.p0i8(i64 immarg, i8* nocapture)

!0 = distinct !DISubprogram(name: "next", flags: DIFlagPrototyped | DIFlagAllCallsDescribed, unit: null)
!1 = !DILocalVariable(name: "node", arg: 1, scope: !0)
!2 = !DILocation(line: 7, column: 3, scope: !0)
!3 = !{%list* @head}
