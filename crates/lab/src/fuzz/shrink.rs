//! Makes a failing module small, by deleting lines of its text while it stays valid and fails.

use anyhow::Result;

use crate::features;

/// The longest run of lines that is tried regardless of nesting.
const WINDOW: usize = 8;

/// What may stand in for deleted instructions.
const FILLERS: [&str; 8] = [
    "",
    "i32.const 0",
    "i32.const 1",
    "i64.const 1",
    "f32.const 1",
    "f64.const 1",
    "ref.null none",
    "drop",
];

/// Returns the text of a small module for which `fails` holds, as it does for `module`.
pub fn shrink(module: &[u8], fails: impl FnMut(&[u8]) -> bool) -> Result<String> {
    let mut shrinker = Shrinker { lines: print(module)?, fails };
    loop {
        let before = shrinker.lines.len();
        shrinker.sweep(|it, line| {
            it.cut_nest(line) || it.cut_statements(line) || it.unwrap_block(line)
        });
        // Windows are many, so they wait until the cheap cuts are used up.
        if shrinker.lines.len() == before {
            shrinker.sweep(Shrinker::cut_window);
        }
        if shrinker.lines.len() == before {
            return Ok(shrinker.lines.join("\n").replace("$#", "$") + "\n");
        }
    }
}

/// One instruction a line, with names in place of indices so that a deletion shifts nothing.
fn print(module: &[u8]) -> Result<Vec<String>> {
    let mut text = String::new();
    let mut printer = wasmprinter::Config::new();
    printer.name_unnamed(true).print(module, &mut wasmprinter::PrintFmtWrite(&mut text))?;
    let split = |line: &str| match line.trim_start().starts_with("(local ") {
        true => line.replace(") (local ", ")\n    (local "),
        false => line.into(),
    };
    Ok(text.lines().map(split).collect::<Vec<_>>().join("\n").lines().map(String::from).collect())
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

struct Shrinker<F> {
    lines: Vec<String>,
    fails: F,
}

impl<F: FnMut(&[u8]) -> bool> Shrinker<F> {
    /// Applies `cut` at each line for as long as it works. Every cut makes the text shorter.
    fn sweep(&mut self, cut: fn(&mut Self, usize) -> bool) {
        for start in 1..self.lines.len() {
            while start < self.lines.len() - 1 && cut(self, start) {}
        }
    }

    /// The line after the item that begins at `start`, with all that is nested in it.
    fn item_end(&self, start: usize) -> usize {
        let depth = indent(&self.lines[start]);
        let continues = |line: &String| {
            let word = line.split_whitespace().next().unwrap_or_default();
            indent(line) > depth
                || indent(line) == depth
                    && matches!(word, "else" | "catch" | "catch_all" | "end" | "delegate" | ")")
        };
        start + 1 + self.lines[start + 1..].iter().take_while(|line| continues(line)).count()
    }

    /// Deletes a whole function, declaration or block, or empties it.
    fn cut_nest(&mut self, start: usize) -> bool {
        let end = self.item_end(start);
        let declares = self.lines[start].trim_start().starts_with('(');
        (declares || end > start + 1) && self.replace(start, end, "")
            || end > start + 3 && self.replace(start + 1, end - 1, "unreachable")
    }

    /// Deletes the shortest run of items from `start` that can go.
    fn cut_statements(&mut self, start: usize) -> bool {
        let depth = indent(&self.lines[start]);
        let next = |&end: &usize| {
            (end < self.lines.len() && indent(&self.lines[end]) == depth)
                .then(|| self.item_end(end))
        };
        let ends: Vec<_> = std::iter::successors(Some(start), next).skip(1).take(24).collect();
        ends.into_iter().any(|end| self.replace(start, end, ""))
    }

    /// Replaces a few lines with one.
    fn cut_window(&mut self, start: usize) -> bool {
        let nest = self.item_end(start);
        let ends = (start + 2..(start + WINDOW).min(self.lines.len())).rev();
        let mut ends = (nest >= start + WINDOW).then_some(nest).into_iter().chain(ends);
        ends.any(|end| FILLERS.iter().any(|filler| self.replace(start, end, filler)))
    }

    /// Replaces a block with its first arm.
    fn unwrap_block(&mut self, start: usize) -> bool {
        let (end, depth) = (self.item_end(start), indent(&self.lines[start]));
        let arm = self.lines[start + 1..end].iter().take_while(|line| indent(line) > depth);
        let arm: Vec<_> = arm.map(|line| line[2..].to_owned()).collect();
        let drop = format!("{:depth$}drop", "");
        end > start + 1
            && (self.splice(start, end, &arm)
                || self.splice(start, end, &[vec![drop], arm].concat()))
    }

    fn replace(&mut self, start: usize, end: usize, filler: &str) -> bool {
        let line = format!("{:1$}{filler}", "", indent(&self.lines[start]));
        self.splice(start, end, &Vec::from_iter((!filler.is_empty()).then_some(line)))
    }

    /// Keeps the change if the module stays valid and still fails.
    fn splice(&mut self, start: usize, end: usize, new: &[String]) -> bool {
        let lines = self.lines[..start].iter().chain(new).chain(&self.lines[end..]);
        let text = lines.map(String::as_str).collect::<Vec<_>>().join("\n");
        let kept = wat::parse_str(text)
            .is_ok_and(|module| features::validate(&module).is_ok() && (self.fails)(&module));
        if kept {
            self.lines.splice(start..end, new.iter().cloned());
        }
        kept
    }
}
