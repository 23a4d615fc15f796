;; passes: gvn,dce,simplify-cfg
(module
  (memory 1)
  ;; Below 10, $x is below 20 and is not 15; it may still be 5.
  (func (export "range") (param $x i32) (result i32)
    (if (i32.ge_u (local.get $x) (i32.const 10)) (then (return (i32.const -1))))
    (if (i32.eq (local.get $x) (i32.const 15)) (then unreachable))
    (i32.add (i32.lt_s (local.get $x) (i32.const 20)) (i32.eq (local.get $x) (i32.const 5))))
  ;; A signed order decides another signed one, and says nothing of the unsigned.
  (func (export "order") (param $x i32) (param $y i32) (result i32)
    (if (i32.ge_s (local.get $x) (local.get $y)) (then unreachable))
    (i32.add (i32.gt_s (local.get $y) (local.get $x)) (i32.lt_u (local.get $x) (local.get $y))))
  ;; The store shows that $p + 8 does not wrap; $p + 16 still may. The last load gets the stored value.
  (func (export "offsets") (param $p i32) (param $v i32) (result i32)
    (i32.store offset=12 (local.get $p) (local.get $v))
    (i32.store (i32.add (local.get $p) (i32.const 8)) (i32.load (i32.add (local.get $p) (i32.const 16))))
    (i32.load offset=12 (local.get $p))))
