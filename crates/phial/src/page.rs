//! One HTML file with its styles, scripts and data inside.
//!
//! Names from the input are only ever in the data, which the scripts put on the page as text.

use serde::Serialize;

/// Nothing is fetched, even if a script were to ask.
const POLICY: &str =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

/// What one kind of page is made of.
pub(crate) struct Parts {
    pub body: &'static str,
    pub style: &'static str,
    /// A layout library, and its licence.
    pub library: &'static str,
    pub licence: &'static str,
    /// The page's own, which run as one module after `common.js`.
    pub scripts: &'static [&'static str],
}

pub(crate) fn html(parts: &Parts, data: &impl Serialize) -> String {
    let Parts { body, style, library, licence, scripts } = parts;
    let (common_style, common) = (include_str!("page/common.css"), include_str!("page/common.js"));
    // Only a `<` can end a script element, and in JSON it is always inside a string.
    let data = serde_json::to_string(data).expect("the keys are strings").replace('<', "\\u003c");
    let scripts = scripts.concat();
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<link rel="icon" href="data:,">
<title>phial</title>
<style>
{common_style}{style}</style>
{body}<script type="application/json" id="data">{data}</script>
<script>
/* {licence}*/
{library}
</script>
<script type="module">
{common}{scripts}</script>
</html>
"#
    )
}
