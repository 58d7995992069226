//! The formatter, and the local names that an editor is told of.

use super::source;
use tdl_tools::{format, locals_at};

fn formatted(text: &str) -> String {
    format(source("test.tdl", text)).unwrap_or_else(|mistakes| panic!("{mistakes}"))
}

const MESSY: &str = "\u{feff}\r\n\r\ntdl 1 ;\t// größer  \r
\r
\r
/* kept\r
     as it is */\r
let table=[ // rows
(\"a\",   1,  |a,b|a&~ b),
      (\"bcd\", 22, |x|-x) ] ;
class Alu< op,code=0b1 >:Instruction<out GPR d,UImm<5>imm : i32>{

\t\t// why
meaning { d=op( n [ 7 : 0 ] ,imm )<<1;if d<=s 0{trap;}}
        form \"{lower( NAME )}  {d}\"
where d in [ r0 .. r7 ]
=code++d ;

}
foreach(a,b)in zip(x,y){def r{n+1}:Register<n>;}
fn long(first_operand, second_operand) = first_operand ++ second_operand ++ first_operand ++ second_operand ++ first_operand ++ 0b0;
rule<i32 a_long_name, const i32 constant> a_long_name * constant where constant == 3 when Feature => Add(Add(a_long_name, a_long_name), a_long_name);
let   padded   =   1;";

#[test]
fn it_tidies_and_keeps_comments_breaks_and_tables() {
    let text = formatted(MESSY);
    for kept in
        ["// größer\n", "/* kept\n     as it is */", "(\"a\",   1,  |a, b| a & ~b),", "\"{lower( NAME )}  {d}\"\n"]
    {
        assert!(text.contains(kept), "{kept}\n{text}");
    }
    assert!(text.lines().all(|line| line.len() <= 120 && line == line.trim_end()) && !text.contains(['\t', '\r']));
    assert_eq!(formatted(&text), text);
    insta::assert_snapshot!("tidied", text, "");
}

#[test]
fn indentation_does_not_depend_on_the_old_one() {
    let toy = include_str!("../../../../docs/examples/toy.tdl");
    assert_eq!(formatted(toy), toy);
    for indent in ["", "\t", "       "] {
        let moved: String = toy.lines().map(|line| format!("{indent}{} \r\n", line.trim_start())).collect();
        assert_eq!(formatted(&moved), toy);
    }
}

#[test]
fn a_file_with_mistakes_is_refused_with_all_of_them() {
    let mistakes = format(source("test.tdl", "tdl 1;\nlet a = ;\nlet b = 1;\ndef {\n")).unwrap_err();
    assert_eq!(mistakes.list.len(), 2, "{mistakes}");
}

#[test]
fn locals_are_those_of_the_enclosing_statements() {
    let text = "tdl 1; let global = 1; fn other(x) = x;
        class C<p, q = z> : Instruction<out GPR d> { let before = 1; foreach (i, j) in l { a = |k| HERE; } let after = 1; }";
    let mut names: Vec<_> = locals_at(text, text.find("HERE").unwrap()).iter().map(|local| local.name).collect();
    names.sort_unstable();
    assert_eq!(names, ["before", "d", "i", "j", "k", "p", "q"]);
}
