//! An image as the plain contents of a memory: raw, as Intel HEX, or as text for Verilog's `$readmemh`.

use crate::image::Image;
use crate::inputs::{Result, fail};
use std::fmt::Write;
use tdl_tables::Target;
use tdlc_machine::read_number;

/// What one memory holds at reset.
pub struct Contents {
    target: &'static Target,
    start: u64,
    entry: u64,
    pub bytes: Vec<u8>,
    /// The size of its words.
    word_bits: u8,
}

impl Image {
    /// The bytes from the code's address on, with the first contents of the data.
    pub(crate) fn stored(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for segment in self.segments.iter().filter(|segment| !segment.bytes.is_empty()) {
            bytes.resize((segment.address - self.code.start) as usize, 0);
            bytes.extend_from_slice(&segment.bytes);
        }
        bytes
    }

    /// The memory that holds the code.
    pub fn code_memory(&self) -> Contents {
        let (target, mut bytes) = (self.target, self.stored());
        if self.data_memory().is_some() {
            bytes.truncate((self.code.end - self.code.start) as usize);
        }
        let word_bits = target.code_memory.map_or(target.word_bits, |memory| memory.unit_bits);
        Contents { target, start: self.code.start, entry: self.entry, bytes, word_bits }
    }

    /// The memory for data from its address zero on, if it is apart and start-up code cannot fill it.
    pub fn data_memory(&self) -> Option<Contents> {
        let (target, origin) = (self.target, self.target.data_origin());
        (origin != 0 && self.data_load == self.data.start).then(|| {
            let bytes = self.stored().get((origin - self.code.start) as usize..).unwrap_or_default().to_vec();
            Contents { target, start: 0, entry: 0, bytes, word_bits: target.word_bits }
        })
    }

    /// The bytes from the code's address on.
    pub fn binary(&self) -> Vec<u8> {
        self.code_memory().bytes
    }

    pub fn intel_hex(&self) -> Result<String> {
        self.code_memory().intel_hex()
    }

    pub fn readmemh(&self, word_bytes: u8) -> String {
        self.code_memory().readmemh(Some(word_bytes))
    }
}

impl Contents {
    pub fn intel_hex(&self) -> Result<String> {
        const DATA: u8 = 0;
        const END: u8 = 1;
        const UPPER_ADDRESS: u8 = 4;
        const ENTRY: u8 = 5;
        let bytes = &self.bytes;
        if (self.start + bytes.len() as u64).max(self.entry.saturating_add(1)) > 1 << 32 {
            return fail("Intel HEX cannot hold addresses beyond 4 GiB".into());
        }
        let mut out = String::new();
        let mut record = |kind: u8, address: u16, contents: &[u8]| {
            let [high, low] = address.to_be_bytes();
            let all = [&[contents.len() as u8, high, low, kind], contents].concat();
            let checksum = all.iter().fold(0u8, |sum, &byte| sum.wrapping_sub(byte));
            out.push(':');
            out.extend(all.iter().chain([&checksum]).map(|byte| format!("{byte:02X}")));
            out.push('\n');
        };
        let (mut address, mut upper, mut rest) = (self.start, 0, &bytes[..]);
        while !rest.is_empty() {
            if address >> 16 != upper {
                upper = address >> 16;
                record(UPPER_ADDRESS, 0, &(upper as u16).to_be_bytes());
            }
            let line;
            (line, rest) = rest.split_at(rest.len().min(16 - address as usize % 16));
            record(DATA, address as u16, line);
            address += line.len() as u64;
        }
        record(ENTRY, 0, &(self.entry as u32).to_be_bytes());
        record(END, 0, &[]);
        Ok(out)
    }

    /// One word on each line: of one to eight bytes, or else of the memory's own size.
    pub fn readmemh(&self, word_bytes: Option<u8>) -> String {
        let bits = word_bytes.map_or(self.word_bits, |bytes| 8 * bytes.clamp(1, 8));
        let width = word_bytes.map_or(bits.div_ceil(8).next_power_of_two(), |_| bits / 8).into();
        let (mut bytes, mut out) = (self.bytes.clone(), String::new());
        bytes.resize(bytes.len().next_multiple_of(width), 0);
        for word in bytes.chunks(width) {
            let _ = writeln!(out, "{:01$x}", read_number(self.target, word), usize::from(bits.div_ceil(4)));
        }
        out
    }
}
