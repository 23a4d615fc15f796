//! Mistakes in a text, and how they are shown.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use std::ops::Range;

/// The bytes `start..end` of the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn error(self, message: impl Into<String>) -> Error {
        Error { span: Some(self.range()), ..Error::new(message) }
    }
}

/// A mistake in a text, found while reading or running it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}{}", help.as_ref().map_or(String::new(), |help| format!("; {help}")))]
pub struct Error {
    /// What is wrong.
    pub message: String,
    /// The bytes of the source that are at fault.
    pub span: Option<Range<usize>>,
    /// How to put it right.
    pub help: Option<String>,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Error {
        Error { message: message.into(), span: None, help: None }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Error {
        Error { help: Some(help.into()), ..self }
    }

    /// Adds the name that was probably meant, if there is one.
    pub(crate) fn suggest(self, name: Option<&str>) -> Error {
        Error { help: name.map(|name| format!("did you mean `{name}`?")), ..self }
    }

    /// The message with the line of `source` that it is about, and a caret under the place.
    pub fn render(&self, path: &str, source: &str) -> String {
        let source = &with_line_feeds(source);
        let span = self.span.clone().filter(|span| source.get(span.clone()).is_some());
        let title = match span {
            Some(_) => self.message.clone(),
            None => format!("{path}: {}", self.message),
        };
        let caret = |span| AnnotationKind::Primary.span(span);
        let snippet = span.map(|span| Snippet::source(source).path(path).annotation(caret(span)));
        let help = self.help.as_ref().map(|help| Level::HELP.message(help));
        Renderer::plain()
            .render(&[Level::ERROR.primary_title(title).elements(snippet).elements(help)])
    }
}

/// A text with each line ended by a line feed alone, as DOS and old Macs do not. No offset moves.
pub fn with_line_feeds(source: &str) -> String {
    source.replace("\r\n", " \n").replace('\r', "\n")
}

/// The candidate that is spelled most like `name`; the first, if several are.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    candidates.into_iter().min_by_key(|candidate| distance(name, candidate))
}

/// The number of slips of the keyboard between two names, apart from case.
pub(crate) fn distance(a: &str, b: &str) -> usize {
    // The cost is the product of the lengths, and nobody types more of a name than this.
    const COMPARED: usize = 64;
    let fold = |name: &str| name.chars().take(COMPARED).collect::<String>().to_lowercase();
    strsim::osa_distance(&fold(a), &fold(b))
}

/// `1 operand`, `2 operands`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
