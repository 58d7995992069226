//! Takes what clang writes to a pipe.
//!
//! The pipe closes only once the kernel has taken clang's memory apart, which lasts as long as compiling a small module.
//! So a module is handed on as soon as it is seen to be whole, and clang ends meanwhile.

use crate::outside::{cannot_run, outcome};
use std::io::{self, BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Stdio};

/// A program that has not finished writing has written a multiple of this.
const BLOCK_BYTES: usize = 512;
const PIPE_BYTES: usize = 64 << 10;

pub fn output_of(command: &mut Command) -> Result<Vec<u8>, String> {
    let output = command.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| cannot_run(command.get_program(), &error))?;
    outcome(command.get_program(), output.status).map(|()| output.stdout)
}

/// What `work` makes of all that a command writes, which ends in a module, if the command succeeds.
pub fn with_module<T>(command: &mut Command, work: impl Fn(&[u8]) -> T) -> Result<T, String> {
    let run = |mut child: Child| {
        let (mut pipe, mut output) =
            (BufReader::with_capacity(PIPE_BYTES, child.stdout.take().expect("it is piped")), Vec::new());
        let early = read_module(&mut pipe, &mut output)?.then(|| work(&output));
        let is_all = pipe.read_to_end(&mut output)? == 0;
        Ok((child.wait()?, early.filter(|_| is_all), output))
    };
    let ended = command.stdout(Stdio::piped()).spawn().and_then(run);
    let (status, early, output) = ended.map_err(|error| cannot_run(command.get_program(), &error))?;
    outcome(command.get_program(), status).map(|()| early.unwrap_or_else(|| work(&output)))
}

/// Says whether it has stopped at the end of a module, and not at that of the pipe.
fn read_module(pipe: &mut BufReader<ChildStdout>, output: &mut Vec<u8>) -> io::Result<bool> {
    while let count @ 1.. = pipe.fill_buf()?.len() {
        output.extend_from_slice(pipe.buffer());
        pipe.consume(count);
        if !count.is_multiple_of(BLOCK_BYTES) && ends_in_last_node(output) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// LLVM prints the nodes of metadata last and in order, and has named each before it comes to it.
fn ends_in_last_node(text: &[u8]) -> bool {
    let number = || {
        let line = text.strip_suffix(b"\n")?.rsplit(|&byte| byte == b'\n').next()?.strip_prefix(b"!")?;
        str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?.parse::<u32>().ok()
    };
    number().is_some_and(|last| memchr::memmem::find(text, format!("!{}", u64::from(last) + 1).as_bytes()).is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = "define void @f() !a !2 {\n}\n!name = !{!0}\n!0 = !{!1}\n!1 = !{}\n!2 = !{i32 7}\n";

    #[test]
    fn no_part_of_a_module_is_taken_for_the_whole() {
        let whole: Vec<usize> =
            (0..=MODULE.len()).filter(|&end| ends_in_last_node(&MODULE.as_bytes()[..end])).collect();
        assert_eq!(whole, [MODULE.len()]);
    }

    #[test]
    fn what_comes_late_still_counts() {
        let after = |then: &str| {
            let script = format!("printf %s \"$0\"; sleep 0.05; {then}");
            with_module(Command::new("sh").args(["-c", &script, MODULE]), <[u8]>::len)
        };
        assert_eq!(after("true"), Ok(MODULE.len()));
        assert_eq!(after("printf more"), Ok(MODULE.len() + 4));
        assert!(after("exit 1").is_err());
    }
}
