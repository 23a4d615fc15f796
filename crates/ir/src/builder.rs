//! Building a function one instruction at a time.

use crate::{Block, Function, Inst, Op, Region, Table, Type, Value, Var};

/// Appends instructions to the current block of a new function.
///
/// Blocks are laid out in the order in which they are started, and each ends with one terminator.
/// Values cross joins through variables; SSA construction later turns those into phis.
pub struct Builder {
    func: Function,
    order: Vec<Block>,
    current: Block,
    /// The region that newly started blocks belong to.
    pub region: Option<Region>,
    /// The source position given to new instructions; 0 records none.
    pub origin: u32,
    /// Whether a read of a variable reuses the value that the current block last read or wrote,
    /// in place of a new instruction. It folds copies, so it is off unless set.
    pub forward_variables: bool,
    /// The last block that read or wrote each variable, and the value there.
    known: Table<Var, Option<(Block, Value)>>,
}

impl Builder {
    /// Starts a function at its entry block.
    pub fn new(params: &[Type], results: &[Type]) -> Builder {
        Builder::with_room(params, results, 0, 0, 0)
    }

    /// As [`Builder::new`], with room for about this many instructions, blocks and variables.
    pub fn with_room(
        params: &[Type],
        results: &[Type],
        insts: usize,
        blocks: usize,
        vars: usize,
    ) -> Builder {
        let mut func = Function::default();
        func.reserve(insts, blocks);
        func.vars.reserve(vars);
        (func.params, func.results) = (params.to_vec(), results.to_vec());
        let current = func.add_block();
        let mut builder = Builder {
            func,
            order: Vec::with_capacity(blocks),
            current,
            region: None,
            origin: 0,
            forward_variables: false,
            known: Vec::with_capacity(vars).into(),
        };
        builder.order.push(current);
        for (index, &ty) in params.iter().enumerate() {
            builder.inst(Inst::new(Op::Param, ty, index as u64), &[]);
        }
        builder
    }

    /// The function so far. Its blocks are not in layout order yet.
    pub fn func(&self) -> &Function {
        &self.func
    }

    /// The function so far, for its side tables.
    pub fn func_mut(&mut self) -> &mut Function {
        &mut self.func
    }

    /// The value of parameter `index`.
    ///
    /// # Panics
    /// If the function has no such parameter.
    pub fn param(&self, index: usize) -> Value {
        assert!(index < self.func.params.len(), "the function has no parameter {index}");
        Value::from_u32(index as u32)
    }

    /// Declares a variable, which starts at zero.
    #[inline]
    pub fn variable(&mut self, ty: Type) -> Var {
        self.known.push(None);
        self.func.vars.push(ty)
    }

    /// Makes a block that can be branched to now and started later.
    #[inline]
    pub fn block(&mut self) -> Block {
        self.func.add_block()
    }

    /// The block that instructions are appended to.
    pub fn current(&self) -> Block {
        self.current
    }

    /// Places `block` next in the layout and continues there.
    #[inline]
    pub fn start(&mut self, block: Block) {
        self.func[block].region = self.region.into();
        self.order.push(block);
        self.current = block;
    }

    /// Appends an instruction.
    #[inline(always)]
    pub fn inst(&mut self, inst: Inst, args: &[Value]) -> Value {
        let value = self.func.make(inst, args);
        self.append(value)
    }

    /// Appends the zero or null of a type.
    pub fn zero(&mut self, ty: Type) -> Value {
        let value = self.func.make_zero(ty);
        self.append(value)
    }

    #[inline(always)]
    fn append(&mut self, value: Value) -> Value {
        let insts = &mut self.func[self.current].insts;
        if insts.len() == insts.capacity() {
            // Few blocks outgrow their room twice.
            insts.reserve(3 * insts.len());
        }
        insts.push(value);
        if self.origin != 0 {
            self.func.origins[value] = self.origin;
        }
        value
    }

    /// Appends an operator that has no immediate. Where the operator leaves its type open, as
    /// `copy` and `select` do, it takes the first operand's.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let mut inst = Inst::plain(op);
        if let (Type::ANY, Some(&first)) = (inst.ty, args.first()) {
            inst.ty = self.func[first].ty;
        }
        self.inst(inst, args)
    }

    /// Appends the number of type `ty` with these bits.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.inst(Inst::number(ty, bits), &[])
    }

    /// Reads a variable.
    #[inline(always)]
    pub fn get(&mut self, var: Var) -> Value {
        if let Some((block, value)) = self.known[var]
            && block == self.current
            && self.forward_variables
        {
            return value;
        }
        let value = self.func.make_get(var);
        self.append(value);
        self.known[var] = Some((self.current, value));
        value
    }

    /// Writes a variable.
    #[inline(always)]
    pub fn set(&mut self, var: Var, value: Value) {
        if self.func[value].var.is_none() {
            self.func[value].var = var.into();
        }
        let write = self.func.make_set(var, value);
        self.append(write);
        self.known[var] = Some((self.current, value));
    }

    /// Ends the current block with any terminator.
    #[inline(always)]
    pub fn terminate(&mut self, inst: Inst, args: &[Value], successors: &[Block]) {
        self.inst(inst, args);
        for &successor in successors {
            self.func.add_edge(self.current, successor, &[]);
        }
    }

    /// Ends the current block with a jump.
    pub fn jump(&mut self, target: Block) {
        self.terminate(Inst::plain(Op::Jump), &[], &[target]);
    }

    /// Ends the current block with a branch on whether `condition` is not zero.
    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        self.terminate(Inst::plain(Op::Branch), &[condition], &[then, otherwise]);
    }

    /// Ends the current block with a switch. `cases` holds an index into `successors` for each
    /// value of `selector`, and last the one for all larger values.
    pub fn switch(&mut self, selector: Value, successors: &[Block], cases: Vec<u32>) {
        let inst = Inst::new(Op::Switch, Type::VOID, self.func.case_tables.len() as u64);
        self.func.case_tables.push(cases);
        self.terminate(inst, &[selector], successors);
    }

    /// Ends the current block by returning.
    pub fn ret(&mut self, results: &[Value]) {
        self.terminate(Inst::plain(Op::Return), results, &[]);
    }

    /// Numbers the blocks in layout order and returns the function.
    ///
    /// A block that was branched to but never started stays empty, which [`verify`] reports.
    ///
    /// [`verify`]: crate::verify
    pub fn finish(mut self) -> Function {
        let func = &mut self.func;
        let mut placed = func.block_table(false);
        self.order.retain(|&block| !std::mem::replace(&mut placed[block], true));
        self.order.extend(func.blocks().filter(|&b| !placed[b] && !func.preds(b).is_empty()));
        if !func.preds(Block::ENTRY).is_empty() {
            // The entry heads a loop, and its phis need an edge for the way in.
            let (entry, params) = (func.add_block(), func.params.len());
            func[entry].insts = func[Block::ENTRY].insts.drain(..params).collect();
            let jump = func.make(Inst::plain(Op::Jump), &[]);
            func[entry].insts.push(jump);
            func.add_edge(entry, Block::ENTRY, &[]);
            self.order.insert(0, entry);
        }
        func.reorder_blocks(&self.order);
        self.func
    }
}
