;; passes: direct-calls
;; Only the first call is sure to reach $f: then come a wrong type, an empty slot and an open table.
(module
  (table $fixed 3 funcref)
  (table $open (export "open") 3 funcref)
  (elem (table $fixed) (i32.const 1) func $f)
  (elem (table $open) (i32.const 1) func $f)
  (func $f)
  (func (export "g")
    (call_indirect $fixed (i32.const 1))
    (call_indirect $fixed (param i32) (i32.const 0) (i32.const 1))
    (call_indirect $fixed (i32.const 2))
    (call_indirect $open (i32.const 1))))
