//! Calls with random signatures: every argument and result arrives, and the caller's own values survive.

use fastrand::Rng;

use crate::program::{Program, low};

/// More values than most conventions have registers to keep across a call.
const LIVE_VALUES: usize = 14;
const SIGNATURES: u64 = 24;

/// A type, and a constant of it.
#[derive(Clone)]
struct Value {
    ty: String,
    attribute: &'static str,
    constant: String,
}

impl Value {
    fn random(rng: &mut Rng, types: &[&str]) -> Value {
        let ty = types[rng.usize(..types.len())];
        let constant = match ty.strip_prefix('i').and_then(|bits| bits.parse().ok()) {
            Some(bits) => low(rng.u128(..), bits).to_string(),
            None if ty == "ptr" => format!("inttoptr (i16 {} to ptr)", rng.u16(..0x8000)),
            None if ty.starts_with('[') => format!("[i32 {}, i32 {}, i32 {}]", rng.i32(..), rng.i32(..), rng.i32(..)),
            None => format!("{}.5", rng.i16(..)),
        };
        let attribute = if ["i8", "i16"].contains(&ty) { ["signext", "zeroext"][rng.usize(..2)] } else { "" };
        Value { ty: ty.into(), attribute, constant }
    }

    fn passed(&self, value: &str) -> String {
        format!("{} {} {value}", self.ty, self.attribute)
    }

    /// Code that clears `@well` unless `name` holds the constant.
    fn test(&self, name: &str) -> String {
        let Value { ty, constant, .. } = self;
        let test = match &**ty {
            "float" | "double" => format!("fcmp oeq {ty} {name}, {constant}"),
            "[3 x i32]" => {
                let member = |index| {
                    let wanted = format!("  {name}.w{index} = extractvalue {ty} {constant}, {index}\n");
                    let part = Value { ty: "i32".into(), attribute: "", constant: format!("{name}.w{index}") };
                    format!(
                        "{wanted}  {name}.{index} = extractvalue {ty} {name}, {index}\n{}",
                        part.test(&format!("{name}.{index}"))
                    )
                };
                return (0..3).map(member).collect();
            }
            _ => format!("icmp eq {ty} {name}, {constant}"),
        };
        format!(
            "  {name}.same = {test}\n  {name}.was = load volatile i1, ptr @well\n  \
             {name}.is = and i1 {name}.was, {name}.same\n  store volatile i1 {name}.is, ptr @well\n"
        )
    }
}

const VERDICT: &str = "  %well = load volatile i1, ptr @well\n  ret i1 %well\n";

fn list(values: &[Value], show: impl Fn(usize, &Value) -> String) -> String {
    values.iter().enumerate().map(|(index, value)| show(index, value)).collect::<Vec<_>>().join(", ")
}

pub fn calls(program: &mut Program) {
    const TYPES: [&str; 11] = ["i8", "i16", "i32", "i32", "i64", "i64", "ptr", "float", "double", "i128", "[3 x i32]"];
    let word = format!("i{}", program.word_bits);
    program.text += &format!("@well = internal global i1 true\n@seed = internal global {word} 5\n");
    for seed in 0..SIGNATURES {
        let rng = &mut Rng::with_seed(seed);
        let (callee, relay, pointer) = (program.name("callee"), program.name("relay"), program.name("pointer"));
        let values: Vec<Value> = (0..=seed % 12).map(|_| Value::random(rng, &TYPES)).collect();
        let result = Value::random(rng, &TYPES);
        let returns = format!("{} {}", result.attribute, result.ty);
        let mut parameters = list(&values, |index, value| value.passed(&format!("%p{index}")));
        let mut arguments = list(&values, |_, value| value.passed(&value.constant));
        let mut tests: String = values.iter().enumerate().map(|(index, it)| it.test(&format!("%p{index}"))).collect();
        if seed % 4 == 3 {
            let (copied, source) = (Value::random(rng, &["[3 x i32]"]), program.name("source"));
            program.text += &format!("{source} = internal constant [3 x i32] {}, align 4\n", copied.constant);
            parameters += ", ptr byval([3 x i32]) align 4 %copy";
            arguments += &format!(", ptr byval([3 x i32]) align 4 {source}");
            tests += &format!("  %copied = load [3 x i32], ptr %copy\n{}", copied.test("%copied"));
        }
        let (ty, constant, linkage) = (&result.ty, &result.constant, ["", "internal"][seed as usize % 2]);
        program.text += &format!(
            "define {linkage} {returns} {callee}({parameters}) #0 {{\n{tests}  ret {ty} {constant}\n}}
define {returns} {relay}({parameters}) #0 {{
  %result = tail call {returns} {callee}({parameters})
  ret {ty} %result
}}
{pointer} = internal global ptr {callee}\n"
        );
        let (how, called) =
            [("directly", &*callee), ("by a tail call", &relay), ("through a pointer", "%pointer")][seed as usize % 3];
        let kept = Value { ty: word.clone(), attribute: "", constant: "5".into() };
        let mut body = format!("  %pointer = load volatile ptr, ptr {pointer}\n");
        body.extend((0..LIVE_VALUES).map(|index| format!("  %live{index} = load volatile {word}, ptr @seed\n")));
        body += &format!("  %result = call {returns} {called}({arguments})\n{}", result.test("%result"));
        body.extend((0..LIVE_VALUES).map(|index| kept.test(&format!("%live{index}"))));
        let types = list(&values, |_, value| value.ty.clone());
        program.check(format!("`{ty} {callee}({types})`, called {how}"), &(body + VERDICT));
    }
}

pub fn variadic(program: &mut Program) {
    let int = program.int();
    program.text += "@well = internal global i1 true\n";
    for seed in 0..SIGNATURES {
        let (rng, callee) = (&mut Rng::with_seed(seed), program.name("callee"));
        let values: Vec<Value> =
            (0..3 + seed % 10).map(|_| Value::random(rng, &[&int, "i64", "ptr", "double"])).collect();
        let named = &values[..1 + seed as usize % 3];
        let mut body = String::from("  %list = alloca ptr\n  call void @llvm.va_start.p0(ptr %list)\n");
        for (index, value) in values.iter().enumerate() {
            body.extend((index >= named.len()).then(|| format!("  %p{index} = va_arg ptr %list, {}\n", value.ty)));
            body += &value.test(&format!("%p{index}"));
        }
        let parameters = list(named, |index, value| value.passed(&format!("%p{index}")));
        program.text += &format!("define void {callee}({parameters}, ...) #0 {{\n{body}  ret void\n}}\n");
        let (types, arguments) = (list(named, |_, it| it.ty.clone()), list(&values, |_, it| it.passed(&it.constant)));
        let what = format!("`{callee}({types}, ...)` with {}", list(&values[named.len()..], |_, it| it.ty.clone()));
        program.check(what, &format!("  call void ({types}, ...) {callee}({arguments})\n{VERDICT}"));
    }
}
