;; Locals that are dead, and so no longer written as they were: around a loop, and in outlined code.
(module
  (memory (export "memory") 1)
  (func (export "_start") (local $dead i32) (local $n i32)
    (local.set $dead (i32.const 5))
    (loop
      (i32.store (local.get $n) (local.get $n))
      (local.set $dead (i32.add (local.get $n) (i32.const 1)))
      (br_if 0 (i32.lt_u (local.tee $n (local.get $dead)) (i32.const 3))))

    (local.set $dead (i32.xor (i32.load offset=900 (local.get $n)) (i32.const 123456789)))
    (i64.store offset=900 (local.get $n) (i64.mul (i64.extend_i32_u (local.get $dead)) (i64.const 0x123456789abcdef)))
    (f64.store offset=800 (local.get $n) (f64.mul (f64.convert_i32_u (local.get $dead)) (f64.const 0.1)))
    (i32.store8 (local.get $n) (local.get $n))

    (local.set $dead (i32.xor (i32.load offset=900 (local.get $n)) (i32.const 123456789)))
    (i64.store offset=900 (local.get $n) (i64.mul (i64.extend_i32_u (local.get $dead)) (i64.const 0x123456789abcdef)))
    (f64.store offset=800 (local.get $n) (f64.mul (f64.convert_i32_u (local.get $dead)) (f64.const 0.1)))
    (drop (memory.grow (i32.const 0)))
    (i32.store16 (local.get $n) (local.get $n))

    (local.set $dead (i32.xor (i32.load offset=900 (local.get $n)) (i32.const 123456789)))
    (i64.store offset=900 (local.get $n) (i64.mul (i64.extend_i32_u (local.get $dead)) (i64.const 0x123456789abcdef)))
    (f64.store offset=800 (local.get $n) (f64.mul (f64.convert_i32_u (local.get $dead)) (f64.const 0.1)))
    (i64.store (i32.const 8) (i64.const 1))
    ;; A path that always traps pays no toll for outlining.
    unreachable))
