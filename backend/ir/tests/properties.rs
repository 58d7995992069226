//! Seeded random tests: damaged text never causes a panic, and dominance agrees with its definition.

use tdlc_ir::{BlockId, GlobalId, Module};

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }
}

fn mutate(random: &mut Random, original: &str) -> Vec<u8> {
    let mut words: Vec<&str> = original.split_inclusive([' ', '\n', ',', '(']).collect();
    let (first, second) = (random.below(words.len()), random.below(words.len()));
    let kind = random.below(6);
    match kind {
        0 => words[first] = "",
        1 => words[first] = words[second],
        2 => words.insert(first, words[second]),
        _ => {}
    }
    let mut text = words.concat().into_bytes();
    let place = random.below(text.len());
    match kind {
        3 => text.truncate(place),
        4 => text[place] = random.below(256) as u8,
        5 => text[place] = b"0123456789"[random.below(10)],
        _ => {}
    }
    text
}

/// Set `MUTATIONS` for a longer search.
#[test]
fn damaged_text_is_refused_or_reads_back_the_same() {
    let rounds = std::env::var("MUTATIONS").map_or(4000, |rounds| rounds.parse().unwrap());
    let inputs = [include_str!("inputs/current.ll"), include_str!("inputs/typed-pointers.ll")];
    let (mut random, mut accepted) = (Random(1), 0);
    let print = |text: &[u8]| Module::read(text).and_then(|module| module.print());
    for round in 0..rounds {
        let text = mutate(&mut random, inputs[round % 2]);
        match print(&text) {
            Ok(printed) => {
                assert_eq!(print(printed.as_bytes()).as_ref(), Ok(&printed), "{}", String::from_utf8_lossy(&text));
                accepted += 1;
            }
            Err(error) => assert!(error.offset() as usize <= text.len()),
        }
    }
    assert!(accepted > 0 && accepted < rounds / 2);
}

/// The blocks that the entry reaches without passing through `avoided`.
fn reachable(successors: &[[usize; 2]], avoided: usize) -> Vec<bool> {
    let (mut reached, mut waiting) = (vec![false; successors.len()], vec![0]);
    while let Some(block) = waiting.pop() {
        if block != avoided && !std::mem::replace(&mut reached[block], true) {
            waiting.extend(successors[block]);
        }
    }
    reached
}

/// A function in which `definer` defines a value that `user` uses.
fn function(successors: &[[usize; 2]], definer: usize, user: usize) -> String {
    let blocks = successors.iter().enumerate().map(|(block, [left, right])| {
        let definition = if block == definer { "%v = freeze i8 0" } else { "" };
        let usage = if block == user { "%u = freeze i8 %v" } else { "" };
        format!("b{block}: {definition} {usage} br i1 %c, label %b{left}, label %b{right}\n")
    });
    format!("define void @f(i1 %c) {{\n{}}}", blocks.collect::<String>())
}

#[test]
fn a_block_dominates_those_that_cannot_be_reached_without_it() {
    let mut random = Random(2);
    for _ in 0..1000 {
        let count = 2 + random.below(20);
        // One edge to a near block gives deep dominator trees; the other goes anywhere.
        let mut edges = |block: usize| [(block + 1 + random.below(2)).min(count - 1), 1 + random.below(count - 1)];
        let successors: Vec<_> = (0..count).map(&mut edges).collect();
        let read = |definer, user| {
            Module::read(function(&successors, definer, user).as_bytes()).unwrap().read_body(GlobalId(0))
        };
        let (body, live) = (read(0, 0).unwrap(), reachable(&successors, count));
        for definer in 0..count {
            let bypassed = reachable(&successors, definer);
            for user in (0..count).filter(|&user| live[user]) {
                let mut chain = std::iter::successors(Some(BlockId(user as u32)), |&up| body.immediate_dominator(up));
                assert_eq!(chain.any(|block| block.index() == definer), !bypassed[user], "{successors:?}");
            }
            let user = random.below(count);
            assert_eq!(read(definer, user).is_ok(), !bypassed[user], "{successors:?}");
        }
    }
}

#[test]
fn a_long_chain_of_blocks_needs_no_deep_stack() {
    const COUNT: usize = 50_000;
    let successors: Vec<_> = (0..COUNT).map(|block| [(block + 1).min(COUNT - 1), (block / 2).max(1)]).collect();
    let text = function(&successors, 1, COUNT - 1);
    let body = Module::read(text.as_bytes()).unwrap().read_body(GlobalId(0)).unwrap();
    assert_eq!(body.reverse_post_order().len(), COUNT);
}
