//! Round trips through the x86-64 front end, which need the system's `cc` to make such code.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use phial_decompile::unit::{Code, Definition, Unit};
use phial_decompile::{Options, decompile, x86};
use phial_trip::{Build, Trip, programs};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../decompile/tests/c/machine/{name}.c"))
}

/// What `cc` with `flags` makes of this text.
fn compile(flags: &str, text: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let (source, output) = (folder.path().join("in.c"), folder.path().join("out"));
    fs::write(&source, text).unwrap();
    Build::from(&*format!("cc {flags}")).compile(&[source], &output).unwrap();
    fs::read(output).unwrap()
}

fn c_of(bytes: &[u8]) -> String {
    decompile(bytes, &Options::default()).unwrap().text
}

/// The types of a function, or why it is refused.
fn shape(unit: &Unit, name: &str) -> String {
    match &unit.symbols.values().find(|symbol| symbol.name == name).unwrap().definition {
        Definition::Function(_, Code::Body(body)) => {
            format!("{:?} -> {:?}", body.function.params, body.function.results)
        }
        Definition::Function(_, Code::Refused(reason)) => reason.clone(),
        _ => panic!("{name} is not defined"),
    }
}

fn check(names: &[&str], builds: &[&str]) {
    check_files(&Vec::from_iter(names.iter().map(|name| source(name))), builds);
}

fn check_text(text: &str, expected: &str, builds: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("case.c");
    fs::write(&source, text).unwrap();
    fs::write(source.with_extension("expected"), expected).unwrap();
    check_files(&[source], builds);
}

fn check_files(sources: &[PathBuf], builds: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let rebuilds = vec!["cc -O0".into(), "cc -O2".into()];
    let trip = Trip { folder: folder.path().into(), rebuilds, only: String::new() };

    let builds: Vec<Build> = builds.iter().map(|&build| build.into()).collect();
    assert_eq!(programs::run(&trip, sources, &builds, false).same, sources.len() * builds.len());
}

#[test]
fn instructions_do_what_the_processor_does() {
    check(&["instructions", "arithmetic"], &["cc -O2"]);
}

#[test]
fn programs_survive_however_they_are_built() {
    let hardened = "cc -O2 -s -fstack-protector-strong -fstack-clash-protection";
    let builds = ["cc -O0", hardened, "cc -Os -fno-pie -no-pie", "cc -O1 -rdynamic"];
    check(&["arguments", "callbacks", "frames", "linkage"], &builds);
    check(&["linkage"], &["cc -O2 -c", "cc -O0 -c -fno-pie"]);
}

const LIBRARY: &str = "
    struct pair { long a, b; };
    struct big { int v[9]; };
    int counter = 3, table[4] = {1, 2, 3, 4};
    _Thread_local int depth = 7;
    static _Thread_local int steps;
    static const char *words[] = {\"no\", \"yes\"};
    extern int outside(int), level;
    int next(int i) { return table[i] + ++counter + outside(level) + depth++ + steps++; }
    const char *word(int i) { return words[i]; }
    double apply(double (*f)(double), double x) { return f(x); }
    float scale(float x, int n) { return x * n; }
    struct pair divide(long a, long b) { return (struct pair){a / b, a % b}; }
    int pick(struct big b, int i) { return b.v[i]; }";

const DRIVER: &str = "
    #include <stdio.h>
    struct pair { long a, b; } divide(long, long);
    struct big { int v[9]; };
    extern int counter, table[], next(int), pick(struct big, int);
    extern _Thread_local int depth;
    const char *word(int);
    double apply(double (*)(double), double);
    float scale(float, int);
    int level = 10;
    int outside(int n) { return 2 * n; }
    static double half(double x) { return x / 2; }
    int main(void) {
        table[2] = 30, depth++, next(0);
        int n = next(2), last = pick((struct big){{[8] = 5}}, 8);
        printf(\"%d %d %d %s %g %g %ld %d\", n, counter, depth, word(1), apply(half, 5), scale(1.5, 3), divide(17, 5).b, last);
    }";

#[test]
fn objects_and_libraries_keep_their_interface() {
    let folder = tempfile::tempdir().unwrap();
    let [ours, driver, program] =
        ["out.c", "driver.c", "program"].map(|name| folder.path().join(name));
    fs::write(&driver, DRIVER).unwrap();
    for flags in ["-O0 -c", "-O2 -c -fno-pie", "-O2 -c -fPIC", "-O2 -shared -fPIC -s"] {
        fs::write(&ours, c_of(&compile(flags, LIBRARY))).unwrap();
        Build::from("cc -O1").compile(&[&ours, &driver], &program).unwrap();
        let printed = Command::new(&program).output().unwrap().stdout;
        assert_eq!(String::from_utf8_lossy(&printed), "65 5 10 yes 2.5 4.5 2 5", "{flags}");
    }
}

#[test]
fn signatures_have_true_widths_and_no_junk() {
    let text = "#define FN __attribute__((noinline))
        int printf(const char *, ...);
        FN void clear(int *p, int n) { for (int i = 0; i < n; i++) p[i] = i; }
        FN int both(int a, long b) { return (a > 3) & (b < 9); }
        FN float mix(float x, double y) { return x + y; }
        FN int on(int a, long b) { return both(a, b); }
        int main(int n, char **v) { clear((int *)v, n); printf(\"%d %f\", on(n, -n), mix(n, n)); }";
    for flags in ["-O0", "-O2"] {
        let unit = x86::read(&compile(flags, text)).unwrap();
        let expected = [
            "[i64, i32] -> []",
            "[i32, i64] -> [i32]",
            "[f32, f64] -> [f32]",
            "[i32, i64] -> [i32]",
        ];
        assert_eq!(
            ["clear", "both", "mix", "on"].map(|name| shape(&unit, name)),
            expected,
            "{flags}"
        );
    }
}

#[test]
fn only_what_a_pointer_can_reach_stays_in_memory() {
    let text = "__attribute__((noinline)) static void bump(int *p) { ++*p; }
        int count(int n) { int x = 0, y = n; while (y--) bump(&x); return x; }";
    let unit = x86::read(&compile("-O0 -c -fstack-protector-all", text)).unwrap();
    let bodies = unit.symbols.values().filter_map(|symbol| match &symbol.definition {
        Definition::Function(_, Code::Body(body)) => Some(body),
        _ => None,
    });
    assert_eq!(bodies.flat_map(|body| &body.areas).map(|area| area.size).collect::<Vec<_>>(), [4]);
}

#[test]
fn a_flag_in_a_dirty_register_makes_no_result_or_parameter() {
    let text = r#"__attribute__((noinline)) void idle(int *p) { if (*p) puts("x"); }
        int main(int n) {
            idle(&n);
            __asm__("cmp $1, %0; setg %%dl; and %%edx, %0" : "+r"(n) : : "rdx", "cc");
            return n;
        }"#;
    let unit = x86::read(&compile("-O2 -std=gnu99 -include stdio.h", text)).unwrap();
    assert_eq!(shape(&unit, "idle"), "[i64] -> []");
}

#[test]
fn a_short_in_one_lane_makes_no_parameter_of_the_other_lanes() {
    let text = r#"void mask(short *p) {
        __asm__("pinsrw $0, %0, %%xmm0; pinsrw $0, %1, %%xmm1; por %%xmm1, %%xmm0;"
                "movd %%xmm0, %%eax; mov %%ax, %0" : "+m"(p[0]) : "m"(p[1]) : "rax", "xmm0", "xmm1");
    }
    int main(void) { short s[] = {0x1004, 0x230}; mask(s); printf("%x", s[0]); }"#;
    let flags = "-O1 -fno-inline -include stdio.h";
    assert_eq!(shape(&x86::read(&compile(flags, text)).unwrap(), "mask"), "[i64] -> []");
    check_text(text, "1234", &[&format!("cc {flags}")]);
}

#[test]
fn floats_are_compared_once() {
    let text = "int f(void); int same(double a, double b) { return a == b; }
        int differ(float a, float b) { return a != b ? f() : 0; }";
    for flags in ["-O0 -c", "-O2 -c"] {
        let c = c_of(&compile(flags, text));
        assert!(!c.contains("a1 != a1") && !c.contains("a2 != a2"), "{flags}:\n{c}");
    }
}

#[test]
fn a_base_address_between_sections_keeps_its_distance_to_each() {
    check(&["biased"], &["cc -O2 -fno-pie -no-pie"]);
    // The nearest data has an exported name.
    let text = r#"int printf(const char *, ...), level = 1;
        static const int years[40] = {5, 6, 7};
        __attribute__((noinline)) int of_year(long year) { return years[year + 1500]; }
        int main(int argc) { printf("%d", of_year(argc + level - 1501)); }"#;
    check_text(text, "6", &["cc -O2 -fno-pie -no-pie -rdynamic"]);
}

#[test]
fn the_constructor_of_fast_math_still_flushes_denormals() {
    let text = r#"int printf(const char *, ...);
        volatile double tiny = 0x1p-1022;
        int main(void) { printf("%g", tiny / 4); }"#;
    check_text(text, "0", &["cc -O2 -ffast-math", "cc -O1 -ffast-math -s"]);
}

#[test]
fn what_the_linker_and_the_compiler_must_know_is_kept() {
    let text = r#"__attribute__((weak)) int hook(void) { return 1; }
        int fé(void) { return 2; } int other(void) __attribute__((alias("fé")));
        void *memset(void *to, int byte, unsigned long n) { for (char *p = to; n--;) *p++ = byte; return to; }
        volatile int is_done; int counts[16];
        void spin(int n) { while (!is_done) counts[n++ & 15]++; }"#;
    let c = c_of(&compile("-O1 -ffreestanding -c", text));
    for part in ["#pragma weak hook", r#".set \""#, "no-tree-loop-distribute", "  reread_memory();"]
    {
        assert!(c.contains(part), "{part} is not in:\n{c}");
    }
    assert!(!compile("-O2 -c", &c).is_empty());
}

#[test]
fn what_cannot_be_exact_is_refused_with_its_reason() {
    let text = "long double wide(long double x) { return x + 1; }
        long kernel(long n) { __asm__ volatile(\"syscall\" : \"+a\"(n)); return n; }
        void *caller(void) { return __builtin_return_address(0); }
        long hidden(void) { long n; __asm__(\"lea 1(%%rbx), %0\" : \"=a\"(n)); return n; }
        int fine(int n) { return kernel(n) + 1; }";
    let unit = x86::read(&compile("-O1 -c -fno-inline", text)).unwrap();
    let reasons = [
        ("wide", "long double"),
        ("kernel", "`syscall` is not"),
        ("caller", "return address"),
        ("hidden", "no value"),
    ];
    for (name, reason) in reasons {
        let found = shape(&unit, name);
        assert!(found.starts_with("at 0x") && found.contains(reason), "{name}: {found}");
    }
    assert!(shape(&unit, "fine").contains(" -> "));
}

#[test]
fn a_cut_foreign_or_damaged_file_never_panics() {
    let text = fs::read_to_string(source("linkage")).unwrap();
    let rounds = std::env::var("PHIAL_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap());
    for flags in ["-O2", "-O2 -c", "-O1 -s -fno-pie -no-pie"] {
        let (bytes, mut random) = (compile(flags, &text), fastrand::Rng::with_seed(7));
        for length in [4, 19, 63, 64, 1000, bytes.len() - 1] {
            assert!(matches!(x86::read(&bytes[..length]), Err(x86::Error::Damaged(_))), "{length}");
        }
        let foreign = [&bytes[..18], &[183], &bytes[19..]].concat();
        assert!(x86::read(&foreign).unwrap_err().to_string().contains("AArch64"));
        let places: Vec<usize> =
            (0..bytes.len()).filter(|&i| bytes[i.saturating_sub(8)..=i] != [0; 9]).collect();
        for _ in 0..rounds {
            let mut damaged = bytes.clone();
            (0..random.usize(1..12))
                .for_each(|_| damaged[places[random.usize(..places.len())]] = random.u8(..));
            _ = x86::read(&damaged);
        }
    }
}
