    MOV R1, var_1
    CMP R1, #10
    JEQ L1
    CMP R1, #20
    JNE L2
L1: R2 = var_2
    R3 = R2 + R1
    var_2 = R3
L2: RET
