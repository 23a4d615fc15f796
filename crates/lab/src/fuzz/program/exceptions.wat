;; What a generated program with exceptions declares.
(tag $e0)
(tag $e1 (param i32))
(tag $e2 (param i64 i32))
;; Throws for three values in eight, and otherwise returns.
(func $risk (param $x i32) (result i32)
  (block $e2 (block $e1 (block $e0 (block $fine
    (br_table $fine $e0 $e1 $e2 $fine (i32.and (local.get $x) (i32.const 7))))
    (return (i32.add (local.get $x) (i32.const 9))))
    (throw $e0))
    (throw $e1 (local.get $x)))
  (throw $e2 (i64.const -2) (local.get $x)))
