;; passes: reorder
;; Functions whose indices have one length are sorted by their bytes.
(module
  (func $a (result i32) i32.const 1)
  (func $b (result i32) call $a)
  (func $c (result i32) i32.const 2))
