//! What `--asyncify` can be told, and how wasm-opt's pass arguments spell it.

/// The settings of `--asyncify`. In each list, `*` stands for any text.
///
/// ```
/// let mut asyncify = phial_wasm::Asyncify::default();
/// asyncify.set("asyncify-imports@env.sleep,env.fetch_*")?;
/// assert_eq!(asyncify.imports.unwrap(), ["env.sleep", "env.fetch_*"]);
/// # Ok::<(), phial_wasm::BadAsyncifyArgument>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Asyncify {
    /// The imports that may unwind, each as `module.name`. By default all may.
    pub imports: Option<Vec<String>>,
    /// Assume that no indirect call unwinds, except in the functions of `add` and `only`.
    pub ignore_indirect: bool,
    /// Functions that are assumed not to unwind.
    pub remove: Vec<String>,
    /// Functions that are assumed to unwind.
    pub add: Vec<String>,
    /// Assume the same of whatever calls the functions of `add`.
    pub propagate_add: bool,
    /// Unless it is empty, the only functions that may unwind.
    pub only: Vec<String>,
    /// Trap when an unwinding reaches a function that was assumed not to unwind.
    pub asserts: bool,
    /// Say in [`Optimized::log`](crate::Optimized::log) why each function may unwind.
    pub verbose: bool,
    /// Import the globals `env.__asyncify_state` and `env.__asyncify_data`.
    pub import_globals: bool,
    /// Export the globals `__asyncify_state` and `__asyncify_data`.
    pub export_globals: bool,
    /// Among several memories, the export that holds the buffer. By default it is `memory`.
    pub memory: Option<String>,
    /// Keep the buffer in a new memory.
    pub in_secondary_memory: bool,
    /// The pages of that memory. By default it has one.
    pub secondary_memory_pages: Option<u32>,
}

/// A pass argument that [`Asyncify::set`] cannot take.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("pass argument `{key}`: {cause}")]
pub struct BadAsyncifyArgument {
    /// What stands before its `@`.
    pub key: String,
    /// What is wrong.
    pub cause: String,
}

impl Asyncify {
    /// Takes one of wasm-opt's pass arguments, such as `asyncify-asserts` or `asyncify-addlist@f,g`.
    /// A list given as `@FILE` is read from that file.
    pub fn set(&mut self, argument: &str) -> Result<(), BadAsyncifyArgument> {
        let (key, value) =
            argument.split_once('@').map_or((argument, None), |it| (it.0, Some(it.1)));
        self.apply(key, value).map_err(|cause| BadAsyncifyArgument { key: key.into(), cause })
    }

    fn apply(&mut self, key: &str, value: Option<&str>) -> Result<(), String> {
        let value = || value.ok_or(format!("it needs a value, as in `{key}@VALUE`"));
        match key.strip_prefix("asyncify-").unwrap_or_default() {
            "imports" => {
                // As with wasm-opt, an empty list is no list.
                let imports = list(value()?)?;
                self.imports = (!imports.is_empty()).then_some(imports).or(self.imports.take());
            }
            "ignore-imports" => _ = self.imports.get_or_insert_default(),
            "ignore-indirect" => self.ignore_indirect = true,
            "removelist" | "blacklist" => self.remove = list(value()?)?,
            "addlist" => self.add = list(value()?)?,
            "propagate-addlist" => self.propagate_add = true,
            "onlylist" | "whitelist" => self.only = list(value()?)?,
            "asserts" => self.asserts = true,
            "verbose" => self.verbose = true,
            "import-globals" | "relocatable" => self.import_globals = true,
            "export-globals" => self.export_globals = true,
            "memory" => self.memory = Some(value()?.into()),
            "in-secondary-memory" => self.in_secondary_memory = true,
            "secondary-memory-size" => {
                let pages = value()?.parse().map_err(|_| "it needs a number of pages")?;
                self.secondary_memory_pages = Some(pages);
            }
            _ => return Err("--asyncify has no such setting".into()),
        }
        Ok(())
    }
}

/// The names on separate lines or, on a single line, between the commas that no brackets enclose.
fn list(value: &str) -> Result<Vec<String>, String> {
    let text = match value.strip_prefix('@') {
        Some(path) => std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?,
        None => value.into(),
    };
    let text = text.trim_start_matches('\u{feff}').trim();
    let (has_lines, mut depth) = (text.contains('\n'), 0u32);
    let separates = |c| {
        match c {
            '(' | '<' | '[' | '{' => depth += 1,
            ')' | '>' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if has_lines { c == '\n' } else { c == ',' && depth == 0 }
    };
    let names = text.split(separates).map(str::trim).filter(|name| !name.is_empty());
    let names: Vec<String> = names.map(String::from).collect();
    match names.last() {
        Some(last) if depth > 0 && !has_lines && last.contains(',') => {
            Err(format!("a bracket in `{last}` is not closed; give the names one to a line"))
        }
        _ => Ok(names),
    }
}
