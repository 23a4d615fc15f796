;; passes: simplify-globals,remove-unused
;; $long is cheaper as a global, and the host may write $open.
(module
  (global $short (mut i32) (i32.const 8))
  (global $long (mut f64) (f64.const 0.1))
  (global $unread (mut i32) (i32.const 0))
  (global $open (export "open") (mut i32) (i32.const 1))
  (func (export "f") (result i32 f64 f64)
    (global.set $unread (global.get $open))
    global.get $short global.get $long global.get $long))
