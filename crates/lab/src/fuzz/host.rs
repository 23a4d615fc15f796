//! What the scripted host gives a module: its imports, and values of any type. Each depends only on a
//! name or a seed, so that two runs get the same.

use std::fmt::Write;
use std::hash::BuildHasher;

use anyhow::{Context, Result};
use fastrand::Rng;
use rustc_hash::FxBuildHasher;
use wasmtime::{
    AnyRef, AsContextMut, Caller, Extern, ExternRef, ExternType, Func, HeapType, I31, Store, Val,
    ValType,
};

use super::trace::Trace;
use crate::driver::Driver;
use crate::value::Value;

/// Stands for the bytes of a memory in a trace.
pub fn digest(bytes: &[u8]) -> String {
    format!("#{:x}", FxBuildHasher.hash_one(bytes))
}

/// What the import `name` gets.
pub fn make_import(
    store: &mut Store<Trace>,
    driver: &Driver,
    name: &str,
    ty: ExternType,
) -> Result<Extern> {
    let mut rng = Rng::with_seed(FxBuildHasher.hash_one(name));
    Ok(match ty {
        ExternType::Func(ty) => make_function(store, driver.clone(), name, ty).into(),
        ExternType::Global(ty) => {
            let value = make_value(&mut *store, ty.content(), &mut rng)?;
            wasmtime::Global::new(store, ty, value)?.into()
        }
        ExternType::Table(ty) => {
            let value = make_value(&mut *store, &ty.element().clone().into(), &mut rng)?;
            wasmtime::Table::new(store, ty, value.ref_().context("not a reference")?)?.into()
        }
        ExternType::Memory(_) | ExternType::Tag(_) => ty.default_value(store)?,
    })
}

/// A function that logs its calls, and reads and writes what the module exports, as a host may.
fn make_function(
    store: impl AsContextMut<Data = Trace>,
    driver: Driver,
    name: &str,
    ty: wasmtime::FuncType,
) -> Func {
    let (name, result_types) = (name.to_owned(), ty.results().collect::<Vec<_>>());
    let serve = move |mut caller: Caller<'_, Trace>, arguments: &[Val], results: &mut [Val]| {
        if driver.start_unwind(&mut caller)? {
            for (result, ty) in results.iter_mut().zip(&result_types) {
                *result = make_value(&mut caller, ty, &mut Rng::with_seed(0))?;
            }
            return Ok(());
        }
        let count = caller.data().len();
        let mut line = format!("import {name}{:?}", Value::read_all(&mut caller, arguments)?);
        if let Some(Extern::Memory(memory)) = caller.get_export("memory")
            && let Some(window) = memory.data_mut(&mut caller).get_mut(..64)
        {
            line += &digest(window);
            window[count % 24] ^= 0x5a;
        }
        if let Some(Extern::Global(global)) = caller.get_export("g_i32")
            && let Val::I32(value) = global.get(&mut caller)
        {
            write!(line, " g_i32={value}")?;
            global.set(&mut caller, Val::I32(value.wrapping_add(1)))?;
        }
        caller.data_mut().push(line);
        let mut rng = Rng::with_seed(count as u64);
        for (result, ty) in results.iter_mut().zip(&result_types) {
            *result = make_value(&mut caller, ty, &mut rng)?;
        }
        anyhow::Ok(())
    };
    Func::new(store, ty, move |caller, arguments, results| {
        serve(caller, arguments, results).map_err(wasmtime::Error::from_anyhow)
    })
}

/// The error for a type that this host has no value of.
#[derive(Debug, thiserror::Error)]
#[error("the host has no value of type {0}")]
struct NoValue(String);

/// Whether a run failed only because the host could not make some value.
pub fn lacks_value(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.is::<NoValue>())
}

/// A value of `ty`, often an edge case.
pub fn make_value(
    mut store: impl AsContextMut<Data = Trace>,
    ty: &ValType,
    rng: &mut Rng,
) -> Result<Val> {
    let number = match rng.u8(..4) {
        0 => rng.i64(-1..3),
        1 => [i32::MIN.into(), i32::MAX.into(), i64::MIN, i64::MAX][rng.usize(..4)],
        2 => rng.i64(-200..200),
        _ => rng.i64(..),
    };
    Ok(match ty {
        ValType::I32 => Val::I32(number as i32),
        ValType::I64 => Val::I64(number),
        ValType::F32 => (number as f32 / 4.0).into(),
        ValType::F64 => (number as f64 / 4.0).into(),
        ValType::V128 => Val::V128(rng.u128(..).into()),
        ValType::Ref(ty) if ty.is_nullable() && rng.u8(..4) == 0 => Val::null_ref(ty.heap_type()),
        ValType::Ref(ty) => match ty.heap_type() {
            HeapType::Any | HeapType::Eq | HeapType::I31 => {
                AnyRef::from_i31(&mut store, I31::wrapping_i32(number as i32)).into()
            }
            HeapType::Extern => ExternRef::new(&mut store, number as u32)?.into(),
            HeapType::ConcreteFunc(ty) => {
                make_function(store, Driver::default(), "callback", ty.clone()).into()
            }
            other if ty.is_nullable() => Val::null_ref(other),
            _ => return Err(NoValue(ty.to_string()).into()),
        },
    })
}
