input: [4]
layers:
  - {type: dense, out: 1}
loss: mse
