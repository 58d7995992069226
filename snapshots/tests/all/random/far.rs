//! Random functions of many kilobytes, in which branches are far, pools interrupt the code, and tables and computed
//! jumps lead anywhere. Each block mixes its own constant into a hash, which also decides where control goes next.

use std::fmt::Write;

use tdlc_snapshots::running_platforms;

use super::setting;

/// Each function is run on the hashes 1 to this.
const RUNS: u32 = 120;
const MULTIPLIER: u32 = 33;

enum Exit {
    Next,
    /// If the top four bits of the hash, as a signed number, compare so with a constant.
    If(&'static str, i32, usize),
    /// On its top bits.
    Switch(Vec<usize>),
    Computed(Vec<usize>),
}

struct Block {
    constant: u32,
    /// The values of stores that only take room.
    filler: Vec<u32>,
    exit: Exit,
}

/// Block number `count` returns.
fn blocks(random: &mut fastrand::Rng, count: usize) -> Vec<Block> {
    let popular = [count, count, count - 1, random.usize(..count), random.usize(..count)];
    let block = |index: usize| {
        let (kind, length) = (random.u8(..24), random.usize(..12) * random.usize(1..4));
        let filler = (0..length).map(|_| if random.u8(..5) == 0 { random.u32(..) } else { 1 }).collect();
        let (onward, constant) = (index + 1..=count, random.u32(..));
        let mut targets = |length| {
            let mut anywhere =
                || if random.u8(..8) == 0 { random.usize(..=count) } else { random.usize(onward.clone()) };
            (0..length).map(|_| anywhere()).collect()
        };
        let exit = match kind {
            0 => Exit::Switch(targets(8)),
            1 => Exit::Computed(targets(4)),
            2..4 => Exit::Next,
            _ => {
                let (test, bound) = [("eq", 0), ("eq", 0), ("eq", 3), ("slt", -7), ("sgt", 6)][random.usize(..5)];
                Exit::If(test, bound, popular[random.usize(..popular.len())])
            }
        };
        Block { constant, filler, exit }
    };
    (0..count).map(block).collect()
}

fn evaluate(blocks: &[Block], mut hash: u32) -> u32 {
    let mut index = 0;
    while let Some(block) = blocks.get(index) {
        hash = hash.wrapping_mul(MULTIPLIER).wrapping_add(block.constant);
        let top = hash as i32 >> 28;
        index = match block.exit {
            Exit::If("eq", bound, to) if top == bound => to,
            Exit::If("slt", bound, to) if top < bound => to,
            Exit::If("sgt", bound, to) if top > bound => to,
            Exit::Switch(ref targets) | Exit::Computed(ref targets) => {
                targets[(hash >> (32 - targets.len().ilog2())) as usize]
            }
            Exit::Next | Exit::If(..) => index + 1,
        };
    }
    hash
}

fn function(name: &str, blocks: &[Block], attributes: &str) -> String {
    let (mut tables, mut text) = (String::new(), String::new());
    for (i, Block { constant, filler, exit }) in blocks.iter().enumerate() {
        writeln!(text, "b{i}:\n%old{i} = load volatile i32, ptr %hash\n%m{i} = mul i32 %old{i}, {MULTIPLIER}").unwrap();
        writeln!(text, "%h{i} = add i32 %m{i}, {constant}\nstore volatile i32 %h{i}, ptr %hash").unwrap();
        filler.iter().for_each(|value| writeln!(text, "store volatile i32 {value}, ptr %sink").unwrap());
        let list = |targets: &[usize], item: &dyn Fn((usize, &usize)) -> String| {
            Vec::from_iter(targets.iter().enumerate().map(item))
        };
        text += &match exit {
            Exit::Next => format!("br label %b{}\n", i + 1),
            Exit::If(test, bound, to) => format!(
                "%t{i} = ashr i32 %h{i}, 28\nstore volatile i32 %t{i}, ptr %sink\n%u{i} = load volatile i32, ptr %sink
                 %c{i} = icmp {test} i32 %u{i}, {bound}\nbr i1 %c{i}, label %b{to}, label %b{}\n",
                i + 1
            ),
            Exit::Switch(targets) => {
                let cases = list(targets, &|(case, to)| format!("i32 {case}, label %b{to}")).join(" ");
                format!("%t{i} = lshr i32 %h{i}, 29\nswitch i32 %t{i}, label %b{} [{cases}]\n", i + 1)
            }
            Exit::Computed(targets) => {
                let entries = list(targets, &|(_, to)| format!("ptr blockaddress(@{name}, %b{to})")).join(", ");
                writeln!(tables, "@{name}.{i} = internal constant [4 x ptr] [{entries}]").unwrap();
                let labels = list(targets, &|(_, to)| format!("label %b{to}")).join(", ");
                format!(
                    "%t{i} = lshr i32 %h{i}, 30\n%e{i} = getelementptr ptr, ptr @{name}.{i}, i32 %t{i}
                     %a{i} = load ptr, ptr %e{i}\nindirectbr ptr %a{i}, [{labels}]\n"
                )
            }
        };
    }
    let (header, last) = (format!("define void @{name}(ptr %hash, ptr %sink) nounwind {attributes}"), blocks.len());
    format!("{tables}{header} {{\nbr label %b0\n{text}b{last}:\nret void\n}}\n")
}

/// A program that exits with 0 if the function leaves the right hashes.
fn program(blocks: &[Block], attributes: &str) -> String {
    let total = (1..=RUNS).fold(0u32, |total, seed| total.wrapping_mul(MULTIPLIER) ^ evaluate(blocks, seed));
    function("far", blocks, attributes)
        + &format!(
            "define i32 @main() nounwind {{
             entry:
               %hash = alloca i32
               %sink = alloca i32
               br label %run
             run:
               %seed = phi i32 [ 1, %entry ], [ %next, %run ]
               %old = phi i32 [ 0, %entry ], [ %total, %run ]
               store i32 %seed, ptr %hash
               call void @far(ptr %hash, ptr %sink)
               %left = load i32, ptr %hash
               %scaled = mul i32 %old, {MULTIPLIER}
               %total = xor i32 %scaled, %left
               %next = add i32 %seed, 1
               %again = icmp ult i32 %seed, {RUNS}
               br i1 %again, label %run, label %done
             done:
               %wrong = icmp ne i32 %total, {total}
               %status = zext i1 %wrong to i32
               ret i32 %status
             }}"
        )
}

#[test]
fn functions_of_many_kilobytes_keep_their_control_flow() {
    let mut random = fastrand::Rng::with_seed(setting("TDLC_SEED", 1));
    for _ in 0..setting("TDLC_FUNCTIONS", 0).div_ceil(100).max(1) {
        for platform in running_platforms() {
            for goal in ["minsize optsize", "minsize optsize \"nooutline\"", "optsize", "", "optnone noinline"] {
                let (seed, count) = (random.get_seed(), random.usize(60..200));
                let object = platform.object(&program(&blocks(&mut random, count), goal));
                assert_eq!(platform.simulate(&[object]), Ok(String::new()), "{}, `{goal}`, seed {seed}", platform.name);
            }
        }
    }
}
