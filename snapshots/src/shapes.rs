//! IR in shapes that make a pass recurse deeply, or take time beyond the size of its input.

pub struct Shape {
    pub name: &'static str,
    /// The size that takes some tens of milliseconds.
    pub count: usize,
    text: fn(usize) -> String,
}

impl Shape {
    /// A module whose functions have these attributes.
    pub fn ir(&self, count: usize, goal: &str) -> String {
        format!("{}attributes #0 = {{ nounwind {goal} }}\n", (self.text)(count))
    }
}

#[rustfmt::skip]
pub const SHAPES: &[Shape] = &[
    Shape { name: "nested loops", count: 2000, text: nested_loops },
    Shape { name: "loops in a row", count: 500, text: loops_in_a_row },
    Shape { name: "early exits", count: 2500, text: early_exits },
    Shape { name: "one expression", count: 10_000, text: one_expression },
    // With fewer, the offsets are near and the code is of another, quicker kind.
    Shape { name: "neighbouring accesses", count: 20_000, text: neighbouring_accesses },
    Shape { name: "chain of calls", count: 2500, text: chain_of_calls },
    Shape { name: "calls of one function", count: 2500, text: calls_of_one_function },
    Shape { name: "nearly equal functions", count: 1000, text: nearly_equal_functions },
    Shape { name: "tables", count: 1000, text: tables },
    Shape { name: "variables with locations", count: 1000, text: variables_with_locations },
];

fn each(count: usize, part: impl Fn(usize, usize) -> String) -> String {
    (1..=count).map(|level| part(level, level - 1)).collect()
}

fn function(body: String) -> String {
    format!("define i32 @f(i32 %v0, ptr %p) #0 {{\nbr label %b0\nb0:\n{body}}}\n")
}

fn nested_loops(count: usize) -> String {
    let entries = each(count, |own, outer| {
        format!("br label %b{own}\nb{own}:\n%i{own} = phi i32 [0, %b{outer}], [%n{own}, %latch{own}]\n")
    });
    let latches = each(count, |_, done| {
        let (own, outer) = (count - done, count - done - 1);
        format!(
            "latch{own}:\nstore volatile i32 %i{own}, ptr %p\n%n{own} = add i32 %i{own}, 1
             %c{own} = icmp ne i32 %n{own}, %v0\nbr i1 %c{own}, label %b{own}, label %latch{outer}\n"
        )
    });
    function(format!("{entries}br label %latch{count}\n{latches}latch0:\nret i32 0\n"))
}

fn early_exits(count: usize) -> String {
    let tests = each(count, |own, _| {
        format!(
            "%v{own} = load volatile i32, ptr %p\n%c{own} = icmp eq i32 %v{own}, %v0
             br i1 %c{own}, label %out, label %b{own}\nb{own}:\n"
        )
    });
    function(format!("{tests}ret i32 1\nout:\nret i32 0\n"))
}

fn one_expression(count: usize) -> String {
    let steps =
        each(count, |own, before| format!("%v{own} = {} i32 %v{before}, %v0\n", ["mul", "xor", "add"][own % 3]));
    function(format!("{steps}ret i32 %v{count}\n"))
}

fn chain_of_calls(count: usize) -> String {
    let callers = each(count, |next, own| {
        format!(
            "define void @f{own}(ptr %p) #0 {{\ncall void @f{next}(ptr %p)\nstore i32 {own}, ptr %p\nret void\n}}\n"
        )
    });
    format!("{callers}declare void @f{count}(ptr)\n")
}

fn loops_in_a_row(count: usize) -> String {
    let loops = each(count, |own, before| {
        format!(
            "br label %l{own}\nl{own}:\n%i{own} = phi i32 [0, %b{before}], [%n{own}, %l{own}]
             %a{own} = getelementptr i32, ptr %p, i32 %i{own}\nstore i32 %v0, ptr %a{own}\n%n{own} = add i32 %i{own}, 1
             %c{own} = icmp ne i32 %n{own}, {}\nbr i1 %c{own}, label %l{own}, label %b{own}\nb{own}:\n",
            own + 100
        )
    });
    function(format!("{loops}ret i32 0\n"))
}

/// One block, with a load and a store for each.
fn neighbouring_accesses(count: usize) -> String {
    let moves = each(count, |own, _| {
        let (ty, from, to) = (["i8", "i16", "i32"][own / 16 % 3], own, own + 2 * count);
        format!(
            "%s{own} = getelementptr {ty}, ptr %p, i32 {from}\n%v{own} = load {ty}, ptr %s{own}
             %d{own} = getelementptr {ty}, ptr %p, i32 {to}\nstore {ty} %v{own}, ptr %d{own}\n"
        )
    });
    function(format!("{moves}ret i32 0\n"))
}

/// Their arguments and the tests of their results can be shared.
fn calls_of_one_function(count: usize) -> String {
    let calls = each(count, |own, _| {
        format!(
            "%v{own} = call i32 @g(ptr %p, i32 {}, i32 {own})\n%c{own} = icmp eq i32 %v{own}, 0
             br i1 %c{own}, label %out, label %b{own}\nb{own}:\n",
            own % 50
        )
    });
    let callee = "define internal i32 @g(ptr %p, i32 %a, i32 %b) #0 {
        store volatile i32 %a, ptr %p\nstore volatile i32 %b, ptr %p\n%v = load volatile i32, ptr %p\nret i32 %v\n}\n";
    function(format!("{calls}ret i32 1\nout:\nret i32 0\n")) + callee
}

fn nearly_equal_functions(count: usize) -> String {
    each(count, |own, _| {
        let steps = each(6, |step, before| {
            format!(
                "%l{step} = load volatile i32, ptr %p\n%v{step} = {} i32 %v{before}, %l{step}\n",
                ["mul", "xor"][step % 2]
            )
        });
        format!(
            "define i32 @f{own}(i32 %v0, ptr %p) #0 {{\nstore volatile i32 {}, ptr %p\n{steps}store volatile i32 {}, ptr %p\nret i32 %v6\n}}\n",
            own % 200,
            own / 200
        )
    })
}

/// Their entries can be narrowed.
fn tables(count: usize) -> String {
    let entries = ["i32 1", "i32 20", "i32 3", "i32 40"].repeat(4).join(", ");
    let tables = each(count, |own, _| format!("@t{own} = internal unnamed_addr constant [16 x i32] [{entries}]\n"));
    let loads = each(count, |own, before| {
        format!("%a{own} = getelementptr inbounds i32, ptr @t{own}, i32 %v{before}\n%v{own} = load i32, ptr %a{own}\n")
    });
    tables + &function(format!("{loads}ret i32 %v{count}\n"))
}

/// Each is assigned in a block of its own, and is in scope to the end of the function.
fn variables_with_locations(count: usize) -> String {
    let (variable, location) = (|own: usize| 10 + 2 * own, |own: usize| 11 + 2 * own);
    let blocks = each(count, |own, _| {
        let (variable, location) = (variable(own), location(own));
        format!(
            "%v{own} = load volatile i32, ptr %p, !dbg !{location}\n#dbg_value(i32 %v{own}, !{variable}, !DIExpression(), !{location})
             %c{own} = icmp eq i32 %v{own}, %v0, !dbg !{location}\nbr i1 %c{own}, label %out, label %b{own}, !dbg !{location}\nb{own}:\n"
        )
    });
    let nodes = each(count, |own, _| {
        format!(
            "!{} = !DILocalVariable(name: \"v{own}\", scope: !3, file: !1, line: {own}, type: !4)\n!{} = !DILocation(line: {own}, scope: !3)\n",
            variable(own),
            location(own)
        )
    });
    let unit = r#"!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "shape.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, line: 1, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
"#;
    function(format!("{blocks}ret i32 1\nout:\nret i32 0\n")).replace("#0 {", "#0 !dbg !3 {") + unit + &nodes
}
