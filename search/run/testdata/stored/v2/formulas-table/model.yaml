input: [6]
layers:
  - {type: formula, params: {"a": {shape: [], init: 1}}, code: "reshape(x + sin(a * x)**2, [2, 3])", name: "rows"}
  - {type: gru, out: 2}
  - {type: attention}
  - {type: flatten}
  - {type: dense, out: 1}
loss: {type: formula, code: "mean(maximum(0.9 * (y - out), 0.1 * (out - y)))"}
