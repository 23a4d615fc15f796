//! What each piece of the notation means, and what each mistake is told.

use phial_text::{Program, RunOptions};

/// What a run prints and gives, with commas for line ends. `n` is 5.
fn run(source: &str) -> String {
    let program =
        Program::parse(source).unwrap_or_else(|error| panic!("{}", error.render("test", source)));
    let run = |program: &Program| {
        let mut text = String::new();
        let ending = program
            .run(&RunOptions::with_inputs([("n", 5)]), &mut |value| text += &format!("{value}\n"));
        text += &ending.map_or_else(|error| error.message, |ending| ending.to_string());
        text.trim_end().replace('\n', ", ")
    };
    let result = run(&program);
    assert_eq!(run(&Program::parse(&program.to_string()).unwrap()), result, "{program}");
    result
}

#[test]
fn expressions_are_as_in_c_and_wrap() {
    let n = 5i64;
    let cases = [
        ("1 + 2 * 3 - 4 / 2", 5),
        ("20 - n - 3", 12),
        ("-7 / 2 * 10 + -7 % 2", -31),
        ("1 << 2 + 1", 8),
        ("-16 >> 2", -4),
        ("1 << 65", 2),
        ("1 | 6 ^ 3 & n", 1 | (6 ^ (3 & n))),
        ("n & 4 == 4", 1),
        ("3 < 2 < 1", 1),
        ("-1 < 0", 1),
        ("!n + ~n + -n + +n", !n),
        ("1 || 0 && 0", 1),
        ("(n && 7) + (0 || n)", 2),
        ("0 && 1 / 0", 0),
        ("n || 1 / 0", 1),
        ("0 ? 1 : n ? 2 : 3", 2),
        ("n ? 0 ? 1 : 2 : 3", 2),
        ("9223372036854775807 + 1", i64::MIN),
        ("-9223372036854775808 / -1", i64::MIN),
        ("-9223372036854775808 % -1", 0),
        ("0xFFFFFFFFFFFFFFFF + 0b101 + 0o17", 19),
        ("TRUE + true + false", 2),
        ("(n ≥ 5) + (n ≠ 5) + n × 2 − 1", 10),
    ];
    for (expression, expected) in cases {
        assert_eq!(run(&format!("return {expression}")), expected.to_string(), "{expression}");
    }
}

#[test]
fn statements_run_as_people_type_them() {
    let cases = [
        ("IF (n > 3) GOTO big\nRETURN 0\nbig: Return 1", "1"),
        ("if n < 3 then x := 1 else x ← 2; return x", "2"),
        ("ifFalse n goto 20\n10: return 1\n20: return 2", "1"),
        ("if (n) if (0) x = 1; else x = 2;\nreturn x", "2"),
        ("if (n == 1) goto a else goto b\na: return 1\nb: return 2", "2"),
        (
            "s = 0; for (int i = 0; i < 9; ++i) { if (i == n) break; if (i & 1) continue; s += i }; return s",
            "6",
        ),
        ("do { n -= 2; if (n == 3) continue; print n } while (n > 0); return", "1, -1, 0"),
        ("int a[4], k = 2; a[k] = 3; a[k] *= n; a[-1]++; return a[2] + a[-1] + b[2]", "16"),
        ("f() { print(1); return 0 }\na[f()] += 2; return a[0]", "1, 2"),
        ("int fact(int k) { if (k < 2) return 1; return k * fact(k - 1); }\nreturn fact(n)", "120"),
        ("def main(n) { return twice(n) }\nfn twice(k) { return k + k }", "10"),
        ("void put(void) { a[0] = n }\nput(); return a[0]", "5"),
        ("/* two\nlines */ 합 = n # so\n  + 1\nreturn 합", "6"),
        ("print = 1; do = 2; exit: phi = print + do; return phi", "3"),
        ("print(1); x = 1 / (n - 5); print(2); return 0", "1, division by zero"),
        ("if (n) x = 1; return x", "1"),
        ("if (!n) x = 1; return x", "the input `x` has no value"),
    ];
    for (source, expected) in cases {
        assert_eq!(run(source), expected, "{source}");
    }
}

#[test]
fn a_fragment_yields_its_variables() {
    let cases = [
        ("b = n; a = b + 1; b = 0; m[2] = a", "m[2] = 6, a = 6, b = 0"),
        ("x = 1; if (n) goto L1; y = 2; L2:", "exit L1, x = 1"),
        ("x1 = 1; x2 = n1; y1 = x2 + 1", "x = 5, y = 6"),
        ("t1 = 1; t2 = 2; x = t1 + t2", "t1 = 1, t2 = 2, x = 3"),
        ("i1 = 0\nL: i2 = phi(i1, i3); if (i2 >= n1) goto E; i3 = i2 + 1; goto L\nE:", "i = 5"),
        ("if (n) x1 = 1; else x2 = 2; x3 = phi(x1, x2)", "x = 1"),
        ("if (n) x = 1; else x = 2; x = phi(x, x)", "x = 1"),
        ("if (!n) x1 = 1 else if (n > 9) x2 = 2 else x3 = 3\nJ: x4 = phi(x1, x2, x3)", "x = 3"),
        ("x1 = 1; if (n) x2 = 2; x3 = phi(x1, x2)", "x = 2"),
        ("x1 = 1; if (n) goto J; x2 = 2; J: x3 = phi(entry: x1, entry: x2)", "x = 1"),
        ("if (!n) x1 = 1 else x2 = 2; x3 = gamma(!n, x1, x2)", "x = 2"),
        ("J: x3 = phi(n, 2); y1 = x3", "the input `edge` has no value"),
        ("r0 = n; if (r0) goto Out yield a = r0, r0\nyield", "exit Out, a = 5, r0 = 5"),
    ];
    for (source, expected) in cases {
        assert_eq!(run(source), expected, "{source}");
    }
}

#[test]
fn a_mistake_is_named_and_placed() {
    // `§` marks where the caret goes.
    let cases = [
        ("x = 1 +§\ny = 2", "expected a value before the end of the line"),
        ("x = (1 + 2§\ny = 2", "expected `)` before the end of the line"),
        ("x = a §b", "expected the end of the statement, found `b`"),
        ("if (x §= 1) goto L", "an assignment cannot be part of an expression; did you mean `==`?"),
        ("retrun §x", "expected `=`, found `x`; did you mean `return`?"),
        ("x = 1\n§else x = 2", "expected a statement, found `else`"),
        ("while (x) §{ x--", "this brace is never closed"),
        ("x = 1 §/* so", "this comment is never closed"),
        ("x = §1.5", "this is not an integer"),
        ("x = §99999999999999999999", "this number does not fit in 64 bits"),
        ("x = §017", "a leading zero means octal in C and decimal elsewhere; write 17 or 0o17"),
        ("x = 1 §@ 2", "`@` has no meaning here"),
        (
            "p = q    §p1 = q1",
            "expected the end of the statement, found `p1`; put `;` between statements, or take one column of a listing at a time",
        ),
        (
            "A: p = 1\n /  §\\",
            "`\\` has no meaning here; a drawing of a graph is not read; write its edges with `goto` and `if`",
        ),
        (
            "p2 = phi(p1, §...)",
            "an ellipsis has no meaning here; write out what it stands for; a phi has one operand for each edge into its block",
        ),
        ("// A: p = 1", "the text has no statements; all that follows `//` on a line is a comment"),
        ("§break", "this is in no loop"),
        ("L: x = 1\n§L: x = 2", "the label `L` is defined twice"),
        ("goto §L1\nL2: return 1", "there is no label `L1`; did you mean `L2`?"),
        ("loop: goto §Loop", "there is no label `Loop`; did you mean `loop`?"),
        ("done: goto §dnoe", "there is no label `dnoe`; did you mean `done`?"),
        (
            "square(x) { return x * x }\ny = §sqare(2)",
            "there is no function `sqare`; did you mean `square`?",
        ),
        ("f(x) { return x }\ny = §f(1, 2)", "`f` takes 1 argument, not 2"),
        ("f() {}\n§f() {}", "the function `f` is defined twice"),
        ("f() { §g() {} }", "a function cannot be nested"),
        ("x1 = 1; x2 = §phi(x1)", "a phi must come first in its block"),
        ("x = 1 + §phi(a, b)", "`phi` cannot be part of an expression"),
        (
            "if (c) goto J; A: y = 1; J: x = §phi(A: 1)",
            "this phi has no operand for the edge from before the first label",
        ),
        ("A: y = 1; J: x = phi(§Z: 1)", "no edge leads here from `Z`"),
        ("if (c) y = 1; x = §mu(1, 2)", "a `mu` must be at the head of a loop"),
        ("§yield x; return 1", "only a fragment can `yield`; use `return` here"),
    ];
    for (marked, expected) in cases {
        let error = Program::parse(&marked.replace('§', "")).unwrap_err();
        assert_eq!(
            (error.to_string(), error.span.map(|span| span.start)),
            (expected.into(), marked.find('§'))
        );
    }
}

#[test]
fn a_mistake_shows_its_line_with_a_caret() {
    let source = "a = 1\r\nif (a) b = 2\r\nc = phi(a, b, 3)\r\n";
    let expected = "\
error: this phi has 3 operands, but its block has 2 predecessors
 --> in.tac:3:5
  |
3 | c = phi(a, b, 3)
  |     ^^^
  |
  = help: a phi takes one operand for each jump or fall-through into its block";
    let shown = Program::parse(source).unwrap_err().render("in.tac", source);
    assert_eq!(shown.lines().map(str::trim_end).collect::<Vec<_>>().join("\n"), expected);
}
