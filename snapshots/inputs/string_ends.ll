; A string that ends another lies within it, unless its address may matter or another module can name it.
;> targets: m3, rv32
;> show: file
;> has: {{\.Lend, \.Lwhole ?\+ ?7}}
;> has: .Lapart:
;> has: named:

@whole = private unnamed_addr constant [13 x i8] c"out of range\00", align 1
@end = private unnamed_addr constant [6 x i8] c"range\00", align 1
@apart = private constant [6 x i8] c"range\00", align 1
@named = unnamed_addr constant [3 x i8] c"ge\00", align 1
@all = constant [4 x ptr] [ptr @whole, ptr @end, ptr @apart, ptr @named]
