//! Imports point one way: no file of a crate depends on itself through others, nor does a folder; and the code
//! generator keeps to its layers.
//!
//! A name counts as imported from the file that defines it, past any re-exports.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::Visit;
use syn::{Item, UseTree, Visibility};

/// The code generator's folders, from the bottom up. What is in none of them is below them all.
const LAYERS: [&[&str]; 5] = [&["ir"], &["model"], &["data"], &["debug", "passes"], &["driver"]];

/// From the crate's root.
type Name = Vec<String>;
type Imports = BTreeSet<(Name, Name)>;

#[derive(Default)]
struct File {
    /// As they are written.
    paths: Vec<Name>,
    /// Each name that `use` brings in, or `*`, and its path.
    brought: Vec<(String, Name)>,
    defined: BTreeSet<String>,
}

fn leaves(tree: &UseTree, mut path: Name) -> Vec<(String, Name)> {
    let mut leaf = |ident: &syn::Ident, alias: Option<&syn::Ident>| {
        path.extend((ident != "self").then(|| ident.to_string()));
        vec![(alias.map_or(path.last().cloned().unwrap_or_default(), ToString::to_string), path.clone())]
    };
    match tree {
        UseTree::Name(name) => leaf(&name.ident, None),
        UseTree::Rename(name) => leaf(&name.ident, Some(&name.rename)),
        UseTree::Glob(_) => vec![("*".into(), path)],
        UseTree::Path(step) => leaves(&step.tree, [path, vec![step.ident.to_string()]].concat()),
        UseTree::Group(group) => group.items.iter().flat_map(|item| leaves(item, path.clone())).collect(),
    }
}

impl Visit<'_> for File {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Use(import) => {
                let leaves = leaves(&import.tree, Name::new());
                let is_for_itself = matches!(import.vis, Visibility::Inherited);
                self.paths.extend(leaves.iter().filter(|_| is_for_itself).map(|leaf| leaf.1.clone()));
                self.brought.extend(leaves);
            }
            // Only tests are written as modules within a file.
            Item::Mod(_) => return,
            Item::Struct(syn::ItemStruct { ident, .. })
            | Item::Enum(syn::ItemEnum { ident, .. })
            | Item::Type(syn::ItemType { ident, .. })
            | Item::Trait(syn::ItemTrait { ident, .. })
            | Item::Const(syn::ItemConst { ident, .. })
            | Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, .. }) => {
                _ = self.defined.insert(ident.to_string())
            }
            _ => {}
        }
        syn::visit::visit_item(self, item);
    }

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }
}

struct Crate(BTreeMap<Name, File>);

impl Crate {
    fn read(source: &Path) -> Crate {
        let read = |path: std::path::PathBuf| {
            let steps = path.strip_prefix(source).unwrap().with_extension("");
            let mut name: Name = steps.iter().map(|step| step.to_string_lossy().into()).collect();
            name.pop_if(|last| last == "mod" || last == "lib");
            let mut file = File::default();
            file.visit_file(&syn::parse_file(&std::fs::read_to_string(&path).unwrap()).unwrap());
            (name, file)
        };
        Crate(tdlc_snapshots::files(source, "rs").into_iter().map(read).collect())
    }

    /// The file that defines what a path names, if that is in this crate.
    fn resolve(&self, at: &[String], path: &[String], is_start: bool) -> Option<Name> {
        let Some((first, rest)) = path.split_first() else { return Some(at.to_vec()) };
        let file = self.0.get(at)?;
        let is_child = |name: &String| self.0.contains_key(&[at, std::slice::from_ref(name)].concat());
        let brought = file.brought.iter().find(|(name, from)| name == first && from.len() > 1).map(|(_, from)| from);
        match (&**first, brought) {
            ("crate", _) => self.resolve(&[], rest, false),
            ("super", _) => self.resolve(&at[..at.len().checked_sub(1)?], rest, false),
            ("self", _) => self.resolve(at, rest, false),
            _ if is_child(first) && !rest.is_empty() => self.resolve(&[at, &path[..1]].concat(), rest, false),
            (_, Some(from)) if is_child(&from[0]) || ["crate", "super", "self"].contains(&&*from[0]) => {
                self.resolve(at, &[from, rest].concat(), true)
            }
            _ if is_start || is_child(first) || brought.is_some() => None,
            _ => {
                let globs = file.brought.iter().filter(|(name, _)| name == "*").filter_map(|(_, from)| from.last());
                let mut sources =
                    globs.filter(|&last| is_child(last)).map(|last| [at, std::slice::from_ref(last)].concat());
                Some(sources.find(|source| self.0[source].defined.contains(first)).unwrap_or(at.to_vec()))
            }
        }
    }

    fn imports(&self) -> Imports {
        let named = self.0.iter().flat_map(|(name, file)| file.paths.iter().map(move |path| (name, path)));
        let imports = named.filter_map(|(name, path)| Some((name.clone(), self.resolve(name, path, true)?)));
        imports.filter(|(from, to)| from != to).collect()
    }
}

/// The imports that lie on a cycle.
fn in_cycles(imports: &Imports) -> Imports {
    let leads_back = |(from, to): &&(Name, Name)| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![to]);
        while let Some(at) = pending.pop() {
            let onward = imports.iter().filter(|import| import.0 == *at).map(|import| &import.1);
            pending.extend(onward.filter(|&next| seen.insert(next)));
        }
        seen.contains(from)
    };
    imports.iter().filter(leads_back).cloned().collect()
}

/// The same imports, as between the two files or folders that stand side by side above their ends.
fn between_siblings(imports: &Imports) -> Imports {
    let lift = |(from, to): &(Name, Name)| {
        let shared = from.iter().zip(to).take_while(|(left, right)| left == right).count();
        Some((from.get(..=shared)?.to_vec(), to.get(..=shared)?.to_vec()))
    };
    imports.iter().filter_map(lift).collect()
}

fn shown<'a>(place: &str, imports: impl IntoIterator<Item = &'a (Name, Name)>) -> String {
    imports.into_iter().map(|(from, to)| format!("{place}: [{}] -> [{}]\n", from.join("/"), to.join("/"))).collect()
}

#[test]
fn no_file_or_folder_depends_on_itself() {
    let mut found = String::new();
    for parent in ["tdl", "backend"] {
        for folder in std::fs::read_dir(tdlc_snapshots::path("..").join(parent)).unwrap().map(Result::unwrap) {
            let imports = Crate::read(&folder.path().join("src")).imports();
            let place = format!("{parent}/{}", folder.file_name().display());
            found += &shown(&place, in_cycles(&imports).union(&in_cycles(&between_siblings(&imports))));
        }
    }
    assert!(found.is_empty(), "these imports lie on cycles:\n{found}");
}

#[test]
fn the_code_generator_keeps_to_its_layers() {
    let layer = |name: &Name| LAYERS.iter().position(|layer| name.first().is_some_and(|top| layer.contains(&&**top)));
    let imports = Crate::read(&tdlc_snapshots::path("../backend/codegen/src")).imports();
    assert!(imports.iter().any(|(from, to)| layer(from) > layer(to)));
    let joins_passes = |from: &Name, to: &Name| matches!((&from[..], &to[..]), ([a, one, ..], [b, other, ..]) if a == "passes" && a == b && one != other);
    let found = shown("codegen", imports.iter().filter(|(from, to)| layer(from) < layer(to) || joins_passes(from, to)));
    assert!(found.is_empty(), "these imports point up, or from one pass to another:\n{found}");
}

#[test]
fn a_cycle_is_seen_through_a_re_export() {
    let folder = tempfile::tempdir().unwrap();
    let files = [("lib", "mod a; mod b; pub use a::A;"), ("a", "pub struct A(crate::b::B);"), ("b", "use super::A;")];
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(format!("{name}.rs")), text).unwrap());
    assert_eq!(shown("", &in_cycles(&Crate::read(folder.path()).imports())), ": [a] -> [b]\n: [b] -> [a]\n");
}
