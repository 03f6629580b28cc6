input: auto
layers:
  - {type: dense, out: 8}
  - type: formula
    code: round(7 * tanh(x)) / 7
  - {type: dense, out: 1}
loss: mse
