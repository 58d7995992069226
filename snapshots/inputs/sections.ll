; Each kind of variable has its section, the most aligned comes first, and zeros are only counted.
;> targets: m3
;> show: file
;> has: word:
;> then: byte:
;> has: .init_array.200
;> lacks: llvm.

$inline = comdat any

@byte = global i8 1, align 1
@word = global i32 2, align 4
@zeros = global [100000000 x i8] zeroinitializer, align 1
@table = constant [2 x ptr] [ptr @word, ptr getelementptr (i8, ptr @zeros, i32 7)]
@text = internal unnamed_addr constant [3 x i8] c"hi\00", align 1
@not_text = internal unnamed_addr constant [3 x i8] c"h\00\00", align 1
@pair = internal unnamed_addr constant [2 x i32] [i32 1, i32 2], align 4
@compared = internal constant [3 x i8] c"hi\00", align 1
@per_thread = thread_local global i32 0, align 4
@chosen = global i32 0, section "settings", align 4
@kept = internal global i32 5, align 4
@inline = linkonce_odr global i32 6, comdat, align 4
@llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 200, ptr @start, ptr null }]

define void @start() nounwind {
  ret void
}
