input: [2]
layers: [{type: dense, out: 2}]
loss: cross-entropy
metrics: |
  first = out[0] - 1
  size = mean(abs(out))
