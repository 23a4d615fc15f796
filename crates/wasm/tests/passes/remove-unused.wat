;; passes: remove-unused
;; $float is never called for, $long only by $second, and nothing uses $idle or the memory.
(module
  (type $int (func (result i32)))
  (type $same (func (result i32)))
  (table $called 4 funcref)
  (table $idle 1 funcref)
  (memory 1)
  (elem (table $called) (i32.const 0) funcref
    (ref.func $first) (ref.func $float) (ref.func $second) (ref.func $long))
  (elem (table $idle) (i32.const 0) func $float)
  (data (i32.const 0) "unread")
  (func $first (type $same) i32.const 1)
  (func $float (result f32) f32.const 2)
  (func $second (type $int) (i32.wrap_i64 (call_indirect $called (result i64) (i32.const 3))))
  (func $long (result i64) i64.const 4)
  (func (export "call") (param i32) (result i32) (call_indirect $called (type $int) (local.get 0))))
