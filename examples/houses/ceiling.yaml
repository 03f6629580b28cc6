input: auto
layers:
  - {type: dense, out: 4}
  - type: formula
    params: {slope: {shape: [4], init: 0.5}}
    code: maximum(x, 0) + slope * tanh(minimum(x, 0))
  - {type: dense, out: 1}
loss:
  type: formula
  code: |
    error = y - out
    maximum(0.9 * error, -0.1 * error)
