//! Typed indices, and dense tables over them.

use cranelift_entity::{EntityRef, entity_impl};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};

/// An instruction, and the value that it computes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// A basic block. Blocks are numbered in layout order, so they compare by position.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

impl Block {
    /// Where every function starts. No edge leads here.
    pub const ENTRY: Block = Block(0);

    /// The block that follows in the layout.
    pub fn next(self) -> Block {
        Block(self.0 + 1)
    }
}

/// A mutable variable: a Wasm local, a name in text, or a machine register.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(u32);
entity_impl!(Var, "var");

/// A try or catch region.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Region(u32);
entity_impl!(Region, "region");

/// One `T` for each index `K`, all allocated at once.
///
/// Unlike a `SecondaryMap` it never grows by itself, which keeps a write as cheap as a read and
/// makes an index out of range a fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table<K, T> {
    items: Vec<T>,
    key: PhantomData<K>,
}

impl<K, T: Clone> Table<K, T> {
    /// A table of `len` copies of `value`.
    pub fn new(len: usize, value: T) -> Self {
        vec![value; len].into()
    }
}

impl<K, T> Default for Table<K, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<K, T> From<Vec<T>> for Table<K, T> {
    fn from(items: Vec<T>) -> Self {
        Table { items, key: PhantomData }
    }
}

impl<K, T> FromIterator<T> for Table<K, T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<K: EntityRef, T> Index<K> for Table<K, T> {
    type Output = T;

    #[inline]
    fn index(&self, key: K) -> &T {
        &self.items[key.index()]
    }
}

impl<K: EntityRef, T> IndexMut<K> for Table<K, T> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut T {
        &mut self.items[key.index()]
    }
}

impl<K, T> Deref for Table<K, T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.items
    }
}

impl<K, T> DerefMut for Table<K, T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.items
    }
}
