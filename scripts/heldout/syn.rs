//! Parses generated Rust with syn, and prints its tokens again.

use quote::ToTokens;

fn source(n: usize) -> String {
    format!(
        r#"#[derive(Clone)] pub enum Tree{n}<'a, T: Ord + ?Sized> {{ Leaf(&'a T), Pair {{ at: [u8; {n}] }} }}
        impl<T> Iterator for Walk<T> where T: Fn(u32) -> Option<Box<dyn Send>> {{
            type Item = (usize, f64);
            /// The next one.
            fn next(&mut self) -> Option<Self::Item> {{
                let Some([first, .., last]) = self.stack.pop()? else {{ return None }};
                for i in (0..={n}).map(|it| it * 2 + 1) {{ self.total += i as f64 / 1.5e3; }}
                match first {{ 'a'..='z' | '_' if last > {n} => panic!("at {{}}", 1), _ => None }}
            }}
        }}"#
    )
}

/// The command's entry.
#[unsafe(no_mangle)]
pub extern "C" fn _start() {
    let print = |n| syn::parse_file(&source(n)).unwrap().into_token_stream().to_string();
    heldout::report((0..2400).map(print));
}
