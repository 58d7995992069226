//! Bakes a target description into static tables, so that a built-in target costs nothing at start-up.
//!
//! Paths are relative to the folder of the calling crate, in which the name `tdl_tables` must be that crate's.

mod bake;
mod tables;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use std::path::{Path, PathBuf};
use syn::{Error, LitStr, parse_macro_input};
use tdl_language::{Diagnostics, Source};

/// `target!("folder/file.tdl")` is the `&'static Target` of that description.
///
/// An include is sought beside its file, then in the crate's folder, then among the built-in files. A mistake is a compile error that shows its place there, and an edit to any of its files causes a rebuild.
#[proc_macro]
pub fn target(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let file = parse_macro_input!(input as LitStr);
    expand_target(&file).unwrap_or_else(|message| Error::new(file.span(), message).into_compile_error()).into()
}

/// `sources!()` is the path and the text of every `.tdl` file, as a `&'static [(&str, &str)]` sorted by path.
#[proc_macro]
pub fn sources(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let mut names = Vec::new();
    if let Err(error) = find_descriptions(&crate_folder(), "", &mut names) {
        return Error::new(Span::call_site(), error).into_compile_error().into();
    }
    names.sort();
    let paths = names.iter().map(|name| crate_folder().join(name).display().to_string());
    quote!(&[#((#names, include_str!(#paths))),*]).into()
}

fn crate_folder() -> PathBuf {
    std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default().into()
}

fn expand_target(file: &LitStr) -> Result<TokenStream, String> {
    let mut paths = Vec::new();
    let mut read = |name: String| {
        let own = crate_folder().join(&name);
        let built_in = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("targets").join(&name);
        let path =
            if !paths.is_empty() && !own.exists() && built_in.exists() { built_in } else { own }.display().to_string();
        let text = std::fs::read_to_string(&path).map_err(|error| error.to_string())?;
        paths.push(path.clone());
        Ok::<_, String>(Source { path, name, text })
    };
    let root = read(file.value()).map_err(|reason| format!("cannot read `{}`: {reason}", file.value()))?;
    let loaded = tdl_language::load(root, &mut |from, name| read(from.beside(name)).or_else(|_| read(name.into())));
    let value = match loaded {
        Ok(target) => bake::bake(target, &file.value()).parse().map_err(|error| format!("{error}"))?,
        Err(mistakes) => compile_errors(&mistakes, file.span()),
    };
    // Including a file is what tells cargo to watch it.
    Ok(quote!({ #(const _: &[u8] = include_bytes!(#paths);)* #value }))
}

fn compile_errors(mistakes: &Diagnostics, span: Span) -> TokenStream {
    let errors = mistakes.list.iter().map(|mistake| {
        Error::new(span, mistakes.render_one(mistake, false).trim_start_matches("error: ")).into_compile_error()
    });
    quote!(#(#errors);*)
}

fn find_descriptions(folder: &Path, prefix: &str, names: &mut Vec<String>) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.file_type()?.is_dir() {
            find_descriptions(&entry.path(), &format!("{name}/"), names)?;
        } else if name.ends_with(".tdl") {
            names.push(name);
        }
    }
    Ok(())
}
