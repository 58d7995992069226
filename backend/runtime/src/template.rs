//! Fills in the routines' templates.
//!
//! A routine's name ends in its types: `rt.convert.f32.f64` is the template `rt.convert.$F.$G`.
//!
//! | Word | Stands for |
//! |---|---|
//! | `$F`, `$G` | The first and the second type, as names spell them. |
//! | `$T`, `$U` | The integer types of their widths. Floats are handled as their bits. |
//! | `$H`, `$W` | The integer type of half of `$T`'s width, and the wider of `$T` and `$U`. |
//! | `$T_bits`, `$T_sign` | A type's width, and its top bit. |
//! | `$T_fraction`, `$T_exponent`, `$T_bias`, `$T_infinity`, `$T_quiet` | The facts of a float's format. |
//! | `$widen`, `$narrow` | The conversions from `$T` to `$W` and from `$W` to `$U`. |
//! | `$word`, `$word_bytes`, `$int` | The target's word, and C's `int`. |
//! | `$long`, `$double`, `$extended` | The integer types as wide as C's `long`, `double` and `long double`. |
//! | `$T_float`, `$T_digits` | A float's type in IR, and the most decimal digits that one of its values has. |
//! | `$to_int`, `$to_widest`, `$signed_word`, `$short_to_word` | The conversions from a word to `int` and to `i64`, and with the sign from `int` and `i16` to a word. |
//! | `$alignment`, `$list_has_fields` | What suits any type in memory, and whether a `va_list` is more than a pointer. |
//! | `$constant_pointer` | The type of a pointer to the first contents of the data. |
//! | `$stack`, `$home` | The stack pointer's name, and the bytes that a callee may use above its frame. |

use tdl_tables::{Target, Type, VaList};

/// No type needs more, and the linker starts the heap at a multiple of it.
const MOST_ALIGNMENT: u32 = 16;

const PREAMBLE: &str = include_str!("preamble.ll");
const SOURCES: [&str; 8] = [
    include_str!("start.ll"),
    include_str!("memory.ll"),
    include_str!("integer.ll"),
    include_str!("float.ll"),
    include_str!("complex.ll"),
    include_str!("heap.ll"),
    include_str!("print.ll"),
    include_str!("print_float.ll"),
];

/// The declarations that every module begins with.
pub fn preamble(target: &Target) -> String {
    fill(target, PREAMBLE, &[])
}

/// The definition of a routine or of a variable.
pub fn instantiate(target: &Target, name: &str) -> Option<String> {
    let variable = SOURCES.iter().find_map(|source| source.find(&format!("\n@{name} = ")).map(|at| &source[at + 1..]));
    if let Some(text) = variable {
        return Some(fill(target, text.split_inclusive('\n').next()?, &[]));
    }
    let (mut stem, mut types) = (name, Vec::new());
    while let Some((rest, ty)) = stem.rsplit_once('.').and_then(|(rest, last)| Some((rest, parse_type(last)?))) {
        stem = rest;
        types.insert(0, ty);
    }
    let header = format!(" @{stem}{}(", ["", ".$F", ".$F.$G"].get(types.len())?);
    let mut definitions =
        SOURCES.iter().flat_map(|source| source.match_indices("\ndefine ").map(|it| &source[it.0 + 1..]));
    let text = definitions.find(|text| text.lines().next().is_some_and(|line| line.contains(&header)))?;
    let lines = text.lines().take_while(|&line| line != "}").chain(["}\n"]);
    Some(fill(target, &lines.collect::<Vec<_>>().join("\n"), &types))
}

fn parse_type(text: &str) -> Option<Type> {
    let bits = text.get(1..)?.parse().ok().filter(|&bits: &u8| bits.is_power_of_two() && bits >= 8)?;
    match text.as_bytes()[0] {
        b'i' => Some(Type::int(bits)),
        b'f' if bits >= 16 => Some(Type::float(bits)),
        _ => None,
    }
}

/// The declaration of an intrinsic that the templates use at many types.
pub fn intrinsic(name: &str) -> Option<String> {
    Some(match name.rsplit_once('.')? {
        ("llvm.ctlz", ty) => format!("declare {ty} @{name}({ty}, i1)\n"),
        ("llvm.umul.with.overflow", ty) => format!("declare {{{ty}, i1}} @{name}({ty}, {ty})\n"),
        ("llvm.va_start", _) => format!("declare void @{name}(ptr)\n"),
        _ => return None,
    })
}

/// The globals that a piece of IR names.
pub fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let names = text.split('@').skip(1);
    names.filter_map(|rest| rest.split(|it: char| !it.is_ascii_alphanumeric() && !"_.".contains(it)).next())
}

/// A string of IR.
pub fn quoted(text: &str) -> String {
    let spell = |byte: u8| match byte {
        b'"' | b'\\' | b'@' | ..b' ' | 0x7f.. => format!("\\{byte:02X}"),
        _ => char::from(byte).to_string(),
    };
    format!("\"{}\"", text.bytes().map(spell).collect::<String>())
}

pub fn float_name(ty: Type) -> &'static str {
    match ty.bits {
        16 => "half",
        32 => "float",
        64 => "double",
        _ => "fp128",
    }
}

pub fn c_int(target: &Target) -> Type {
    Type::int(target.word_bits.clamp(16, 32))
}

/// The conversion between two integer types, which may be one.
fn conversion(from: Type, to: Type) -> &'static str {
    match from.bits.cmp(&to.bits) {
        std::cmp::Ordering::Less => "zext",
        std::cmp::Ordering::Equal => "bitcast",
        std::cmp::Ordering::Greater => "trunc",
    }
}

fn fill(target: &Target, template: &str, types: &[Type]) -> String {
    let mut pieces = template.split('$');
    let mut out = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (word, rest) =
            piece.split_at(piece.find(|it: char| !it.is_ascii_alphabetic() && it != '_').unwrap_or(piece.len()));
        out += &meaning(target, word, types).unwrap_or_else(|| panic!("a template of the runtime misuses `${word}`"));
        out += rest;
    }
    out
}

fn meaning(target: &Target, word: &str, types: &[Type]) -> Option<String> {
    let (subject, fact) = word.split_once('_').unwrap_or((word, ""));
    let (first, second) = (types.first().copied(), types.get(1).copied());
    let wider = || Some(Type::int(first?.bits.max(second?.bits)));
    let signed = |from| conversion(from, target.word()).replace("zext", "sext");
    match word {
        "to_int" => return Some(conversion(target.word(), c_int(target)).into()),
        "to_widest" => return Some(conversion(target.word(), Type::I64).into()),
        "signed_word" => return Some(signed(c_int(target))),
        "short_to_word" => return Some(signed(Type::I16)),
        "constant_pointer" => {
            let memory = target.code_memory.filter(|memory| memory.section.is_some());
            return Some(memory.map_or("ptr".into(), |memory| format!("ptr addrspace({})", memory.space)));
        }
        "list_has_fields" => {
            return Some(target.conventions.iter().any(|it| matches!(it.va_list, VaList::Fields(_))).to_string());
        }
        "alignment" => {
            let stacks = target.conventions.iter().map(|it| u32::from(it.stack_alignment));
            return Some(stacks.fold(2 * target.word().bytes(), u32::max).min(MOST_ALIGNMENT).to_string());
        }
        _ => {}
    }
    let ty = match subject {
        "F" => return Some(first?.to_string()),
        "G" => return Some(second?.to_string()),
        "widen" => return Some(conversion(first?, wider()?).into()),
        "narrow" => return Some(conversion(wider()?, second?).into()),
        "stack" => return Some(quoted(target[target.frame.stack_pointer].name)),
        "home" => {
            let homes = target.conventions.iter();
            let homes = homes.map(|it| u32::from(it.home_bytes).next_multiple_of(it.stack_alignment.max(1).into()));
            let gaps = target.instructions.iter().map(|it| u32::from(it.stack.gap));
            return Some((homes.max().unwrap_or(0) + gaps.max().unwrap_or(0)).to_string());
        }
        "T" => first?,
        "U" => second?,
        "H" => Type::int(first?.bits / 2),
        "W" => wider()?,
        "word" => target.word(),
        "int" => c_int(target),
        "long" => Type::int(target.word_bits.max(32)),
        "double" => Type::int(target.elf.linking.long_double_bits.min(64)),
        "extended" => Type::int(target.elf.linking.long_double_bits),
        _ => return None,
    };
    let bits = u32::from(ty.bits);
    let exponent = match bits {
        ..=16 => 5,
        32 => 8,
        64 => 11,
        _ => 15,
    };
    let fraction = bits - 1 - exponent;
    let number: i128 = match fact {
        "" => return Some(format!("i{bits}")),
        "float" => return Some(float_name(ty).into()),
        // Each halving adds less than 0.7 digits, and each bit of the fraction less than one more.
        "digits" => (1 << (exponent - 1)) * 7 / 10 + i128::from(bits),
        "bits" => bits.into(),
        "bytes" => (bits / 8).into(),
        "sign" => -1 << (bits - 1),
        "fraction" => fraction.into(),
        "exponent" => exponent.into(),
        "bias" => (1 << (exponent - 1)) - 1,
        "infinity" => ((1 << exponent) - 1) << fraction,
        "quiet" => 1 << (fraction - 1),
        _ => return None,
    };
    Some(number.to_string())
}
