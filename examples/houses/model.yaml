input: auto
layers:
  - {type: dense, out: 4, act: tanh}
  - {type: dense, out: 1}
loss: mse
