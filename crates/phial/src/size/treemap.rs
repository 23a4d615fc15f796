//! The size reports as a page with a treemap.

use super::{Difference, Sizes};
use crate::page::{self, Parts};
use serde_json::json;

const PARTS: Parts = Parts {
    body: include_str!("../page/treemap.html"),
    style: include_str!("../page/treemap.css"),
    library: include_str!("../page/vendor/d3-hierarchy.min.js"),
    licence: include_str!("../page/vendor/d3-hierarchy.LICENSE"),
    scripts: &[include_str!("../page/treemap.js")],
};

impl Sizes {
    /// A page that needs no other file, where area is bytes.
    pub fn to_html(&self, title: &str) -> String {
        page::html(&PARTS, &json!({ "title": title, "sizes": self }))
    }
}

impl Difference {
    /// A page that needs no other file, where area is bytes gained or lost.
    pub fn to_html(&self, title: &str) -> String {
        page::html(&PARTS, &json!({ "title": title, "difference": self }))
    }
}
