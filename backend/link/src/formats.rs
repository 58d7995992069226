//! An image as the plain contents of a memory: raw, as Intel HEX, or as text for Verilog's `$readmemh`.

use crate::image::Image;
use crate::inputs::{Result, fail};
use std::fmt::Write;
use tdlc_machine::read_number;

impl Image {
    /// The bytes from the code's address on, with the first contents of the data.
    pub fn binary(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for segment in self.segments.iter().filter(|segment| !segment.bytes.is_empty()) {
            bytes.resize((segment.address - self.code.start) as usize, 0);
            bytes.extend_from_slice(&segment.bytes);
        }
        bytes
    }

    pub fn intel_hex(&self) -> Result<String> {
        const DATA: u8 = 0;
        const END: u8 = 1;
        const UPPER_ADDRESS: u8 = 4;
        const ENTRY: u8 = 5;
        let bytes = self.binary();
        if (self.code.start + bytes.len() as u64).max(self.entry.saturating_add(1)) > 1 << 32 {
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
        let (mut address, mut upper, mut rest) = (self.code.start, 0, &bytes[..]);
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

    /// One word of one to eight bytes on each line. The first is the one at the code's address.
    pub fn readmemh(&self, word_bytes: u8) -> String {
        let (mut bytes, width, mut out) = (self.binary(), usize::from(word_bytes.clamp(1, 8)), String::new());
        bytes.resize(bytes.len().next_multiple_of(width), 0);
        for word in bytes.chunks(width) {
            let _ = writeln!(out, "{:01$x}", read_number(self.target, word), 2 * width);
        }
        out
    }
}
