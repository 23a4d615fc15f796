//! The README and the pages in `docs` are true. docs/testing.md says what is checked.
#![cfg(feature = "cli")]

// The examples decompile what the system's compiler writes.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod commands;
mod page;

use page::{Page, root, walk};

/// Fails with all that `check` finds wrong in any page.
fn check_pages(check: impl Fn(&Page) -> Vec<String>) {
    let faults = |page: &Page| {
        String::from_iter(check(page).iter().map(|it| format!("{}: {it}\n", page.path.display())))
    };
    let faults: String = Page::all().iter().map(faults).collect();
    assert!(faults.is_empty(), "\n{faults}");
}

#[test]
fn every_link_leads_somewhere() {
    let pages = Page::all();
    let resolves = |page: &Page, link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let own = root().join(&page.path);
        let target = if file.is_empty() { own } else { own.with_file_name(file) };
        let Ok(target) = target.canonicalize() else { return false };
        let is_target = |it: &&Page| root().join(&it.path).canonicalize().unwrap() == target;
        anchor.is_empty()
            || pages.iter().filter(is_target).any(|it| it.anchors.contains(&anchor.into()))
    };
    check_pages(|page| {
        let local = page.links.iter().filter(|link| !link.starts_with("https://"));
        local.filter(|link| !resolves(page, link)).map(|link| format!("no {link}")).collect()
    });
}

#[test]
fn the_readme_lists_every_page() {
    let readme = std::fs::read_to_string(root().join("README.md")).unwrap();
    check_pages(|page| {
        let is_listed =
            readme.contains(&format!("(docs/{})", page.path.file_name().unwrap().display()));
        Vec::from_iter((page.path.starts_with("docs") && !is_listed).then(|| "not listed".into()))
    });
}

#[test]
fn every_source_file_that_is_named_exists() {
    const FOLDERS: [&str; 3] = ["crates", "examples", "scripts"];
    let known = FOLDERS.map(|folder| walk(&root().join(folder))).concat();
    let is_path = |word: &&str| {
        let is_below = |folder: &&str| word.starts_with(&format!("{folder}/"));
        (word.ends_with(".rs") || FOLDERS.iter().any(is_below)) && !word.contains("NAME")
    };
    check_pages(|page| {
        let paths = page.spans.iter().flat_map(|span| span.split(' ')).filter(is_path);
        let missing = paths.filter(|path| !known.iter().any(|it| it.ends_with(path)));
        missing.map(|path| format!("no {path}")).collect()
    });
}

#[test]
fn every_block_is_checked_or_marked() {
    check_pages(|page| {
        let is_doctest =
            include_str!("../../src/lib.rs").contains(&format!("/{}\")]", page.path.display()));
        let is_checked = |language: &str| {
            matches!(language, "sh" | "console") || (language == "rust" && is_doctest)
        };
        let others = page.blocks.iter().filter(|(language, _)| !is_checked(language));
        others
            .map(|(_, code)| format!("nothing checks this:\n{}", &page.text[code.clone()]))
            .collect()
    });
}
