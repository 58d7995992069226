//! Sorts some readings, and prints them and their mean.

#![no_std]
#![no_main]

#[cfg(target_arch = "arm")]
use cortex_m_rt::entry;
#[cfg(target_arch = "riscv32")]
use riscv_rt::entry;

use core::hint::black_box;
use semihosting::{println, process};

#[entry]
fn main() -> ! {
    let text = black_box("512 -40 77 3000000000 9");
    let mut readings = [0_i64; 5];
    for (reading, word) in readings.iter_mut().zip(text.split(' ')) {
        *reading = word.parse().unwrap();
    }
    readings.sort_unstable();
    let mean = readings.iter().sum::<i64>() as f64 / readings.len() as f64;
    println!("{readings:?} have the mean {mean:.1}");
    process::exit(0)
}
