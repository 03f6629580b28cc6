# Scans within scans, which fill a table in place, read it by moving indices, and feed a padded convolution.
input: [40]
layers:
  - {type: dense, out: 40, act: tanh}
  - type: formula
    params: {season: {shape: [4], init: normal}, W: [40, 40]}
    code: |
      table = zeros([24, 200])
      h, older = x, 0 * x
      for i in range(24):
          for j in range(200):
              table[i, j] = 0.4 * (table[i - 1, j] + table[i, j - 1]) + sin(h[j % 40] + season[(i + j) // 3 % 4] * j / 200)
          h, older = tanh(W @ h + table[i, 160:] * 0.1 - 0.2 * older), h
          table[i, 0] = sum(x[i:i + 5:2])
      table
  - {type: conv, out: 2, kernel: 3, stride: 8, pad: 1}
  - {type: formula, code: "x.T[argmax(x[0])] + reshape(x, -1)[argmin(x, axis=1) + 7]"}
loss: mse
