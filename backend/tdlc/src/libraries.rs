//! The linker's inputs in the order of the command line: files, and the libraries that `-l` finds.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, value_parser};

/// Flags of other linkers that ask for what this one does anyway: it searches all libraries again and again.
const IMPLIED: [&str; 3] = ["start-group", "end-group", "gc-sections"];

pub fn arguments() -> Vec<Arg> {
    let list = |name: &'static str, help: &'static str| Arg::new(name).long(name).help(help).action(ArgAction::Append);
    // These count by their places among the inputs.
    let switch = |name, help| list(name, help).num_args(0).default_missing_value("");
    let own = [
        list("library", "Search libNAME.a, or with -l:FILE that file").short('l').value_name("NAME"),
        list("library-path", "Look for libraries here")
            .short('L')
            .value_name("FOLDER")
            .value_parser(value_parser!(PathBuf)),
        switch("whole-archive", "Link every member of the archives that follow"),
        switch("no-whole-archive", "Link only the members that are needed, of the archives that follow"),
    ];
    let implied = IMPLIED.map(|name| switch(name, "").hide(true));
    own.into_iter().chain(implied).map(|argument| argument.help_heading("Linking")).collect()
}

/// Each input, and whether all of it is linked if it is an archive. The error is ready to print.
pub fn paths(matches: &ArgMatches) -> Result<Vec<(PathBuf, bool)>, String> {
    let places = |name| matches.indices_of(name).into_iter().flatten();
    let files = matches.get_many::<PathBuf>("inputs").into_iter().flatten();
    let mut paths: Vec<_> = places("inputs").zip(files.cloned()).collect();
    for (place, name) in places("library").zip(matches.get_many::<String>("library").into_iter().flatten()) {
        let file = name.strip_prefix(':').map_or_else(|| format!("lib{name}.a"), String::from);
        let folders = matches.get_many::<PathBuf>("library-path").into_iter().flatten();
        let path = folders.map(|folder| folder.join(&file)).find(|path| path.is_file());
        let missing = || format!("tdlc: error: cannot find `{file}` for -l{name}; name its folder with -L\n");
        paths.push((place, path.ok_or_else(missing)?));
    }
    paths.sort();
    let last = |name, before: usize| places(name).filter(|&place| place < before).max();
    Ok(paths
        .into_iter()
        .map(|(place, path)| (path, last("whole-archive", place) > last("no-whole-archive", place)))
        .collect())
}
