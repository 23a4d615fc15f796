;; passes: gvn,dce
(module
  (memory 1)
  ;; One arm stores to the place and the other reads it, in either order: the first load serves.
  (func (export "store_first") (param $p i32) (result i32)
    (if (result i32) (i32.load offset=1000 (local.get $p))
      (then (i32.store offset=1000 (local.get $p) (i32.const 7)) (i32.load offset=1000 (local.get $p)))
      (else (i32.load offset=1000 (local.get $p)))))
  (func (export "store_last") (param $p i32) (result i32)
    (if (result i32) (i32.load offset=1000 (local.get $p))
      (then (i32.load offset=1000 (local.get $p)))
      (else (i32.store offset=1000 (local.get $p) (i32.const 7)) (i32.load offset=1000 (local.get $p)))))
  ;; After the join it may have changed, and is read again.
  (func (export "after_join") (param $p i32) (result i32)
    (if (i32.load offset=1000 (local.get $p))
      (then (i32.store offset=1000 (local.get $p) (i32.const 7))))
    (i32.load offset=1000 (local.get $p))))
