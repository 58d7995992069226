//! The `target datalayout` string: byte order, pointer width and the alignment of each kind of type.
//!
//! What the string leaves out has the defaults of LLVM's language reference.

/// A parsed data layout. Sizes and offsets of types come from [`Types`](crate::Types).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataLayout {
    /// Whether the most significant byte comes first in memory.
    pub big_endian: bool,
    /// The width of a pointer.
    pub pointer_bits: u32,
    /// The stack's natural alignment in bytes, if stated.
    pub stack_align: Option<u32>,
    /// The address space of functions.
    pub program_space: u32,
    pub(crate) pointer: Alignment,
    /// The width and the alignment of pointers into other address spaces.
    spaces: Vec<(u32, (u32, Alignment))>,
    pub(crate) aggregate: Alignment,
    integers: Vec<(u32, Alignment)>,
    floats: Vec<(u32, Alignment)>,
    vectors: Vec<(u32, Alignment)>,
}

/// Required and preferred alignment, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Alignment {
    pub(crate) required: u32,
    pub(crate) preferred: u32,
}

impl Alignment {
    pub(crate) const fn of(bytes: u32) -> Alignment {
        Alignment { required: bytes, preferred: bytes }
    }

    fn natural(bits: u32) -> Alignment {
        Alignment::of(bits.div_ceil(8).next_power_of_two())
    }

    fn parse(numbers: &[u32]) -> Option<Alignment> {
        let bytes = |bits: u32| (bits == 0 || (bits >= 8 && bits.is_power_of_two())).then_some((bits / 8).max(1));
        let required = bytes(*numbers.first()?)?;
        let preferred = numbers.get(1).map_or(Some(required), |&bits| bytes(bits))?;
        Some(Alignment { required, preferred: preferred.max(required) })
    }
}

impl Default for DataLayout {
    fn default() -> DataLayout {
        let mut integers: Vec<_> = [1, 8, 16, 32].map(|bits| (bits, Alignment::natural(bits))).into();
        integers.push((64, Alignment { required: 4, preferred: 8 }));
        DataLayout {
            big_endian: false,
            pointer_bits: 64,
            stack_align: None,
            pointer: Alignment::of(8),
            program_space: 0,
            spaces: Vec::new(),
            aggregate: Alignment { required: 1, preferred: 8 },
            integers,
            floats: Vec::new(),
            vectors: Vec::new(),
        }
    }
}

impl DataLayout {
    /// Parses a layout string. The error is a message that names the faulty part.
    pub fn parse(text: &str) -> Result<DataLayout, String> {
        let mut layout = DataLayout::default();
        for part in text.split('-').filter(|part| !part.is_empty()) {
            layout.apply(part).ok_or_else(|| format!("`{part}` is not a valid part of a data layout"))?;
        }
        Ok(layout)
    }

    pub(crate) fn pointer_in(&self, space: u32) -> (u32, Alignment) {
        self.spaces.iter().rfind(|entry| entry.0 == space).map_or((self.pointer_bits, self.pointer), |entry| entry.1)
    }

    fn apply(&mut self, part: &str) -> Option<()> {
        let (kind, rest) = part.split_at_checked(1)?;
        let numbers = || -> Option<Vec<u32>> {
            rest.split(':').map(|n| if n.is_empty() { Some(0) } else { n.parse::<u16>().ok().map(u32::from) }).collect()
        };
        match kind {
            "e" | "E" if rest.is_empty() => self.big_endian = kind == "E",
            "S" => self.stack_align = Some(Alignment::parse(&numbers()?)?.required).filter(|_| rest != "0"),
            "a" => self.aggregate = Alignment::parse(&numbers()?[1..])?,
            "p" if matches!(rest.split(':').next(), Some("" | "0")) => {
                let numbers = numbers()?;
                self.pointer_bits = *numbers.get(1).filter(|bits| (1..=64).contains(*bits))?;
                self.pointer = Alignment::parse(&numbers[2..])?;
            }
            "p" => {
                let numbers = numbers()?;
                let bits = *numbers.get(1).filter(|bits| (1..=128).contains(*bits))?;
                self.spaces.push((numbers[0], (bits, Alignment::parse(&numbers[2..])?)));
            }
            "P" => self.program_space = rest.parse().ok()?,
            "i" | "f" | "v" => {
                let numbers = numbers()?;
                let entry = (numbers[0], Alignment::parse(&numbers[1..])?);
                let table = match kind {
                    "i" => &mut self.integers,
                    "f" => &mut self.floats,
                    _ => &mut self.vectors,
                };
                match table.binary_search_by_key(&entry.0, |known| known.0) {
                    Ok(index) => table[index] = entry,
                    Err(index) => table.insert(index, entry),
                }
            }
            // Name mangling and native widths do not affect where data lies.
            "m" | "n" | "F" | "A" | "G" | "s" => {}
            _ => return None,
        }
        Some(())
    }

    /// Each way in which it places data otherwise than `other`: what differs, how it is here, and how it is there.
    ///
    /// Preferred alignments and that of the stack are only advice. Types beyond 64 bits and vectors count if `other`
    /// lists them.
    pub fn differences(&self, other: &DataLayout) -> Vec<(String, String, String)> {
        let listed = |table: &[(u32, Alignment)], usual: &[u32]| {
            let mut widths: Vec<u32> = table.iter().map(|entry| entry.0).chain(usual.iter().copied()).collect();
            widths.sort_unstable();
            widths.dedup();
            widths
        };
        let facts = |layout: &DataLayout| {
            let aligned = |what: &str, alignment: Alignment| {
                (format!("the alignment of {what}"), format!("{} bits", alignment.required * 8))
            };
            let order = if layout.big_endian { "big-endian" } else { "little-endian" };
            let mut facts = vec![
                ("the byte order".to_owned(), order.to_owned()),
                ("the size of a pointer".to_owned(), format!("{} bits", layout.pointer_bits)),
                aligned("a pointer", layout.pointer),
                aligned("an aggregate", layout.aggregate),
            ];
            let integers = listed(&other.integers, &[]).into_iter();
            facts.extend(integers.map(|bits| aligned(&format!("i{bits}"), layout.integer(bits))));
            let floats = listed(&other.floats, &[32, 64]).into_iter();
            facts.extend(floats.map(|bits| aligned(&format!("f{bits}"), layout.float(bits))));
            let vectors = listed(&other.vectors, &[]).into_iter();
            facts.extend(vectors.map(|bits| aligned(&format!("v{bits}"), layout.vector(bits))));
            facts
        };
        let pairs = facts(self).into_iter().zip(facts(other));
        pairs.filter(|(here, there)| here != there).map(|((what, here), (_, there))| (what, here, there)).collect()
    }

    /// An unlisted integer aligns like the next wider one listed, or else like the widest.
    pub(crate) fn integer(&self, bits: u32) -> Alignment {
        let index = self.integers.partition_point(|entry| entry.0 < bits);
        self.integers[index.min(self.integers.len() - 1)].1
    }

    pub(crate) fn float(&self, bits: u32) -> Alignment {
        exact_or_natural(&self.floats, bits)
    }

    pub(crate) fn vector(&self, bits: u32) -> Alignment {
        exact_or_natural(&self.vectors, bits)
    }
}

fn exact_or_natural(table: &[(u32, Alignment)], bits: u32) -> Alignment {
    table.binary_search_by_key(&bits, |entry| entry.0).map_or(Alignment::natural(bits), |index| table[index].1)
}
