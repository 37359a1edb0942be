p
P13Conv2d[groups=I64(1), kernel_size=(I64(3), I64(3))]5
Conv2d :
groups(:
kernel_size
j
(
(
P2ReLU

ReLU 