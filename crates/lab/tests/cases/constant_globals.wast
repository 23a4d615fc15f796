;; Guards against: a global is taken for constant or unread though another module uses it, or a
;; dropped write takes its operand's trap with it.
(module $owner
  (global $in (export "in") (mut i32) (i32.const 1))
  (global $out (export "out") (mut i32) (i32.const 0))
  (global $fixed (mut i32) (i32.const 10))
  (global $unread (mut i32) (i32.const 0))
  (func (export "step")
    (global.set $out (i32.add (global.get $in) (global.get $fixed)))
    (global.set $unread (i32.div_u (i32.const 1) (global.get $in)))))
(register "owner" $owner)
(module $user
  (import "owner" "in" (global $in (mut i32)))
  (func (export "clear") (global.set $in (i32.const 0))))
(invoke $owner "step")
(assert_return (get $owner "out") (i32.const 11))
(invoke $user "clear")
(assert_trap (invoke $owner "step") "integer divide by zero")
(assert_return (get $owner "out") (i32.const 10))
