//! Values and outcomes of calls, in a form that outlives the engine that made them.

use anyhow::Result;
use wasmtime::{AnyRef, AsContextMut, Func, Rooted, Store, ThrownException, Trap, Val};

/// How many references deep, and how many elements wide, a heap object is copied.
const DEPTH: usize = 2;
const WIDTH: usize = 8;

/// A WebAssembly value. Floats are their bits.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// An `i32`.
    I32(i32),
    /// An `i64`.
    I64(i64),
    /// An `f32`.
    F32(u32),
    /// An `f64`.
    F64(u64),
    /// A `v128`.
    V128(u128),
    /// A null reference of any type.
    Null,
    /// A numbered object of the host.
    Host(u32),
    /// A reference seen through `externref`.
    Extern(Box<Value>),
    /// A function.
    Func,
    /// An `i31ref`.
    I31(i32),
    /// A struct and its first fields.
    Struct(Vec<Value>),
    /// An array's length and first elements.
    Array(u32, Vec<Value>),
    /// An exception and its payload.
    Exception(Vec<Value>),
}

/// How a call or an instantiation ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// With these results.
    Returned(Vec<Value>),
    /// With a trap. Wasm does not tell traps apart.
    Trapped,
    /// With an uncaught exception and its payload.
    Threw(Vec<Value>),
    /// With the call stack used up.
    Exhausted,
    /// Not within the allowed work.
    Endless,
}

impl Value {
    /// Copies a value out of `store`.
    pub fn read(mut store: impl AsContextMut, value: &Val) -> Result<Self> {
        read(&mut store, value, DEPTH)
    }

    /// Copies several values out of `store`.
    pub fn read_all(mut store: impl AsContextMut, values: &[Val]) -> Result<Vec<Self>> {
        read_all(&mut store, values, DEPTH)
    }
}

fn read_all(store: &mut impl AsContextMut, values: &[Val], depth: usize) -> Result<Vec<Value>> {
    values.iter().map(|value| read(store, value, depth)).collect()
}

fn read_inner(store: &mut impl AsContextMut, values: &[Val], depth: usize) -> Result<Vec<Value>> {
    depth.checked_sub(1).map_or(Ok(Vec::new()), |depth| read_all(store, values, depth))
}

fn read(store: &mut impl AsContextMut, value: &Val, depth: usize) -> Result<Value> {
    Ok(match *value {
        Val::I32(value) => Value::I32(value),
        Val::I64(value) => Value::I64(value),
        Val::F32(bits) => Value::F32(bits),
        Val::F64(bits) => Value::F64(bits),
        Val::V128(bits) => Value::V128(bits.as_u128()),
        Val::FuncRef(Some(_)) => Value::Func,
        Val::AnyRef(Some(object)) => read_object(store, object, depth)?,
        Val::ExternRef(Some(object)) => {
            let object = AnyRef::convert_extern(&mut *store, object)?;
            Value::Extern(Box::new(read_object(store, object, depth)?))
        }
        Val::ExnRef(Some(exception)) => {
            let payload: Vec<_> = exception.fields(store.as_context_mut())?.collect();
            Value::Exception(read_inner(store, &payload, depth)?)
        }
        _ => Value::Null,
    })
}

fn read_object(
    store: &mut impl AsContextMut,
    object: Rooted<AnyRef>,
    depth: usize,
) -> Result<Value> {
    if let Some(small) = object.as_i31(&*store)? {
        Ok(Value::I31(small.get_i32()))
    } else if let Some(record) = object.as_struct(&*store)? {
        let fields: Vec<_> = record.fields(store.as_context_mut())?.take(WIDTH).collect();
        Ok(Value::Struct(read_inner(store, &fields, depth)?))
    } else if let Some(array) = object.as_array(&*store)? {
        let elements: Vec<_> = array.elems(store.as_context_mut())?.take(WIDTH).collect();
        Ok(Value::Array(array.len(&*store)?, read_inner(store, &elements, depth)?))
    } else {
        let object = wasmtime::ExternRef::convert_any(&mut *store, object)?;
        let number = object.data(store.as_context())?.and_then(|data| data.downcast_ref());
        Ok(Value::Host(*number.ok_or_else(|| anyhow::anyhow!("an object of no known kind"))?))
    }
}

impl Outcome {
    /// Calls `function`. An error is a fault of the call itself, such as a wrong argument.
    pub fn of_call<T>(store: &mut Store<T>, function: Func, arguments: &[Val]) -> Result<Self> {
        let mut results = vec![Val::I32(0); function.ty(&*store).results().len()];
        match function.call(&mut *store, arguments, &mut results) {
            Ok(()) => Ok(Self::Returned(Value::read_all(store, &results)?)),
            Err(error) => Self::of_error(store, error),
        }
    }

    /// Classifies the error that ended some Wasm code, or hands it back if Wasm did not raise it.
    pub fn of_error<T>(store: &mut Store<T>, error: wasmtime::Error) -> Result<Self> {
        if error.is::<ThrownException>()
            && let Some(exception) = store.take_pending_exception()
        {
            let payload: Vec<_> = exception.fields(&mut *store)?.collect();
            return Ok(Self::Threw(Value::read_all(store, &payload)?));
        }
        match error.downcast_ref::<Trap>() {
            Some(Trap::StackOverflow) => Ok(Self::Exhausted),
            Some(Trap::OutOfFuel) => Ok(Self::Endless),
            Some(_) => Ok(Self::Trapped),
            None => Err(error.into()),
        }
    }
}
