//! The instructions of a register listing, one to a line, in either notation.

use super::Parser;
use crate::assembly::syntax::*;
use crate::error::{Error, Span, count, nearest};
use crate::lexer::{Dialect, Kind, ends_line};
use crate::syntax::Word;
use phial_ir::Op::{self, *};

/// What a mnemonic does.
#[derive(Clone, Copy)]
enum Action {
    Move,
    Store,
    Address,
    /// With two operands or three.
    Binary(Op),
    /// An operator with this second operand.
    Unary(Op, u64),
    Compare,
    Test,
    Jump(Option<Op>),
    Call,
    Return,
    Nothing,
}

const MNEMONICS: &[(&str, Action)] = &[
    ("MOV MOVE LD LDR LOAD", Action::Move),
    ("STR", Action::Store),
    ("LEA", Action::Address),
    ("ADD", Action::Binary(I64Add)),
    ("SUB", Action::Binary(I64Sub)),
    ("MUL IMUL", Action::Binary(I64Mul)),
    ("DIV IDIV", Action::Binary(WordDiv)),
    ("MOD REM", Action::Binary(I64RemS)),
    ("AND", Action::Binary(I64And)),
    ("OR ORR", Action::Binary(I64Or)),
    ("XOR EOR", Action::Binary(I64Xor)),
    ("SHL SAL LSL", Action::Binary(I64Shl)),
    ("SHR LSR", Action::Binary(I64ShrU)),
    ("SAR ASR", Action::Binary(I64ShrS)),
    ("INC", Action::Unary(I64Add, 1)),
    ("DEC", Action::Unary(I64Sub, 1)),
    ("NEG", Action::Unary(I64Mul, !0)),
    ("NOT", Action::Unary(I64Xor, !0)),
    ("CMP", Action::Compare),
    ("TEST TST", Action::Test),
    ("JMP BRA B GOTO", Action::Jump(None)),
    ("JEQ JE JZ BEQ", Action::Jump(Some(WordEq))),
    ("JNE JNZ BNE", Action::Jump(Some(WordNe))),
    ("JLT JL BLT", Action::Jump(Some(WordLt))),
    ("JLE BLE", Action::Jump(Some(WordLe))),
    ("JGT JG BGT", Action::Jump(Some(WordGt))),
    ("JGE BGE", Action::Jump(Some(WordGe))),
    ("JB JLO BLO", Action::Jump(Some(I64LtU))),
    ("JBE JLS BLS", Action::Jump(Some(I64LeU))),
    ("JA JHI BHI", Action::Jump(Some(I64GtU))),
    ("JAE JHS BHS", Action::Jump(Some(I64GeU))),
    ("CALL JSR", Action::Call),
    ("RET RETURN", Action::Return),
    ("NOP", Action::Nothing),
];

type Writes<'a> = Vec<(Operand<'a>, Operand<'a>)>;

/// The instructions. Labels at the end get one that does nothing.
pub(crate) fn parse(source: &str) -> Result<Vec<Instruction<'_>>, Error> {
    let (mut parser, mut instructions) = (Parser::new(source, Dialect::Assembly)?, Vec::new());
    while parser.peek().kind != Kind::End {
        let mut labels = Vec::new();
        while parser.ahead(1).kind == Kind::Mark(b':') {
            labels.push(parser.code_label()?);
            parser.advance();
        }
        let first = parser.peek();
        let (control, writes) = match first.kind {
            Kind::End => (Control::None, Vec::new()),
            _ => parser.instruction()?,
        };
        if parser.on_line().is_some() {
            return Err(parser.found_instead("the end of the line"));
        }
        let span =
            Span { start: first.span.start, end: parser.tokens[parser.position - 1].span.end };
        instructions.push(Instruction { labels, span, control, writes });
    }
    Ok(instructions)
}

fn flags<'a>(left: &Operand<'a>, right: &Operand<'a>) -> Writes<'a> {
    vec![(register(LEFT), left.clone()), (register(RIGHT), right.clone())]
}

impl<'a> Parser<'a> {
    fn code_label(&mut self) -> Result<Word<'a>, Error> {
        match self.register(self.peek())? {
            Some(_) => Err(self.found_instead("a label")),
            None => self.label(),
        }
    }

    fn jump_target(&mut self) -> Result<Word<'a>, Error> {
        if self.on_line().is_some() { self.code_label() } else { Err(self.expected("a label")) }
    }

    fn instruction(&mut self) -> Result<(Control<'a>, Writes<'a>), Error> {
        let (first, second) = (self.peek(), self.ahead(1));
        let mut line =
            self.tokens[self.position + 1..].iter().take_while(|token| !token.starts_line);
        let assigns = line.any(|token| matches!(token.kind, Kind::Assign(_) | Kind::Step(_)));
        let known = MNEMONICS.iter().find(|(names, _)| {
            names.split(' ').any(|name| name.eq_ignore_ascii_case(self.text(first)))
        });
        // `b[R1] = 0` and `add = 1` are statements; `MOV R1, x = 2` is a mistake.
        let has_operand = matches!(second.kind, Kind::Word | Kind::Number);
        match known {
            Some(&(_, action)) if has_operand || !assigns => self.mnemonic(action),
            _ if self.is_any(first, &["if"]) => {
                self.advance();
                let condition = self.machine_operand(false, false)?;
                if self.on_line().is_none() || !self.eat_keyword("goto") {
                    return Err(self.expected("`goto`"));
                }
                let label = self.jump_target()?;
                self.check_semicolon()?;
                Ok((Control::Jump(label, Some(condition)), Vec::new()))
            }
            _ if !assigns && self.at_call() => {
                let call = self.listed_call()?;
                self.check_semicolon()?;
                Ok((call, Vec::new()))
            }
            _ if first.kind == Kind::Word && !assigns && self.register(first)?.is_none() => {
                let names = MNEMONICS.iter().flat_map(|(names, _)| names.split(' '));
                let error =
                    first.span.error(format!("unknown instruction `{:.40}`", self.text(first)));
                let is_near = |name: &&str| crate::error::distance(name, self.text(first)) < 2;
                Err(error.suggest(nearest(self.text(first), names).filter(is_near)))
            }
            _ => self.assignment_instruction(),
        }
    }

    /// Whether a name and a list of arguments come next.
    fn at_call(&self) -> bool {
        let opens = self.ahead(1).kind == Kind::Mark(b'(') && !self.ahead(1).starts_line;
        self.peek().kind == Kind::Word && opens
    }

    /// `f(R1, 2)`, or `R3(R1, 2)`.
    fn listed_call(&mut self) -> Result<Control<'a>, Error> {
        let (register, name) = (self.register(self.peek())?, self.word());
        self.advance();
        let arguments = self.operand_list(false)?.into_iter().map(|(operand, _)| operand).collect();
        self.expect(b')')?;
        Ok(Control::Call(
            register.map_or(Ok(name), |register| Err(vec![register])),
            Some(arguments),
        ))
    }

    fn assignment_instruction(&mut self) -> Result<(Control<'a>, Writes<'a>), Error> {
        let start = self.peek().span;
        let target = destination((self.machine_operand(true, false)?, start))?;
        let (op, control, source) = match self.on_line() {
            Some(Kind::Step(op)) => {
                self.advance();
                (Some(op), Control::None, vec![Term::Number(1)])
            }
            Some(Kind::Assign(op)) => {
                self.advance();
                match self.on_line().is_some() && self.at_call() {
                    true => (op, self.listed_call()?, register(RESULT)),
                    false => (op, Control::None, self.machine_operand(false, false)?),
                }
            }
            _ => return Err(self.expected("`=`")),
        };
        self.check_semicolon()?;
        let source = op.map(|op| binary(op, &target, &source)).unwrap_or(source);
        Ok((control, vec![(target, source)]))
    }

    /// Refuses a second statement after a semicolon, which would be lost as a comment.
    fn check_semicolon(&self) -> Result<(), Error> {
        let end = self.tokens[self.position - 1].span.end;
        let rest = self.source[end as usize..].split(ends_line).next().unwrap_or_default();
        let Some(comment) = rest.trim_start().strip_prefix(';') else { return Ok(()) };
        let comment = comment.split("//").next().unwrap_or_default().trim_start();
        let first = comment.split(' ').next().unwrap_or_default();
        if comment.contains('=') || super::is_any(first, &["goto", "return", "ret"]) {
            let error = Span { start: end, end }.error("a listing has one instruction to a line");
            return Err(error.help("if the rest is a comment, start it with `//`"));
        }
        Ok(())
    }

    /// Operands with commas between them, each with its first token.
    fn operand_list(&mut self, has_mnemonic: bool) -> Result<Vec<(Operand<'a>, Span)>, Error> {
        let mut operands = Vec::new();
        let mut is_due = !matches!(self.on_line(), None | Some(Kind::Mark(b')')));
        while is_due {
            let start = self.peek().span;
            operands.push((self.machine_operand(false, has_mnemonic)?, start));
            is_due = self.on_line().is_some() && self.eat(b',');
        }
        Ok(operands)
    }

    fn mnemonic(&mut self, action: Action) -> Result<(Control<'a>, Writes<'a>), Error> {
        let name = self.word();
        if let Action::Jump(op) = action {
            let condition = op.map(|op| binary(op, &register(LEFT), &register(RIGHT)));
            return Ok((Control::Jump(self.jump_target()?, condition), Vec::new()));
        }
        let is_bare = self.peek().kind == Kind::Word && self.ahead(1).starts_line;
        let mut operands = self.operand_list(!name.text.eq_ignore_ascii_case("return"))?;
        let (least, most) = match action {
            Action::Binary(_) => (2, 3),
            Action::Unary(..) | Action::Call => (1, 1),
            Action::Return => (0, 1),
            Action::Nothing => (0, 0),
            _ => (2, 2),
        };
        if !(least..=most).contains(&operands.len()) {
            let or = if least < most { format!("{least} or ") } else { String::new() };
            let wanted = count(most, "operand");
            return Err(name.span.error(format!("`{}` takes {or}{wanted}", name.text)));
        }
        if matches!(action, Action::Store) {
            operands.reverse();
        }
        let from_end = |back: usize| &operands[operands.len() - 1 - back].0;
        let target = || destination(operands[0].clone());
        let zero = vec![Term::Number(0)];
        let arithmetic = |op, left: &Operand<'a>, right: &Operand<'a>| -> Result<_, Error> {
            let write = vec![(target()?, binary(op, left, right))];
            let is_difference = op == I64Sub;
            let parts = if is_difference {
                [flags(left, right), write]
            } else {
                [write, flags(&target()?, &zero)]
            };
            Ok(parts.concat())
        };
        let writes = match action {
            Action::Move | Action::Store => vec![(target()?, from_end(0).clone())],
            Action::Address => match from_end(0).split_last() {
                Some((Term::Load, address)) => vec![(target()?, address.to_vec())],
                _ => return Err(operands[1].1.error("only memory has an address")),
            },
            Action::Binary(op) => arithmetic(op, from_end(1), from_end(0))?,
            Action::Unary(op, bits) => arithmetic(op, from_end(0), &vec![Term::Number(bits)])?,
            Action::Compare => flags(from_end(1), from_end(0)),
            Action::Test => flags(&binary(I64And, from_end(1), from_end(0)), &zero),
            Action::Call => {
                let target = match from_end(0)[..] {
                    [Term::Address(name), Term::Load] if is_bare => Ok(name),
                    [Term::Address(name)] => Ok(name),
                    _ => Err(from_end(0).clone()),
                };
                return Ok((Control::Call(target, None), Vec::new()));
            }
            Action::Return => {
                return Ok((Control::Return(operands.pop().map(|o| o.0)), Vec::new()));
            }
            Action::Jump(_) | Action::Nothing => Vec::new(),
        };
        Ok((Control::None, writes))
    }
}

fn destination((operand, start): (Operand<'_>, Span)) -> Result<Operand<'_>, Error> {
    match operand.last() {
        Some(Term::Load | Term::Register(..)) => Ok(operand),
        _ => Err(start.error("only a register or memory can be written")),
    }
}
