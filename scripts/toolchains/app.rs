//! Counts words and reports to its host. The float cast and the copies need features that wasm-opt
//! refuses without flags.

use std::collections::BTreeMap;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    fn sentence() -> String;
    fn report(line: &str);
}

#[wasm_bindgen(start)]
fn start() {
    let text = sentence();
    let mut counts = BTreeMap::new();
    for word in text.split(' ') {
        *counts.entry(word.to_uppercase()).or_insert(0) += 1;
    }
    let root = (text.len() as f64).sqrt();
    report(&format!("{counts:?} {root:.3} {}", root as u8));
}
