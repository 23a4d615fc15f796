//! What a page of the manual holds.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// The root of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// Every file and folder below `folder`.
pub fn walk(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| [walk(&path), vec![path]].concat()).collect()
}

#[derive(Default)]
pub struct Page {
    /// From the root.
    pub path: PathBuf,
    pub text: String,
    /// The blocks of code that are not marked as unchecked: the language, and where the content is.
    pub blocks: Vec<(String, Range<usize>)>,
    /// The code within lines.
    pub spans: Vec<String>,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
}

impl Page {
    pub fn all() -> Vec<Page> {
        let mut paths = walk(&root().join("docs"));
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
        paths.extend(["README.md", "CHANGELOG.md"].map(|name| root().join(name)));
        paths.iter().map(|path| Page::read(path)).collect()
    }

    fn read(path: &Path) -> Page {
        let text = fs::read_to_string(path).unwrap();
        let mut page = Page { path: path.strip_prefix(root()).unwrap().into(), ..Page::default() };
        let (mut words, mut exempt) = (String::new(), None);
        for (event, range) in Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Html(html) if html.starts_with("<!-- unchecked: ") => {
                    exempt = Some(range.end)
                }
                Event::Start(Tag::CodeBlock(_)) if exempt == Some(range.start) => {}
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    let start = range.start + text[range.clone()].find('\n').unwrap() + 1;
                    page.blocks.push((language.to_string(), start..range.end - "```".len()));
                }
                Event::Start(Tag::CodeBlock(_)) => page.blocks.push((String::new(), range)),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&words)),
                Event::Text(part) => words += &part,
                Event::Code(code) => {
                    words += &code;
                    page.spans.push(code.to_string());
                }
                _ => {}
            }
        }
        Page { text, ..page }
    }
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let is_kept = |&c: &char| c.is_alphanumeric() || c == '-' || c == '_';
    heading.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect()
}
