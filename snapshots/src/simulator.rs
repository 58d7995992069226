//! Links and runs objects with our own linker, runtime and simulator.

use tdl_tables::Subtarget;
use tdlc_codegen::{FileType, Options};
use tdlc_link::{Image, Linker};
use tdlc_simulate::{End, Host, Outcome, Program, Settings, simulate};

use crate::{Platform, compile};

/// Not a measure of speed: it ends a program that would never end.
const MOST_STEPS: u64 = 2_000_000_000;

struct Printed(Vec<u8>);

impl Host for Printed {
    fn output(&mut self, byte: u8) -> bool {
        self.0.push(byte);
        true
    }

    fn trace(&mut self, _: &str) -> bool {
        true
    }

    fn warn(&mut self, message: &str) {
        panic!("{message}");
    }
}

impl Platform {
    /// A program of these objects and the runtime.
    pub fn link(&self, objects: &[Vec<u8>]) -> Result<Image, String> {
        let subtarget = self.subtarget();
        let options = Options { function_sections: true, data_sections: true, ..self.options(FileType::Object) };
        let mut linker = Linker::new(subtarget, Default::default());
        objects.iter().try_for_each(|object| linker.add("an object", object)).map_err(|error| error.message)?;
        loop {
            let undefined = linker.undefined().map_err(|error| error.message)?;
            let defines = |name: &str| linker.is_defined(name.as_bytes());
            let program = tdlc_runtime::Program::new(subtarget, &defines);
            let wanted = undefined.iter().filter_map(|name| str::from_utf8(name).ok());
            let Some(module) = tdlc_runtime::module(&program, wanted)? else { break };
            linker.add("the runtime", &compile(&module.text, &options).bytes).map_err(|error| error.message)?;
        }
        linker.link().map_err(|error| error.message)
    }

    /// What the program of these objects prints. Any end but an exit with 0 is a failure.
    pub fn simulate(&self, objects: &[Vec<u8>]) -> Result<String, String> {
        self.simulate_as(self.subtarget(), objects)
    }

    /// The same on a processor with further features.
    pub fn simulate_as(&self, subtarget: Subtarget, objects: &[Vec<u8>]) -> Result<String, String> {
        self.simulated(subtarget, objects).map(|done| done.0)
    }

    /// The same, with what was counted.
    pub fn simulated(&self, subtarget: Subtarget, objects: &[Vec<u8>]) -> Result<(String, Outcome), String> {
        let file = self.link(objects)?.elf().map_err(|error| error.message)?;
        let (program, mut printed) = (Program::from_elf(subtarget.target, &file)?, Printed(Vec::new()));
        let outcome =
            simulate(subtarget, &program, Settings { step_limit: Some(MOST_STEPS), traces: false }, &mut printed)?;
        let printed = String::from_utf8_lossy(&printed.0).into_owned();
        if outcome.end == End::Exit(0) {
            return Ok((printed, outcome));
        }
        let last: String = printed.lines().last().unwrap_or_default().chars().take(200).collect();
        Err(format!("{}, after `{last}`", outcome.message.unwrap_or(format!("{:?}", outcome.end))))
    }
}
