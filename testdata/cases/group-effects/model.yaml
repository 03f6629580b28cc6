# Computed indices into tables that are too large to be written out: parameters, what follows from them, and constants.
input: [3]
layers:
  - type: formula
    params: {effect: {shape: [50], init: normal}, rows: [20, 6]}
    code: |
      group = floor(clip(25 + 10 * x, 0, 49))
      effect[group] + exp(effect)[group[0]] + sum(tanh(rows)[floor(group / 3)], axis=1) + sqrt(arange(50))[group]
loss: mse
