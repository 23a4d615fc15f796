;; What every generated program starts with.
(import "lab" "log_i32" (func $log_i32 (param i32)))
(import "lab" "note_i32" (func $note_i32 (param i32)))
(import "lab" "log_i64" (func $log_i64 (param i64)))
(import "lab" "next_i32" (func $next_i32 (result i32)))
(import "lab" "next_i64" (func $next_i64 (result i64)))
(import "lab" "gates" (global $gates (mut i32)))
(import "lab" "given" (global $given i32))
;; Two imports that are one global.
(import "lab" "alias" (global $alias0 (mut i32)))
(import "lab" "alias" (global $alias1 (mut i32)))
(global $hidden (mut i32) (i32.const 5))
(memory (export "memory") 1 2)
(type $unary (func (param i32) (result i32)))
