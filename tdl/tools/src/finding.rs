//! A fault that a check finds in the tables, and how it becomes a diagnostic.

use tdl_language::{Diagnostic, Diagnostics, Draft, Kind, Site};

pub struct Finding {
    pub site: Site,
    pub message: String,
    pub help: Option<String>,
    /// The other party to a conflict, and what to say of it.
    pub other: Option<(Site, String)>,
    pub is_warning: bool,
    /// It is of no interest if its place is in a built-in file that a user has merely included.
    pub is_for_owner: bool,
}

impl Finding {
    pub fn error(site: Site, message: String) -> Finding {
        Finding { site, message, help: None, other: None, is_warning: false, is_for_owner: false }
    }

    pub fn warning(site: Site, message: String) -> Finding {
        Finding { is_warning: true, is_for_owner: true, ..Finding::error(site, message) }
    }

    pub fn help(self, help: impl Into<String>) -> Finding {
        Finding { help: Some(help.into()), ..self }
    }

    pub fn beside(self, site: Site, label: impl Into<String>) -> Finding {
        Finding { other: Some((site, label.into())), ..self }
    }
}

/// The draft's own mistakes and the findings, in the order of their places.
pub fn report(draft: &mut Draft, findings: Vec<Finding>) -> Diagnostics {
    let mut list = draft.mistakes().to_vec();
    for finding in findings {
        if finding.is_for_owner && draft.is_only_included(finding.site) {
            continue;
        }
        let mut diagnostic = draft.diagnostic(finding.site, finding.message);
        let names = draft.variable_names(finding.site).into_iter().enumerate();
        let named = |help| {
            names.fold(help, |text: String, (at, name)| text.replace(&format!("variable {at} ="), &format!("{name} =")))
        };
        (diagnostic.help, diagnostic.is_warning) = (finding.help.map(named), finding.is_warning);
        diagnostic.notes.extend(finding.other.map(|(site, label)| (draft.span(site), label)));
        // A class or loop repeats its fault in every def, in the same words but for the names.
        let gist = |message: &str| message.split(['`', ':']).find(|part| !part.is_empty()).map(str::to_owned);
        let is_about_target = matches!(finding.site, Site::Record(Kind::Target, _));
        let is_repeat = list.iter().any(|known| {
            known.span == diagnostic.span
                && (known.message == diagnostic.message
                    || !is_about_target && gist(&known.message) == gist(&diagnostic.message))
        });
        if !is_repeat {
            list.push(diagnostic);
        }
    }
    list.extend(draft.hidden_names().into_iter().map(|(own, name, built_in)| Diagnostic {
        notes: vec![(built_in, "built-in files still mean this one".into())],
        help: Some("rename it, or `extend` the other".into()),
        is_warning: true,
        ..Diagnostic::new(own, format!("`{name}` is already declared in a built-in file, and this hides it"))
    }));
    list.sort_by_key(|diagnostic| diagnostic.span);
    Diagnostics { sources: draft.sources().to_vec(), list }
}
