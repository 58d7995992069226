//! Calling conventions against llc's, on the shapes that only IR can pass; and how calls reach their callees.

use std::fmt::Write;
use std::process::Command;

use tdlc_codegen::FileType;
use tdlc_snapshots::{A64, Linker, M3, M4F, MIPS, Platform, RV32, RV32D, RV32E, RV64, Workshop, try_compile};

#[derive(Clone)]
enum Shape {
    Scalar(&'static str, u32),
    Vector(usize, Box<Shape>),
    Array(usize, Box<Shape>),
    Struct(Vec<Shape>),
}

impl Shape {
    fn members(&self) -> Vec<Shape> {
        match self {
            Shape::Scalar(..) => Vec::new(),
            Shape::Vector(count, each) | Shape::Array(count, each) => vec![(**each).clone(); *count],
            Shape::Struct(members) => members.clone(),
        }
    }

    fn name(&self) -> String {
        match self {
            Shape::Scalar(name, _) => name.to_string(),
            Shape::Vector(count, each) => format!("<{count} x {}>", each.name()),
            Shape::Array(count, each) => format!("[{count} x {}]", each.name()),
            Shape::Struct(members) => format!("{{{}}}", members.iter().map(Shape::name).collect::<Vec<_>>().join(", ")),
        }
    }

    /// A constant, no two of whose scalars are alike. None is a NaN.
    fn value(&self, seed: &mut u64) -> String {
        let name = self.name();
        if let Shape::Scalar(_, bits) = *self {
            *seed += 0x0101_0101_0101_0101;
            let number = *seed >> (64 - bits) & !(1 << (bits - 2));
            return format!("{name} bitcast (i{bits} {number} to {name})");
        }
        let members: Vec<String> = self.members().iter().map(|member| member.value(seed)).collect();
        format!("{name} {}{}{}", &name[..1], members.join(", "), &name[name.len() - 1..])
    }

    /// Adds to `%wrong` whether two values differ.
    fn compare(&self, found: &str, wanted: &str, out: &mut String) {
        let (name, at) = (self.name(), out.len());
        if let Shape::Scalar(_, bits) = *self {
            _ = writeln!(
                out,
                "%f{at} = bitcast {name} {found} to i{bits}\n%w{at} = bitcast {name} {wanted} to i{bits}"
            );
            _ = writeln!(out, "%d{at} = icmp ne i{bits} %f{at}, %w{at}\ncall void @note(i1 zeroext %d{at})");
        }
        for (index, member) in self.members().iter().enumerate() {
            let (operation, ty) = if let Shape::Vector(..) = self { ("element", "i32 ") } else { ("value", "") };
            for (to, from) in [("f", found), ("w", wanted)] {
                _ = writeln!(out, "%{to}{at}.{index} = extract{operation} {name} {from}, {ty}{index}");
            }
            member.compare(&format!("%f{at}.{index}"), &format!("%w{at}.{index}"), out);
        }
    }
}

fn shapes() -> Vec<Shape> {
    let [i8, i16, i32, i64, half, float, double] =
        [("i8", 8), ("i16", 16), ("i32", 32), ("i64", 64), ("half", 16), ("float", 32), ("double", 64)]
            .map(|(name, bits)| Shape::Scalar(name, bits));
    let vector = |count, each: &Shape| Shape::Vector(count, Box::new(each.clone()));
    let array = |count, each: &Shape| Shape::Array(count, Box::new(each.clone()));
    let pair = |first: &Shape, second: &Shape| Shape::Struct(vec![first.clone(), second.clone()]);
    let (floats, integers) = (vector(2, &float), vector(2, &i32));
    let vectors =
        [(2, &i8), (4, &i8), (2, &i16), (3, &i16), (4, &i32), (1, &half), (4, &half), (4, &float), (2, &double)];
    let arrays = [(3, &half), (3, &float), (5, &float), (2, &i64), (2, &floats), (2, &vector(2, &i16))];
    let pairs = [(&float, &float), (&float, &i64), (&floats, &integers), (&integers, &floats)];
    let vectors = vectors.into_iter().map(|(count, each)| vector(count, each));
    vectors.chain(arrays.map(|(count, each)| array(count, each))).chain(pairs.map(|(a, b)| pair(a, b))).collect()
}

/// The callers and the callees: each shape comes early among the arguments, near the end of the registers, beyond it,
/// and back as a result. Each prints its own name if it gets a wrong value.
fn both_sides() -> [String; 2] {
    let (word, double) = (Shape::Scalar("i32", 32), Shape::Scalar("double", 64));
    let shared = "declare void @note(i1 zeroext)\n";
    let (mut callers, mut callees, mut main) = (String::new(), shared.to_owned(), String::new());
    for (shape, (case, (words, doubles))) in
        shapes().iter().flat_map(|shape| [(1, 0), (3, 7), (9, 9)].into_iter().enumerate().map(move |it| (shape, it)))
    {
        let (name, seed) = (format!("{} {case}", shape.name()), &mut 0x1122_3344_5566_7708);
        let list =
            [vec![word.clone(); words], vec![double.clone(); doubles], vec![shape.clone(), word.clone()]].concat();
        let values: Vec<String> = list.iter().map(|each| each.value(seed)).collect();
        let bare = |index: usize| &values[index][list[index].name().len()..];
        let parameters: Vec<String> =
            list.iter().enumerate().map(|(at, each)| format!("{} %a{at}", each.name())).collect();
        let (ty, own, mut checks) = (shape.name(), list.len() - 2, String::new());
        (own..list.len()).for_each(|at| list[at].compare(&format!("%a{at}"), bare(at), &mut checks));
        let header = format!("{ty} @\"{name}\"({})", parameters.join(", "));
        _ = writeln!(callees, "define {header} nounwind {{\n{checks}ret {ty} %a{own}\n}}");

        let mut checks = format!("%r = call {ty} @\"{name}\"({})\n", values.join(", "));
        shape.compare("%r", bare(own), &mut checks);
        _ = writeln!(
            callers,
            "declare {header}\n@\"name {name}\" = constant [{} x i8] c\"{name}\\00\"",
            name.len() + 1
        );
        _ = writeln!(
            callers,
            "define void @\"call {name}\"() nounwind {{\nstore ptr @\"name {name}\", ptr @case\n{checks}ret void\n}}"
        );
        _ = writeln!(main, "call void @\"call {name}\"()");
    }
    callers += "@case = global ptr null\ndeclare i32 @puts(ptr)\n\
        define void @note(i1 zeroext %wrong) noinline nounwind {\nbr i1 %wrong, label %say, label %done\n\
        say:\n%name = load ptr, ptr @case\ncall i32 @puts(ptr %name)\nbr label %done\ndone:\nret void\n}\n";
    [format!("{callers}define i32 @main() nounwind {{\n{main}ret i32 0\n}}\n"), callees]
}

#[test]
fn vectors_and_aggregates_go_where_llc_puts_them() {
    let sides = both_sides();
    for (platform, triple, flags) in [
        (M3, "thumbv7m-unknown-none-eabi", ""),
        (M4F, "thumbv7em-unknown-none-eabihf", ""),
        (A64, A64.triple, ""),
        (RV32E, RV32E.triple, "-mattr=+e,+m,+c -target-abi=ilp32e"),
        (RV64, RV64.triple, "-target-abi=lp64d"),
        (MIPS, MIPS.triple, "-mattr=+soft-float,+noabicalls -relocation-model=static -mgpopt=0"),
    ] {
        let Some(workshop) = Workshop::open(platform) else { continue };
        let theirs = sides.each_ref().map(|ir| {
            let (object, mut llc) = (workshop.write("o", ""), Command::new("llc-22"));
            llc.args(["-O1", "-filetype=obj", "-mtriple", triple, "-mcpu", platform.cpu])
                .args(flags.split_whitespace());
            workshop.output(llc.arg(workshop.write("ll", ir)).arg("-o").arg(&object)).unwrap();
            object
        });
        let ours = sides.each_ref().map(|ir| workshop.write("o", platform.object(ir)));
        for objects in [[&theirs[0], &ours[1]], [&ours[0], &theirs[1]]] {
            let wrong = workshop.run(&workshop.link(Linker::Lld, &objects.map(Clone::clone)).unwrap());
            // Without half arithmetic, llc passes this lone lane as a single, though not a plain half. No ABI has it.
            let wrong = wrong.unwrap();
            let mut wrong = wrong.lines().filter(|name| platform != M4F || !name.starts_with("<1 x half>"));
            assert_eq!(wrong.next(), None, "{}", platform.name);
        }
    }
}

fn error(platform: Platform, features: &str, ir: &str) -> String {
    let mut options = platform.options(FileType::Object);
    options.features.extend(features.split_terminator(',').map(String::from));
    try_compile(ir, &options).err().map_or(String::new(), |error| error.render("f.ll"))
}

#[test]
fn a_convention_may_use_no_register_that_is_absent_or_reserved() {
    let second = |convention, ty| format!("define {convention} {ty} @f({ty} %a, {ty} %b) {{\n  ret {ty} %b\n}}");
    assert!(error(M3, "", &second("arm_aapcs_vfpcc", "float")).contains("`s0`, which this processor lacks"));
    assert_eq!(error(M3, "", &second("arm_aapcs_vfpcc", "i32")), "");
    assert!(error(A64, "+reserve-x1", &second("", "i64")).contains("`x1`, which is reserved"));
    assert!(error(RV32, "+reserve-x10", "define i32 @f() {\n  ret i32 1\n}").contains("`a0`, which is reserved"));
}

#[test]
fn a_reserved_register_is_no_pointer_of_a_frame() {
    let ir = "declare void @g(ptr)\ndefine void @f(i32 %n) {\n  %a = alloca i8, i32 %n\n  call void @g(ptr %a)\n  ret void\n}";
    let listing = RV32.listing_with(ir, |options| options.features.push("+reserve-x9".into()));
    assert_eq!((listing.count("f", "s1"), listing.count("f", "mv sp, s2")), (0, 1), "{}", listing.text);
    let framed = ir.replace("%n) {", "%n) \"frame-pointer\"=\"all\" {");
    assert!(error(RV32, "+reserve-x8", &framed).contains("needs a frame pointer, but `s0` is reserved"));
}

#[test]
fn a_call_is_as_long_as_its_callee_asks() {
    let calls = |platform: Platform, attribute: &str, features: &str| {
        let ir = format!(
            "declare void @g() {attribute}\ndefine i32 @f() \"target-features\"=\"{features}\" {{\n  call void @g()\n  ret i32 0\n}}"
        );
        let listing = platform.listing(&ir);
        ["jalr $t9", "jal g", "blx r", "bl g"].into_iter().find(|call| listing.count("f", call) == 1)
    };
    for (platform, long, short) in [(MIPS, "jalr $t9", "jal g"), (M3, "blx r", "bl g")] {
        assert_eq!(calls(platform, "", ""), Some(short));
        assert_eq!(calls(platform, "\"long-call\"", ""), Some(long));
        assert_eq!(calls(platform, "", "+long-calls"), Some(long));
        assert_eq!(calls(platform, "\"short-call\"", "+long-calls"), Some(short));
    }
    let tail = MIPS.listing("define void @f(ptr %g) {\n  tail call void %g()\n  ret void\n}");
    assert_eq!(tail.count("f", "jr $t9"), 1, "{}", tail.text);
}

#[test]
fn a_call_that_never_returns_leaves_a_way_back() {
    let ir = "declare void @abort() noreturn nounwind
        define void @dies() minsize optsize noreturn nounwind {\n  call void @abort()\n  unreachable\n}
        define i32 @asserts(i32 %x) minsize optsize nounwind {
          %bad = icmp eq i32 %x, 0
          br i1 %bad, label %fail, label %fine
        fail:
          call void @abort()
          unreachable
        fine:
          ret i32 %x
        }";
    for (platform, save, restore) in [(M3, "lr}", "pop"), (A64, "str x30", "ldr x30"), (RV32, "sw ra", "lw ra")] {
        let listing = platform.listing(ir);
        for function in ["dies", "asserts"] {
            assert_eq!([save, restore].map(|text| listing.count(function, text)), [1, 0], "{}", listing.text);
        }
    }
}

#[test]
fn a_handler_keeps_the_whole_of_the_float_unit() {
    let ir = "declare void @work()\n@x = global float 0.0
        define void @calls() \"interrupt\"=\"machine\" {\n  call void @work()\n  ret void\n}
        define void @stores() \"interrupt\"=\"machine\" {\n  store volatile i32 0, ptr @x\n  ret void\n}
        define void @adds() \"interrupt\"=\"machine\" {
          %x = load float, ptr @x
          %twice = fadd float %x, %x
          store float %twice, ptr @x
          ret void
        }";
    for (platform, features, abi, singles, doubles) in [
        (RV32, "+f", "ilp32f", 20, 0),
        (RV32, "+f", "ilp32", 32, 0),
        (RV32, "+zfinx", "ilp32", 0, 0),
        (RV32D, "+d", "ilp32d", 0, 20),
        (RV64, "+d", "lp64f", 0, 32),
    ] {
        let listing = platform
            .listing_with(ir, |options| (options.features, options.abi) = (vec![features.into()], Some(abi.into())));
        assert_eq!((listing.count("calls", "fsw"), listing.count("calls", "fsd")), (singles, doubles), "{abi}");
        let statuses = ["calls", "adds", "stores"].map(|function| listing.count(function, "fcsr"));
        assert_eq!(statuses, [2, 2, 0], "{}", listing.text);
    }
}
