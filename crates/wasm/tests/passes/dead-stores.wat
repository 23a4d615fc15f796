;; passes: dead-stores,dce
;; The first write of $g and the store of 2 go. The store of 1 may trap, so it stays.
(module
  (memory (export "memory") 1)
  (global $g (export "g") (mut i32) (i32.const 0))
  (func (export "f") (param $p i32)
    (i32.store offset=8 (local.get $p) (i32.const 1))
    (global.set $g (i32.const 7))
    (i32.store offset=4 (local.get $p) (i32.const 2))
    (global.set $g (i32.const 8))
    (if (local.get $p)
      (then (i64.store offset=4 (local.get $p) (i64.const 3)))
      (else (i64.store offset=4 (local.get $p) (i64.const 4))))))
