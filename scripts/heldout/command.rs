//! Makes a WASI command of a library for `wasm32-unknown-unknown`, whose `std` cannot print.

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn fd_write(fd: u32, vectors: *const [usize; 2], count: usize, written: *mut usize) -> u32;
}

/// Prints the total length and a checksum of `texts`.
pub fn report(texts: impl Iterator<Item = String>) {
    let (mut length, mut checksum) = (0, 0u32);
    for text in texts {
        length += text.len();
        checksum = text.bytes().fold(checksum, |sum, byte| sum.rotate_left(5) ^ u32::from(byte));
    }
    let line = format!("{length} bytes, checksum {checksum:08x}\n");
    // SAFETY: the one vector describes `line`, and every pointer outlives the call.
    let errno = unsafe { fd_write(1, &[line.as_ptr() as usize, line.len()], 1, &mut 0) };
    assert_eq!(errno, 0);
}
