//! Code that leaves values on the stack.

use super::builder::{Builder, put};
use super::ty::Ty;
use super::{Callee, Dialect, VARIATION, templates};

impl Builder<'_> {
    /// One value of `ty`.
    pub fn expression(&mut self, ty: Ty) {
        if !self.has_room() || self.chance(30) {
            return self.leaf(ty);
        }
        self.part(Some(ty), |this| match this.below(20) {
            0 | 1 if let Some(local) = this.some_local(|it| it.ty == ty && it.writable) => {
                this.expression(ty);
                put!(this, "local.tee {local}");
            }
            2 | 3 if let Some(callee) = this.some_callee(|it| it.results == [ty]) => {
                this.call("call", callee);
            }
            4 if ty == Ty::I32 && this.table_is_callable() => this.indirect_call(),
            5 | 6 if ty == Ty::I32 && this.tries > 0 => this.risky_call(),
            7 | 8 => this.construct(&[ty]),
            _ => this.operation(ty),
        });
    }

    /// One value of `ty` from a template.
    pub fn operation(&mut self, ty: Ty) {
        let families = templates::expressions(ty);
        let family = families[self.below(families.len())];
        self.some_template(family, ty);
    }

    /// One value of each of `types`.
    pub fn values(&mut self, types: &[Ty]) {
        if types.len() > 1 && self.has_room() {
            if let Some(callee) = self.some_callee(|it| it.results == types) {
                return self.call("call", callee);
            } else if self.chance(30) {
                return self.construct(types);
            }
        }
        types.iter().for_each(|&ty| self.expression(ty));
    }

    /// A local, a global or a constant.
    pub fn leaf(&mut self, ty: Ty) {
        match self.below(10) {
            0..7 if let Some(local) = self.some_local(|it| it.ty == ty && it.readable) => {
                self.get(local);
            }
            7 => put!(self, "global.get $g_{}", ty.name()),
            _ => put!(self, "{}", ty.constant(&mut self.program.rng)),
        }
        if ty == Ty::I32 && self.chance(10) {
            put!(self, "{VARIATION}");
        }
    }

    /// An `i32` to branch on, most often one that differs from call to call.
    pub fn condition(&mut self) {
        match self.below(10) {
            0 => self.expression(Ty::I32),
            1 => self.template("global.get $gates <i32> i32.{lt_s,gt_s,le_s,ge_s}", Ty::I32),
            2..5 => self
                .template("<i32> global.get $gates i32.xor i32.const {1,2,4,64} i32.and", Ty::I32),
            _ => {
                put!(self, "global.get $gates i32.const {} i32.and", 1u32 << self.below(32));
                self.template("{nop,i32.eqz}", Ty::I32);
            }
        }
    }

    /// An `i32` that is 1 when three gates are open, and else 0.
    pub fn rare_condition(&mut self) {
        let mask = (0..3).fold(0u32, |mask, _| mask | 1 << self.below(32));
        put!(self, "global.get $gates i32.const {mask} i32.and i32.const {mask} i32.eq");
    }

    /// An earlier function that `fits` and is cheap enough to call from here.
    pub fn some_callee(&mut self, fits: impl Fn(&Callee) -> bool) -> Option<usize> {
        let callees = self.program.callees.iter().enumerate();
        self.pick(
            callees.filter(|(_, it)| fits(it) && self.affords(it.cost)).map(|it| it.0).collect(),
        )
    }

    /// Arguments for a function, then `instruction` with its name.
    pub fn call(&mut self, instruction: &str, index: usize) {
        self.program.callees[index].called |= instruction == "call";
        let callee = self.program.callees[index].clone();
        self.spend(callee.cost);
        for (ty, constant) in callee.params.into_iter().zip(callee.constants) {
            match constant {
                Some(constant) => put!(self, "{constant}"),
                // Through `part`, so that calls in arguments of calls run out of room.
                None => self.part(Some(ty), |this| this.expression(ty)),
            }
        }
        put!(self, "{instruction} $f{index}");
    }

    fn table_cost(&self) -> Option<usize> {
        let callees = self.program.callees.get(..self.program.table_size)?;
        callees.iter().map(|callee| callee.cost).max()
    }

    fn table_is_callable(&self) -> bool {
        self.table_cost().is_some_and(|cost| self.affords(cost))
    }

    fn indirect_call(&mut self) {
        self.spend(self.table_cost().unwrap_or_default());
        let template = if self.program.exceptions != Some(Dialect::Legacy) && self.chance(40) {
            "<i32> ref.func $f0 ref.func $f1 <if> select (result (ref $unary)) call_ref $unary"
        } else {
            "<i32> {<if>,<c>} i32.eqz call_indirect (type $unary)"
        };
        self.template(template, Ty::I32);
    }

    /// One of the `templates` that the program has the types for.
    pub fn some_template(&mut self, templates: &[&str], ty: Ty) {
        let lacks = |ty, marks: &[&str], template: &str| {
            !self.program.has(ty) && marks.iter().any(|mark| template.contains(mark))
        };
        let usable = |template: &&&str| {
            !lacks(Ty::F32, &["f32", "f64"], template)
                && !lacks(Ty::V128, &["v128"], template)
                && !lacks(Ty::Any, &["<any>", "<node>", "<solid>", "$row"], template)
        };
        let template = self.pick(templates.iter().filter(usable).collect());
        self.template(template.expect("each family has a template of integers"), ty);
    }

    /// Fills the holes of a template of type `ty`; [`templates`] lists them.
    pub fn template(&mut self, template: &str, ty: Ty) {
        let mut repeated: [Option<String>; 3] = Default::default();
        for word in template.split_whitespace() {
            let word = self.choose_within(word).replace('T', ty.name());
            let Some(hole) = word.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) else {
                if word != "nop" {
                    put!(self, "{word}");
                }
                continue;
            };
            match hole {
                "x" | "y" | "k" => {
                    let slot = &mut repeated["xyk".find(hole).expect("matched above")];
                    let start = self.code.len();
                    match slot {
                        Some(code) => self.code += code,
                        None if hole == "k" => self.template("<c>", ty),
                        None => self.leaf(ty),
                    }
                    *slot = Some(self.code[start..].into());
                }
                "c" => put!(self, "{}", ty.constant(&mut self.program.rng)),
                "if" => self.condition(),
                "rare" => self.rare_condition(),
                "at" => self.address(),
                "off" => self.template("offset={0,0,0,0,1,2,4,4,7,8,16}", ty),
                "do" => self.scope(Self::statements),
                "result" => put!(self, "(result {ty})"),
                "nan" => self.template(CANONICAL_NAN, ty),
                // A template may hold blocks, so what a hole sets is not known to be set after it.
                _ => self.scope(|this| this.expression(Ty::named(hole).expect("a known hole"))),
            }
        }
    }

    fn choose_within(&mut self, word: &str) -> String {
        let Some((before, rest)) = word.split_once('{') else { return word.into() };
        let (choices, after) = rest.split_once('}').expect("braces pair up");
        let choice = self.pick(choices.split(',').collect()).unwrap_or_default();
        format!("{before}{choice}{}", self.choose_within(after))
    }

    fn address(&mut self) {
        let template = match self.below(40) {
            0 => "<rare> i32.const {65533,65536,131071,-4} i32.mul",
            1..18 => "i32.const {0,0,1,3,4,4,8,8,12,16}",
            18..30 => "<x> i32.const {12,15} i32.and",
            30..35 => "<x> i32.const 15 i32.and i32.const {1,4,8} i32.add",
            // The addition wraps, which a static offset would not.
            35 => "<x> i32.const -4 i32.or i32.const {4,8} i32.add",
            _ => "<i32> i32.const 31 i32.and",
        };
        self.template(template, Ty::I32);
    }
}

const CANONICAL_NAN: &str = "local.tee $t_T T.const nan local.get $t_T local.get $t_T T.eq select";
