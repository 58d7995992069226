//! Every instruction of every CPU: what LLVM disassembles, we assemble to the same bytes.
//!
//! A quick run takes a seeded sample. `TDLC_SWEEP=200000` takes that many encodings of each size, which is all of the
//! short ones, on every CPU; `TDLC_SWEEP_CPU=TEXT` keeps the CPUs whose name or features hold the text.

use crate::support::*;
use std::collections::{BTreeMap, BTreeSet};
use tdl_tables::{Body, Features, Subtarget, Target};
use tdlc_machine::Forms;
use tdlc_machine::encode::write_encoding;

const QUICK_SAMPLES: usize = 2000;

/// CPUs of one target that are swept alike.
struct Family {
    target: &'static str,
    triple: &'static str,
    /// All of the target's, if empty.
    cpus: &'static [&'static str],
    /// For LLVM and, as far as it knows them, the description. They turn off what the manual lists as absent.
    features: &'static str,
    /// By size in bytes, the leading bits of the encodings. Each pattern gets an equal share of the samples.
    encodings: &'static [(u8, &'static [&'static str])],
    /// The leading bits of a size that change how LLVM reads the encodings after them.
    prefixes: &'static [(u8, &'static str)],
    /// A prefix under which the samples are read once more, and the feature that it needs.
    under: Option<(&'static [u8], &'static str)>,
    /// What comes before each text.
    preamble: &'static str,
    /// Whether we may refuse a mnemonic with these operands, though LLVM takes it: if the architecture leaves it
    /// undefined, or the manual lists it as absent.
    may_refuse: fn(&str, &str) -> bool,
}

const PLAIN: Family = Family {
    target: "",
    triple: "",
    cpus: &[],
    features: "",
    encodings: &[(4, &[""])],
    prefixes: &[],
    under: None,
    preamble: "",
    may_refuse: |_, _| false,
};

const FAMILIES: &[Family] = &[
    Family {
        target: "thumb",
        triple: "thumb-none-eabi",
        encodings: &[
            (2, &["0", "10", "110", "11100"]),
            (4, &["11101", "11110", "11111", "111x_11xx_xxxx_xxxx_xxxx_10", "1111_0011_1xxx_xxxx_10x0"]),
        ],
        prefixes: &[
            (2, "1011_1111_xxxx_1"),
            (2, "1011_1111_xxxx_x1"),
            (2, "1011_1111_xxxx_xx1"),
            (2, "1011_1111_xxxx_xxx1"),
        ],
        under: Some((&[0x18, 0xbf], "thumb2")),
        may_refuse: thumb_may_refuse,
        ..PLAIN
    },
    Family {
        target: "aarch64",
        triple: "aarch64-none-elf",
        features: "-neon,-sve,-mte",
        encodings: &[(4, &["xxx1_00", "xxx1_01", "xxxx_1x0", "xxxx_101", "x0x1_111", "1101_0101_00", "1101_01"])],
        may_refuse: aarch64_may_refuse,
        ..PLAIN
    },
    Family {
        target: "aarch64",
        triple: "aarch64-none-elf",
        cpus: &["generic"],
        features: "+neon",
        encodings: &[(4, &["0xx0_1110", "0xx0_1111", "01x1_1110", "01x1_1111", "0x00_110"])],
        ..PLAIN
    },
    Family {
        target: "mipsel",
        triple: "mipsel-none-elf",
        cpus: &["mips32", "mips32r2", "mips32r3", "mips32r5"],
        encodings: &[(4, &["", "00000", "0100", "0111"])],
        preamble: ".set noreorder; .set noat",
        may_refuse: mips_may_refuse,
        ..PLAIN
    },
    RISCV32,
    Family { cpus: &["generic-rv32"], features: "+d,+c,+zmmul,+zicond,+zbkb,+zcb", ..RISCV32 },
    Family { cpus: &["generic-rv32"], features: "+zfinx", ..RISCV32 },
    RISCV64,
    Family { cpus: &["generic-rv64"], features: "+m,+zba,+zbb,+zbs,+zbkb,+zicond,+zcb,+zcmp,+zdinx", ..RISCV64 },
];

const RISCV32: Family = Family {
    target: "riscv32",
    triple: "riscv32-none-elf",
    encodings: &[
        (2, &["xxxx_xxxx_xxxx_xx0x", "xxxx_xxxx_xxxx_xx10"]),
        (
            4,
            &[
                "xxxx_xxxx_xxxx_xxxx_xxxx_xxxx_xxx0_xx11",
                "xxxx_xxxx_xxxx_xxxx_xxxx_xxxx_xxx1_0x11",
                "0xx0_xxxx_xxxx_xxxx_xxxx_xxxx_x0x1_x011",
                "xxxx_xxxx_xxxx_xxxx_xxxx_xxxx_x111_0011",
            ],
        ),
    ],
    ..PLAIN
};
const RISCV64: Family = Family { target: "riscv64", triple: "riscv64-none-elf", ..RISCV32 };

fn starts_with_any(text: &str, starts: &str) -> bool {
    starts.split_whitespace().any(|start| text.starts_with(start))
}

fn thumb_may_refuse(mnemonic: &str, operands: &str) -> bool {
    let words = |text: &str| text.split(|it: char| !it.is_alphanumeric()).map(str::to_owned).collect::<Vec<_>>();
    let is_vector = words(operands).iter().any(|word| word.starts_with('q'))
        || starts_with_any(mnemonic, "vctp vpst vpnot letp lctp dlstp wlstp");
    let is_branch_future = mnemonic.starts_with("bf") && !starts_with_any(mnemonic, "bfi bfc") || mnemonic == "bfcsel";
    let (values, address) = operands.split_once('[').unwrap_or((operands, ""));
    let (has_sp, has_pc) = (values.contains("sp"), values.contains("pc"));
    let is_unpredictable = match mnemonic.split('.').next().unwrap_or_default() {
        _ if address.starts_with("pc") && (address.contains("],") || address.ends_with('!')) => true,
        _ if address.starts_with("pc") && !starts_with_any(mnemonic, "ldr ldc vldr pl tb") => true,
        _ if address.starts_with("pc") && mnemonic.starts_with("ldrex") => true,
        _ if operands.starts_with("sp, sp, r") && operands.matches(',').count() == 3 => true,
        "vscclrm" => operands.contains("d16"),
        "add" if operands == "pc, pc" => true,
        "cpsie" | "cpsid" => operands != "i",
        "mov" | "add" | "addw" | "subw" | "ldr" | "bx" | "push" | "pop" => false,
        "sub" | "subs" | "adds" | "cmp" | "cmn" | "str" => has_pc,
        _ if starts_with_any(mnemonic, "ldm stm vldm vstm fldm fstm") => {
            operands.starts_with("pc") || operands.matches(',').count() == 1
        }
        _ => has_sp || has_pc,
    };
    is_vector || is_branch_future || is_unpredictable
}

fn aarch64_may_refuse(mnemonic: &str, operands: &str) -> bool {
    // The names of the trace unit's registers, and those of architectures after Armv9.0.
    const UNNAMED: &str = "TRC SPM GCS FGDT AFGDT TPM IRTB DPO LDSTT TTTB TINDEX STINDEX MDSELR MDSTEPOP PMEVCNTSVR \
        PMCCNTSVR PMICN PMICF NVHCR VNCCR HDBSS HACDBS VTLBID TLBIDID PFAR MFAR PMSDSFR PMBMAR TRBMPAM PMSSCR PMUACR PMECR \
        PMIAR PIR POR_ S2P MPAMBW MPAMCTL MPAMVID ICC_PPI ICH_PPI ICV_ ICC_IDR0 ICC_HPPIR_ ICC_ICSR ICC_IAFFIDR ICC_APR \
        ICC_CR0 ICC_PCR ICC_HAPR ICC_DOMH ICH_APR ICH_HPPIR ICH_HFG ICH_VCTLR ICH_CONTEXTR FPMR PMZR GPCBW SCTLR2 TCR2 \
        MAIR2 AMAIR2 TPIDR3 PMBSR_EL TRBSR_EL VSESR_EL3 VDISR_EL3 ACTLR_EL12";
    let is_unnamed =
        |it: &str| starts_with_any(it, UNNAMED) || it == "PM" || it.contains("MASK_") || it.contains("ALIAS_");
    match mnemonic {
        "mrs" | "msr" => operands.split(", ").any(is_unnamed),
        "at" => operands.contains("a,"),
        _ => starts_with_any(mnemonic, "smstart smstop apas rprfm"),
    }
}

fn mips_may_refuse(mnemonic: &str, operands: &str) -> bool {
    let is_float = mnemonic.contains('.') && !mnemonic.ends_with(".hb") || starts_with_any(mnemonic, "bc1 movf movt");
    let numbers = operands.split(", ").filter_map(|it| it.parse::<u32>().ok());
    is_float
        || mnemonic.ends_with("xc1")
        || matches!(mnemonic, "ext" | "ins") && numbers.sum::<u32>() > 32
        || mnemonic.ends_with("zal") && operands.starts_with("$ra")
}

/// The bits that a pattern fixes, and their values.
fn fixed_bits(bytes: u8, pattern: &str) -> (u64, u64) {
    let bits = pattern.bytes().filter(|&it| it != b'_').zip((0..8 * bytes).rev());
    bits.fold((0, 0), |(mask, value), (bit, at)| {
        (mask | u64::from(bit != b'x') << at, value | u64::from(bit == b'1') << at)
    })
}

/// Encodings that are rare at random have runs of equal bits, or lie near one that the description has.
fn encodings(family: &Family, target: &Target, count: usize) -> Vec<Vec<u8>> {
    let mut state = 0x9e37_79b9_7f4a_7c15u64;
    let mut random = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        state >> 32
    };
    let mut all = BTreeSet::new();
    for &(bytes, patterns) in family.encodings {
        let forms = target.instructions.iter().flat_map(|it| it.forms).filter(|form| form.bytes == bytes);
        let known = forms.filter_map(|form| if let Body::Encoded(it) = form.body { Some(it) } else { None });
        let (known, whole): (Vec<_>, _) = (known.collect(), u64::MAX >> (64 - 8 * bytes));
        let matches = |bits: u64, pattern| (bits & fixed_bits(bytes, pattern).0) == fixed_bits(bytes, pattern).1;
        for round in 0..count {
            let (mask, value) = fixed_bits(bytes, patterns[round % patterns.len()]);
            let mut bits = random();
            for _ in 0..random() % 4 {
                let run = ((1 << (3 + random() % 4)) - 1) << (random() % (8 * u64::from(bytes)));
                bits = if random() % 2 == 0 { bits | run } else { bits & !run };
            }
            bits = match known.get(random() as usize % (2 * known.len() + 1)) {
                _ if count as u64 > whole => round as u64,
                Some(near) => {
                    let fields = near.fields.iter().fold(0, |all, it| all | ((1 << it.width) - 1) << it.at);
                    (near.fixed as u64 | bits & fields) ^ (random() & random() & random() & random())
                }
                None => bits & !mask | value,
            } & whole;
            let is_prefix = family.prefixes.iter().any(|it| it.0 == bytes && matches(bits, it.1));
            if !is_prefix && patterns.iter().any(|pattern| matches(bits, pattern)) {
                let mut encoding = Vec::new();
                write_encoding(target, bits.into(), bytes, &mut encoding);
                all.insert(encoding);
            }
        }
    }
    all.into_iter().collect()
}

struct Sweep<'a> {
    family: &'a Family,
    subtarget: Subtarget,
}

impl Sweep<'_> {
    /// What LLVM prints for these lines, and its complaint about each line by its index.
    fn llvm(&self, mode: &str, lines: impl Iterator<Item = String>) -> (String, BTreeMap<usize, String>) {
        let Family { triple, features, .. } = self.family;
        let flags =
            [format!("-triple={triple}"), format!("-mcpu={}", self.subtarget.cpu), format!("-mattr={features}")];
        let (printed, said) =
            talk("llvm-mc-22", &[&flags[0], &flags[1], &flags[2], mode], lines.collect::<String>().into());
        let complaints = said.lines().filter_map(|line| {
            let (number, message) = line.strip_prefix("<stdin>:")?.split_once(':')?;
            Some((number.parse::<usize>().ok()? - 1, message.to_owned()))
        });
        (printed, complaints.collect())
    }

    /// The encodings that LLVM finds no fault with, each with its text of so many instructions.
    fn disassemble(&self, encodings: Vec<Vec<u8>>, instructions: usize) -> Vec<(Vec<u8>, String)> {
        let lines = encodings.iter().map(|bytes| bytes.iter().map(|byte| format!("{byte} ")).collect::<String>());
        let (printed, complaints) = self.llvm("-disassemble", lines.map(|line| format!("[{line}]\n")));
        let texts = printed.lines().filter_map(|line| line.split(self.subtarget.target.assembly.comment).next());
        let texts = texts.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
        let mut texts = texts.filter(|text| !text.is_empty() && !text.starts_with('.'));
        let cases = encodings.into_iter().enumerate().filter_map(|(index, bytes)| {
            let complaint = complaints.get(&index);
            let count = instructions - usize::from(complaint.is_some_and(|it| it.contains("invalid")));
            let text = texts.by_ref().take(count).collect::<Vec<_>>().join("; ");
            complaint.is_none().then_some((bytes, text))
        });
        let cases = cases.collect();
        assert_eq!(texts.next(), None, "the texts are out of step with their encodings");
        cases
    }

    /// LLVM's own bytes for each text, if it takes that.
    fn reassemble(&self, texts: &[&str]) -> Vec<Option<Vec<u8>>> {
        // The no-op ends a prefix whose instruction is refused.
        let cases = texts.iter().enumerate().map(|(index, text)| format!("case{index}: {text}\nafter{index}: nop\n"));
        let (printed, complaints) =
            self.llvm("-show-encoding", [format!("{}\n", self.family.preamble)].into_iter().chain(cases));
        let cases = printed.split("case").skip(1).enumerate().map(|(index, case)| {
            let lists = case.split("after").next()?.split("encoding: [").skip(1).filter_map(|it| it.split(']').next());
            let bytes = lists.flat_map(|list| list.split(',')).map(|it| u8::from_str_radix(it.get(2..)?, 16).ok());
            bytes.collect::<Option<_>>().filter(|_| !complaints.contains_key(&(2 * index + 1)))
        });
        cases.collect()
    }

    /// How many instructions were checked, and what is wrong with each that fails.
    fn run(&self, count: usize) -> (usize, Vec<String>) {
        let (target, forms) = (self.subtarget.target, Forms::new(self.subtarget));
        let mut cases = self.disassemble(encodings(self.family, target, count), 1);
        let ours =
            |text: &str| inline(&forms, &format!("{}\n{text}", self.family.preamble)).map(|it| it.code.bytes).ok();
        cases.retain(|(_, text)| {
            let (mnemonic, operands) = text.split_once(' ').unwrap_or((text, ""));
            !(self.family.may_refuse)(mnemonic, operands) || ours(text).is_some()
        });
        let has = |name| target.with_feature(self.subtarget.features, name, true) == Some(self.subtarget.features);
        if let Some((prefix, _)) = self.family.under.filter(|it| has(it.1)) {
            cases.extend(self.disassemble(cases.iter().map(|case| [prefix, &case.0].concat()).collect(), 2));
        }
        let others =
            cases.iter().map(|(bytes, text)| (bytes, text, ours(text))).filter(|it| it.2.as_ref() != Some(it.0));
        let others: Vec<_> = others.collect();
        // A text may stand for several encodings.
        let theirs = self.reassemble(&others.iter().map(|it| &it.1[..]).collect::<Vec<_>>());
        assert_eq!(theirs.len(), others.len());
        let wrong = others.iter().zip(theirs).filter(|(it, theirs)| theirs.is_some() && *theirs != it.2);
        let wrong = wrong.map(|((bytes, text, ours), _)| match ours {
            Some(ours) => format!("{text}  is {bytes:02x?}, not {ours:02x?}"),
            None => format!("{text}  is {bytes:02x?}, but refused"),
        });
        (cases.len(), wrong.collect())
    }
}

fn subtargets(family: &Family) -> impl Iterator<Item = Subtarget> {
    let target = *tdlc_targets::ALL.iter().find(|it| it.name == family.target).unwrap();
    target.cpus.iter().filter(|cpu| family.cpus.is_empty() || family.cpus.contains(&cpu.name)).map(move |cpu| {
        let all = Features(cpu.features.0 | target.optional_units(cpu.name).0);
        let features = family.features.split_terminator(',').fold(all, |features, name| {
            target.with_feature(features, &name[1..], name.starts_with('+')).unwrap_or(features)
        });
        Subtarget { target, cpu: cpu.name, features }
    })
}

#[test]
fn what_llvm_disassembles_we_assemble() {
    if !installed(&["llvm-mc-22"]) {
        return;
    }
    let long = std::env::var("TDLC_SWEEP").ok().map(|count| count.parse().unwrap());
    let wanted = std::env::var("TDLC_SWEEP_CPU").unwrap_or_default();
    // The first fault of each shape of text, and how many there are.
    let mut faults: BTreeMap<String, (String, usize)> = BTreeMap::new();
    for family in FAMILIES {
        let mut seen = Vec::new();
        for subtarget in subtargets(family).filter(|it| it.cpu.contains(&wanted) || family.features.contains(&wanted)) {
            if long.is_none() && seen.contains(&subtarget.features) {
                continue;
            }
            seen.push(subtarget.features);
            let (checked, wrong) = Sweep { family, subtarget }.run(long.unwrap_or(QUICK_SAMPLES));
            println!("{} {}: {} of {checked} are wrong", subtarget.cpu, family.features, wrong.len());
            assert!(checked > QUICK_SAMPLES / 10);
            for fault in wrong {
                let text = fault.split("  ").next().unwrap_or_default().chars().filter(|it| !it.is_ascii_digit());
                let first = || (format!("({}) {fault}", subtarget.cpu), 0);
                faults.entry(format!("{} {}", family.target, text.collect::<String>())).or_insert_with(first).1 += 1;
            }
        }
    }
    let lines: String = faults.values().map(|(fault, count)| format!("{fault} ({count} times)\n")).collect();
    assert!(faults.is_empty(), "{} kinds of instruction are wrong:\n{lines}", faults.len());
}
