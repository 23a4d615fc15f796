//! Making [`Code`] of valid bytes.
//!
//! Most instructions name no index and have their shortest form already. As the validator walks a
//! body it says where each one ends, so a [`Recoder`] copies those without decoding them.

use super::{Code, Decoder, Encoder, Instr, opcode::*};
use crate::features::Features;
use crate::validate::BodyReader;
use std::ops::Range;

/// For each opcode, a mask and a value: if the next byte matches, the instruction can be copied.
static PLAIN_IF: [(u8, u8); 256] = {
    let (mut table, mut opcode) = ([(0, 1); 256], 0);
    while opcode < table.len() {
        table[opcode] = match opcode as u8 {
            BLOCK | LOOP | IF => (u8::MAX, EMPTY_TYPE),
            FIRST_ACCESS..=LAST_ACCESS => (0x80 | EXPLICIT_MEMORY as u8, 0),
            FIRST_SIGN_EXTENSION..=LAST_NUMERIC => (0, 1),
            ELSE | END | BR | BR_IF | DROP | LOCAL_GET..=LOCAL_TEE => (0, 0),
            I32_CONST..=LAST_NUMERIC => (0, 0),
            _ => (0, 1),
        };
        opcode += 1;
    }
    table
};

/// Reads one body after another, in the same buffers.
#[derive(Default)]
pub(crate) struct Recoder {
    /// Where the instructions start that must be encoded again.
    starts: Vec<u32>,
    out: Encoder,
}

impl BodyReader for Recoder {
    /// The code, and the features that it uses.
    type Output = (Code, Features);

    #[inline(always)]
    fn instruction(&mut self, body: &[u8], Range { start, end }: Range<usize>) {
        let (mask, value) = PLAIN_IF[usize::from(body[start])];
        // Declarations come before the first instruction, and only the last has nothing after it.
        let (next, last) = (*body.get(start + 1).unwrap_or(&0), body[end - 1]);
        let may_be_padded = (body[end - 2] >= 0x80) & ((last == 0) | (last == 0x7f));
        if (next & mask != value) | may_be_padded {
            self.starts.push(start as u32);
        }
    }

    fn finish(&mut self, body: &[u8]) -> (Code, Features) {
        let (mut decoder, mut features) = (Decoder::new(body), Features::empty());
        self.out.locals(&decoder.locals());
        for start in self.starts.drain(..) {
            self.out.raw(decoder.skip_to(start as usize));
            let instr = decoder.next();
            if let Instr::Op(inst) = &instr {
                features |= Features::of(inst.op);
            }
            self.out.instr(instr);
        }
        self.out.raw(decoder.skip_to(body.len()));
        (self.out.take(), features)
    }
}

impl Code {
    /// Encodes valid instructions again. `has_locals` says that they start with declarations, as a
    /// function body does.
    pub fn recode(bytes: &[u8], has_locals: bool) -> Code {
        let (mut decoder, mut encoder) = (Decoder::new(bytes), Encoder::with_capacity(bytes.len()));
        if has_locals {
            encoder.locals(&decoder.locals());
        }
        while !decoder.is_done() {
            encoder.instr(decoder.next());
        }
        encoder.finish()
    }
}
