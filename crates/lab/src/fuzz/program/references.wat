;; What a generated program with references declares.
(type $node (sub (struct (field (mut i32)) (field (mut i8)))))
(type $leaf (sub $node (struct (field (mut i32)) (field (mut i8)) (field (mut anyref)))))
(type $row (array (mut i16)))
(global $row (export "row") (ref $row) (array.new_default $row (i32.const 4)))
