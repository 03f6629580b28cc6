input: [1, 8, 8]
layers:
  - {type: normalize, mean: 5, std: 6}
  - {type: conv, out: 12, kernel: 3, pad: 1, act: relu}
  - {type: maxpool, kernel: 2}
  - {type: flatten}
  - {type: dense, out: 10}
loss: cross-entropy
