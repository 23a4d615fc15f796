;; Legacy exceptions, for `--emit-exnref`: parameters, several results, and every kind of target.
(module
  (tag $none) (tag $one (param i32)) (tag $two (param i32 i64))
  (func $raise (param $kind i32)
    (if (i32.eq (local.get $kind) (i32.const 1)) (then (throw $none)))
    (if (i32.eq (local.get $kind) (i32.const 2)) (then (throw $one (i32.const 20))))
    (if (i32.eq (local.get $kind) (i32.const 3)) (then (throw $two (i32.const 30) (i64.const 3)))))

  (func (export "arms") (param $kind i32) (result i32 i64)
    i32.const 7 i64.const 8
    try (param i32 i64) (result i32 i64)
      (call $raise (local.get $kind))
    catch $two
    catch $one
      i64.const 2
    catch_all
      i32.const 10 i64.const 1
    end)

  ;; The outer exception is thrown again after an inner one has been caught.
  (func (export "rethrow") (param $outer i32) (param $which i32) (result i32)
    try (result i32)
      try
        (call $raise (local.get $outer))
      catch_all
        try
          (call $raise (i32.const 3))
        catch $two
          drop drop
          (if (local.get $which) (then rethrow 1))
          rethrow 1
        end
      end
      i32.const 0
    catch $one
    catch $two
      drop
    end)

  ;; Each `delegate` passes over a handler, to a try, a loop, a catch arm or the caller.
  (func (export "to_try") (param $kind i32) (result i32)
    i32.const 5
    try (param i32) (result i32)
      try
        try (call $raise (local.get $kind)) delegate 1
      catch_all unreachable end
    catch $one
    end)
  (func (export "to_loop") (param $kind i32) (result i32)
    try (result i32)
      loop
        try
          try (call $raise (local.get $kind)) delegate 1
        catch_all unreachable end
      end
      i32.const 0
    catch $one
    end)
  (func (export "to_arm") (param $kind i32) (result i32)
    try (result i32)
      try
        throw $none
      catch $none
        try
          try (call $raise (local.get $kind)) delegate 1
        catch_all unreachable end
      catch $one
        unreachable
      end
      i32.const 0
    catch $one
    end)
  (func (export "to_caller") (param $kind i32) (result i32)
    try
      try
        try (call $raise (local.get $kind)) delegate 0
      delegate 1
    catch_all unreachable end
    i32.const 9))

(assert_return (invoke "arms" (i32.const 0)) (i32.const 7) (i64.const 8))
(assert_return (invoke "arms" (i32.const 1)) (i32.const 10) (i64.const 1))
(assert_return (invoke "arms" (i32.const 2)) (i32.const 20) (i64.const 2))
(assert_return (invoke "arms" (i32.const 3)) (i32.const 30) (i64.const 3))
(assert_return (invoke "rethrow" (i32.const 0) (i32.const 0)) (i32.const 0))
(assert_return (invoke "rethrow" (i32.const 2) (i32.const 0)) (i32.const 20))
(assert_return (invoke "rethrow" (i32.const 2) (i32.const 1)) (i32.const 30))
(assert_exception (invoke "rethrow" (i32.const 1) (i32.const 0)))
(assert_return (invoke "to_try" (i32.const 0)) (i32.const 5))
(assert_return (invoke "to_try" (i32.const 2)) (i32.const 20))
(assert_exception (invoke "to_try" (i32.const 1)))
(assert_return (invoke "to_loop" (i32.const 0)) (i32.const 0))
(assert_return (invoke "to_loop" (i32.const 2)) (i32.const 20))
(assert_return (invoke "to_arm" (i32.const 0)) (i32.const 0))
(assert_return (invoke "to_arm" (i32.const 2)) (i32.const 20))
(assert_return (invoke "to_caller" (i32.const 0)) (i32.const 9))
(assert_exception (invoke "to_caller" (i32.const 2)))
