//! Node as a second engine: for the legacy exceptions that wasmtime lacks, and for timing.
//!
//! One process answers requests, a line of JSON each way; `answer.mjs` is the other end.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value as Json, json};

use crate::value::{Outcome, Value};

/// A running Node process.
pub struct Node {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Node {
    /// Starts the `node` on the search path, with the operations of `host.mjs`.
    pub fn start() -> Result<Self> {
        Self::with_script(&mut Command::new("node"), include_str!("host.mjs"))
            .context("legacy exceptions need Node")
    }

    /// Starts `binary` with the operations of `timer.mjs`.
    pub fn start_timer(binary: &Path) -> Result<Self> {
        let mut node = Command::new(binary);
        // The optimizing tier compiles a whole module at once, so no thread is at work later.
        node.args(["--no-liftoff", "--no-wasm-lazy-compilation", "--no-wasm-dynamic-tiering"]);
        node.args(["--single-threaded-gc", "--no-warnings"]);
        // With V8's fast calls, Node 20 can crash inside its WASI.
        node.arg("--no-turbo-fast-api-calls");
        Self::with_script(&mut node, include_str!("timer.mjs"))
    }

    fn with_script(node: &mut Command, script: &str) -> Result<Self> {
        let mut process = node
            .args(["--input-type=module", "--eval", &[include_str!("answer.mjs"), script].concat()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {}", node.get_program().display()))?;
        let requests = process.stdin.take().expect("stdin is piped");
        let replies = BufReader::new(process.stdout.take().expect("stdout is piped"));
        Ok(Self { process, requests, replies })
    }

    /// Calls one of the operations of the script.
    pub fn ask(&mut self, operation: &str, arguments: Json) -> Result<Json> {
        self.requests.write_all(format!("{}\n", json!([operation, arguments])).as_bytes())?;
        let mut line = String::new();
        ensure!(self.replies.read_line(&mut line)? > 0, "node ended without a reply");
        let mut reply: Json = serde_json::from_str(&line)?;
        if let Some(error) = reply["error"].as_str() {
            bail!("node: {error}");
        }
        Ok(reply["value"].take())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // Either call fails only if the process is gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Bytes as the scripts take them.
pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}

/// A number as `host.mjs` takes it.
pub fn encode(value: &Value) -> Result<String> {
    Ok(match *value {
        Value::I32(value) => value.to_string(),
        Value::I64(value) => format!("{value}n"),
        Value::F32(bits) => f64::from(f32::from_bits(bits)).to_string().replace("inf", "Infinity"),
        Value::F64(bits) => f64::from_bits(bits).to_string().replace("inf", "Infinity"),
        _ => bail!("cannot pass {value:?} to node"),
    })
}

/// Reads an outcome of `host.mjs`. JavaScript has one type for `i32`, `f32` and `f64`, so each
/// result comes back as the type of the value at its place in `like`, or else as an `f64`.
pub fn decode(outcome: &Json, like: &[Value]) -> Result<Outcome> {
    let number = |(index, text): (usize, &Json)| -> Result<Value> {
        let text = text.as_str().context("a result that is not a string")?;
        Ok(match (text.strip_suffix('n'), like.get(index)) {
            (Some(digits), _) => Value::I64(digits.parse()?),
            (_, Some(Value::I32(_))) => Value::I32(text.parse()?),
            (_, Some(Value::F32(_))) => Value::F32(text.parse::<f32>()?.to_bits()),
            _ => Value::F64(text.parse::<f64>()?.to_bits()),
        })
    };
    Ok(match outcome {
        Json::Array(results) => {
            Outcome::Returned(results.iter().enumerate().map(number).collect::<Result<_>>()?)
        }
        _ if outcome == "trapped" => Outcome::Trapped,
        _ if outcome == "threw" => Outcome::Threw(Vec::new()),
        _ if outcome == "exhausted" => Outcome::Exhausted,
        _ if outcome == "endless" => Outcome::Endless,
        _ => bail!("node answered {outcome}"),
    })
}
