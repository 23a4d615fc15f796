//! Register listings: their liveness, the C that they fold to, and their mistakes.

use crate::{functions, run};
use phial::decompile::{Error, Format, decompile, lift};
use phial::show::{Cell, register_liveness};

const BLOCKS: usize = 0;
const INSTRUCTIONS: usize = 1;

/// A column of one of the first function's tables of liveness.
fn column(listing: &str, table: usize, heading: &str) -> Vec<String> {
    let code = lift(listing.as_bytes(), Format::Listing, None).unwrap();
    let table = &register_liveness(&code[0]).unwrap().tables[table];
    let position = table.columns.iter().position(|&column| column == heading).unwrap();
    let text = |row: &Vec<Cell>| match &row[position] {
        Cell::Set(names) => names.join(" "),
        other => panic!("{other:?} is not a set"),
    };
    table.rows.iter().map(text).collect()
}

/// The C on one line.
fn folded(listing: &str) -> String {
    functions(listing).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn one_register_compared_twice_becomes_a_chain() {
    let mnemonics =
        "MOV R1, var_1\nCMP R1,#10\nL0: JEQ L1\nCMP R1,#20\nJNE L2\nL1: MOV hit, #1\nL2:";
    let statements =
        "R1 = var_1;\nif R1 == 10 goto L1\nif (R1 != 20) goto L2\nL1: hit = 1\nL2: RET";
    for listing in [mnemonics, statements] {
        let expected = "void listing(void) { if (var_1 == 10 || var_1 == 20) hit = 1; }";
        assert_eq!(folded(listing), expected);
    }
    let both = "CMP a, #1\nJLT no\nCMP b, #2\nJGE no\nMOV hit, #1\nno: RET";
    assert!(
        folded(both).contains("if (a >= 1 && b < 2)")
            || folded(both).contains("if (a > 0 && b < 2)")
    );
}

#[test]
fn an_earlier_load_is_folded_only_if_it_alone_reaches_and_is_fresh() {
    let listing = |between: &str| {
        format!(
            "MOV R2, var_2\n{between}\nL4: MOV R1, var_1\nCMP R1,#10\nJEQ L1\nCMP R2,#20\nJNE L2\n\
             L1: MOV hit, #1\nL2: RET"
        )
    };
    assert!(folded(&listing("NOP")).contains("var_1 == 10 || var_2 == 20"));
    let second_load = "CMP other, #0\nJEQ L4\nMOV R2, var_3";
    for between in [second_load, "MOV var_2, #0", "MOV [R7], #0", "touch()"] {
        let c = folded(&listing(between));
        assert!(c.contains("var_1 == 10 || ") && !c.contains("var_2 == 20"), "{between}: {c}");
    }
}

#[test]
fn load_add_store() {
    let listing = "R1 = var_2\nR2 = R1 + 1\nvar_2 = R2";
    assert_eq!(column(listing, INSTRUCTIONS, "Use"), ["", "R1", "R2", ""]);
    assert_eq!(column(listing, INSTRUCTIONS, "Def"), ["R1", "R2", "", ""]);
    assert_eq!(column(listing, INSTRUCTIONS, "LiveIn"), ["", "R1", "R2", ""]);
    assert_eq!(column(listing, INSTRUCTIONS, "LiveOut"), ["R1", "R2", "", ""]);
    let spellings =
        ["var_2 = var_2 + 1", "var_2++"].map(|it| format!("void listing(void) {{ {it}; }}"));
    assert!(spellings.contains(&folded(listing)), "{}", folded(listing));
}

#[test]
fn every_register_of_an_address_is_used() {
    for operand in ["[R1 + R2*8 + 16]", "R1[R2]", "-8(R1 + R2)", "[table + R1 + R2]"] {
        let listing = format!("MOV {operand}, R10\nADD R3, {operand}");
        assert_eq!(column(&listing, INSTRUCTIONS, "Use"), ["R1 R2 R10", "R1 R2 R3", ""]);
        assert_eq!(column(&listing, INSTRUCTIONS, "Def"), ["", "R3 flags", ""]);
    }
}

#[test]
fn a_definition_that_nobody_reads_is_not_live_out_of_its_block() {
    let listing = "R1 = a\nR2 = b\nif R2 goto out\nc = R1\nR3 = 1\nout: RET";
    assert_eq!(column(listing, BLOCKS, "Def"), ["R1 R2", "R3", ""]);
    assert_eq!(column(listing, BLOCKS, "LiveOut"), ["R1", "", ""]);
}

#[test]
fn liveness_passes_through_empty_blocks() {
    let listing = "top:\nagain: NOP\nif a goto top\nif b goto end\nc = R4\nend:";
    assert_eq!(column(listing, BLOCKS, "LiveOut"), ["R4", "R4", "R4", "", ""]);
}

#[test]
fn flags_are_live_from_a_comparison_to_its_last_jump() {
    let listing = "CMP R1, R2\nMOV R1, #0\nJEQ same\nJLT same\nMOV R1, #1\nsame: RET R1";
    let live = ["flags", "R1 flags", "R1 flags", "R1", "R1", ""];
    assert_eq!(column(listing, INSTRUCTIONS, "LiveOut"), live);
    let host = r#"long listing(long, long);
        int main(void) { printf("%ld%ld%ld", listing(1, 2), listing(2, 2), listing(3, 2)); }"#;
    assert_eq!(run(listing, host), "001");
}

#[test]
fn a_write_to_part_of_a_register_keeps_the_rest_live() {
    let listing = "MOV R1, #0x1234\nMOV R1B, #0xff56\nRET R1";
    assert_eq!(column(listing, INSTRUCTIONS, "LiveOut"), ["R1", "R1", ""]);
    assert!(folded(listing).contains("return 4694;") || folded(listing).contains("return 0x1256;"));
}

#[test]
fn an_unknown_call_reads_and_clobbers_the_scratch_registers() {
    let listing = "MOV R1, #5\nMOV R4, #6\nCALL R9\nMOV a, R1\nMOV b, R4";
    assert_eq!(column(listing, INSTRUCTIONS, "Use")[2], "R1 R9");
    assert_eq!(column(listing, INSTRUCTIONS, "Def")[2], "R1 flags");
    let host = r#"long a, b; void listing(long (*)(long)); long twice(long x) { return 2 * x; }
        int main(void) { listing(twice); printf("%ld %ld", a, b); }"#;
    assert_eq!(run(listing, host), "10 6");
}

#[test]
fn a_known_call_takes_and_gives_what_its_code_does() {
    let listing = "start: LEA R1, table\nMOV R2, #3\nMOV R5, #100\nCALL sum\nADD R0, R5\nADD R0, R6\nRET R0\n\
        sum: MOV R0, #0\nMOV R6, #0\nloop: ADD R0, R1[R6]\nINC R6\nCMP R6, R2\nJB loop\nRET R0";
    assert_eq!(column(listing, INSTRUCTIONS, "Use")[3], "R1 R2");
    assert_eq!(column(listing, INSTRUCTIONS, "Def")[3], "R0 R6 flags");
    let host = r#"long table[] = {10, 20, 30, 40}, start(void); int main(void) { printf("%ld", start()); }"#;
    assert_eq!(run(listing, host), "163");
}

#[test]
fn only_what_is_returned_is_live_at_the_exit() {
    assert_eq!(column("R1 = a\nR2 = b\nRET", INSTRUCTIONS, "LiveOut"), ["", "", ""]);
    assert_eq!(column("R1 = a\nR2 = b\nRET R2", INSTRUCTIONS, "LiveOut"), ["", "R2", ""]);
    assert_eq!(folded("R1 = a\nR2 = b\nRET"), "void listing(void) { }");
}

#[test]
fn nothing_is_folded_across_a_change_a_store_or_a_trap() {
    let host = |call: &str| {
        format!(
            "#include <signal.h>\n#include <stdlib.h>\nlong a = 1, b = 2, c; void listing(long);
            void show(int n) {{ printf(\"%ld %ld %ld\", a, b, c); exit(0); }}
            int main(void) {{ signal(SIGILL, show); signal(SIGTRAP, show); listing({call}); show(0); }}"
        )
    };
    assert_eq!(run("R1 = R2 + 1\nR2 = 7\na = R2\nc = R1", &host("3")), "7 2 4");
    assert_eq!(run("R1 = a\n[R2] = 9\nc = R1", &host("(long)&a")), "9 2 1");
    assert_eq!(run("R1 = a\nR3 = b\na = R3\nb = R1\nc = R2", &host("0")), "2 1 0");
    assert_eq!(run("R1 = a / R2\nb = 5\nc = R1", &host("0")), "1 2 0");
}

#[test]
fn each_mnemonic_computes_its_operator() {
    let (x, y) = (-37i64, 5i64);
    let mut cases = vec![
        ("ADD R1, R2", x + y),
        ("SUB R1, R2, R1", y - x),
        ("MUL R1, R2", x * y),
        ("DIV R1, R2", x / y),
        ("MOD R1, R2", x % y),
        ("AND R1, R2", x & y),
        ("OR R1, R2", x | y),
        ("XOR R1, R2", x ^ y),
        ("SHL R1, R2", x << y),
        ("SHR R1, R2", (x as u64 >> y) as i64),
        ("SAR R1, R2", x >> y),
        ("INC R1\nINC R1\nDEC R1", x + 1),
        ("NEG R1", -x),
        ("NOT R1", !x),
        ("LEA R1, [R1 + R2*4 - 1]", x + y * 4 - 1),
        ("R1 -= -R2 * (2 + !R1) - ~1", x - (-y * 2 + 2)),
        ("STR R2, a\nLEA R1, a\nLDR R1, (R1)", y),
    ];
    let jumps = [
        ("JEQ", 0),
        ("JNE", 1),
        ("JL", 1),
        ("JLE", 1),
        ("JG", 0),
        ("JGE", 0),
        ("JB", 0),
        ("JA", 1),
    ];
    let jumps = jumps.map(|(jump, taken)| {
        (format!("SUB R1, R2\nMOV R1, #1\n{jump} L{jump}\nMOV R1, #0\nL{jump}: NOP"), taken)
    });
    cases.extend(jumps.iter().map(|(code, taken)| (code.as_str(), *taken)));
    let case =
        |(i, (code, _)): (usize, &(&str, i64))| format!("R1 = x\nR2 = y\n{code}\nout[{i}] = R1\n");
    let listing: String = cases.iter().enumerate().map(case).collect();
    let count = cases.len();
    let host = format!(
        "long x = {x}, y = {y}, a, out[{count}]; void listing(void);
        int main(void) {{ listing(); for (int i = 0; i < {count}; i++) printf(\"%ld \", out[i]); }}"
    );
    assert_eq!(
        run(&listing, &host),
        cases.iter().map(|(_, value)| format!("{value} ")).collect::<String>()
    );
}

#[test]
fn a_jump_out_of_the_listing_is_a_call() {
    let c = folded("CMP a, #0\nJEQ L3\nMOV b, #1");
    assert!(c.contains("L3();") && c.contains("b = 1;"), "{c}");
}

#[test]
fn the_spelling_of_a_listing_does_not_matter() {
    let clean = "MOV R1, n\nloop: ADD total, R1\nDEC R1\nJNZ loop";
    let messy = "\u{feff}; sums\r\n\r\n\tmov\tr1 , n  // first\r\nLOOP:\r\n add total,r1 # next\r\ndec R1\rjnz Loop\r\n";
    assert_eq!(functions(messy), functions(clean));
}

#[test]
fn deep_nesting_is_no_problem() {
    let listing = format!("R1 = {}a{}\nRET R1", "(".repeat(100_000), ")".repeat(100_000));
    assert!(folded(&listing).contains("return a;"));
}

#[test]
fn a_mistake_is_named_with_its_place() {
    for (listing, place, message) in [
        ("MOV R1", "MOV", "`MOV` takes 2 operands"),
        ("NOP\nMVO R1, R2", "MVO", "unknown instruction `MVO`; did you mean `MOV`?"),
        ("MOV #1, R2", "#", "only a register or memory can be written"),
        ("MOV R100, #1", "R100", "the last register is R99"),
        ("LEA R1, R2", "R2", "only memory has an address"),
        ("MOV R1, [R2\nRET", "", "expected `]` before the end of the line"),
        ("MOV R1, R2 R3", "R3", "expected the end of the line, found `R3`"),
        ("JMP R1", "R1", "expected a label, found `R1`"),
        ("a: NOP\nA: NOP", "A", "`A` is defined twice"),
        ("f: MOV R1, f", "f", "`f` is code, and cannot be an operand"),
        ("f(1)\nf(1, 2)", "f", "`f` is called with other arguments elsewhere"),
        ("CALL f\nJMP in\nf: NOP\nin: RET", "in", "`in` is inside another function"),
        ("R1 = 1; R2 = 2", "", "a listing has one instruction to a line"),
        ("if R1 && R2 goto out", "&&", "an instruction tests one condition"),
    ] {
        let Err(Error::Listing(error)) = decompile(listing.as_bytes(), &Default::default()) else {
            panic!("`{listing}` was accepted");
        };
        assert!(error.to_string().starts_with(message), "{listing}: {error}");
        assert_eq!(&listing[error.span.unwrap()], place, "{listing}");
    }
}

#[test]
fn no_jumble_of_tokens_panics() {
    let tokens = "MOV ADD CMP JEQ JMP CALL RET LEA if goto R0 R1 R2B a f L: f: L # & * - + , , = += ( ) [ ] 1 \n \n \n";
    let tokens: Vec<&str> = tokens.split(' ').collect();
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let words: Vec<_> =
            (0..random.usize(1..7)).map(|_| tokens[random.usize(..tokens.len())]).collect();
        accepted += usize::from(decompile(words.join(" ").as_bytes(), &Default::default()).is_ok());
    }
    assert!(accepted > 100);
}
