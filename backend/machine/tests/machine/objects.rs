//! Symbols, sections and data, as ELF and as text.

use crate::support::*;
use object::read::elf::ElfFile32;
use object::{Endianness, Object as _, ObjectSymbol};
use tdlc_machine::*;

const ODD_NAME: &str = "a \"b\"; .byte 1 @ \\ c";

fn data_symbol(name: &str, binding: Binding) -> Symbol {
    Symbol { name: name.as_bytes().into(), binding, kind: SymbolKind::Data, ..Symbol::default() }
}

fn everything(forms: &Forms, output: Output) -> Object {
    let function = Code { items: vec![assembly_item("nop"), assembly_item("nop")], ..Code::default() };
    let (mut object, bytes) = (module(forms, &[function], output), forms.subtarget.target.word_bits / 8);
    let address = |symbol, addend| Datum::Address { symbol, addend, bytes, is_code: false };
    let named = |name: &str| Section::by_name(name.as_bytes()).unwrap();
    let [odd, register, string, local, zeros, grouped, missing, _unused] = [
        data_symbol(ODD_NAME, Binding::Global),
        data_symbol("sp", Binding::Global),
        data_symbol("B0_", Binding::Private),
        data_symbol("local", Binding::Local),
        data_symbol("zeros", Binding::Global),
        Symbol { visibility: Visibility::Hidden, ..data_symbol("grouped", Binding::Weak) },
        data_symbol("missing", Binding::Weak),
        data_symbol("unused", Binding::Global),
    ]
    .map(|symbol| object.add_symbol(symbol));
    let definition = Definition::Alias { of: SymbolId(0), offset: 0 };
    let alias = object.add_symbol(Symbol { binding: Binding::Weak, definition, ..function_symbol("alias") });
    let definition = Definition::Common { size: 12, alignment: 4 };
    let common = object.add_symbol(Symbol { definition, ..data_symbol("common", Binding::Global) });

    let flags = SectionFlags::ALLOCATE | SectionFlags::MERGE | SectionFlags::STRINGS;
    let strings = object.section(Section { flags, entry_size: 1, ..named(".rodata.str1.1") });
    object.add_data(strings, Some(string), 1, vec![Datum::Bytes(b"\"quoted\"\n\0".to_vec())]);
    let data = object.section(named(".data"));
    object.add_data(data, Some(odd), 1, vec![Datum::Bytes(vec![1, 2, 255]), Datum::Zeros(2)]);
    object.add_data(data, Some(register), 8, [string, local, alias, missing, common].map(|it| address(it, 0)).to_vec());
    let differences = [odd, zeros].map(|plus| Datum::Difference { plus, minus: local, addend: 1, bytes: 4 });
    object.add_data(data, Some(local), 8, [[address(string, 2), address(odd, -1)], differences].concat());
    let bss = object.section(named(".bss"));
    object.add_data(bss, Some(zeros), 16, vec![Datum::Zeros(1 << 24)]);
    let group = object.section(Section { group: Some(b"grouped"[..].into()), ..named(".data.a b") });
    object.add_data(group, Some(grouped), 8, vec![address(register, 0)]);
    let constructors = object.section(named(".init_array.101"));
    object.add_data(constructors, None, 8, vec![address(SymbolId(0), 0)]);
    object
}

#[test]
fn text_and_object_link_to_the_same_program() {
    if !installed(&["llvm-mc-22", "ld.lld-22"]) {
        return;
    }
    for processor in [M3, RV32_RELAXED, A64] {
        let forms = Forms::new(processor.subtarget());
        let text = write_assembly(&everything(&forms, Output::Assembly)).unwrap();
        let ours = linked(&write_elf(&everything(&forms, Output::Object)).unwrap());
        assert_same(&ours, &linked(&processor.llvm_mc(&text).unwrap()), processor.triple);
        assert_same(&ours, &linked(&assemble(forms.subtarget, &text).unwrap()), "our own reading");
        if processor.triple == M3.triple && installed(&["arm-none-eabi-as"]) {
            assert_same(&ours, &linked(&run("arm-none-eabi-as", &[], &text).unwrap()), "GNU");
        }
    }
}

#[test]
fn the_symbol_table_holds_what_the_linker_needs() {
    let bytes = write_elf(&everything(&Forms::new(M3.subtarget()), Output::Object)).unwrap();
    assert!(bytes.len() < 4096, "zeros take no room");
    let file = ElfFile32::<Endianness>::parse(&*bytes).unwrap();
    let symbol = |name| file.symbol_by_name(name).map(|it| (it.address(), it.size(), it.is_weak(), it.is_undefined()));
    assert_eq!(symbol("fn0"), Some((1, 4, false, false)));
    assert_eq!(symbol("alias"), Some((1, 4, true, false)));
    assert_eq!(symbol("$t"), Some((0, 0, false, false)));
    assert_eq!(symbol("missing"), Some((0, 0, true, true)));
    assert_eq!(symbol(ODD_NAME), Some((0, 5, false, false)));
    assert_eq!(symbol("unused"), None);
}

#[test]
fn what_cannot_be_written_is_an_error() {
    let mut object = Object::new(M3.subtarget());
    object.add_symbol(data_symbol("a\0b", Binding::Global));
    assert!(write_assembly(&object).unwrap_err().message.contains("cannot spell"));
    object.symbols[0].definition = Definition::Alias { of: SymbolId(0), offset: 0 };
    assert!(write_elf(&object).unwrap_err().message.contains("does not lead to a definition"));

    let mut object = Object::new(M3.subtarget());
    let bss = object.section(Section::by_name(b".bss").unwrap());
    object.add_data(bss, None, 1, vec![Datum::Bytes(vec![1])]);
    assert!(write_elf(&object).unwrap_err().message.contains("only zeros"));
}

#[test]
fn there_may_be_more_sections_than_a_symbol_can_number() {
    let mut object = Object::new(M3.subtarget());
    for index in 0..70_000u32 {
        let symbol = object.add_symbol(data_symbol(&format!("d{index}"), Binding::Global));
        let section = object.section(Section::by_name(format!(".data.{index}").as_bytes()).unwrap());
        object.add_data(section, Some(symbol), 1, vec![Datum::Bytes(index.to_le_bytes().to_vec())]);
    }
    let bytes = write_elf(&object).unwrap();
    let file = ElfFile32::<Endianness>::parse(&*bytes).unwrap();
    let index = file.symbol_by_name("d69999").unwrap().section_index().unwrap();
    assert_eq!(object::ObjectSection::data(&file.section_by_index(index).unwrap()).unwrap(), 69_999u32.to_le_bytes());
}
