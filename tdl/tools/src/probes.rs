//! Small functions of LLVM IR that, between them, use every operation at every type and every duty of a frame.

use std::collections::BTreeSet;
use tdl_tables::Target;

pub struct Probe {
    /// What it tries, as a message names it.
    pub what: String,
    /// Whether a target may well go without it.
    pub is_optional: bool,
    result: String,
    parameters: String,
    body: String,
    declaration: Option<String>,
}

const PREAMBLE: &str = "@variable = external global [64 x i32]
@local = external thread_local(localexec) global i32
declare void @external(ptr)
declare void @variadic(i32, ...)
";

const BINARY: &str = "add sub mul udiv sdiv urem srem and or xor shl lshr ashr";
const ORDERS: &str = "eq ne ult ule ugt uge slt sle sgt sge";
const FLOAT_ORDERS: &str = "oeq one olt ole ogt oge ord uno ueq une ult ule ugt uge";

/// A module of these probes. The function of the one at `index` is called `p{index}`.
pub fn module(probes: &[(usize, &Probe)], attributes: &str) -> String {
    let mut text = PREAMBLE.to_owned();
    let declarations: BTreeSet<_> = probes.iter().filter_map(|probe| probe.1.declaration.as_deref()).collect();
    text.extend(declarations.into_iter().flat_map(|declaration| [declaration, "\n"]));
    for (index, Probe { result, parameters, body, .. }) in probes {
        let body = body.replace("; ", "\n").replace("@self", &format!("@p{index}"));
        text += &format!("define {result} @p{index}({parameters}) nounwind {attributes} {{\n{body}\n}}\n");
    }
    text
}

/// The simplest come first, as they are the best to blame for a gap that many fall into.
pub fn all(target: &Target) -> Vec<Probe> {
    let mut list = List(Vec::new());
    let word = format!("i{}", target.word_bits);
    let widths = [8, 16, 32, 64, 128].into_iter().filter(|&bits| bits <= 64.max(2 * u32::from(target.word_bits)));
    let mut widths: Vec<u32> = widths.collect();
    widths.sort_by_key(|&bits| bits != u32::from(target.word_bits));
    list.control(&word);
    widths.iter().for_each(|&bits| list.integer(bits, &widths));
    for (ty, bits) in [("float", 32), ("double", 64)] {
        list.float(ty, bits, &widths);
    }
    list.frames(&word);
    if target.firmware.unsupported.iter().all(|it| it.value.0 != "<vector>") {
        list.passing("<4 x i32>");
    }
    let required = list.0.len();
    list.system(&word);
    list.rare_float("half", "fpext", "fptrunc");
    list.rare_float("fp128", "fptrunc", "fpext");
    list.0[required..].iter_mut().for_each(|probe| probe.is_optional = true);
    list.0
}

struct List(Vec<Probe>);

impl List {
    /// In a body, `; ` parts the lines.
    fn function(&mut self, what: &str, result: &str, parameters: &str, body: &str) {
        let [what, result, parameters, body] = [what, result, parameters, body].map(str::to_owned);
        self.0.push(Probe { what, is_optional: false, result, parameters, body, declaration: None });
    }

    fn value(&mut self, what: &str, result: &str, parameters: &str, value: &str) {
        self.function(what, result, parameters, &format!("%r = {value}; ret {result} %r"));
    }

    fn declaring(&mut self, declaration: &str) {
        if let Some(probe) = self.0.last_mut() {
            probe.declaration = Some(format!("declare {declaration}"));
        }
    }

    /// `operands` has a type and a value for each.
    fn intrinsic(&mut self, name: &str, result: &str, operands: &[(&str, &str)]) {
        let joined = |parts: Vec<String>| parts.join(", ");
        let spelt = |operand: &(&str, &str)| format!("{} {}", operand.0, operand.1);
        let parameters = joined(operands.iter().filter(|operand| operand.1.starts_with('%')).map(spelt).collect());
        let call = format!("call {result} @llvm.{name}({})", joined(operands.iter().map(spelt).collect()));
        match result {
            "void" => self.function(&format!("`llvm.{name}`"), result, &parameters, &format!("{call}; ret void")),
            _ => self.value(&format!("`llvm.{name}`"), result, &parameters, &call),
        }
        self.declaring(&format!(
            "{result} @llvm.{name}({})",
            joined(operands.iter().map(|each| each.0.into()).collect())
        ));
    }

    fn control(&mut self, word: &str) {
        self.function("a return", "void", "", "ret void");
        self.function("a copy", word, &format!("{word} %a, {word} %b"), &format!("ret {word} %b"));
        self.function("a call", "void", "ptr %p", "call void @external(ptr %p); call void @external(ptr %p); ret void");
        self.function("a call through a pointer", "void", "ptr %f", "call void %f(); call void %f(); ret void");
        self.function("a tail call", "void", "ptr %p", "tail call void @external(ptr %p); ret void");
        self.function("a loop", "void", "ptr %p", "br label %l; l:; store volatile ptr %p, ptr %p; br label %l");
        self.function("the address of a variable", "ptr", "", "ret ptr getelementptr (i8, ptr @variable, i32 8)");
        self.function("the address of a function", "ptr", "", "ret ptr @external");
        self.value("a load of a variable", "i32", "", "load i32, ptr @variable");
        for (ty, scale) in [("i16", 1), ("i32", 1), ("i16", 7), ("i64", 5)] {
            let index = format!(
                "%s = shl {word} %i, {scale}; %j = add {word} %s, 1; %q = getelementptr {ty}, ptr %p, {word} %j"
            );
            let body = format!("{index}; %r = load i8, ptr %q; ret i8 %r");
            self.function("a load at a scaled index", "i8", &format!("ptr %p, {word} %i"), &body);
        }
    }

    /// What every type needs: to be passed, kept in memory, chosen, and kept across a call.
    fn moves(&mut self, ty: &str) {
        let pair = format!("{ty} %a, {ty} %b");
        self.value(&format!("`load {ty}`"), ty, "ptr %p", &format!("load {ty}, ptr %p"));
        self.value(&format!("a misaligned `load {ty}`"), ty, "ptr %p", &format!("load {ty}, ptr %p, align 1"));
        let store =
            format!("store {ty} %a, ptr %p; %q = getelementptr i8, ptr %p, i32 30001; store {ty} %b, ptr %q, align 1");
        self.function(&format!("`store {ty}`"), "void", &format!("ptr %p, {pair}"), &format!("{store}; ret void"));
        self.value(&format!("`select {ty}`"), ty, &format!("i1 %c, {pair}"), &format!("select i1 %c, {pair}"));
        self.passing(ty);
    }

    /// More values than any bank has registers, all of which outlive a call.
    fn passing(&mut self, ty: &str) {
        const COUNT: usize = 20;
        let list = |order: &mut dyn Iterator<Item = usize>| order.map(|n| format!("{ty} %a{n}")).collect::<Vec<_>>();
        let (forward, backward) = (list(&mut (0..COUNT)).join(", "), list(&mut (0..COUNT).rev()).join(", "));
        let body = format!("call void @external(ptr null); %r = call {ty} @self({backward}); ret {ty} %r");
        self.function(&format!("passing and spilling `{ty}`"), ty, &forward, &body);
    }

    fn comparisons(&mut self, instruction: &str, orders: &str, ty: &str) {
        for order in orders.split(' ') {
            let (what, pair) = (format!("`{instruction} {order} {ty}`"), format!("{ty} %a, {ty} %b"));
            let test = format!("{instruction} {order} {ty} %a, %b");
            self.value(&what, "i1", &pair, &test);
            let body = format!(
                "%c = {test}; br i1 %c, label %y, label %n; y:; store volatile ptr %p, ptr %p; br label %n; n:; ret void"
            );
            self.function(&format!("a branch on {what}"), "void", &format!("{pair}, ptr %p"), &body);
        }
    }

    fn integer(&mut self, bits: u32, widths: &[u32]) {
        let ty = &*format!("i{bits}");
        let (one, pair) = (format!("{ty} %a"), format!("{ty} %a, {ty} %b"));
        let irregular = 0x5a3c_96e1_d2b4_7f87_u64 >> (64 - bits.min(64));
        for constant in ["0".into(), "1".into(), "-1".into(), irregular.to_string(), format!("-{irregular}")] {
            self.function(&format!("the constant `{ty} {constant}`"), ty, "", &format!("ret {ty} {constant}"));
        }
        for op in BINARY.split(' ') {
            self.value(&format!("`{op} {ty}`"), ty, &pair, &format!("{op} {ty} %a, %b"));
            self.value(&format!("`{op} {ty}` by a constant"), ty, &one, &format!("{op} {ty} %a, 7"));
        }
        self.comparisons("icmp", ORDERS, ty);
        self.moves(ty);
        for wider in widths.iter().filter(|&&wider| wider > bits).map(|wider| format!("i{wider}")) {
            for op in ["zext", "sext"] {
                self.value(&format!("`{op} {ty} to {wider}`"), &wider, &one, &format!("{op} {ty} %a to {wider}"));
                let body = format!("%a = load {ty}, ptr %p; %r = {op} {ty} %a to {wider}; ret {wider} %r");
                self.function(&format!("`{op}` of a `load {ty}`"), &wider, "ptr %p", &body);
            }
            self.value(
                &format!("`trunc {wider} to {ty}`"),
                ty,
                &format!("{wider} %a"),
                &format!("trunc {wider} %a to {ty}"),
            );
        }
        let [a, b, c] = ["%a", "%b", "%c"].map(|name| (ty, name));
        let families: [(&str, &[_]); 4] = [
            (if bits > 8 { "ctpop bitreverse bswap" } else { "ctpop bitreverse" }, &[a]),
            ("abs ctlz cttz", &[a, ("i1", "false")]),
            ("smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat", &[a, b]),
            ("fshl fshr", &[a, b, c]),
        ];
        for (names, operands) in families {
            names.split(' ').for_each(|name| self.intrinsic(&format!("{name}.{ty}"), ty, operands));
        }
        for name in ["sadd", "uadd", "ssub", "usub", "smul", "umul"] {
            self.intrinsic(&format!("{name}.with.overflow.{ty}"), &format!("{{ {ty}, i1 }}"), &[a, b]);
        }
    }

    /// `to` and `from` convert it to a `float` and back.
    fn rare_float(&mut self, ty: &str, to: &str, from: &str) {
        let pair = format!("{ty} %a, {ty} %b");
        for op in ["fadd", "fsub", "fmul", "fdiv"] {
            self.value(&format!("`{op} {ty}`"), ty, &pair, &format!("{op} {ty} %a, %b"));
        }
        self.comparisons("fcmp", "oeq olt uno", ty);
        for (op, from, to) in [(to, ty, "float"), (from, "float", ty), ("fptosi", ty, "i32"), ("sitofp", "i32", ty)] {
            let conversion = format!("{op} {from} %a to {to}");
            self.value(&format!("`{op} {from} to {to}`"), to, &format!("{from} %a"), &conversion);
        }
    }

    fn float(&mut self, ty: &str, bits: u32, widths: &[u32]) {
        let (one, pair) = (format!("{ty} %a"), format!("{ty} %a, {ty} %b"));
        for constant in ["0.0", "1.0", "0x40091EB860000000"] {
            self.function(&format!("the constant `{ty} {constant}`"), ty, "", &format!("ret {ty} {constant}"));
        }
        for op in ["fadd", "fsub", "fmul", "fdiv", "frem"] {
            self.value(&format!("`{op} {ty}`"), ty, &pair, &format!("{op} {ty} %a, %b"));
        }
        self.value(&format!("`fneg {ty}`"), ty, &one, &format!("fneg {ty} %a"));
        self.comparisons("fcmp", FLOAT_ORDERS, ty);
        self.moves(ty);
        let mut convert = |op: &str, from: &str, to: &str| {
            self.value(
                &format!("`{op} {from} to {to}`"),
                to,
                &format!("{from} %a"),
                &format!("{op} {from} %a to {to}"),
            );
        };
        for integer in widths.iter().map(|bits| format!("i{bits}")) {
            ["fptosi", "fptoui"].iter().for_each(|op| convert(op, ty, &integer));
            ["sitofp", "uitofp"].iter().for_each(|op| convert(op, &integer, ty));
        }
        convert("bitcast", ty, &format!("i{bits}"));
        convert("bitcast", &format!("i{bits}"), ty);
        if bits == 32 {
            convert("fpext", ty, "double")
        } else {
            convert("fptrunc", ty, "float")
        }
        let operands = ["%a", "%b", "%c"].map(|name| (ty, name));
        let families = ["fabs sqrt floor ceil trunc round roundeven", "copysign minnum maxnum", "fma fmuladd"];
        for (last, names) in families.into_iter().enumerate() {
            names.split(' ').for_each(|name| self.intrinsic(&format!("{name}.f{bits}"), ty, &operands[..=last]));
        }
    }

    fn frames(&mut self, word: &str) {
        let used = "call void @external(ptr %s); ret void";
        self.function("a local variable", "void", "", &format!("%s = alloca {word}; {used}"));
        let far = format!(
            "%s = alloca [20000 x i8]; %t = alloca {word}; store volatile {word} %a, ptr %t; call void @external(ptr %t)"
        );
        self.function("a large frame", "void", &format!("{word} %a"), &format!("{far}; {used}"));
        self.function("a realigned frame", "void", "", &format!("%s = alloca i8, align 64; {used}"));
        self.function(
            "a frame of dynamic size",
            "void",
            &format!("{word} %n"),
            &format!("%s = alloca i8, {word} %n; {used}"),
        );
        let call = "call void (i32, ...) @variadic(i32 0, i64 %a, double %b, ptr null); ret void";
        self.function("a variadic call", "void", "i64 %a, double %b", call);
        let start = format!("%s = alloca [8 x {word}]; call void @llvm.va_start.p0(ptr %s); {used}");
        self.function("a variadic function", "void", "i32 %a, ...", &start);
        self.declaring("void @llvm.va_start.p0(ptr)");
        for ty in ["[2 x i32]", "[2 x i64]", "[4 x float]", "{ double, double }"] {
            self.passing(ty);
        }
        let bytes = "ptr byval([40 x i8]) %p";
        self.function("a `byval` argument", "void", bytes, &format!("call void @self({bytes}); ret void"));
        let result = "ptr sret([40 x i8]) %p";
        self.function("an `sret` argument", "void", result, &format!("call void @self({result}); ret void"));
        let cases: String = (0..8).map(|case| format!("{word} {case}, label %c{case} ")).collect();
        let arms: String =
            (0..8).map(|case| format!("c{case}:; store volatile i8 {case}, ptr %p; br label %d; ")).collect();
        let switch = format!("switch {word} %a, label %d [ {cases}]; {arms}d:; ret void");
        self.function("a `switch`", "void", &format!("{word} %a, ptr %p"), &switch);
        let (length, plain) = ((word, "%n"), ("i1", "false"));
        for name in ["memcpy", "memmove"] {
            self.intrinsic(&format!("{name}.p0.p0.{word}"), "void", &[("ptr", "%p"), ("ptr", "%q"), length, plain]);
        }
        self.intrinsic(&format!("memset.p0.{word}"), "void", &[("ptr", "%p"), ("i8", "%b"), length, plain]);
    }

    fn system(&mut self, word: &str) {
        self.intrinsic("trap", "void", &[]);
        let jump = "indirectbr ptr %p, [label %a, label %b]; a:; ret i8 0; b:; ret i8 1";
        self.function("`indirectbr`", "i8", "ptr %p", jump);
        self.function("`fence`", "void", "", "fence seq_cst; ret void");
        let (align, operands) = ("align 8", format!("ptr %p, {word} %a"));
        self.value("an atomic load", word, "ptr %p", &format!("load atomic {word}, ptr %p seq_cst, {align}"));
        self.value("`atomicrmw`", word, &operands, &format!("atomicrmw add {operands} seq_cst, {align}"));
        self.value("a thread-local variable", "i32", "", "load i32, ptr @local");
    }
}
