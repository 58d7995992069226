//! Calls and handlers on CPUs that are unusual in how they pass or keep values.

use crate::runtime::big_endian;
use crate::{Folder, TOY};

fn folder_with(description: &str, ir: &str) -> Folder {
    let folder = Folder::new();
    folder.write("cpu.tdl", description);
    folder.write("test.ll", ir);
    folder
}

#[test]
fn a_handler_saves_registers_that_belong_to_no_class() {
    let description = "tdl 1; include \"mips/mips.tdl\"; extend mipsel { interrupt[\"\"] = Eret; }";
    let ir = "@a = global i32 0
        define void @handler() \"interrupt\" {
          %a = load i32, ptr @a
          %b = udiv i32 1000, %a
          store i32 %b, ptr @a
          ret void
        }";
    let text = folder_with(description, ir).succeeds("--target-file cpu.tdl test.ll -o -");
    let (before, after) = text.split_once("divu").unwrap();
    assert!(before.contains("mfhi") && before.contains("mflo"), "{text}");
    assert!(after.contains("mthi") && after.contains("mtlo"), "{text}");
}

#[test]
fn copying_an_argument_leaves_those_that_are_already_on_the_stack() {
    let description = TOY.replace("argument _ => split(Arguments), stack;", "argument _ => stack;");
    let ir = "@a = global [100 x i32] splat_1
        @b = global [100 x i32] splat_2
        define i32 @sum(ptr byval([100 x i32]) %a, ptr byval([100 x i32]) %b, i32 %c) noinline {
          %x = load i32, ptr %a
          %y = load i32, ptr %b
          %both = add i32 %x, %y
          %all = add i32 %both, %c
          ret i32 %all
        }
        define i32 @main() minsize optsize {
          %sum = call i32 @sum(ptr byval([100 x i32]) @a, ptr byval([100 x i32]) @b, i32 39)
          ret i32 %sum
        }";
    let filled = |value: &str| format!("[{}]", [value; 100].join(", "));
    let ir = ir.replace("splat_1", &filled("i32 1")).replace("splat_2", &filled("i32 2"));
    assert_eq!(folder_with(&description, &ir).run("run --target-file cpu.tdl test.ll"), (Some(42), String::new()));
}

#[test]
fn a_small_structure_lies_in_its_register_as_it_would_in_memory() {
    let ir = "define i32 @whole(i32 %register) noinline {
          %first = lshr i32 %register, 24
          ret i32 %first
        }
        define i32 @part(i8 inreg %first) noinline {
          %wide = zext i8 %first to i32
          ret i32 %wide
        }
        define i32 @main() {
          %sent = call i32 @whole(i8 inreg 40)
          %received = call i32 @part(i32 33554432)
          %sum = add i32 %sent, %received
          ret i32 %sum
        }";
    assert_eq!(folder_with(&big_endian(TOY), ir).run("run --target-file cpu.tdl test.ll"), (Some(42), String::new()));
}

#[test]
fn the_runtime_follows_the_abi_of_the_objects_and_has_their_save_routines() {
    let ir = "@n = global i64 126
        define i32 @main() minsize optsize {
          %n = load volatile i64, ptr @n
          %by = load volatile i64, ptr @n
          %one = udiv i64 %n, %by
          %part = udiv i64 %n, 3
          %again = udiv i64 %part, %one
          %kept = sub i64 %n, %by
          %all = add i64 %again, %kept
          %status = trunc i64 %all to i32
          ret i32 %status
        }";
    let folder = Folder::new();
    folder.write("test.ll", ir);
    for flags in ["-mattr=+save-restore,+d -target-abi=ilp32", "-mattr=+save-restore,+e -target-abi=ilp32e"] {
        folder.succeeds(&format!("-mtriple=riscv32-none-elf {flags} -filetype=obj test.ll"));
        folder.succeeds("link test.o -o test.elf");
        assert_eq!(folder.run("run test.elf"), (Some(42), String::new()), "{flags}");
    }
}
