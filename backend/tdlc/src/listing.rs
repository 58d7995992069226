//! Takes our own assembly apart into functions.

/// Each function's name, and the lines between its label and its end.
pub fn functions(assembly: &str) -> Vec<(String, Vec<&str>)> {
    let (mut found, mut lines) = (Vec::new(), assembly.lines());
    while let Some(line) = lines.next() {
        let declared = line.strip_prefix("\t.type\t").and_then(|rest| rest.rsplit_once(','));
        let Some((spelling, _)) = declared.filter(|(_, kind)| kind.ends_with("function")) else { continue };
        let (label, end) = (format!("{spelling}:"), format!("\t.size\t{spelling},"));
        // An alias has a type too, but no label.
        let mut heading = lines.clone().take_while(|line| !line.starts_with("\t.type\t"));
        if let Some(position) = heading.position(|line| line == label) {
            let body = lines.by_ref().skip(position + 1).take_while(|line| !line.starts_with(&end));
            found.push((unquoted(spelling), body.filter(|line| !line.trim().is_empty()).collect()));
        }
    }
    found
}

fn unquoted(spelling: &str) -> String {
    let Some(inner) = spelling.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return spelling.into();
    };
    let mut characters = inner.chars();
    std::iter::from_fn(|| characters.next().and_then(|next| if next == '\\' { characters.next() } else { Some(next) }))
        .collect()
}
