//! A program that makes a list of checks, and exits with the number of the first that fails.

use std::collections::BTreeSet;
use std::fmt::Write;

use tdl_tables::Target;

pub struct Program {
    pub name: String,
    /// What each check is of. The exit status counts them from 1.
    pub checks: Vec<String>,
    pub(crate) word_bits: u32,
    pub(crate) big_endian: bool,
    pub(crate) declarations: BTreeSet<String>,
    /// Its functions name their attributes as `#0`.
    pub(crate) text: String,
    attributes: &'static str,
}

impl Program {
    pub(crate) fn new(name: String, target: &Target, attributes: &'static str) -> Program {
        let (word_bits, big_endian) = (target.word_bits.into(), target.big_endian);
        let (checks, declarations, text) = Default::default();
        Program { name, checks, word_bits, big_endian, declarations, text, attributes }
    }

    /// C's `int`.
    pub(crate) fn int(&self) -> String {
        format!("i{}", self.word_bits.clamp(16, 32))
    }

    /// A name for something that belongs to the next check.
    pub(crate) fn name(&self, stem: &str) -> String {
        format!("@{stem}{}", self.checks.len())
    }

    /// `body` is that of a function which returns whether all is well.
    pub(crate) fn check(&mut self, what: String, body: &str) {
        self.text += &format!("define internal i1 {}() #0 {{\nentry:\n{body}}}\n", self.name("check"));
        self.checks.push(what);
    }

    /// Checks a function of two integers of these widths against rows of its arguments and its result. `body` reads
    /// `%a` and `%b`.
    pub(crate) fn check_rows(&mut self, what: String, [a, b, result]: [u32; 3], body: &str, rows: &[[u128; 3]]) {
        let (function, table, count) = (self.name("function"), self.name("rows"), rows.len());
        let row = format!("{{ i{a}, i{b}, i{result} }}");
        let show = |values: &[u128; 3]| {
            let fields =
                values.iter().zip([a, b, result]).map(|(&value, bits)| format!("i{bits} {}", low(value, bits)));
            format!("{row} {{ {} }}", fields.collect::<Vec<_>>().join(", "))
        };
        let rows = rows.iter().map(show).collect::<Vec<_>>().join(",\n  ");
        self.text += &format!("{table} = private constant [{count} x {row}] [{rows}]\n");
        self.text += &format!("define i{result} {function}(i{a} %a, i{b} %b) #0 {{\n{body}}}\n");
        let body = format!(
            "  br label %loop
loop:
  %index = phi i16 [0, %entry], [%next, %right]
  %at = getelementptr {row}, ptr {table}, i16 %index
  %row = load {row}, ptr %at
  %a = extractvalue {row} %row, 0
  %b = extractvalue {row} %row, 1
  %expected = extractvalue {row} %row, 2
  %found = call i{result} {function}(i{a} %a, i{b} %b)
  %same = icmp eq i{result} %found, %expected
  br i1 %same, label %right, label %done
right:
  %next = add i16 %index, 1
  %more = icmp ult i16 %next, {count}
  br i1 %more, label %loop, label %done
done:
  ret i1 %same
"
        );
        self.check(what, &body);
    }

    /// The module, which names no target.
    pub fn ir(&self) -> String {
        let (int, mut text) = (self.int(), self.declarations.iter().map(|it| format!("{it}\n")).collect::<String>());
        _ = writeln!(text, "{}define {int} @main() #0 {{", self.text);
        for (index, what) in self.checks.iter().enumerate() {
            _ = writeln!(text, "  ; {what}\n  %passes{index} = call i1 @check{index}()");
            _ = writeln!(text, "  br i1 %passes{index}, label %next{index}, label %fails{index}");
            _ = writeln!(text, "fails{index}:\n  ret {int} {}\nnext{index}:", index + 1);
        }
        text + &format!("  ret {int} 0\n}}\nattributes #0 = {{ nounwind {} }}\n", self.attributes)
    }
}

pub(crate) fn low(value: u128, bits: u32) -> u128 {
    value & u128::MAX >> (128 - bits)
}

pub(crate) fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}
